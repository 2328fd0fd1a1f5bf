//! What a statement does.

use serde::{Deserialize, Serialize};

use crate::base::ids::{LockMode, RowMode};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) enum Step {
    Read(Rows),
    Update(Rows),
    Insert(Rows),
    Delete(Rows),
    /// `SELECT ... FOR UPDATE` and its like.
    Lock(Rows),
    /// One of so many keys, until the transaction ends.
    AdvisoryLock {
        #[serde(default = "one")]
        keys: u64,
        #[serde(default)]
        shared: bool,
    },
    /// One of so many pages of the table's first index, for so much work.
    PageLock {
        table: String,
        #[serde(default = "one")]
        pages: u64,
        #[serde(default)]
        shared: bool,
        #[serde(default)]
        hold_us: f64,
        #[serde(skip)]
        table_index: usize,
    },
    LockTable {
        table: String,
        #[serde(default)]
        mode: LockMode,
        #[serde(skip)]
        table_index: usize,
    },
    Notify,
    Listen,
    /// The application does something else, with the transaction open.
    Pause {
        ms: f64,
    },
    /// Starts a subtransaction, and releases the one before.
    Savepoint,
    /// Starts one inside the one before.
    NestedSavepoint,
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
    /// The lowest key that is still there, as a queue's consumer takes it.
    Oldest,
}

impl Step {
    pub fn rows(&self) -> Option<&Rows> {
        match self {
            Step::Read(rows)
            | Step::Update(rows)
            | Step::Insert(rows)
            | Step::Delete(rows)
            | Step::Lock(rows) => Some(rows),
            _ => None,
        }
    }

    pub fn rows_mut(&mut self) -> Option<&mut Rows> {
        match self {
            Step::Read(rows)
            | Step::Update(rows)
            | Step::Insert(rows)
            | Step::Delete(rows)
            | Step::Lock(rows) => Some(rows),
            _ => None,
        }
    }

    /// Whether it changes a page, and so needs an xid.
    pub fn writes(&self) -> bool {
        matches!(self, Step::Update(_) | Step::Insert(_) | Step::Delete(_) | Step::Lock(_))
    }

    pub fn is_savepoint(&self) -> bool {
        matches!(self, Step::Savepoint | Step::NestedSavepoint)
    }
}

/// The rows that a step works on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rows {
    pub table: String,
    #[serde(default)]
    pub row: Pick,
    /// A random row is one of the table's first so many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub among: Option<u64>,
    /// A statement takes its random rows of this table in the order of their keys, so two never deadlock.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sorted: bool,
    /// The condition does not name the partition key, so every partition is searched.
    #[serde(default)]
    pub all_partitions: bool,
    /// Of a `Lock`. Without one it is `Update`.
    #[serde(default)]
    pub mode: Option<RowMode>,
    /// It passes over a row that is locked, and does not wait.
    #[serde(default)]
    pub skip_locked: bool,
    /// The table's place in the list, filled in by `Workload::linked`.
    #[serde(skip)]
    pub table_index: usize,
}

pub(super) fn one<T: From<u8>>() -> T {
    1.into()
}

/// Visits every plain step, with how often it runs when these run so many `times`.
pub(crate) fn for_each_step(steps: &[Step], times: f64, visit: &mut impl FnMut(&Step, f64)) {
    for step in steps {
        match step {
            Step::Repeat { min, max, steps } => {
                for_each_step(steps, times * (f64::from(*min) + f64::from(*max)) / 2.0, visit)
            }
            Step::Sometimes { share, steps } => for_each_step(steps, times * share, visit),
            _ => visit(step, times),
        }
    }
}

pub(super) fn for_each_step_mut(steps: &mut [Step], visit: &mut impl FnMut(&mut Step)) {
    for step in steps {
        match step {
            Step::Repeat { steps, .. } | Step::Sometimes { steps, .. } => {
                for_each_step_mut(steps, visit)
            }
            _ => visit(step),
        }
    }
}

/// Cuts every pause and hold down to `most_us`.
pub(super) fn hurry(steps: &mut [Step], most_us: f64) {
    for_each_step_mut(steps, &mut |step| match step {
        Step::Pause { ms } => *ms = ms.min(most_us / 1e3),
        Step::PageLock { hold_us, .. } => *hold_us = hold_us.min(most_us),
        _ => {}
    });
}
