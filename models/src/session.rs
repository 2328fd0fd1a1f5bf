//! A backend's life: messages, transactions and statements.

pub(crate) mod options;
mod pages;
mod planning;
mod reading;
mod transaction;
mod visibility;
mod writing;

use std::rc::Rc;

use pgcurve_sim::Reason;

use crate::clog::Status;
use crate::connection::{Connection, Draws, Ending};
use crate::lock_manager::HeldLocks;
use crate::proc_array::{NO_XID, Xid};
use crate::process::Process;
use crate::snapshot::Snapshot;
use crate::ssi::Serializable;
use crate::wal::Lsn;
use crate::workload::{Statement, Step, Transaction};
use options::{Isolation, Options, Protocol};
use planning::Work;
use reading::Place;

/// The transaction cannot go on: a deadlock, or a serialization failure.
struct Failure;

/// A backend's private state.
pub(crate) struct Session<'a> {
    me: &'a Process,
    connection: &'a Connection,
    options: Options,
    client_read: Reason,
    transactions_begun: u64,
    locks: HeldLocks,
    snapshot: Snapshot,
    /// `RecentXmin` when the horizon was last computed on demand.
    horizon_computed_at: Xid,
    /// The last xid that CLOG showed to be over.
    cached_status: (Xid, Status, Lsn),
    /// For each table: the page that this backend inserts into, and its rows so far.
    insert_targets: Vec<(u64, u64)>,
    current: Current,
}

/// The state of the transaction in progress.
#[derive(Default)]
struct Current {
    draws: Draws,
    terminal: u64,
    xid: Option<Xid>,
    /// Those that have not been rolled back, and the highest of all.
    subxids: Vec<Xid>,
    latest_xid: Xid,
    /// Inside a savepoint, with its subxid once it has one.
    savepoint: Option<Option<Xid>>,
    has_written: bool,
    has_updated: bool,
    /// The row last picked in each table that has been used.
    picked: Vec<(usize, u64)>,
    /// For each step of the statement, its row if planning had to know the partition.
    planned: Vec<Option<Place>>,
    /// It has its one snapshot, as under repeatable read.
    snapshot_fixed: bool,
    serializable: Option<Serializable>,
}

/// Serves one connection for good.
pub(crate) async fn serve(me: Process, connection: Rc<Connection>, options: Options) {
    let server = &me.server;
    let mut session = Session {
        me: &me,
        connection: &connection,
        options,
        client_read: me.computer().reason("Client:ClientRead"),
        transactions_begun: 0,
        locks: HeldLocks::default(),
        snapshot: Snapshot {
            global_xmin: server.proc_array.oldest_open.unwrap_or(server.first_xid),
            ..Snapshot::default()
        },
        horizon_computed_at: NO_XID,
        cached_status: (NO_XID, Status::InProgress, 0),
        insert_targets: vec![(0, 0); server.tables.len()],
        current: Current::default(),
    };
    let mut steps = Vec::new();
    loop {
        session.receive().await;
        let job = connection.job.get();
        let Current { mut picked, planned, .. } = std::mem::take(&mut session.current);
        picked.clear();
        session.current = Current {
            draws: job.draws,
            terminal: job.terminal.into(),
            picked,
            planned,
            ..Current::default()
        };
        let ending = session.run(&server.workload.transactions[job.transaction], &mut steps).await;
        connection.ending.set(Some(ending));
        session.reply().await;
    }
}

impl<'a> Session<'a> {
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

    async fn run(&mut self, transaction: &'a Transaction, steps: &mut Vec<&'a Step>) -> Ending {
        let in_block = transaction.statements.len() > 1 || transaction.block;
        let rolls_back = self.current.draws.uniform() < transaction.rollback;
        let mut ending = if rolls_back { Ending::RolledBack } else { Ending::Committed };
        self.begin().await;
        for statement in &transaction.statements {
            if in_block {
                self.round_trip().await;
            }
            steps.clear();
            unroll(&statement.steps, &mut self.current.draws, steps);
            if self.execute(statement, steps).await.is_err() {
                ending = Ending::Failed;
                break;
            }
        }
        if in_block {
            self.round_trip().await;
        }
        self.end(ending).await
    }

