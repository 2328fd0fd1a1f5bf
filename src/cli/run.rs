//! `pgcurve run`.

use std::io;
use std::path::{Path, PathBuf};

use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::results::{Basis, Results};
use pgcurve_experiment::scenario::{Options, Scenario};
use pgcurve_experiment::sweep;
use pgcurve_experiment::sweep::shards::{Part, Shard};
use pgcurve_experiment::sweep::{Jobs, shards};

use super::out::{cannot_write, prepare_folder};
use super::{Failure, with_runner};
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
    /// Also write trace.json, a short timeline of each variant at its highest load, for ui.perfetto.dev
    #[arg(long)]
    trace: bool,
    /// Only every N-th point, from the I-th, for `pgcurve merge` to put together
    #[arg(long, value_name = "I/N", conflicts_with = "trace")]
    shard: Option<Shard>,
    /// The folder for tables and plots; a stopped run resumes from it
    #[arg(long, value_name = "DIR", default_value = "results")]
    out: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { options, jobs, out, .. } = arguments;
    let needs_model = arguments.trace.then_some("--trace");
    let scenario = Scenario::load(&Options { needs_model, ..options.clone() })?;
    let folder = match arguments.shard {
        Some(shard) => prepare_folder(out, &[&shard.file_name()])?,
        None => prepare_folder(out, &output::RESULT_FILES)?,
    };
    let command = options.command("run");
    with_runner(jobs, out, |runner| {
        if let Some(shard) = arguments.shard {
            let points = runner.measure(&scenario, &shard.share_of(scenario.points()))?;
            let part = Part::new(shard, command, Basis::new(&scenario), points);
            return Ok(publish_part(part, &folder)?);
        }
        let results = runner.simulate(&scenario)?;
        let timelines = arguments.trace.then(|| sweep::timelines(&scenario)).transpose()?;
        let trace = timelines.map(|it| output::trace(&it)).transpose().map_err(io::Error::from)?;
        publish(&results, &command, trace, &folder)?;
        tell_of_report(out);
        Ok(())
    })
}

/// The table is printed even if the files cannot be written.
pub fn publish(
    results: &Results,
    command: &str,
    trace: Option<Vec<u8>>,
    out: &Folder,
) -> io::Result<()> {
    let trace = trace.map(|bytes| (output::TRACE, bytes));
    let written = output::write_results_with(results, command, trace, out);
    terminal::print(&output::summary(results))?;
    written.map_err(cannot_write(out.path()))
}

pub fn tell_of_report(out: &Path) {
    let report = out.join("report.html");
    terminal::tell(&format!(
        "\nThe report is {}, beside the plots and the tables.",
        report.display()
    ));
}

fn publish_part(part: Part, folder: &Folder) -> io::Result<()> {
    let out = folder.path();
    let (shard, name, json) = (part.shard, part.shard.file_name(), part.to_json()?);
    let own = Results::new(part.basis, part.points);
    let files = [
        (name.as_str(), json),
        ("results.csv", output::tables::results_csv(&own)?),
        ("locks.csv", output::tables::locks_csv(&own)?),
    ];
    // The tables of a whole run, or of another shard, are not this one's to replace.
    let is_shared = out.join("results.json").exists()
        || shards::files_in(out).is_ok_and(|found| found != [out.join(&name)]);
    folder.write(if is_shared { &files[..1] } else { &files }).map_err(cannot_write(out))?;
    terminal::print(&output::throughput_table(&own, own.scenario.has_idle()).to_string())?;
    tell_of_shard(shard, &out.join(name));
    Ok(())
}

pub fn tell_of_shard(shard: Shard, file: &Path) {
    terminal::tell(&format!(
        "\nShard {shard} is {}. `pgcurve merge` puts the shards together.",
        file.display()
    ));
}
