//! The settings that steer a session.

use crate::base::mechanism::{Change, Condition, Mechanism, Need, Remedy};
use crate::base::settings::SettingKind::{Choice, Number};
use crate::base::settings::{Setting, Settings, settings};
use crate::wal::SYNCHRONOUS_COMMIT;
use crate::workload::Statement;
use crate::workload::times::{UPDATE_EXECUTE_US, UPDATE_PLAN_US};
use crate::xact::xids::LAZY_XID;

settings! {
    PROTOCOL = Setting::new(
        "protocol",
        Choice(&["simple", "extended", "prepared"]),
        "simple",
        "pgbench's `-M`.",
    );
    BIND_SNAPSHOT = Setting::switch("bind_snapshot", "Binding a prepared statement takes a snapshot of its own.");
    PRUNE_BEFORE_LOCKING = Setting::switch(
        "prune_before_locking",
        "The planner locks only the partitions that it needs.",
    );
    PLAN_CACHE_MODE = Setting::new(
        "plan_cache_mode",
        Choice(&["auto", "force-custom-plan", "force-generic-plan"]),
        "force-generic-plan",
        "Whether a prepared statement is planned afresh at each run. With `auto` it is where that \
         prunes partitions, since a generic plan would lock them all.",
    );
    COMMIT_US = Setting::counted(
        "commit_us",
        "Private work to end a transaction that wrote, on the reference core.",
    );
    MESSAGE_US = Setting::counted(
        "message_us",
        "A backend's work on any round trip, on the reference core.",
    );
    EXTENDED_US = Setting::counted(
        "extended_us",
        "What the extended protocol adds to a statement, on the reference core.",
    );
    RELATION_KB = Setting::counted(
        "relation_kb",
        "The private memory that a transaction goes through for each relation that it locks.",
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

/// For [`crate::Settings::waive`]: the advisory, page and table locks of the workload.
pub(super) const LOCK_STEPS: &str = "lock-steps";

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Clients and statements", SETTINGS)
    .needs(&[
        (Need::Partitions, &[&PLAN_CACHE_MODE, &PRUNE_BEFORE_LOCKING]),
        (Need::Value(&PROTOCOL, "prepared"), &[&PLAN_CACHE_MODE]),
    ])
    .history(&[
        ("2008-12-13", &BIND_SNAPSHOT, "on"),
        ("2011-09-16", &PLAN_CACHE_MODE, "auto"), // The day is from memory.
        ("2019-03-30", &PRUNE_BEFORE_LOCKING, "on"), // The day is from memory.
    ])
    .remedies(&[Remedy::new("prepare the statements", &[Change::Set(&PROTOCOL, "prepared")])
        .given(&[Condition::IsNot(&PROTOCOL, "prepared")])]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Simple,
    Extended,
    Prepared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PlanCache {
    Auto,
    Custom,
    Generic,
}

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(super) protocol: Protocol,
    pub(super) plan_cache: PlanCache,
    pub(super) bind_snapshot: bool,
    pub(super) prune_before_locking: bool,
    pub(super) lazy_xid: bool,
    pub(super) synchronous_commit: bool,
    pub(super) skips_lock_steps: bool,
    pub(super) commit_us: f64,
    pub(super) message_us: f64,
    pub(super) extended_us: f64,
    pub(super) relation_kb: f64,
    pub(super) cpu_factor: f64,
    pub(super) cpu_jitter: f64,
    /// Planning and executing a statement on one row.
    first_pass_us: [f64; 2],
}

impl Options {
    pub fn new(settings: &Settings) -> Options {
        Options {
            protocol: settings
                .choose(&PROTOCOL, [Protocol::Simple, Protocol::Extended, Protocol::Prepared]),
            plan_cache: settings
                .choose(&PLAN_CACHE_MODE, [PlanCache::Auto, PlanCache::Custom, PlanCache::Generic]),
            bind_snapshot: settings.on(&BIND_SNAPSHOT),
            prune_before_locking: settings.on(&PRUNE_BEFORE_LOCKING),
            lazy_xid: settings.on(&LAZY_XID),
            synchronous_commit: settings.on(&SYNCHRONOUS_COMMIT),
            skips_lock_steps: settings.waived.contains(LOCK_STEPS),
            commit_us: settings.number(&COMMIT_US),
            message_us: settings.number(&MESSAGE_US),
            extended_us: settings.number(&EXTENDED_US),
            relation_kb: settings.number(&RELATION_KB),
            cpu_factor: settings.number(&CPU_FACTOR),
            cpu_jitter: settings.number(&CPU_JITTER),
            first_pass_us: [&UPDATE_PLAN_US, &UPDATE_EXECUTE_US].map(|it| settings.number(it)),
        }
    }

    /// Of planning and of executing. A longer statement than one on a single row misses hardly
    /// more of its code in real builds, so it goes round the same code again.
    pub(super) fn loop_shares(&self, statement: &Statement) -> [f64; 2] {
        let own_us = [statement.plan_us, statement.execute_us.unwrap_or_default()];
        [0, 1].map(|part| {
            (1.0 - self.first_pass_us[part] / (own_us[part] * self.cpu_factor)).max(0.0)
        })
    }
}
