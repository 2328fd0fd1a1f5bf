//! An imported workload with a few values left open for the calibration, and its file.

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_models::StatementWal;

use super::times::PAGES_PER_LOOK_UP;
use super::workload_file as file;
use crate::sql::scrubbed;

const LABEL_CHARACTERS_MAX: usize = 100;
/// The model's own work on a foreign key is about that of so many steps.
const STEPS_PER_CHECK: f64 = 4.0;
/// However much the model charges by itself, a statement keeps this share of its time.
const KEPT_SHARE_MIN: f64 = 0.1;
/// A shorter pause would cost the model more in sleeping and waking than it lasts.
const PAUSE_US_MIN: f64 = 10.0;
/// A step whose count is this near a whole one takes that.
const COUNT_TOLERANCE: f64 = 0.05;
const TIME_US_MAX: f64 = 1e7;

pub struct Draft {
    pub(super) tables: Vec<file::Table>,
    pub(super) transactions: Vec<DraftTransaction>,
    /// Its times come from a server.
    pub is_measured: bool,
    /// A plain round trip between two statements of a block.
    pub gap_us: Option<f64>,
}

pub(super) struct DraftTransaction {
    pub name: String,
    pub count: f64,
    pub statements: Vec<DraftStatement>,
}

/// Measured times are in the server's own microseconds, and guessed ones in those of the reference core.
pub(super) struct DraftStatement {
    pub sql: String,
    pub execute_us: Option<f64>,
    pub guessed_execute_us: f64,
    /// It reads a whole table, so the counted times of statements by key do not hold for it.
    pub scans: bool,
    pub plan_us: Option<f64>,
    pub guessed_plan_us: f64,
    /// What no entry counts.
    pub outside_us: f64,
    pub is_outside_measured: bool,
    /// Each call is planned.
    pub plans: bool,
    /// The partitions that it searches, and the share of its time that each takes.
    pub partitions: u32,
    pub partition_share: f64,
    pub times: f64,
    pub block: Option<u32>,
    pub pause_ms: f64,
    pub gap_us: Option<f64>,
    pub wal: Option<StatementWal>,
    pub steps: Vec<Step>,
    /// Look-ups for the buffers that it visited beyond those of its steps. How many are needed is open.
    pub further_reads: Vec<Step>,
    /// The buffers of long scans, which no step visits.
    pub unvisited: f64,
}

/// How many rows or keys a lock falls on.
#[derive(Clone, Copy)]
pub(super) enum Keys {
    Known(u64),
    Fitted(f64),
}

#[derive(Clone)]
pub(super) struct Step {
    /// Without its counts of rows and keys.
    pub plain: file::Step,
    /// How often it is taken. A fraction is a chance.
    pub count: f64,
    pub among: Option<Keys>,
    pub advisory_keys: Option<Keys>,
    pub checks: f64,
    pub partitions: u32,
}

/// What the calibration finds.
#[derive(Clone, Copy, Debug)]
pub struct Open {
    /// Of the server's cores.
    pub core_speed: f64,
    /// What the model charges by itself for a step, and so is taken out of the measured times.
    pub step_us: f64,
    /// The model's own time from a reply to the next statement. The rest of a gap is a pause.
    pub gap_us: f64,
    /// Factors on the fitted counts of hot rows and of advisory keys.
    pub rows: f64,
    pub advisory_keys: f64,
    /// A factor on the further reads.
    pub reads: f64,
}

impl Open {
    pub fn at_start(core_speed: f64) -> Open {
        Open {
            core_speed,
            step_us: 0.0,
            gap_us: f64::MAX,
            rows: 1.0,
            advisory_keys: 1.0,
            reads: 0.0,
        }
    }
}

/// Without its literals, on one line, and short.
pub fn label(sql: &str) -> String {
    let text = scrubbed(sql).replace(char::is_control, " ");
    let start: String = text.chars().take(LABEL_CHARACTERS_MAX).collect();
    if start.len() < text.len() { start + "..." } else { start }
}

/// Its records keep a size that a workload may have.
fn rounded_wal(wal: StatementWal) -> StatementWal {
    let (records, (least, most)) =
        (rounded(wal.records, 3), StatementWal::RECORD_BYTES.into_inner());
    let bytes = wal.bytes.map(|bytes| rounded(bytes, 3).clamp(least * records, most * records));
    StatementWal { records, bytes }
}

impl Step {
    pub fn new(plain: file::Step) -> Step {
        Step { plain, count: 1.0, among: None, advisory_keys: None, checks: 0.0, partitions: 0 }
    }

