//! Checks what a workload file's syntax cannot.

use super::{
    Extra, ExtraKind, ExtraMode, Key, Pick, Rows, Site, StatementWal, Step, Transaction, Workload,
};

const CPU_US_MAX: f64 = 1e9;
const PAUSE_S_MAX: f64 = 3600.0;
const TERMINALS_MAX: u64 = 1_000_000;
/// The owner of the keys that belong to no table or transaction.
const WHOLE: &str = "Workload";
const STEPS_MAX: u64 = 100_000;
const ROWS_MAX: u64 = 1 << 34;
pub(super) const RELATIONS_MAX: u32 = 10_000;
/// With all partitions and their indexes.
const ALL_RELATIONS_MAX: u64 = 1_000_000;
const EXTRAS_MAX: usize = 100;

/// What is wrong with a workload.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum WorkloadError {
    /// A step names a table that is not declared.
    #[error("unknown table `{name}`")]
    UnknownTable {
        /// The name given.
        name: String,
        /// The declared ones.
        declared: Vec<String>,
    },
    /// A value is out of range.
    #[error("in `{owner}`, `{key}` must be {wanted}")]
    Invalid {
        /// The name of the table or transaction.
        owner: String,
        /// The key at fault.
        key: &'static str,
        /// What it takes.
        wanted: String,
    },
    /// The settings rule it out.
    #[error("{0}")]
    Impossible(&'static str),
}

impl Workload {
    /// Checks what the file's syntax cannot.
    pub fn check(&self) -> Result<(), WorkloadError> {
        self.linked().map(drop)
    }

    /// The terminals of its own that it has at this scale.
    pub(crate) fn terminals_at(&self, scale: u64) -> Result<Option<u64>, WorkloadError> {
        let count = self.terminals.map(|each| each.saturating_mul(scale));
        let wanted = format!("from 1 to {TERMINALS_MAX} once multiplied by the scale");
        let fits = count.is_none_or(|count| (1..=TERMINALS_MAX).contains(&count));
        Checker(WHOLE).that("terminals", fits, &wanted).map(|()| count)
    }

