//! Snapshots, and the interface of the algorithms that take them.

mod cached;
mod reused;
mod scan;
mod scanned;

use std::pin::Pin;

use crate::check::Bug;
use crate::lwlock::Mode;
use crate::proc_array::{NO_XID, Xid};
use crate::process::Process;
use crate::settings::Setting;
use crate::shmem::Setup;
use cached::CACHED_SNAPSHOT;
pub(crate) use reused::SNAPSHOT_REUSE;

pub(crate) static SETTINGS: &[&[&Setting]] =
    &[scan::SETTINGS, scanned::SETTINGS, cached::SETTINGS, reused::SETTINGS];

/// The work of one call of an algorithm.
pub(crate) type Step<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// Which transactions were running at one instant. A backend reuses one for all its snapshots.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    /// Every xid below this had ended.
    pub xmin: Xid,
    /// No xid from this one up had ended.
    pub xmax: Xid,
    pub running: Vec<Xid>,
    pub running_subxids: Vec<Xid>,
    /// Some subxids are not listed, and pg_subtrans must be asked for their parents.
    pub overflowed: bool,
    /// `RecentGlobalXmin`: no snapshot in use needs what ended before this.
    pub global_xmin: Xid,
    /// How many snapshots this backend has taken.
    pub serial: u64,
    /// `xactCompletionCount` when it was built.
    pub completion_count: u64,
}

impl Snapshot {
    /// Whether an xid counts as running. After an overflow, only a top-level xid can be asked.
    pub fn counts_as_running(&self, xid: Xid) -> bool {
        xid >= self.xmax
            || xid >= self.xmin
                && (self.running.contains(&xid) || self.running_subxids.contains(&xid))
    }
}

/// `GetSnapshotData`.
pub(crate) trait SnapshotAlgorithm {
    /// Fills `snapshot`, which still holds the backend's last one, and advertises its xmin.
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a>;

    /// Called under the exclusive ProcArrayLock whenever an xid ends.
    fn xid_ended<'a>(&'a self, _: &'a Process) -> Option<Step<'a>> {
        None
    }
}

pub(crate) fn algorithm(setup: &Setup) -> Box<dyn SnapshotAlgorithm> {
    if setup.settings.on(&CACHED_SNAPSHOT) {
        Box::new(cached::Cached::new(setup))
    } else if setup.settings.on(&SNAPSHOT_REUSE) {
        Box::new(reused::Reused::new(setup))
    } else {
        Box::new(scanned::Scanned::new(setup))
    }
}

/// Keeps what the snapshot can see from being pruned, unless an older snapshot already does.
async fn advertise_xmin(me: &Process, xmin: Xid) {
    let own = me.server.proc_array.entry(me).xmin;
    if me.load(own).await == NO_XID {
        me.store(own, xmin).await;
    }
}

/// The end of every algorithm's hold of ProcArrayLock.
async fn advertise_and_unlock(me: &Process, xmin: Xid) {
    if !me.has(Bug::XminAfterUnlock) {
        advertise_xmin(me, xmin).await;
    }
    me.server.proc_array.lock.release(me, Mode::Shared).await;
    if me.has(Bug::XminAfterUnlock) {
        advertise_xmin(me, xmin).await;
    }
}
