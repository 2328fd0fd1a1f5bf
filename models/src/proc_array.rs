//! The process array: who is running which transaction, in each of its three layouts.

use pgcurve_sim::{LINE_BYTES, Word};

use crate::lwlock::{LwLock, LwLocks, MainLock};
use crate::process::{Proc, Process};
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shmem::Setup;

settings! {
    PGXACT = Setting::switch(
        "pgxact",
        "The fields that a snapshot reads lie in an array of their own, not in PGPROC.",
    );
    PGXACT_STRIDE = Setting::new(
        "pgxact_stride",
        Whole(12, 4096),
        "12",
        "Bytes from one PGXACT to the next. 64 or 128 gives each its own cache line.",
    );
    DENSE_XIDS = Setting::switch(
        "dense_xids",
        "Snapshots read one dense array of xids, and no other backend's xmin. Overrides `pgxact`.",
    );
}

/// A transaction id. It is 64 bits wide here, so it never wraps around.
pub(crate) type Xid = u64;
pub(crate) const NO_XID: Xid = 0;
pub(crate) const FIRST_XID: Xid = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Pgproc,
    Pgxact,
    Dense,
}

/// What one backend advertises.
pub(crate) struct Entry {
    pub xid: Word,
    pub xmin: Word,
    pub vacuum_flags: Word,
    /// The number of cached subxids, and whether more did not fit.
    pub subxid_state: Word,
    pub local_xid: Word,
}

pub(crate) struct ProcArray {
    pub lock: LwLock,
    pub form: Form,
    pub entries: Vec<Entry>,
    /// Connections that never run a query, and the lines that a scan reads for their sake.
    idle: u64,
    pub idle_lines: u64,
    pub latest_completed: Word,
}

impl ProcArray {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &[Proc]) -> ProcArray {
        let (computer, settings) = (setup.computer, setup.settings);
        let form = match (settings.on(&DENSE_XIDS), settings.on(&PGXACT)) {
            (true, _) => Form::Dense,
            (false, true) => Form::Pgxact,
            (false, false) => Form::Pgproc,
        };
        let stride = settings.whole(&PGXACT_STRIDE);
        let array_of = |bytes: u64| {
            let array = setup.allocate(bytes * procs.len() as u64);
            move |number: usize| array.at(bytes * number as u64)
        };
        let (pgxacts, xids, states, flags) =
            (array_of(stride), array_of(4), array_of(2), array_of(1));
        let entry = |(number, proc): (usize, &Proc)| {
            let (own, pgxact) = (|offset: u64| proc.place.at(offset), pgxacts(number));
            let [xid, xmin, vacuum_flags, subxid_state] = match form {
                Form::Pgproc => [own(32), own(36), own(57), own(392)],
                Form::Pgxact => [pgxact, pgxact.at(4), pgxact.at(8), pgxact.at(11)],
                Form::Dense => [xids(number), own(36), flags(number), states(number)],
            };
            Entry {
                xid: computer.word(xid, "ProcArray.xid"),
                xmin: computer.word(xmin, "ProcArray.xmin"),
                vacuum_flags: computer.word(vacuum_flags, "ProcArray.vacuumFlags"),
                subxid_state: computer.word(subxid_state, "ProcArray.nxids"),
                local_xid: computer.word(own(28), "PGPROC.lxid"),
            }
        };
        // A pointer or a slot number leads to each record, except in the dense array.
        let bytes_read_for_each = match form {
            Form::Pgproc => 8 + 2 * LINE_BYTES,
            Form::Pgxact => 4 + stride.min(LINE_BYTES),
            Form::Dense => 4,
        };
        let variables = setup.allocate(LINE_BYTES);
        let latest_completed = computer.word(variables.at(36), "latestCompletedXid");
        computer.poke(latest_completed, FIRST_XID - 1);
        ProcArray {
            lock: lwlocks.main(computer, MainLock::ProcArray, "ProcArrayLock"),
            form,
            entries: procs.iter().enumerate().map(entry).collect(),
            idle: setup.idle,
            idle_lines: (setup.idle * bytes_read_for_each).div_ceil(LINE_BYTES),
            latest_completed,
        }
    }

    pub fn connections(&self) -> u64 {
        self.entries.len() as u64 + self.idle
    }

    pub fn entry(&self, me: &Process) -> &Entry {
        &self.entries[me.number]
    }

    /// `ProcArrayEndTransaction` for a transaction with no xid, which needs no lock.
    pub async fn end_without_xid(&self, me: &Process) {
        let entry = self.entry(me);
        me.store(entry.local_xid, 0).await;
        me.store(entry.xmin, NO_XID).await;
    }
}
