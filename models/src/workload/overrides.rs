//! The settings that change a workload, so that variants can differ without a file each.

use super::validation::RELATIONS_MAX;
use super::{Workload, WorkloadError};
use crate::base::mechanism::{Change, Condition, Mechanism, Remedy};
use crate::base::settings::SettingKind::{Number, Whole};
use crate::base::settings::{Setting, Settings, settings};

settings! {
    RATE = Setting::new(
        "rate",
        Number(0.0, 1e9),
        "0",
        "pgbench's `--rate`: transactions arrive at random, so many a second. 0 leaves it to the workload.",
    );
    POOL_SIZE = Setting::new(
        "pool_size",
        Whole(0, 50_000),
        "0",
        "The clients share so many connections, a transaction at a time. 0 leaves it to the workload.",
    );
    LONG_TRANSACTION_XIDS = Setting::new(
        "long_transaction_xids",
        Whole(0, 2_000_000_000),
        "0",
        "One transaction has been open for so many xids. 0 leaves it to the workload.",
    );
    PARTITIONS = Setting::new(
        "partitions",
        Whole(0, RELATIONS_MAX as u64),
        "0",
        "pgbench's `--partitions`, for the workload's first table. 0 leaves it to the workload.",
    );
    EXTRA_INDEXES = Setting::new(
        "extra_indexes",
        Whole(0, RELATIONS_MAX as u64),
        "0",
        "Further indexes on the workload's first table.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Clients and statements", SETTINGS)
    .remedies(&[Remedy::new(
        "end the long transaction",
        &[Change::Set(&LONG_TRANSACTION_XIDS, "0")],
    )
    .given(&[Condition::IsNot(&LONG_TRANSACTION_XIDS, "0")])]);

impl Workload {
    /// A checked copy with the changes that the settings ask for.
    pub fn under(&self, settings: &Settings) -> Result<Workload, WorkloadError> {
        let count = |setting: &Setting| settings.unless_zero(setting).map(|count| count as u32);
        let mut changed = self.clone();
        changed.rate = settings.unless_zero(&RATE).or(self.rate);
        changed.pool_size = count(&POOL_SIZE).or(self.pool_size);
        changed.long_transaction_xids =
            count(&LONG_TRANSACTION_XIDS).map(u64::from).or(self.long_transaction_xids);
        if let Some(table) = changed.tables.first_mut() {
            table.partitions = count(&PARTITIONS).unwrap_or(table.partitions);
            table.indexes = table.indexes.saturating_add(count(&EXTRA_INDEXES).unwrap_or(0));
        }
        changed.linked()
    }
}
