//! What a fit found, as text for the terminal.

use pgcurve_experiment::base::numbers::{grouped, signed_percent, significant};
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::calibrating::{Fit, fitted_points};
use pgcurve_experiment::scenario::Scenario;

const MISFIT_MAX: f64 = 0.1;

/// A core that is so many times slower or faster than its kind is probably another mistake.
const CORE_SURPRISE_MAX: f64 = 4.0;

/// From the logarithm of a ratio, which is a share only while it is small.
pub fn residual_in_words(misfit: f64) -> String {
    match misfit {
        ..0.3 => format!("{:.1}%", misfit * 100.0),
        _ => format!("a factor of {}", significant(libm::exp(misfit), 2)),
    }
}

pub fn report(scenario: &Scenario, fit: &Fit) -> String {
    let (mut costs, mut surprise) = (Vec::new(), 1.0);
    let (mut loose, mut kept) = (Vec::new(), Vec::new());
    for (place, unknown) in fit.unknowns.iter().enumerate() {
        let value = fit.value(place);
        let (reach, is_pinned) = fit.certainty(place);
        let mut row = vec![unknown.key.clone()];
        row.extend(
            [unknown.start, value, value / reach, value * reach].map(|value| significant(value, 3)),
        );
        let standing = match (unknown.is_kept, is_pinned) {
            (true, _) => {
                kept.push(unknown.key.as_str());
                "not fitted"
            }
            (false, false) => {
                loose.push(unknown.key.as_str());
                "no"
            }
            (false, true) => "yes",
        };
        row.push(standing.to_owned());
        costs.push(row);
        if unknown.key == "core_speed" {
            surprise = (value / unknown.start).max(unknown.start / value);
        }
    }
    let residuals = fitted_points(scenario).into_iter().zip(&fit.residuals).map(
        |((variant, point), residual)| {
            vec![
                variant.name.clone(),
                point.clients.to_string(),
                point.idle_clients.to_string(),
                grouped(point.tps),
                grouped(point.tps * libm::exp(*residual)),
                signed_percent(libm::expm1(*residual)),
            ]
        },
    );
    let mut remarks = vec![format!("The typical residual is {}.", residual_in_words(fit.misfit()))];
    if fit.misfit() > MISFIT_MAX {
        remarks.push("That is a poor fit. Check the machine, the workload and the settings, or name other costs with --fit.".to_owned());
    }
    if surprise > CORE_SURPRISE_MAX {
        remarks.push(format!("core_speed has moved by a factor of {surprise:.0}, which is more than cores differ. Check the workload, and whether the clients were remote (--set client_location=remote)."));
    }
    if !kept.is_empty() {
        remarks.push(format!(
            "The measurements cannot tell these from plainer causes, so they keep their values: {}.",
            kept.join(", ")
        ));
    }
    if !loose.is_empty() {
        remarks.push(format!("The measurements cannot pin down {}.", loose.join(", ")));
    }
    if !kept.is_empty() || !loose.is_empty() {
        remarks.push("The predicted ranges allow for that. To narrow them, measure higher client counts, and for a flush time a workload that writes.".to_owned());
    }
    let parts = [
        TextTable::new(&["cost", "before", "fitted", "from", "to", "pinned down"], costs, 1..5)
            .to_string(),
        TextTable::new(
            &["variant", "clients", "idle", "measured", "simulated", "residual"],
            residuals,
            1..6,
        )
        .to_string(),
        remarks.join("\n"),
    ];
    parts.join("\n\n")
}
