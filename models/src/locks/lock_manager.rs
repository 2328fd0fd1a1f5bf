//! Heavyweight locks: a backend's own table of them, in front of the fast path and the main table.

pub(crate) mod fast_path;
pub(crate) mod main_table;

use pgcurve_sim::mix;

use crate::base::bugs::Bug;
pub(crate) use crate::base::ids::LockMode;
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
    LOCAL_LOCK_NS = Setting::counted(
        "local_lock_ns",
        "Finding a heavyweight lock in the backend's own table, on the reference core.",
    );
}

static PARTITION_LOCK: LockInfo =
    LockInfo::new("LockMgrLock", "LockManager").guarding("the lock manager");
pub(crate) const TUPLE_WAIT: &str = "Lock:tuple";
pub(crate) const XID_WAIT: &str = "Lock:transactionid";
pub(crate) const EXTENSION_WAIT: &str = "Lock:extend";
pub(crate) const OBJECT_WAIT: &str = "Lock:object";
pub(crate) const ADVISORY_WAIT: &str = "Lock:advisory";
pub(crate) const PAGE_WAIT: &str = "Lock:page";
pub(crate) const RELATION_WAIT: &str = "Lock:relation";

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
    Advisory(u64),
    Page {
        relation: u32,
        block: u64,
    },
    /// A database by its OID. NOTIFY locks number 0.
    Database(u32),
}

impl std::fmt::Display for Tag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Tag::Relation(relation) => write!(f, "relation {relation}"),
            Tag::Extension(relation) => write!(f, "the extension of relation {relation}"),
            Tag::Transaction(xid) => write!(f, "transaction {xid}"),
            Tag::Tuple { table, row, version } => {
                write!(f, "version {version} of row {row} of table {table}")
            }
            Tag::VirtualXid { backend, serial } => {
                write!(f, "virtual transaction {backend}/{serial}")
            }
            Tag::Advisory(key) => write!(f, "advisory lock {key}"),
            Tag::Page { relation, block } => write!(f, "page {block} of relation {relation}"),
            Tag::Database(database) => write!(f, "database {database}"),
        }
    }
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
            Tag::Advisory(key) => mix(7, key),
            Tag::Page { relation, block } => mix(mix(11, relation.into()), block),
            Tag::Database(oid) => mix(13, oid.into()),
        }
    }

    fn wait_event(self) -> &'static str {
        match self {
            Tag::Relation(_) => RELATION_WAIT,
            Tag::Extension(_) => EXTENSION_WAIT,
            Tag::Transaction(_) => XID_WAIT,
            Tag::Tuple { .. } => TUPLE_WAIT,
            Tag::VirtualXid { .. } => "Lock:virtualxid",
            Tag::Advisory(_) => ADVISORY_WAIT,
            Tag::Page { .. } => PAGE_WAIT,
            Tag::Database(_) => OBJECT_WAIT,
        }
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
    /// It would have had to wait, and was told not to.
    Busy,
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

/// The relation, if this lock conflicts with those that take the fast path.
fn strongly_locked(tag: Tag, mode: LockMode) -> Option<u32> {
    match tag {
        Tag::Relation(relation) if mode > LockMode::ShareUpdateExclusive => Some(relation),
        _ => None,
    }
}

pub(crate) struct LockManager {
    fast_path: FastPath,
    main_table: MainTable,
    local_ns: f64,
}

