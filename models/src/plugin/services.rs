//! What the rest of the server offers to an outside algorithm.

use pgcurve_sim::{Access, LINE_BYTES};

use super::{LwLock, Process, Snapshot, Status, Xid};
use crate::base::mechanism::LockInfo;
use crate::server::Server;
use crate::xact::clog::StatusEvent;
use crate::xact::snapshot::Completion;
use crate::xact::snapshot::SnapshotEvent;
use crate::xact::snapshot::scan::Xmins;

impl Process {
    fn server(&self) -> &Server {
        self.services.downcast_ref().expect("a process belongs to a server")
    }

    /// Makes an LWLock with a line to itself. `locks.csv` counts it under this name.
    pub fn new_lwlock(&self, name: &'static str) -> LwLock {
        let place = self.computer().allocate(2 * LINE_BYTES, LINE_BYTES);
        self.server().lwlocks.at(place, &LockInfo::undeclared(name))
    }

    /// `ProcArrayLock`. Unless the algorithm ends transactions itself, none ends while it is held.
    pub fn proc_array_lock(&self) -> &LwLock {
        &self.server().database.proc_array.lock
    }

    /// Fills a snapshot by the release's loop over the process array, under that lock.
    pub async fn scan_process_array(&self, snapshot: &mut Snapshot) {
        self.server().scanner.scan(self, snapshot, Xmins::Reduce).await;
    }

    /// Reads the next xid that will be given out.
    pub fn next_xid(&self) -> Access<'_> {
        self.load(self.server().database.proc_array.next_xid)
    }

    /// Keeps what ended from `xmin` on from being pruned, unless an older snapshot already does.
    pub async fn advertise_xmin(&self, xmin: Xid) {
        self.server().scanner.advertise_xmin(self, xmin).await;
    }

    /// The least of `bound` and of every xid and xmin in the process array. It takes no lock.
    pub async fn oldest_advertised(&self, bound: Xid) -> Xid {
        self.server().database.proc_array.oldest_advertised(self, bound).await
    }

    /// The snapshot being taken shows this moment. One that lists the running xids need not say so.
    pub fn declare_snapshot(&self) {
        self.observe(|| SnapshotEvent::Declared);
    }

    /// The xid and its subxids count as over in every snapshot from this moment on.
    pub fn declare_ended(&self, xid: Xid) {
        self.observe(|| Completion::Ended(xid));
    }

    /// The xid has its status from this moment on.
    pub fn declare_status_set(&self, xid: Xid, status: Status) {
        self.observe(|| StatusEvent::Set(xid, status));
    }

    /// The xid was found to have this status at this moment.
    pub fn declare_status_read(&self, xid: Xid, status: Status) {
        self.observe(|| StatusEvent::Read(xid, status));
    }
}
