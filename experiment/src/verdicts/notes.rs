//! What a user has set in vain.

use std::collections::{BTreeMap, BTreeSet};

use pgcurve_models::{
    CLIENT_LOCATION, CLIENT_TRANSPORT, ELAPSED_S, FSYNC, POOLER_THREADS, SHARED_BUFFERS, Setting,
    data_gigabytes, has_standby, mechanisms,
};

use super::caveats::{ADVICE, NOTE};
use crate::base::numbers::counted;
use crate::machines::cloud::is_burstable;
use crate::machines::machine_file::SET_FOR_THIS_RUN;
use crate::results::{PointResult, ScenarioRecord, VariantRecord};
use crate::scenario::{Scenario, Variant};

/// For each thing that is lacking, the keys that need it.
type Lacks<'a> = BTreeMap<String, Vec<&'a str>>;

pub(super) fn of(scenario: &Scenario) -> Vec<String> {
    let lacks: Vec<Lacks> =
        scenario.variants.iter().map(|variant| lacks_of(variant, &scenario.implied)).collect();
    let mut acting = BTreeSet::new();
    for (variant, lacks) in scenario.variants.iter().zip(&lacks) {
        acting.extend(
            variant
                .changes()
                .into_keys()
                .filter(|key| !lacks.values().flatten().any(|it| it == key)),
        );
    }
    let mut notes = Vec::new();
    for (variant, lacks) in scenario.variants.iter().zip(lacks) {
        notes.extend(twin(scenario, variant).into_iter().chain(overridden(variant)));
        notes.extend(lacks.into_iter().map(|(lack, keys)| {
            let scope = if keys.iter().any(|key| acting.contains(*key)) {
                " in some variants,"
            } else {
                ""
            };
            let verb = if keys.len() == 1 { "does" } else { "do" };
            format!("{NOTE}{scope} {} {verb} nothing without {lack}.", keys.join(", "))
        }));
        notes.extend(replaced(scenario, variant));
    }
    notes
}

/// The keys in which two variants differ although all their runs made the same steps. `said` are the notes so far.
pub(super) fn unfelt(
    scenario: &ScenarioRecord,
    points: &[PointResult],
    said: &[String],
) -> Option<String> {
    let steps = |variant: &VariantRecord| {
        let runs = points
            .iter()
            .filter(|point| point.variant == variant.name)
            .flat_map(|point| &point.runs);
        runs.map(|run| (&run.fingerprint, run.tps.to_bits())).collect::<Vec<_>>()
    };
    let variants: Vec<_> =
        scenario.variants.iter().map(|variant| (variant, steps(variant))).collect();
    let (mut unfelt, mut differences) = (BTreeSet::new(), BTreeSet::new());
    for (place, (one, steps)) in variants.iter().enumerate().filter(|it| !it.1.1.is_empty()) {
        for (other, theirs) in variants[..place].iter().filter(|it| it.0.postgres == one.postgres) {
            let keys = one.changes.keys().chain(other.changes.keys());
            let keys: BTreeSet<&String> =
                keys.filter(|key| one.changes.get(*key) != other.changes.get(*key)).collect();
            match steps == theirs {
                true => unfelt.extend(keys),
                false => _ = differences.insert(keys),
            }
        }
    }
    // Keys that did nothing between two variants may together have acted between two others.
    let felt: BTreeSet<&String> =
        differences.into_iter().filter(|keys| keys.is_subset(&unfelt)).flatten().collect();
    let is_said = |key: &str| {
        said.iter()
            .any(|note| note.starts_with(NOTE) && note.split([' ', ',']).any(|word| word == key))
    };
    let keys: Vec<&str> =
        unfelt.difference(&felt).map(|key| key.as_str()).filter(|key| !is_said(key)).collect();
    (!keys.is_empty())
        .then(|| format!("{NOTE} {} changed no step of any run here.", keys.join(", ")))
}

fn overridden(variant: &Variant) -> impl Iterator<Item = String> {
    let changed = variant.changed_settings();
    let is_in_vain = move |(setting, switch): &&(&Setting, &Setting)| {
        changed.iter().any(|(own, _)| own.key == setting.key) && variant.settings.is(switch, "on")
    };
    let declared = mechanisms().into_iter().flat_map(|mechanism| mechanism.overridden);
    declared.filter(is_in_vain).map(|(setting, switch)| {
        format!("{NOTE} {} does nothing while {} is on.", setting.key, switch.key)
    })
}

fn lacks_of<'a>(variant: &'a Variant, implied: &[&str]) -> Lacks<'a> {
    let of_settings = variant
        .changed_settings()
        .into_iter()
        .filter(|(it, _)| !implied.contains(&it.key) && variant.build.is_none())
        .filter_map(|(it, _)| Some((it.key, variant.lack_of(it)?)));
    let mut lacks = Lacks::new();
    for (key, lack) in of_settings.chain(idle_costs(variant)) {
        lacks.entry(lack).or_default().push(key);
    }
    lacks
}

