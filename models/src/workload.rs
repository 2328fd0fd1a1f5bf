//! Workloads as data: tables, and transactions made of statements made of steps.

use serde::{Deserialize, Serialize};

const CPU_US_MAX: f64 = 1e9;
const ROWS_MAX: u64 = 1 << 40;
const RELATIONS_MAX: u32 = 10_000;

/// What the clients do. It is read from a workload file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub(crate) format: u32,
    /// One line about it.
    #[serde(default)]
    pub description: String,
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Transaction {
    pub name: String,
    #[serde(default = "one")]
    pub weight: f64,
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
    #[serde(default)]
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) enum Step {
    Read(Rows),
}

/// The rows that a step works on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rows {
    pub table: String,
    /// The table's place in the list, filled in by [`Workload::linked`].
    #[serde(skip)]
    pub table_index: usize,
}

fn one<T: From<u8>>() -> T {
    1.into()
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
        for (index, table) in self.tables.iter().enumerate() {
            let check = Checker(&table.name);
            check.that("name", self.table_index(&table.name)? == index, "unique")?;
            check.range("rows", table.rows, 0, ROWS_MAX)?;
            check.range("rows_per_page", table.rows_per_page, 1, 291)?;
            check.range("indexes", table.indexes, 0, RELATIONS_MAX)?;
        }
        for transaction in &mut linked.transactions {
            let check = Checker(&transaction.name);
            check.range("weight", transaction.weight, 1e-9, 1e9)?;
            check.that("statements", !transaction.statements.is_empty(), "at least one")?;
            for statement in &mut transaction.statements {
                check.range("plan_us", statement.plan_us, 0.0, CPU_US_MAX)?;
                check.range("execute_us", statement.execute_us, 0.0, CPU_US_MAX)?;
                self.link_steps(&mut statement.steps)?;
            }
        }
        Ok(linked)
    }

    fn link_steps(&self, steps: &mut [Step]) -> Result<(), WorkloadError> {
        for Step::Read(rows) in steps {
            rows.table_index = self.table_index(&rows.table)?;
        }
        Ok(())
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
