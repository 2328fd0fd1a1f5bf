//! Where a scenario goes beyond what the built-in studies have compared with real servers.

use crate::input::Kind;
use crate::scenario::{Options, Scenario, Variant};

/// Settings that model a patch whose source is lost, with the value at which they are off.
const RECONSTRUCTIONS: [(&str, &str); 3] =
    [("cached_snapshot", "off"), ("recent_global_xmin", "in-lock"), ("pgxact_stride", "12")];

/// Each caveat once, in the order of the variants.
pub fn of(scenario: &Scenario) -> Vec<String> {
    let load = |(name, _): &(&str, &str)| {
        Scenario::load(&Options { scenario: Some((*name).to_owned()), ..Options::default() })
    };
    let studies = Kind::Scenario.built_in().iter().flat_map(load);
    let validated: Vec<Variant> =
        studies.flat_map(|s| s.variants).filter(|v| !v.measured.is_empty()).collect();
    let mut caveats = Vec::new();
    for variant in &scenario.variants {
        for caveat in
            extrapolation(scenario, variant, &validated).into_iter().chain(reconstructions(variant))
        {
            if !caveats.contains(&caveat) {
                caveats.push(caveat);
            }
        }
    }
    caveats
}

fn extrapolation(scenario: &Scenario, variant: &Variant, validated: &[Variant]) -> Option<String> {
    let (machine, workload) = (&variant.sheet.name, &variant.workload_name);
    let alike =
        validated.iter().filter(|v| v.sheet == variant.sheet && v.workload == variant.workload);
    let Some(most) =
        alike.clone().flat_map(|v| &v.measured).map(|m| m.clients + m.idle_clients).max()
    else {
        let changed =
            validated.iter().any(|v| &v.sheet.name == machine && v.workload == variant.workload);
        let costs = if changed { " with these costs" } else { "" };
        return Some(format!(
            "Prediction: no built-in study checks {workload} on {machine}{costs}."
        ));
    };
    if !alike.clone().any(|v| v.postgres == variant.postgres) {
        return Some(format!("Prediction: the studies on {machine} measured other releases."));
    }
    let connections = scenario.clients.last()? + scenario.idle_clients.last()?;
    (connections > most)
        .then(|| format!("Prediction: the studies on {machine} go up to {most} connections."))
}

fn reconstructions(variant: &Variant) -> impl Iterator<Item = String> {
    let settings = variant.settings_by_key();
    let in_use = RECONSTRUCTIONS.into_iter().filter(move |(key, off)| settings[*key] != *off);
    in_use.map(|(key, _)| format!("Reconstruction: {key} models a patch whose source is lost."))
}
