//! Turning other programs' output into what scenarios are made of.

pub mod machine;
pub mod measurements;
pub mod server;
pub mod sql;
