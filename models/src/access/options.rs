//! The switches and costs of reading and writing rows.

use super::growth_options::GrowthOptions;
use super::lock_options::LockOptions;
use crate::base::mechanism::{Change, Condition, Mechanism, Remedy, Suspect};
use crate::base::settings::SettingKind::Choice;
use crate::base::settings::{Setting, cost, settings};
use crate::locks::lock_manager::{TUPLE_WAIT, XID_WAIT};
use crate::locks::ssi::SSI;
use crate::process::shmem::Setup;
use crate::storage::tables::ROW_LOCKS;
use crate::wal::UNLOGGED_TABLES;
use crate::xact::proc_array::DENSE_XIDS;
use crate::xact::subtrans::CSN_SNAPSHOTS;

settings! {
ISOLATION = Setting::new(
    "isolation",
    Choice(&["read-committed", "repeatable-read", "serializable"]),
    "read-committed",
    "The isolation level of every transaction.",
);
HEAP_RELOCK = Setting::switch(
    "heap_relock",
    "An index scan locks its leaf once more, to look for further rows.",
);
HOT_UPDATES = Setting::switch(
    "hot_updates",
    "An update that stays on its page needs no index entry, and visitors prune dead versions.",
);
HINTS_FROM_SNAPSHOT = Setting::switch(
    "hints_from_snapshot",
    "An unhinted row is tested against the snapshot, not against the process array.",
);
EARLY_UNLOGGED_HINTS = Setting::switch(
    "early_unlogged_hints",
    "A commit is hinted on an unlogged table before its record is flushed.",
);
INDEX_LOCKS_KEPT = Setting::switch(
    "index_locks_kept",
    "An update keeps the lock on the index that it scanned until the transaction ends.",
);
UPDATE_REFETCH = Setting::switch("update_refetch", "An update fetches the old row a second time.");
XMIN_RESET = Setting::switch(
    "xmin_reset",
    "A backend clears its xmin whenever it holds no snapshot, not only at a transaction's end.",
);
INDEX_PAGE_NS = Setting::counted(
        "index_page_ns",
        "A binary search of an index page, on the reference core.",
    );
PAGE_LINES = Setting::counted(
    "page_lines",
    "Lines that the caches may lack at a visit to a leaf or a heap page: in the mapping table, \
     and along the page's search.",
);
ROW_NS = Setting::counted(
        "row_ns",
        "A look at one row, on the reference core.",
    );
SCANNED_ROW_NS = Setting::counted(
        "scanned_row_ns",
        "A further row version in a sequential scan, on the reference core.",
    );
ROW_VERSION_NS = Setting::counted(
        "row_version_ns",
        "A step along a row's chain of versions, on the reference core.",
    );
LISTED_XID_CYCLES = cost!(listed_xid_cycles = 1.0 in 0.1..=3.0,
    "Cycles for each xid in a search of those that a snapshot lists.",
    Derived("one comparison"));
PRUNE_NS = Setting::counted(
        "prune_ns",
        "Going through a page's rows and closing its gaps, on the reference core.",
    );
ROW_CHANGE_NS = Setting::counted(
        "row_change_ns",
        "Placing a row or an index entry on a page, on the reference core.",
    );
RECHECK_NS = Setting::counted(
        "recheck_ns",
        "Rerunning an update's plan on a newer version of its row, on the reference core.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Clients and statements", SETTINGS)
    .history(&[
        ("2007-09-20", &HEAP_RELOCK, "on"),
        ("2007-09-20", &HOT_UPDATES, "on"),
        ("2008-05-12", &XMIN_RESET, "on"),
        ("2011-10-28", &EARLY_UNLOGGED_HINTS, "on"),
        ("2015-03-25", &HEAP_RELOCK, "off"), // The day is from memory.
        ("2015-08-26", &HINTS_FROM_SNAPSHOT, "on"),
        ("2019-04-04", &INDEX_LOCKS_KEPT, "on"), // The day is from memory.
        ("2021-03-31", &UPDATE_REFETCH, "on"),   // The day is from memory.
    ])
    .suspects(&[Suspect::contention(
        ROW_LOCKS,
        Remedy::new("waiting for the same rows (row locks)", &[Change::Waive(ROW_LOCKS)])
            .on_events(&[XID_WAIT, TUPLE_WAIT]),
    )])
    .remedies(&[Remedy::new(
        "use repeatable read, which allows anomalies",
        &[Change::Set(&ISOLATION, "repeatable-read")],
    )
    .given(&[Condition::Is(&ISOLATION, "serializable")])]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isolation {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Copy)]
pub(crate) struct AccessOptions {
    pub isolation: Isolation,
    pub heap_relock: bool,
    pub hot_updates: bool,
    pub hints_from_snapshot: bool,
    pub early_unlogged_hints: bool,
    pub index_locks_kept: bool,
    pub update_refetch: bool,
    pub xmin_reset: bool,
    pub asks_for_horizon: bool,
    pub index_page_ns: f64,
    pub page_lines: f64,
    pub row_ns: f64,
    pub scanned_row_ns: f64,
    pub row_version_ns: f64,
    pub listed_xid_cycles: f64,
    pub prune_ns: f64,
    pub row_change_ns: f64,
    pub recheck_ns: f64,
    pub locks: LockOptions,
    pub growth: GrowthOptions,
    pub is_standby: bool,
    pub writes_wal: bool,
}

impl AccessOptions {
    pub fn new(setup: &Setup) -> AccessOptions {
        let settings = setup.settings;
        use Isolation::{ReadCommitted, RepeatableRead, Serializable};
        let strictest = if settings.on(&SSI) { Serializable } else { RepeatableRead };
        AccessOptions {
            isolation: settings.choose(&ISOLATION, [ReadCommitted, RepeatableRead, strictest]),
            heap_relock: settings.on(&HEAP_RELOCK),
            hot_updates: settings.on(&HOT_UPDATES),
            // A standby's process array has none of the primary's xids to test against.
            hints_from_snapshot: settings.on(&HINTS_FROM_SNAPSHOT) || setup.is_standby,
            early_unlogged_hints: settings.on(&EARLY_UNLOGGED_HINTS),
            index_locks_kept: settings.on(&INDEX_LOCKS_KEPT),
            update_refetch: settings.on(&UPDATE_REFETCH),
            xmin_reset: settings.on(&XMIN_RESET),
            asks_for_horizon: settings.on(&DENSE_XIDS) || settings.on(&CSN_SNAPSHOTS),
            index_page_ns: settings.number(&INDEX_PAGE_NS),
            page_lines: settings.number(&PAGE_LINES),
            row_ns: settings.number(&ROW_NS),
            scanned_row_ns: settings.number(&SCANNED_ROW_NS),
            row_version_ns: settings.number(&ROW_VERSION_NS),
            listed_xid_cycles: settings.number(&LISTED_XID_CYCLES),
            prune_ns: settings.number(&PRUNE_NS),
            row_change_ns: settings.number(&ROW_CHANGE_NS),
            recheck_ns: settings.number(&RECHECK_NS),
            locks: LockOptions::new(settings),
            growth: GrowthOptions::new(setup),
            is_standby: setup.is_standby,
            writes_wal: !setup.is_standby && !settings.on(&UNLOGGED_TABLES),
        }
    }
}
