//! Weak relation locks and virtual xids, recorded under the backend's own LWLock.

use std::cell::RefCell;

use pgcurve_sim::Word;

use super::{LockMode, PARTITION_LOCK, Tag};
use crate::base::ids::Mode::Exclusive;
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Remedy};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::pgproc::{Field, Proc};
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};

settings! {
    FAST_PATH_LOCKS = Setting::switch(
        "fast_path_locks",
        "Weak relation locks are kept in the backend's own slots, not in the main lock table.",
    );
    FAST_PATH_VXID = Setting::switch(
        "fast_path_vxid",
        "A transaction's virtual xid is locked the same way.",
    );
    FAST_PATH_GROUPS = Setting::switch(
        "fast_path_groups",
        "The fast path has `max_locks_per_transaction` slots in groups of 16, not 16 in all.",
    );
    MAX_LOCKS_PER_TRANSACTION = Setting::new(
        "max_locks_per_transaction",
        Whole(10, 1_000_000),
        "64",
        "Sizes the main lock table, and the fast path when `fast_path_groups` is on.",
    );
    BACKEND_LOCK_IN_PGPROC = Setting::switch(
        "backend_lock_in_pgproc",
        "A backend's fast-path LWLock lies in its PGPROC, not beside its neighbours' locks.",
    );
    FAST_PATH_GROUP_CYCLES = Setting::counted(
        "fast_path_group_cycles",
        "A search of one group of a backend's fast-path slots.",
    );
}

static BACKEND_LOCK: LockInfo = LockInfo::new("proc", "LockFastPath");

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Heavyweight locks", SETTINGS)
    .history(&[
        ("2011-07-18", &FAST_PATH_LOCKS, "on"),
        ("2011-08-04", &FAST_PATH_VXID, "on"),
        ("2016-01-29", &BACKEND_LOCK_IN_PGPROC, "on"),
        ("2024-09-21", &FAST_PATH_GROUPS, "on"),
        ("2026-04-03", &MAX_LOCKS_PER_TRANSACTION, "128"),
    ])
    .locks(&[&BACKEND_LOCK])
    .remedies(&[Remedy::new(
        "raise max_locks_per_transaction",
        &[Change::Set(&MAX_LOCKS_PER_TRANSACTION, "1024")],
    )
    .given(&[Condition::Is(&FAST_PATH_GROUPS, "on")])
    .on_locks(&[&PARTITION_LOCK])]);

const SLOTS_PER_GROUP: usize = 16;
const GROUPS_MAX: u64 = 1024;

/// The slots that one backend has filled.
#[derive(Default)]
pub(super) struct Slots {
    groups: Vec<Vec<u32>>,
    any_relation: bool,
    virtual_xid: bool,
}

struct Own {
    lock: LwLock,
    bits: Word,
    /// Its slots as others see them, kept only where some lock is strong.
    listed: RefCell<Vec<(Tag, LockMode)>>,
}

pub(super) struct FastPath {
    for_relations: bool,
    for_virtual_xids: bool,
    groups: usize,
    group_cycles: f64,
    /// The line of the counts of strong locks, and if there can be any, each one's relation.
    strong_locks: Word,
    strongly_locked: Option<RefCell<Vec<u32>>>,
    backends: Vec<Own>,
}

