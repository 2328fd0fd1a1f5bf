//! Looking costs up by their keys.

use pgcurve_models::all_costs;
use pgcurve_sim::{Cost, Costs, Origin, Scope};

/// No run needs these. They turn a machine's score into its `core_speed`.
pub static OF_SCORES: [&Cost; 2] = [&REFERENCE_SCORE, &CACHED_CODE_SPEED];

pub static REFERENCE_SCORE: Cost = Cost {
    key: "reference_score",
    doc: "The single-core score of the reference core.",
    scope: Scope::AllMachines,
    prior: 2400.0,
    origin: Origin::Assumed("an EPYC of 2023, which the reference core was chosen to resemble"),
    plausible: (1900.0, 3000.0),
    range: (30.0, 1e5),
};

/// A score comes from small programs. PostgreSQL runs through hundreds of kB of code for each
/// statement, and waits for the shared cache where the core's own cannot keep that.
pub static CACHED_CODE_SPEED: Cost = Cost {
    key: "cached_code_speed",
    doc: "How much faster than its score says a core runs short statements, if its own cache holds their code.",
    scope: Scope::AllMachines,
    prior: 1.3,
    origin: Origin::Derived(
        "cachegrind counts 2,100 more misses for a select of 27 us once its code no longer fits, at some 4 ns each",
    ),
    plausible: (1.0, 1.8),
    range: (0.5, 10.0),
};

/// Those that a variant has.
pub fn named(key: &str) -> Option<&'static Cost> {
    all_costs().find(|cost| cost.key == key)
}

/// Those that a machine file may give.
pub fn of_machines(key: &str) -> Option<&'static Cost> {
    Costs::ALL.iter().find(|cost| cost.key == key)
}
