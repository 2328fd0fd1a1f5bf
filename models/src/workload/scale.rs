//! The size of the database.

use super::Table;
use crate::base::mechanism::{Mechanism, Need};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, Settings, settings};

settings! {
    SCALE = Setting::new("scale", Whole(1, 1_000_000), "100", "pgbench's scale, or DBT-2's warehouses.");
}

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Clients and statements", SETTINGS).needs(&[(Need::Scaling, SETTINGS)]);

impl Table {
    pub fn rows_under(&self, settings: &Settings) -> u64 {
        self.rows * if self.fixed { 1 } else { settings.whole(&SCALE) }
    }
}
