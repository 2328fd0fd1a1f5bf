//! `pgcurve fit`, which `make fit` runs. Only a change to the model needs it.

use std::path::PathBuf;

use super::Failure;
use super::out::{cannot_write, prepare_folder};
use super::run::Jobs;
use crate::base::terminal;
use crate::fit::joint::{self, Runs};
use crate::fit::plan::Plan;
use crate::machines::fitted::{CostSet, FITTED};
use crate::output::tables::csv_of;
use crate::sweep::shards::Shard;

const COSTS: &str = "fitted.ron";
const RESIDUALS: &str = "residuals.csv";

#[derive(clap::Args)]
pub struct Arguments {
    /// How often the slopes are found
    #[arg(long, value_name = "N", default_value_t = 2)]
    rounds: u32,
    /// Start from the costs of the last fit, not from what was known beforehand
    #[arg(long)]
    warm: bool,
    /// Share the runs with other commands that use the same folder
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    jobs: Jobs,
    /// The folder for fitted.ron, residuals.csv and the finished runs
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn fit(arguments: &Arguments) -> Result<(), Failure> {
    let (plan, out) = (Plan::built_in()?, &arguments.out);
    let folder = prepare_folder(out, &[COSTS, RESIDUALS])?;
    let runs = Runs::within(out, arguments.shard).map_err(cannot_write(out))?;
    let start = if arguments.warm { FITTED.all.clone() } else { CostSet::default() };
    let summary =
        arguments.jobs.pool()?.install(|| joint::fit(&plan, &start, arguments.rounds, runs))?;
    let written = [
        (COSTS, summary.file_text().into_bytes()),
        (RESIDUALS, csv_of("set,study,target,simulated_over_measured", summary.residuals)?),
    ];
    folder.write(&written).map_err(cannot_write(out))?;
    let median = summary.blind_median * 100.0;
    Ok(terminal::print(&format!(
        "The median blind error of the fit's short runs is {median:.1}%."
    ))?)
}
