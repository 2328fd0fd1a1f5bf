//! What a processor's family changes about the costs that its score and the shared fit give.

use super::fitted::CostSet;
use super::processors::Family;
use crate::base::numbers::rounded;
use crate::costs::CACHED_CODE_SPEED;

pub(super) const CORE_SPEED: &str = "core_speed";
/// A private cache keeps none of the code from one statement to the next up to the first size, and
/// all of it from the second. Cachegrind shows some 400 kB for a backend. The rest, for the kernel
/// and the client, is assumed.
const CACHE_FOR_CODE_KB: (f64, f64) = (512.0, 1024.0);

pub(super) struct Factor<'a> {
    pub key: &'a str,
    pub value: f64,
    pub cause: &'static str,
}

pub(super) fn of<'a>(
    family: &'static Family,
    cache_kb: f64,
    fitted: &'a CostSet,
) -> Vec<Factor<'a>> {
    let (none, all) = CACHE_FOR_CODE_KB;
    let held = ((cache_kb - none) / (all - none)).clamp(0.0, 1.0);
    // No run on ARM supports it, and the one on Graviton 4 is too fast without it.
    let for_cache = (held > 0.0 && !family.is_arm()).then(|| Factor {
        key: CORE_SPEED,
        value: rounded(libm::pow(fitted.value_of(&CACHED_CODE_SPEED), held), 3),
        cause: "a cache that holds the code",
    });
    // A family that has no run of one client takes the correction of its nearest relative.
    let corrections = family.lineage().find_map(|family| fitted.families.get(&family.name));
    let corrections = corrections.into_iter().flatten().map(|(key, &value)| Factor {
        key,
        value,
        cause: "its family's runs of one client",
    });
    for_cache.into_iter().chain(corrections).collect()
}

/// How much faster than its score says a typical core of the family runs short statements.
pub(super) fn on_speed(family: &'static Family, fitted: &CostSet) -> f64 {
    let all = of(family, family.private_cache_kb(), fitted);
    all.iter().filter(|it| it.key == CORE_SPEED).map(|it| it.value).product()
}
