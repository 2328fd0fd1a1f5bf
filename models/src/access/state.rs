//! What a process keeps to itself while it reads and writes rows.

use std::cell::Cell;

use super::database::Database;
use super::options::AccessOptions;
use crate::base::draws::Draws;
use crate::base::ids::{LockMode, Lsn, NO_XID, PageId, RowMode, Status, Xid};
use crate::locks::lock_manager::{HeldLocks, Tag};
use crate::locks::ssi::Serializable;
use crate::process::Process;
use crate::storage::queue::Entry;
use crate::storage::tables::TableLayout;
use crate::xact::multixact::MultiCache;
use crate::xact::snapshot::Snapshot;

/// The transaction cannot go on: a deadlock, or a serialization failure.
#[derive(Clone, Copy)]
pub(crate) struct Failure;

/// For the checker.
pub(crate) enum RowEvent {
    /// A table's number and a row's, and how many updates lie behind the version that was found.
    Read((usize, u64), u64),
    /// The same for the version that an xid has replaced.
    Updated((usize, u64), Xid, u64),
    /// An xid holds a row in this mode from now on.
    Locked((usize, u64), Xid, RowMode),
    TransactionOver {
        committed: bool,
    },
}

/// A process's way to the rows.
pub(crate) struct Accessor<'a> {
    pub me: &'a Process,
    pub database: &'a Database,
    pub options: &'a AccessOptions,
    pub locks: HeldLocks,
    pub(super) snapshot: Snapshot,
    /// `RecentXmin` when the horizon was last computed on demand.
    pub(super) horizon_computed_at: Xid,
    /// The last xid that CLOG showed to be over.
    pub(super) cached_status: (Xid, Status, Lsn),
    /// The last xid that the process array showed to be over.
    pub(super) cached_over: Xid,
    /// By table.
    pub(super) inserters: Vec<Inserter>,
    pub current: Current,
}

/// What a process remembers from one insert into a table to the next.
#[derive(Clone, Default)]
pub(super) struct Inserter {
    /// The page that it fills, and the room that is left there.
    pub block: u64,
    pub rows_left: u64,
    /// The values that it has taken from the sequence and not yet used.
    pub values: std::ops::Range<u64>,
    /// The rightmost leaf of the first index, as it last found it.
    pub last_leaf: Option<u64>,
}

/// The WAL that the statement in progress has still to write.
#[derive(Clone, Copy)]
pub(super) struct Quota {
    pub records: u64,
    /// Without it, each record has its own size.
    pub record_bytes: Option<u64>,
    /// Of the pages that it has changed since its last record.
    pub image_bytes: u64,
}

/// The state of the transaction in progress.
#[derive(Default)]
pub(crate) struct Current {
    pub draws: Draws,
    pub terminal: u64,
    pub xid: Option<Xid>,
    /// Those that have not been rolled back, and the highest of all.
    pub subxids: Vec<Xid>,
    pub latest_xid: Xid,
    /// Inside a savepoint, with its subxid once it has one.
    pub savepoint: Option<Option<Xid>>,
    /// Savepoints around that one which have no subxid yet.
    pub outer_savepoints: u32,
    /// Subxids that no record has told a standby of.
    pub(super) unreported_subxids: Vec<Xid>,
    pub has_written: bool,
    /// It has put a change to a table into the WAL.
    pub has_logged: Cell<bool>,
    pub(super) quota: Cell<Option<Quota>>,
    /// The heap page that it last changed, in each table that it has changed.
    pub(super) changed: Vec<(usize, PageId)>,
    /// It has inserted a WAL record with its top-level xid.
    pub(super) has_logged_xid: bool,
    /// A lock that it could not do without ended in a deadlock.
    pub is_doomed: bool,
    pub multis: MultiCache,
    /// For each queue whose oldest row it has asked for, what it got.
    pub claims: Vec<(usize, Option<Entry>)>,
    /// The lock on a row's version that holds its place among the waiters.
    pub(super) row_queue: Option<(Tag, LockMode)>,
    /// The row last picked in each table that has been used.
    pub picked: Vec<(usize, u64)>,
    /// The tables and draws of the statement's sorted rows that are still to come, from the last.
    pub(super) sorted: Vec<(usize, f64)>,
    /// It has its one snapshot, as under repeatable read.
    pub snapshot_fixed: bool,
    pub serializable: Option<Serializable>,
}

impl<'a> Accessor<'a> {
    pub fn new(me: &'a Process, database: &'a Database) -> Accessor<'a> {
        let global_xmin = database.proc_array.held_horizon.unwrap_or(database.first_xid);
        Accessor {
            me,
            database,
            options: &database.options,
            locks: HeldLocks::default(),
            snapshot: Snapshot { global_xmin, ..Snapshot::default() },
            horizon_computed_at: NO_XID,
            cached_status: (NO_XID, Status::InProgress, 0),
            cached_over: NO_XID,
            inserters: vec![Inserter::default(); database.tables.len()],
            current: Current::default(),
        }
    }

    /// Forgets the last transaction.
    pub fn start_afresh(&mut self, draws: Draws, terminal: u64) {
        let Current { mut picked, mut changed, .. } = std::mem::take(&mut self.current);
        picked.clear();
        changed.clear();
        self.current = Current { draws, terminal, picked, changed, ..Current::default() };
    }

    /// The same between two transactions of one script, which goes on with its draws and its rows.
    pub fn go_on(&mut self) {
        let Current { draws, terminal, picked, changed, .. } = std::mem::take(&mut self.current);
        self.current = Current { draws, terminal, picked, changed, ..Current::default() };
    }

    pub fn table(&self, table: usize) -> &'a TableLayout {
        &self.database.tables[table]
    }
}
