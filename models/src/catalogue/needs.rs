//! The settings that have nothing to act on.

use super::mechanisms;
use crate::base::mechanism::Need;
use crate::base::settings::{Setting, Settings};
use crate::features::replication::has_standby;
use crate::features::sync_rep::STANDBY;
use crate::wal::SYNCHRONOUS_COMMIT;
use crate::workload::naming::subjects_of;
use crate::workload::past::Past;
use crate::workload::{Key, Step, Workload};

/// What a setting lacks in this scenario, in words that follow "without".
pub fn lack_of(setting: &Setting, settings: &Settings, workload: &Workload) -> Option<String> {
    let needs = mechanisms().into_iter().flat_map(|mechanism| mechanism.needs);
    let mut own = needs.filter(|(_, needy)| needy.iter().any(|it| it.key == setting.key));
    own.find_map(|&(need, _)| {
        let has_references = workload.tables.iter().any(|table| !table.references.is_empty());
        let (is_met, what) = match need {
            Need::Value(other, value) => {
                return (!settings.is(other, value)).then(|| format!("{}={value}", other.key));
            }
            Need::Redesign(what) => (!subjects_of(setting, settings, workload).is_empty(), what),
            Need::Standby => (has_standby(settings, workload), "a standby"),
            Need::SyncStandby => {
                (settings.is(&STANDBY, "sync") || !settings.on(&SYNCHRONOUS_COMMIT), "standby=sync")
            }
            Need::LongXid => {
                let workload = workload.under(settings).ok()?;
                let long = Past::default().long_transaction(settings, &workload);
                (long.is_some_and(|long| long.has_xid), "a long transaction with an xid")
            }
            Need::SideClients => (
                workload.transactions.iter().any(|it| it.clients.is_some()),
                "a transaction with `clients`",
            ),
            Need::References => (has_references, "a table with `references`"),
            Need::RowLocks => {
                (has_references || workload.locks_rows(), "`references` or a Lock step")
            }
            Need::Sequence => {
                (workload.tables.iter().any(|it| it.key == Key::Ascending), "an Ascending key")
            }
            Need::Deletes => (workload.deletes(), "a Delete step or a queue"),
            Need::Notify => (workload.has_step(|step| *step == Step::Notify), "a Notify step"),
        };
        (!is_met).then(|| what.to_owned())
    })
}
