//! The process array: who is running which transaction, in each of its three layouts.

use std::cell::{Cell, RefCell};

use pgcurve_sim::{Column, Computer, LINE_BYTES, Scan, Word};

use crate::base::ids::Mode::Shared;
use crate::base::ids::{NO_XID, Xid};
use crate::base::mechanism::{Condition, LockInfo, Mechanism};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, cost, settings};
use crate::process::Process;
use crate::process::pgproc::{Field, Proc, Procs};
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};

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
    LATEST_COMPLETED_XID = Setting::switch(
        "latest_completed_xid",
        "A snapshot's xmax follows the last xid that ended, so it needs no XidGenLock.",
    );
    SEARCH_CYCLES = cost!(search_cycles = 6.0 in 2.0..=15.0,
        "Cycles for each backend in a search of the process array for one xid, or for the oldest.",
        Derived("a load and two comparisons"));
}

pub(super) static PROC_ARRAY_LOCK: LockInfo = LockInfo::new("ProcArrayLock", "ProcArray")
    .guarding("the lock on the process array")
    .in_main_array(4)
    .grouped("IPC:ProcarrayGroupUpdate");
static XID_GEN_LOCK: LockInfo =
    LockInfo::new("XidGenLock", "XidGen").guarding("the handing out of xids").in_main_array(3);

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Snapshots", SETTINGS)
    .history(&[
        ("2007-09-08", &LATEST_COMPLETED_XID, "on"),
        ("2011-11-25", &PGXACT, "on"),
        ("2020-08-14", &DENSE_XIDS, "on"),
    ])
    .locks(&[&PROC_ARRAY_LOCK, &XID_GEN_LOCK])
    .reconstructions(&[Condition::IsNot(&PGXACT_STRIDE, "12")])
    .overridden(&[(&PGXACT, &DENSE_XIDS), (&PGXACT_STRIDE, &DENSE_XIDS)]);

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
    /// The cache's first line, and what the cache holds.
    pub subxid_line: Word,
    pub subxids: RefCell<Vec<Xid>>,
    /// What a group's leader needs: the transaction's highest xid.
    pub(super) latest_xid: Cell<Xid>,
}

pub(crate) const SUBXID_CACHE_SIZE: u64 = 64;
const XID_FIELD: &str = "ProcArray.xid";
const SUBXID_STATE_FIELD: &str = "ProcArray.nxids";

/// The dense form's xids and subxid states, which are also those of the entries.
pub(super) struct Columns {
    pub xids: Column,
    pub subxid_states: Column,
}

/// A bit of `subxid_state`, above the count.
pub(crate) const OVERFLOWED: u64 = 1 << 16;

pub(crate) struct ProcArray {
    pub lock: LwLock,
    /// Guards `next_xid`.
    pub xid_gen_lock: LwLock,
    pub form: Form,
    pub entries: Vec<Entry>,
    columns: Option<Columns>,
    /// Connections that never run a query, and the lines that a scan reads for their sake.
    pub idle: u64,
    pub idle_lines: u64,
    /// The xid of a long transaction, whose backend does nothing more.
    pub oldest_open: Option<Xid>,
    /// The horizon that such a transaction holds, even if it has only a snapshot.
    pub held_horizon: Option<Xid>,
    /// It has more subxids than it can advertise.
    pub always_overflows: bool,
    pub latest_completed: Word,
    pub next_xid: Word,
    pub completion_count: Word,
    pub keeps_latest_completed: bool,
    pub subxid_cache_size: u64,
    pub(super) search_cycles: f64,
}

