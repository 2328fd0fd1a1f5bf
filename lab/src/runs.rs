//! The runs that the lab's files name, by the arguments of `pgcurve run`.

use clap::Parser;
use pgcurve_experiment::machines::fitted::{CostSet, FITTED};
use pgcurve_experiment::scenario::{Options, Scenario};

use crate::Failure;

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
struct Run {
    #[command(flatten)]
    options: Options,
    /// With the costs that owe nothing to the machine's processor family
    #[arg(long)]
    blind: bool,
}

pub fn scenario_of(run: &str, seed: u64) -> Result<Scenario, Failure> {
    let Run { options, blind } = parsed(run)?;
    let mut scenario = Scenario::load(&options)?;
    if blind {
        scenario = Scenario::load_with(&options, FITTED.without(scenario.variants[0].family()))?;
    }
    Ok(Scenario { seed, draws_costs: false, ..scenario })
}

/// With the costs as they are known before the fit, so that a new fit changes nothing in it.
pub fn unfitted_scenario_of(run: &str) -> Result<Scenario, Failure> {
    Ok(Scenario::load_with(&parsed(run)?.options, &CostSet::default())?)
}

fn parsed(run: &str) -> Result<Run, Failure> {
    Ok(Run::try_parse_from(run.split_whitespace())?)
}
