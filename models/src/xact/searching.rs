//! Scans of the process array other than a snapshot's.

use std::rc::Rc;

use pgcurve_sim::Scan;

use super::clog::Clog;
use super::proc_array::{Columns, OVERFLOWED, ProcArray};
use super::snapshot::SnapshotAlgorithm;
use super::subtrans::Subtrans;
use crate::base::ids::Mode::Shared;
use crate::base::ids::{NO_XID, Status, Xid};
use crate::process::Process;

/// For the checker: an xid was found to be no longer in progress.
pub(crate) struct FoundOver(pub Xid);

pub(crate) struct Searches {
    array: Rc<ProcArray>,
    clog: Rc<Clog>,
    subtrans: Rc<Subtrans>,
    snapshots: Rc<dyn SnapshotAlgorithm>,
}

impl Searches {
    pub fn new(
        array: Rc<ProcArray>,
        clog: Rc<Clog>,
        subtrans: Rc<Subtrans>,
        snapshots: Rc<dyn SnapshotAlgorithm>,
    ) -> Searches {
        Searches { array, clog, subtrans, snapshots }
    }

    /// The part of `TransactionIdIsInProgress` that takes the lock.
    pub async fn is_running(&self, me: &Process, xid: Xid, oldest_needed: Xid) -> bool {
        if let Some(step) = self.snapshots.is_in_progress(me, xid) {
            return step.await;
        }
        let mut overflowed =
            Vec::from_iter(self.array.oldest_open.filter(|_| self.array.always_overflows));
        self.array.lock.acquire(me, Shared).await;
        let found = self.array.keeps_latest_completed
            && me.load(self.array.latest_completed).await < xid
            || self.find(me, xid, &mut overflowed).await;
        self.array.lock.release(me, Shared).await;
        if found || overflowed.is_empty() {
            return found;
        }
        self.clog.status(me, xid).await.0 != Status::Aborted
            && overflowed.contains(&self.subtrans.top_parent(me, xid, oldest_needed).await)
    }

    /// Also collects the xids of the backends that may own `xid` without listing it.
    async fn find(&self, me: &Process, xid: Xid, overflowed: &mut Vec<Xid>) -> bool {
        let mut scan = me.scan().await;
        if let Some(columns) = self.array.columns_for(me, &scan) {
            return self.find_at_once(me, scan, columns, xid);
        }
        for (index, entry) in self.array.entries.iter().enumerate() {
            let top = scan.load(entry.xid).await;
            let mut found = top == xid;
            if top != NO_XID && top < xid {
                let state = scan.load(entry.subxid_state).await;
                if state != 0 {
                    scan.load(entry.subxid_line).await;
                    found = entry.subxids.borrow().contains(&xid);
                }
                overflowed.extend((state & OVERFLOWED != 0).then_some(top));
            }
            if found {
                return self.finish_search(scan, Some(index));
            }
        }
        self.finish_search(scan, None)
    }

    fn find_at_once(&self, me: &Process, mut scan: Scan, columns: &Columns, xid: Xid) -> bool {
        let position = |xids: &[Xid]| {
            // `contains` compares many at a time.
            let passed = 64 * xids.chunks(64).position(|chunk| chunk.contains(&xid))?;
            xids[passed..].iter().position(|&top| top == xid).map(|index| passed + index)
        };
        let found = me.computer().peek_column(&columns.xids, position);
        let passed = found.map_or(self.array.entries.len(), |index| index + 1);
        scan.pass(&columns.xids, passed);
        scan.pass_where(&columns.subxid_states, passed, &columns.xids, |top| {
            top != NO_XID && top < xid
        });
        self.finish_search(scan, found)
    }

    /// Returns whether the xid was found. A search in vain passes the idle connections too.
    fn finish_search(&self, mut scan: Scan, found: Option<usize>) -> bool {
        if found.is_none() {
            scan.pass_quiet_lines(self.array.idle_lines);
        }
        let passed = found.map_or(self.array.connections(), |index| index as u64 + 1);
        scan.finish(passed as f64 * self.array.search_cycles);
        found.is_some()
    }

    /// `ComputeXidHorizons`, for the releases whose snapshots read no xmins.
    pub async fn compute_horizon(&self, me: &Process) -> Xid {
        if let Some(step) = self.snapshots.horizon(me) {
            return step.await;
        }
        self.array.lock.acquire(me, Shared).await;
        let after_latest = me.load(self.array.latest_completed).await + 1;
        let horizon = self.array.oldest_advertised(me, after_latest).await;
        self.array.lock.release(me, Shared).await;
        horizon
    }
}
