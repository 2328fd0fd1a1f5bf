//! The size of the database.

use super::{Table, Workload};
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

impl Workload {
    /// No fewer than its tables and indexes have.
    pub(crate) fn most_pages(&self, settings: &Settings) -> f64 {
        const UPPER_LEVELS: f64 = 1.1;
        let pages = self.tables.iter().map(|table| {
            let (rows, indexes) = (table.rows_under(settings) as f64, table.indexes as f64);
            let relations = (1.0 + indexes) * (1.0 + table.partitions as f64);
            rows / table.rows_per_page as f64
                + indexes * rows / table.keys_per_leaf as f64
                + 3.0 * relations
        });
        UPPER_LEVELS * pages.sum::<f64>()
    }
}
