//! Starting and ending transactions and subtransactions, in PostgreSQL's order.

use pgcurve_sim::Time;

use super::state::Session;
use crate::access::state::{Current, RowEvent};
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{Lsn, Status, Xid};
use crate::locks::lock_manager::{LockMode, Tag};
use crate::process::hooks::pass;
use crate::wal::stream::Redo;
use crate::workload::connection::Ending;
use crate::xact::snapshot::SnapshotEvent;

const END_RECORD_BYTES: u64 = 34;

/// For the checker: the record that ends an xid is in the log, and may be waited for.
pub(crate) struct EndRecorded {
    pub xid: Xid,
    pub lsn: Lsn,
    pub waits: bool,
}

impl Session<'_> {
    /// `StartTransaction`.
    pub(super) async fn begin(&mut self) {
        let (me, database) = (self.me, self.access.database);
        self.transactions_begun += 1;
        if self.options.lazy_xid {
            let tag =
                Tag::VirtualXid { backend: me.number as u32, serial: self.transactions_begun };
            database
                .lock_manager
                .acquire(me, &mut self.access.locks, tag, LockMode::Exclusive)
                .await;
            me.store(database.proc_array.entry(me).local_xid, self.transactions_begun).await;
        } else {
            self.access.current.xid = Some(Box::pin(self.access.assign_xid(None)).await);
        }
        database.invalidations.check(me).await;
    }

    /// `CommitSubTransaction` gives up the lock on the last savepoint's xid, and a new one begins.
    pub(super) async fn replace_savepoint(&mut self) {
        if let Some(Some(subxid)) = self.access.current.savepoint.replace(None) {
            let (locks, tag) = (&mut self.access.locks, Tag::Transaction(subxid));
            self.access
                .database
                .lock_manager
                .release(self.me, locks, tag, LockMode::Exclusive)
                .await;
        }
    }

    /// `AbortSubTransaction`. The savepoint stays, with no subxid until the next write.
    pub(super) async fn roll_back_to_savepoint(&mut self) {
        let Some(subxid) = self.access.current.savepoint.as_mut().and_then(Option::take) else {
            return;
        };
        let (me, database) = (self.me, self.access.database);
        self.access.current.subxids.pop();
        database.wal.announce(me, subxid, || Redo::End(vec![subxid], Status::Aborted));
        database.wal.insert(me, END_RECORD_BYTES).await;
        database.clog.set_tree(me, subxid, &[], Status::Aborted, 0).await;
        self.server.endings.end_subxid(me, subxid).await;
        database
            .lock_manager
            .release(me, &mut self.access.locks, Tag::Transaction(subxid), LockMode::Exclusive)
            .await;
    }

    /// `CommitTransaction` and `AbortTransaction`. A commit can still turn into a failure.
    pub(super) async fn end(&mut self, mut ending: Ending) -> Ending {
        let (me, database) = (self.me, self.access.database);
        me.walk_heap((self.access.locks.relations() as f64 * self.options.relation_kb) as u64);
        if let Some(serializable) = &self.access.current.serializable
            && ending == Ending::Committed
            && !Box::pin(database.ssi.prepare(me, serializable)).await
        {
            ending = Ending::Failed;
        }
        me.observe(|| SnapshotEvent::Dropped);
        let commits = ending == Ending::Committed;
        let notifies = std::mem::take(&mut self.notifies) && commits;
        let queue = self.server.notifications.as_ref().filter(|_| notifies);
        if let Some(queue) = queue {
            Box::pin(self.queue_notification(queue)).await;
        }
        match self.access.current.xid {
            Some(xid) => Box::pin(self.end_with_xid(xid, commits, queue.is_some())).await,
            None => self.server.endings.end_without_xid(me).await,
        }
        database.lock_manager.release_all(me, &mut self.access.locks).await;
        if database.multixacts.lists.is_some() {
            Box::pin(database.multixacts.end_transaction(me)).await;
        }
        if let Some(queue) = queue {
            Box::pin(queue.signal(me)).await;
        }
        if let Some(serializable) = self.access.current.serializable.take() {
            Box::pin(database.ssi.finish(me, serializable)).await;
        }
        me.observe(|| RowEvent::TransactionOver { committed: ending == Ending::Committed });
        if self.access.current.has_written && me.computer().write_pause() > Time::ZERO {
            Box::pin(database.checkpoints.pause(me)).await;
        }
        ending
    }

    /// The record, the flush, CLOG, the standby, and then the process array. A transaction that has
    /// only notified, or changed unlogged tables, waits for nothing.
    async fn end_with_xid(&mut self, xid: Xid, commits: bool, has_notified: bool) {
        let (me, database, options) = (self.me, self.access.database, self.options);
        let Current { subxids, latest_xid, has_written, has_logged, .. } = &self.access.current;
        let xids = [&[xid], &subxids[..]].concat();
        if *has_written || has_notified {
            let status = if commits { Status::Committed } else { Status::Aborted };
            me.compute(options.commit_us * 1e3 * options.cpu_factor);
            if commits {
                pass!(me, Commit);
            }
            database.wal.announce(me, *latest_xid, || Redo::End(xids.clone(), status));
            let lsn = database.wal.insert(me, END_RECORD_BYTES + 4 * subxids.len() as u64).await;
            let waits = commits && has_logged.get() && options.synchronous_commit;
            me.observe(|| EndRecorded { xid, lsn, waits });
            if waits {
                database.wal.flush(me, lsn).await;
            } else {
                database.wal.note_async_commit(me, lsn).await;
            }
            database
                .clog
                .set_tree(me, xid, subxids, status, if commits && !waits { lsn } else { 0 })
                .await;
            if let Some(sync_rep) = self.server.sync_rep.as_ref().filter(|_| waits) {
                Box::pin(sync_rep.wait(me, lsn)).await;
            }
            if let Some(lock) = self.server.idle_sync_rep_lock.as_ref().filter(|_| waits) {
                lock.acquire(me, Exclusive).await;
                lock.release(me, Exclusive).await;
            }
        }
        self.server.endings.end(me, &xids, *latest_xid).await;
    }
}
