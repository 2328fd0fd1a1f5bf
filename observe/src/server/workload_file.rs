//! The part of a workload file that an import writes. What has its default is left out, so that the
//! file stays short enough to edit.

use pgcurve_experiment::base::files::ron_file;
use pgcurve_models::{LockMode, RowMode, StatementWal};
use serde::Serialize;

const COMMENTS: [&str; 6] = [
    "Written by `pgcurve import`. Change whatever you know better.",
    "The times are microseconds on the server's own cores, whose speed is `core_speed`. They leave",
    "out the waits, and the work on locks and pages that the model does by itself.",
    "A statement without times takes those that were counted for its like on real builds.",
    "A weight is how often the transaction ran. `among` is the number of rows that a step falls on.",
    "`wal` is what the server counted for one call, without the images of pages.",
];
/// A statement's steps share one line.
const DEPTH: usize = 5;

/// A struct whose fields after the first group are written only if they differ from their defaults.
macro_rules! sparse {
    ($name:ident { $($always:ident: $kind:ty),* } { $($given:ident: $given_kind:ty),* } $($last:ident: $last_kind:ty)?) => {
        #[derive(Clone, Default, Serialize)]
        pub(super) struct $name {
            $(pub $always: $kind,)*
            $(#[serde(skip_serializing_if = "is_default")] pub $given: $given_kind,)*
            $(pub $last: $last_kind,)?
        }
    };
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize)]
pub(super) struct Workload<'a> {
    pub format: u32,
    pub core_speed: f64,
    pub tables: &'a [Table],
    pub transactions: Vec<Transaction>,
}

sparse! {
    Table { name: String, rows: u64, fixed: bool, indexes: u32 } {
        rows_per_page: u64,
        spare_rows: u64,
        scan_up_to_rows: u64,
        moves: f64,
        logged: Option<bool>,
        partitions: u32,
        skew: Option<Skew>,
        key: Option<Key>,
        references: Vec<String>
    }
}

sparse! {
    Transaction { name: String, weight: f64 } { autocommit: bool, block: bool }
    statements: Vec<Statement>
}

sparse! {
    Statement { sql: String } {
        plan_us: f64,
        execute_us: Option<f64>,
        partition_plan_us: f64,
        partition_execute_us: f64,
        times: Option<f64>,
        block: Option<u32>,
        pause_ms: f64,
        wal: Option<StatementWal>
    }
    steps: Vec<Step>
}

sparse! {
    Rows { table: String } {
        mode: Option<RowMode>,
        skip_locked: bool,
        row: Option<Pick>,
        all_partitions: bool,
        among: Option<u64>,
        sorted: bool
    }
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Skew {
    pub rows: f64,
    pub visits: f64,
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) enum Key {
    Ascending,
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) enum Pick {
    Same,
    Oldest,
}

#[derive(Clone, Serialize)]
pub(super) enum Step {
    Read(Rows),
    Insert(Rows),
    Update(Rows),
    Delete(Rows),
    Lock(Rows),
    LockTable { table: String, mode: LockMode },
    AdvisoryLock { shared: bool, keys: u64 },
    Pause { ms: f64 },
    Notify,
    Savepoint,
    Sometimes { share: f64, steps: Vec<Step> },
    Repeat { min: u32, max: u32, steps: Vec<Step> },
}

impl Workload<'_> {
    pub fn text(&self) -> String {
        ron_file(&COMMENTS, "Workload", self, DEPTH)
    }
}