    async fn execute(&mut self, statement: &Statement, steps: &[&Step]) -> Result<(), Failure> {
        let Options { protocol, bind_snapshot, extended_us, cpu_factor, cpu_jitter, .. } =
            self.options;
        let ns_per_us =
            1e3 * cpu_factor * (1.0 + cpu_jitter * (2.0 * self.current.draws.uniform() - 1.0));
        let (me, plans) = (self.me, protocol != Protocol::Prepared);
        // SAVEPOINT and ROLLBACK TO need no snapshot.
        let is_query = steps.is_empty() || steps.iter().any(|step| step.rows().is_some());
        if protocol == Protocol::Extended && is_query {
            self.take_snapshot().await;
            me.compute(extended_us * ns_per_us);
            self.drop_snapshot().await;
        }
        if (plans || bind_snapshot) && is_query {
            self.take_snapshot().await;
        }
        let work = Work { statement, ns_per_us };
        self.current.planned.clear();
        for step in steps.iter().filter(|_| statement.inner_us.is_none()) {
            let place = self.plan(step, plans, work).await;
            self.current.planned.push(place);
        }
        if plans {
            me.compute(statement.plan_us * ns_per_us);
        }
        if is_query {
            self.drop_snapshot().await;
            self.take_snapshot().await;
        }
        // Half of the executor's time goes to starting up, and half to shutting down.
        me.compute(statement.execute_us * ns_per_us / 2.0);
        for (number, step) in steps.iter().enumerate() {
            let mut place = self.current.planned.get(number).copied().flatten();
            if let Some(inner_us) = statement.inner_us {
                place = Box::pin(self.plan(step, true, work)).await;
                Box::pin(self.take_snapshot()).await;
                me.compute(inner_us * ns_per_us);
            }
            let closing_ns = match place {
                Some(place) => Box::pin(self.open_partitions(step, place, work)).await,
                None => 0.0,
            };
            match step {
                Step::Read(rows) => {
                    let place = place.unwrap_or_else(|| self.pick(rows));
                    self.read(rows, place).await;
                }
                _ => Box::pin(self.write(step, place)).await?,
            }
            me.compute(closing_ns);
        }
        me.compute(statement.execute_us * ns_per_us / 2.0);
        for extra in &me.server.extras {
            Box::pin(extra.visit(me, self.current.draws.here(extra.key), cpu_factor)).await;
        }
        self.drop_snapshot().await;
        Ok(())
    }

    /// `GetTransactionSnapshot`.
    async fn take_snapshot(&mut self) {
        if self.current.snapshot_fixed {
            return;
        }
        let (me, server) = (self.me, &self.me.server);
        me.observe(|check| check.snapshot_wanted());
        if self.options.isolation == Isolation::Serializable {
            self.current.serializable =
                Some(Box::pin(server.ssi.begin(me, &mut self.snapshot)).await);
        } else {
            server.snapshots.take(me, &mut self.snapshot).await;
        }
        me.observe(|check| check.snapshot_taken(&self.snapshot));
        self.snapshot.serial += 1;
        self.current.snapshot_fixed = self.options.isolation != Isolation::ReadCommitted;
    }

    /// `SnapshotResetXmin`.
    async fn drop_snapshot(&self) {
        if self.current.snapshot_fixed {
            return;
        }
        self.me.observe(|check| check.snapshot_dropped());
        if self.options.xmin_reset {
            self.me.store(self.me.server.proc_array.entry(self.me).xmin, NO_XID).await;
        }
    }
}

/// Draws the loops and the branches, which leaves a plain list of steps.
fn unroll<'a>(steps: &'a [Step], draws: &mut Draws, plain: &mut Vec<&'a Step>) {
    for step in steps {
        let (times, inner) = match step {
            Step::Repeat { min, max, steps } => {
                (u64::from(*min) + draws.below(u64::from(max - min) + 1), steps)
            }
            Step::Sometimes { share, steps } => (u64::from(draws.uniform() < *share), steps),
            _ => {
                plain.push(step);
                continue;
            }
        };
        (0..times).for_each(|_| unroll(inner, draws, plain));
    }
}
