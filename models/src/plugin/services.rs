//! What the rest of the server offers to an outside algorithm.

use pgcurve_sim::{Access, Computer, LINE_BYTES};

use super::{LwLock, Process, Setting, Setup, Snapshot, Status, Xid};
use crate::snapshot::{self, Scanner, Xmins};
use crate::xids::first_xid_of_run;

impl Setup<'_> {
    /// The computer, on which to allocate shared variables.
    pub fn computer(&self) -> &Computer {
        self.computer
    }

    /// Processes are numbered from 0 up to, but not including, this.
    pub fn processes(&self) -> usize {
        self.processes
    }

    /// The first xid that the run gives out.
    pub fn first_xid(&self) -> Xid {
        first_xid_of_run(self)
    }

    /// Whether a switch is on.
    pub fn is_on(&self, setting: &Setting) -> bool {
        self.settings.on(setting)
    }

    /// The value of a numeric setting. Memory comes in pages, and a duration in seconds.
    pub fn number(&self, setting: &Setting) -> f64 {
        self.settings.number(setting)
    }
}

impl Process {
    /// Its number.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Makes an LWLock with a line to itself. `locks.csv` counts it under this name.
    pub fn new_lwlock(&self, name: &'static str) -> LwLock {
        self.server.lwlocks.at(
            self.computer(),
            self.computer().allocate(2 * LINE_BYTES, LINE_BYTES),
            name,
        )
    }

    /// `ProcArrayLock`. Unless the algorithm ends transactions itself, none ends while it is held.
    pub fn proc_array_lock(&self) -> &LwLock {
        &self.server.proc_array.lock
    }

    /// Fills a snapshot by the release's loop over the process array, under that lock.
    pub async fn scan_process_array(&self, snapshot: &mut Snapshot) {
        let scanner: &Scanner = &self.server.scanner;
        scanner.scan(self, snapshot, Xmins::Reduce).await;
    }

    /// Reads the next xid that will be given out.
    pub fn next_xid(&self) -> Access<'_> {
        self.load(self.server.proc_array.next_xid)
    }

    /// Keeps what ended from `xmin` on from being pruned, unless an older snapshot already does.
    pub async fn advertise_xmin(&self, xmin: Xid) {
        snapshot::advertise_xmin(self, xmin).await;
    }

    /// The least of `bound` and of every xid and xmin in the process array. It takes no lock.
    pub async fn oldest_advertised(&self, bound: Xid) -> Xid {
        self.server.proc_array.oldest_advertised(self, bound).await
    }

    /// The snapshot being taken shows this moment. One that lists the running xids need not say so.
    pub fn declare_snapshot(&self) {
        self.observe(|check| check.snapshot_declared());
    }

    /// The xid and its subxids count as over in every snapshot from this moment on.
    pub fn declare_ended(&self, xid: Xid) {
        self.observe(|check| check.ended(xid));
    }

    /// The xid has its status from this moment on.
    pub fn declare_status_set(&self, xid: Xid, status: Status) {
        self.observe(|check| check.status_set(xid, status));
    }

    /// The xid was found to have this status at this moment.
    pub fn declare_status_read(&self, xid: Xid, status: Status) {
        self.observe(|check| check.status_read(xid, status));
    }
}
