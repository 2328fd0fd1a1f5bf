//! What a result takes for granted about the memory and its use.

use pgcurve_builds::SERVER_DEFAULTS;
use pgcurve_models::{MAX_WAL_SIZE, SHARED_BUFFERS, Setting};

use super::caveats::{ADVICE, SETTINGS};
use crate::base::numbers::{listed, significant};
use crate::scenario::{Scenario, Variant};

pub(super) fn guess(scenario: &Scenario, variant: &Variant) -> Option<String> {
    let ram = Some(&variant.sheet.costs["ram_gb"]).filter(|ram| ram.is_guess())?;
    let need_gb = variant.uncertain_need_gb(scenario.highest_load())?;
    Some(format!(
        "Guess: the memory of {}, taken as {} GB, decides whether the {} GB of data and connections fit.{ADVICE}yours with --set ram_gb=N.",
        variant.sheet.name,
        significant(ram.value, 3),
        significant(need_gb, 2)
    ))
}

fn defaults_of_builds(variants: &[Variant]) -> Option<String> {
    let of_server = SERVER_DEFAULTS.map(|(key, value)| (key, format!("{key}={value}")));
    let buffers = (SHARED_BUFFERS.key, "shared_buffers that hold all of its data".to_owned());
    let builds = || variants.iter().filter_map(|variant| variant.build.as_ref());
    let stated = |(key, default): (&str, String)| match builds()
        .filter(|build| !build.settings.contains_key(key))
        .count()
    {
        0 => None,
        all if all == builds().count() => Some(default),
        _ => Some(format!("{default} unless a variant says otherwise")),
    };
    let left = Vec::from_iter(of_server.into_iter().chain([buffers]).filter_map(stated));
    let left = Vec::from_iter(left.iter().map(String::as_str));
    (!left.is_empty()).then(|| format!("{SETTINGS} a build runs with {}.", listed(&left)))
}

/// States the two settings whose defaults are not PostgreSQL's, if either has been left at that.
pub fn generous_defaults(variants: &[Variant]) -> Option<String> {
    if variants.iter().any(|variant| variant.build.is_some()) {
        return defaults_of_builds(variants);
    }
    let is_default = |setting: &&Setting| {
        variants.iter().any(|variant| variant.settings.is(setting, setting.default))
    };
    let stated = |setting: &Setting| {
        let first = variants[0].settings.text(setting);
        match variants.iter().all(|variant| variant.settings.is(setting, &first)) {
            true => Some(format!("{}={first}", setting.key)),
            false => is_default(&setting)
                .then(|| format!("{}={} unless a variant sets it", setting.key, setting.default)),
        }
    };
    let both = [&SHARED_BUFFERS, &MAX_WAL_SIZE];
    let values: Vec<String> = both.into_iter().filter_map(stated).collect();
    let acts = |it: &Setting| variants.iter().any(|variant| variant.lack_of(it).is_none());
    let is_cut = variants.iter().any(|it| it.memory_at((0, 0)).buffers_cut_to().is_some());
    both.iter().any(|it| is_default(it) && acts(it)).then(|| {
        format!(
            "{SETTINGS} {}.{}{ADVICE}your server's with --config or --set.",
            values.join(", "),
            if is_cut {
                " The machine has less memory than that, so shared_buffers is reduced to fit."
            } else {
                ""
            }
        )
    })
}
