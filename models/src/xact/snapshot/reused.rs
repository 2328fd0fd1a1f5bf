//! `GetSnapshotData` from 14: a backend keeps its last snapshot for as long as no xid has ended.

use std::rc::Rc;

use super::scan::{Scanner, Xmins};
use super::{Snapshot, SnapshotAlgorithm};
use crate::base::ids::Mode::Shared;
use crate::base::mechanism::Mechanism;
use crate::base::settings::{Setting, settings};
use crate::base::step::Step;
use crate::process::Process;

settings! {
    SNAPSHOT_REUSE = Setting::switch(
        "snapshot_reuse",
        "A backend skips the scan if no xid has ended since its last snapshot.",
    );
}

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Snapshots", SETTINGS).history(&[("2020-08-18", &SNAPSHOT_REUSE, "on")]);

pub(super) struct Reused(pub Rc<Scanner>);

impl SnapshotAlgorithm for Reused {
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            let scanner = &*self.0;
            let array = &scanner.array;
            array.lock.acquire(me, Shared).await;
            let count = me.load(array.completion_count).await;
            if snapshot.serial == 0 || snapshot.token != count {
                scanner.scan(me, snapshot, Xmins::Reduce).await;
                snapshot.token = count;
            }
            scanner.advertise_and_unlock(me, snapshot.xmin).await;
        })
    }
}
