//! `pgcurve explain`.

use std::path::PathBuf;

use pgcurve_experiment::base::terminal;
use pgcurve_experiment::scenario::{Options, Scenario};
use pgcurve_experiment::sweep::Jobs;

use super::out::{cannot_write, prepare_folder};
use super::{Failure, with_runner};
use crate::output;
use crate::questions::explanation::{Explainer, check_names};

/// An experiment looks for large gains, which need few runs.
const RUNS: u32 = 2;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
    /// Also try making these locks or fields free together, such as ProcArrayLock,CLogControlLock
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    free: Vec<String>,
    /// The folder for the report and the tables
    #[arg(long, value_name = "DIR", default_value = "results")]
    out: PathBuf,
}

pub fn explain(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { options, free, out, .. } = arguments;
    let scenario = Scenario::load(options)?;
    let folder = prepare_folder(out, &output::RESULT_FILES)?;
    let runs = if options.runs.is_some() { scenario.runs } else { scenario.runs.min(RUNS) };
    let keeps_length = options.gives_length();
    let asked = (!free.is_empty())
        .then(|| format!(" --free {}", shlex::try_quote(&free.join(",")).unwrap_or_default()));
    let command = options.command("explain") + &asked.unwrap_or_default();
    with_runner(&arguments.jobs, out, |runner| {
        let mut results = runner.simulate(&scenario)?;
        check_names(free, &results)?;
        let explainer = Explainer { runner, scenario: &scenario, runs, keeps_length, asked: free };
        results.explanations = explainer.explain_each(&results)?;
        let written = output::write_results(&results, &command, &folder);
        terminal::print(&output::explanations(&results))?;
        Ok(written.map_err(cannot_write(out))?)
    })?;
    terminal::tell(&format!("\nThe report is {}.", out.join("report.html").display()));
    Ok(())
}
