//! For pgcurve's maintainers. `make fit` and `make scoreboard` run it.

mod fit;
mod fitting;
#[cfg(test)]
mod microbenchmarks;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use pgcurve_experiment::base::{interruption, terminal};

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Parser)]
enum Command {
    /// Fit the costs that all machines share to all built-in studies
    Fit(fitting::Arguments),
}

fn main() -> ExitCode {
    interruption::handle();
    let outcome = match Command::parse() {
        Command::Fit(arguments) => fitting::fit(&arguments),
    };
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    terminal::tell(&format!("error: {failure}"));
    ExitCode::FAILURE
}
