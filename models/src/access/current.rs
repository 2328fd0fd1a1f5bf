//! What the transaction in progress takes as it goes: xids, relation locks and snapshots.

use super::options::Isolation;
use super::state::Accessor;
use crate::base::ids::{NO_XID, Xid};
use crate::locks::lock_manager::{Grant, LockMode, Tag};
use crate::process::hooks::pass;
use crate::wal::stream::Redo;
use crate::xact::snapshot::SnapshotEvent;

const ASSIGNMENT_RECORD_BYTES: u64 = 34;

impl Accessor<'_> {
    /// `GetCurrentTransactionId`: the xid that a write stamps on its rows.
    pub(super) async fn xid_for_writing(&mut self) -> Xid {
        let top = match self.current.xid {
            Some(xid) => xid,
            None => self.assign_xid(None).await,
        };
        (self.current.xid, self.current.has_written) = (Some(top), true);
        match self.current.savepoint {
            None => {
                self.current.has_logged_xid = true;
                top
            }
            Some(Some(subxid)) => subxid,
            Some(None) => Box::pin(self.assign_subxids(top)).await,
        }
    }

    /// One for each open savepoint that has none, from the outside in. Returns the last.
    async fn assign_subxids(&mut self, top: Xid) -> Xid {
        for _ in 0..=std::mem::take(&mut self.current.outer_savepoints) {
            let subxid = self.assign_xid(Some(top)).await;
            self.current.subxids.push(subxid);
            self.current.savepoint = Some(Some(subxid));
            self.report_subxid(top, subxid).await;
        }
        self.current.latest_xid
    }

    /// A standby lists every xid, until a record tells it which are subxids.
    async fn report_subxid(&mut self, top: Xid, subxid: Xid) {
        let (database, current) = (self.database, &mut self.current);
        current.unreported_subxids.push(subxid);
        let count = current.unreported_subxids.len() as u64;
        if count == database.proc_array.subxid_cache_size
            || database.is_logical && !current.has_logged_xid
        {
            current.has_logged_xid = true;
            let subxids = std::mem::take(&mut current.unreported_subxids);
            database.wal.announce(self.me, subxid, || Redo::Assignment(top, subxids));
            database.wal.insert(self.me, ASSIGNMENT_RECORD_BYTES + 4 * count).await;
        }
    }

    /// `AssignTransactionId`. Others wait for an xid by asking for its lock.
    pub async fn assign_xid(&mut self, parent: Option<Xid>) -> Xid {
        let (me, database) = (self.me, self.database);
        let xid = loop {
            if let Ok(xid) = database.xids.assign(me, parent).await {
                break xid;
            }
        };
        self.current.latest_xid = xid;
        if let Some(serializable) = &mut self.current.serializable {
            database.ssi.register_xid(me, serializable, xid, parent.is_none()).await;
        }
        database
            .lock_manager
            .acquire(me, &mut self.locks, Tag::Transaction(xid), LockMode::Exclusive)
            .await;
        xid
    }

    pub(super) fn is_own(&self, xid: Xid) -> bool {
        self.current.xid == Some(xid) || self.current.subxids.binary_search(&xid).is_ok()
    }

    /// `LockRelationOid`. Returns whether the lock is new.
    pub async fn lock_relation(&mut self, relation: u32, mode: LockMode) -> bool {
        let (me, database) = (self.me, self.database);
        let tag = Tag::Relation(relation);
        let grant = database.lock_manager.acquire(me, &mut self.locks, tag, mode).await;
        self.current.is_doomed |= grant == Grant::Deadlock;
        let is_new = grant == Grant::New;
        if is_new {
            database.invalidations.check(me).await;
        }
        is_new
    }

    /// `GetTransactionSnapshot`.
    pub async fn take_snapshot(&mut self) {
        if self.current.snapshot_fixed {
            return;
        }
        let (me, database) = (self.me, self.database);
        me.observe(|| SnapshotEvent::Wanted);
        if self.options.isolation == Isolation::Serializable {
            self.current.serializable =
                Some(Box::pin(database.ssi.begin(me, &mut self.snapshot)).await);
        } else {
            database.snapshots.take(me, &mut self.snapshot).await;
        }
        me.observe(|| SnapshotEvent::Taken(self.snapshot.clone()));
        pass!(me, Snapshot);
        self.snapshot.serial += 1;
        self.current.snapshot_fixed = self.options.isolation != Isolation::ReadCommitted;
    }

    /// `SnapshotResetXmin`.
    pub async fn drop_snapshot(&self) {
        if self.current.snapshot_fixed {
            return;
        }
        self.me.observe(|| SnapshotEvent::Dropped);
        if self.options.xmin_reset {
            self.me.store(self.database.proc_array.entry(self.me).xmin, NO_XID).await;
        }
    }
}
