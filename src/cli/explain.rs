//! `pgcurve explain`.

use std::path::PathBuf;

use super::Failure;
use super::out::{cannot_write, prepare_folder};
use super::run::Jobs;
use crate::base::terminal;
use crate::questions::explanation::{Explainer, check_names};
use crate::scenario::{Options, Scenario};
use crate::{output, sweep};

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
    let explainer = Explainer { scenario: &scenario, runs, keeps_length, asked: free };
    let journal = sweep::Journal::within(out);
    let results = arguments.jobs.pool()?.install(|| {
        let mut results = sweep::simulate(&scenario, &journal)?;
        check_names(free, &results)?;
        for variant in &scenario.variants {
            terminal::tell(&format!("experimenting on {}", variant.name));
            results.explanations.push(explainer.explain(variant, &results)?);
        }
        Ok::<_, Failure>(results)
    })?;
    let asked = (!free.is_empty())
        .then(|| format!(" --free {}", shlex::try_quote(&free.join(",")).unwrap_or_default()));
    let command = options.command("explain") + &asked.unwrap_or_default();
    let written = output::write_results(&results, &command, &folder).map_err(cannot_write(out));
    terminal::print(&output::explanations(&results))?;
    written?;
    journal.clear();
    terminal::tell(&format!("\nThe report is {}.", out.join("report.html").display()));
    Ok(())
}
