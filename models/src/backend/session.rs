//! A backend's life: messages, transactions and statements.

use std::rc::Rc;

use pgcurve_sim::Time;

use super::options::{Options, Protocol};
use super::planning::Work;
use super::state::Session;
use crate::access::state::{Accessor, Failure};
use crate::base::draws::Draws;
use crate::base::ids::LockMode;
use crate::features::extras::Uses;
use crate::features::statements::Statements;
use crate::locks::lock_manager::Tag;
use crate::process::Process;
use crate::server::Server;
use crate::workload::connection::{CLIENT_READ, Connection, Ending, SIGNAL};
use crate::workload::{Statement, Step};

/// What kind of connection a backend serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Duty {
    Queries,
    /// Each transaction comes on a new connection, and so to a new backend.
    OneTransactionEach,
    Listening {
        is_on_channel: bool,
    },
}

/// pg_stat_statements knows BEGIN and COMMIT by these.
const BEGIN: u64 = u64::MAX;
const COMMIT: u64 = u64::MAX - 1;

/// A part of a statement's CPU time. Most runs have no extras, and then need no future for it.
macro_rules! work_amid {
    ($uses:ident, $me:ident, $work_ns:expr, $loop_share:expr) => {
        match $uses.are_left() {
            true => Box::pin($uses.work($me, $work_ns, $loop_share)).await,
            false => $me.compute_partly_in_loops($work_ns, $loop_share),
        }
    };
}

/// Serves one connection forever.
pub(crate) async fn serve(
    me: Process,
    server: Rc<Server>,
    connection: Rc<Connection>,
    options: Options,
    duty: Duty,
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
        notifies: false,
        listener: None,
        is_signalled: false,
    };
    let mut steps = Vec::new();
    if let Duty::Listening { is_on_channel } = duty {
        Box::pin(session.listen(is_on_channel)).await;
    }
    loop {
        if std::mem::take(&mut session.is_signalled) || session.receive_any().await == SIGNAL {
            Box::pin(session.answer_signal()).await;
            continue;
        }
        if duty == Duty::OneTransactionEach {
            Box::pin(session.start_up()).await;
        }
        let job = connection.job.get();
        session.access.start_afresh(job.draws, job.terminal.into());
        let ending = session.run(job.transaction, &mut steps).await;
        connection.ending.set(Some(ending));
        session.reply().await;
        if duty == Duty::OneTransactionEach {
            Box::pin(server.connections.end_backend(&me)).await;
        }
    }
}

impl<'a> Session<'a> {
    async fn receive_any(&self) -> u32 {
        let message = self.me.receive(self.connection.requests.inbox, self.client_read).await;
        self.me.compute(self.options.message_us * 1e3 * self.options.cpu_factor);
        message
    }

