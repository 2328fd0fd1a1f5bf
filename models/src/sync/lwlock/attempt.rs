//! Another first attempt at an LWLock, with the release's own queue behind it.

use pgcurve_sim::Word;

use super::{LwLock, atomic};
use crate::base::ids::Mode;
use crate::base::step::Step;
use crate::process::Process;

/// The first try for an LWLock. If it fails, the process queues, sleeps and tries again as it always
/// does. It acts from 9.5 on, where a lock has a state word.
pub trait LockAttempt {
    /// Whether it is for the locks of this name in `locks.csv`.
    fn covers(&self, _name: &str) -> bool {
        true
    }

    /// Returns whether it has taken the lock, by adding [`LockWord::weight`] to its word.
    fn attempt<'a>(&'a self, me: &'a Process, lock: LockWord<'a>, mode: Mode) -> Step<'a, bool>;
}

/// An LWLock's state word, whose other bits belong to its queue.
#[derive(Clone, Copy)]
pub struct LockWord<'a>(pub(super) &'a LwLock);

impl LockWord<'_> {
    /// The word itself.
    pub fn word(self) -> Word {
        self.0.state
    }

    /// What one holder adds to it.
    pub fn weight(self, mode: Mode) -> i64 {
        mode.weight() as i64
    }

    /// Whether a value of the word lets this mode in.
    pub fn admits(self, value: u64, mode: Mode) -> bool {
        mode.is_grantable(value)
    }

    /// The release's own attempt, by compare-and-swap.
    pub async fn built_in_attempt(self, me: &Process, mode: Mode) -> bool {
        atomic::attempt(self.0, me, mode).await
    }

    /// Takes back a weight that was added in vain, and wakes whoever it has kept waiting.
    pub async fn take_back(self, me: &Process, mode: Mode) {
        if atomic::has_to_wake(me.fetch_add(self.word(), -self.weight(mode)).await - mode.weight())
        {
            atomic::wake_up(self.0, me).await;
        }
    }
}

/// A reader adds itself without looking, so readers never make each other try again.
pub(super) struct FetchAdd;

impl LockAttempt for FetchAdd {
    fn attempt<'a>(&'a self, me: &'a Process, lock: LockWord<'a>, mode: Mode) -> Step<'a, bool> {
        Box::pin(async move {
            if mode == Mode::Exclusive {
                return lock.built_in_attempt(me, mode).await;
            }
            let is_taken = lock.admits(me.fetch_add(lock.word(), lock.weight(mode)).await, mode);
            if !is_taken {
                lock.take_back(me, mode).await;
            }
            is_taken
        })
    }
}
