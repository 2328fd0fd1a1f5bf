//! The shared lock table. A partition is taken exclusively whatever the lock's mode, so all
//! readers of one relation meet on one LWLock.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use pgcurve_sim::{Time, Word, mix};
use rustc_hash::FxHashMap;

use super::fast_path::MAX_LOCKS_PER_TRANSACTION;
use super::{Grant, Held, LockMode, PARTITION_LOCK, Tag};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::mechanism::Mechanism;
use crate::base::settings::SettingKind::{Duration, Whole};
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::pgproc::{Field, Proc};
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::shared_hash::{Element, SharedHash};

settings! {
    LOCK_PARTITIONS = Setting::new("lock_partitions", Whole(1, 4096), "16", "Partitions of the main lock table.");
    DEADLOCK_TIMEOUT = Setting::new(
        "deadlock_timeout",
        Duration(1e-3),
        "1s",
        "How long a deadlock lasts before one transaction aborts.",
    );
    SPLIT_PROC_SLEEP = Setting::switch(
        "split_proc_sleep",
        "A backend that has slept for a lock goes on without taking the lock's partition again.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Heavyweight locks", SETTINGS)
    .history(&[("2024-11-04", &SPLIT_PROC_SLEEP, "on")]); // The day is from memory.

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
    waiters: VecDeque<(usize, LockMode)>,
    /// A bit for each mode that anyone has asked for, which spares most searches.
    requested: u8,
}

/// A backend's wait for a lock.
struct Wait {
    /// Set until the releaser has granted the lock.
    status: Word,
    tag: Cell<Option<Tag>>,
}

pub(super) struct MainTable {
    partitions: Vec<LwLock>,
    lock_hash: SharedHash,
    holder_hash: SharedHash,
    locks: RefCell<FxHashMap<Tag, Lock>>,
    waits: Vec<Wait>,
    deadlock_timeout: Time,
    retakes_partition: bool,
    seed: u64,
}

