//! SIREAD locks on pages and tuples, in their two partitioned hash tables.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use pgcurve_sim::mix;
use rustc_hash::FxHashMap;

use super::conflicts::Node;
use super::{LIST_LOCK, PREDICATE_LOCK, is_unneeded};
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{PageId, Xid};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::shared_hash::{Element, SharedHash};

/// `max_pred_locks_per_transaction`.
const TARGETS_PER_CONNECTION: u64 = 64;
const PARTITIONS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Relation(u32),
    Page(PageId),
    Tuple { table: u32, row: u64 },
}

impl Target {
    fn hash_code(self) -> u64 {
        match self {
            Target::Relation(relation) => mix(0, relation.into()),
            Target::Page(page) => page.hash_code(),
            Target::Tuple { table, row } => mix(mix(0, table.into()), row),
        }
    }
}

pub(super) struct PredicateLock {
    pub target: Target,
    element: Element,
    reader: Rc<Node>,
}

struct TargetEntry {
    element: Element,
    readers: Vec<Rc<Node>>,
    summarized: bool,
}

pub(super) struct PredicateLocks {
    list_lock: LwLock,
    partitions: Vec<LwLock>,
    target_hash: SharedHash,
    lock_hash: SharedHash,
    targets: RefCell<FxHashMap<Target, TargetEntry>>,
    /// The locks of the dummy transaction, oldest first, each with when it stops being needed.
    summarized: RefCell<VecDeque<(PredicateLock, Xid)>>,
}

impl PredicateLocks {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> PredicateLocks {
        let targets_max = TARGETS_PER_CONNECTION * setup.connections_max();
        PredicateLocks {
            list_lock: lwlocks.main(&LIST_LOCK),
            partitions: lwlocks.array(PARTITIONS, &PREDICATE_LOCK),
            target_hash: SharedHash::new(setup, "PREDICATELOCKTARGET hash", targets_max),
            lock_hash: SharedHash::new(setup, "PREDICATELOCK hash", 2 * targets_max),
            targets: RefCell::default(),
            summarized: RefCell::default(),
        }
    }

    fn partition(&self, target: Target) -> &LwLock {
        &self.partitions[(target.hash_code() % PARTITIONS) as usize]
    }

    fn with_target<T>(&self, target: Target, change: impl FnOnce(&mut TargetEntry) -> T) -> T {
        change(
            self.targets.borrow_mut().get_mut(&target).expect("a target stays while it is locked"),
        )
    }

    /// `CreatePredicateLock`, and for a page the search for own locks that it covers.
    pub async fn acquire(&self, me: &Process, target: Target, reader: &Rc<Node>) -> PredicateLock {
        self.list_lock.acquire(me, Shared).await;
        self.partition(target).acquire(me, Exclusive).await;
        let known = self.targets.borrow().get(&target).map(|entry| entry.element);
        let element = self.target_hash.find_or_enter(me, target.hash_code(), known).await;
        let entry = TargetEntry { element, readers: Vec::new(), summarized: false };
        self.targets.borrow_mut().entry(target).or_insert(entry).readers.push(reader.clone());
        me.modify(element.links).await;
        let element = self.lock_hash.find_or_enter(me, target.hash_code(), None).await;
        me.modify(element.links).await;
        self.partition(target).release(me, Exclusive).await;
        self.list_lock.release(me, Shared).await;
        if let Target::Page(_) = target {
            self.list_lock.acquire(me, Shared).await;
            self.list_lock.release(me, Shared).await;
        }
        PredicateLock { target, element, reader: reader.clone() }
    }

    /// Those who hold a lock on the target, as a writer looks them up.
    pub async fn readers_of(&self, me: &Process, target: Target) -> Vec<Rc<Node>> {
        self.partition(target).acquire(me, Shared).await;
        let found =
            self.targets.borrow().get(&target).map(|entry| (entry.element, entry.readers.clone()));
        self.target_hash.search(me, target.hash_code(), found.as_ref().map(|found| found.0)).await;
        self.partition(target).release(me, Shared).await;
        found.map(|found| found.1).unwrap_or_default()
    }

    /// Deletes a transaction's locks, or with `keep_until` moves them to the dummy transaction.
    pub async fn release(&self, me: &Process, locks: Vec<PredicateLock>, keep_until: Option<Xid>) {
        self.list_lock.acquire(me, Shared).await;
        for lock in locks {
            let target = lock.target;
            self.partition(target).acquire(me, Exclusive).await;
            let first_summary =
                |entry: &mut TargetEntry| !std::mem::replace(&mut entry.summarized, true);
            match keep_until.filter(|_| self.with_target(target, first_summary)) {
                Some(until) => self.summarize(me, lock, until).await,
                None => self.delete(me, lock).await,
            }
            self.partition(target).release(me, Exclusive).await;
        }
        self.list_lock.release(me, Shared).await;
    }

    async fn summarize(&self, me: &Process, mut lock: PredicateLock, until: Xid) {
        self.lock_hash.remove(me, lock.target.hash_code(), lock.element).await;
        lock.element = self.lock_hash.find_or_enter(me, lock.target.hash_code(), None).await;
        me.modify(lock.element.links).await;
        self.summarized.borrow_mut().push_back((lock, until));
    }

    async fn delete(&self, me: &Process, PredicateLock { target, element, reader }: PredicateLock) {
        me.modify(element.links).await;
        self.lock_hash.remove(me, target.hash_code(), element).await;
        let (element, unused) = self.with_target(target, |entry| {
            entry.readers.retain(|other| !Rc::ptr_eq(other, &reader));
            (entry.element, entry.readers.is_empty())
        });
        me.modify(element.links).await;
        if unused {
            self.targets.borrow_mut().remove(&target);
            self.target_hash.remove(me, target.hash_code(), element).await;
        }
    }

    /// Deletes the dummy transaction's locks that no transaction from `global_xmin` on overlaps.
    pub async fn sweep_summarized(&self, me: &Process, hash_lock: &LwLock, global_xmin: Xid) {
        self.list_lock.acquire(me, Shared).await;
        while let Some(lock) = self.next_unneeded(global_xmin) {
            hash_lock.acquire(me, Shared).await;
            hash_lock.release(me, Shared).await;
            let partition = self.partition(lock.target);
            partition.acquire(me, Exclusive).await;
            self.with_target(lock.target, |entry| entry.summarized = false);
            self.delete(me, lock).await;
            partition.release(me, Exclusive).await;
        }
        self.list_lock.release(me, Shared).await;
    }

    fn next_unneeded(&self, global_xmin: Xid) -> Option<PredicateLock> {
        let mut summarized = self.summarized.borrow_mut();
        summarized.front().filter(|(_, until)| is_unneeded(*until, global_xmin))?;
        summarized.pop_front().map(|(lock, _)| lock)
    }
}