impl LockManager {
    /// `locks_tables` says that some relation may be locked in a strong mode.
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &Procs, locks_tables: bool) -> LockManager {
        let procs = &procs.all;
        LockManager {
            local_ns: setup.settings.number(&LOCAL_LOCK_NS),
            fast_path: FastPath::new(setup, lwlocks, procs, locks_tables),
            main_table: MainTable::new(setup, lwlocks, procs),
        }
    }

    /// The lock that a backend sleeps on, and the others that hold it.
    pub fn awaited_by(&self, backend: usize) -> Option<(Tag, Vec<usize>)> {
        self.main_table.awaited_by(backend)
    }

    /// `LockAcquire`.
    pub fn acquire<'a>(
        &'a self,
        me: &'a Process,
        held: &'a mut HeldLocks,
        tag: Tag,
        mode: LockMode,
    ) -> impl Future<Output = Grant> {
        self.request(me, held, tag, mode, true)
    }

    /// The same, but only if that needs no waiting.
    pub fn try_acquire<'a>(
        &'a self,
        me: &'a Process,
        held: &'a mut HeldLocks,
        tag: Tag,
        mode: LockMode,
    ) -> impl Future<Output = Grant> {
        self.request(me, held, tag, mode, false)
    }

    async fn request(
        &self,
        me: &Process,
        held: &mut HeldLocks,
        tag: Tag,
        mode: LockMode,
        waits: bool,
    ) -> Grant {
        me.compute(self.local_ns);
        if !held.index.insert((tag, mode)) {
            return Grant::AlreadyHeld;
        }
        let fast = self.fast_path.try_acquire(me, &mut held.slots, tag, mode).await;
        let grant = if fast {
            Grant::New
        } else {
            Box::pin(self.request_slowly(me, tag, mode, waits)).await
        };
        if grant != Grant::New {
            held.index.remove(&(tag, mode));
            return grant;
        }
        me.observe(|| LockEvent::Granted(tag, mode));
        held.locks.push(Held { tag, mode, fast });
        Grant::New
    }

    /// A strong lock on a relation first moves the weak ones out of every backend's fast path.
    async fn request_slowly(&self, me: &Process, tag: Tag, mode: LockMode, waits: bool) -> Grant {
        let Some(relation) = strongly_locked(tag, mode) else {
            return self.main_table.acquire(me, tag, mode, waits).await;
        };
        self.fast_path.count_strong_lock(me, relation, 1).await;
        if !me.has(Bug::StrongLockSkipsTransfer) {
            let enter = async |backend: usize, weak: LockMode| {
                self.main_table.enter_granted(me, backend, tag, weak).await
            };
            Box::pin(self.fast_path.transfer(me, relation, enter)).await;
        }
        let grant = Box::pin(self.main_table.acquire(me, tag, mode, waits)).await;
        if grant != Grant::New {
            self.fast_path.count_strong_lock(me, relation, -1).await;
        }
        grant
    }

    /// `LockWaiterCount`: those who hold the lock or wait for it.
    pub fn count_requests<'a>(&'a self, me: &'a Process, tag: Tag) -> impl Future<Output = u64> {
        self.main_table.count_requests(me, tag)
    }

    /// Takes locks out of the main table. Those that a strong lock has moved there are among them.
    async fn release_slowly(&self, me: &Process, locks: &mut Vec<Held>) {
        for lock in locks.iter_mut().filter(|lock| lock.fast) {
            lock.fast = self.fast_path.withdraw(me, lock.tag, lock.mode).await;
        }
        locks.retain(|lock| !lock.fast);
        self.main_table.release(me, locks).await;
        for relation in locks.iter().filter_map(|lock| strongly_locked(lock.tag, lock.mode)) {
            self.fast_path.count_strong_lock(me, relation, -1).await;
        }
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
        }
        if !lock.fast || self.fast_path.meets_strong_locks() {
            Box::pin(self.release_slowly(me, &mut vec![lock])).await;
        }
    }

    /// `LockReleaseAll`, at the end of a transaction.
    pub async fn release_all(&self, me: &Process, held: &mut HeldLocks) {
        me.compute(self.local_ns * held.locks.len() as f64);
        me.observe(|| LockEvent::Released(None));
        self.fast_path.release_all(me, &mut held.slots).await;
        held.locks.retain(|lock| !lock.fast || self.fast_path.meets_strong_locks());
        if !held.locks.is_empty() {
            Box::pin(self.release_slowly(me, &mut held.locks)).await;
        }
        held.locks.clear();
        held.index.clear();
    }
}
