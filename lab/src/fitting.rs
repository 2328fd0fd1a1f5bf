//! `fit`. Only a change to the model needs it.

use std::path::PathBuf;

use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::base::sheets::csv_of;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::machines::fitted::{CostSet, FITTED};
use pgcurve_experiment::plan::Plan;
use pgcurve_experiment::sweep::shards::Shard;
use pgcurve_experiment::sweep::{Jobs, Runner};

use crate::Failure;
use crate::fit::{self, Runs};

const COSTS: &str = "fitted.ron";
const RESIDUALS: &str = "residuals.csv";

#[derive(clap::Args)]
pub struct Arguments {
    /// How often the slopes are found
    #[arg(long, value_name = "N", default_value_t = 3)]
    rounds: u32,
    /// Start from the costs of the last fit, not from what was known beforehand
    #[arg(long)]
    warm: bool,
    /// Keep the shared costs. Find anew the values that these studies have to themselves
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with_all = ["warm", "rounds"])]
    study: Vec<String>,
    /// Keep the last fit, but for the widths of its ranges
    #[arg(long, conflicts_with_all = ["warm", "rounds", "study"])]
    ranges: bool,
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
    let folder = Folder::prepare(out, &[COSTS, RESIDUALS])?;
    let runs = Runs { runner: &Runner::within(out), shard: arguments.shard };
    if arguments.ranges || !arguments.study.is_empty() {
        let fitted =
            arguments.jobs.run(|| fit::refit_studies(&plan, &arguments.study, &FITTED, runs))?;
        return Ok(folder.write(&[(COSTS, fit::file_text(&fitted).into_bytes())])?);
    }
    let start = if arguments.warm { FITTED.all.clone() } else { CostSet::default() };
    let summary = arguments.jobs.run(|| fit::fit(&plan, &start, arguments.rounds, runs))?;
    let written = [
        (COSTS, fit::file_text(&summary.fitted).into_bytes()),
        (RESIDUALS, csv_of("set,study,target,simulated_over_measured", summary.residuals)?),
    ];
    folder.write(&written)?;
    let median = summary.blind_median * 100.0;
    Ok(terminal::print(&format!(
        "The median blind error of the fit's short runs is {median:.1}%."
    ))?)
}