/// The values that the model cannot take as they are given.
fn replaced(scenario: &Scenario, variant: &Variant) -> Vec<String> {
    let mut notes = Vec::new();
    let (Variant { settings, workload, .. }, load) = (variant, scenario.highest_load());
    let matters = |&cut_gb: &f64| {
        let is_given = variant.changes().contains_key(SHARED_BUFFERS.key);
        variant.build.is_none() && (is_given || data_gigabytes(settings, workload) > cut_gb)
    };
    notes.extend(variant.memory_at(load).buffers_cut_to().filter(matters).map(|gb| {
        format!(
            "{NOTE} shared_buffers is cut to {gb:.1} GB, which is what {} has room for beside {}.",
            variant.sheet.name,
            counted(variant.connections_at(load), "connection")
        )
    }));
    let machine = &variant.sheet.name;
    notes.extend((variant.machine_path.is_none() && is_burstable(machine)).then(|| {
        format!("{NOTE} {machine} is burstable. Its figures hold only while it has CPU credits, or buys them.")
    }));
    notes.extend((variant.is_managed() && settings.is(&CLIENT_LOCATION, "remote")).then(|| {
        format!("{NOTE} {machine} is a managed database, so its clients come over the network.")
    }));
    let is_remote =
        settings.is(&CLIENT_LOCATION, "remote") && variant.lack_of(&POOLER_THREADS).is_some();
    notes.extend((is_remote && variant.changes().contains_key(CLIENT_TRANSPORT.key)).then(|| {
        format!("{NOTE} client_transport does nothing for remote clients, which use TCP.")
    }));
    notes.extend(variant.pool_size().filter(|_| variant.has_open_pool()).map(|size| {
        format!("{NOTE} PgBouncer has its default pool of {size} connections.{ADVICE}yours as pool_size.")
    }));
    let threads = settings.text(&POOLER_THREADS).parse::<u32>().unwrap_or(1);
    let is_short = |&size: &u32| size < threads && variant.lack_of(&POOLER_THREADS).is_none();
    notes.extend(variant.pool_size().filter(is_short).map(|size| {
        format!(
            "{NOTE} pooler_threads is cut to {size}, because each needs a connection of the pool."
        )
    }));
    let elapsed_s =
        |variant: &Variant| variant.number(ELAPSED_S.key).map_or(0.0, |(seconds, _)| seconds);
    let end_s = scenario.variants.iter().map(elapsed_s).fold(0.0, f64::max);
    let too_late = variant.settings.moments().into_iter().find(|&at_s| at_s > end_s);
    notes.extend(too_late.map(|at_s| {
        format!("{NOTE} the event at {at_s} s does nothing before elapsed_s reaches it.")
    }));
    notes
}

/// The machine's costs that were set and that nothing is charged, each with what it lacks.
fn idle_costs(variant: &Variant) -> impl Iterator<Item = (&str, String)> {
    let settings = variant.settings_by_key();
    let is_remote = |key: &str| settings[key] == "remote";
    let has_network = is_remote(CLIENT_LOCATION.key)
        || settings["pooler"] != "none"
        || has_standby(&variant.settings, &variant.workload);
    let lack = move |key: &str| match key {
        "network_us" | "network_queues" | "interface_ns" | "remote_speed" if !has_network => {
            Some("client_location=remote".to_owned())
        }
        "one_hop_ns" | "extra_hop_ns" | "link_ns" if variant.topology_in_use().nodes() == 1 => {
            Some("several NUMA nodes".to_owned())
        }
        "instruction_ns" if variant.build.is_none() => Some("--build".to_owned()),
        "small_core_speed" if variant.sheet.value("small_cores") == 0.0 => {
            Some("small_cores".to_owned())
        }
        _ if key.starts_with("guest_") && variant.sheet.value("guest") == 0.0 => {
            Some("guest=1".to_owned())
        }
        _ if key.starts_with("log_") && variant.build.is_none() => variant
            .lack_of(&FSYNC)
            .or_else(|| variant.settings.is(&FSYNC, "off").then(|| "fsync=on".to_owned())),

        _ => None,
    };
    let given = variant.sheet.costs.iter().filter(|(_, cost)| cost.origin == SET_FOR_THIS_RUN);
    given.filter_map(move |(key, _)| Some((key.as_str(), lack(key)?)))
}

/// A forgotten key leaves two variants that differ only in name.
fn twin(scenario: &Scenario, variant: &Variant) -> Option<String> {
    let mut earlier = scenario.variants.iter().take_while(|other| other.name != variant.name);
    earlier.find(|other| other.is_same_model(variant)).map(|twin| {
        format!("{NOTE} {} and {} are the same in all that is modelled.", twin.name, variant.name)
    })
}
