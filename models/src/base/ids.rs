//! The names and small values that mechanisms pass to each other.

use pgcurve_sim::mix;

/// A transaction id. It is 64 bits wide here, so it never wraps around.
pub type Xid = u64;
pub(crate) const NO_XID: Xid = 0;
pub(crate) const FIRST_XID: Xid = 3;

/// A position in the log, in bytes.
pub(crate) type Lsn = u64;

/// The size of a page of a table, of an SLRU and of the log.
pub(crate) const PAGE_BYTES: u64 = 8192;

/// A page of a table or an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PageId {
    pub relation: u32,
    pub block: u64,
}

impl PageId {
    pub fn hash_code(self) -> u64 {
        mix(self.relation.into(), self.block)
    }
}

/// What CLOG says of an xid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Nothing has been recorded.
    InProgress,
    /// It has committed.
    Committed,
    /// It has rolled back.
    Aborted,
    /// Its parent is committing.
    SubCommitted,
}

impl Status {
    pub(crate) fn from_bits(bits: u64) -> Status {
        [Status::InProgress, Status::Committed, Status::Aborted, Status::SubCommitted]
            [bits as usize]
    }
}

/// How a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// By one process.
    Exclusive,
    /// By any number.
    Shared,
}
