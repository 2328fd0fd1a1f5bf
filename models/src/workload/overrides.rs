//! The settings that change a workload, so that variants can differ without a file each.

use super::validation::RELATIONS_MAX;
use super::{Workload, WorkloadError};
use crate::base::mechanism::Mechanism;
use crate::base::mechanism::Need;
use crate::base::settings::SettingKind::{Number, Switch, Whole};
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
    SIDE_CLIENTS = Setting::new(
        "side_clients",
        Whole(0, 50_000),
        "0",
        "The `clients` of each transaction that has its own. 0 leaves it to the workload.",
    );
    SIDE_RATE = Setting::new(
        "side_rate",
        Number(0.0, 1e9),
        "0",
        "The `rate` of each such transaction. 0 leaves it to the workload.",
    );
    FOREIGN_KEYS = Setting::new(
        "foreign_keys",
        Switch,
        "on",
        "Inserts check their tables' `references`.",
    );
    EXTRA_INDEXES = Setting::new(
        "extra_indexes",
        Whole(0, RELATIONS_MAX as u64),
        "0",
        "Further indexes on the workload's first table.",
    );
}

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Clients and statements", SETTINGS).needs(&[
        (Need::SideClients, &[&SIDE_CLIENTS, &SIDE_RATE]),
        (Need::References, &[&FOREIGN_KEYS]),
    ]);

impl Workload {
    /// A checked copy with the changes that the settings ask for, and with every statement's times.
    pub fn under(&self, settings: &Settings) -> Result<Workload, WorkloadError> {
        let mut changed = self.as_asked(settings)?;
        let speed = changed.core_speed.take().unwrap_or(1.0);
        for statement in changed.transactions.iter_mut().flat_map(|it| &mut it.statements) {
            statement.cpu_times().for_each(|us| *us *= speed);
            statement.take_counted_times(settings);
        }
        Ok(changed)
    }

    /// The same without the times of a release, which leaves what the clients ask for.
    pub fn as_asked(&self, settings: &Settings) -> Result<Workload, WorkloadError> {
        self.overridden(settings)?.redesigned(settings).linked()
    }

    /// The same before the application is changed.
    pub(super) fn overridden(&self, settings: &Settings) -> Result<Workload, WorkloadError> {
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
        for side in changed.transactions.iter_mut().filter(|it| it.clients.is_some()) {
            side.clients = count(&SIDE_CLIENTS).or(side.clients);
            side.rate = settings.unless_zero(&SIDE_RATE).or(side.rate);
        }
        if !settings.on(&FOREIGN_KEYS) {
            changed.tables.iter_mut().for_each(|table| table.references.clear());
        }
        changed.linked()
    }
}
