//! Where a scenario goes beyond what the built-in studies have compared with real servers.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::input::Kind;
use crate::results::PointResult;
use crate::scenario::{Calibration, Options, RUN_LENGTH_KEYS, Role, Scenario, Variant};

/// Settings that model a patch whose source is lost, with the value at which they are off.
const RECONSTRUCTIONS: [(&str, &str); 3] =
    [("cached_snapshot", "off"), ("recent_global_xmin", "in-lock"), ("pgxact_stride", "12")];

/// The parts of a backend's time that go to waiting for spinlocks.
pub const SPINNING: [&str; 2] = ["Spin", "Timeout:SpinDelay"];

/// Begins a caveat that casts no doubt on the figures.
pub const NOTE: &str = "Note:";

/// Each caveat once, in the order of the variants.
pub fn of(scenario: &Scenario) -> Vec<String> {
    let mut caveats = Vec::new();
    for variant in &scenario.variants {
        let beyond = match &scenario.calibration {
            Some(calibration) => Some(beyond_calibration(scenario, calibration)),
            None => extrapolation(scenario, variant, &validated_on(&variant.sheet.name)),
        };
        for caveat in beyond
            .into_iter()
            .chain(reconstructions(variant))
            .chain(twin(scenario, variant))
            .chain(overridden(variant))
        {
            if !caveats.contains(&caveat) {
                caveats.push(caveat);
            }
        }
    }
    caveats
}

pub fn unsettled(points: &[PointResult]) -> Option<String> {
    let unsettled = || points.iter().filter(|point| !point.settled);
    let worst = unsettled().map(|point| point.precision).reduce(f64::max)?;
    Some(format!(
        "Not settled: at {} of {} points a run is uncertain by up to {:.0}%. A higher stretch_max lets it go on.",
        unsettled().count(),
        points.len(),
        (worst * 100.0).ceil()
    ))
}

/// Real servers have come through such a collapse far better than the model does.
pub fn spinning(points: &[PointResult]) -> Option<String> {
    let is_mostly_spinning = |point: &&PointResult| {
        let spun = SPINNING.iter().filter_map(|part| point.backend_us.get(*part));
        spun.sum::<f64>() > point.backend_us.values().sum::<f64>() / 2.0
    };
    let count = points.iter().filter(is_mostly_spinning).count();
    (count > 0).then(|| {
        format!(
            "Collapse: at {count} of {} points the backends mostly wait for spinlocks. Do not trust how far throughput falls there.",
            points.len()
        )
    })
}

/// The built-in variants that were measured on a machine of this name.
fn validated_on(machine: &str) -> Vec<Variant> {
    static LOADED: Mutex<BTreeMap<String, Vec<Variant>>> = Mutex::new(BTreeMap::new());
    let load = || {
        let quoted = format!("\"{machine}\"");
        let studies = Kind::Scenario.built_in().iter().filter(|(_, text)| text.contains(&quoted));
        let variants = studies
            .flat_map(|(name, _)| Scenario::load(&Options::of(name)))
            .flat_map(|s| s.variants);
        variants.filter(|variant| !variant.measured.is_empty()).collect()
    };
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    loaded.entry(machine.to_owned()).or_insert_with(load).clone()
}

fn beyond_calibration(scenario: &Scenario, calibration: &Calibration) -> String {
    let measured = scenario.variants.iter().flat_map(|variant| &variant.measured);
    let basis = match measured
        .filter(|point| point.role == Role::Fitted)
        .map(|point| point.clients)
        .max()
    {
        _ if calibration.on_another_machine => {
            "on another machine, whose costs now override this one's".to_owned()
        }
        Some(1) => "on 1 client".to_owned(),
        Some(most) => format!("on up to {most} clients"),
        None => "under other settings".to_owned(),
    };
    format!(
        "Prediction: calibrated {basis}. The range covers the fitted costs and the model's usual error."
    )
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

fn overridden(variant: &Variant) -> Option<String> {
    let changed = variant.changed_settings();
    let (setting, _) = changed.iter().find(|(setting, _)| setting.key.starts_with("pgxact"))?;
    let is_dense = variant.settings_by_key()["dense_xids"] == "on";
    is_dense.then(|| format!("{NOTE} {} does nothing while dense_xids is on.", setting.key))
}

/// A forgotten key leaves two variants that differ only in name.
fn twin(scenario: &Scenario, variant: &Variant) -> Option<String> {
    let mut earlier = scenario.variants.iter().take_while(|other| other.name != variant.name);
    earlier.find(|other| other.is_same_model(variant)).map(|twin| {
        format!("{NOTE} {} and {} are the same in all that is modelled.", twin.name, variant.name)
    })
}
