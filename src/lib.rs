//! pgcurve predicts PostgreSQL's scaling curves on a simulated NUMA machine.
//!
//! This crate is the tool: scenario files, sweeps, tables and plots. Data flows one way, from a
//! scenario to its points, to one simulation for each run, to results, to files. The algorithms
//! are in `pgcurve-models`, and the computer that they run on is in `pgcurve-sim`.
//!
//! To try an algorithm of your own, write a [`plugin`] and pass it to [`main_with`].
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     pgcurve::main()
//! }
//! ```

mod base;
mod capture;
mod cli;
mod fit;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod import;
mod input;
mod machines;
mod output;
mod questions;
mod results;
mod scenario;
mod sweep;
mod verdicts;

pub use cli::{main, main_with};
pub use pgcurve_models::plugin;
