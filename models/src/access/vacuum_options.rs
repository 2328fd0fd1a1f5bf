//! When autovacuum comes.

use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Mechanism, Worker};
use crate::base::settings::SettingKind::{Duration, Number, Switch, Whole};
use crate::base::settings::{Setting, Settings, settings};

settings! {
    AUTOVACUUM = Setting::new("autovacuum", Switch, "on", "A worker removes the rows that were deleted.");
    AUTOVACUUM_NAPTIME = Setting::new("autovacuum_naptime", Duration(1.0), "1min", "The time between its rounds.");
    AUTOVACUUM_VACUUM_THRESHOLD = Setting::new(
        "autovacuum_vacuum_threshold",
        Whole(0, 2_147_483_647),
        "50",
        "The dead rows from which a table is due.",
    );
    AUTOVACUUM_VACUUM_SCALE_FACTOR = Setting::new(
        "autovacuum_vacuum_scale_factor",
        Number(0.0, 100.0),
        "0.2",
        "The share of its live rows that is added to those.",
    );
}

pub(crate) static WORKER: Worker = Worker { name: "autovacuum" };
pub(super) static EAGER: &[Change] = &[
    Change::Set(&AUTOVACUUM, "on"),
    Change::Set(&AUTOVACUUM_NAPTIME, "5s"),
    Change::Set(&AUTOVACUUM_VACUUM_SCALE_FACTOR, "0.01"),
];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Growing and dying rows", SETTINGS)
    .needs(&[(Need::Deletes, SETTINGS)])
    .workers(&[&WORKER]);

#[derive(Clone, Copy)]
pub(crate) struct Autovacuum {
    pub naptime_s: f64,
    threshold: f64,
    scale_factor: f64,
}

impl Autovacuum {
    pub fn new(settings: &Settings) -> Option<Autovacuum> {
        settings.on(&AUTOVACUUM).then(|| Autovacuum {
            naptime_s: settings.number(&AUTOVACUUM_NAPTIME),
            threshold: settings.number(&AUTOVACUUM_VACUUM_THRESHOLD),
            scale_factor: settings.number(&AUTOVACUUM_VACUUM_SCALE_FACTOR),
        })
    }

    /// The dead rows above which a table of so many live ones is due.
    pub fn due_above(&self, live_rows: f64) -> f64 {
        self.threshold + self.scale_factor * live_rows
    }
}