    /// A checked copy in which steps know their tables by number.
    pub(crate) fn linked(&self) -> Result<Workload, WorkloadError> {
        let mut linked = self.clone();
        Checker(WHOLE).that("transactions", !self.transactions.is_empty(), "at least one")?;
        self.terminals_at(1)?;
        let mut mix = self.transactions.iter().filter(|it| it.clients.is_none());
        let wanted = "at least one without `clients` of its own, for the measured clients to run";
        let first = mix.next().ok_or_else(|| Checker(WHOLE).fault("transactions", wanted))?;
        let wanted = "the same in all transactions without `clients` of their own";
        mix.try_for_each(|it| {
            Checker(&it.name).that("on_standby", it.on_standby == first.on_standby, wanted)
        })?;
        let whole = Checker(WHOLE);
        whole.range("rate", self.rate.unwrap_or(1.0), 1e-3, 1e9)?;
        whole.range("pool_size", self.pool_size.unwrap_or(1), 1, 50_000)?;
        whole.range(
            "long_transaction_xids",
            self.long_transaction_xids.unwrap_or(1),
            1,
            2_000_000_000,
        )?;
        whole.range("core_speed", self.core_speed.unwrap_or(1.0), 0.01, 100.0)?;
        whole.range("extras", self.extras.len(), 0, EXTRAS_MAX)?;
        self.extras.iter().try_for_each(|extra| extra.check(&self.extras))?;
        let relations = self
            .tables
            .iter()
            .map(|t| u64::from(t.partitions.max(1)).saturating_mul(1 + u64::from(t.indexes)));
        let wanted = format!("at most {ALL_RELATIONS_MAX} relations, with partitions and indexes");
        whole.that(
            "tables",
            relations.fold(0, u64::saturating_add) <= ALL_RELATIONS_MAX,
            &wanted,
        )?;
        if let Some(name) = &self.notpm_of {
            let known = self.transactions.iter().any(|transaction| &transaction.name == name);
            Checker(name).that("notpm_of", known, "the name of a transaction")?;
        }
        for (index, table) in self.tables.iter().enumerate() {
            let check = Checker(&table.name);
            check.that("name", self.table_index(&table.name)? == index, "unique")?;
            check.range("rows", table.rows, 0, ROWS_MAX)?;
            check.range("rows_per_page", table.rows_per_page, 1, 291)?;
            check.range("indexes", table.indexes, 0, 2 * RELATIONS_MAX)?;
            check.range("keys_per_leaf", table.keys_per_leaf, 2, 2000)?;
            check.range("scan_up_to_rows", table.scan_up_to_rows, 0, 291)?;
            check.range("spare_rows", table.spare_rows, 0, 291)?;
            check.range("moves", table.moves, 0.0, 1.0)?;
            check.range("partitions", table.partitions, 0, RELATIONS_MAX)?;
            if let Some(skew) = table.skew {
                check.range("skew's rows", skew.rows, 1e-9, 0.999)?;
                check.range("skew's visits", skew.visits, 0.0, 1.0)?;
            }
            let parents = table.references.iter().map(|name| self.searchable_table(name));
            linked.tables[index].parents = parents.collect::<Result<_, _>>()?;
            let is_own = |rows: &Rows| rows.table == table.name;
            linked.tables[index].is_queue = self.has_step(|step| {
                step.rows().is_some_and(|rows| is_own(rows) && rows.row == Pick::Oldest)
            });
            let is_written = self.has_step(|step| step.writes() && step.rows().is_some_and(is_own));
            let wanted = "left out of a table that is written, whose writers would wait forever";
            check.that("batch_updated", !(table.batch_updated && is_written), wanted)?;
        }
        for transaction in &mut linked.transactions {
            let check = Checker(&transaction.name);
            let namesakes = self.transactions.iter().filter(|other| other.name == transaction.name);
            check.that("name", namesakes.count() == 1, "unique")?;
            let mut earlier = Earlier::default();
            transaction.check_clients(&check)?;
            check.range("weight", transaction.weight, 1e-9, 1e9)?;
            check.range("keying_s", transaction.keying_s, 0.0, PAUSE_S_MAX)?;
            check.range("think_s", transaction.think_s, 0.0, PAUSE_S_MAX)?;
            check.range("rollback", transaction.rollback, 0.0, 1.0)?;
            check.that("statements", !transaction.statements.is_empty(), "at least one")?;
            check.that(
                "block",
                !(transaction.block && transaction.autocommit),
                "given for each statement under `autocommit`",
            )?;
            let is_plain = !(transaction.block || transaction.autocommit);
            check.that(
                "pipeline",
                is_plain || !transaction.pipeline,
                "left out beside `block` or `autocommit`",
            )?;
            for statement in &mut transaction.statements {
                check.range("times", statement.times, 0.0, 10_000.0)?;
                check.range("pause_ms", statement.pause_ms, 0.0, PAUSE_S_MAX * 1e3)?;
                if let Some(StatementWal { records, bytes }) = statement.wal {
                    check.range("records", records, 1e-6, StatementWal::RECORDS_MAX)?;
                    let (least, most) = StatementWal::RECORD_BYTES.into_inner();
                    let bytes = bytes.unwrap_or(least * records);
                    check.range("bytes", bytes, least * records, most * records)?;
                }
                let is_alone = transaction.autocommit && statement.block.is_none();
                check.that(
                    "times",
                    !is_alone || statement.times == 1.0,
                    "given only inside a block",
                )?;
                check.that(
                    "block",
                    transaction.autocommit || statement.block.is_none(),
                    "given for a statement only under `autocommit`",
                )?;
                check.range("plan_us", statement.plan_us, 0.0, CPU_US_MAX)?;
                check.range(
                    "execute_us",
                    statement.execute_us.unwrap_or_default(),
                    0.0,
                    CPU_US_MAX,
                )?;
                check.range("partition_plan_us", statement.partition_plan_us, 0.0, CPU_US_MAX)?;
                check.range(
                    "partition_execute_us",
                    statement.partition_execute_us,
                    0.0,
                    CPU_US_MAX,
                )?;
                check.range("index_plan_us", statement.index_plan_us, 0.0, CPU_US_MAX)?;
                check.range("inner_us", statement.inner_us.unwrap_or(0.0), 0.0, CPU_US_MAX)?;
                let most_steps = self.link_steps(&mut statement.steps, &check, &mut earlier)?;
                check.range("steps", most_steps, 0, STEPS_MAX)?;
            }
        }
        Ok(linked)
    }

