//! Google's custom shapes, such as `n2-custom-4-16384`: a series, its vCPUs, and its megabytes.

use super::naming::{google_series, unmanaged};
use super::series::Series;
use super::{Instance, Memory};
use crate::input::InputError;

pub(super) const SPELLING: &str =
    "Google's custom shapes give vCPUs and megabytes: n2-custom-4-16384 has 4 vCPUs and 16 GB";
/// That of a shape which names none, as Cloud SQL's `db-custom-4-16384`.
const DEFAULT_SERIES: &str = "n1";
/// E2's shapes that share a core. Each shows two vCPUs.
const SHARED_CORES: [&str; 3] = ["micro", "small", "medium"];
const MEMORY_STEP_MB: u32 = 256;
const MEMORY_MAX_MB: u32 = 1 << 24;

/// None if the name is not that of a custom shape.
pub(super) fn named(name: &str) -> Option<Result<Instance, InputError>> {
    let plain = unmanaged(name);
    let words: Vec<&str> = plain.strip_suffix("-ext").unwrap_or(&plain).split('-').collect();
    let instance = match words[..] {
        ["custom", cpus, megabytes] => shaped(DEFAULT_SERIES, cpus, megabytes),
        [series, "custom", cpus, megabytes] | ["custom", series, cpus, megabytes] => {
            shaped(series, cpus, megabytes)
        }
        _ => return None,
    };
    let explained = |why| InputError::new(format!("`{name}` is no custom shape: {why}"));
    Some(instance.map_err(|why| explained(why).help(SPELLING)))
}

fn shaped(series_name: &str, cpus: &str, megabytes: &str) -> Result<Instance, String> {
    let series = Series::named(&google_series(series_name))
        .ok_or_else(|| format!("Google has no series `{series_name}`"))?;
    let cpus = match cpus.parse::<usize>() {
        Ok(cpus @ 1..) => cpus,
        _ if series_name == "e2" && SHARED_CORES.contains(&cpus) => 2,
        _ => return Err(format!("`{cpus}` is no count of vCPUs")),
    };
    let is_offered =
        |mb: &u32| (1..=MEMORY_MAX_MB).contains(mb) && mb.is_multiple_of(MEMORY_STEP_MB);
    let megabytes = megabytes.parse().ok().filter(is_offered).ok_or_else(|| {
        format!("its memory must be a multiple of {MEMORY_STEP_MB} MB, up to {MEMORY_MAX_MB}")
    })?;
    let larger = series.samples.iter().find(|sample| sample.cpus >= cpus);
    let larger = Instance::of(
        larger.ok_or_else(|| format!("no type of the series {series_name} has {cpus} vCPUs"))?,
    );
    let threads_per_core = (larger.cpus / larger.cores).min(cpus);
    if cpus % threads_per_core != 0 {
        return Err(format!("the series {series_name} has an even number of vCPUs, or one"));
    }
    Ok(Instance {
        cores: cpus / threads_per_core,
        cpus,
        memory: Memory::Stated(f64::from(megabytes) / 1024.0),
        ..larger
    })
}
