//! Where a scenario goes beyond what the built-in studies have compared with real servers.

use std::collections::BTreeSet;

use pgcurve_models::{OtherLength, RUNNING, SPIN_DELAY, Setting, all_settings, mechanisms};

pub use super::memory::generous_defaults;
use super::{memory, notes};
use crate::base::numbers::{counted, listed};
use crate::machines::fitted::FITTED;
use crate::results::{PointResult, ScenarioRecord};
use crate::scenario::{Calibration, Observed, Options, Role, Scenario, Variant, is_run_length};

/// The parts of a backend's time that go to waiting for spinlocks.
pub const SPINNING: [&str; 2] = ["Spin", SPIN_DELAY];

/// Begins a caveat that casts no doubt on the figures.
pub const NOTE: &str = "Note:";
pub const SETTINGS: &str = "Settings:";
const BUILDS: &str = "Builds:";
pub const FAILURES: &str = "Failures:";
pub const PREDICTION: &str = "Prediction:";
pub const RECONSTRUCTION: &str = "Reconstruction:";
pub const UNSETTLED: &str = "Not settled:";
pub const RATE_NOT_HELD: &str = "Rate not held:";
/// Begins a caveat's last sentence, if that tells how to replace a guess.
pub(super) const ADVICE: &str = " Give ";
const MORE_TIME: &str = " A higher stretch_max lets it go on.";

/// For a reader who does not run pgcurve.
pub fn without_advice(caveat: &str) -> &str {
    caveat.split_once(ADVICE).map_or(caveat, |parts| parts.0).trim_end_matches(MORE_TIME)
}

/// Each caveat once: how far it is from what was checked, the sketches, and then the notes.
pub fn of(scenario: &Scenario) -> Vec<String> {
    let validated = validated(scenario);
    let beyond = |variant: &Variant| match &scenario.calibration {
        Some(calibration) => Some(beyond_calibration(scenario, calibration)),
        None if variant.build.is_some() => Some(format!(
            "{PREDICTION} where real builds were compared with published benchmarks, the simulated gains mostly had the right sign, but seldom the right size. The ranges come from the errors of pgcurve's own model of PostgreSQL."
        )),
        None if scenario.observed.is_some() => Some(format!(
            "{PREDICTION} the scenario was matched to the server only at the load that was captured.{}",
            scenario.observed.as_ref().and_then(nearly_idle).unwrap_or_default()
        )),
        None => extrapolation(scenario, variant, &validated),
    };
    let variants = scenario.variants.iter();
    let sketches = variants.clone().flat_map(reconstructions);
    let memory = variants.clone().filter_map(|variant| memory::guess(scenario, variant));
    let doubts = variants.filter_map(beyond).chain(sketches).chain(memory);
    let doubts = of_compilations(&scenario.variants).chain(doubts);
    each_once(doubts.chain(generous_defaults(&scenario.variants)).chain(notes_on(scenario)))
}

fn nearly_idle(observed: &Observed) -> Option<String> {
    const BUSY_CPUS_MIN: f64 = 0.25;
    let busy = observed.waits.get(RUNNING).filter(|&&it| it < BUSY_CPUS_MIN)?;
    Some(format!(
        " That load used only {:.0}% of one CPU. A server that is nearly idle spends more on each statement, so its capacity is probably too low: capture at a busy hour.",
        100.0 * busy
    ))
}

/// How a build was compiled can outweigh any patch.
pub fn of_compilations(variants: &[Variant]) -> impl Iterator<Item = String> {
    let builds = || variants.iter().filter_map(|it| Some((&it.name, &it.build.as_ref()?.build)));
    let known = || builds().filter(|it| !it.1.compiled_with.is_empty());
    let each = known().map(|(name, it)| format!("{name} by {}", it.compiled_with.join(" ")));
    let are_unlike =
        known().zip(known().skip(1)).any(|(a, b)| a.1.compiled_with != b.1.compiled_with);
    let unlike = are_unlike.then(|| {
        let each = Vec::from_iter(each).join("; ");
        format!("{BUILDS} they were not compiled alike, and that is part of any gain: {each}.")
    });
    let slow = builds().filter(|it| it.1.is_for_debugging()).map(|(name, _)| {
        format!("{BUILDS} {name} was compiled for debugging, so it is slower than a server in use, and holds its locks for longer.")
    });
    unlike.into_iter().chain(slow)
}

/// On what has no effect, or is left out.
pub fn notes_on(scenario: &Scenario) -> Vec<String> {
    let own = notes::of(scenario).into_iter();
    let remarks = scenario.remarks.iter().map(|remark| format!("{NOTE} {remark}"));
    each_once(own.chain(of_releases(scenario)).chain(remarks))
}

