//! The loop over the process array. The caller holds ProcArrayLock.

use std::cell::RefCell;
use std::rc::Rc;

use pgcurve_sim::Scan;

use super::{Snapshot, XidList};

use crate::base::bugs::Bug;
use crate::base::ids::Mode::Shared;
use crate::base::ids::{NO_XID, Xid};
use crate::base::mechanism::{Change, Mechanism, Remedy, Suspect};
use crate::base::settings::{Setting, Settings, cost, settings};
use crate::process::Process;
use crate::xact::proc_array::{Columns, Form, OVERFLOWED, ProcArray};

settings! {
    CACHED_SNAPSHOT = Setting::switch(
        "cached_snapshot",
        "Backends copy one snapshot from shared memory until an xid ends. A reconstruction; it \
         overrides `snapshot_reuse`.",
    );
    SCAN_CYCLES = Setting::counted(
        "scan_cycles",
        "Cycles for each backend in a snapshot's loop.",
    );
    SCAN_XID_CYCLES = cost!(scan_xid_cycles = 5.0 in 2.0..=12.0,
        "What each xid or xmin that is set adds to that, beside a mispredicted branch.",
        Derived("two comparisons and a store"));
    SCAN_XMIN_SHARE = cost!(scan_xmin_share = 0.3333333333333333 in 0.15..=0.5,
        "The share of `scan_cycles` that goes to testing and comparing one xmin.",
        Assumed("from the loop's instructions"));
    SCAN_XMIN_COPY_SHARE = cost!(scan_xmin_copy_share = 0.5 in 0.2..=0.9,
        "What copying an xmin costs, where testing and comparing it is 1.",
        Assumed(""));
    SCAN_DENSE_SHARE = Setting::counted(
        "scan_dense_share",
        "The share of `scan_cycles` that is left in the dense loop: a load, a test and a branch.",
    );
}

/// For [`crate::Settings::waive`]: a snapshot's loop over the process array.
pub const SNAPSHOT_SCAN: &str = "GetSnapshotData";

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Snapshots", SETTINGS)
    // It lies under ProcArrayLock, and as the narrower cause it goes before that lock.
    .suspects(&[Suspect::contention(
        SNAPSHOT_SCAN,
        Remedy::new(
            "the snapshot scan of the process array (GetSnapshotData)",
            &[Change::Waive(SNAPSHOT_SCAN)],
        ),
    )]);

/// What the loop does with the other backends' xmins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Xmins {
    Reduce,
    /// They are reduced after the lock is released.
    Copy,
    Skip,
}

pub(crate) struct Scanner {
    pub array: Rc<ProcArray>,
    is_waived: bool,
    /// Other backends may copy its snapshots.
    is_shared: bool,
    entry_cycles: f64,
    xid_cycles: f64,
    xmin_share: f64,
    xmin_copy_share: f64,
    dense_share: f64,
    /// Snapshots that are taken between the same two commits list the same xids.
    latest_list: RefCell<XidList>,
}

impl Scanner {
    pub fn new(settings: &Settings, array: Rc<ProcArray>) -> Scanner {
        let share = |setting: &Setting| settings.number(setting).min(1.0);
        Scanner {
            array,
            is_waived: settings.waived.contains(SNAPSHOT_SCAN),
            is_shared: settings.on(&CACHED_SNAPSHOT),
            entry_cycles: settings.number(&SCAN_CYCLES),
            xid_cycles: settings.number(&SCAN_XID_CYCLES),
            xmin_share: share(&SCAN_XMIN_SHARE),
            xmin_copy_share: share(&SCAN_XMIN_COPY_SHARE),
            dense_share: share(&SCAN_DENSE_SHARE),
            latest_list: RefCell::default(),
        }
    }

    /// Builds a snapshot. It lists the backend's own xid too, but its subxids only for others to copy.
    /// Returns the cycles of work that are left for after the lock.
    pub async fn scan(&self, me: &Process, snapshot: &mut Snapshot, xmins: Xmins) -> f64 {
        let array = &*self.array;
        let reads_xmins = xmins != Xmins::Skip && array.form != Form::Dense;
        snapshot.xmax = if array.keeps_latest_completed {
            me.load(array.latest_completed).await + 1
        } else {
            Box::pin(array.next_xid_under_lock(me)).await
        };
        let (mut global_xmin, mut xmins_set, mut xids_set) = (snapshot.xmax, 0u32, 0u32);
        snapshot.xmin = array.oldest_open.unwrap_or(snapshot.xmax);
        snapshot.running.clear();
        snapshot.running_subxids.clear();
        snapshot.overflowed = array.always_overflows;
        if self.is_waived {
            Box::pin(me.stop_clock()).await;
        }
        let mut scan = me.scan().await;
        let mut entries = &array.entries[..];
        if let Some(columns) = array.columns_for(me, &scan) {
            (xids_set, entries) = (list_at_once(me, &mut scan, columns, snapshot), &[]);
            snapshot.running.share_through(&mut self.latest_list.borrow_mut());
        }
        for entry in entries {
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
            if !self.is_shared && std::ptr::eq(entry, array.entry(me)) {
                continue;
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
            (Form::Dense, _) => self.dense_share,
            (_, Xmins::Reduce) => 1.0,
            (_, Xmins::Copy) => 1.0 - self.xmin_share * (1.0 - self.xmin_copy_share),
            (_, Xmins::Skip) => 1.0 - self.xmin_share,
        };
        let compared = xids_set + if xmins == Xmins::Reduce { xmins_set } else { 0 };
        let xid_cycles = self.xid_cycles + me.branch_miss_cycles();
        scan.finish(
            array.connections() as f64 * self.entry_cycles * share
                + f64::from(compared) * xid_cycles,
        );
        if self.is_waived {
            me.restart_clock();
        }
        if reads_xmins {
            snapshot.global_xmin = array.held_horizon.unwrap_or(global_xmin.min(snapshot.xmin));
        }
        let second_pass = array.connections() as f64 * self.entry_cycles * self.xmin_share
            + f64::from(xmins_set) * xid_cycles;
        if xmins == Xmins::Copy { second_pass } else { 0.0 }
    }

    /// Keeps what a snapshot can see from being pruned, unless an older snapshot already does.
    pub async fn advertise_xmin(&self, me: &Process, xmin: Xid) {
        let own = self.array.entry(me).xmin;
        if me.load(own).await == NO_XID {
            me.store(own, xmin).await;
        }
    }

    /// The end of every algorithm's hold of ProcArrayLock.
    pub async fn advertise_and_unlock(&self, me: &Process, xmin: Xid) {
        if !me.has(Bug::XminAfterUnlock) {
            self.advertise_xmin(me, xmin).await;
        }
        self.array.lock.release(me, Shared).await;
        if me.has(Bug::XminAfterUnlock) {
            self.advertise_xmin(me, xmin).await;
        }
    }
}

/// The loop over a dense array in which nobody has subxids. Returns how many xids are set.
fn list_at_once(me: &Process, scan: &mut Scan, columns: &Columns, snapshot: &mut Snapshot) -> u32 {
    let xmax = snapshot.xmax;
    let (count, set) = me.computer().peek_column(&columns.xids, |xids| {
        let (oldest, set) = snapshot.running.fill_below(xids, xmax);
        snapshot.xmin = snapshot.xmin.min(oldest);
        (xids.len(), set)
    });
    scan.pass(&columns.xids, count);
    scan.pass_where(&columns.subxid_states, count, &columns.xids, |xid| {
        xid != NO_XID && xid < xmax
    });
    set
}
