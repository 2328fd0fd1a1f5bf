//! What a fit found, as text for the terminal.

use crate::base::numbers::{grouped, signed_percent, significant};
use crate::base::text_table::TextTable;
use crate::fit::{Fit, fitted_points};
use crate::scenario::Scenario;

const MISFIT_MAX: f64 = 0.1;

pub fn report(scenario: &Scenario, fit: &Fit) -> String {
    let fitted = scenario.variants[0].scaled(&fit.factors());
    let (mut costs, mut loose) = (Vec::new(), Vec::new());
    for (place, unknown) in fit.unknowns.iter().enumerate() {
        let value = fitted.number(&unknown.key).map_or(unknown.start, |(value, _)| value);
        let (reach, is_pinned) = fit.certainty(place);
        let mut row = vec![unknown.key.clone()];
        row.extend(
            [unknown.start, value, value / reach, value * reach].map(|value| significant(value, 3)),
        );
        row.push(if is_pinned { "yes" } else { "no" }.to_owned());
        costs.push(row);
        loose.extend((!is_pinned).then_some(unknown.key.as_str()));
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
    let mut remarks = vec![format!("The typical residual is {:.1}%.", fit.misfit() * 100.0)];
    if fit.misfit() > MISFIT_MAX {
        remarks.push("That is a poor fit. Check the machine, the workload and the settings, or name other costs with --fit.".to_owned());
    }
    if !loose.is_empty() {
        remarks.push(format!(
            "The measurements cannot pin down {}. The predicted ranges allow for that.\nMeasure more client counts to narrow them, above all higher ones.",
            loose.join(", ")
        ));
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
