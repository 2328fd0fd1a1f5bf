//! The simulator's end of the shim. A *guest* is a real process that runs under it.

mod channel;
mod door;
mod orders;
mod stop;

pub use channel::Channel;
pub use door::Door;
pub use orders::{Mode, Orders};
pub use stop::{Kind, Record, Registers, Stop, WINDOW, is_shared};