fn each_once(caveats: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    caveats.filter(|caveat| seen.insert(caveat.clone())).collect()
}

/// The caveats of several variants, each once. One that not all have names those that have it, and
/// those that differ only in the machine that they are about become one.
pub fn merged(of_variants: &[(String, Vec<String>)]) -> Vec<String> {
    let on = |name: &str| format!(" on {name}.");
    let stem = |name: &str, caveat: &str| caveat.strip_suffix(&on(name)).map(str::to_owned);
    let in_common = |name: &str, caveat: &String| {
        let own_stem = stem(name, caveat);
        let has_it = |(other, caveats): &&(String, Vec<String>)| {
            caveats
                .iter()
                .any(|it| it == caveat || own_stem.is_some() && stem(other, it) == own_stem)
        };
        let names = Vec::from_iter(of_variants.iter().filter(has_it).map(|it| it.0.as_str()));
        let is_named = |name: &&str| caveat.split(' ').any(|it| it.trim_end_matches('.') == *name);
        match &own_stem {
            Some(stem) => format!("{stem}{}", on(&listed(&names))),
            None if names.len() == of_variants.len() || names.iter().all(is_named) => {
                caveat.clone()
            }
            None => format!("{caveat} This is for {}.", listed(&names)),
        }
    };
    let all = of_variants.iter().flat_map(|(name, own)| own.iter().map(|it| in_common(name, it)));
    each_once(all)
}

pub fn of_releases(scenario: &Scenario) -> Option<String> {
    let mut written =
        scenario.variants.iter().filter(|it| it.build.is_none()).map(|it| &it.postgres);
    let first = written.next()?;
    written.any(|release| release != first).then(|| {
        format!("{NOTE} of a release, the model knows the locks, snapshots, WAL, buffers and the CPU time of simple statements. Better plans and faster I/O are left out.")
    })
}

pub fn unsettled(points: &[PointResult]) -> Option<String> {
    let unsettled = || points.iter().filter(|point| !point.settled);
    let worst = unsettled().map(|point| point.precision).reduce(f64::max)?;
    let impossible = unsettled().find_map(|point| {
        let law = point.broken_law.as_ref()?;
        Some(format!(
            " At {} of {} a run is not to be believed: {law}.",
            counted(point.clients, "client"),
            point.variant
        ))
    });
    let impossible = impossible.unwrap_or_default();
    let cut_short = Some(OtherLength::CutShort.to_string());
    let is_just_short =
        unsettled().any(|it| it.broken_law.is_none() && it.other_length != cut_short);
    let advice = if is_just_short { MORE_TIME } else { "" };
    Some(format!(
        "{UNSETTLED} at {} of {} points a run is uncertain by up to {:.0}%.{impossible}{advice}",
        unsettled().count(),
        points.len(),
        (worst * 100.0).ceil()
    ))
}

