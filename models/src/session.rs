//! A backend's life: messages, transactions and statements.

mod reading;

use std::rc::Rc;

use pgcurve_sim::Reason;

use crate::connection::{Connection, Draws};
use crate::lock_manager::{HeldLocks, LockMode, Tag};
use crate::proc_array::NO_XID;
use crate::process::Process;
use crate::settings::SettingKind::{Choice, Number};
use crate::settings::{Setting, Settings, settings};
use crate::snapshot::Snapshot;
use crate::ssi::Serializable;
use crate::workload::{Statement, Step, Transaction};

settings! {
    PROTOCOL = Setting::new(
        "protocol",
        Choice(&["simple", "extended", "prepared"]),
        "simple",
        "pgbench's `-M`.",
    );
    ISOLATION = Setting::new(
        "isolation",
        Choice(&["read-committed", "repeatable-read", "serializable"]),
        "read-committed",
        "The isolation level of every transaction.",
    );
    SSI = Setting::switch("ssi", "Serializable takes predicate locks. Without it, it is repeatable read.");
    XMIN_RESET = Setting::switch(
        "xmin_reset",
        "A backend clears its xmin whenever it holds no snapshot, not only at a transaction's end.",
    );
    BIND_SNAPSHOT = Setting::switch("bind_snapshot", "Binding a prepared statement takes a snapshot of its own.");
    HEAP_RELOCK = Setting::switch(
        "heap_relock",
        "An index scan locks the heap page once more, to look for further row versions.",
    );
    MESSAGE_US = Setting::new(
        "message_us",
        Number(0.0, 1e6),
        "0.7",
        "A backend's work on any round trip, on the reference core. Measured on release 15.",
    );
    EXTENDED_US = Setting::new(
        "extended_us",
        Number(0.0, 1e6),
        "5",
        "What the extended protocol adds to a statement, on the reference core. Measured on \
         release 15.",
    );
    CPU_FACTOR = Setting::new(
        "cpu_factor",
        Number(0.001, 1000.0),
        "1",
        "Scales the CPU time of every statement, for a release or a build that is faster or slower.",
    );
    CPU_JITTER = Setting::new(
        "cpu_jitter",
        Number(0.0, 1.0),
        "0.2",
        "How far a statement's CPU time strays from its mean, evenly either way. Assumed.",
    );
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Simple,
    Extended,
    Prepared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Isolation {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Copy)]
pub(crate) struct Options {
    protocol: Protocol,
    isolation: Isolation,
    xmin_reset: bool,
    bind_snapshot: bool,
    heap_relock: bool,
    message_us: f64,
    extended_us: f64,
    cpu_factor: f64,
    cpu_jitter: f64,
}

impl Options {
    pub fn new(settings: &Settings) -> Options {
        use Isolation::{ReadCommitted, RepeatableRead, Serializable};
        let strictest = if settings.on(&SSI) { Serializable } else { RepeatableRead };
        Options {
            protocol: settings
                .choose(&PROTOCOL, [Protocol::Simple, Protocol::Extended, Protocol::Prepared]),
            isolation: settings.choose(&ISOLATION, [ReadCommitted, RepeatableRead, strictest]),
            xmin_reset: settings.on(&XMIN_RESET),
            bind_snapshot: settings.on(&BIND_SNAPSHOT),
            heap_relock: settings.on(&HEAP_RELOCK),
            message_us: settings.number(&MESSAGE_US),
            extended_us: settings.number(&EXTENDED_US),
            cpu_factor: settings.number(&CPU_FACTOR),
            cpu_jitter: settings.number(&CPU_JITTER),
        }
    }
}

/// A backend's private state.
pub(crate) struct Session<'a> {
    me: &'a Process,
    connection: &'a Connection,
    options: Options,
    client_read: Reason,
    transactions_begun: u64,
    draws: Draws,
    locks: HeldLocks,
    snapshot: Snapshot,
    /// The transaction has its one snapshot, as under repeatable read.
    snapshot_fixed: bool,
    serializable: Option<Serializable>,
}

