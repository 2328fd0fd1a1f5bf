//! The loop over the process array. The caller holds ProcArrayLock.

use super::Snapshot;
use crate::proc_array::{Form, NO_XID, OVERFLOWED};
use crate::process::Process;
use crate::settings::{SNAPSHOT_SCAN, Setting, SettingKind::Number, Settings, settings};

settings! {
    SCAN_CYCLES = Setting::new(
        "scan_cycles",
        Number(0.0, 1e4),
        "8",
        "Cycles for each backend in a snapshot's loop. Derived: 32 us a transaction for 5,000 idle \
         connections on release 13, in 2026-idle-connections.",
    );
    SCAN_XID_CYCLES = Setting::new(
        "scan_xid_cycles",
        Number(0.0, 1e4),
        "60",
        "What each xid or xmin that is set adds to that, in comparisons and mispredicted branches. \
         Fitted: ProcArrayLock's counters on master in 2016-cached-snapshot.",
    );
}

/// Of that loop, the validity test and the comparison of one xmin: about a third.
const XMIN_SHARE: f64 = 1.0 / 3.0;
/// The dense loop does a load, a test and a branch for a backend with no xid.
const DENSE_SHARE: f64 = 1.0 / 4.0;

/// What the loop does with the other backends' xmins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Xmins {
    Reduce,
    /// They are reduced after the lock is released.
    Copy,
    Skip,
}

pub(crate) struct Scanner {
    is_waived: bool,
    entry_cycles: f64,
    xid_cycles: f64,
}

impl Scanner {
    pub fn new(settings: &Settings) -> Scanner {
        Scanner {
            is_waived: settings.waived.contains(SNAPSHOT_SCAN),
            entry_cycles: settings.number(&SCAN_CYCLES),
            xid_cycles: settings.number(&SCAN_XID_CYCLES),
        }
    }

    /// Builds a snapshot. It lists the backend's own xid too, so that others can copy it.
    /// Returns the cycles of work that are left for after the lock.
    pub async fn scan(&self, me: &Process, snapshot: &mut Snapshot, xmins: Xmins) -> f64 {
        let array = &me.server.proc_array;
        let reads_xmins = xmins != Xmins::Skip && array.form != Form::Dense;
        snapshot.xmax = if array.keeps_latest_completed {
            me.load(array.latest_completed).await + 1
        } else {
            Box::pin(me.server.xids.next_under_lock(me)).await
        };
        let (mut global_xmin, mut xmins_set, mut xids_set) = (snapshot.xmax, 0u32, 0u32);
        snapshot.xmin = array.oldest_open.unwrap_or(snapshot.xmax);
        snapshot.running.clear();
        snapshot.running_subxids.clear();
        snapshot.overflowed = false;
        if self.is_waived {
            Box::pin(me.stop_clock()).await;
        }
        let mut scan = me.scan().await;
        for entry in &array.entries {
            if array.form != Form::Dense {
                scan.load(entry.vacuum_flags).await;
            }
            if reads_xmins {
                match scan.load(entry.xmin).await {
                    NO_XID => {}
                    xmin => (global_xmin, xmins_set) = (global_xmin.min(xmin), xmins_set + 1),
                }
            }
            let xid = scan.load(entry.xid).await;
            xids_set += u32::from(xid != NO_XID);
            // Only the oldest loop goes on to the subxids of a backend with no xid.
            if xid >= snapshot.xmax || (xid == NO_XID && array.form != Form::Pgproc) {
                continue;
            }
            if xid != NO_XID {
                snapshot.xmin = snapshot.xmin.min(xid);
                snapshot.running.push(xid);
            }
            let state = if snapshot.overflowed { 0 } else { scan.load(entry.subxid_state).await };
            snapshot.overflowed |= state & OVERFLOWED != 0;
            if state != 0 && !snapshot.overflowed {
                scan.load(entry.subxid_line).await;
                for &subxid in entry.subxids.borrow().iter().take(state as usize) {
                    snapshot.running_subxids.push(subxid);
                }
            }
        }
        scan.pass_quiet_lines(array.idle_lines);
        let share = match (array.form, xmins) {
            (Form::Dense, _) => DENSE_SHARE,
            (_, Xmins::Reduce) => 1.0,
            (_, Xmins::Copy) => 1.0 - XMIN_SHARE / 2.0,
            (_, Xmins::Skip) => 1.0 - XMIN_SHARE,
        };
        let compared = xids_set + if xmins == Xmins::Reduce { xmins_set } else { 0 };
        scan.finish(
            array.connections() as f64 * self.entry_cycles * share
                + f64::from(compared) * self.xid_cycles,
        );
        if self.is_waived {
            me.restart_clock();
        }
        if reads_xmins {
            snapshot.global_xmin = global_xmin.min(snapshot.xmin);
        }
        let second_pass = array.connections() as f64 * self.entry_cycles * XMIN_SHARE
            + f64::from(xmins_set) * self.xid_cycles;
        if xmins == Xmins::Copy { second_pass } else { 0.0 }
    }
}