pub fn other_length(points: &[PointResult]) -> Option<String> {
    let (point, why) = points.iter().find_map(|it| Some((it, it.other_length.as_ref()?)))?;
    let others = points.iter().filter(|it| it.other_length.is_some()).count() - 1;
    let elsewhere = if others > 0 {
        format!(" The length changed at {others} more of the points.")
    } else {
        String::new()
    };
    Some(format!(
        "{NOTE} a run of {} at {} {why}.{elsewhere}",
        point.variant,
        counted(point.clients, "client")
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

pub fn failures(points: &[PointResult]) -> Option<String> {
    const SHARE_MAX: f64 = 0.05;
    let worst = points.iter().map(PointResult::failure_share).fold(0.0, f64::max);
    (worst > SHARE_MAX).then(|| {
        format!(
            "{FAILURES} up to {:.0}% of the transactions end in a deadlock or a serialization failure. They are not counted, and not retried.",
            100.0 * worst
        )
    })
}

pub fn rate_not_held(scenario: &ScenarioRecord, points: &[PointResult]) -> Option<String> {
    let count = points.iter().filter(|point| scenario.holds_rate(point) == Some(false)).count();
    (count > 0).then(|| {
        format!(
            "{RATE_NOT_HELD} at {count} of {} points the server falls behind, so the latency grows for as long as the load lasts.",
            points.len()
        )
    })
}

/// Two variants that keep up with one rate do the same, however much faster one of them is.
pub fn rate_held(scenario: &ScenarioRecord, points: &[PointResult]) -> Option<String> {
    let is_held = |point: &&PointResult| scenario.holds_rate(point) == Some(true);
    let held = || points.iter().filter(is_held);
    let rate = |point: &PointResult| scenario.variant_of(point).and_then(|it| it.offered_rate());
    let is_tied = held()
        .any(|one| held().any(|other| other.variant != one.variant && rate(one) == rate(other)));
    (is_tied && !scenario.is_over_time()).then(|| {
        format!("{NOTE} variants that keep up with the offered rate have the same throughput, however fast they are. Compare their latency, or their `capacity`.")
    })
}

/// The measured variants of the built-in studies on a scenario's machines.
fn validated(scenario: &Scenario) -> Vec<Variant> {
    let on_machine = |variant: &Variant| FITTED.studies.get(&variant.sheet.name);
    let names: BTreeSet<&String> =
        scenario.variants.iter().filter_map(on_machine).flatten().collect();
    let load = |name: &String| Scenario::load(&Options::of(name)).expect("a built-in study loads");
    let variants = names.into_iter().map(load).flat_map(|study| study.variants);
    variants.filter(|variant| !variant.measured.is_empty()).collect()
}

fn beyond_calibration(scenario: &Scenario, calibration: &Calibration) -> String {
    let measured = scenario.variants.iter().flat_map(|variant| &variant.measured);
    let basis = match measured
        .filter(|point| point.role == Role::Fitted)
        .map(|point| point.clients)
        .max()
    {
        _ if calibration.on_another_machine => {
            "on another machine, and this one is taken to be off by as much".to_owned()
        }
        Some(1) => "on 1 client".to_owned(),
        Some(most) => format!("on up to {most} clients"),
        None => "under other settings".to_owned(),
    };
    format!(
        "{PREDICTION} calibrated {basis}. The range covers the fitted costs and the model's usual error."
    )
}

fn studies_like<'a>(
    variant: &'a Variant,
    validated: &'a [Variant],
) -> impl Iterator<Item = &'a Variant> + Clone {
    validated.iter().filter(|it| it.sheet == variant.sheet && it.workload == variant.workload)
}

/// One caveat for all the machines on which no study has the workload.
fn unchecked(scenario: &Scenario, workload: &str, validated: &[Variant]) -> String {
    let machine = |own: &Variant| {
        let name = &own.sheet.name;
        let changed = validated.iter().any(|v| &v.sheet.name == name && v.workload == own.workload);
        format!("{name}{}", if changed { " with these costs" } else { "" })
    };
    let variants = scenario.variants.iter().filter(|it| it.workload_name == workload);
    let variants = variants.filter(|it| studies_like(it, validated).next().is_none());
    let machines = listed(&each_once(variants.map(machine)));
    format!(
        "{PREDICTION} pgcurve was never compared with a real server for {workload} on {machines}."
    )
}

fn extrapolation(scenario: &Scenario, variant: &Variant, validated: &[Variant]) -> Option<String> {
    let (machine, alike) = (&variant.sheet.name, studies_like(variant, validated));
    let Some(most) =
        alike.clone().flat_map(|v| &v.measured).map(|m| m.clients + m.idle_clients).max()
    else {
        return Some(unchecked(scenario, &variant.workload_name, validated));
    };
    let alike: Vec<&Variant> = alike.filter(|v| v.postgres == variant.postgres).collect();
    let Some(changed) = alike.iter().map(|v| differences(v, variant)).min_by_key(Vec::len) else {
        return Some(format!(
            "{PREDICTION} the throughput measured on {machine} is of other releases."
        ));
    };
    if !changed.is_empty() {
        return Some(format!(
            "{PREDICTION} the real measurements on {machine} had another {}.",
            changed.join(", ")
        ));
    }
    let connections = scenario.clients.last()? + scenario.idle_clients.last()?;
    (connections > most).then(|| {
        format!(
            "{PREDICTION} the real measurements on {machine} go up to {}.",
            counted(most, "connection")
        )
    })
}

pub fn reconstructions(variant: &Variant) -> impl Iterator<Item = String> {
    let declared = mechanisms().into_iter().flat_map(|mechanism| mechanism.reconstructions);
    declared
        .filter(|it| it.holds(&variant.settings) && variant.lack_of(it.parts().0).is_none())
        .map(|condition| {
            format!(
                "{RECONSTRUCTION} {} is a sketch from a description, without its source.",
                condition.parts().0.key
            )
        })
}

/// The keys of the settings in which two variants differ, apart from the run's length.
fn differences(one: &Variant, other: &Variant) -> Vec<&'static str> {
    let differs = |setting: &&Setting| {
        one.settings.text(setting) != other.settings.text(setting) && !is_run_length(setting.key)
    };
    let mut keys: Vec<&str> = all_settings()
        .into_iter()
        .map(|(_, setting)| setting)
        .filter(differs)
        .map(|setting| setting.key)
        .collect();
    keys.sort_unstable();
    keys
}
