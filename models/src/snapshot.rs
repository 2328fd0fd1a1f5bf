//! Snapshots, and the interface of the algorithms that take them.

mod scan;
mod scanned;

use std::pin::Pin;

use crate::proc_array::{NO_XID, Xid};
use crate::process::Process;
use crate::settings::Setting;
use crate::shmem::Setup;

pub(crate) static SETTINGS: &[&[&Setting]] = &[scan::SETTINGS, scanned::SETTINGS];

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
    /// `RecentGlobalXmin`: no snapshot in use needs what ended before this.
    pub global_xmin: Xid,
    /// How many snapshots this backend has taken.
    pub serial: u64,
}

/// `GetSnapshotData`.
pub(crate) trait SnapshotAlgorithm {
    /// Fills `snapshot`, which still holds the backend's last one, and advertises its xmin.
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a>;
}

pub(crate) fn algorithm(setup: &Setup) -> Box<dyn SnapshotAlgorithm> {
    Box::new(scanned::Scanned::new(setup))
}

/// Keeps what the snapshot can see from being pruned, unless an older snapshot already does.
async fn advertise_xmin(me: &Process, xmin: Xid) {
    let own = me.server.proc_array.entry(me).xmin;
    if me.load(own).await == NO_XID {
        me.store(own, xmin).await;
    }
}
