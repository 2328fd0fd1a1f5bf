//! Workloads as data: tables, and transactions made of statements made of steps.

pub(crate) mod connection;
pub(crate) mod groups;
pub(crate) mod naming;
pub(crate) mod overrides;
pub(crate) mod past;
pub(crate) mod redesign;
pub(crate) mod scale;
pub(crate) mod steps;
pub(crate) mod times;
mod validation;

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use steps::one;
pub(crate) use steps::{Pick, Rows, Step};
pub use validation::WorkloadError;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[
    &scale::MECHANISM,
    &overrides::MECHANISM,
    &past::MECHANISM,
    &redesign::MECHANISM,
    &times::MECHANISM,
];

/// What the clients do. It is read from a workload file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub(crate) format: u32,
    /// One line about it.
    #[serde(default)]
    pub description: String,
    /// Terminals for each unit of scale, which share the connections. Without it, one for each.
    #[serde(default)]
    pub(crate) terminals: Option<u64>,
    /// The transaction whose rate a minute is reported as NOTPM.
    #[serde(default)]
    pub notpm_of: Option<String>,
    /// Transactions arrive at random, so many a second, whether or not the server keeps up.
    #[serde(default)]
    pub rate: Option<f64>,
    /// The clients share at most so many connections, each for one transaction at a time.
    #[serde(default)]
    pub(crate) pool_size: Option<u32>,
    /// One transaction has been open for so many xids when the run starts, and stays open.
    #[serde(default)]
    pub(crate) long_transaction_xids: Option<u64>,
    /// The speed of the core that the statements' times are for, if that is not the reference core.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) core_speed: Option<f64>,
    /// What else the statements share.
    #[serde(default)]
    pub extras: Vec<Extra>,
    pub(crate) tables: Vec<Table>,
    pub(crate) transactions: Vec<Transaction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    pub name: String,
    /// For each unit of scale.
    pub rows: u64,
    #[serde(default = "pgbench_rows_per_page")]
    pub rows_per_page: u64,
    /// Planning locks them all. Look-ups use the first.
    #[serde(default = "one")]
    pub indexes: u32,
    #[serde(default = "four_byte_keys_per_leaf")]
    pub keys_per_leaf: u64,
    /// It does not grow with the scale.
    #[serde(default)]
    pub fixed: bool,
    /// Up to this size it lies on one page, and is read without its index.
    #[serde(default)]
    pub scan_up_to_rows: u64,
    /// The dead row versions that a page takes before a visitor prunes it.
    #[serde(default)]
    pub spare_rows: u64,
    /// The share of updates that find no room on their page.
    #[serde(default)]
    pub moves: f64,
    /// Range partitions of the key, each with the table's indexes. 0 is a plain table.
    #[serde(default)]
    pub partitions: u32,
    #[serde(default)]
    pub skew: Option<Skew>,
    /// An insert locks one row of each of these tables, as a foreign key does.
    #[serde(default)]
    pub references: Vec<String>,
    #[serde(default)]
    pub key: Key,
    /// The long transaction has updated every row, and its readers find that out.
    #[serde(default)]
    pub batch_updated: bool,
    /// Its changes go into the WAL.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub logged: bool,
    /// These two are filled in by [`Workload::linked`]: the places of `references` in the list, and
    /// whether some step takes its oldest row.
    #[serde(skip)]
    pub parents: Vec<usize>,
    #[serde(skip)]
    pub is_queue: bool,
}

/// Where the key of a new row falls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Key {
    #[default]
    Random,
    /// It comes from a sequence.
    Ascending,
}

/// The first `rows` of a table get `visits` of the random picks. Both are shares.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Skew {
    pub rows: f64,
    pub visits: f64,
}

