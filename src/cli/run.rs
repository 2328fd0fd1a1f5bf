//! `pgcurve run`.

use std::io;
use std::path::{Path, PathBuf};

use super::Failure;
use crate::input::InputError;
use crate::scenario::{Options, Scenario};
use crate::{output, sweep, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
    /// Also write trace.json, a short timeline of each variant at its highest load, for ui.perfetto.dev
    #[arg(long)]
    trace: bool,
    /// The folder for tables and plots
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
    let scenario = Scenario::load(&arguments.options)?;
    make_folder(&arguments.out)?;
    let results = arguments.jobs.pool()?.install(|| sweep::simulate(&scenario))?;
    let written =
        output::write_results(&results, &arguments.options.command("run"), &arguments.out);
    terminal::print(&output::summary(&results))?;
    written.map_err(cannot_write(&arguments.out))?;
    if arguments.trace {
        let timelines = arguments.jobs.pool()?.install(|| sweep::timelines(&scenario))?;
        let trace = output::trace(&timelines).map_err(io::Error::from)?;
        output::write_all(&[("trace.json", trace)], &arguments.out)
            .map_err(cannot_write(&arguments.out))?;
    }
    terminal::tell(&format!(
        "\nThe report is {}, beside the plots and the tables.",
        arguments.out.join("report.html").display()
    ));
    Ok(())
}
