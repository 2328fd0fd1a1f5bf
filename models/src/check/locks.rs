//! Invariants 1 to 4: who holds which lock, who is queued, and what the semaphores hold.

use pgcurve_sim::Word;
use rustc_hash::FxHashMap;

use super::{Observer, Subject};
use crate::lock_manager::{LockMode, Tag};
use crate::lwlock::Mode;
use crate::process::NOBODY;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Queueing {
    Free,
    Queued,
    /// Off the queue, but its waker has yet to reset its link.
    Unqueued,
}

pub(super) struct Locks {
    holders: FxHashMap<Word, Vec<(usize, Mode)>>,
    heavy: Vec<(usize, Tag, LockMode)>,
    queueing: Vec<Queueing>,
    stray_posts: Vec<u64>,
}

impl Locks {
    pub fn new(processes: usize) -> Locks {
        Locks {
            holders: FxHashMap::default(),
            heavy: Vec::new(),
            queueing: vec![Queueing::Free; processes],
            stray_posts: vec![0; processes],
        }
    }
}

impl Observer<'_> {
    pub fn lock_taken(&mut self, lock: Word, name: &str, mode: Mode) {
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

    pub fn lock_released(&mut self, lock: Word) {
        let (me, holders) = (self.me, self.shadow.locks.holders.entry(lock).or_default());
        let held =
            holders.iter().position(|holder| holder.0 == me).map(|at| holders.swap_remove(at));
        self.require(held.is_some(), 1, &[Subject::Process(me)], || {
            format!("backend {me} released a lock that it did not hold")
        });
    }

    pub fn heavy_lock_granted(&mut self, tag: Tag, mode: LockMode) {
        let me = self.me;
        if matches!(tag, Tag::Transaction(_) | Tag::Tuple { .. }) {
            self.note(&[Subject::Process(me)], format!("is granted {mode:?} on {tag:?}"));
        }
        let conflicts = |held: &&(usize, Tag, LockMode)| {
            held.0 != me && held.1 == tag && mode.conflicts_with(held.2)
        };
        if let Some(&(rival, _, held)) = self.shadow.locks.heavy.iter().find(conflicts) {
            let subjects = [Subject::Process(me), Subject::Process(rival)];
            self.require(false, 1, &subjects, || {
                format!("backend {me} got {mode:?} on {tag:?} while backend {rival} held {held:?}")
            });
        }
        self.shadow.locks.heavy.push((me, tag, mode));
    }

    /// One lock, or with no tag all of the process's.
    pub fn heavy_locks_released(&mut self, only: Option<(Tag, LockMode)>) {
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

    pub fn queued(&mut self, lock: &str) {
        let me = self.me;
        self.note(&[Subject::Process(me)], format!("queues for {lock}"));
        let was = std::mem::replace(&mut self.shadow.locks.queueing[me], Queueing::Queued);
        self.require(was == Queueing::Free, 3, &[Subject::Process(me)], || {
            format!("backend {me} queued for {lock} while its link still belonged to another wait")
        });
    }

    pub fn unqueued(&mut self, link: u64) {
        let waiter = link as usize - 1;
        self.note(
            &[Subject::Process(waiter)],
            format!("takes {} off the queue", self.name_of(waiter)),
        );
        let was = std::mem::replace(&mut self.shadow.locks.queueing[waiter], Queueing::Unqueued);
        self.require(was == Queueing::Queued, 3, &[Subject::Process(waiter)], || {
            format!("backend {waiter} was taken off a queue that it was not on")
        });
    }

    pub fn queue_link_reset(&mut self, link: u64) {
        self.shadow.locks.queueing[link as usize - 1] = Queueing::Free;
    }

    pub fn joining_group(&mut self, own_link: u64) {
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
        for (process, proc) in self.server.procs.iter().enumerate() {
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
            .filter(|process| *process.1 != Queueing::Free);
        let subjects: Vec<Subject> = queued.map(|process| Subject::Process(process.0)).collect();
        self.require(false, 2, &subjects, || format!("the run had hung: {}", waiting.join("; ")));
    }
}
