//! One way to ask pgcurve's simulator a question: scenarios, costs, runs, estimates and their records.
//!
//! It serves the `pgcurve` command, and may change in any release.

pub mod base;
pub mod calibrating;
pub mod costs;
pub mod estimate;
pub mod input;
pub mod machines;
pub mod plan;
pub mod results;
pub mod scenario;
pub mod solving;
pub mod sweep;
pub mod verdicts;
