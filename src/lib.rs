//! pgcurve predicts PostgreSQL's scaling curves on a simulated NUMA machine.
//!
//! This crate is the command: a file for each question, and the tables, plots and pages of its answer.
//!
//! To try an algorithm of your own, write a [`plugin`] and pass it to [`main_with`].
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     pgcurve::main()
//! }
//! ```

mod cli;
mod output;
mod questions;

pub use cli::{main, main_with};
pub use pgcurve_models::plugin;
pub use questions::validation;
