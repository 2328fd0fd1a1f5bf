//! `GetSnapshotData` from 14: a backend keeps its last snapshot for as long as no xid has ended.

use super::{Snapshot, SnapshotAlgorithm, Step, advertise_and_unlock};
use crate::lwlock::Mode::Shared;
use crate::process::Process;
use crate::settings::{Setting, settings};

settings! {
    SNAPSHOT_REUSE = Setting::switch(
        "snapshot_reuse",
        "A backend skips the scan if no xid has ended since its last snapshot.",
    );
}

pub(super) struct Reused;

impl SnapshotAlgorithm for Reused {
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            let array = &me.server.proc_array;
            array.lock.acquire(me, Shared).await;
            let count = me.load(array.completion_count).await;
            if snapshot.serial == 0 || snapshot.token != count {
                me.scan_process_array(snapshot).await;
                snapshot.token = count;
            }
            advertise_and_unlock(me, snapshot.xmin).await;
        })
    }
}
