//! Plumbing and arithmetic that know nothing of scenarios.

pub mod files;
pub mod interruption;
pub mod linear;
pub mod numbers;
pub mod progress;
pub mod sheets;
pub mod statistics;
pub mod terminal;
pub mod text_table;
