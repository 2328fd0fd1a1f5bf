//! Heavyweight locks: a backend's own table of them, in front of the fast path and the main table.

pub(crate) mod fast_path;
pub(crate) mod main_table;

use pgcurve_sim::mix;

use crate::base::ids::Xid;
use crate::base::mechanism::{LockInfo, Mechanism};
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::pgproc::Procs;
use crate::process::shmem::Setup;
use crate::sync::lwlock::LwLocks;
use fast_path::FastPath;
use main_table::MainTable;

settings! {
    LOCAL_LOCK_NS = Setting::cost(
        "local_lock_ns",
        "40",
        (15.0, 150.0),
        "Finding a heavyweight lock in the backend's own table, on the reference core. Assumed.",
    );
}

static PARTITION_LOCK: LockInfo =
    LockInfo::new("LockMgrLock", "LockManager").guarding("the lock manager");
pub(crate) const TUPLE_WAIT: &str = "Lock:tuple";
pub(crate) const XID_WAIT: &str = "Lock:transactionid";

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Heavyweight locks", SETTINGS).locks(&[&PARTITION_LOCK]);

/// What is locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    Relation(u32),
    /// The right to add a page to a relation.
    Extension(u32),
    Transaction(Xid),
    Tuple {
        table: u32,
        row: u64,
        version: u16,
    },
    VirtualXid {
        backend: u32,
        serial: u64,
    },
}

impl Tag {
    /// Which relations share a partition hangs on their OIDs, so each run draws that anew.
    fn hash_code(self, seed: u64) -> u64 {
        match self {
            Tag::Relation(relation) => mix(seed, relation.into()),
            Tag::Transaction(xid) => mix(3, xid),
            Tag::Tuple { table, row, version } => mix(mix(version.into(), table.into()), row),
            Tag::Extension(relation) => mix(5, relation.into()),
            Tag::VirtualXid { backend, serial } => mix(mix(2, backend.into()), serial),
        }
    }
}

/// The modes that queries take. There is no DDL, so relation locks never conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LockMode {
    AccessShare,
    RowExclusive,
    Share,
    Exclusive,
}

impl LockMode {
    fn bit(self) -> u8 {
        1 << self as u8
    }

    /// The bits of the modes that it cannot be held together with.
    fn conflicts(self) -> u8 {
        use LockMode::{AccessShare, Exclusive, RowExclusive, Share};
        match self {
            AccessShare => 0,
            RowExclusive => Share.bit() | Exclusive.bit(),
            Share => RowExclusive.bit() | Exclusive.bit(),
            Exclusive => RowExclusive.bit() | Share.bit() | Exclusive.bit(),
        }
    }

    pub fn conflicts_with(self, other: LockMode) -> bool {
        self.conflicts() & other.bit() != 0
    }
}

/// For the checker.
pub(crate) enum LockEvent {
    Granted(Tag, LockMode),
    /// One lock, or else all of the process's.
    Released(Option<(Tag, LockMode)>),
}

/// How a request for a lock ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grant {
    New,
    AlreadyHeld,
    /// Waiting would have closed a cycle. The transaction must abort.
    Deadlock,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Held {
    tag: Tag,
    mode: LockMode,
    fast: bool,
}

/// The locks of one backend's transaction.
#[derive(Default)]
pub(crate) struct HeldLocks {
    locks: Vec<Held>,
    index: rustc_hash::FxHashSet<(Tag, LockMode)>,
    slots: fast_path::Slots,
}

impl HeldLocks {
    pub fn relations(&self) -> u64 {
        self.locks.iter().filter(|lock| matches!(lock.tag, Tag::Relation(_))).count() as u64
    }
}

pub(crate) struct LockManager {
    fast_path: FastPath,
    main_table: MainTable,
    local_ns: f64,
}

impl LockManager {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &Procs) -> LockManager {
        let procs = &procs.all;
        LockManager {
            local_ns: setup.settings.number(&LOCAL_LOCK_NS),
            fast_path: FastPath::new(setup, lwlocks, procs),
            main_table: MainTable::new(setup, lwlocks, procs),
        }
    }

    /// The lock that a backend sleeps on, and the others that hold it.
    pub fn awaited_by(&self, backend: usize) -> Option<(Tag, Vec<usize>)> {
        self.main_table.awaited_by(backend)
    }

    /// `LockAcquire`.
    pub async fn acquire(
        &self,
        me: &Process,
        held: &mut HeldLocks,
        tag: Tag,
        mode: LockMode,
    ) -> Grant {
        me.compute(self.local_ns);
        if !held.index.insert((tag, mode)) {
            return Grant::AlreadyHeld;
        }
        let fast = self.fast_path.try_acquire(me, &mut held.slots, tag).await;
        if !fast && !Box::pin(self.main_table.acquire(me, tag, mode)).await {
            held.index.remove(&(tag, mode));
            return Grant::Deadlock;
        }
        me.observe(|| LockEvent::Granted(tag, mode));
        held.locks.push(Held { tag, mode, fast });
        Grant::New
    }

    /// `LockRelease`, before the transaction's end. A lock that is not held is left alone.
    pub async fn release(&self, me: &Process, held: &mut HeldLocks, tag: Tag, mode: LockMode) {
        let Some(position) =
            held.locks.iter().rposition(|lock| (lock.tag, lock.mode) == (tag, mode))
        else {
            return;
        };
        me.compute(self.local_ns);
        me.observe(|| LockEvent::Released(Some((tag, mode))));
        held.index.remove(&(tag, mode));
        let lock = held.locks.remove(position);
        if lock.fast {
            let in_other_mode = held.locks.iter().any(|other| other.tag == tag && other.fast);
            self.fast_path.release(me, &mut held.slots, tag, in_other_mode).await;
        } else {
            Box::pin(self.main_table.release(me, &mut [lock])).await;
        }
    }

    /// `LockReleaseAll`, at the end of a transaction.
    pub async fn release_all(&self, me: &Process, held: &mut HeldLocks) {
        me.compute(self.local_ns * held.locks.len() as f64);
        me.observe(|| LockEvent::Released(None));
        self.fast_path.release_all(me, &mut held.slots).await;
        held.locks.retain(|lock| !lock.fast);
        if !held.locks.is_empty() {
            Box::pin(self.main_table.release(me, &mut held.locks)).await;
        }
        held.locks.clear();
        held.index.clear();
    }
}
