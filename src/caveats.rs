//! Where a scenario goes beyond what the built-in studies have compared with real servers.

use crate::input::Kind;
use crate::scenario::{Options, RUN_LENGTH_KEYS, Scenario, Variant};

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
        for caveat in extrapolation(scenario, variant, &validated)
            .into_iter()
            .chain(reconstructions(variant))
            .chain(twin(scenario, variant))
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
    let alike: Vec<&Variant> = alike.filter(|v| v.postgres == variant.postgres).collect();
    let Some(changed) = alike.iter().map(|v| differences(v, variant)).min_by_key(Vec::len) else {
        return Some(format!(
            "Prediction: the throughput measured on {machine} is of other releases."
        ));
    };
    if !changed.is_empty() {
        return Some(format!(
            "Prediction: the studies on {machine} had another {}.",
            changed.join(", ")
        ));
    }
    let connections = scenario.clients.last()? + scenario.idle_clients.last()?;
    let unit = if most == 1 { "connection" } else { "connections" };
    (connections > most)
        .then(|| format!("Prediction: the studies on {machine} go up to {most} {unit}."))
}

fn reconstructions(variant: &Variant) -> impl Iterator<Item = String> {
    let settings = variant.settings_by_key();
    let in_use = RECONSTRUCTIONS.into_iter().filter(move |(key, off)| settings[*key] != *off);
    in_use.map(|(key, _)| format!("Reconstruction: {key} models a patch whose source is lost."))
}

/// The keys of the settings in which two variants differ, apart from the run's length.
fn differences(one: &Variant, other: &Variant) -> Vec<String> {
    let theirs = other.settings_by_key();
    let differs = |(key, value): &(String, String)| {
        theirs[key] != *value && !RUN_LENGTH_KEYS.contains(&key.as_str())
    };
    one.settings_by_key().into_iter().filter(differs).map(|(key, _)| key).collect()
}

/// A forgotten key leaves two variants that differ only in name.
fn twin(scenario: &Scenario, variant: &Variant) -> Option<String> {
    let mut earlier = scenario.variants.iter().take_while(|other| other.name != variant.name);
    let is_same = |other: &&Variant| {
        other.sheet == variant.sheet
            && other.workload == variant.workload
            && other.settings_by_key() == variant.settings_by_key()
    };
    earlier.find(is_same).map(|twin| {
        format!("Note: {} and {} are the same in all that is modelled.", twin.name, variant.name)
    })
}
