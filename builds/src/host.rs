//! What happens on the real computer, outside simulated time: building the shim, loading the data,
//! and leaving nothing behind.

mod cache;
mod compiling;
mod installation;
mod pinning;
mod scratch;
mod template;
mod user;

pub use compiling::Tools;
pub use pinning::Pin;
pub use scratch::Scratch;
pub use template::{HERE, Template};
pub use user::hand_over;
