//! `pgcurve check`.

use pgcurve_experiment::base::numbers::grouped;
use pgcurve_experiment::base::progress::Progress;
use pgcurve_experiment::base::{interruption, terminal};
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::scenario::{Options, Scenario, Variant, program};
use pgcurve_experiment::sweep::Jobs;
use pgcurve_models::{Bug, Violation};
use rayon::prelude::*;

use super::Failure;

/// Small variants that between them reach every mechanism.
const MECHANISMS: &str = include_str!("../../scenarios/mechanisms.ron");
/// Seeds go in batches, so that the first failure ends the search soon and is the same for any `--jobs`.
const BATCH: u64 = 16;

#[derive(clap::Args)]
#[command(mut_args(super::hide_if_for_builds))]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
    /// How many seeds to try, from --seed on
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    seeds: u64,
    /// Put a bug from `pgcurve list bugs` into the algorithms
    #[arg(long, value_name = "BUG")]
    plant: Option<String>,
    /// Taken as `run` takes it; a check writes no files
    #[arg(long, value_name = "DIR", hide = true)]
    out: Option<std::path::PathBuf>,
}

struct Search<'a> {
    scenario: &'a Scenario,
    /// The counts asked for on the command line. Without any, each seed picks a small one.
    clients: &'a [u32],
    bug: Option<Bug>,
}

pub fn check(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { options, seeds, .. } = arguments;
    let scenario = Scenario::load_or(MECHANISMS, &options.for_model_only("check"))?;
    let bug = arguments.plant.as_deref().map(bug_named).transpose()?;
    let clients = if options.clients.is_empty() { &[] } else { &scenario.clients[..] };
    let search = Search { scenario: &scenario, clients, bug };
    let command = |seed: u64, seeds: u64| {
        let mut words = options.as_arguments();
        words.extend(bug.map(|bug| format!("--plant {}", bug.name())));
        words.push(format!("--seed {seed} --seeds {seeds}"));
        format!("{} check {}", program(), words.join(" "))
    };
    interruption::defer();
    let held = match arguments.jobs.run(|| Ok::<_, Failure>(search.seeds_held(*seeds)))? {
        Ok(held) => held,
        Err((seed, variant, violation)) => {
            let heading = format!("Variant {}, seed {seed}", variant.name);
            terminal::print(&format!(
                "{heading}\n{violation}\nTo replay it: {}",
                command(seed, 1)
            ))?;
            return Err(Failure::Check);
        }
    };
    let names = Vec::from_iter(scenario.variants.iter().map(|variant| variant.name.as_str()));
    let (count, names) = (grouped(held as f64), names.join("; "));
    terminal::print(&format!("Every invariant held over {count} seeds for: {names}."))?;
    if held < *seeds {
        let rest = command(scenario.seed.wrapping_add(held), seeds - held);
        terminal::print(&format!("To go on: {rest}"))?;
        return Err(Failure::Interrupted);
    }
    if let Some(bug) = bug {
        terminal::tell(&format!(
            "{} was not found. These variants may never reach it.",
            bug.name()
        ));
    }
    Ok(())
}

fn bug_named(name: &str) -> Result<Bug, InputError> {
    let unknown = || {
        InputError::unknown("bug", name, Bug::ALL.iter().map(|bug| bug.name())).within("--plant")
    };
    Bug::ALL.iter().copied().find(|bug| bug.name() == name).ok_or_else(unknown)
}

impl<'a> Search<'a> {
    /// How many held, which after Ctrl-C is fewer than were asked for, or else the first that failed.
    fn seeds_held(&self, seeds: u64) -> Result<u64, (u64, &'a Variant, Violation)> {
        let progress = Progress::of(seeds as usize * self.scenario.variants.len(), "runs");
        for first in (0..seeds).step_by(BATCH as usize) {
            if interruption::has_come() {
                return Ok(first);
            }
            let batch = (first..seeds.min(first + BATCH)).into_par_iter();
            let failure = batch.find_map_first(|offset| {
                self.try_seed(self.scenario.seed.wrapping_add(offset), &progress)
            });
            failure.map_or(Ok(()), Err)?;
        }
        Ok(seeds)
    }

    fn try_seed(&self, seed: u64, progress: &Progress) -> Option<(u64, &'a Variant, Violation)> {
        let clients = self.clients.get(seed as usize % self.clients.len().max(1)).copied();
        self.scenario.variants.iter().find_map(|variant| {
            let outcome = pgcurve_models::check(
                &variant.settings,
                &variant.workload,
                clients,
                seed,
                self.bug,
            );
            progress.step();
            Some((seed, variant, outcome.expect("the scenario's workloads were checked")?))
        })
    }
}
