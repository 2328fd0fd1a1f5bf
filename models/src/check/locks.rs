//! Invariants 1 to 4: who holds which lock, who is queued, and what the semaphores hold.

use std::any::Any;

use pgcurve_sim::Word;
use rustc_hash::FxHashMap;

use super::{Judge, Subject};
use crate::base::ids::Mode;
use crate::locks::lock_manager::{LockEvent, LockMode, Tag};
use crate::process::pgproc::NOBODY;
use crate::sync::group::Joining;
use crate::sync::lwlock::Queueing;
use crate::sync::spinlock::Holding;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Free,
    Queued,
    /// Off the queue, but its waker has yet to reset its link.
    Unqueued,
}

pub(super) struct Locks {
    holders: FxHashMap<Word, Vec<(usize, Mode)>>,
    heavy: Vec<(usize, Tag, LockMode)>,
    queueing: Vec<Link>,
    stray_posts: Vec<u64>,
}

impl Locks {
    pub fn new(processes: usize) -> Locks {
        Locks {
            holders: FxHashMap::default(),
            heavy: Vec::new(),
            queueing: vec![Link::Free; processes],
            stray_posts: vec![0; processes],
        }
    }
}

impl Judge<'_> {
    /// Returns whether the event is one of its own.
    pub(super) fn see_locks(&mut self, event: &dyn Any) -> bool {
        if let Some(holding) = event.downcast_ref() {
            match *holding {
                Holding::Taken { lock, name, mode } => self.lock_taken(lock, name, mode),
                Holding::Released(lock) => self.lock_released(lock),
            }
        } else if let Some(queueing) = event.downcast_ref() {
            match *queueing {
                Queueing::Queued(lock) => self.queued(lock),
                Queueing::Unqueued(link) => self.unqueued(link),
                Queueing::LinkReset(link) => self.queue_link_reset(link),
            }
        } else if let Some(&Joining(own_link)) = event.downcast_ref() {
            self.joining_group(own_link);
        } else if let Some(heavy) = event.downcast_ref() {
            match *heavy {
                LockEvent::Granted(tag, mode) => self.heavy_lock_granted(tag, mode),
                LockEvent::Released(only) => self.heavy_locks_released(only),
            }
        } else {
            return false;
        }
        true
    }

    fn lock_taken(&mut self, lock: Word, name: &str, mode: Mode) {
        let (me, holders) = (self.me, self.shadow.locks.holders.entry(lock).or_default());
        let rival = holders
            .iter()
            .find(|holder| mode == Mode::Exclusive || holder.1 == Mode::Exclusive)
            .copied();
        holders.push((me, mode));
        if let Some((rival, _)) = rival {
            let subjects = [Subject::Process(me), Subject::Process(rival)];
            self.require(false, 1, &subjects, || {
                format!("backend {me} took {name} while backend {rival} held it")
            });
        }
    }

    fn lock_released(&mut self, lock: Word) {
        let (me, holders) = (self.me, self.shadow.locks.holders.entry(lock).or_default());
        let held =
            holders.iter().position(|holder| holder.0 == me).map(|at| holders.swap_remove(at));
        self.require(held.is_some(), 1, &[Subject::Process(me)], || {
            format!("backend {me} released a lock that it did not hold")
        });
    }

    fn heavy_lock_granted(&mut self, tag: Tag, mode: LockMode) {
        let me = self.me;
        if matches!(tag, Tag::Transaction(_) | Tag::Tuple { .. }) {
            self.note(&[Subject::Process(me)], format!("is granted {mode} on {tag}"));
        }
        let conflicts = |held: &&(usize, Tag, LockMode)| {
            held.0 != me && held.1 == tag && mode.conflicts_with(held.2)
        };
        if let Some(&(rival, _, held)) = self.shadow.locks.heavy.iter().find(conflicts) {
            let subjects = [Subject::Process(me), Subject::Process(rival)];
            self.require(false, 1, &subjects, || {
                format!("backend {me} got {mode} on {tag} while backend {rival} held {held}")
            });
        }
        self.shadow.locks.heavy.push((me, tag, mode));
    }

    /// One lock, or with no tag all of the process's.
    fn heavy_locks_released(&mut self, only: Option<(Tag, LockMode)>) {
        let me = self.me;
        let goes = |held: &mut (usize, Tag, LockMode)| {
            held.0 == me && only.is_none_or(|only| only == (held.1, held.2))
        };
        for (_, tag, mode) in self.shadow.locks.heavy.extract_if(.., goes).collect::<Vec<_>>() {
            if let (Tag::Transaction(xid), LockMode::Exclusive) = (tag, mode) {
                self.xid_unlocked(xid);
            }
        }
    }

    fn queued(&mut self, lock: &str) {
        let me = self.me;
        self.note(&[Subject::Process(me)], format!("queues for {lock}"));
        let was = std::mem::replace(&mut self.shadow.locks.queueing[me], Link::Queued);
        self.require(was == Link::Free, 3, &[Subject::Process(me)], || {
            format!("backend {me} queued for {lock} while its link still belonged to another wait")
        });
    }

    fn unqueued(&mut self, link: u64) {
        let waiter = link as usize - 1;
        self.note(
            &[Subject::Process(waiter)],
            format!("takes {} off the queue", self.name_of(waiter)),
        );
        let was = std::mem::replace(&mut self.shadow.locks.queueing[waiter], Link::Unqueued);
        self.require(was == Link::Queued, 3, &[Subject::Process(waiter)], || {
            format!("backend {waiter} was taken off a queue that it was not on")
        });
    }

    fn queue_link_reset(&mut self, link: u64) {
        self.shadow.locks.queueing[link as usize - 1] = Link::Free;
    }

    fn joining_group(&mut self, own_link: u64) {
        let me = self.me;
        self.note(&[Subject::Process(me)], "sets out to join a group".to_owned());
        self.require(own_link == NOBODY, 3, &[Subject::Process(me)], || {
            format!("backend {me} was in no group, yet still linked to backend {}", own_link - 1)
        });
    }

    pub(super) fn stray_post(&mut self) {
        self.note(
            &[Subject::Process(self.me)],
            "is sent a post that is meant for something else".to_owned(),
        );
        self.shadow.locks.stray_posts[self.me] += 1;
    }

    /// At rest, only the stray posts are left.
    pub(super) fn check_semaphores(&mut self) {
        for (process, proc) in self.server.procs.all.iter().enumerate() {
            let (left, strays) = (
                self.computer.semaphore_count(proc.semaphore),
                self.shadow.locks.stray_posts[process],
            );
            self.require(left == strays, 4, &[Subject::Process(process)], || {
                format!("with all at rest, backend {process} had {left} posts left, where {strays} were meant for something else")
            });
        }
    }

    pub(super) fn hung(&mut self, waiting: &[String]) {
        let queued = self
            .shadow
            .locks
            .queueing
            .iter()
            .enumerate()
            .filter(|process| *process.1 != Link::Free);
        let subjects: Vec<Subject> = queued.map(|process| Subject::Process(process.0)).collect();
        self.require(false, 2, &subjects, || format!("the run had hung: {}", waiting.join("; ")));
    }
}
