//! `pgcurve run`.

use std::io;
use std::path::PathBuf;

use super::Failure;
use crate::input::InputError;
use crate::results::Results;
use crate::scenario::{Options, Scenario};
use crate::sweep::{self, Progress};
use crate::{output, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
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

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let scenario = Scenario::load(&arguments.options)?;
    let folder = arguments.out.display();
    std::fs::create_dir_all(&arguments.out).map_err(|error| {
        InputError::new(format!("cannot make the folder {folder}: {error}")).within("--out")
    })?;
    let measurements = arguments.jobs.pool()?.install(|| {
        sweep::measure(&scenario, &Progress::new(scenario.points().len() * scenario.runs as usize))
    })?;
    let results = Results::new(&scenario, &measurements);
    let written = output::write_results(&results, &arguments.out);
    terminal::print(&output::summary(&results))?;
    written.map_err(|error| io::Error::other(format!("cannot write to {folder}: {error}")))?;
    terminal::tell(&format!(
        "\nThe plot is {}, beside the tables.",
        arguments.out.join("scaling.png").display()
    ));
    Ok(())
}