    /// Returns the most steps that they can come to.
    fn link_steps(
        &self,
        steps: &mut [Step],
        check: &Checker,
        earlier: &mut Earlier,
    ) -> Result<u64, WorkloadError> {
        let mut most: u64 = 0;
        for step in steps {
            if let Some(rows) = step.rows() {
                self.check_rows(step, rows, check, earlier)?;
            }
            most = most.saturating_add(match step {
                Step::Read(rows)
                | Step::Update(rows)
                | Step::Insert(rows)
                | Step::Delete(rows)
                | Step::Lock(rows) => {
                    rows.table_index = self.table_index(&rows.table)?;
                    1
                }
                Step::AdvisoryLock { keys, .. } => {
                    check.range("keys", *keys, 1, ROWS_MAX).map(|()| 1)?
                }
                Step::PageLock { table, pages, hold_us, table_index, .. } => {
                    check.range("pages", *pages, 1, ROWS_MAX)?;
                    check.range("hold_us", *hold_us, 0.0, CPU_US_MAX)?;
                    *table_index = self.table_index(table)?;
                    1
                }
                Step::LockTable { table, table_index, .. } => {
                    *table_index = self.table_index(table)?;
                    1
                }
                Step::Pause { ms } => check.range("ms", *ms, 0.0, PAUSE_S_MAX * 1e3).map(|()| 1)?,
                Step::Notify | Step::Listen => 1,
                Step::Savepoint | Step::NestedSavepoint => {
                    earlier.savepoint = true;
                    1
                }
                Step::RollbackToSavepoint => {
                    check.that("RollbackToSavepoint", earlier.savepoint, "after a Savepoint")?;
                    1
                }
                Step::Repeat { min, max, steps } => {
                    check.range("min", *min, 0, *max)?;
                    self.link_steps(steps, check, earlier)?.max(1).saturating_mul((*max).into())
                }
                Step::Sometimes { share, steps } => {
                    check.range("share", *share, 0.0, 1.0)?;
                    self.link_steps(steps, check, earlier)?
                }
            });
        }
        Ok(most)
    }

    fn check_rows(
        &self,
        step: &Step,
        rows: &Rows,
        check: &Checker,
        earlier: &mut Earlier,
    ) -> Result<(), WorkloadError> {
        let (inserts, locks) = (matches!(step, Step::Insert(_)), matches!(step, Step::Lock(_)));
        let place = self.table_index(&rows.table)?;
        let table = &self.tables[place];
        if rows.row == Pick::Oldest {
            check.that("row", !inserts, "other than Oldest in an Insert")?;
            let queue = Checker(&table.name);
            queue.that(
                "key",
                table.key == Key::Ascending,
                "Ascending, because its oldest row is taken",
            )?;
            queue.that(
                "indexes",
                table.indexes > 0,
                "at least 1, because its oldest row is taken",
            )?;
            queue.that(
                "partitions",
                table.partitions == 0,
                "0, because its oldest row is taken",
            )?;
            earlier.queues.insert(place);
        } else if !(inserts || rows.row == Pick::Same && earlier.queues.contains(&place)) {
            earlier.queues.remove(&place);
            self.searchable_table(&rows.table)?;
        }
        check.that("row", !step.writes() || rows.row != Pick::Absent, "Absent only in a Read")?;
        check.that("all_partitions", !(inserts && rows.all_partitions), "left out of an Insert")?;
        check.range("among", rows.among.unwrap_or(1), 1, ROWS_MAX)?;
        let is_drawn = rows.row == Pick::Random && !inserts;
        for (field, is_given) in [("among", rows.among.is_some()), ("sorted", rows.sorted)] {
            check.that(
                field,
                is_drawn || !is_given,
                "given only where a Random row is looked up",
            )?;
        }
        check.that("mode", locks || rows.mode.is_none(), "given only in a Lock")?;
        let may_skip = locks || step.writes() && rows.row == Pick::Oldest;
        let wanted = "given only in a Lock, or in an Update or a Delete of the Oldest row";
        check.that("skip_locked", may_skip || !rows.skip_locked, wanted)?;
        let refers_back = matches!(rows.row, Pick::Same | Pick::Next);
        let wanted = "neither Same nor Next in a table's first step";
        check.that("row", !(earlier.tables.insert(place) && refers_back), wanted)
    }

