//! The LWLOCK_STATS counters, added up over all locks of one name.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pgcurve_sim::{Computer, Reason};

/// What happened to the locks of one name, counted as PostgreSQL counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockCounts {
    /// Calls of `LWLockAcquire` in shared mode.
    pub shacq: u64,
    /// Calls of `LWLockAcquire` in exclusive mode.
    pub exacq: u64,
    /// Decisions to sleep. Each lost retry counts again.
    pub blk: u64,
    /// Sleeps of a millisecond or more for the lock's spinlock or queue guard.
    pub spindelay: u64,
    /// Times that a process queued, got the lock after all, and left the queue.
    pub dequeue_self: u64,
    /// Calls of `LWLockConditionalAcquire` and `LWLockAcquireOrWait`, which PostgreSQL leaves out.
    pub conditional: u64,
}

/// The wait event for sleeping on the LWLocks of this name, as PostgreSQL has called it since 13.
pub fn wait_event_of(lock: &str) -> String {
    let event = match lock {
        "BufMappingLock" => "BufferMapping",
        "CLogControlLock" => "XactSLRU",
        "LockMgrLock" => "LockManager",
        "OldSerXidLock" => "SerialSLRU",
        "PredicateLockMgrLock" => "PredicateLockManager",
        "SerializablePredicateLockListLock" => "SerializablePredicateList",
        "SubtransControlLock" => "SubtransSLRU",
        "buffer_content" => "BufferContent",
        "buffer_io" => "BufferIO",
        "proc" => "LockFastPath",
        "slru_io" => "XactBuffer",
        _ => lock.strip_suffix("Lock").unwrap_or(lock),
    };
    format!("LWLock:{event}")
}

#[derive(Clone)]
pub(crate) struct Tranche {
    counts: Rc<Cell<LockCounts>>,
    pub name: &'static str,
    pub waiting: Reason,
}

impl Tranche {
    #[inline]
    pub(super) fn count(&self, counter: impl FnOnce(&mut LockCounts) -> &mut u64, amount: u64) {
        let mut counts = self.counts.get();
        *counter(&mut counts) += amount;
        self.counts.set(counts);
    }
}

#[derive(Default)]
pub(crate) struct Tranches(RefCell<Vec<Tranche>>);

impl Tranches {
    pub(super) fn named(&self, computer: &Computer, name: &'static str) -> Tranche {
        let mut tranches = self.0.borrow_mut();
        if let Some(tranche) = tranches.iter().find(|known| known.name == name) {
            return tranche.clone();
        }
        let tranche =
            Tranche { counts: Rc::default(), name, waiting: computer.reason(&wait_event_of(name)) };
        tranches.push(tranche.clone());
        tranche
    }

    /// The counts of the locks that were used, by name. They then start again from zero.
    pub fn take_counts(&self) -> Vec<(&'static str, LockCounts)> {
        let tranches = self.0.borrow();
        let mut counts: Vec<_> = tranches.iter().map(|t| (t.name, t.counts.take())).collect();
        counts.retain(|(_, counts)| *counts != LockCounts::default());
        counts.sort_by_key(|(name, _)| *name);
        counts
    }
}
