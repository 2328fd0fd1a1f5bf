//! Snapshots, and the interface of the algorithms that take them.

pub(crate) mod cached;
pub(crate) mod csn;
pub(crate) mod reused;
pub(crate) mod scan;
pub(crate) mod scanned;
mod xid_list;

use std::rc::Rc;

pub use xid_list::XidList;

use crate::base::ids::Xid;
use crate::base::step::Step;
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::LwLocks;
use crate::xact::subtrans::{CSN_SNAPSHOTS, Subtrans};

use reused::SNAPSHOT_REUSE;
use scan::{CACHED_SNAPSHOT, Scanner};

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

    /// `TransactionIdIsInProgress`: whether an xid has yet to end. By default the process array tells.
    fn is_in_progress<'a>(&'a self, _: &'a Process, _: Xid) -> Option<Step<'a, bool>> {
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

/// For the checker.
pub(crate) enum Completion {
    /// The xid and its remaining subxids count as over from now on.
    Ended(Xid),
    Counted,
}

/// For the checker.
pub(crate) enum SnapshotEvent {
    Wanted,
    /// The snapshot being taken shows this moment.
    Declared,
    Taken(Snapshot),
    /// An algorithm whose snapshots list nothing has said whether an xid counts as running.
    Asked(Xid, bool),
    Dropped,
    HorizonComputed(Xid),
}

/// The built-in algorithm that the settings choose.
pub(crate) fn built_in(
    setup: &Setup,
    lwlocks: &LwLocks,
    scanner: Rc<Scanner>,
    subtrans: &Rc<Subtrans>,
) -> Rc<dyn SnapshotAlgorithm> {
    if setup.settings.on(&CSN_SNAPSHOTS) {
        Rc::new(csn::Csn::new(setup, lwlocks, scanner, subtrans.clone()))
    } else if setup.settings.on(&CACHED_SNAPSHOT) {
        Rc::new(cached::Cached::new(setup, scanner))
    } else if setup.settings.on(&SNAPSHOT_REUSE) {
        Rc::new(reused::Reused(scanner))
    } else {
        Rc::new(scanned::Scanned::new(setup, scanner))
    }
}
