//! From what statements mean to a workload's tables and steps.

use std::collections::{BTreeMap, BTreeSet};

use pgcurve_experiment::base::numbers::{grouped, rounded};
use pgcurve_models::{HOT_ROWS_MAX, MASTER, SCANNED_ROW_NS, Settings};

use super::abridging::STAND_IN;
use super::catalogue::{Catalogue, Table};
use super::draft::{Draft, DraftStatement, DraftTransaction, Keys, Step, label};
use super::mix::{Sent, Transaction};
use super::skews;
use super::times::{Job, Overhead, PAGES_PER_LOOK_UP};
use super::workload_file::{self as file, Key, Pick, Rows};
use crate::sql::{Kind, Use, Verb};

const ROWS_GUESS: f64 = 1e6;
const ROWS_MAX: f64 = 1e10;
const ROWS_ON_A_PAGE_MAX: f64 = 291.0;
/// More rows than these are not replayed, but take their time.
const READS_MAX: f64 = 32.0;
/// A root, a leaf and the row's page.
const PAGES_OF_A_STEP_MIN: f64 = 3.0;
const WRITES_MAX: f64 = 2000.0;
const PARTITIONS_MAX: u32 = 10_000;
/// Fewer samples of a wait are chance.
const WAITS_MIN: f64 = 8.0;

/// Where nothing was measured, in microseconds of the reference core. From the built-in workloads.
const EXECUTE_US: f64 = 6.0;
const BIND_US: f64 = 3.0;
const PLAN_US: f64 = 12.0;
/// A partition takes this share of the time of a table.
const PARTITION_SHARE: f64 = 0.4;

struct Builder<'a> {
    catalogue: &'a Catalogue,
    tables: BTreeMap<String, Table>,
    queues: BTreeSet<String>,
    updated: BTreeSet<String>,
    searched: BTreeSet<String>,
    inserted: BTreeSet<String>,
    polls: Option<f64>,
    /// By table, the most keys that a script draws for it.
    keys: BTreeMap<String, u64>,
    skews: BTreeMap<String, skews::Skew>,
    has_guessed_advisory_keys: bool,
    /// A server has run the statements, so its tables have outgrown what a dump puts in.
    is_measured: bool,
    growing: BTreeSet<String>,
    /// On statements without a measured time that read a whole table.
    scans: BTreeSet<String>,
}

pub(super) fn draft(
    transactions: Vec<Transaction>,
    catalogue: &Catalogue,
    overhead: &Overhead,
    remarks: &mut Vec<String>,
) -> Draft {
    let all_uses =
        transactions.iter().flat_map(|it| &it.statements).flat_map(|sent| &sent.job.meaning.uses);
    let queues =
        all_uses.clone().filter(|it| it.takes_first).map(|it| catalogue.key_of(&it.name)).collect();
    let inserts = all_uses.filter(|it| matches!(it.verb, Verb::Insert | Verb::Upsert));
    let is_measured =
        transactions.iter().flat_map(|it| &it.statements).any(|sent| sent.job.cpu_us.is_some());
    let mut builder = Builder {
        catalogue,
        tables: BTreeMap::new(),
        queues,
        updated: BTreeSet::new(),
        searched: BTreeSet::new(),
        inserted: BTreeSet::new(),
        polls: overhead.polls,
        keys: BTreeMap::new(),
        skews: skews::by_table(&transactions, catalogue, remarks),
        has_guessed_advisory_keys: false,
        is_measured,
        growing: inserts.map(|it| catalogue.key_of(&it.name)).collect(),
        scans: BTreeSet::new(),
    };
    let mut drafted: Vec<DraftTransaction> = Vec::new();
    for transaction in &transactions {
        let mut locked = BTreeSet::new();
        let statements = transaction
            .statements
            .iter()
            .map(|sent| builder.statement(sent, &mut locked, overhead.plans))
            .collect();
        let statements = pipelined(&transaction.statements, statements);
        let name = transaction.name_or_first_words();
        let numbered =
            (1..).map(|number| if number == 1 { name.clone() } else { format!("{name} {number}") });
        let name = numbered
            .into_iter()
            .find(|name| drafted.iter().all(|it| it.name != *name))
            .expect("the numbers do not end");
        drafted.push(DraftTransaction { name, count: transaction.count, statements });
    }
    remarks.extend(builder.scans.iter().cloned());
    let mut draft = Draft {
        tables: builder.written_tables(remarks),
        transactions: drafted,
        gap_us: overhead.gap_us,
        is_measured,
    };
    if let Some(us) = overhead.us {
        let guessed = draft.mean(|it| it.outside_us);
        let statements = draft.transactions.iter_mut().flat_map(|it| &mut it.statements);
        statements.for_each(|it| {
            (it.outside_us, it.is_outside_measured) = (it.outside_us * us / guessed, true)
        });
    }
    draft
}

