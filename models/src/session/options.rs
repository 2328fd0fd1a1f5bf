//! The settings that steer a session.

use crate::settings::SettingKind::{Choice, Number, Whole};
use crate::settings::{Setting, Settings, settings};
use crate::wal::{SYNCHRONOUS_COMMIT, UNLOGGED_TABLES};
use crate::xids::LAZY_XID;

settings! {
    PROTOCOL = Setting::new(
        "protocol",
        Choice(&["simple", "extended", "prepared"]),
        "simple",
        "pgbench's `-M`.",
    );
    ISOLATION = Setting::new(
        "isolation",
        Choice(&["read-committed", "repeatable-read", "serializable"]),
        "read-committed",
        "The isolation level of every transaction.",
    );
    SSI = Setting::switch("ssi", "Serializable takes predicate locks. Without it, it is repeatable read.");
    XMIN_RESET = Setting::switch(
        "xmin_reset",
        "A backend clears its xmin whenever it holds no snapshot, not only at a transaction's end.",
    );
    BIND_SNAPSHOT = Setting::switch("bind_snapshot", "Binding a prepared statement takes a snapshot of its own.");
    HEAP_RELOCK = Setting::switch(
        "heap_relock",
        "An index scan locks the heap page once more, to look for further row versions.",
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
    PRUNE_BEFORE_LOCKING = Setting::switch(
        "prune_before_locking",
        "The planner locks only the partitions that it needs.",
    );
    COMMIT_US = Setting::new(
        "commit_us",
        Number(0.0, 1e6),
        "2",
        "Private work to end a transaction that wrote, on the reference core. Measured on release 15.",
    );
    MESSAGE_US = Setting::new(
        "message_us",
        Number(0.0, 1e6),
        "0.7",
        "A backend's work on any round trip, on the reference core. Measured on release 15.",
    );
    EXTENDED_US = Setting::new(
        "extended_us",
        Number(0.0, 1e6),
        "5",
        "What the extended protocol adds to a statement, on the reference core. Measured on \
         release 15.",
    );
    RELATION_KB = Setting::new(
        "relation_kb",
        Whole(0, 100_000),
        "10",
        "The private memory that a transaction goes through for each relation that it locks. \
         Fitted: 2024-xeon-partition-join, locks-prepared-p100 at 32 to 96 clients.",
    );
    CPU_FACTOR = Setting::new(
        "cpu_factor",
        Number(0.001, 1000.0),
        "1",
        "Scales the CPU time of every statement, for a release or a build that is faster or slower.",
    );
    CPU_JITTER = Setting::new(
        "cpu_jitter",
        Number(0.0, 1.0),
        "0.2",
        "How far a statement's CPU time strays from its mean, evenly either way. Assumed.",
    );
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Simple,
    Extended,
    Prepared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Isolation {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(super) protocol: Protocol,
    pub(super) isolation: Isolation,
    pub(super) xmin_reset: bool,
    pub(super) bind_snapshot: bool,
    pub(super) heap_relock: bool,
    pub(super) hot_updates: bool,
    pub(super) hints_from_snapshot: bool,
    pub(super) early_unlogged_hints: bool,
    pub(super) index_locks_kept: bool,
    pub(super) update_refetch: bool,
    pub(super) prune_before_locking: bool,
    pub(super) lazy_xid: bool,
    pub(super) unlogged: bool,
    pub(super) synchronous_commit: bool,
    pub(super) commit_us: f64,
    pub(super) message_us: f64,
    pub(super) extended_us: f64,
    pub(super) relation_kb: u64,
    pub(super) cpu_factor: f64,
    pub(super) cpu_jitter: f64,
}

impl Options {
    pub fn is_serializable(&self) -> bool {
        self.isolation == Isolation::Serializable
    }

    pub fn new(settings: &Settings) -> Options {
        use Isolation::{ReadCommitted, RepeatableRead, Serializable};
        let strictest = if settings.on(&SSI) { Serializable } else { RepeatableRead };
        Options {
            protocol: settings
                .choose(&PROTOCOL, [Protocol::Simple, Protocol::Extended, Protocol::Prepared]),
            isolation: settings.choose(&ISOLATION, [ReadCommitted, RepeatableRead, strictest]),
            xmin_reset: settings.on(&XMIN_RESET),
            bind_snapshot: settings.on(&BIND_SNAPSHOT),
            heap_relock: settings.on(&HEAP_RELOCK),
            hot_updates: settings.on(&HOT_UPDATES),
            hints_from_snapshot: settings.on(&HINTS_FROM_SNAPSHOT),
            early_unlogged_hints: settings.on(&EARLY_UNLOGGED_HINTS),
            index_locks_kept: settings.on(&INDEX_LOCKS_KEPT),
            update_refetch: settings.on(&UPDATE_REFETCH),
            prune_before_locking: settings.on(&PRUNE_BEFORE_LOCKING),
            lazy_xid: settings.on(&LAZY_XID),
            unlogged: settings.on(&UNLOGGED_TABLES),
            synchronous_commit: settings.on(&SYNCHRONOUS_COMMIT),
            commit_us: settings.number(&COMMIT_US),
            message_us: settings.number(&MESSAGE_US),
            extended_us: settings.number(&EXTENDED_US),
            relation_kb: settings.whole(&RELATION_KB),
            cpu_factor: settings.number(&CPU_FACTOR),
            cpu_jitter: settings.number(&CPU_JITTER),
        }
    }
}
