//! Heavyweight locks: a backend's own table of them, in front of the fast path and the main table.

mod fast_path;
mod main_table;

use pgcurve_sim::mix;

use crate::lwlock::LwLocks;
use crate::process::{Proc, Process};
use crate::settings::Setting;
use crate::shmem::Setup;
use fast_path::FastPath;
pub(crate) use fast_path::{
    BACKEND_LOCK_IN_PGPROC, FAST_PATH_GROUPS, FAST_PATH_LOCKS, FAST_PATH_VXID,
};
use main_table::MainTable;

pub(crate) static SETTINGS: &[&[&Setting]] = &[fast_path::SETTINGS, main_table::SETTINGS];

/// Hashing the tag and finding it in the backend's own table, on the reference core.
const LOCAL_TABLE_NS: f64 = 40.0;

/// What is locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    Relation(u32),
    VirtualXid { backend: u32, serial: u64 },
}

impl Tag {
    fn hash_code(self) -> u64 {
        match self {
            Tag::Relation(relation) => mix(1, relation.into()),
            Tag::VirtualXid { backend, serial } => mix(mix(2, backend.into()), serial),
        }
    }
}

/// The modes that queries take. There is no DDL, so relation locks never conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LockMode {
    AccessShare,
    Exclusive,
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

pub(crate) struct LockManager {
    fast_path: FastPath,
    main_table: MainTable,
}

impl LockManager {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &[Proc]) -> LockManager {
        LockManager {
            fast_path: FastPath::new(setup, lwlocks, procs),
            main_table: MainTable::new(setup, lwlocks),
        }
    }

    /// `LockAcquire`. Returns whether the lock is new to the transaction.
    pub async fn acquire(
        &self,
        me: &Process,
        held: &mut HeldLocks,
        tag: Tag,
        mode: LockMode,
    ) -> bool {
        me.compute(LOCAL_TABLE_NS);
        if !held.index.insert((tag, mode)) {
            return false;
        }
        let fast = self.fast_path.try_acquire(me, &mut held.slots, tag).await;
        if !fast {
            Box::pin(self.main_table.acquire(me, tag, mode)).await;
        }
        held.locks.push(Held { tag, mode, fast });
        true
    }

    /// `LockReleaseAll`, at the end of a transaction.
    pub async fn release_all(&self, me: &Process, held: &mut HeldLocks) {
        me.compute(LOCAL_TABLE_NS * held.locks.len() as f64);
        self.fast_path.release_all(me, &mut held.slots).await;
        held.locks.retain(|lock| !lock.fast);
        if !held.locks.is_empty() {
            Box::pin(self.main_table.release(me, &mut held.locks)).await;
        }
        held.locks.clear();
        held.index.clear();
    }
}
