//! Workloads as data: tables, and transactions made of statements made of steps.

use serde::{Deserialize, Serialize};

const CPU_US_MAX: f64 = 1e9;
const PAUSE_S_MAX: f64 = 3600.0;
const STEPS_MAX: u64 = 100_000;
const ROWS_MAX: u64 = 1 << 34;
const RELATIONS_MAX: u32 = 10_000;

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
}

impl Workload {
    /// Checks what the file's syntax cannot.
    pub fn check(&self) -> Result<(), WorkloadError> {
        self.linked().map(drop)
    }

    /// A checked copy in which steps know their tables by number.
    pub(crate) fn linked(&self) -> Result<Workload, WorkloadError> {
        let mut linked = self.clone();
        Checker("the workload").that(
            "transactions",
            !self.transactions.is_empty(),
            "at least one",
        )?;
        Checker("the workload").range("terminals", self.terminals.unwrap_or(1), 1, 10_000)?;
        if let Some(name) = &self.notpm_of {
            let known = self.transactions.iter().any(|transaction| &transaction.name == name);
            Checker(name).that("notpm_of", known, "the name of a transaction")?;
        }
        for (index, table) in self.tables.iter().enumerate() {
            let check = Checker(&table.name);
            check.that("name", self.table_index(&table.name)? == index, "unique")?;
            check.range("rows", table.rows, 0, ROWS_MAX)?;
            check.range("rows_per_page", table.rows_per_page, 1, 291)?;
            check.range("indexes", table.indexes, 0, RELATIONS_MAX)?;
            check.range("keys_per_leaf", table.keys_per_leaf, 2, 2000)?;
            check.range("scan_up_to_rows", table.scan_up_to_rows, 0, 291)?;
            check.range("spare_rows", table.spare_rows, 0, 291)?;
            check.range("moves", table.moves, 0.0, 1.0)?;
        }
        for transaction in &mut linked.transactions {
            let check = Checker(&transaction.name);
            check.range("weight", transaction.weight, 1e-9, 1e9)?;
            check.range("keying_s", transaction.keying_s, 0.0, PAUSE_S_MAX)?;
            check.range("think_s", transaction.think_s, 0.0, PAUSE_S_MAX)?;
            check.range("rollback", transaction.rollback, 0.0, 1.0)?;
            check.that("statements", !transaction.statements.is_empty(), "at least one")?;
            for statement in &mut transaction.statements {
                check.range("plan_us", statement.plan_us, 0.0, CPU_US_MAX)?;
                check.range("execute_us", statement.execute_us, 0.0, CPU_US_MAX)?;
                check.range("inner_us", statement.inner_us.unwrap_or(0.0), 0.0, CPU_US_MAX)?;
                let most_steps = self.link_steps(&mut statement.steps, &check)?;
                check.range("steps", most_steps, 0, STEPS_MAX)?;
            }
        }
        Ok(linked)
    }

    /// Returns the most steps that they can come to.
    fn link_steps(&self, steps: &mut [Step], check: &Checker) -> Result<u64, WorkloadError> {
        let mut most: u64 = 0;
        for step in steps {
            most = most.saturating_add(match step {
                Step::Read(rows) | Step::Update(rows) | Step::Insert(rows) => {
                    rows.table_index = self.table_index(&rows.table)?;
                    1
                }
                Step::Savepoint | Step::RollbackToSavepoint => 1,
                Step::Repeat { min, max, steps } => {
                    check.range("min", *min, 0, *max)?;
                    self.link_steps(steps, check)?.max(1).saturating_mul((*max).into())
                }
                Step::Sometimes { share, steps } => {
                    check.range("share", *share, 0.0, 1.0)?;
                    self.link_steps(steps, check)?
                }
            });
        }
        Ok(most)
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

/// Checks the keys of one table or transaction.
struct Checker<'a>(&'a str);

impl Checker<'_> {
    fn that(&self, key: &'static str, holds: bool, wanted: &str) -> Result<(), WorkloadError> {
        let error =
            || WorkloadError::Invalid { owner: self.0.to_owned(), key, wanted: wanted.to_owned() };
        holds.then_some(()).ok_or_else(error)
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
