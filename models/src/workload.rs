//! Workloads as data: tables, and transactions made of statements made of steps.

pub(crate) mod connection;
pub(crate) mod overrides;
pub(crate) mod scale;
mod validation;

use serde::{Deserialize, Serialize};

pub use validation::WorkloadError;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[&scale::MECHANISM, &overrides::MECHANISM];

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
}

/// The first `rows` of a table get `visits` of the random picks. Both are shares.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Skew {
    pub rows: f64,
    pub visits: f64,
}

/// A lock, a counter or a page that statements use at their end, as an extension's hook does.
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
    /// Uses for each statement. A fraction is a chance.
    #[serde(default = "one")]
    pub(crate) per_statement: f64,
    /// Each use takes one of so many copies, at random.
    #[serde(default = "one")]
    pub(crate) partitions: u32,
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
    /// More than one are sent between BEGIN and COMMIT, each in a round trip of its own.
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Statement {
    /// Parsing and planning on the reference core, which a prepared statement skips.
    #[serde(default)]
    pub plan_us: f64,
    pub execute_us: f64,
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
    #[serde(default)]
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) enum Step {
    Read(Rows),
    Update(Rows),
    Insert(Rows),
    /// Starts a subtransaction, and releases the one before.
    Savepoint,
    RollbackToSavepoint,
    Repeat {
        min: u32,
        max: u32,
        steps: Vec<Step>,
    },
    Sometimes {
        share: f64,
        steps: Vec<Step>,
    },
}

/// How a step picks its row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Pick {
    /// Any row of the table.
    #[default]
    Random,
    /// Any row in the terminal's own unit of scale.
    Home,
    /// The same, but one that was used so lately that it is still in memory.
    Recent,
    /// The row that the transaction last picked in this table.
    Same,
    /// The row after that one.
    Next,
    /// A key above all others, so that a read finds nothing and leaves the heap alone.
    Absent,
}

impl Step {
    pub fn rows(&self) -> Option<&Rows> {
        match self {
            Step::Read(rows) | Step::Update(rows) | Step::Insert(rows) => Some(rows),
            _ => None,
        }
    }
}

/// The rows that a step works on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rows {
    pub table: String,
    #[serde(default)]
    pub row: Pick,
    /// The condition does not name the partition key, so every partition is searched.
    #[serde(default)]
    pub all_partitions: bool,
    /// The table's place in the list, filled in by [`Workload::linked`].
    #[serde(skip)]
    pub table_index: usize,
}

fn one<T: From<u8>>() -> T {
    1.into()
}

fn four_byte_keys_per_leaf() -> u64 {
    366
}

fn pgbench_rows_per_page() -> u64 {
    61
}

impl Workload {
    /// Whether it has a fixed arrival rate.
    pub fn has_rate(&self) -> bool {
        self.rate.is_some()
    }

    /// Whether it has that or pauses, and so may ask for less than the server could do.
    pub fn sets_its_own_pace(&self) -> bool {
        self.has_rate() || self.transactions.iter().any(|t| t.keying_s + t.think_s > 0.0)
    }

    /// A copy with no fixed rate, in which no CPU time is longer than `most_us`.
    pub(crate) fn hurried(&self, most_us: f64) -> Workload {
        let mut hurried = Workload { rate: None, ..self.clone() };
        for statement in hurried.transactions.iter_mut().flat_map(|t| &mut t.statements) {
            let times = [
                &mut statement.plan_us,
                &mut statement.execute_us,
                &mut statement.partition_plan_us,
                &mut statement.partition_execute_us,
                &mut statement.index_plan_us,
            ];
            times.into_iter().chain(&mut statement.inner_us).for_each(|us| *us = us.min(most_us));
        }
        hurried.extras.iter_mut().for_each(|extra| extra.hold_us = extra.hold_us.min(most_us));
        hurried
    }
}
