//! The runs that the lab's files name, by the arguments of `pgcurve run`.

use clap::Parser;
use pgcurve_experiment::machines::fitted::CostSet;
use pgcurve_experiment::scenario::{Options, Scenario};

use crate::Failure;

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
struct Run {
    #[command(flatten)]
    options: Options,
}

pub fn scenario_of(run: &str, seed: u64) -> Result<Scenario, Failure> {
    Ok(Scenario { seed, draws_costs: false, ..Scenario::load(&options_of(run)?)? })
}

/// With the costs as they are known before the fit, so that a new fit changes nothing in it.
pub fn unfitted_scenario_of(run: &str) -> Result<Scenario, Failure> {
    Ok(Scenario::load_with(&options_of(run)?, &CostSet::default())?)
}

fn options_of(run: &str) -> Result<Options, Failure> {
    Ok(Run::try_parse_from(run.split_whitespace())?.options)
}
