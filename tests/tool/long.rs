//! Tests that take minutes even in a release build. `make test-long` runs them.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod builds_in_depth;
mod foretold_gains;
mod incident_studies;
mod maps_of_history;
mod studies_of_writes;
