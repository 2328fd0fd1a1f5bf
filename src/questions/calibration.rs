//! Fitting a few costs to the user's measurements, and writing the scenario that has them.

mod curves;

mod report;
mod writing;

pub use curves::with_measurements;

pub use report::{report, residual_in_words};
pub use writing::scenario_text;
