//! The memory that a run's connections need.

use super::experiment::Experiment;
use super::wiring::{backends_of, reconnects};
use crate::features::notify::LISTENERS;
use crate::process::memory::{Demand, Memory};
use crate::workload::{Workload, WorkloadError};

/// That of the server which the measured clients use.
pub fn memory_of(experiment: &Experiment) -> Result<Memory, WorkloadError> {
    let workload = &experiment.workload.under(experiment.settings)?;
    Ok(memory_on(workload.groups(experiment.clients)[0].on_standby, experiment, workload))
}

/// That of the primary or of the standby. `workload` is under the settings already.
pub(super) fn memory_on(standby: bool, experiment: &Experiment, workload: &Workload) -> Memory {
    let Experiment { machine, settings, clients, idle_clients, .. } = *experiment;
    let mut demand = Demand { data_pages: workload.most_pages(settings), ..Demand::default() };
    for group in workload.groups(clients).iter().filter(|group| group.on_standby == standby) {
        let backends = backends_of(group, workload, settings) as u64;
        match reconnects(group, settings) {
            true => demand.others += backends,
            false => demand.lasting += backends,
        }
        demand.others += if group.is_measured() { u64::from(idle_clients) } else { 0 };
    }
    demand.others += if standby { 0 } else { settings.whole(&LISTENERS) };
    Memory::new(machine, settings, demand)
}
