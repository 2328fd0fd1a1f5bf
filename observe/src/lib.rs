//! What real servers and benchmarks show: the capture, and the readers of other programs' output.
//!
//! It serves the `pgcurve` command, and may change in any release.

pub mod capture;
pub mod machine;
pub mod measurements;
pub mod server;
pub mod sql;
