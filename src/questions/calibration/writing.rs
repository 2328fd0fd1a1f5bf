//! The calibrated scenario, as a file that `run` takes.

use std::collections::BTreeMap;
use std::path::Path;

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::calibrating::Fit;
use pgcurve_experiment::scenario::{Fields, Measured, Scenario, Variant, Written};

const COMMENTS: [&str; 2] = [
    "Written by `pgcurve calibrate`. Add variants or client counts, and keep the fitted costs in `set`.",
    "`alternatives` are factors on the costs that the measurements would also allow. They give the range.",
];

/// `folder` is where the file will lie.
pub fn scenario_text(scenario: &Scenario, fit: &Fit, folder: &Path) -> String {
    let variants = Vec::from_iter(scenario.variants.iter().map(|it| it.scaled(&fit.factors())));
    let (mut choices, mut set) = (variants[0].choices(folder), variants[0].changes());
    choices.retain(|choice| variants.iter().all(|it| it.choices(folder).contains(choice)));
    set.retain(|key, value| variants.iter().all(|it| it.changes().get(key) == Some(value)));
    let own_part = |variant: &Variant| {
        let mut fields = vec![("name", Written::of(&variant.name))];
        let base = variant.base.iter().filter(|base| variants.iter().any(|it| it.name == **base));
        fields.extend(base.map(|base| ("base", Written::of(base))));
        fields.extend(variant.choices(folder).into_iter().filter(|it| !choices.contains(it)));
        let mut changes = variant.changes();
        changes.retain(|key, _| !set.contains_key(key));
        fields.extend((!changes.is_empty()).then(|| ("set", Written::settings(changes))));
        let points = Vec::from_iter(variant.measured.iter().map(point));
        fields.extend((!points.is_empty()).then_some(("measured", Written::List(points))));
        Written::Record(fields)
    };
    let own_parts = Written::List(variants.iter().map(own_part).collect());
    let mut fields = vec![
        ("clients", Written::of(&scenario.clients)),
        ("idle", Written::of(&scenario.idle_clients)),
        ("seed", Written::of(&scenario.seed)),
        ("runs", Written::of(&scenario.runs)),
    ];
    fields.extend(choices);
    fields.extend([("set", Written::settings(set)), ("variants", own_parts)]);
    fields.push(("calibration", Written::Record(calibration(fit))));
    Written::scenario(&COMMENTS, fields)
}

fn calibration(fit: &Fit) -> Fields {
    let calibration = fit.calibration();
    let alternative = |factors: &BTreeMap<String, f64>| {
        Written::of(&BTreeMap::from_iter(factors.iter().map(|(key, it)| (key, rounded(*it, 4)))))
    };
    vec![
        ("misfit", Written::of(&rounded(calibration.misfit, 3))),
        ("alternatives", Written::List(calibration.alternatives.iter().map(alternative).collect())),
    ]
}

fn point(point: &Measured) -> Written {
    let mut fields = vec![("clients", Written::of(&point.clients))];
    fields.extend((point.idle_clients > 0).then(|| ("idle", Written::of(&point.idle_clients))));
    let rates = [("tps", Some(point.tps)), ("low", point.tps_low), ("high", point.tps_high)];
    fields.extend(rates.into_iter().filter_map(|(key, tps)| Some((key, Written::of(&tps?)))));
    fields.push(("role", Written::of(&point.role)));
    Written::Record(fields)
}
