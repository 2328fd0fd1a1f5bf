//! The settings that have nothing to act on.

use pgcurve_sim::Machine;

use super::mechanisms;
use crate::base::mechanism::Need;
use crate::base::settings::{Setting, Settings};
use crate::features::replication::has_standby;
use crate::features::sync_rep::STANDBY;
use crate::process::memory::{Demand, Memory, PAGES_PER_GB};
use crate::wal::SYNCHRONOUS_COMMIT;
use crate::workload::naming::{grows_with_scale, subjects_of};
use crate::workload::past::Past;
use crate::workload::{Key, Step, Workload};
use crate::xact::xids::LAZY_XID;

/// What a setting lacks in this scenario, in words that follow "without".
pub fn lack_of(
    setting: &Setting,
    settings: &Settings,
    workload: &Workload,
    machine: &Machine,
) -> Option<String> {
    let needs = mechanisms().into_iter().flat_map(|mechanism| mechanism.needs);
    let mut own = needs.filter(|(_, needy)| needy.iter().any(|it| it.key == setting.key));
    own.find_map(|&(need, _)| {
        let has_references = workload.tables.iter().any(|table| !table.references.is_empty());
        let (is_met, what) = match need {
            Need::Value(other, value) => {
                return (!settings.is(other, value)).then(|| format!("{}={value}", other.key));
            }
            Need::OtherValue(other, value) => {
                return settings
                    .is(other, value)
                    .then(|| format!("another {} than {value}", other.key));
            }
            Need::Nodes => {
                (settings.confine(machine).ok()?.topology().nodes() > 1, "several NUMA nodes")
            }
            Need::Writes => (writes(workload) || !settings.on(&LAZY_XID), "a workload that writes"),
            Need::Evictions => (
                writes(workload) || outgrows_buffers(settings, workload, machine),
                "tables that outgrow shared_buffers",
            ),
            Need::Scaling => (
                grows_with_scale(workload) || workload.terminals.is_some(),
                "a table that grows with it",
            ),
            Need::Pauses => (
                workload.terminals.is_some()
                    || workload.transactions.iter().any(|it| it.keying_s + it.think_s > 0.0),
                "terminals or pauses",
            ),
            Need::Partitions => (
                workload.under(settings).ok()?.tables.iter().any(|it| it.partitions > 0),
                "a partitioned table",
            ),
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

fn writes(workload: &Workload) -> bool {
    workload.tables.iter().any(|table| table.batch_updated)
        || workload.has_step(|step| {
            matches!(
                step,
                Step::Insert(_) | Step::Update(_) | Step::Delete(_) | Step::Lock(_) | Step::Notify
            )
        })
}

/// Whether its tables and indexes may not all fit.
fn outgrows_buffers(settings: &Settings, workload: &Workload, machine: &Machine) -> bool {
    let buffers = Memory::new(machine, settings, Demand::default()).buffers();
    workload.under(settings).is_ok_and(|workload| workload.most_pages(settings) > buffers)
}

/// About the size of its tables and indexes.
pub fn data_gigabytes(settings: &Settings, workload: &Workload) -> f64 {
    workload.under(settings).map_or(0.0, |workload| workload.most_pages(settings) / PAGES_PER_GB)
}
