//! Shared memory: real values at real offsets, kept coherent one cache line at a time.

mod access;
mod arbitration;
mod directory;
mod layout;
mod operation;
mod retry;
mod scan;
mod spin;
mod traffic;

pub(crate) use access::Request;
pub(crate) use arbitration::LineQueue;
pub(crate) use directory::{Directory, LineId};
pub(crate) use layout::Layout;
pub use layout::{LINE_BYTES, Region, Word};
pub(crate) use operation::{Kind, Operation};
pub(crate) use retry::Retry;
pub use scan::Scan;
pub use spin::Spin;
pub(crate) use spin::SpinState;
pub(crate) use traffic::{Counters, Origin};
pub use traffic::{LineTraffic, Traffic};
