//! The size of the database.

use crate::base::mechanism::Mechanism;
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, settings};

settings! {
    SCALE = Setting::new("scale", Whole(1, 1_000_000), "100", "pgbench's scale, or DBT-2's warehouses.");
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Clients and statements", SETTINGS);
