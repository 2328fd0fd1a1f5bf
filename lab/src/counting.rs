//! `count`: the costs of PostgreSQL's own steps in each release, from the instructions of real builds.

mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pgcurve_builds::{CALLS_OF, LINES_IN, NANOSECONDS_IN, NANOSECONDS_LOCKED_IN, PRIVATE_LINES};
use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::Source;
use pgcurve_experiment::sweep::{Jobs, Runner, in_parallel};
use pgcurve_models::{Measurement, day_of};
use pgcurve_sim::LINE_BYTES;

use crate::Failure;
use crate::runs::unfitted_scenario_of;
use plan::{Counting, How, Per, Rule};

const PLAN: &str = "lab/counting.ron";
const TABLE: &str = "models/src/base/counted/table.rs";
const REFERENCE_GHZ: f64 = 3.7;
const DIGITS: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    jobs: Jobs,
    /// The folder for the finished runs
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

struct Counter<'a> {
    plan: &'a Counting,
    runner: &'a Runner,
    /// By the release's place, and the probe.
    builds: BTreeMap<(usize, &'a str), Measurement>,
    /// Each cost that has been found, in every release.
    found: Vec<(&'a str, Vec<f64>)>,
}

pub fn count(arguments: &Arguments) -> Result<(), Failure> {
    let (plan, runner) =
        (&Source::read(Path::new(PLAN))?.parse()?, &Runner::within(&arguments.out));
    let mut counter = Counter { plan, runner, builds: BTreeMap::new(), found: Vec::new() };
    counter.builds = arguments.jobs.run(|| counter.run_builds())?;
    let mut lines = String::new();
    for rule in &plan.costs {
        let places = 0..plan.releases.len();
        let own = places.map(|release| counter.value(rule, release));
        let own = own.collect::<Result<Vec<Option<f64>>, Failure>>()?;
        let (values, remark) =
            with_nearest(&own, plan).ok_or(format!("no build gives {}", rule.key))?;
        lines += &format!("    ({:?}, {values:?}),{remark}\n", rule.key);
        counter.found.push((&rule.key, values));
    }
    let releases = Vec::from_iter(plan.releases.iter().map(|it| &it.0));
    let text = format!(
        "//! Written by `make count`. A release that a cost could not be counted on takes the nearest.\n\n\
         pub(crate) const RELEASES: [&str; {}] = {releases:?};\n\
         pub(crate) const COSTS: &[(&str, [f64; RELEASES.len()])] = &[\n{lines}];\n",
        releases.len()
    );
    fs::write(TABLE, text)?;
    Ok(terminal::print(lines.trim_end())?)
}

/// Fills the gaps, and says where they were.
fn with_nearest(own: &[Option<f64>], plan: &Counting) -> Option<(Vec<f64>, String)> {
    let counted = || (0..own.len()).filter(|&place| own[place].is_some());
    let nearest = |place: usize| own[counted().min_by_key(|other| other.abs_diff(place))?];
    let values = (0..own.len()).map(|place| Some(rounded(nearest(place)?, DIGITS)));
    let names = Vec::from_iter(counted().map(|place| plan.releases[place].0.as_str()));
    let remark = match names[..] {
        _ if names.len() == own.len() => String::new(),
        [only] => format!(" // Counted on {only}."),
        [first, .., last] => {
            format!(" // Counted on {} releases from {first} to {last}.", names.len())
        }
        [] => return None,
    };
    Some((values.collect::<Option<Vec<f64>>>()?, remark))
}

fn each(measurement: &Measurement, name: &str) -> f64 {
    let count = measurement.counts.iter().find(|it| it.0 == name).map_or(0, |it| it.1);
    count as f64 / measurement.responses.count as f64
}

/// For each transaction, outside the kernel.
fn work_us(seconds: &[(String, f64)], measurement: &Measurement) -> f64 {
    let on_cpu = seconds.iter().find(|it| it.0 == "CPU").map_or(0.0, |it| it.1);
    on_cpu * 1e6 / measurement.responses.count as f64
}

impl<'a> Counter<'a> {
    fn run_builds(&self) -> Result<BTreeMap<(usize, &'a str), Measurement>, Failure> {
        let Counting { releases, probes, costs, .. } = self.plan;
        let mut wanted = BTreeSet::new();
        for (place, (release, _)) in releases.iter().enumerate() {
            let rules = costs.iter().filter(|it| it.on.as_ref().is_none_or(|on| on == release));
            for name in rules.flat_map(|rule| rule.less.iter().chain([&rule.probe])) {
                let probe = probes.get(name).ok_or(format!("there is no probe `{name}`"))?;
                let can_run = probe.since.as_deref().and_then(day_of) <= day_of(release);
                wanted.extend(can_run.then_some((place, name.as_str())));
            }
        }
        self.runner.expect(wanted.len());
        let run = |&(release, probe): &(usize, &'a str)| {
            let options =
                format!("--build target/builds/{} {}", releases[release].1, probes[probe].build);
            Ok::<_, Failure>(((release, probe), self.run(&options)?))
        };
        Ok(in_parallel(&Vec::from_iter(wanted), run)?.into_iter().collect())
    }

    fn run(&self, options: &str) -> Result<Measurement, Failure> {
        let mut scenario = unfitted_scenario_of(&format!("{} {options}", self.plan.options))?;
        if let Some(subject) = &mut scenario.variants[0].build {
            subject.spans = self.plan.functions();
        }
        Ok(self.runner.run(&scenario, scenario.points()[0], 0)?)
    }

    /// Nothing, if this release cannot tell.
    fn value(&self, rule: &Rule, release: usize) -> Result<Option<f64>, Failure> {
        let is_wanted = rule.on.as_ref().is_none_or(|on| *on == self.plan.releases[release].0);
        let build = self.builds.get(&(release, &rule.probe)).filter(|_| is_wanted);
        let Some(build) = build else { return Ok(None) };
        let within = |measure: &str, functions: &[String], per: &Per| {
            let names = functions.iter().map(|it| format!("{measure}{it}"));
            self.counted(rule, release, &Vec::from_iter(names), per)
        };
        Ok(match &rule.how {
            How::BeyondModel => Some(self.beyond_model(rule, release, build)?),
            How::OfClient => Some(work_us(&build.client_seconds, build)),
            How::All(times) => Some(work_us(&build.backend_seconds, build) / times),
            How::Within(functions, per) => within(NANOSECONDS_IN, functions, per),
            How::Locked(functions, per) => within(NANOSECONDS_LOCKED_IN, functions, per),
            How::Lines(functions, per) => within(LINES_IN, functions, per),
            How::Private(per) => self.counted(rule, release, &[PRIVATE_LINES.to_owned()], per),
        })
    }

    fn counted(&self, rule: &Rule, release: usize, names: &[String], per: &Per) -> Option<f64> {
        let count_in = |probe: &str| {
            let build = self.builds.get(&(release, probe))?;
            let times = match per {
                Per::Transactions(times) => *times,
                Per::Calls(functions, times) => {
                    let calls = functions.iter().map(|it| each(build, &format!("{CALLS_OF}{it}")));
                    times * calls.sum::<f64>()
                }
            };
            let count: f64 = names.iter().map(|name| each(build, name)).sum();
            (times > 0.0 && count > 0.0).then(|| count / times)
        };
        let less = rule.less.as_deref().map_or(Some(0.0), count_in)?;
        let count = (count_in(&rule.probe)? - less).max(0.0);
        let whole = self.found.iter().find(|it| Some(it.0) == rule.over.as_deref());
        Some(match (whole, rule.key.rsplit('_').next()) {
            (Some((_, cycles)), _) => count * REFERENCE_GHZ / cycles[release],
            (_, Some("cycles")) => count * REFERENCE_GHZ,
            (_, Some("us")) => count / 1e3,
            (_, Some("kb")) => count * LINE_BYTES as f64 / 1024.0,
            _ => count,
        })
    }

    /// The model's work is linear in each such cost, so two runs give it.
    fn beyond_model(
        &self,
        rule: &Rule,
        release: usize,
        build: &Measurement,
    ) -> Result<f64, Failure> {
        const TRIAL_US: f64 = 10.0;
        let probe = &self.plan.probes[&rule.probe];
        let known =
            self.found.iter().map(|(key, values)| format!(" --set {key}={}", values[release]));
        let options = format!(
            "--postgres {} {} --set cpu_jitter=0 --set transactions=2000{}",
            self.plan.releases[release].0,
            probe.model.as_ref().unwrap_or(&probe.build),
            known.collect::<String>()
        );
        let work_with = |us: f64| {
            let model = self.run(&format!("{options} --set {}={us}", rule.key))?;
            Ok::<f64, Failure>(work_us(&model.backend_seconds, &model))
        };
        let (without, with) = (work_with(0.0)?, work_with(TRIAL_US)?);
        let missing_us = work_us(&build.backend_seconds, build) - without;
        Ok((TRIAL_US * missing_us / (with - without)).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use pgcurve_models::all_settings;
    use pgcurve_sim::Origin;

    use super::*;

    fn plan() -> Counting {
        Source::built_in("counting", include_str!("../counting.ron")).parse().unwrap()
    }

    #[test]
    fn the_costs_that_are_called_counted_are_those_of_the_plan() {
        let costs = all_settings().into_iter().filter_map(|it| it.1.cost);
        let counted = costs
            .filter(|it| matches!(it.origin, Origin::Measured(by) if by.contains("make count")));
        assert_eq!(
            BTreeSet::from_iter(counted.map(|it| it.key.to_owned())),
            BTreeSet::from_iter(plan().costs.into_iter().map(|it| it.key))
        );
    }

    #[test]
    fn a_release_without_a_count_takes_the_nearest_and_the_table_says_so() {
        let (values, remark) =
            with_nearest(&[None, Some(2.0), None, None, Some(5.0)], &plan()).unwrap();
        assert_eq!(values, [2.0, 2.0, 2.0, 5.0, 5.0]);
        assert_eq!(remark, " // Counted on 2 releases from 9.6 to 12.");
        assert!(with_nearest(&[None], &plan()).is_none());
    }
}
