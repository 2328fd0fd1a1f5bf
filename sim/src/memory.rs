//! The state of shared memory: real values at real offsets, and who holds each cache line.

pub(crate) mod directory;
pub(crate) mod layout;
pub(crate) mod operation;
pub(crate) mod traffic;
