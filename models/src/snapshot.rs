//! Snapshots, and the interface of the algorithms that take them.

mod cached;
mod reused;
mod scan;
mod scanned;
mod xid_list;

use crate::check::Bug;
use crate::lwlock::Mode;
use crate::plugin::{self, Algorithm, Step};
use crate::proc_array::{NO_XID, Xid};
use crate::process::Process;
use crate::settings::Setting;
use crate::shmem::Setup;
use cached::CACHED_SNAPSHOT;
pub(crate) use reused::SNAPSHOT_REUSE;
pub(crate) use scan::{Scanner, Xmins};
pub use xid_list::XidList;

pub(crate) static SETTINGS: &[&[&Setting]] =
    &[scan::SETTINGS, scanned::SETTINGS, cached::SETTINGS, reused::SETTINGS];

/// Which transactions were running at one instant. A backend reuses one for all its snapshots.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Every xid below this had ended.
    pub xmin: Xid,
    /// No xid from this one up had ended.
    pub xmax: Xid,
    /// The xids between those two that had not ended, for an algorithm that lists them.
    pub running: XidList,
    /// Their subxids.
    pub running_subxids: XidList,
    /// Some subxids are not listed, and pg_subtrans must be asked for their parents.
    pub overflowed: bool,
    /// `RecentGlobalXmin`: no snapshot in use needs what ended before this.
    pub(crate) global_xmin: Xid,
    /// How many snapshots this backend has taken.
    pub(crate) serial: u64,
    /// The algorithm's own, such as a count of commits.
    pub token: u64,
}

impl Snapshot {
    pub(crate) fn xids_listed(&self) -> usize {
        self.running.iter().len() + self.running_subxids.iter().len()
    }

    /// Whether an xid counts as running. After an overflow, only a top-level xid can be asked.
    pub(crate) fn counts_as_running(&self, xid: Xid) -> bool {
        xid >= self.xmax
            || xid >= self.xmin
                && (self.running.contains(xid) || self.running_subxids.contains(xid))
    }
}

/// `GetSnapshotData`.
pub trait SnapshotAlgorithm {
    /// Fills `snapshot`, which still holds the backend's last one, and advertises its xmin.
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a>;

    /// Whether an xid from `xmin` up to `xmax` counts as running. By default the lists tell.
    fn is_running<'a>(&'a self, _: &'a Process, _: &'a Snapshot, _: Xid) -> Option<Step<'a, bool>> {
        None
    }

    /// Ends an xid and its subxids, or one aborted subxid, once CLOG has their status. It must
    /// call [`Process::declare_ended`]. The backend then leaves the process array with no lock.
    /// By default it leaves under ProcArrayLock, which is the end.
    fn end<'a>(&'a self, _: &'a Process, _: &'a [Xid]) -> Option<Step<'a>> {
        None
    }

    /// An xid below every running one, and below the xmin of every snapshot in use or to come.
    /// By default it is the oldest in the process array, under ProcArrayLock.
    fn horizon<'a>(&'a self, _: &'a Process) -> Option<Step<'a, Xid>> {
        None
    }

    /// Called under the exclusive ProcArrayLock whenever an xid ends.
    fn xid_ended<'a>(&'a self, _: &'a Process) -> Option<Step<'a>> {
        None
    }
}

pub(crate) fn algorithm(setup: &Setup) -> Box<dyn SnapshotAlgorithm> {
    let plugged = plugin::chosen(setup, |algorithm| match algorithm {
        Algorithm::Snapshots(build) => Some(build(setup)),
        _ => None,
    });
    if let Some(plugged) = plugged {
        plugged
    } else if setup.settings.on(&CACHED_SNAPSHOT) {
        Box::new(cached::Cached::new(setup))
    } else if setup.settings.on(&SNAPSHOT_REUSE) {
        Box::new(reused::Reused)
    } else {
        Box::new(scanned::Scanned::new(setup))
    }
}

/// Keeps what the snapshot can see from being pruned, unless an older snapshot already does.
pub(crate) async fn advertise_xmin(me: &Process, xmin: Xid) {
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
