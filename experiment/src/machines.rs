//! Machines: their files, their processors, the clouds' instance types, and the fitted costs.

pub mod cloud;
mod factors;
pub mod fitted;
pub mod gain_widths;
pub mod machine_file;
pub mod processors;
pub mod uneven;

use std::path::Path;

use crate::input::{InputError, Kind, Source};

/// A built-in machine, a file whose path starts from `folder`, or else a cloud's instance type.
pub fn open(name: &str, folder: Option<&Path>) -> Result<Source, InputError> {
    Kind::Machine.open(name, folder).or_else(|error| match cloud::Instance::named(name) {
        Some(instance) => Ok(Source::built_in(name, &instance?.machine_text())),
        None => Err(error),
    })
}
