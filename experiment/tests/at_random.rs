//! Random legal scenarios end, and none that breaks a law counts as settled.

use pgcurve_experiment::input::Kind;
use pgcurve_experiment::scenario::{Options, Scenario, is_run_length};
use pgcurve_models::{RELEASES, RunError, SettingKind, all_settings};
use pgcurve_sim::{Costs, mix};
use rayon::prelude::*;

const MACHINES: [&str; 5] = ["milan-2", "laptop-4", "opteron-32", "genoa-48", "sata-raid-4"];
/// These say how much there is to simulate, so their largest values take long by right.
const SIZES: [(&str, f64); 12] = [
    ("elapsed_s", 100.0),
    ("partitions", 50.0),
    ("extra_indexes", 20.0),
    ("listeners", 50.0),
    ("side_clients", 20.0),
    ("scale", 1000.0),
    ("pool_size", 100.0),
    ("client_cpus", 100.0),
    ("long_transaction_subxids", 1e4),
    ("max_connections", 1e4),
    ("threads", 100.0),
    ("pooler_threads", 8.0),
];

const LAWFUL: &str = "within the laws";

struct Dice(u64);

impl Dice {
    fn share(&mut self) -> f64 {
        self.0 = mix(self.0, 1);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    fn one_of<T: Clone>(&mut self, items: &[T]) -> T {
        items[(self.share() * items.len() as f64) as usize].clone()
    }

    /// Either end now and then, and else even over the orders of magnitude.
    fn between(&mut self, min: f64, max: f64) -> f64 {
        let least = if min > 0.0 { min } else { (max * 1e-6).min(1.0) };
        let inner = least * libm::pow(max / least, self.share());
        self.one_of(&[min, max, inner, inner, inner, inner])
    }

    fn setting(&mut self) -> String {
        let costs = Costs::ALL
            .iter()
            .map(|cost| (cost.key, SettingKind::Number(cost.range.0, cost.range.1)));
        let all = all_settings().into_iter().map(|it| (it.1.key, it.1.kind)).chain(costs);
        let (key, kind) = self.one_of(&all.filter(|it| !is_run_length(it.0)).collect::<Vec<_>>());
        let most = SIZES.iter().find(|it| it.0 == key).map_or(f64::MAX, |it| it.1);
        let value = match kind {
            SettingKind::Choice(words) => self.one_of(words).to_owned(),
            SettingKind::Number(min, max) => self.between(min, max.min(most)).to_string(),
            SettingKind::Whole(min, max) => {
                self.between(min as f64, (max as f64).min(most)).round().to_string()
            }
            SettingKind::Memory(_) => format!("{:.0}kB", self.between(128.0, 1e9)),
            SettingKind::Pages(max) | SettingKind::PagesOrAutomatic(max) => {
                self.between(0.0, max as f64).round().to_string()
            }
            SettingKind::Duration(_) => format!("{:.0}ms", self.between(1.0, 1e6)),
            _ => self.one_of(&["on", "off"]).to_owned(),
        };
        format!("{key}={value}")
    }

    fn options(&mut self) -> Options {
        let length = format!("transactions={}", self.one_of(&[20, 100, 300]));
        Options {
            machine: Some(self.one_of(&MACHINES).to_owned()),
            postgres: vec![
                self.one_of(&RELEASES.iter().map(|it| it.name).collect::<Vec<_>>()).to_owned(),
            ],
            workload: Some(self.one_of(&Kind::Workload.built_in()).0.to_owned()),
            clients: vec![self.between(1.0, 64.0).round().to_string()],
            set: (0..6).map(|_| self.setting()).chain([length]).collect(),
            runs: Some("1".to_owned()),
            ..Options::default()
        }
    }
}

/// Returns how it ended.
fn try_scenario(seed: u64) -> String {
    let mut dice = Dice(seed);
    let legal = |options: Options| Some((Scenario::load(&options).ok()?, options.command("run")));
    let (scenario, command) = std::iter::repeat_with(|| dice.options()).find_map(legal).unwrap();
    println!("{seed}: {command}");
    let point = scenario.points()[0];
    let run = match point.experiment(scenario.seed_of_run(0)).run() {
        Err(error @ (RunError::TooShort | RunError::TooLong)) => return error.to_string(),
        // With the dearest costs, one transaction can take more steps than the limit for a livelock.
        Err(RunError::Stuck(stuck)) if stuck.livelock => return format!("no progress: {command}"),
        outcome => outcome.unwrap_or_else(|error| panic!("{command}: {error}")),
    };
    assert!(
        run.tps().is_finite() && run.tps() > 0.0 && !(run.has_settled && run.broken_law.is_some()),
        "{command}"
    );
    assert!(
        run.utilisation.iter().all(|it| it.0 != "cpus" || it.1 < 1.15 || !run.has_settled),
        "{command}"
    );
    let is_closed = point.variant.offered_rate().is_none() && point.variant.workload_name != "dbt2";
    let waiting = run.tps() * run.responses.mean_ms / 1e3;
    assert!(
        !run.has_settled || !is_closed || waiting <= 1.15 * f64::from(point.clients),
        "{command}"
    );
    run.broken_law.map_or(LAWFUL.to_owned(), |law| format!("not settled: {law}"))
}

#[test]
fn some_random_scenarios_end_and_keep_the_laws() {
    assert!((0..40).map(try_scenario).all(|ending| !ending.starts_with("no progress")));
}

mod long {
    use super::*;

    #[test]
    #[ignore = "takes minutes: see `make test-long`"]
    fn two_thousand_random_scenarios_do_so_within_a_gigabyte() {
        let mut endings: Vec<String> = (0..2000u64).par_bridge().map(try_scenario).collect();
        endings.sort();
        endings.chunk_by(String::eq).for_each(|same| println!("{} {}", same.len(), same[0]));
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        println!("peak memory: {peak}");
        assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 1 << 20);
    }
}
