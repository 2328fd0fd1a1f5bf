//! On any other platform, no build can be opened.

use std::path::Path;

use pgcurve_models::{Experiment, Measurement, RunError};

use crate::subject::{Build, Fault, Refusal, Subject};

const NEED: &str = "a real build runs only on Linux on x86-64";

impl Build {
    /// Fails.
    pub fn open(_: &Path) -> Result<Build, Fault> {
        Err(Fault::new(NEED))
    }

    /// Fails.
    pub fn check_connections(&self, _: u32) -> Result<(), Fault> {
        Err(Fault::new(NEED))
    }

    /// None.
    pub fn setting_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Fails.
    pub fn check_setting(&self, _: &str, _: &str) -> Result<(), Refusal> {
        Err(Refusal::Unknown)
    }
}

impl Subject {
    /// Fails.
    pub fn run(&self, _: &Experiment) -> Result<Measurement, RunError> {
        Err(RunError::Build(NEED.to_owned()))
    }
}
