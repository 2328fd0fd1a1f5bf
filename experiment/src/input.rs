//! Reading users' files, so that every value remembers where it came from.

mod catalogue;
pub mod conf;
mod error;
pub mod psql;
mod scalar;
mod source;
pub mod table;

pub use catalogue::{Kind, sql_of_workload};
pub use error::InputError;
pub use scalar::{Entries, Scalar};
pub use source::Source;