/// A lock, a counter or a page that statements use, as an extension's hooks do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Extra {
    pub(crate) name: String,
    pub(crate) kind: ExtraKind,
    #[serde(default)]
    pub(crate) mode: ExtraMode,
    /// Work while it is held, on the reference core.
    #[serde(default)]
    pub(crate) hold_us: f64,
    /// Where it is used, in place of throughout each statement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) at: Option<Site>,
    /// Uses for each statement, spread evenly up to its end, or for each pass of its place. A fraction is a chance.
    #[serde(default = "one")]
    pub(crate) per_statement: f64,
    /// Each use takes one of so many copies, at random.
    #[serde(default = "one")]
    pub(crate) partitions: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Site {
    /// A page was found in the shared buffers, and is pinned.
    BufferHit,
    /// A record is about to be inserted.
    WalInsert,
    /// A snapshot has been taken.
    Snapshot,
    /// A transaction with an xid is about to commit.
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ExtraKind {
    LwLock,
    Spinlock,
    Counter,
    Page,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ExtraMode {
    Shared,
    #[default]
    Exclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Transaction {
    pub name: String,
    #[serde(default = "one")]
    pub weight: f64,
    /// The terminal's fixed pause before it, and mean pause after it.
    #[serde(default)]
    pub keying_s: f64,
    #[serde(default)]
    pub think_s: f64,
    /// The share that rolls back instead of committing.
    #[serde(default)]
    pub rollback: f64,
    /// Even a lone statement is sent between BEGIN and COMMIT.
    #[serde(default)]
    pub block: bool,
    /// Each statement commits by itself, and the whole counts as one, as a script does in pgbench.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub autocommit: bool,
    /// All its statements go in one round trip, with no BEGIN or COMMIT.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pipeline: bool,
    /// It is not part of the mix: so many clients of its own run it beside those that are measured.
    #[serde(default)]
    pub clients: Option<u32>,
    /// Those clients start so many a second, and else as many as they can.
    #[serde(default)]
    pub rate: Option<f64>,
    #[serde(default)]
    pub on_standby: bool,
    /// More than one are sent between BEGIN and COMMIT, each in a round trip of its own.
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Statement {
    /// What explanations call it. It is never parsed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    /// How often it is sent. A fraction is a chance.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub times: f64,
    /// Under `autocommit`, neighbours with the same number go between one BEGIN and COMMIT.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block: Option<u32>,
    /// The application's time after the reply.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pause_ms: f64,
    /// Parsing and planning on the reference core, which a prepared statement skips.
    #[serde(default)]
    pub plan_us: f64,
    /// Without it, the times that it leaves out are those counted on its release.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub execute_us: Option<f64>,
    /// What each partition that it opens adds to those two.
    #[serde(default)]
    pub partition_plan_us: f64,
    #[serde(default)]
    pub partition_execute_us: f64,
    /// What each index after a table's first adds to the planning.
    #[serde(default)]
    pub index_plan_us: f64,
    /// Makes it a function, in which each step is a query with this CPU time and its own snapshot.
    #[serde(default)]
    pub inner_us: Option<f64>,
    /// Without it, it writes the records of its steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wal: Option<StatementWal>,
    #[serde(default)]
    pub steps: Vec<Step>,
}

/// What one call of a statement writes on average, as pg_stat_statements counts it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatementWal {
    /// A fraction is a chance.
    pub records: f64,
    /// Of them all, without the images of pages. Without it, each has the size that its step gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<f64>,
}

impl StatementWal {
    /// The most records that a workload may give.
    pub const RECORDS_MAX: f64 = 1e6;
    /// The bytes that one of them may have: from a bare header to a few pages.
    pub const RECORD_BYTES: RangeInclusive<f64> = 24.0..=32_768.0;
}

fn yes() -> bool {
    true
}

fn is_one(value: &f64) -> bool {
    *value == 1.0
}

fn is_zero(value: &f64) -> bool {
    *value == 0.0
}

fn four_byte_keys_per_leaf() -> u64 {
    366
}

fn pgbench_rows_per_page() -> u64 {
    61
}

impl Transaction {
    /// Visits every plain step, with how often one such transaction runs it.
    pub fn for_each_step(&self, mut visit: impl FnMut(&Step, f64)) {
        self.statements.iter().for_each(|it| steps::for_each_step(&it.steps, it.times, &mut visit));
    }

    /// The server's transactions in it: their statements, and whether BEGIN and COMMIT are sent.
    pub fn parts(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        let together = |a: &Statement, b: &Statement| {
            !self.autocommit || a.block.is_some() && a.block == b.block
        };
        let mut end = 0;
        self.statements.chunk_by(together).map(move |part| {
            end += part.len();
            let is_block = match self.autocommit {
                true => part[0].block.is_some(),
                false if self.pipeline => false,
                false => self.block || part.len() > 1 || part[0].times != 1.0,
            };
            (end - part.len()..end, is_block)
        })
    }

    pub fn has_step(&self, is_wanted: impl Fn(&Step) -> bool) -> bool {
        self.statements.iter().any(|statement| statement.has_step(&is_wanted))
    }
}

impl Statement {
    pub fn has_step(&self, is_wanted: impl Fn(&Step) -> bool) -> bool {
        let mut is_found = false;
        steps::for_each_step(&self.steps, 1.0, &mut |step, _| is_found |= is_wanted(step));
        is_found
    }

    fn cpu_times(&mut self) -> impl Iterator<Item = &mut f64> {
        let times = [
            &mut self.plan_us,
            &mut self.partition_plan_us,
            &mut self.partition_execute_us,
            &mut self.index_plan_us,
        ];
        times.into_iter().chain(&mut self.execute_us).chain(&mut self.inner_us)
    }
}

/// A bare number, also for a reader that wants `Some` around an option.
fn given<'de, D: serde::Deserializer<'de>>(reader: D) -> Result<Option<f64>, D::Error> {
    f64::deserialize(reader).map(Some)
}

impl Workload {
    pub(crate) fn has_step(&self, is_wanted: impl Fn(&Step) -> bool) -> bool {
        self.transactions.iter().any(|transaction| transaction.has_step(&is_wanted))
    }

    /// Whether some step changes a page.
    pub fn writes(&self) -> bool {
        self.has_step(Step::writes)
    }

    pub(crate) fn has_queue(&self) -> bool {
        self.tables.iter().any(|table| table.is_queue)
    }

    /// Whether some row is deleted, or taken out of a queue.
    pub(crate) fn deletes(&self) -> bool {
        self.has_step(|step| {
            matches!(step, Step::Delete(_)) || step.rows().is_some_and(|it| it.row == Pick::Oldest)
        })
    }

    /// Whether some row is locked without being changed.
    pub(crate) fn locks_rows(&self) -> bool {
        self.tables.iter().any(|table| !table.parents.is_empty())
            || self.has_step(|step| matches!(step, Step::Lock(_)))
    }

    /// In the order of a measurement's kinds.
    pub fn transaction_names(&self) -> impl Iterator<Item = String> {
        self.transactions.iter().map(|it| it.name.clone())
    }

    /// Whether it has a fixed arrival rate.
    pub fn has_rate(&self) -> bool {
        self.rate.is_some()
    }

    /// Whether it has that or pauses, and so may ask for less than the server could do.
    pub fn sets_its_own_pace(&self) -> bool {
        self.has_rate() || self.transactions.iter().any(|t| t.keying_s + t.think_s > 0.0)
    }

    /// A copy with no fixed rate and few clients of its own, in which nothing takes longer than `most_us`.
    pub(crate) fn hurried(&self, most_us: f64) -> Workload {
        let mut hurried = Workload { rate: None, ..self.clone() };
        for transaction in &mut hurried.transactions {
            (transaction.rate, transaction.clients) =
                (None, transaction.clients.map(|count| count.min(3)));
        }
        for statement in hurried.transactions.iter_mut().flat_map(|t| &mut t.statements) {
            steps::hurry(&mut statement.steps, most_us);
            statement.cpu_times().for_each(|us| *us = us.min(most_us));
            statement.pause_ms = statement.pause_ms.min(most_us / 1e3);
            statement.wal = None;
        }
        hurried.extras.iter_mut().for_each(|extra| extra.hold_us = extra.hold_us.min(most_us));
        hurried
    }
}
