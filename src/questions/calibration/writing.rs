//! The calibrated scenario, as a file that `run` takes.

use std::collections::BTreeMap;
use std::path::Path;

use pgcurve_experiment::base::files::ron_text;
use pgcurve_experiment::base::numbers::significant;
use pgcurve_experiment::calibrating::Fit;
use pgcurve_experiment::scenario::{Measured, Scenario, Variant};

/// `folder` is where the file will lie.
pub fn scenario_text(scenario: &Scenario, fit: &Fit, folder: &Path) -> String {
    let calibration = fit.calibration();
    let factors = |factors: &BTreeMap<String, f64>| {
        let pairs: Vec<String> = factors
            .iter()
            .map(|(key, factor)| format!("{}: {}", ron_text(key), significant(*factor, 4)))
            .collect();
        format!("            {{ {} }},", pairs.join(", "))
    };
    let mut lines = vec![
        "// Written by `pgcurve calibrate`. Add variants or client counts, and keep the fitted costs in `set`.".to_owned(),
        "Scenario(\n    format: 1,".to_owned(),
        format!("    clients: {:?},\n    idle: {:?},", scenario.clients, scenario.idle_clients),
        format!("    seed: {},\n    runs: {},", scenario.seed, scenario.runs),
    ];
    let variants: Vec<Variant> =
        scenario.variants.iter().map(|variant| variant.scaled(&fit.factors())).collect();
    let keys: Vec<[BTreeMap<String, String>; 2]> =
        variants.iter().map(|v| [v.choices(folder), v.changes()]).collect();
    let shared = [0, 1].map(|part| {
        let mut shared = keys[0][part].clone();
        shared.retain(|key, value| keys.iter().all(|own| own[part].get(key) == Some(value)));
        shared
    });
    lines.extend(key_lines(&shared, &Default::default(), "    "));
    lines.push("    variants: [".to_owned());
    for (variant, own) in variants.iter().zip(&keys) {
        lines.push(format!("        (\n            name: {},", ron_text(&variant.name)));
        let base =
            variant.base.iter().filter(|base| variants.iter().any(|other| other.name == **base));
        lines.extend(base.map(|base| format!("            base: {},", ron_text(base))));
        lines.extend(key_lines(own, &shared, "            "));
        if !variant.measured.is_empty() {
            let points: String = variant.measured.iter().map(point_line).collect();
            lines.push(format!("            measured: [\n{points}            ],"));
        }
        lines.push("        ),".to_owned());
    }
    lines.push(format!("    ],\n    calibration: (\n        misfit: {:.4},", calibration.misfit));
    lines.push("        // Factors on the costs that the measurements would also allow. They give the range.".to_owned());
    lines.push("        alternatives: [".to_owned());
    lines.extend(calibration.alternatives.iter().map(factors));
    lines.push("        ],\n    ),\n)\n".to_owned());
    lines.join("\n")
}

fn key_lines(
    own: &[BTreeMap<String, String>; 2],
    given: &[BTreeMap<String, String>; 2],
    indent: &str,
) -> Vec<String> {
    let [mut choices, set] = [0, 1].map(|part| {
        let pairs = own[part].iter().filter(|(key, _)| !given[part].contains_key(*key));
        pairs.map(|(key, value)| format!("{key}: {value}")).collect::<Vec<String>>()
    });
    if !set.is_empty() {
        let pairs: String = set.iter().map(|pair| format!("{indent}    {pair},\n")).collect();
        choices.push(format!("set: {{\n{pairs}{indent}}}"));
    }
    choices.iter().map(|choice| format!("{indent}{choice},")).collect()
}

fn point_line(point: &Measured) -> String {
    let Measured { clients, idle_clients, tps, role, .. } = point;
    let idle = if *idle_clients > 0 { format!(", idle: {idle_clients}") } else { String::new() };
    let range =
        point.tps_low.zip(point.tps_high).map(|(low, high)| format!(", low: {low}, high: {high}"));
    format!(
        "                (clients: {clients}{idle}, tps: {tps}{}, role: {role}),\n",
        range.unwrap_or_default()
    )
}
