//! SQL as text to be read. None of it is ever run.

mod asking;
mod expression;
mod filling;
mod lexing;
mod routines;
pub mod schema;
pub mod script;
mod scrubbing;
mod text;
mod uses;

pub use asking::{Asked, ISOLATION, SYNCHRONOUS_COMMIT};
pub use scrubbing::scrubbed;
pub use text::shape;
pub use uses::{Kind, Meaning, Name, Use, Verb};