/// Serves one connection for good.
pub(crate) async fn serve(me: Process, connection: Rc<Connection>, options: Options) {
    let mut session = Session {
        me: &me,
        connection: &connection,
        options,
        client_read: me.computer().reason("Client:ClientRead"),
        transactions_begun: 0,
        draws: Draws::default(),
        locks: HeldLocks::default(),
        snapshot: Snapshot::default(),
        snapshot_fixed: false,
        serializable: None,
    };
    loop {
        session.receive().await;
        let job = connection.job.get();
        session.draws = job.draws;
        session.run(&me.server.workload.transactions[job.transaction]).await;
        connection.finished.set(true);
        session.reply().await;
    }
}

impl Session<'_> {
    async fn receive(&self) {
        self.me.receive(self.connection.to_backend, self.client_read).await;
        self.me.compute(self.options.message_us * 1e3 * self.options.cpu_factor);
    }

    async fn reply(&self) {
        self.me.send(self.connection.to_client, self.connection.number).await;
    }

    async fn round_trip(&self) {
        self.reply().await;
        self.receive().await;
    }

    async fn run(&mut self, transaction: &Transaction) {
        let in_block = transaction.statements.len() > 1;
        self.begin().await;
        for statement in &transaction.statements {
            if in_block {
                self.round_trip().await;
            }
            self.execute(statement).await;
        }
        if in_block {
            self.round_trip().await;
        }
        self.commit().await;
    }

    /// `StartTransaction`.
    async fn begin(&mut self) {
        let (me, server) = (self.me, &self.me.server);
        self.transactions_begun += 1;
        let tag = Tag::VirtualXid { backend: me.number as u32, serial: self.transactions_begun };
        server.lock_manager.acquire(me, &mut self.locks, tag, LockMode::Exclusive).await;
        me.store(server.proc_array.entry(me).local_xid, self.transactions_begun).await;
        server.invalidations.check(me).await;
    }

    /// `CommitTransaction`.
    async fn commit(&mut self) {
        let (me, server) = (self.me, &self.me.server);
        if let Some(serializable) = &self.serializable {
            Box::pin(server.ssi.prepare(me, serializable)).await;
        }
        server.proc_array.end_without_xid(me).await;
        server.lock_manager.release_all(me, &mut self.locks).await;
        if let Some(serializable) = self.serializable.take() {
            Box::pin(server.ssi.finish(me, serializable)).await;
        }
        self.snapshot_fixed = false;
    }

    async fn execute(&mut self, statement: &Statement) {
        let Options { protocol, bind_snapshot, extended_us, cpu_factor, cpu_jitter, .. } =
            self.options;
        let ns_per_us = 1e3 * cpu_factor * (1.0 + cpu_jitter * (2.0 * self.draws.uniform() - 1.0));
        let (me, plans) = (self.me, protocol != Protocol::Prepared);
        if protocol == Protocol::Extended {
            self.take_snapshot().await;
            me.compute(extended_us * ns_per_us);
            self.drop_snapshot().await;
        }
        if plans || bind_snapshot {
            self.take_snapshot().await;
        }
        for Step::Read(rows) in &statement.steps {
            self.lock_for_planning(rows, LockMode::AccessShare, plans).await;
        }
        if plans {
            me.compute(statement.plan_us * ns_per_us);
        }
        self.drop_snapshot().await;
        self.take_snapshot().await;
        // Half of the executor's time goes to starting up, and half to shutting down.
        me.compute(statement.execute_us * ns_per_us / 2.0);
        for Step::Read(rows) in &statement.steps {
            self.read(rows).await;
        }
        me.compute(statement.execute_us * ns_per_us / 2.0);
        self.drop_snapshot().await;
    }

    /// `GetTransactionSnapshot`.
    async fn take_snapshot(&mut self) {
        if self.snapshot_fixed {
            return;
        }
        let (me, server) = (self.me, &self.me.server);
        if self.options.isolation == Isolation::Serializable {
            self.serializable = Some(Box::pin(server.ssi.begin(me, &mut self.snapshot)).await);
        } else {
            server.snapshots.take(me, &mut self.snapshot).await;
        }
        self.snapshot.serial += 1;
        self.snapshot_fixed = self.options.isolation != Isolation::ReadCommitted;
    }

    /// `SnapshotResetXmin`.
    async fn drop_snapshot(&self) {
        if self.options.xmin_reset && !self.snapshot_fixed {
            self.me.store(self.me.server.proc_array.entry(self.me).xmin, NO_XID).await;
        }
    }
}
