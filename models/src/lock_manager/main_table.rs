//! The shared lock table. A partition is taken exclusively whatever the lock's mode, so all
//! readers of one relation meet on one LWLock.

use std::cell::RefCell;

use pgcurve_sim::mix;
use rustc_hash::FxHashMap;

use super::{Held, LockMode, Tag};
use crate::lwlock::{LwLock, LwLocks, Mode::Exclusive};
use crate::process::Process;
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shared_hash::{Element, SharedHash};
use crate::shmem::Setup;

settings! {
    LOCK_PARTITIONS = Setting::new("lock_partitions", Whole(1, 4096), "16", "Partitions of the main lock table.");
}

/// A PROCLOCK: one backend's interest in one lock.
#[derive(Clone, Copy)]
struct Holder {
    backend: usize,
    element: Element,
    /// A bit for each mode granted.
    modes: u8,
}

/// A LOCK.
struct Lock {
    element: Element,
    holders: Vec<Holder>,
}

pub(super) struct MainTable {
    partitions: Vec<LwLock>,
    lock_hash: SharedHash,
    holder_hash: SharedHash,
    locks: RefCell<FxHashMap<Tag, Lock>>,
}

impl MainTable {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> MainTable {
        MainTable {
            partitions: lwlocks.array(
                setup.computer,
                setup.settings.whole(&LOCK_PARTITIONS),
                "LockMgrLock",
            ),
            lock_hash: SharedHash::new(setup, "LOCK hash"),
            holder_hash: SharedHash::new(setup, "PROCLOCK hash"),
            locks: RefCell::default(),
        }
    }

    fn partition_of(&self, tag: Tag) -> usize {
        tag.hash_code() as usize % self.partitions.len()
    }

    fn with_lock<T>(&self, tag: Tag, change: impl FnOnce(&mut Lock) -> T) -> T {
        change(
            self.locks.borrow_mut().get_mut(&tag).expect("a lock stays while a backend wants it"),
        )
    }

    pub async fn acquire(&self, me: &Process, tag: Tag, mode: LockMode) {
        let partition = &self.partitions[self.partition_of(tag)];
        partition.acquire(me, Exclusive).await;
        self.register(me, tag).await;
        self.with_lock(tag, |lock| lock.holder(me.number).modes |= 1 << mode as u8);
        partition.release(me, Exclusive).await;
    }

    /// `SetupLockInTable`.
    async fn register(&self, me: &Process, tag: Tag) {
        let known = self.locks.borrow().get(&tag).map(|lock| lock.element);
        let element = self.lock_hash.find_or_enter(me, tag.hash_code(), known).await;
        self.locks.borrow_mut().entry(tag).or_insert(Lock { element, holders: Vec::new() });
        let (own, last) = self.with_lock(tag, |lock| {
            let own = lock.holders.iter().find(|holder| holder.backend == me.number);
            (own.map(|holder| holder.element), lock.holders.last().map(|holder| holder.element))
        });
        let holder = self.holder_hash.find_or_enter(me, holder_hash_code(me, tag), own).await;
        me.modify(holder.links).await;
        if own.is_none() {
            if let Some(last) = last {
                me.modify(last.links).await;
            }
            me.modify(element.links).await;
            let holder = Holder { backend: me.number, element: holder, modes: 0 };
            self.with_lock(tag, |lock| lock.holders.push(holder));
        }
        me.modify(element.key).await;
        me.modify(element.counts).await;
    }

    /// Takes each partition once, in order.
    pub async fn release(&self, me: &Process, held: &mut [Held]) {
        held.sort_by_key(|lock| self.partition_of(lock.tag));
        for group in held.chunk_by(|a, b| self.partition_of(a.tag) == self.partition_of(b.tag)) {
            let partition = &self.partitions[self.partition_of(group[0].tag)];
            partition.acquire(me, Exclusive).await;
            for lock in group {
                self.ungrant(me, lock.tag, lock.mode).await;
            }
            partition.release(me, Exclusive).await;
        }
    }

    /// `UnGrantLock` and `CleanUpLock`.
    async fn ungrant(&self, me: &Process, tag: Tag, mode: LockMode) {
        let (element, holder) = self.with_lock(tag, |lock| {
            lock.holder(me.number).modes &= !(1 << mode as u8);
            (lock.element, *lock.holder(me.number))
        });
        me.modify(element.counts).await;
        me.modify(element.key).await;
        if holder.modes != 0 {
            return;
        }
        let neighbours = self.with_lock(tag, |lock| lock.unlink(me.number));
        me.modify(holder.element.links).await;
        // The list's head is in the lock.
        for neighbour in neighbours {
            me.modify(neighbour.unwrap_or(element).links).await;
        }
        self.holder_hash.remove(me, holder_hash_code(me, tag), holder.element).await;
        if neighbours.iter().all(Option::is_none) {
            self.locks.borrow_mut().remove(&tag);
            self.lock_hash.remove(me, tag.hash_code(), element).await;
        }
    }
}

impl Lock {
    fn position(&self, backend: usize) -> usize {
        self.holders
            .iter()
            .position(|holder| holder.backend == backend)
            .expect("the backend is registered")
    }

    fn holder(&mut self, backend: usize) -> &mut Holder {
        let position = self.position(backend);
        &mut self.holders[position]
    }

    /// Returns the holders before and after it, whose links change.
    fn unlink(&mut self, backend: usize) -> [Option<Element>; 2] {
        let position = self.position(backend);
        self.holders.remove(position);
        [position.wrapping_sub(1), position]
            .map(|at| self.holders.get(at).map(|holder| holder.element))
    }
}

/// The low bits are the lock's, so that both lie in one partition.
fn holder_hash_code(me: &Process, tag: Tag) -> u64 {
    tag.hash_code() ^ mix(0, me.number as u64) << 4
}
