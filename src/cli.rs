//! The command line.

mod calibrate;
mod check;
mod explain;
mod init;
mod list;
mod machine;
mod run;
mod validate;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use pgcurve_models::RunError;
use pgcurve_models::plugin::{self, Plugin};

use crate::input::InputError;
use crate::sweep::SweepError;
use crate::terminal;

const EXAMPLES: &str = "Examples:
  pgcurve run 2011-isolation                    replay a published study
  pgcurve run --postgres 9.1,9.2 --clients 1,40,80   compare two releases
  pgcurve explain --postgres 9.1 --clients 1,20,40   ask what stops it
  pgcurve init mine.ron && pgcurve run mine.ron  start a scenario of your own
  pgcurve machine import --out mine.ron          describe this computer
  pgcurve calibrate --machine mine.ron --measured pgbench.log --out fitted.ron
  pgcurve check --plant stale-group-link         watch the checker find a historic bug";

/// Predicts PostgreSQL's scaling curves on a simulated NUMA machine
#[derive(Parser)]
#[command(name = "pgcurve", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate a scenario, and write its tables and plots
    Run(Box<run::Arguments>),
    /// Say where scaling stops and why, by making one thing after another free
    Explain(Box<explain::Arguments>),
    /// Test the algorithms for correctness, over many seeds with random stalls
    Check(Box<check::Arguments>),
    /// Fit a few costs to your own measurements, and write a scenario that predicts from them
    Calibrate(Box<calibrate::Arguments>),
    /// Run the published studies, and report the error
    Validate(validate::Arguments),
    /// Import or show a machine
    #[command(subcommand)]
    Machine(machine::Command),
    /// Write a commented scenario file to start from
    Init(init::Arguments),
    /// List what is built in, one a line, the name first
    List(list::Arguments),
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Sweep(#[from] SweepError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the check failed")]
    Check,
    #[error("the validation missed a target")]
    Validation,
}

/// Runs the `pgcurve` command with this process's arguments.
///
/// The status is 0 on success, 1 when a run, a check or a validation fails, and 2 on bad input.
pub fn main() -> ExitCode {
    main_with(&[])
}

/// The same command, with a switch for each of these algorithms.
pub fn main_with(plugins: &[&'static Plugin]) -> ExitCode {
    if let Err(error) = plugins.iter().try_for_each(|plugin| plugin::register(plugin)) {
        terminal::tell(&format!("error: {error}"));
        return ExitCode::from(2);
    }
    let outcome = match Cli::parse().command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::Calibrate(arguments) => calibrate::calibrate(&arguments),
        Command::Validate(arguments) => validate::validate(&arguments),
        Command::Machine(command) => machine::machine(&command),
        Command::Init(arguments) => init::init(&arguments),
        Command::List(arguments) => list::list(&arguments),
    };
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    terminal::tell(&format!("error: {failure}"));
    match failure {
        Failure::Sweep(SweepError { cause: RunError::Stuck(_), .. }) => ExitCode::FAILURE,
        Failure::Input(_) | Failure::Sweep(_) => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    }
}
