//! `pgcurve validate`.

use std::path::PathBuf;

use pgcurve_experiment::base::terminal;
use pgcurve_experiment::plan::Plan;
use pgcurve_experiment::sweep::Jobs;

use super::out::{cannot_write, prepare_folder};
use super::{Failure, with_runner};
use crate::output;
use crate::questions::validation::{Selection, TABLE_FILES, Validation};

#[derive(clap::Args)]
pub struct Arguments {
    /// One built-in study, or a scenario file with measured points [default: all, in half an hour of two CPUs]
    study: Option<String>,
    /// Only four small studies, with one run a point
    #[arg(long, conflicts_with = "study")]
    quick: bool,
    /// Only the studies of incidents
    #[arg(long, conflicts_with_all = ["study", "quick"])]
    incidents: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// The folder for the tables and the plots
    #[arg(long, value_name = "DIR", default_value = "validation")]
    out: PathBuf,
}

pub fn validate(
    Arguments { study, quick, incidents, jobs, out }: &Arguments,
) -> Result<(), Failure> {
    let selection = match study {
        Some(name) => Selection::Study(name.clone()),
        None if *incidents => Selection::Incidents,
        None if *quick => Selection::Quick { seed: 1 },
        None => Selection::Whole,
    };
    let plan = Plan::built_in()?;
    let studies = selection.studies(&plan)?;
    let folder = prepare_folder(out, &TABLE_FILES)?;
    for (_, scenario) in studies {
        prepare_folder(&out.join(&scenario.name), &output::RESULT_FILES)?;
    }
    with_runner(jobs, out, |runner| {
        let validation = Validation::run(runner, &plan, &selection)?;
        let written = validation.write(&folder);
        terminal::print(&validation.text())?;
        written.map_err(cannot_write(out))?;
        let page = out.join("validation.md");
        terminal::tell(&format!(
            "\nThe page is {}, beside the plot and the points.",
            page.display()
        ));
        if validation.meets_targets() { Ok(()) } else { Err(Failure::Validation) }
    })
}