    fn written(&self, open: &Open) -> file::Step {
        use file::Step::{AdvisoryLock, Delete, Lock, Repeat, Sometimes, Update};
        let count = |keys: Keys, factor: f64| match keys {
            Keys::Known(count) => count,
            Keys::Fitted(guess) => (guess * factor).round().clamp(1.0, 1e9) as u64,
        };
        let mut plain = self.plain.clone();
        match (&mut plain, self.advisory_keys) {
            (Update(rows) | Delete(rows) | Lock(rows), _) => {
                rows.among = self.among.map(|keys| count(keys, open.rows));
                // Every execution of one plan meets its rows in the same order.
                rows.sorted = self.count > 1.0 + COUNT_TOLERANCE && rows.row.is_none();
            }
            (AdvisoryLock { keys, .. }, Some(given)) => *keys = count(given, open.advisory_keys),
            _ => {}
        }
        let times = self.count.ceil();
        let repeated = |count: f64, step| {
            if count > 1.0 {
                Repeat { min: count as u32, max: count as u32, steps: vec![step] }
            } else {
                step
            }
        };
        match (self.count / self.count.round() - 1.0).abs() < COUNT_TOLERANCE {
            true => repeated(self.count.round(), plain),
            false => repeated(
                times,
                Sometimes { share: rounded(self.count / times, 2), steps: vec![plain] },
            ),
        }
    }
}

impl DraftStatement {
    /// The next statement of its pipeline.
    pub fn take_in(&mut self, next: DraftStatement) {
        let sum = |one: Option<f64>, other: Option<f64>| Some(one? + other?);
        (self.execute_us, self.plan_us) =
            (sum(self.execute_us, next.execute_us), sum(self.plan_us, next.plan_us));
        self.guessed_execute_us += next.guessed_execute_us;
        self.scans |= next.scans;
        self.guessed_plan_us += next.guessed_plan_us;
        self.outside_us += next.outside_us;
        self.pause_ms += next.pause_ms;
        self.steps.extend(next.steps);
        self.further_reads.extend(next.further_reads);
        self.unvisited += next.unvisited;
        self.wal = self.wal.into_iter().chain(next.wal).reduce(|one, other| StatementWal {
            records: (one.records + other.records).min(StatementWal::RECORDS_MAX),
            bytes: sum(one.bytes, other.bytes),
        });
    }

    /// In steps, with one for the statement itself.
    fn size(&self) -> f64 {
        let each = |step: &Step| {
            step.count * (1.0 + STEPS_PER_CHECK * step.checks + 0.5 * f64::from(step.partitions))
        };
        1.0 + self.steps.iter().map(each).sum::<f64>()
    }

    /// Its planning and its execution, with all that the model charges by itself.
    fn whole_us(&self, core_speed: f64) -> (f64, f64) {
        let outside_us = self.outside_us / if self.is_outside_measured { 1.0 } else { core_speed };
        let execute_us = self.execute_us.unwrap_or(self.guessed_execute_us / core_speed);
        match self.plan_us {
            None if self.plans => (0.8 * outside_us, execute_us + 0.2 * outside_us),
            plan_us => {
                (plan_us.unwrap_or(self.guessed_plan_us / core_speed), execute_us + outside_us)
            }
        }
    }

    fn cpu_us(&self, core_speed: f64) -> f64 {
        let (plan_us, execute_us) = self.whole_us(core_speed);
        execute_us + if self.plans { plan_us } else { 0.0 }
    }

    fn written(&self, open: &Open, is_script: bool) -> file::Statement {
        let (plan_us, execute_us) = self.whole_us(open.core_speed);
        let kept = (1.0 - open.step_us * self.size() / self.cpu_us(open.core_speed).max(1e-3))
            .max(KEPT_SHARE_MIN);
        let [plan_us, execute_us] =
            [plan_us * if self.plans { kept } else { 1.0 }, execute_us * kept]
                .map(|us| us.min(TIME_US_MAX));
        let rest = 1.0 - self.partition_share * f64::from(self.partitions);
        let each = if self.partitions > 0 { self.partition_share } else { 0.0 };
        let seen_us = self.gap_us.map(|us| us - open.gap_us).filter(|&us| us >= PAUSE_US_MIN);
        let needed = |step: &Step| Step { count: open.reads * step.count, ..step.clone() };
        let further = Vec::from_iter(self.further_reads.iter().map(needed));
        let steps =
            self.steps.iter().chain(further.iter().filter(|it| it.count >= COUNT_TOLERANCE));
        let timed = file::Statement {
            sql: self.sql.clone(),
            plan_us: rounded(plan_us * rest, 3),
            execute_us: Some(rounded(execute_us * rest, 3)),
            partition_plan_us: rounded(plan_us * each, 3),
            partition_execute_us: rounded(execute_us * each, 3),
            times: (self.times != 1.0).then(|| rounded(self.times.min(10_000.0), 3)),
            block: self.block.filter(|_| is_script),
            pause_ms: rounded(self.pause_ms.max(seen_us.unwrap_or(0.0) / 1e3).min(3.6e6), 2),
            wal: self.wal.map(rounded_wal),
            steps: steps.map(|step| step.written(open)).collect(),
        };
        let (plan_us, partition_plan_us, partition_execute_us) = Default::default();
        match self.execute_us.is_some() || self.scans {
            true => timed,
            false => file::Statement {
                plan_us,
                execute_us: None,
                partition_plan_us,
                partition_execute_us,
                ..timed
            },
        }
    }
}

