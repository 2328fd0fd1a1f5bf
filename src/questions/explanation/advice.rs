//! The changes that a user could really make, and that could matter here.

use pgcurve_models::{
    CLIENT_READ, CORES, POOL_SIZE, RELEASES, Remedy, SOCKETS, Setting, day_of, mechanisms,
    subjects_of,
};

use super::causes::share_of;
use super::{Change, Outcome};

/// Of the backends' time. A setting that can save less is not tried.
const SHARE_MIN: f64 = 0.01;

const SUBJECTS_NAMED_MAX: usize = 4;

/// Its key is the options that make it.
fn with_options(mut change: Change) -> Change {
    let options: Vec<String> =
        change.set.iter().map(|(key, value)| format!("--set {key}={value}")).collect();
    change.key = options.join(" ");
    change
}

fn count(setting: &Setting, count: usize, description: String) -> Change {
    with_options(Change {
        description,
        set: vec![(setting.key, count.to_string())],
        ..Change::default()
    })
}

pub(super) fn changes(start: &Outcome, load: (u32, u32)) -> Vec<Change> {
    let (variant, settings) = (&start.variant, &start.variant.settings);
    let [sockets, cores, cpus] = variant.topology_in_use().online_counts();
    let newest = RELEASES[RELEASES.len() - 1].name;
    let mut changes = Vec::new();
    if day_of(&variant.postgres) < day_of(newest)
        && !variant.is_same_model(&variant.on_release(newest))
    {
        changes.push(Change {
            key: format!("--postgres {newest}"),
            description: format!("upgrade to {newest}"),
            release: Some(newest),
            ..Change::default()
        });
    }
    if sockets > 1 && settings.is(&CORES, "0") {
        let fewer = sockets / 2;
        changes.push(count(&SOCKETS, fewer, format!("use only {fewer} of the {sockets} sockets")));
    }
    let is_paced = variant.offered_rate().is_some();
    let busy = if is_paced { 1.0 - share_of(&start.runs[0], &[CLIENT_READ]) } else { 1.0 };
    let may_help = |remedy: &&Remedy| {
        let waits = remedy.wait_events();
        let can_act = |change: &pgcurve_models::Change| match change {
            pgcurve_models::Change::Set(setting, value) => {
                // What a setting lacks can depend on its value.
                let mut changed = variant.clone();
                changed.settings.set(setting, value).expect("a remedy's value is valid");
                [variant, &changed].iter().any(|it| it.lack_of(setting).is_none())
            }
            // Buffers cannot outgrow the memory.
            pgcurve_models::Change::Times(..) => variant.memory_at(load).buffers_cut_to().is_none(),
            _ => true,
        };
        remedy.applies_to(settings)
            && remedy.changes.iter().any(can_act)
            && (waits.is_empty() || share_of(&start.runs[0], &waits) >= SHARE_MIN * busy)
    };
    let remedies =
        mechanisms().into_iter().flat_map(|mechanism| mechanism.remedies).filter(may_help);
    changes.extend(remedies.map(|remedy| {
        let subjects = remedy.changes.iter().flat_map(|change| match change {
            pgcurve_models::Change::Set(setting, _) => {
                subjects_of(setting, settings, &variant.workload)
            }
            _ => Vec::new(),
        });
        let subjects: Vec<String> = subjects.take(SUBJECTS_NAMED_MAX).collect();
        let named =
            if subjects.is_empty() { String::new() } else { format!(" ({})", subjects.join(", ")) };
        with_options(Change::of(
            "",
            &format!("{}{named}", remedy.description),
            remedy.changes,
            variant,
        ))
    }));
    let mut pools = vec![cores / 4, cores / 2, cores, cpus, 2 * cpus];
    pools.dedup();
    pools.retain(|&size| {
        size > 0 && size < load.0 as usize && !settings.is(&POOL_SIZE, &size.to_string())
    });
    changes.extend(pools.into_iter().map(|size| {
        let plural = if size == 1 { "" } else { "s" };
        count(&POOL_SIZE, size, format!("share a pool of {size} connection{plural}"))
    }));
    changes.retain(|change| change.is_possible_in(variant));
    changes.retain(|change| change.applied_to(variant).check_memory(load).is_ok());
    changes
}
