//! The LWLOCK_STATS counters, added up over all locks of one name.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pgcurve_sim::{Computer, Reason};

use super::{Design, LockAttempt};
use crate::base::mechanism::LockInfo;

/// What happened to the locks of one name, counted as PostgreSQL counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

/// What the locks of one name share.
pub(super) struct Tranche {
    counts: Cell<LockCounts>,
    pub design: Design,
    pub name: &'static str,
    pub waiting: Reason,
    pub attempt: Option<Rc<dyn LockAttempt>>,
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
pub(super) struct Tranches(RefCell<Vec<Rc<Tranche>>>);

impl Tranches {
    pub fn of(
        &self,
        computer: &Computer,
        info: &LockInfo,
        design: Design,
        attempt: Option<&Rc<dyn LockAttempt>>,
    ) -> Rc<Tranche> {
        let name = info.name;
        let mut tranches = self.0.borrow_mut();
        if let Some(tranche) = tranches.iter().find(|known| known.name == name) {
            return tranche.clone();
        }
        let waiting = computer.reason(&info.wait_event());
        let tranche = Rc::new(Tranche {
            counts: Cell::default(),
            design,
            name,
            waiting,
            attempt: attempt.filter(|it| it.covers(name)).cloned(),
        });
        tranches.push(tranche.clone());
        tranche
    }

    pub fn take_counts(&self) -> Vec<(&'static str, LockCounts)> {
        let tranches = self.0.borrow();
        let mut counts: Vec<_> = tranches.iter().map(|t| (t.name, t.counts.take())).collect();
        counts.retain(|(_, counts)| *counts != LockCounts::default());
        counts.sort_by_key(|(name, _)| *name);
        counts
    }
}