/// As counted on the latest release.
fn scanned_row_ns() -> f64 {
    Settings::of_release(MASTER.name).expect("it is a release").number(&SCANNED_ROW_NS)
}

/// The statements of a pipeline share one round trip.
fn pipelined(sendings: &[Sent], statements: Vec<DraftStatement>) -> Vec<DraftStatement> {
    let mut joined: Vec<DraftStatement> = Vec::new();
    for (place, statement) in statements.into_iter().enumerate() {
        let pipeline = sendings[place].pipeline;
        match joined
            .last_mut()
            .filter(|_| pipeline.is_some() && sendings[place - 1].pipeline == pipeline)
        {
            Some(first) => first.take_in(statement),
            None => joined.push(statement),
        }
    }
    joined
}

/// A statement that locks the first rows of a table and then changes them takes them in one step.
fn taken_from_queues(uses: &[Use]) -> Vec<Use> {
    let mut uses = uses.to_vec();
    while let Some((lock, write)) = (0..uses.len()).find_map(|lock| {
        let is_batch = uses[lock].takes_first
            && matches!(uses[lock].verb, Verb::Lock(_))
            && uses[lock].rows > Some(1.25);
        let changes =
            |it: &Use| it.name == uses[lock].name && matches!(it.verb, Verb::Update | Verb::Delete);
        Some((lock, uses.iter().position(changes).filter(|_| is_batch)?))
    }) {
        uses[write] = Use { verb: uses[write].verb.clone(), ..uses[lock].clone() };
        uses.remove(lock);
    }
    uses
}

