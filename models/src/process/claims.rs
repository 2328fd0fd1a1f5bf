//! What a process holds and wants, for the report on a run that is stuck.

use pgcurve_sim::{Reason, Word};

/// The LWLocks and spinlocks are followed only in a watched run.
#[derive(Default)]
pub(crate) struct Claims {
    held: Vec<Word>,
    /// The last is the innermost, as the spinlock inside an LWLock is.
    wanted: Vec<Word>,
    /// What it sleeps on when it has nothing to do.
    pub idle_reason: Option<Reason>,
}

impl Claims {
    pub fn want(&mut self, lock: Word) {
        self.wanted.push(lock);
    }

    pub fn end_wait(&mut self, taken: bool) {
        self.held.extend(self.wanted.pop().filter(|_| taken));
    }

    pub fn give_up(&mut self, lock: Word) {
        self.held.retain(|&held| held != lock);
    }

    pub fn awaited(&self) -> Option<Word> {
        self.wanted.last().copied()
    }

    pub fn holds(&self, lock: Word) -> bool {
        self.held.contains(&lock)
    }
}
