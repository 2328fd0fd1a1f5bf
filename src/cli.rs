//! The command line.

mod calibrate;
mod capacity;
mod capture;
mod check;
mod examples;
mod explain;
mod import;
mod init;
mod list;
mod machine;
mod manual;
mod map;
mod merge;
mod out;
mod prices;
mod run;
mod validate;

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use pgcurve_experiment::base::{interruption, terminal};
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::scenario::{TRANSLATOR, quoted};
use pgcurve_experiment::sweep::{Jobs, QuestionError, Runner, SweepError};
use pgcurve_models::RunError;
use pgcurve_models::plugin::{self, Plugin};
use pgcurve_observe::capture::CaptureError;

/// No simulated step takes nearly so long.
const PATIENCE: Duration = Duration::from_secs(10);

/// Predicts PostgreSQL's scaling curves on a simulated NUMA machine
///
/// It replays PostgreSQL's snapshot, CLOG and lock algorithms, cache line by cache line. The same
/// seed always gives the same curve.
#[derive(Parser)]
#[command(name = "pgcurve", version, after_help = examples::WHOLE)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate a scenario, and write its tables and plots
    #[command(after_help = examples::RUN)]
    Run(Box<run::Arguments>),
    /// Say where scaling stops and why, by making one thing after another free
    #[command(after_help = examples::EXPLAIN)]
    Explain(Box<explain::Arguments>),
    /// Compare a patch with its base over a grid of machines, workloads and loads
    #[command(after_help = examples::MAP)]
    Map(Box<map::Arguments>),
    /// Watch a running server, read-only, and save its statistics
    #[command(after_help = examples::CAPTURE)]
    Capture(capture::Arguments),
    /// Write a scenario from a capture, or from statistics that were saved by hand
    #[command(after_help = examples::IMPORT)]
    Import(Box<import::Arguments>),
    /// Find the highest arrival rate that keeps a latency promise, and what breaks first
    #[command(after_help = examples::CAPACITY)]
    Capacity(Box<capacity::Arguments>),
    /// Test the algorithms for correctness, over many seeds with random stalls
    #[command(after_help = examples::CHECK)]
    Check(Box<check::Arguments>),
    /// Fit a few costs to your own measurements, and write a scenario that predicts from them
    #[command(after_help = examples::CALIBRATE)]
    Calibrate(Box<calibrate::Arguments>),
    /// Run the published studies, and report the error
    #[command(after_help = examples::VALIDATE)]
    Validate(validate::Arguments),
    /// Import or show a machine
    #[command(subcommand, after_help = examples::MACHINE)]
    Machine(machine::Command),
    /// Put the shards of a sweep together, into the files that one run would write
    #[command(after_help = examples::MERGE)]
    Merge(merge::Arguments),
    /// Write a commented scenario file to start from
    #[command(after_help = examples::INIT)]
    Init(init::Arguments),
    /// List what is built in, one a line, the name first
    #[command(after_help = examples::LIST)]
    List(list::Arguments),
    /// Print a completion script for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions(manual::Arguments),
    /// Print the manual page
    #[command(after_help = examples::MAN)]
    Man,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Sweep(#[from] SweepError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(
        "no capacity is given, because the simulation of today's load is unlike the server
help: check that `machine` in the scenario is the server's, and import again with --machine if not
help: mend what disagrees in the file or with --set: log_flush_us for the WAL, `among` in the workload for row locks, cpu_factor for the CPU
help: other work on the server spoils a capture, so try a longer one at another time
help: to take the scenario as it is, delete its `observed` part"
    )]
    UnlikeTheServer,
    #[error("the check failed")]
    Check,
    #[error("interrupted")]
    Interrupted,
    #[error("the validation missed a target")]
    Validation,
    #[error("{0}")]
    Server(String),
}

impl From<CaptureError> for Failure {
    fn from(error: CaptureError) -> Failure {
        match error {
            CaptureError::Input(error) => Failure::Input(error),
            CaptureError::Server(cause) => Failure::Server(cause),
        }
    }
}

impl From<QuestionError> for Failure {
    fn from(error: QuestionError) -> Failure {
        match error {
            QuestionError::Input(error) => Failure::Input(error),
            QuestionError::Sweep(error) => Failure::Sweep(error),
        }
    }
}

/// For the help of a command that takes only the written model.
fn hide_if_for_builds(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "build" => option.hide(true),
        _ => option,
    }
}

/// Does a command's work and writes its files. Until those are safe, the finished runs stay in `out`.
fn with_runner(
    jobs: &Jobs,
    out: &Path,
    work: impl FnOnce(&Runner) -> Result<(), Failure> + Send,
) -> Result<(), Failure> {
    let runner = Runner::within(out);
    let outcome = jobs.run(|| work(&runner));
    if matches!(outcome, Ok(()) | Err(Failure::UnlikeTheServer | Failure::Validation)) {
        runner.forget_runs();
    }
    outcome
}

fn positive(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number| (1e-6..1e12).contains(number));
    number.ok_or_else(|| "expected a number above 0".to_owned())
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
    interruption::handle();
    TRANSLATOR.get_or_init(|| pgcurve_observe::server::workload_of);
    if !plugins.is_empty() {
        pgcurve_sim::on_endless_loop(PATIENCE, || {
            let seconds = PATIENCE.as_secs();
            terminal::tell(&format!(
                "error: a plug-in has run for {seconds} s without a simulated step. Look for a loop with no `.await` in it"
            ));
            std::process::exit(1);
        });
    }
    let outcome = match Cli::parse().command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Map(arguments) => map::map(&arguments),
        Command::Capture(arguments) => capture::capture(&arguments),
        Command::Import(arguments) => import::import(&arguments),
        Command::Capacity(arguments) => capacity::capacity(&arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::Calibrate(arguments) => calibrate::calibrate(&arguments),
        Command::Validate(arguments) => validate::validate(&arguments),
        Command::Machine(command) => machine::run(&command),
        Command::Merge(arguments) => merge::merge(&arguments),
        Command::Completions(arguments) => manual::completions(&arguments, Cli::command()),
        Command::Man => manual::man(Cli::command()),
        Command::Init(arguments) => init::init(&arguments),
        Command::List(arguments) => list::list(&arguments),
    };
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    terminal::tell(&format!("error: {failure}"));
    match failure {
        Failure::Sweep(SweepError { cause: RunError::Build(_), .. }) => {
            let words = std::env::args_os().map(|word| quoted(word.to_string_lossy().into_owned()));
            terminal::tell(&format!("help: this replays it: {}", Vec::from_iter(words).join(" ")));
            ExitCode::FAILURE
        }
        Failure::Sweep(SweepError {
            cause: RunError::Stuck(_) | RunError::NoSteadyState(_),
            ..
        }) => ExitCode::FAILURE,
        Failure::Interrupted => ExitCode::from(interruption::STATUS),
        Failure::Input(_) | Failure::Sweep(_) => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    }
}
