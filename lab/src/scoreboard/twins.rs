//! The written model against real builds, on one simulated machine.

use std::fs;
use std::path::Path;

use pgcurve_experiment::base::sheets::csv_of;
use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::sweep::Runner;
use pgcurve_models::day_of;
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::runs::unfitted_scenario_of;

const OPTIONS: &str = "--machine broadwell-44 --protocol prepared --clients 1,32,80 --runs 1 \
    --set run_length=0.3 --set stretch_max=1";
/// A real build is the slow one, so the model can afford longer runs.
const OF_MODEL: &str = "--runs 3 --set run_length=0.5";
/// Each with its folder in target/builds.
const RELEASES: [(&str, &str); 5] =
    [("9.6", "9.6.3"), ("13", "13"), ("14", "14"), ("17", "17"), ("18", "18")];
/// Each with the first release that can run it.
const WORKLOADS: [(&str, &str); 6] = [
    ("select-only --scale 10", "9.6"),
    ("simple-update --scale 10", "9.6"),
    ("tpcb-like --scale 10", "9.6"),
    ("sysbench-update-one", "9.6"),
    ("partition-join --scale 10 --set partitions=10", "11"),
    ("star-join", "9.6"),
];
const GAIN_MIN: f64 = 0.1;
const GAIN_TOLERANCE: f64 = 0.2;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Agreement {
    MedianError,
    WorstError,
    /// Between neighbouring releases.
    GainsMatched,
}

#[derive(Serialize)]
struct Twin {
    workload: &'static str,
    release: &'static str,
    build: PointResult,
    model: PointResult,
}

pub struct Twins(Vec<Twin>);

impl Twins {
    /// It leaves a table and the whole results in `out`, for whoever mends the model.
    pub fn run(runner: &Runner, out: &Path) -> Result<Twins, Failure> {
        let mut twins = Vec::new();
        for (workload, since) in WORKLOADS {
            let releases = RELEASES.into_iter().filter(|it| day_of(it.0) >= day_of(since));
            let (names, folders): (Vec<&str>, Vec<String>) =
                releases.map(|(name, folder)| (name, format!("target/builds/{folder}"))).unzip();
            let points = |subjects: String| {
                let scenario =
                    unfitted_scenario_of(&format!("{OPTIONS} --workload {workload} {subjects}"))?;
                Ok::<_, Failure>(runner.measure(&scenario, &scenario.points())?)
            };
            let builds = points(format!("--build {}", folders.join(",")))?;
            let models = points(format!("--postgres {} {OF_MODEL}", names.join(",")))?;
            let loads = builds.len() / names.len();
            let twin = |(place, (build, model)): (usize, _)| Twin {
                workload,
                release: names[place / loads],
                build,
                model,
            };
            twins.extend(builds.into_iter().zip(models).enumerate().map(twin));
        }
        let row = |Twin { workload, release, build, model }: &Twin| {
            let figures =
                [build.clients.into(), build.tps, model.tps].map(|it: f64| format!("{it:.0}"));
            [*workload, release].map(str::to_owned).into_iter().chain(figures).collect()
        };
        fs::write(
            out.join("twins.csv"),
            csv_of("workload,release,clients,build,model", twins.iter().map(row))?,
        )?;
        fs::write(out.join("twins.json"), serde_json::to_vec(&twins)?)?;
        Ok(Twins(twins))
    }

    pub fn figure(&self, agreement: Agreement) -> f64 {
        let errors = self.0.iter().map(|it| (it.model.tps / it.build.tps - 1.0).abs());
        match agreement {
            Agreement::MedianError => median(errors),
            Agreement::WorstError => errors.fold(0.0, f64::max),
            Agreement::GainsMatched => {
                let matches =
                    Vec::from_iter((0..self.0.len()).filter_map(|it| self.is_gain_matched(it)));
                matches.iter().filter(|&&it| it).count() as f64 / matches.len() as f64
            }
        }
    }

    fn is_gain_matched(&self, place: usize) -> Option<bool> {
        let own = &self.0[place];
        let is_alike =
            |it: &&Twin| (it.workload, it.build.clients) == (own.workload, own.build.clients);
        let base = self.0[..place].iter().rfind(is_alike)?;
        let (real, written) =
            (own.build.tps / base.build.tps - 1.0, own.model.tps / base.model.tps - 1.0);
        (real >= GAIN_MIN).then(|| (written - real).abs() <= GAIN_TOLERANCE * real)
    }
}
