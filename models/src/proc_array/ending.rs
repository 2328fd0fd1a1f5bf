//! `ProcArrayEndTransaction`: the moment at which a commit becomes visible.

use super::{NO_XID, OVERFLOWED, ProcArray, Xid};
use crate::check::Bug;
use crate::group::{Group, Role};
use crate::lwlock::Mode::Exclusive;
use crate::process::Process;

impl ProcArray {
    pub async fn end_without_xid(&self, me: &Process) {
        if !self.lock_free_read_only_end {
            Box::pin(self.lock.acquire(me, Exclusive)).await;
        }
        let entry = self.entry(me);
        me.store(entry.local_xid, 0).await;
        me.store(entry.xmin, NO_XID).await;
        if !self.lock_free_read_only_end {
            Box::pin(self.lock.release(me, Exclusive)).await;
        }
    }

    /// `xids` starts with the transaction's own. `latest` is the highest that it ever had.
    pub async fn end(&self, me: &Process, xids: &[Xid], latest: Xid) {
        if let Some(step) = me.server.snapshots.end(me, xids) {
            step.await;
            me.store(self.entry(me).xid, NO_XID).await;
            self.clear_the_rest(me, me.number).await;
            me.update(self.latest_completed, |known| known.max(latest)).await;
            return;
        }
        self.entry(me).latest_xid.set(latest);
        if me.has(Bug::ClearXidWithoutLock) {
            return self.clear(me, me.number).await;
        }
        match &self.group {
            Some(group) if !self.lock.try_acquire(me).await => {
                return self.end_in_group(me, group).await;
            }
            Some(_) => {}
            None => self.lock.acquire(me, Exclusive).await,
        }
        self.clear(me, me.number).await;
        self.lock.release(me, Exclusive).await;
    }

    /// `ProcArrayGroupClearXid`.
    async fn end_in_group(&self, me: &Process, group: &Group) {
        if group.join(me, async |_| true).await == Role::Served {
            return;
        }
        self.lock.acquire(me, Exclusive).await;
        let served = group.serve(me, async |member| self.clear(me, member).await).await;
        self.lock.release(me, Exclusive).await;
        group.wake(me, &served).await;
    }

    async fn clear(&self, me: &Process, backend: usize) {
        let entry = &self.entries[backend];
        me.load(entry.vacuum_flags).await;
        let xid = me.store(entry.xid, NO_XID).await;
        me.observe(|check| check.ended(xid));
        self.clear_the_rest(me, backend).await;
        let forgets =
            me.has(Bug::GroupKeepsOldSnapshots) && self.group.is_some() && backend != me.number;
        self.note_completion(me, entry.latest_xid.get(), forgets).await;
    }

    async fn clear_the_rest(&self, me: &Process, backend: usize) {
        let entry = &self.entries[backend];
        me.store(entry.local_xid, 0).await;
        me.store(entry.xmin, NO_XID).await;
        me.store(entry.subxid_state, 0).await;
        entry.subxids.borrow_mut().clear();
    }

    /// `XidCacheRemoveRunningXids`, when a subtransaction aborts.
    pub async fn end_subxid(&self, me: &Process, subxid: Xid) {
        if let Some(step) = me.server.snapshots.end(me, &[subxid]) {
            step.await;
            self.forget_subxid(me, subxid, || ()).await;
            me.update(self.latest_completed, |known| known.max(subxid)).await;
            return;
        }
        self.lock.acquire(me, Exclusive).await;
        self.forget_subxid(me, subxid, || me.declare_ended(subxid)).await;
        self.note_completion(me, subxid, false).await;
        self.lock.release(me, Exclusive).await;
    }

    async fn forget_subxid(&self, me: &Process, subxid: Xid, when_gone: impl FnOnce()) {
        let entry = self.entry(me);
        let state = me.load(entry.subxid_state).await;
        entry.subxids.borrow_mut().retain(|&cached| cached != subxid);
        when_gone();
        let count = entry.subxids.borrow().len() as u64;
        me.store(entry.subxid_state, state & OVERFLOWED | count).await;
    }

    async fn note_completion(&self, me: &Process, latest: Xid, uncounted: bool) {
        if me.load(self.latest_completed).await < latest {
            me.store(self.latest_completed, latest).await;
        }
        if !uncounted {
            me.increase(self.completion_count, 1).await;
        }
        me.observe(|check| check.completion_noted());
        if let Some(step) = me.server.snapshots.xid_ended(me) {
            step.await;
        }
    }
}
