//! A backend's life: messages, transactions and statements.

use std::rc::Rc;

use super::options::{Options, Protocol};
use super::planning::Work;
use super::state::Session;
use crate::access::state::{Accessor, Failure};
use crate::base::draws::Draws;
use crate::process::Process;
use crate::server::Server;
use crate::workload::connection::{CLIENT_READ, Connection, Ending};
use crate::workload::{Statement, Step, Transaction};

/// Serves one connection forever.
pub(crate) async fn serve(
    me: Process,
    server: Rc<Server>,
    connection: Rc<Connection>,
    options: Options,
) {
    let mut session = Session {
        me: &me,
        server: &server,
        connection: &connection,
        options,
        client_read: me.idles_on(CLIENT_READ),
        transactions_begun: 0,
        access: Accessor::new(&me, &server.database),
        planned: Vec::new(),
    };
    let mut steps = Vec::new();
    loop {
        session.receive().await;
        let job = connection.job.get();
        session.access.start_afresh(job.draws, job.terminal.into());
        let ending =
            session.run(&server.database.workload.transactions[job.transaction], &mut steps).await;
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
        let rolls_back = self.access.current.draws.uniform() < transaction.rollback;
        let mut ending = if rolls_back { Ending::RolledBack } else { Ending::Committed };
        self.begin().await;
        for statement in &transaction.statements {
            if in_block {
                self.round_trip().await;
            }
            steps.clear();
            unroll(&statement.steps, &mut self.access.current.draws, steps);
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
        let ns_per_us = 1e3
            * cpu_factor
            * (1.0 + cpu_jitter * (2.0 * self.access.current.draws.uniform() - 1.0));
        let (me, plans) = (self.me, self.plans_afresh(steps));
        // SAVEPOINT and ROLLBACK TO need no snapshot.
        let is_query = steps.is_empty() || steps.iter().any(|step| step.rows().is_some());
        if protocol == Protocol::Extended && is_query {
            self.access.take_snapshot().await;
            me.compute(extended_us * ns_per_us);
            self.access.drop_snapshot().await;
        }
        if (plans || bind_snapshot) && is_query {
            self.access.take_snapshot().await;
        }
        let work = Work { statement, ns_per_us };
        self.planned.clear();
        for step in steps.iter().filter(|_| statement.inner_us.is_none()) {
            let place = self.plan(step, plans, work).await;
            self.planned.push(place);
        }
        if plans {
            me.compute(statement.plan_us * ns_per_us);
        }
        if is_query {
            self.access.drop_snapshot().await;
            self.access.take_snapshot().await;
        }
        // Half of the executor's time goes to starting up, and half to shutting down.
        me.compute(statement.execute_us * ns_per_us / 2.0);
        for (number, step) in steps.iter().enumerate() {
            let mut place = self.planned.get(number).copied().flatten();
            if let Some(inner_us) = statement.inner_us {
                place = Box::pin(self.plan(step, true, work)).await;
                Box::pin(self.access.take_snapshot()).await;
                me.compute(inner_us * ns_per_us);
            }
            let closing_ns = match place {
                Some(place) => Box::pin(self.open_partitions(step, place, work)).await,
                None => 0.0,
            };
            match step {
                Step::Read(rows) => {
                    let place = place.unwrap_or_else(|| self.access.pick(rows));
                    self.access.read(rows, place).await;
                }
                Step::Update(rows) | Step::Insert(rows) => {
                    let place = place.unwrap_or_else(|| self.access.pick(rows));
                    self.access.write_row(rows, place, matches!(step, Step::Update(_))).await?;
                }
                Step::Savepoint => Box::pin(self.replace_savepoint()).await,
                Step::RollbackToSavepoint => Box::pin(self.roll_back_to_savepoint()).await,
                Step::Repeat { .. } | Step::Sometimes { .. } => unreachable!("loops are unrolled"),
            }
            me.compute(closing_ns);
        }
        me.compute(statement.execute_us * ns_per_us / 2.0);
        for extra in &self.server.extras {
            Box::pin(extra.visit(me, self.access.current.draws.here(extra.key), cpu_factor)).await;
        }
        self.access.drop_snapshot().await;
        Ok(())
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