    fn searchable_table(&self, name: &str) -> Result<usize, WorkloadError> {
        let place = self.table_index(name)?;
        let wanted = "at least 1, because the table is read or updated";
        Checker(name).that("rows", self.tables[place].rows > 0, wanted)?;
        Checker(name).that("indexes", self.tables[place].indexes > 0, wanted).map(|()| place)
    }

    fn table_index(&self, name: &str) -> Result<usize, WorkloadError> {
        self.tables.iter().position(|table| table.name == name).ok_or_else(|| {
            WorkloadError::UnknownTable {
                name: name.to_owned(),
                declared: self.tables.iter().map(|table| table.name.clone()).collect(),
            }
        })
    }
}

impl Transaction {
    fn check_clients(&self, check: &Checker) -> Result<(), WorkloadError> {
        check.range("clients", self.clients.unwrap_or(1), 1, 50_000)?;
        check.range("rate", self.rate.unwrap_or(1.0), 1e-3, 1e9)?;
        check.that(
            "rate",
            self.rate.is_none() || self.clients.is_some(),
            "given only with `clients`",
        )?;
        let needs_primary = |step: &Step| match step {
            Step::Read(rows) => rows.row == Pick::Oldest,
            _ => !matches!(step, Step::Pause { .. }),
        };
        let wanted =
            "left out here: a standby can only Read and Pause, and cannot read the Oldest row";
        check.that("on_standby", !(self.on_standby && self.has_step(needs_primary)), wanted)
    }
}

impl Extra {
    fn check(&self, all: &[Extra]) -> Result<(), WorkloadError> {
        let check = Checker(&self.name);
        let is_line = !self.name.trim().is_empty() && !self.name.contains(char::is_control);
        check.that("name", is_line, "one line of text")?;
        check.that(
            "name",
            all.iter().filter(|other| other.name == self.name).count() == 1,
            "unique",
        )?;
        let can_share = self.kind != ExtraKind::Spinlock || self.mode == ExtraMode::Exclusive;
        check.that("mode", can_share, "Exclusive for a Spinlock")?;
        let is_endless = self.kind == ExtraKind::Page && self.at == Some(Site::BufferHit);
        check.that("at", !is_endless, "other than BufferHit for a Page, whose use is one")?;
        check.range("hold_us", self.hold_us, 0.0, 1e6)?;
        check.range("per_statement", self.per_statement, 0.0, 1000.0)?;
        check.range("partitions", self.partitions, 1, 4096)
    }
}

/// What the steps of a transaction have used so far.
#[derive(Default)]
struct Earlier {
    tables: std::collections::BTreeSet<usize>,
    /// The tables whose last pick was the oldest row.
    queues: std::collections::BTreeSet<usize>,
    savepoint: bool,
}

/// Checks the keys of one table or transaction.
struct Checker<'a>(&'a str);

impl Checker<'_> {
    fn that(&self, key: &'static str, holds: bool, wanted: &str) -> Result<(), WorkloadError> {
        holds.then_some(()).ok_or_else(|| self.fault(key, wanted))
    }

    fn fault(&self, key: &'static str, wanted: &str) -> WorkloadError {
        WorkloadError::Invalid { owner: self.0.to_owned(), key, wanted: wanted.to_owned() }
    }

    fn range<T: PartialOrd + std::fmt::Display>(
        &self,
        key: &'static str,
        value: T,
        min: T,
        max: T,
    ) -> Result<(), WorkloadError> {
        self.that(key, min <= value && value <= max, &format!("from {min} to {max}, not {value}"))
    }
}