impl Builder<'_> {
    fn table(&mut self, key: &str) -> &Table {
        let (catalogue, is_queue) = (self.catalogue, self.queues.contains(key));
        self.tables.entry(key.to_owned()).or_insert_with(|| {
            let mut table = catalogue.table(key);
            let stays = |rows: &f64| *rows > HOT_ROWS_MAX || !self.growing.contains(key);
            let filled = table.filled().filter(stays).filter(|_| !self.is_measured);
            table.rows = table.rows.or(filled.filter(|_| table.size().is_none()));
            table.partitions = if is_queue { 0 } else { table.partitions.min(PARTITIONS_MAX) };
            table
        })
    }

    /// `locked` has the tables in which the transaction has locked a row.
    fn statement(
        &mut self,
        sent: &Sent,
        locked: &mut BTreeSet<String>,
        plans: bool,
    ) -> DraftStatement {
        let (job, mut steps) = (&sent.job, Vec::new());
        let uses = taken_from_queues(&job.meaning.uses);
        let mut uses: Vec<&Use> = uses.iter().collect();
        uses.sort_by_key(|it| !matches!(it.verb, Verb::Lock(_) | Verb::LockTable(_)));
        if let Some(shared) = job.meaning.advisory {
            let keys = sent
                .keys
                .map(|it| Keys::Known(it.count))
                .or(self.contended(job.seen.for_advisory_locks));
            self.has_guessed_advisory_keys |= keys.is_none();
            let keys = keys.unwrap_or(Keys::Known(ROWS_GUESS as u64));
            steps.push(Step {
                advisory_keys: Some(keys),
                ..Step::new(file::Step::AdvisoryLock { shared, keys: 1 })
            });
        }
        if sent.block.is_none() {
            locked.clear();
        }
        steps.extend(uses.iter().map(|it| self.step(it, sent, locked)));
        if job.is_opaque() {
            let table = format!("{STAND_IN})");
            self.table(&table);
            let writes = job.per_call(|it| it.wal_records).is_some_and(|records| records >= 1.0);
            let verb = if writes { file::Step::Update } else { file::Step::Read };
            steps.push(Step::new(verb(Rows { table, ..Rows::default() })));
        }
        let sleep_ms = job.per_call(|it| Some(it.exec_ms)).filter(|_| job.meaning.sleeps);
        if let Some(ms) = sleep_ms.or((job.waiting_us > 0.0).then_some(job.waiting_us / 1e3)) {
            steps.push(Step::new(file::Step::Pause { ms: rounded(ms.min(3.6e6), 3) }));
        }
        steps.extend(job.meaning.notifies.then(|| Step::new(file::Step::Notify)));
        steps.extend(
            (job.meaning.kind == Kind::Savepoint && sent.block.is_some())
                .then(|| Step::new(file::Step::Savepoint)),
        );
        let partitions: u32 = steps.iter().map(|step| step.partitions).sum();
        let tables = (uses.len() as f64).max(0.2);
        let size = tables + PARTITION_SHARE * f64::from(partitions);
        let measured_plan_us = job
            .counts
            .and_then(|it| Some(1e3 * it.plan_ms? / it.plans.filter(|&plans| plans > 0.0)?));
        let (further_reads, unvisited) = self.further_reads(sent, &steps, locked);
        let scanning_us = self.scanning_us(job);
        DraftStatement {
            further_reads,
            unvisited,
            sql: label(&job.sql),
            execute_us: job.cpu_us,
            guessed_execute_us: EXECUTE_US * size + scanning_us,
            scans: scanning_us > 0.0,
            plan_us: measured_plan_us,
            guessed_plan_us: PLAN_US * size,
            outside_us: size
                * if plans && measured_plan_us.is_none() { BIND_US + PLAN_US } else { BIND_US },
            is_outside_measured: false,
            plans,
            partition_share: PARTITION_SHARE / size,
            partitions,
            times: sent.times,
            block: sent.block,
            pause_ms: sent.pause_ms,
            gap_us: job.gap_us,
            wal: job.wal(),
            steps,
        }
    }

    /// The time of passing every row of the tables that it reads whole, unless its time was measured.
    fn scanning_us(&mut self, job: &Job) -> f64 {
        let mut us = 0.0;
        for used in job.meaning.uses.iter().filter(|_| job.cpu_us.is_none()) {
            let (Some(sought), key) = (&used.sought, self.catalogue.key_of(&used.name)) else {
                continue;
            };
            let table = self.table(&key);
            // A table that is changed whole, or that lacks an index, is mostly a small one.
            let (rows, cause) = match &sought[..] {
                [] if used.verb == Verb::Read => (table.size().unwrap_or(ROWS_GUESS), ""),
                [] => (table.size().unwrap_or(0.0), ""),
                _ => (
                    table.size().filter(|_| table.lacks_index_on(sought)).unwrap_or(0.0),
                    ", which has no index for it",
                ),
            };
            if rows > HOT_ROWS_MAX {
                us += rows * scanned_row_ns() / 1e3;
                self.scans.insert(format!(
                    "`{}` reads all {} rows of {key}{cause}. Passing them is charged, but not sorting, summing, changing or sending them, so it comes out too fast. `import` takes its measured time.",
                    label(&job.sql),
                    grouped(rows)
                ));
            }
        }
        us
    }

    /// For what a statement visits beyond its plain steps: second indexes, sequences, the pages of a
    /// range. With the buffers that are too many even for those.
    fn further_reads(
        &self,
        sent: &Sent,
        steps: &[Step],
        locked: &BTreeSet<String>,
    ) -> (Vec<Step>, f64) {
        let look_ups = |it: &Step| it.count * (1.0 + it.checks + f64::from(it.partitions));
        let planned: f64 = steps.iter().map(look_ups).sum();
        let pages = sent.job.per_call(|it| it.blocks).unwrap_or(0.0);
        let most = PAGES_PER_LOOK_UP * planned.max(READS_MAX * sent.job.meaning.uses.len() as f64);
        let count = (pages.min(most) - PAGES_OF_A_STEP_MIN * planned) / PAGES_PER_LOOK_UP;
        // A read of a queue would walk its dead rows, and one of a table without an index has no key.
        let can_be_read = |key: &String| {
            !self.queues.contains(key)
                && self.tables.get(key).is_some_and(|it| it.indexes != Some(0))
        };
        let mut uses =
            sent.job.meaning.uses.iter().map(|it| (self.catalogue.key_of(&it.name), &it.verb));
        let Some((table, verb)) = uses.find(|it| can_be_read(&it.0)) else {
            return (Vec::new(), (pages - PAGES_PER_LOOK_UP * planned).max(0.0));
        };
        // Another row would take the place of the locked one, or make a conflict that there was not.
        let row = (locked.contains(&table) || *verb == Verb::Update).then_some(Pick::Same);
        let read = Step::new(file::Step::Read(Rows { table, row, ..Rows::default() }));
        (Vec::from_iter((count > 0.0).then_some(Step { count, ..read })), (pages - most).max(0.0))
    }

    /// A first guess from the sessions that wait, for the calibration to mend.
    fn contended(&self, waits: f64) -> Option<Keys> {
        let sessions = waits / self.polls.filter(|_| waits >= WAITS_MIN)?;
        Some(Keys::Fitted((0.3 / sessions).max(1.0)))
    }

    fn step(&mut self, used: &Use, sent: &Sent, locked: &mut BTreeSet<String>) -> Step {
        let (job, key) = (&sent.job, self.catalogue.key_of(&used.name));
        let table = self.table(&key).clone();
        let mostly_updates = table.activity.is_none_or(|it| it.updates > it.inserts);
        let mut rows = Rows { table: key.clone(), ..Rows::default() };
        let verb: fn(Rows) -> file::Step = match used.verb {
            Verb::LockTable(mode) => return Step::new(file::Step::LockTable { table: key, mode }),
            Verb::Lock(mode) => {
                locked.insert(key.clone());
                (rows.mode, rows.skip_locked) = (Some(mode), used.skips_locked);
                file::Step::Lock
            }
            Verb::Read => file::Step::Read,
            Verb::Update => file::Step::Update,
            Verb::Upsert if mostly_updates => file::Step::Update,
            Verb::Insert | Verb::Upsert => file::Step::Insert,
            Verb::Delete => file::Step::Delete,
        };
        let mut step = Step::new(verb(Rows::default()));
        let (size, count) =
            (table.size().unwrap_or(ROWS_GUESS), used.rows.unwrap_or(1.0).clamp(0.001, WRITES_MAX));
        let drawn = skews::drawn_for(sent, used);
        if let Some(drawn) = drawn {
            let known = self.keys.entry(key.clone()).or_default();
            *known = drawn.count.max(*known);
        }
        match step.plain {
            _ if used.takes_first => {
                (rows.row, rows.skip_locked, step.count) =
                    (Some(Pick::Oldest), used.skips_locked, count)
            }
            file::Step::Update(_) | file::Step::Delete(_) if locked.contains(&key) => {
                (rows.row, step.count) = (Some(Pick::Same), count.max(1.0))
            }
            file::Step::Insert(_) => {
                step.count = count;
                step.checks = table.references.len() as f64;
                table.references.iter().for_each(|parent| _ = self.table(parent));
            }
            file::Step::Read(_) => {
                let pages =
                    job.per_call(|it| it.blocks).unwrap_or(0.0) - 2.0 * f64::from(table.partitions);
                step.count = (pages / PAGES_PER_LOOK_UP / job.meaning.uses.len() as f64)
                    .round()
                    .clamp(1.0, READS_MAX);
                step.count = used.rows.map_or(step.count, |rows| rows.clamp(0.001, READS_MAX));
            }
            _ => {
                step.count = count;
                let even = drawn
                    .filter(|it| it.skew.is_none())
                    .map(|it| it.count)
                    .or(used.is_one_row.then_some(1));
                // Without its own keys it would follow the skew of another statement.
                let is_apart =
                    |&keys: &u64| (keys as f64) < 0.5 * size || self.skews.contains_key(&key);
                let known = even.filter(is_apart).map(Keys::Known);
                let seen = || {
                    self.contended(job.seen.for_rows)
                        .filter(|_| size > HOT_ROWS_MAX && sent.keys.is_none())
                };
                step.among = known.or_else(seen);
            }
        }
        let is_pruned =
            table.partition_key.iter().any(|column| job.meaning.compares(&used.name, column));
        if table.partitions > 1 && !matches!(step.plain, file::Step::Insert(_)) && !is_pruned {
            rows.all_partitions = true;
            (step.partitions, step.count) = (table.partitions, step.count.min(1.0));
        }
        let inserts = matches!(step.plain, file::Step::Insert(_));
        if inserts { &mut self.inserted } else { &mut self.searched }.insert(key.clone());
        self.updated.extend(matches!(step.plain, file::Step::Update(_)).then_some(key));
        Step { plain: verb(rows), ..step }
    }

    fn written_tables(&self, remarks: &mut Vec<String>) -> Vec<file::Table> {
        let unsized_tables: Vec<&str> = self
            .tables
            .iter()
            .filter(|it| it.1.size().is_none() && !it.0.starts_with(STAND_IN))
            .map(|it| it.0.as_str())
            .collect();
        if !unsized_tables.is_empty() {
            let more = unsized_tables
                .len()
                .checked_sub(8)
                .filter(|&more| more > 0)
                .map(|more| format!(" and {more} more"));
            remarks.push(format!(
                "The sizes of {}{} are not known. Each gets a million rows, so a hot row in it is missed. pg_stat_user_tables has the sizes.",
                unsized_tables[..unsized_tables.len().min(8)].join(", "),
                more.unwrap_or_default()
            ));
        }
        if self.has_guessed_advisory_keys {
            remarks.push("Nothing tells how many keys the advisory locks have, so there are a million. Change `keys` in the workload if sessions wait for them.".to_owned());
        }
        if !self.catalogue.knows_indexes()
            && self.tables.keys().any(|it| !it.starts_with("pgbench_"))
        {
            remarks.push("Without a schema dump, each table gets one index, and no partition or foreign key.".to_owned());
        }
        self.tables.iter().map(|(key, table)| self.written_table(key, table)).collect()
    }

    fn written_table(&self, key: &str, table: &Table) -> file::Table {
        let drawn = self.keys.get(key);
        let guess = drawn.map_or(ROWS_GUESS, |it| ROWS_GUESS.max(*it as f64));
        let rows = table.size().unwrap_or(guess).clamp(1.0, ROWS_MAX).round();
        let skew = self.skews.get(key).copied().filter(|it| (it.0 as f64) < rows);
        let (is_queue, activity) = (self.queues.contains(key), table.activity.unwrap_or_default());
        let parents = table.references.iter().filter(|it| self.tables.contains_key(*it));
        let mut written = file::Table {
            name: key.to_owned(),
            rows: rows as u64,
            fixed: true,
            indexes: table
                .indexes
                .unwrap_or(1)
                .clamp(u32::from(key != "pgbench_history" || self.searched.contains(key)), 90),
            logged: table.is_unlogged.then_some(false),
            partitions: table.partitions,
            key: (table.has_sequence && self.inserted.contains(key) || is_queue)
                .then_some(Key::Ascending),
            skew: skew.map(|(hot, visits)| file::Skew {
                rows: hot as f64 / rows,
                visits: rounded(visits, 3),
            }),
            references: parents.cloned().collect(),
            ..file::Table::default()
        };
        if table.pages > 1.0 && rows > HOT_ROWS_MAX {
            written.rows_per_page =
                (rows / table.pages).round().clamp(1.0, ROWS_ON_A_PAGE_MAX) as u64;
        }
        if self.updated.contains(key) && rows <= HOT_ROWS_MAX && !is_queue {
            // As the built-in workloads have it for rows that are updated over and over.
            (written.rows_per_page, written.spare_rows) = (16, 150);
            if activity.sequential_scans > activity.index_scans {
                written.scan_up_to_rows = written.rows;
            }
        }
        if self.updated.contains(key) && activity.updates > activity.hot_updates {
            written.moves = rounded(1.0 - activity.hot_updates / activity.updates, 3);
        }
        written
    }
}
