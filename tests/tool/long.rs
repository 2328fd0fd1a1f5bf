//! Tests that take minutes even in a release build. `make test-long` runs them.

mod foretold_gains;
mod incident_studies;
mod maps_of_history;
mod studies_of_writes;