impl ProcArray {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &Procs) -> ProcArray {
        let procs = &procs.all;
        let (computer, settings) = (setup.computer, setup.settings);
        let form = match (settings.on(&DENSE_XIDS), settings.on(&PGXACT)) {
            (true, _) => Form::Dense,
            (false, true) => Form::Pgxact,
            (false, false) => Form::Pgproc,
        };
        // Where there are no PGXACTs, their stride must not move anything else.
        let stride = if form == Form::Pgxact { settings.whole(&PGXACT_STRIDE) } else { 12 };
        let array_of = |bytes: u64| {
            let array = setup.allocate(bytes * procs.len() as u64);
            move |number: usize| array.at(bytes * number as u64)
        };
        let (pgxacts, xids, states, flags) =
            (array_of(stride), array_of(4), array_of(2), array_of(1));
        let backends = setup.roster.backends();
        let columns = (form == Form::Dense).then(|| Columns {
            xids: computer.column(xids(0), 4, backends, XID_FIELD),
            subxid_states: computer.column(states(0), 2, backends, SUBXID_STATE_FIELD),
        });
        let entry = |(number, proc): (usize, &Proc)| {
            let (own, pgxact) = (|field: Field| proc.place_of(field), pgxacts(number));
            let [xid, xmin, vacuum_flags, subxid_state] = match form {
                Form::Pgproc => {
                    [Field::Xid, Field::Xmin, Field::VacuumFlags, Field::SubxidState].map(own)
                }
                Form::Pgxact => [pgxact, pgxact.at(4), pgxact.at(8), pgxact.at(11)],
                Form::Dense => [xids(number), own(Field::Xmin), flags(number), states(number)],
            };
            let columns = columns.as_ref();
            Entry {
                xid: columns.map_or_else(|| computer.word(xid, XID_FIELD), |c| c.xids.word(number)),
                xmin: computer.word(xmin, "ProcArray.xmin"),
                vacuum_flags: computer.word(vacuum_flags, "ProcArray.vacuumFlags"),
                subxid_state: columns.map_or_else(
                    || computer.word(subxid_state, SUBXID_STATE_FIELD),
                    |columns| columns.subxid_states.word(number),
                ),
                local_xid: computer.word(own(Field::LocalXid), "PGPROC.lxid"),
                subxid_line: computer.word(own(Field::Subxids), "PGPROC.subxids"),
                subxids: RefCell::default(),
                latest_xid: Cell::new(NO_XID),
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
        let next_xid = computer.word(variables.at(8), "nextXid");
        computer.poke(next_xid, setup.first_xid());
        computer.poke(latest_completed, setup.first_xid() - 1);
        let long = setup.long_transaction;
        let held_horizon = long.map(|long| setup.first_xid() - long.age);
        ProcArray {
            lock: lwlocks.main(&PROC_ARRAY_LOCK),
            xid_gen_lock: lwlocks.main(&XID_GEN_LOCK),
            form,
            entries: procs[..backends].iter().enumerate().map(entry).collect(),
            columns,
            idle: setup.idle,
            idle_lines: (setup.idle * bytes_read_for_each).div_ceil(LINE_BYTES),
            oldest_open: held_horizon.filter(|_| long.is_some_and(|long| long.has_xid)),
            held_horizon,
            always_overflows: long.is_some_and(|long| long.subxids > SUBXID_CACHE_SIZE),
            latest_completed,
            next_xid,
            completion_count: computer.word(variables.at(44), "xactCompletionCount"),
            keeps_latest_completed: settings.on(&LATEST_COMPLETED_XID),
            subxid_cache_size: setup.size(SUBXID_CACHE_SIZE, 2),
            search_cycles: settings.number(&SEARCH_CYCLES),
        }
    }

    pub fn connections(&self) -> u64 {
        self.entries.len() as u64 + self.idle
    }

    pub fn entry(&self, me: &Process) -> &Entry {
        &self.entries[me.number]
    }

    /// The columns, if this scan may pass over them whole. Subxids need the loop over the entries.
    pub(super) fn columns_for(&self, me: &Process, scan: &Scan) -> Option<&Columns> {
        let are_all_zero = |states: &[u64]| states.iter().fold(0, |all, state| all | state) == 0;
        self.columns.as_ref().filter(|columns| {
            scan.takes_shortcuts()
                && me.computer().peek_column(&columns.subxid_states, are_all_zero)
        })
    }

    /// Adds a subxid to the backend's cache: the entry first, and then the count.
    pub async fn advertise_subxid(&self, me: &Process, subxid: Xid) {
        let entry = self.entry(me);
        let state = me.load(entry.subxid_state).await;
        if state & !OVERFLOWED == self.subxid_cache_size {
            me.store(entry.subxid_state, state | OVERFLOWED).await;
            return;
        }
        me.store(entry.subxid_line, subxid).await;
        entry.subxids.borrow_mut().push(subxid);
        me.store(entry.subxid_state, state + 1).await;
    }

    /// `ReadNewTransactionId`, which gave the oldest snapshots their xmax.
    pub async fn next_xid_under_lock(&self, me: &Process) -> Xid {
        self.xid_gen_lock.acquire(me, Shared).await;
        let next = me.load(self.next_xid).await;
        self.xid_gen_lock.release(me, Shared).await;
        next
    }

    /// The least of `horizon` and of every xid and xmin. It takes no lock.
    pub async fn oldest_advertised(&self, me: &Process, mut horizon: Xid) -> Xid {
        let mut scan = me.scan().await;
        for word in self.entries.iter().flat_map(|entry| [entry.xid, entry.xmin]) {
            match scan.load(word).await {
                NO_XID => {}
                xid => horizon = horizon.min(xid),
            }
        }
        scan.pass_quiet_lines(self.idle);
        scan.finish(self.connections() as f64 * self.search_cycles);
        self.held_horizon.unwrap_or(horizon)
    }

    /// The oldest xid that anyone runs or can see, read from outside the simulation.
    pub fn peek_horizon(&self, computer: &Computer) -> Xid {
        let advertised = self.entries.iter().flat_map(|entry| [entry.xid, entry.xmin]);
        let xids = advertised.map(|word| computer.peek(word)).filter(|&xid| xid != NO_XID);
        xids.fold(computer.peek(self.next_xid), Xid::min)
    }
}
