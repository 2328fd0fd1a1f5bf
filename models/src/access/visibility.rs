//! Which row versions a transaction sees and may change, and when it has to ask CLOG.

use std::cell::Cell;
use std::rc::Rc;

use super::state::Accessor;
use crate::base::bugs::Bug;
use crate::base::ids::{Status, Xid};
use crate::storage::buffers::Descriptor;
use crate::storage::heap::{Hint, Stamp, Version};
use crate::xact::searching::FoundOver;
use crate::xact::snapshot::SnapshotEvent;

/// For the checker: a hint is set, which may have had to wait for the commit's flush.
pub(crate) struct Hinted {
    pub xid: Xid,
    pub committed: bool,
    pub needs_flush: bool,
}

/// What has become of an xid, as far as the asker can tell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Own,
    Running,
    Committed,
    Aborted,
}

impl Accessor<'_> {
    /// The version of `row` that the snapshot sees, and for a serializable transaction the xids of
    /// the newer ones that it does not. The caller holds the content lock.
    pub(super) async fn visible_version(
        &mut self,
        buffer: &Descriptor,
        row: u64,
    ) -> (Rc<Version>, Vec<Xid>) {
        let heap = buffer.heap();
        self.me.compute(heap.count_versions(row) as f64 * self.options.row_version_ns);
        let mut version = heap.newest(row).expect("pruning leaves every snapshot a version");
        let mut unseen = Vec::new();
        loop {
            let fate = self.fate_in_snapshot(buffer, &version.xmin).await;
            let is_hidden = matches!(fate, Fate::Running | Fate::Aborted);
            let Some(older) = is_hidden.then(|| heap.older(&version)).flatten() else {
                return (version, unseen);
            };
            if fate == Fate::Running && self.current.serializable.is_some() {
                unseen.push(version.xmin.get().xid);
            }
            version = older;
        }
    }

    /// `HeapTupleSatisfiesMVCC`, for one xid. A commit after the snapshot counts as running.
    pub(super) async fn fate_in_snapshot(
        &mut self,
        buffer: &Descriptor,
        stamp: &Cell<Stamp>,
    ) -> Fate {
        let Stamp { xid, hint } = stamp.get();
        match hint {
            Hint::Aborted => return Fate::Aborted,
            Hint::Unknown if self.is_own(xid) => return Fate::Own,
            Hint::Unknown if self.options.hints_from_snapshot => {
                return if self.snapshot_lists(xid).await {
                    Fate::Running
                } else {
                    self.ask_clog(buffer, xid).await
                };
            }
            _ => {}
        }
        match self.present_fate(buffer, stamp, false).await {
            Fate::Committed if self.snapshot_lists(xid).await => Fate::Running,
            fate => fate,
        }
    }

    /// The test of updates and pruning, which need the truth of this moment. The process array
    /// must be asked first: CLOG changes before a commit is visible.
    pub(super) async fn present_fate(
        &mut self,
        buffer: &Descriptor,
        stamp: &Cell<Stamp>,
        clog_first: bool,
    ) -> Fate {
        let Stamp { xid, hint } = stamp.get();
        match hint {
            Hint::Committed => Fate::Committed,
            Hint::Aborted => Fate::Aborted,
            Hint::Unknown if self.is_own(xid) => Fate::Own,
            Hint::Unknown if clog_first => Box::pin(self.fate_asking_clog_first(buffer, xid)).await,
            Hint::Unknown if self.is_in_progress(xid).await => Fate::Running,
            Hint::Unknown => self.ask_clog(buffer, xid).await,
        }
    }

    /// The wrong order, for two of the planted bugs.
    async fn fate_asking_clog_first(&mut self, buffer: &Descriptor, xid: Xid) -> Fate {
        if self.did_commit(xid).await {
            Fate::Committed
        } else if self.is_in_progress(xid).await {
            Fate::Running
        } else {
            self.set_hint(buffer, xid, Hint::Aborted).await;
            Fate::Aborted
        }
    }

    /// `XidInMVCCSnapshot`.
    pub async fn snapshot_lists(&self, mut xid: Xid) -> bool {
        let (me, snapshot) = (self.me, &self.snapshot);
        if (snapshot.xmin..snapshot.xmax).contains(&xid) {
            if let Some(step) = self.database.snapshots.is_running(me, snapshot, xid) {
                let is_running = step.await;
                me.observe(|| SnapshotEvent::Asked(xid, is_running));
                return is_running;
            }
            if snapshot.overflowed {
                xid = Box::pin(self.database.subtrans.top_parent(me, xid, snapshot.xmin)).await;
            }
            me.run_cycles(snapshot.xids_listed() as f64 * self.options.listed_xid_cycles);
        }
        snapshot.counts_as_running(xid)
    }

    /// `TransactionIdIsInProgress`.
    pub(super) async fn is_in_progress(&mut self, xid: Xid) -> bool {
        let (me, recent_xmin) = (self.me, self.snapshot.xmin);
        if me.has(Bug::InProgressTrustsCache) && xid >= recent_xmin {
            // In PostgreSQL an earlier look at CLOG, such as an index scan's, had filled the cache.
            Box::pin(self.did_commit(xid)).await;
        }
        let known_over = xid < recent_xmin
            || xid == self.cached_over
            || me.has(Bug::InProgressTrustsCache) && self.cached_status.0 == xid;
        let running = !known_over && self.database.searches.is_running(me, xid, recent_xmin).await;
        if !running {
            self.cached_over = xid;
            me.observe(|| FoundOver(xid));
        }
        running
    }

    /// For an xid that is known to be over.
    pub(super) async fn ask_clog(&mut self, buffer: &Descriptor, xid: Xid) -> Fate {
        if !self.did_commit(xid).await {
            self.set_hint(buffer, xid, Hint::Aborted).await;
            return Fate::Aborted;
        }
        // A hint could reach the disk before the commit record, and outlive it in a crash.
        let exempt = !self.database.is_logged(buffer.page()) && self.options.early_unlogged_hints;
        if exempt || self.database.wal.is_flushed(self.me, self.cached_status.2).await {
            self.set_hint(buffer, xid, Hint::Committed).await;
        }
        Fate::Committed
    }

    /// `TransactionIdDidCommit`, behind its one-entry cache.
    pub async fn did_commit(&mut self, xid: Xid) -> bool {
        let (me, database) = (self.me, self.database);
        if self.cached_status.0 != xid {
            let (mut status, mut lsn) = database.clog.status(me, xid).await;
            if status == Status::SubCommitted {
                let parent =
                    Box::pin(database.subtrans.top_parent(me, xid, self.snapshot.global_xmin))
                        .await;
                (status, lsn) = Box::pin(database.clog.status(me, parent)).await;
            }
            if matches!(status, Status::InProgress | Status::SubCommitted) {
                return false;
            }
            self.cached_status = (xid, status, lsn);
        }
        self.cached_status.1 == Status::Committed
    }

    async fn set_hint(&self, buffer: &Descriptor, xid: Xid, hint: Hint) {
        self.me.store(buffer.changed_lines()[1], xid).await;
        self.me.observe(|| Hinted {
            xid,
            committed: hint == Hint::Committed,
            needs_flush: self.database.is_logged(buffer.page()),
        });
        buffer.heap().hint(xid, hint);
    }
}