impl FastPath {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &[Proc], locks_tables: bool) -> FastPath {
        let (computer, settings) = (setup.computer, setup.settings);
        let locks = if settings.on(&BACKEND_LOCK_IN_PGPROC) {
            procs
                .iter()
                .map(|proc| lwlocks.at(proc.place_of(Field::FastPathLock), &BACKEND_LOCK))
                .collect()
        } else {
            lwlocks.array(procs.len() as u64, &BACKEND_LOCK)
        };
        let own = |(lock, proc): (LwLock, &Proc)| Own {
            lock,
            bits: computer.word(proc.place_of(Field::FastPathBits), "PGPROC.fpLockBits"),
            listed: RefCell::default(),
        };
        let slots = settings.whole(&MAX_LOCKS_PER_TRANSACTION).next_power_of_two();
        let groups =
            if settings.on(&FAST_PATH_GROUPS) { slots / SLOTS_PER_GROUP as u64 } else { 1 };
        FastPath {
            for_relations: settings.on(&FAST_PATH_LOCKS),
            for_virtual_xids: settings.on(&FAST_PATH_VXID),
            groups: groups.clamp(1, GROUPS_MAX) as usize,
            group_cycles: settings.number(&FAST_PATH_GROUP_CYCLES),
            strong_locks: computer.padded_word("FastPathStrongRelationLocks"),
            strongly_locked: locks_tables.then(RefCell::default),
            backends: locks.into_iter().zip(procs).map(own).collect(),
        }
    }

    pub async fn try_acquire(
        &self,
        me: &Process,
        slots: &mut Slots,
        tag: Tag,
        mode: LockMode,
    ) -> bool {
        match tag {
            Tag::VirtualXid { .. } if self.for_virtual_xids => slots.virtual_xid = true,
            Tag::Relation(relation) if self.for_relations && mode <= LockMode::RowExclusive => {
                slots.groups.resize_with(self.groups, Vec::new);
                let group = &mut slots.groups[self.group_of(relation)];
                if group.len() == SLOTS_PER_GROUP {
                    return false;
                }
                if !group.contains(&relation) {
                    group.push(relation);
                }
                slots.any_relation = true;
                if self.meets_strong_locks() {
                    return Box::pin(self.list_unless_strongly_locked(me, relation, mode)).await;
                }
                me.load(self.strong_locks).await;
            }
            _ => return false,
        }
        self.update_slots(me).await;
        true
    }

    pub fn meets_strong_locks(&self) -> bool {
        self.strongly_locked.is_some()
    }

    async fn list_unless_strongly_locked(
        &self,
        me: &Process,
        relation: u32,
        mode: LockMode,
    ) -> bool {
        let own = &self.backends[me.number];
        own.lock.acquire(me, Exclusive).await;
        me.load(self.strong_locks).await;
        let is_free = self.strongly_locked.iter().all(|all| !all.borrow().contains(&relation));
        own.listed.borrow_mut().extend(is_free.then_some((Tag::Relation(relation), mode)));
        me.run_cycles(self.group_cycles);
        own.lock.release(me, Exclusive).await;
        is_free
    }

    /// Takes a lock off the backend's list. Returns false if it has been moved to the main table.
    pub async fn withdraw(&self, me: &Process, tag: Tag, mode: LockMode) -> bool {
        if !matches!(tag, Tag::Relation(_)) {
            return true;
        }
        let own = &self.backends[me.number];
        own.lock.acquire(me, Exclusive).await;
        let found = own.listed.borrow_mut().extract_if(.., |it| *it == (tag, mode)).count();
        own.lock.release(me, Exclusive).await;
        found > 0
    }

    pub async fn count_strong_lock(&self, me: &Process, relation: u32, change: i64) {
        me.fetch_add(self.strong_locks, change).await;
        let all = self.strongly_locked.as_ref().expect("the workload locks tables");
        let mut all = all.borrow_mut();
        match all.iter().position(|&other| other == relation).filter(|_| change < 0) {
            Some(place) => _ = all.swap_remove(place),
            None => all.push(relation),
        }
    }

    /// `FastPathTransferRelationLocks`.
    pub async fn transfer(
        &self,
        me: &Process,
        relation: u32,
        enter: impl AsyncFn(usize, LockMode),
    ) {
        for (backend, own) in self.backends.iter().enumerate().filter(|_| self.for_relations) {
            own.lock.acquire(me, Exclusive).await;
            me.run_cycles(self.group_cycles);
            let is_of_it = |listed: &mut (Tag, LockMode)| listed.0 == Tag::Relation(relation);
            let moved: Vec<(Tag, LockMode)> =
                own.listed.borrow_mut().extract_if(.., is_of_it).collect();
            for (_, mode) in moved {
                enter(backend, mode).await;
            }
            own.lock.release(me, Exclusive).await;
        }
    }

    pub async fn release(&self, me: &Process, slots: &mut Slots, tag: Tag, keeps_slot: bool) {
        if let (Tag::Relation(relation), false) = (tag, keeps_slot) {
            slots.groups[self.group_of(relation)].retain(|&other| other != relation);
        }
        self.update_slots(me).await;
    }

    /// With PostgreSQL's own multiplier, which spreads neighbouring OIDs evenly.
    fn group_of(&self, relation: u32) -> usize {
        relation as usize * 49157 % self.groups
    }

    pub async fn release_all(&self, me: &Process, slots: &mut Slots) {
        if std::mem::take(&mut slots.virtual_xid) {
            self.update_slots(me).await;
        }
        if std::mem::take(&mut slots.any_relation) {
            slots.groups.iter_mut().for_each(Vec::clear);
            self.update_slots(me).await;
        }
    }

    async fn update_slots(&self, me: &Process) {
        let own = &self.backends[me.number];
        own.lock.acquire(me, Exclusive).await;
        me.increase(own.bits, 1).await;
        me.run_cycles(self.group_cycles);
        own.lock.release(me, Exclusive).await;
    }
}
