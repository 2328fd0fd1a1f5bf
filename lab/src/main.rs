//! For pgcurve's maintainers. `make count`, `make fit` and `make scoreboard` run it.

mod counting;
mod fit;
mod fitting;
mod runs;
mod scoreboard;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use pgcurve_experiment::base::{interruption, terminal};

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Parser)]
enum Command {
    /// Count the costs of PostgreSQL's steps on real builds, in the repository's own folder
    Count(counting::Arguments),
    /// Fit the costs that all machines share to all built-in studies
    Fit(fitting::Arguments),
    /// Recompute the figures of accuracy, in the repository's own folder
    Scoreboard(scoreboard::Arguments),
}

fn main() -> ExitCode {
    interruption::handle();
    let outcome = match Command::parse() {
        Command::Count(arguments) => counting::count(&arguments),
        Command::Fit(arguments) => fitting::fit(&arguments),
        Command::Scoreboard(arguments) => scoreboard::scoreboard(&arguments),
    };
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    terminal::tell(&format!("error: {failure}"));
    ExitCode::FAILURE
}
