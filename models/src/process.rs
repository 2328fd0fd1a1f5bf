//! A server process, and its PGPROC.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use pgcurve_sim::{Cpu, Reason, Region, Semaphore, Word};

use crate::check::{Bug, Observer};
use crate::server::Server;
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shmem::Setup;
use crate::spinlock::Backoff;
use crate::waits::Claims;

settings! {
    PGPROC_BYTES = Setting::new("pgproc_bytes", Whole(600, 65536), "608", "The size of a PGPROC.");
}

/// Ends a list of processes. A link holds a process's number plus one.
pub(crate) const NOBODY: u64 = 0;

/// The parts of a PGPROC that sleeping needs. Other mechanisms declare theirs in `place`.
pub(crate) struct Proc {
    pub place: Region,
    pub semaphore: Semaphore,
    pub lw_waiting: Word,
    pub lw_wait_mode: Word,
    pub lw_next: Word,
    pub lw_previous: Word,
    pub claims: RefCell<Claims>,
}

impl Proc {
    /// The offsets are those of 9.1.
    pub fn allocate_all(setup: &Setup) -> Vec<Proc> {
        let (computer, stride) = (setup.computer, setup.settings.whole(&PGPROC_BYTES));
        let array = setup.allocate(stride * setup.processes as u64);
        let proc_at = |place: Region| Proc {
            place,
            claims: RefCell::default(),
            semaphore: computer.semaphore(0),
            lw_waiting: computer.word(place.at(58), "PGPROC.lwWaiting"),
            lw_wait_mode: computer.word(place.at(59), "PGPROC.lwWaitMode"),
            lw_next: computer.word(place.at(64), "PGPROC.lwWaitLink"),
            lw_previous: computer.word(place.at(68), "PGPROC.lwWaitLink.prev"),
        };
        (0..setup.processes as u64).map(|number| proc_at(array.at(number * stride))).collect()
    }
}

/// A backend or a background process, as the algorithms see it. It dereferences to its CPU.
pub struct Process {
    cpu: Cpu,
    pub(crate) server: Rc<Server>,
    pub(crate) number: usize,
    pub(crate) backoff: Backoff,
    /// How often it has slept on an LWLock.
    pub(crate) lock_sleeps: Cell<u64>,
}

impl Process {
    pub(crate) fn new(cpu: Cpu, server: Rc<Server>, number: usize) -> Process {
        let backoff = Backoff::new(cpu.computer(), number);
        Process { cpu, server, number, backoff, lock_sleeps: Cell::new(0) }
    }

    /// Tells the checker of something that has just happened. It is free when checking is off.
    #[inline]
    pub(crate) fn observe(&self, event: impl FnOnce(&mut Observer)) {
        if let Some(checker) = &self.server.checker {
            checker.observe(self, event);
        }
    }

    /// Whether this bug has been planted.
    #[inline]
    pub(crate) fn has(&self, bug: Bug) -> bool {
        self.server.bug == Some(bug)
    }

    pub(crate) fn proc(&self) -> &Proc {
        &self.server.procs[self.number]
    }

    /// What a link to this process holds.
    pub(crate) fn link(&self) -> u64 {
        self.number as u64 + 1
    }

    pub(crate) fn linked(&self, link: u64) -> &Proc {
        &self.server.procs[link as usize - 1]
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
