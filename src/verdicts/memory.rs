//! Where a result counts on memory that the machine may not have.

use pgcurve_models::tool::data_gigabytes;

use crate::base::numbers::{counted, significant};
use crate::scenario::{Scenario, Variant};

/// Assumed: the least that an idle backend takes, with its page tables.
const GB_PER_CONNECTION: f64 = 1e-3;
/// Any database server is taken to have so much.
const SURE_GB: f64 = 8.0;

pub(super) fn doubts(scenario: &Scenario, variant: &Variant) -> impl Iterator<Item = String> {
    let Variant { sheet, settings, workload, .. } = variant;
    let (ram, connections) = (&sheet.costs["ram_gb"], variant.connections_in(scenario));
    let ram_gb = significant(ram.value, 3);
    let crowded = (f64::from(connections) * GB_PER_CONNECTION > ram.value).then(|| {
        format!(
            "Memory: {} would not fit in the {ram_gb} GB of {}. What they take is not modelled.",
            counted(connections, "connection"),
            sheet.name
        )
    });
    let data_gb = data_gigabytes(settings, workload);
    let is_guessed = variant.machine_path.is_some() && ram.is_guess();
    let guessed = (is_guessed && data_gb > SURE_GB).then(|| {
        format!(
            "Guess: the memory, taken as {ram_gb} GB, decides how much of the {} GB of data is read from the disks. Give yours with --set ram_gb=N.",
            significant(data_gb, 2)
        )
    });
    crowded.into_iter().chain(guessed)
}
