//! The switches and costs of row locks and foreign keys.

use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, Mechanism, Remedy};
use crate::base::settings::{Setting, Settings, cost, settings};
use crate::workload::overrides::FOREIGN_KEYS;
use crate::workload::times::READ_EXECUTE_US;

settings! {
    KEY_SHARE_LOCKS = Setting::switch(
        "key_share_locks",
        "A foreign key's check does not block updates that leave the key alone.",
    );
    FOREIGN_KEY_FAST_PATH = Setting::switch(
        "foreign_key_fast_path",
        "A foreign key's check searches the parent's index itself, and runs no query, unless the parent is partitioned.",
    );
    FOREIGN_KEY_US = cost!(foreign_key_us = 10.5 in 3.0..=30.0,
        "The trigger and the cached query of one such check, on the reference core.",
        Measured("release 15"));
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Row locks", SETTINGS)
    .needs(&[(Need::RowLocks, SETTINGS)])
    .history(&[
        ("2013-01-23", &KEY_SHARE_LOCKS, "on"), // The day is from memory.
        ("2026-03-31", &FOREIGN_KEY_FAST_PATH, "on"),
    ])
    .remedies(&[Remedy::new(
        "drop the foreign keys, which lets orphans in",
        &[Change::Set(&FOREIGN_KEYS, "off")],
    )
    .given(&[Condition::Is(&FOREIGN_KEYS, "on")])]);

#[derive(Clone, Copy)]
pub(crate) struct LockOptions {
    pub has_key_share: bool,
    pub foreign_key_ns: f64,
    /// What the fast path saves of that: the executor's work on a look-up by key.
    pub fast_path_saving_ns: f64,
}

impl LockOptions {
    pub fn new(settings: &Settings) -> LockOptions {
        LockOptions {
            has_key_share: settings.on(&KEY_SHARE_LOCKS),
            foreign_key_ns: settings.number(&FOREIGN_KEY_US) * 1e3,
            fast_path_saving_ns: match settings.on(&FOREIGN_KEY_FAST_PATH) {
                true => {
                    settings.number(&READ_EXECUTE_US).min(settings.number(&FOREIGN_KEY_US)) * 1e3
                }
                false => 0.0,
            },
        }
    }
}
