//! Looking costs up by their keys.

use pgcurve_models::all_costs;
use pgcurve_sim::{Cost, Costs, Origin, Scope};

/// The one cost that no run needs: it turns a machine's score into its `core_speed`.
pub static REFERENCE_SCORE: Cost = Cost {
    key: "reference_score",
    doc: "The single-core score of the reference core.",
    scope: Scope::AllMachines,
    prior: 2400.0,
    origin: Origin::Assumed("an EPYC of 2023, which the reference core was chosen to resemble"),
    plausible: (1900.0, 3000.0),
    range: (30.0, 1e5),
};

/// Those that a variant has.
pub fn named(key: &str) -> Option<&'static Cost> {
    all_costs().find(|cost| cost.key == key)
}

/// Those that a machine file may give.
pub fn of_machines(key: &str) -> Option<&'static Cost> {
    Costs::ALL.iter().find(|cost| cost.key == key)
}