impl Draft {
    /// Of all transactions, in the time that the statistics cover.
    pub fn count(&self) -> f64 {
        self.transactions.iter().map(|it| it.count).sum()
    }

    /// For one transaction of the mix.
    pub(super) fn mean(&self, of: impl Fn(&DraftStatement) -> f64) -> f64 {
        let sum = |it: &DraftTransaction| {
            it.count * it.statements.iter().map(|it| it.times * of(it)).sum::<f64>()
        };
        self.transactions.iter().map(sum).sum::<f64>() / self.count()
    }

    pub fn steps_per_transaction(&self) -> f64 {
        self.mean(DraftStatement::size)
    }

    /// Of the mean transaction: the buffers that no step is to visit, and those of the further reads.
    pub fn unvisited_and_further(&self) -> (f64, f64) {
        let reads = |it: &DraftStatement| it.further_reads.iter().map(|step| step.count).sum();
        (self.mean(|it| it.unvisited), PAGES_PER_LOOK_UP * self.mean(reads))
    }

    /// Of the mean transaction, with those that begin and end a block.
    pub fn round_trips(&self) -> f64 {
        let blocks = |it: &DraftTransaction| {
            let parts = it.statements.chunk_by(|a, b| a.block == b.block);
            it.count * parts.filter(|part| part[0].block.is_some()).count() as f64
        };
        self.mean(|_| 1.0) + 2.0 * self.transactions.iter().map(blocks).sum::<f64>() / self.count()
    }

    /// Of all statements that are sent.
    pub fn share_in_blocks(&self) -> f64 {
        self.mean(|it| f64::from(it.block.is_some())) / self.mean(|_| 1.0)
    }

    fn statements(&self) -> impl Iterator<Item = &DraftStatement> {
        self.transactions.iter().flat_map(|it| &it.statements)
    }

    /// Whether the count of some hot rows is open, and that of some advisory keys.
    pub fn open_keys(&self) -> [bool; 2] {
        let has = |keys: fn(&Step) -> Option<Keys>| {
            self.statements()
                .flat_map(|it| &it.steps)
                .any(|step| matches!(keys(step), Some(Keys::Fitted(_))))
        };
        [has(|step| step.among), has(|step| step.advisory_keys)]
    }

    /// Each kind's name, its share of the mix, its statements and its CPU time.
    pub fn kinds(&self, core_speed: f64) -> Vec<(&str, f64, usize, f64)> {
        let all = self.count();
        let cpu_us = |it: &DraftTransaction| {
            it.statements.iter().map(|it| it.times * it.cpu_us(core_speed)).sum()
        };
        self.transactions
            .iter()
            .map(|it| (it.name.as_str(), it.count / all, it.statements.len(), cpu_us(it)))
            .collect()
    }

    /// Makes these tables grow with the setting `scale`, at which they have their present sizes.
    pub(super) fn grow_with(&mut self, scale: u64, grows: impl Fn(&str) -> bool) {
        for table in self.tables.iter_mut().filter(|it| grows(&it.name)) {
            (table.rows, table.fixed) = (table.rows.div_ceil(scale), false);
        }
    }

    pub fn text(&self, open: &Open) -> String {
        let transaction = |it: &DraftTransaction| {
            let is_script = it.statements.len() > 1
                && it
                    .statements
                    .iter()
                    .any(|own| own.block.is_none() || own.block != it.statements[0].block);
            file::Transaction {
                name: it.name.clone(),
                weight: rounded(it.count.clamp(1e-3, 1e9), 7),
                autocommit: is_script,
                block: !is_script && it.statements[0].block.is_some(),
                statements: it.statements.iter().map(|it| it.written(open, is_script)).collect(),
            }
        };
        let (core_speed, tables) = (rounded(open.core_speed, 4), &self.tables);
        let transactions = self.transactions.iter().map(transaction).collect();
        file::Workload { format: 1, core_speed, tables, transactions }.text()
    }
}
