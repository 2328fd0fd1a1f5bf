//! Scans of the process array other than a snapshot's.

use super::{NO_XID, OVERFLOWED, ProcArray, Xid};
use crate::clog::Status;
use crate::lwlock::Mode::Shared;
use crate::process::Process;

/// A load and two comparisons for each backend.
const ENTRY_CYCLES: f64 = 6.0;

impl ProcArray {
    /// The part of `TransactionIdIsInProgress` that takes the lock.
    pub async fn is_running(&self, me: &Process, xid: Xid, oldest_needed: Xid) -> bool {
        let mut overflowed = Vec::new();
        self.lock.acquire(me, Shared).await;
        let found = self.keeps_latest_completed && me.load(self.latest_completed).await < xid
            || self.find(me, xid, &mut overflowed).await;
        self.lock.release(me, Shared).await;
        if found || overflowed.is_empty() {
            return found;
        }
        me.server.clog.status(me, xid).await.0 != Status::Aborted
            && overflowed.contains(&me.server.xids.top_parent(me, xid, oldest_needed).await)
    }

    /// Also collects the xids of the backends that may own `xid` without listing it.
    async fn find(&self, me: &Process, xid: Xid, overflowed: &mut Vec<Xid>) -> bool {
        let mut scan = me.scan().await;
        for (entry, passed) in self.entries.iter().zip(1u32..) {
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
                scan.finish(f64::from(passed) * ENTRY_CYCLES);
                return true;
            }
        }
        scan.pass_quiet_lines(self.idle_lines);
        scan.finish(self.connections() as f64 * ENTRY_CYCLES);
        false
    }

    /// `ComputeXidHorizons`, for the releases whose snapshots read no xmins.
    pub async fn compute_horizon(&self, me: &Process) -> Xid {
        if let Some(step) = me.server.snapshots.horizon(me) {
            return step.await;
        }
        self.lock.acquire(me, Shared).await;
        let horizon = self.oldest_advertised(me, me.load(self.latest_completed).await + 1).await;
        self.lock.release(me, Shared).await;
        horizon
    }

    pub async fn oldest_advertised(&self, me: &Process, mut horizon: Xid) -> Xid {
        let mut scan = me.scan().await;
        for word in self.entries.iter().flat_map(|entry| [entry.xid, entry.xmin]) {
            match scan.load(word).await {
                NO_XID => {}
                xid => horizon = horizon.min(xid),
            }
        }
        scan.pass_quiet_lines(self.idle);
        scan.finish(self.connections() as f64 * ENTRY_CYCLES);
        self.oldest_open.unwrap_or(horizon)
    }
}
