//! A server process, and the shared memory that it starts from. It knows no mechanism.

pub(crate) mod backoff;
pub(crate) mod claims;
pub(crate) mod hooks;
pub(crate) mod memory;
pub(crate) mod pgproc;
pub(crate) mod placement;
#[cfg(test)]
pub(crate) mod rig;
pub(crate) mod roster;
pub(crate) mod shmem;

use std::any::Any;
use std::cell::{Cell, RefMut};
use std::ops::Deref;
use std::rc::Rc;

use pgcurve_sim::{Cpu, Reason, Word};

use crate::base::bugs::Bug;
use crate::base::mechanism::Mechanism;
use crate::base::step::Step;
use backoff::Backoff;
use claims::Claims;
use hooks::Hooks;
use pgproc::{Proc, Procs};

pub(crate) static MECHANISMS: &[&Mechanism] = &[
    &shmem::MECHANISM,
    &memory::MECHANISM,
    &pgproc::MECHANISM,
    &placement::MECHANISM,
    &backoff::MECHANISM,
];

/// What watches a checked run.
pub(crate) trait Observer {
    /// Something has just happened. Each mechanism has its own type of event.
    fn see(&self, process: usize, event: &dyn Any);

    /// Whether an operation that can fail does so now.
    fn injects_error(&self) -> bool;
}

/// A kind of spinlock. Its word starts at 0, and others may share the word's line.
pub trait SpinlockAlgorithm {
    /// Whether it is for the spinlocks of this name in `lines.csv`.
    fn covers(&self, _name: &str) -> bool {
        true
    }

    /// Takes one, and returns how often it slept for that.
    fn acquire<'a>(&'a self, me: &'a Process, lock: Word) -> Step<'a, u64>;

    /// Gives it up.
    fn release<'a>(&'a self, me: &'a Process, lock: Word) -> Step<'a>;
}

/// A backend or a background process, as the algorithms see it. It dereferences to its CPU.
pub struct Process {
    cpu: Cpu,
    pub(crate) number: usize,
    pub(crate) procs: Rc<Procs>,
    observer: Option<Rc<dyn Observer>>,
    /// The server, for the methods that plug-ins call.
    pub(crate) services: Rc<dyn Any>,
    pub(crate) hooks: Option<Rc<dyn Hooks>>,
    pub(crate) backoff: Backoff,
    /// How often it has slept on an LWLock.
    pub(crate) lock_sleeps: Cell<u64>,
}

impl Process {
    pub(crate) fn new(
        cpu: Cpu,
        number: usize,
        procs: Rc<Procs>,
        observer: Option<Rc<dyn Observer>>,
        services: Rc<dyn Any>,
    ) -> Process {
        let backoff = Backoff::new(cpu.computer(), number, procs.spin_read_first);
        let (hooks, lock_sleeps) = (None, Cell::new(0));
        Process { cpu, number, procs, observer, services, hooks, backoff, lock_sleeps }
    }

    /// Its number.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Tells the checker of something that has just happened. The event is built only for it.
    #[inline]
    pub(crate) fn observe<Event: Any>(&self, event: impl FnOnce() -> Event) {
        if let Some(observer) = &self.observer {
            observer.see(self.number, &event());
        }
    }

    /// Whether an operation that can fail does so now. It never does in a timed run.
    pub(crate) fn meets_error(&self) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.injects_error())
    }

    /// Whether this bug has been planted.
    #[inline]
    pub(crate) fn has(&self, bug: Bug) -> bool {
        self.procs.bug == Some(bug)
    }

    #[inline]
    pub(crate) fn is_watched(&self) -> bool {
        self.procs.is_watched.get()
    }

    pub(crate) fn proc(&self) -> &Proc {
        &self.procs.all[self.number]
    }

    pub(crate) fn claims(&self) -> RefMut<'_, Claims> {
        self.proc().claims.borrow_mut()
    }

    /// The reason for this wait event, on which it sleeps when it has nothing to do.
    pub(crate) fn idles_on(&self, wait_event: &str) -> Reason {
        *self.claims().idle_reason.insert(self.computer().reason(wait_event))
    }

    /// The first step toward a watched lock. Under a waived one, the clock stands still.
    pub(crate) async fn approach(&self, lock: Word) {
        self.claims().want(lock);
        if self.computer().is_waived(lock) {
            self.stop_clock().await;
        }
    }

    /// The last step away from it, whether it was held or not.
    pub(crate) fn depart(&self, lock: Word) {
        if self.computer().is_waived(lock) {
            self.restart_clock();
        }
    }

    /// What a link to this process holds.
    pub(crate) fn link(&self) -> u64 {
        self.number as u64 + 1
    }

    pub(crate) fn linked(&self, link: u64) -> &Proc {
        &self.procs.all[link as usize - 1]
    }

    /// Sleeps on the process's semaphore until `flag` is clear. Returns the posts that were meant
    /// for something else, which the caller owes to [`Process::repost`].
    pub(crate) async fn sleep_while_set(&self, flag: Word, reason: Reason) -> u64 {
        let mut extra_posts = 0;
        loop {
            self.wait(self.proc().semaphore, reason).await;
            if self.load(flag).await == 0 {
                return extra_posts;
            }
            extra_posts += 1;
        }
    }

    pub(crate) async fn repost(&self, extra_posts: u64) {
        for _ in 0..extra_posts {
            self.post(self.proc().semaphore).await;
        }
    }
}

impl Deref for Process {
    type Target = Cpu;

    #[inline]
    fn deref(&self) -> &Cpu {
        &self.cpu
    }
}
