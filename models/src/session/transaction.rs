//! Starting and ending transactions and subtransactions, and giving them xids.

use super::Session;
use crate::clog::Status;
use crate::connection::Ending;
use crate::lock_manager::{LockMode, Tag};
use crate::proc_array::Xid;

const END_RECORD_BYTES: u64 = 40;

impl Session<'_> {
    /// `StartTransaction`.
    pub(super) async fn begin(&mut self) {
        let (me, server) = (self.me, &self.me.server);
        self.transactions_begun += 1;
        server.checkpoints.note_transaction();
        if self.options.lazy_xid {
            let tag =
                Tag::VirtualXid { backend: me.number as u32, serial: self.transactions_begun };
            server.lock_manager.acquire(me, &mut self.locks, tag, LockMode::Exclusive).await;
            me.store(server.proc_array.entry(me).local_xid, self.transactions_begun).await;
        } else {
            self.current.xid = Some(Box::pin(self.assign_xid(None)).await);
        }
        server.invalidations.check(me).await;
    }

    /// `GetCurrentTransactionId`: the xid that a write stamps on its rows.
    pub(super) async fn xid_for_writing(&mut self) -> Xid {
        let top = match self.current.xid {
            Some(xid) => xid,
            None => self.assign_xid(None).await,
        };
        (self.current.xid, self.current.has_written) = (Some(top), true);
        match self.current.savepoint {
            None => top,
            Some(Some(subxid)) => subxid,
            Some(None) => {
                let subxid = Box::pin(self.assign_xid(Some(top))).await;
                self.current.subxids.push(subxid);
                self.current.savepoint = Some(Some(subxid));
                subxid
            }
        }
    }

    /// `AssignTransactionId`. Others wait for an xid by asking for its lock.
    async fn assign_xid(&mut self, parent: Option<Xid>) -> Xid {
        let (me, server) = (self.me, &self.me.server);
        let xid = loop {
            if let Ok(xid) = server.xids.assign(me, parent).await {
                break xid;
            }
        };
        self.current.latest_xid = xid;
        if let Some(serializable) = &mut self.current.serializable {
            server.ssi.register_xid(me, serializable, xid).await;
        }
        server
            .lock_manager
            .acquire(me, &mut self.locks, Tag::Transaction(xid), LockMode::Exclusive)
            .await;
        xid
    }

    pub(super) fn is_own(&self, xid: Xid) -> bool {
        self.current.xid == Some(xid) || self.current.subxids.binary_search(&xid).is_ok()
    }

    /// `AbortSubTransaction`. The savepoint stays, with no subxid until the next write.
    pub(super) async fn roll_back_to_savepoint(&mut self) {
        let Some(subxid) = self.current.savepoint.as_mut().and_then(Option::take) else { return };
        let (me, server) = (self.me, &self.me.server);
        self.current.subxids.pop();
        server.wal.insert(me, END_RECORD_BYTES).await;
        server.clog.set_tree(me, subxid, &[], Status::Aborted, 0).await;
        server.proc_array.end_subxid(me, subxid).await;
        server
            .lock_manager
            .release(me, &mut self.locks, Tag::Transaction(subxid), LockMode::Exclusive)
            .await;
    }

    /// `CommitTransaction` and `AbortTransaction`. A commit can still turn into a failure.
    pub(super) async fn end(&mut self, mut ending: Ending) -> Ending {
        let (me, server) = (self.me, &self.me.server);
        me.walk_heap(self.locks.relations() * self.options.relation_kb);
        if let Some(serializable) = &self.current.serializable
            && ending == Ending::Committed
            && !Box::pin(server.ssi.prepare(me, serializable)).await
        {
            ending = Ending::Failed;
        }
        me.observe(|check| check.snapshot_dropped());
        match self.current.xid {
            Some(xid) => Box::pin(self.end_with_xid(xid, ending == Ending::Committed)).await,
            None => server.proc_array.end_without_xid(me).await,
        }
        server.lock_manager.release_all(me, &mut self.locks).await;
        if let Some(serializable) = self.current.serializable.take() {
            Box::pin(server.ssi.finish(me, serializable)).await;
        }
        me.observe(|check| check.transaction_over(ending == Ending::Committed));
        ending
    }

    /// The record, the flush, CLOG, and then the process array.
    async fn end_with_xid(&mut self, xid: Xid, commits: bool) {
        let (me, server, options) = (self.me, &self.me.server, self.options);
        let subxids = &self.current.subxids;
        if self.current.has_written {
            me.compute(options.commit_us * 1e3 * options.cpu_factor);
            let lsn = server.wal.insert(me, END_RECORD_BYTES + 4 * subxids.len() as u64).await;
            let waits = commits && options.synchronous_commit && !options.unlogged;
            me.observe(|check| check.end_recorded(xid, lsn, waits));
            if waits {
                server.wal.flush(me, lsn).await;
            } else {
                server.wal.note_async_commit(me, lsn).await;
            }
            let status = if commits { Status::Committed } else { Status::Aborted };
            server
                .clog
                .set_tree(me, xid, subxids, status, if commits && !waits { lsn } else { 0 })
                .await;
        }
        server.proc_array.end(me, &[&[xid], &subxids[..]].concat(), self.current.latest_xid).await;
    }
}
