//! The switches and costs of tables that grow, and of the dead rows in them.

use pgcurve_sim::Reason;

use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Mechanism, Remedy, Suspect};
use crate::base::settings::SettingKind::{Choice, Whole};
use crate::base::settings::{Setting, cost, settings};
use crate::locks::lock_manager::EXTENSION_WAIT;
use crate::process::shmem::Setup;

settings! {
    RELATION_EXTENSION = Setting::new(
        "relation_extension",
        Choice(&["one-page", "bulk", "outside-lock"]),
        "one-page",
        "A table grows by a page at a time, by 20 more for each waiter, or by one more for each with \
         the buffers found beforehand.",
    );
    RIGHTMOST_LEAF_CACHED = Setting::switch(
        "rightmost_leaf_cached",
        "An insert of an ascending key first tries the leaf that it used last.",
    );
    SEQUENCE_CACHE = Setting::new(
        "sequence_cache",
        Whole(1, 1_000_000),
        "1",
        "The `CACHE` of every sequence: values that a backend takes at a time.",
    );
    EXTEND_NS = cost!(extend_ns = 4000.0 in 1500.0..=20000.0 for AllMachines,
        "Writing a new page of zeros to the kernel's cache, on the reference core.",
        Assumed(""));
    SPLIT_NS = Setting::counted(
        "split_ns",
        "Dealing a full leaf's entries out to two pages, on the reference core.",
    );
    MARKED_ENTRY_NS = cost!(marked_entry_ns = 1.1 in 0.3..=5.0,
        "Passing an index entry that is marked dead, on the reference core.",
        Measured("release 15"));
    DEAD_ENTRY_NS = cost!(dead_entry_ns = 72.0 in 20.0..=200.0,
        "Following an index entry to a dead row, on the reference core.",
        Measured("release 15"));
    OLD_VERSION_NS = cost!(old_version_ns = 11.0 in 3.0..=40.0,
        "Passing a row's version that a long transaction keeps, on the reference core.",
        Measured("release 15"));
    PAGE_VISIT_NS = cost!(page_visit_ns = 150.0 in 60.0..=600.0,
        "Pinning and locking a further page of dead rows, on the reference core.",
        Derived("a look-up and six atomic operations"));
}

/// What a backend's time is booked under while it passes dead rows.
const DEAD_ROWS: &str = "DeadRows";
const EXTENDING: &str = "IO:DataFileExtend";

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Growing and dying rows", SETTINGS)
    .needs(&[(Need::Sequence, &[&SEQUENCE_CACHE, &RIGHTMOST_LEAF_CACHED])])
    // These days are from memory.
    .history(&[
        ("2016-04-08", &RELATION_EXTENSION, "bulk"),
        ("2018-03-26", &RIGHTMOST_LEAF_CACHED, "on"),
        ("2023-04-06", &RELATION_EXTENSION, "outside-lock"),
    ])
    .suspects(&[
        Suspect::contention(
            "dead-rows",
            Remedy::new(
                "the dead rows that scans pass",
                &[
                    Change::Set(&MARKED_ENTRY_NS, "0"),
                    Change::Set(&DEAD_ENTRY_NS, "0"),
                    Change::Set(&OLD_VERSION_NS, "0"),
                    Change::Set(&PAGE_VISIT_NS, "0"),
                ],
            )
            .on_events(&[DEAD_ROWS]),
        ),
        Suspect::contention(
            "extension",
            Remedy::new("adding pages to a table", &[Change::Set(&EXTEND_NS, "0")])
                .on_events(&[EXTENSION_WAIT, EXTENDING]),
        ),
    ])
    .remedies(&[
        Remedy::new("give the sequences a CACHE of 100", &[Change::Set(&SEQUENCE_CACHE, "100")])
            .on_events(&["LWLock:BufferContent"]),
        Remedy::new("vacuum more often", super::vacuum_options::EAGER).on_events(&[DEAD_ROWS]),
    ]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extension {
    OnePage,
    Bulk,
    OutsideLock,
}

#[derive(Clone, Copy)]
pub(crate) struct GrowthOptions {
    pub extension: Extension,
    pub caches_rightmost_leaf: bool,
    pub sequence_cache: u64,
    pub extend_ns: f64,
    pub split_ns: f64,
    pub marked_entry_ns: f64,
    pub dead_entry_ns: f64,
    pub old_version_ns: f64,
    pub page_visit_ns: f64,
    pub extending: Reason,
    pub passing_dead_rows: Reason,
}

impl GrowthOptions {
    pub fn new(setup: &Setup) -> GrowthOptions {
        use Extension::{Bulk, OnePage, OutsideLock};
        let settings = setup.settings;
        GrowthOptions {
            extension: settings.choose(&RELATION_EXTENSION, [OnePage, Bulk, OutsideLock]),
            caches_rightmost_leaf: settings.on(&RIGHTMOST_LEAF_CACHED),
            sequence_cache: settings.whole(&SEQUENCE_CACHE),
            extend_ns: settings.number(&EXTEND_NS),
            split_ns: settings.number(&SPLIT_NS),
            marked_entry_ns: settings.number(&MARKED_ENTRY_NS),
            dead_entry_ns: settings.number(&DEAD_ENTRY_NS),
            old_version_ns: settings.number(&OLD_VERSION_NS),
            page_visit_ns: settings.number(&PAGE_VISIT_NS),
            extending: setup.computer.reason(EXTENDING),
            passing_dead_rows: setup.computer.reason(DEAD_ROWS),
        }
    }
}
