//! What has piled up before a run starts.

use super::Workload;
use super::overrides::LONG_TRANSACTION_XIDS;
use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, Mechanism, Remedy};
use crate::base::settings::SettingKind::{Choice, Whole};
use crate::base::settings::{Setting, Settings, settings};

settings! {
    LONG_TRANSACTION = Setting::new(
        "long_transaction",
        Choice(&["off", "snapshot", "xid"]),
        "off",
        "A transaction stays open, with a snapshot only or with an xid too. It ages with `elapsed_s`. \
         With `long_transaction_xids`, `off` stands for `xid`.",
    );
    LONG_TRANSACTION_SUBXIDS = Setting::new(
        "long_transaction_subxids",
        Whole(0, 100_000_000),
        "0",
        "The subtransactions in which a long transaction with an xid has written. Over 64 overflow \
         every snapshot.",
    );
}

static END_IT: &[Change] =
    &[Change::Set(&LONG_TRANSACTION, "off"), Change::Set(&LONG_TRANSACTION_XIDS, "0")];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Clients and statements", SETTINGS)
    .needs(&[(Need::LongXid, &[&LONG_TRANSACTION_SUBXIDS])])
    .remedies(&[
        Remedy::new("end the long transaction", END_IT)
            .given(&[Condition::IsNot(&LONG_TRANSACTION, "off")]),
        Remedy::new("end the long transaction", &[Change::Set(&LONG_TRANSACTION_XIDS, "0")]).given(
            &[
                Condition::Is(&LONG_TRANSACTION, "off"),
                Condition::IsNot(&LONG_TRANSACTION_XIDS, "0"),
            ],
        ),
    ]);

/// A transaction that stays open throughout a run, and does nothing more.
#[derive(Clone, Copy)]
pub(crate) struct LongTransaction {
    /// Xids given out since it began.
    pub age: u64,
    /// Those of them from before the scenario's start, whose dead rows have not been counted.
    pub uncounted_age: u64,
    pub has_xid: bool,
    pub subxids: u64,
}

/// The rows of one table, as counts.
#[derive(Clone, Copy, Default)]
pub(crate) struct TablePast {
    /// Dead versions that the long transaction keeps.
    pub held: f64,
    /// Deleted rows that nobody needs, and that vacuum has yet to remove.
    pub removable: f64,
    /// What a queue has gained, or lost.
    pub growth: f64,
}

/// Arrivals that still wait when a run starts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backlog {
    pub count: f64,
    pub oldest_s: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Past {
    /// Xids given out behind the long transaction since the scenario's start.
    pub held_xids: f64,
    /// By table. It is empty while nothing has piled up.
    pub tables: Vec<TablePast>,
    /// That of the measured clients.
    pub backlog: Backlog,
}

impl Past {
    pub fn of_table(&self, table: usize) -> TablePast {
        self.tables.get(table).copied().unwrap_or_default()
    }

    pub fn long_transaction(
        &self,
        settings: &Settings,
        workload: &Workload,
    ) -> Option<LongTransaction> {
        let given_age = workload.long_transaction_xids;
        let has_xid = settings.choose(&LONG_TRANSACTION, [true, false, true]);
        let subxids = if has_xid { settings.whole(&LONG_TRANSACTION_SUBXIDS) } else { 0 };
        let age = given_age.unwrap_or(0) + self.held_xids as u64;
        (given_age.is_some() || settings.on(&LONG_TRANSACTION)).then(|| LongTransaction {
            age: age.max(subxids + 1),
            uncounted_age: given_age.unwrap_or(0).saturating_sub(subxids),
            has_xid,
            subxids,
        })
    }
}
