//! What happens on the real computer, outside simulated time: building the shim, loading the data,
//! and leaving nothing behind.

mod cache;
mod compiling;
mod installation;
mod memory;
mod pinning;
mod renumbering;
mod scratch;
mod template;
mod user;

pub use compiling::Tools;
pub use memory::Reservation;
pub use pinning::Pin;
pub use renumbering::renumber;
pub use scratch::Scratch;
pub use template::{HERE, SEGMENT_BYTES, Template};
pub use user::hand_over;
