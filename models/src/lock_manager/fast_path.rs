//! Weak relation locks and virtual xids, recorded under the backend's own LWLock.

use pgcurve_sim::Word;

use super::Tag;
use crate::lwlock::{LwLock, LwLocks, Mode::Exclusive};
use crate::process::{Proc, Process};
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shmem::Setup;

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
        "Sizes the fast path when `fast_path_groups` is on.",
    );
    BACKEND_LOCK_IN_PGPROC = Setting::switch(
        "backend_lock_in_pgproc",
        "A backend's fast-path LWLock lies in its PGPROC, not beside its neighbours' locks.",
    );
}

const SLOTS_PER_GROUP: usize = 16;
const GROUPS_MAX: u64 = 1024;
const GROUP_SCAN_CYCLES: f64 = 40.0;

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
}

pub(super) struct FastPath {
    for_relations: bool,
    for_virtual_xids: bool,
    groups: usize,
    /// Without DDL the counts of strong locks are only ever read.
    strong_locks: Word,
    backends: Vec<Own>,
}

impl FastPath {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &[Proc]) -> FastPath {
        let (computer, settings) = (setup.computer, setup.settings);
        let locks = if settings.on(&BACKEND_LOCK_IN_PGPROC) {
            procs.iter().map(|proc| lwlocks.at(computer, proc.place.at(496), "proc")).collect()
        } else {
            lwlocks.array(computer, procs.len() as u64, "proc")
        };
        let own = |(lock, proc): (LwLock, &Proc)| Own {
            lock,
            bits: computer.word(proc.place.at(512), "PGPROC.fpLockBits"),
        };
        let slots = settings.whole(&MAX_LOCKS_PER_TRANSACTION).next_power_of_two();
        let groups =
            if settings.on(&FAST_PATH_GROUPS) { slots / SLOTS_PER_GROUP as u64 } else { 1 };
        FastPath {
            for_relations: settings.on(&FAST_PATH_LOCKS),
            for_virtual_xids: settings.on(&FAST_PATH_VXID),
            groups: groups.clamp(1, GROUPS_MAX) as usize,
            strong_locks: computer.padded_word("FastPathStrongRelationLocks"),
            backends: locks.into_iter().zip(procs).map(own).collect(),
        }
    }

    pub async fn try_acquire(&self, me: &Process, slots: &mut Slots, tag: Tag) -> bool {
        match tag {
            Tag::VirtualXid { .. } if self.for_virtual_xids => slots.virtual_xid = true,
            Tag::Relation(relation) if self.for_relations => {
                slots.groups.resize_with(self.groups, Vec::new);
                let group = &mut slots.groups[self.group_of(relation)];
                if group.len() == SLOTS_PER_GROUP {
                    return false;
                }
                if !group.contains(&relation) {
                    group.push(relation);
                }
                slots.any_relation = true;
                me.load(self.strong_locks).await;
            }
            _ => return false,
        }
        self.update_slots(me).await;
        true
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
        me.run_cycles(GROUP_SCAN_CYCLES);
        own.lock.release(me, Exclusive).await;
    }
}