    fn reply(&self) -> impl Future<Output = ()> + use<'a> {
        self.me.send(self.connection.replies.entry, self.connection.number)
    }

    async fn answer_signal(&mut self) {
        self.access.start_afresh(Draws::default(), 0);
        self.begin().await;
        self.read_notifications().await;
        self.end(Ending::Committed).await;
    }

    /// `InitPostgres`, in a transaction that locks the database, and the message that it is ready.
    async fn start_up(&mut self) {
        let (me, lock_manager) = (self.me, &self.access.database.lock_manager);
        self.access.start_afresh(Draws::default(), 0);
        self.server.connections.start_backend(me).await;
        self.begin().await;
        lock_manager
            .acquire(me, &mut self.access.locks, Tag::Database(1), LockMode::RowExclusive)
            .await;
        self.access.take_snapshot().await;
        self.end(Ending::Committed).await;
        self.round_trip().await;
    }

    async fn round_trip(&mut self) {
        self.reply().await;
        while self.receive_any().await == SIGNAL {
            self.is_signalled = true;
        }
    }

    async fn count_statement(&self, statements: &Statements, number: u64, has_planned: bool) {
        let is_command = number >= COMMIT;
        let draws =
            if is_command { Draws::default() } else { self.access.current.draws.here(number) };
        let id = statements.id_of(number, draws);
        if self.options.protocol == Protocol::Simple && !is_command {
            statements.store(self.me, id, false).await;
        }
        for _ in 0..1 + u8::from(has_planned && statements.tracks_planning) {
            statements.store(self.me, id, true).await;
        }
    }

    async fn run(&mut self, place: usize, steps: &mut Vec<&'a Step>) -> Ending {
        let (all, statements) =
            (&self.server.database.workload.transactions, &self.server.statements);
        let transaction = &all[place];
        let rolls_back = self.access.current.draws.uniform() < transaction.rollback;
        let mut ending = if rolls_back { Ending::RolledBack } else { Ending::Committed };
        let (me, timings) = (self.me, &self.server.timings);
        self.server.database.checkpoints.note_transaction(me.computer());
        for (part, in_block) in transaction.parts() {
            if part.start > 0 {
                self.access.go_on();
                self.round_trip().await;
            }
            self.begin().await;
            if let Some(statements) = statements.as_ref().filter(|_| in_block) {
                Box::pin(self.count_statement(statements, BEGIN, false)).await;
            }
            'part: for number in part.clone() {
                let statement = &transaction.statements[number];
                for _ in 0..sendings(statement, &mut self.access.current.draws) {
                    if in_block {
                        let replied = me.now();
                        self.round_trip().await;
                        timings.add_gap(me.now().since(replied));
                    }
                    steps.clear();
                    unroll(&statement.steps, &mut self.access.current.draws, steps);
                    self.access.draw_sorted_rows(steps);
                    let start = me.now();
                    let outcome = self.execute(statement, steps).await;
                    timings.add(place, number, me.now().since(start));
                    if outcome.is_err() {
                        ending = Ending::Failed;
                        break 'part;
                    }
                    if let Some(statements) = statements {
                        let before: usize = all[..place].iter().map(|it| it.statements.len()).sum();
                        let (id, has_planned) =
                            ((before + number) as u64, self.plans_afresh(steps));
                        Box::pin(self.count_statement(statements, id, has_planned)).await;
                    }
                    if in_block && statement.pause_ms > 0.0 {
                        Box::pin(self.pause_after(statement)).await;
                    }
                }
            }
            if in_block {
                self.round_trip().await;
            }
            if let Some(statements) = statements.as_ref().filter(|_| in_block) {
                Box::pin(self.count_statement(statements, COMMIT, false)).await;
            }
            let start = me.now();
            ending = self.end(ending).await;
            timings.add(place, transaction.statements.len(), me.now().since(start));
            let lone = &transaction.statements[part.start];
            if ending == Ending::Failed {
                break;
            } else if !in_block && lone.pause_ms > 0.0 {
                Box::pin(self.pause_after(lone)).await;
            }
        }
        ending
    }

    async fn pause_after(&self, statement: &Statement) {
        self.me.sleep(Time::ms(statement.pause_ms), self.client_read).await;
    }

    async fn execute(&mut self, statement: &Statement, steps: &[&Step]) -> Result<(), Failure> {
        let Options { protocol, bind_snapshot, extended_us, cpu_factor, cpu_jitter, .. } =
            self.options;
        let ns_per_us = 1e3
            * cpu_factor
            * (1.0 + cpu_jitter * (2.0 * self.access.current.draws.uniform() - 1.0));
        let (me, plans) = (self.me, self.plans_afresh(steps));
        // SAVEPOINT and its like need no snapshot.
        let needs_snapshot =
            |step: &&Step| step.rows().is_some() || matches!(step, Step::AdvisoryLock { .. });
        let is_query = steps.is_empty() || steps.iter().any(needs_snapshot);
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
        let plan_ns = if plans { statement.plan_us * ns_per_us } else { 0.0 };
        // Half of the executor's time goes to starting up, and half to shutting down.
        let half_ns = statement.execute_us.unwrap_or_default() * ns_per_us / 2.0;
        let (extras, draws) = (&self.server.extras, &self.access.current.draws);
        let mut uses = Uses::new(extras, draws, plan_ns + 2.0 * half_ns, cpu_factor);
        let [planning_loops, executing_loops] = self.options.loop_shares(statement);
        if plans {
            work_amid!(uses, me, plan_ns, planning_loops);
        }
        if is_query {
            self.access.drop_snapshot().await;
            self.access.take_snapshot().await;
        }
        work_amid!(uses, me, half_ns, executing_loops);
        let wal = statement.wal.filter(|_| self.access.options.writes_wal);
        wal.into_iter().for_each(|wal| self.access.open_quota(wal));
        for (number, step) in steps.iter().enumerate() {
            let mut place = self.planned.get(number).copied().flatten();
            if let Some(inner_us) = statement.inner_us {
                place = Box::pin(self.plan(step, true, work)).await;
                Box::pin(self.access.take_snapshot()).await;
                me.compute_in_loops(inner_us * ns_per_us);
            }
            let closing_ns = match place {
                Some(place) => Box::pin(self.open_partitions(step, place, work)).await,
                None => 0.0,
            };
            match step {
                Step::Read(rows) | Step::Update(rows) | Step::Delete(rows) | Step::Lock(rows)
                    if self.access.concerns_queue(rows) =>
                {
                    Box::pin(self.access.work_on_queue(step, rows)).await?;
                }
                Step::Read(rows) => {
                    let place = place.unwrap_or_else(|| self.access.pick(rows));
                    self.access.read(rows, place).await;
                }
                Step::Update(rows) | Step::Insert(rows) | Step::Delete(rows) => {
                    let place = place.unwrap_or_else(|| self.place_for(step, rows));
                    if rows.all_partitions {
                        Box::pin(self.access.search_other_partitions(rows, place)).await;
                    }
                    let inserts = matches!(step, Step::Insert(_));
                    let opened = self.access.open_indexes(place, !inserts).await;
                    match inserts {
                        true => Box::pin(self.access.insert(place)).await?,
                        false => {
                            self.access
                                .update_or_delete(place, matches!(step, Step::Delete(_)))
                                .await?
                        }
                    }
                    self.access.close_indexes(opened).await;
                }
                _ => Box::pin(self.take_rare_step(step, place)).await?,
            }
            if self.access.current.is_doomed {
                return Err(Failure);
            }
            if closing_ns > 0.0 {
                me.compute_in_loops(closing_ns);
            }
        }
        if wal.is_some() {
            Box::pin(self.access.close_quota()).await;
        }
        work_amid!(uses, me, half_ns, executing_loops);
        if uses.are_left() {
            Box::pin(uses.finish(me)).await;
        }
        self.access.drop_snapshot().await;
        Ok(())
    }
}

fn sendings(statement: &Statement, draws: &mut Draws) -> u32 {
    let chance = statement.times.fract();
    statement.times as u32 + u32::from(chance > 0.0 && draws.uniform() < chance)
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
