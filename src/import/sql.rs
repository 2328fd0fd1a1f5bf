//! SQL as text to be read. None of it is ever run.

pub mod schema;
pub mod script;
mod text;
mod uses;

pub use text::{scrubbed, shape};
pub use uses::{Kind, Meaning, Name, Use, Verb};
