//! `pgcurve run`.

use std::io;
use std::path::{Path, PathBuf};

use super::Failure;
use crate::base::{files, terminal};
use crate::input::InputError;
use crate::results::{Basis, Results};
use crate::scenario::{Options, Scenario};
use crate::sweep::shards::{Part, Shard};
use crate::sweep::{Journal, shards};
use crate::{output, sweep};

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

#[derive(clap::Args)]
pub struct Jobs {
    /// Simulations to run at once; it never changes a result [default: one for each CPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn pool(&self) -> io::Result<rayon::ThreadPool> {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, usize::from));
        builder.build().map_err(io::Error::other)
    }
}

pub fn make_folder(folder: &Path) -> Result<(), InputError> {
    std::fs::create_dir_all(folder).map_err(|error| {
        InputError::new(format!("cannot make the folder {}: {error}", folder.display()))
            .within("--out")
    })
}

/// Refuses, before any work is done, a file that cannot be written or that is one of the inputs.
pub fn check_output_file<'a>(
    out: &Path,
    mut inputs: impl Iterator<Item = &'a Path>,
) -> Result<(), InputError> {
    let real = out.canonicalize().ok();
    let fault = if out.is_dir() {
        "is a folder"
    } else if real.is_some() && inputs.any(|input| input.canonicalize().ok() == real) {
        "is one of the inputs"
    } else {
        return out.parent().map_or(Ok(()), make_folder);
    };
    Err(InputError::new(format!("{} {fault}", out.display()))
        .within("--out")
        .help("give the name of a new .ron file"))
}

pub fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::other(format!("cannot write to {}: {error}", path.display()))
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { options, jobs, out, .. } = arguments;
    let scenario = Scenario::load(options)?;
    make_folder(out)?;
    let (pool, journal, command) = (jobs.pool()?, Journal::within(out), options.command("run"));
    if let Some(shard) = arguments.shard {
        let points = shard.share_of(scenario.points());
        let points = pool.install(|| sweep::measure(&scenario, &points, &journal))?;
        publish_part(Part::new(shard, command, Basis::new(&scenario), points), out)?;
        journal.clear();
        return Ok(());
    }
    publish(&pool.install(|| sweep::simulate(&scenario, &journal))?, &command, out)?;
    if arguments.trace {
        let timelines = pool.install(|| sweep::timelines(&scenario))?;
        let trace = output::trace(&timelines).map_err(io::Error::from)?;
        files::write_all(&[("trace.json", trace)], out).map_err(cannot_write(out))?;
    }
    journal.clear();
    tell_of_report(out);
    Ok(())
}

/// The table is printed even if the files cannot be written.
pub fn publish(results: &Results, command: &str, out: &Path) -> io::Result<()> {
    let written = output::write_results(results, command, out).map_err(cannot_write(out));
    terminal::print(&output::summary(results))?;
    written
}

pub fn tell_of_report(out: &Path) {
    let report = out.join("report.html");
    terminal::tell(&format!(
        "\nThe report is {}, beside the plots and the tables.",
        report.display()
    ));
}

fn publish_part(part: Part, out: &Path) -> io::Result<()> {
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
    files::write_all(if is_shared { &files[..1] } else { &files }, out)
        .map_err(cannot_write(out))?;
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