impl MainTable {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &[Proc]) -> MainTable {
        let wait = |proc: &Proc| Wait {
            status: setup.computer.word(proc.place_of(Field::WaitStatus), "PGPROC.waitStatus"),
            tag: Cell::new(None),
        };
        let locks_max = setup.settings.whole(&MAX_LOCKS_PER_TRANSACTION) * setup.connections_max();
        MainTable {
            partitions: lwlocks.array(setup.settings.whole(&LOCK_PARTITIONS), &PARTITION_LOCK),
            lock_hash: SharedHash::new(setup, "LOCK hash", locks_max / 2),
            holder_hash: SharedHash::new(setup, "PROCLOCK hash", locks_max),
            locks: RefCell::default(),
            waits: procs.iter().map(wait).collect(),
            seed: setup.computer.seed(),
            retakes_partition: !setup.settings.on(&SPLIT_PROC_SLEEP),
            deadlock_timeout: Time::seconds(setup.settings.number(&DEADLOCK_TIMEOUT)),
        }
    }

    fn partition_of(&self, tag: Tag) -> usize {
        tag.hash_code(self.seed) as usize % self.partitions.len()
    }

    /// The low bits are the lock's, so that both lie in one partition.
    fn holder_hash_code(&self, backend: usize, tag: Tag) -> u64 {
        tag.hash_code(self.seed) ^ mix(0, backend as u64) << 4
    }

    fn with_lock<T>(&self, tag: Tag, change: impl FnOnce(&mut Lock) -> T) -> T {
        change(
            self.locks.borrow_mut().get_mut(&tag).expect("a lock stays while a backend wants it"),
        )
    }

    /// Unlike an LWLock, the releaser grants the lock to a waiter.
    pub async fn acquire(&self, me: &Process, tag: Tag, mode: LockMode, waits: bool) -> Grant {
        let partition = &self.partitions[self.partition_of(tag)];
        partition.acquire(me, Exclusive).await;
        self.register(me, me.number, tag).await;
        let ahead = self.with_lock(tag, |lock| lock.place_in_queue(me.number));
        if self.with_lock(tag, |lock| lock.try_grant(me.number, mode, ahead)) {
            partition.release(me, Exclusive).await;
            return Grant::New;
        }
        let waiting = me.computer().reason(tag.wait_event());
        if !waits || self.would_deadlock(me.number, tag) {
            self.ungrant(me, tag, mode).await;
            partition.release(me, Exclusive).await;
            if !waits {
                return Grant::Busy;
            }
            // The real check comes only after the wait has lasted this long.
            me.sleep(self.deadlock_timeout, waiting).await;
            return Grant::Deadlock;
        }
        me.proc().awaits_heavy_lock.set(true);
        let wait = &self.waits[me.number];
        wait.tag.set(Some(tag));
        self.with_lock(tag, |lock| lock.waiters.insert(ahead, (me.number, mode)));
        me.store(wait.status, 1).await;
        partition.release(me, Exclusive).await;
        if me.has(Bug::StrayPostGrantsLock) {
            me.wait(me.proc().semaphore, waiting).await;
        } else {
            me.repost(me.sleep_while_set(wait.status, waiting).await).await;
        }
        if self.retakes_partition {
            partition.acquire(me, Exclusive).await;
            partition.release(me, Exclusive).await;
        }
        Grant::New
    }

    /// Records a lock that another backend already has.
    pub async fn enter_granted(&self, me: &Process, backend: usize, tag: Tag, mode: LockMode) {
        let partition = &self.partitions[self.partition_of(tag)];
        partition.acquire(me, Exclusive).await;
        self.register(me, backend, tag).await;
        self.with_lock(tag, |lock| lock.grant(backend, mode));
        partition.release(me, Exclusive).await;
    }

    pub async fn count_requests(&self, me: &Process, tag: Tag) -> u64 {
        let partition = &self.partitions[self.partition_of(tag)];
        partition.acquire(me, Exclusive).await;
        let count = self.locks.borrow().get(&tag).map_or(0, |lock| lock.holders.len());
        partition.release(me, Exclusive).await;
        count as u64
    }

    pub fn awaited_by(&self, backend: usize) -> Option<(Tag, Vec<usize>)> {
        let tag = self.waits[backend].tag.get()?;
        let holders = self.with_lock(tag, |lock| {
            lock.holders
                .iter()
                .filter(|holder| holder.modes != 0)
                .map(|holder| holder.backend)
                .collect()
        });
        Some((tag, holders))
    }

    /// Whether the holders of `tag` wait, in the end, for `backend`.
    fn would_deadlock(&self, backend: usize, tag: Tag) -> bool {
        let locks = self.locks.borrow();
        let holders = |tag: Tag| locks[&tag].holders.iter().filter(|holder| holder.modes != 0);
        let awaited_by = |holder: &Holder| self.waits[holder.backend].tag.get();
        // What it holds of the wanted lock itself matters only to others who wait for that.
        let mut awaited: Vec<Tag> = holders(tag).filter_map(awaited_by).collect();
        let mut next = 0;
        while let Some(&tag) = awaited.get(next) {
            next += 1;
            for holder in holders(tag) {
                if holder.backend == backend {
                    return true;
                }
                awaited.extend(awaited_by(holder).filter(|further| !awaited.contains(further)));
            }
        }
        false
    }

    /// `ProcLockWakeup`. The caller holds the partition.
    async fn wake_waiters(&self, me: &Process, tag: Tag) {
        while let Some(backend) = self.with_lock(tag, Lock::grant_to_first_waiter) {
            self.waits[backend].tag.set(None);
            me.procs.all[backend].awaits_heavy_lock.set(false);
            me.store(self.waits[backend].status, 0).await;
            me.post(me.procs.all[backend].semaphore).await;
        }
    }

    /// `SetupLockInTable`.
    async fn register(&self, me: &Process, backend: usize, tag: Tag) {
        let known = self.locks.borrow().get(&tag).map(|lock| lock.element);
        let element = self.lock_hash.find_or_enter(me, tag.hash_code(self.seed), known).await;
        self.locks.borrow_mut().entry(tag).or_insert(Lock {
            element,
            holders: Vec::new(),
            waiters: VecDeque::new(),
            requested: 0,
        });
        let (own, last) = self.with_lock(tag, |lock| {
            let own = lock.holders.iter().find(|holder| holder.backend == backend);
            (own.map(|holder| holder.element), lock.holders.last().map(|holder| holder.element))
        });
        let holder =
            self.holder_hash.find_or_enter(me, self.holder_hash_code(backend, tag), own).await;
        me.modify(holder.links).await;
        if own.is_none() {
            me.glance(element.links).await;
            if let Some(last) = last {
                me.modify(last.links).await;
            }
            me.modify(element.links).await;
            let holder = Holder { backend, element: holder, modes: 0 };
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
            lock.holder(me.number).modes &= !mode.bit();
            (lock.element, *lock.holder(me.number))
        });
        // What is read first comes as a copy, and has to be fetched again for the change.
        me.glance(holder.element.links).await;
        me.load(element.key).await;
        me.modify(element.counts).await;
        me.modify(element.key).await;
        self.wake_waiters(me, tag).await;
        if holder.modes != 0 {
            return;
        }
        let neighbours = self.with_lock(tag, |lock| lock.unlink(me.number));
        me.modify(holder.element.links).await;
        // The list's head is in the lock.
        for neighbour in neighbours {
            me.modify(neighbour.unwrap_or(element).links).await;
        }
        self.holder_hash.remove(me, self.holder_hash_code(me.number, tag), holder.element).await;
        if neighbours.iter().all(Option::is_none) {
            self.locks.borrow_mut().remove(&tag);
            self.lock_hash.remove(me, tag.hash_code(self.seed), element).await;
        }
    }
}

impl Lock {
    /// How many waiters stay ahead of a backend. It goes before the first that waits for itself.
    fn place_in_queue(&mut self, backend: usize) -> usize {
        let own = if self.waiters.is_empty() { 0 } else { self.holder(backend).modes };
        let waits_for_it = |waiter: &(usize, LockMode)| waiter.1.conflicts() & own != 0;
        let first = (own != 0).then(|| self.waiters.iter().position(waits_for_it));
        first.flatten().unwrap_or(self.waiters.len())
    }

    fn grant(&mut self, backend: usize, mode: LockMode) {
        self.requested |= mode.bit();
        self.holder(backend).modes |= mode.bit();
    }

    /// Grants a mode that conflicts with no other holder, nor with the first `ahead` waiters.
    fn try_grant(&mut self, backend: usize, mode: LockMode, ahead: usize) -> bool {
        let held =
            self.holders.iter().filter(|other| other.backend != backend).map(|other| other.modes);
        let awaited = self.waiters.iter().take(ahead).map(|waiter| waiter.1.bit());
        let free = mode.conflicts() & self.requested == 0
            || held.chain(awaited).all(|modes| modes & mode.conflicts() == 0);
        self.requested |= mode.bit();
        if free {
            self.grant(backend, mode);
        }
        free
    }

    fn grant_to_first_waiter(&mut self) -> Option<usize> {
        let (backend, mode) = *self.waiters.front()?;
        // Only a bug lets a waiter leave, and `check` must live to report it.
        self.holders.iter().rfind(|holder| holder.backend == backend)?;
        self.try_grant(backend, mode, 0)
            .then(|| self.waiters.pop_front())
            .flatten()
            .map(|waiter| waiter.0)
    }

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
