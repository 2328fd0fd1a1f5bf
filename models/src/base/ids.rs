//! The names and small values that mechanisms pass to each other.

use pgcurve_sim::mix;
use serde::{Deserialize, Serialize};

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

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Status::InProgress => "in progress",
            Status::Committed => "committed",
            Status::Aborted => "aborted",
            Status::SubCommitted => "sub-committed",
        })
    }
}

/// How a row is locked, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are PostgreSQL's")]
pub enum RowMode {
    KeyShare,
    Share,
    NoKeyUpdate,
    Update,
}

impl std::fmt::Display for RowMode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            RowMode::KeyShare => "KEY SHARE",
            RowMode::Share => "SHARE",
            RowMode::NoKeyUpdate => "NO KEY UPDATE",
            RowMode::Update => "UPDATE",
        })
    }
}

impl RowMode {
    pub(crate) const ALL: [RowMode; 4] =
        [RowMode::KeyShare, RowMode::Share, RowMode::NoKeyUpdate, RowMode::Update];

    pub(crate) fn conflicts_with(self, other: RowMode) -> bool {
        self as u8 + other as u8 >= RowMode::Update as u8
    }
}

/// The modes of a heavyweight lock, from the weakest to the strongest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[expect(missing_docs, reason = "the names are PostgreSQL's")]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    Exclusive,
    #[default]
    AccessExclusive,
}

impl std::fmt::Display for LockMode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            LockMode::AccessShare => "AccessShareLock",
            LockMode::RowShare => "RowShareLock",
            LockMode::RowExclusive => "RowExclusiveLock",
            LockMode::ShareUpdateExclusive => "ShareUpdateExclusiveLock",
            LockMode::Share => "ShareLock",
            LockMode::Exclusive => "ExclusiveLock",
            LockMode::AccessExclusive => "AccessExclusiveLock",
        })
    }
}

impl LockMode {
    pub(crate) fn bit(self) -> u8 {
        1 << self as u8
    }

    /// The bits of the modes that it cannot be held together with.
    pub(crate) fn conflicts(self) -> u8 {
        [0b100_0000, 0b110_0000, 0b111_0000, 0b111_1000, 0b110_1100, 0b111_1110, 0b111_1111]
            [self as usize]
    }

    pub(crate) fn conflicts_with(self, other: LockMode) -> bool {
        self.conflicts() & other.bit() != 0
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
