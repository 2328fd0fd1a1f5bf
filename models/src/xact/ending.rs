//! `ProcArrayEndTransaction`: the moment at which a commit becomes visible.

use std::rc::Rc;

use pgcurve_sim::Region;

use super::proc_array::{OVERFLOWED, PROC_ARRAY_LOCK, ProcArray};
use super::snapshot::{Completion, SnapshotAlgorithm};
use super::subtrans::CSN_SNAPSHOTS;
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{NO_XID, Xid};
use crate::base::mechanism::Mechanism;
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::pgproc::{Field, Procs};
use crate::process::shmem::Setup;
use crate::sync::group::{Group, Role};

settings! {
    LOCK_FREE_READ_ONLY_END = Setting::switch(
        "lock_free_read_only_end",
        "A transaction with no xid ends without ProcArrayLock.",
    );
    GROUP_CLEAR_XID = Setting::switch(
        "group_clear_xid",
        "When ProcArrayLock is busy, one leader ends the transactions of a whole group.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Snapshots", SETTINGS)
    .history(&[
        ("2007-09-07", &LOCK_FREE_READ_ONLY_END, "on"),
        ("2015-08-06", &GROUP_CLEAR_XID, "on"),
    ])
    .overridden(&[(&GROUP_CLEAR_XID, &CSN_SNAPSHOTS)]);

pub(crate) struct Endings {
    array: Rc<ProcArray>,
    snapshots: Rc<dyn SnapshotAlgorithm>,
    lock_free_read_only_end: bool,
    group: Option<Group>,
}

impl Endings {
    pub fn new(
        setup: &Setup,
        procs: &Procs,
        array: Rc<ProcArray>,
        snapshots: Rc<dyn SnapshotAlgorithm>,
        group_head: Region,
    ) -> Endings {
        let group = || {
            let first = setup.computer.word(group_head, "procArrayGroupFirst");
            let fields = [Field::ProcArrayGroupMember, Field::ProcArrayGroupNext];
            Group::new(setup.computer, procs, first, fields, &PROC_ARRAY_LOCK)
        };
        Endings {
            array,
            snapshots,
            lock_free_read_only_end: setup.settings.on(&LOCK_FREE_READ_ONLY_END),
            group: setup.settings.on(&GROUP_CLEAR_XID).then(group),
        }
    }

    pub async fn end_without_xid(&self, me: &Process) {
        if !self.lock_free_read_only_end {
            Box::pin(self.array.lock.acquire(me, Exclusive)).await;
        }
        let entry = self.array.entry(me);
        me.store(entry.local_xid, 0).await;
        me.store(entry.xmin, NO_XID).await;
        if !self.lock_free_read_only_end {
            Box::pin(self.array.lock.release(me, Exclusive)).await;
        }
    }

    /// `xids` starts with the transaction's own. `latest` is the highest that it ever had.
    pub async fn end(&self, me: &Process, xids: &[Xid], latest: Xid) {
        if let Some(step) = self.snapshots.end(me, xids) {
            step.await;
            me.store(self.array.entry(me).xid, NO_XID).await;
            self.clear_the_rest(me, me.number).await;
            me.update(self.array.latest_completed, |known| known.max(latest)).await;
            return;
        }
        self.array.entry(me).latest_xid.set(latest);
        if me.has(Bug::ClearXidWithoutLock) {
            return self.clear(me, me.number).await;
        }
        match &self.group {
            Some(group) if !self.array.lock.try_acquire(me).await => {
                return self.end_in_group(me, group).await;
            }
            Some(_) => {}
            None => self.array.lock.acquire(me, Exclusive).await,
        }
        self.clear(me, me.number).await;
        self.array.lock.release(me, Exclusive).await;
    }

    /// `ProcArrayGroupClearXid`.
    async fn end_in_group(&self, me: &Process, group: &Group) {
        if group.join(me, async |_| true).await == Role::Served {
            return;
        }
        self.array.lock.acquire(me, Exclusive).await;
        let served = group.serve(me, async |member| self.clear(me, member).await).await;
        self.array.lock.release(me, Exclusive).await;
        group.wake(me, &served).await;
    }

    async fn clear(&self, me: &Process, backend: usize) {
        let entry = &self.array.entries[backend];
        me.load(entry.vacuum_flags).await;
        let xid = me.store(entry.xid, NO_XID).await;
        me.observe(|| Completion::Ended(xid));
        self.clear_the_rest(me, backend).await;
        let forgets =
            me.has(Bug::GroupKeepsOldSnapshots) && self.group.is_some() && backend != me.number;
        self.note_completion(me, entry.latest_xid.get(), forgets).await;
    }

    async fn clear_the_rest(&self, me: &Process, backend: usize) {
        let entry = &self.array.entries[backend];
        me.store(entry.local_xid, 0).await;
        me.store(entry.xmin, NO_XID).await;
        me.store(entry.subxid_state, 0).await;
        entry.subxids.borrow_mut().clear();
    }

    /// `XidCacheRemoveRunningXids`, when a subtransaction aborts.
    pub async fn end_subxid(&self, me: &Process, subxid: Xid) {
        if let Some(step) = self.snapshots.end(me, &[subxid]) {
            step.await;
            self.forget_subxid(me, subxid, || ()).await;
            me.update(self.array.latest_completed, |known| known.max(subxid)).await;
            return;
        }
        self.array.lock.acquire(me, Exclusive).await;
        self.forget_subxid(me, subxid, || me.observe(|| Completion::Ended(subxid))).await;
        self.note_completion(me, subxid, false).await;
        self.array.lock.release(me, Exclusive).await;
    }

    async fn forget_subxid(&self, me: &Process, subxid: Xid, when_gone: impl FnOnce()) {
        let entry = self.array.entry(me);
        let state = me.load(entry.subxid_state).await;
        entry.subxids.borrow_mut().retain(|&cached| cached != subxid);
        when_gone();
        let count = entry.subxids.borrow().len() as u64;
        me.store(entry.subxid_state, state & OVERFLOWED | count).await;
    }

    async fn note_completion(&self, me: &Process, latest: Xid, uncounted: bool) {
        if me.load(self.array.latest_completed).await < latest {
            me.store(self.array.latest_completed, latest).await;
        }
        if !uncounted {
            me.increase(self.array.completion_count, 1).await;
        }
        me.observe(|| Completion::Counted);
        if let Some(step) = self.snapshots.xid_ended(me) {
            step.await;
        }
    }
}
