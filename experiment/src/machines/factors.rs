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

/// The share of the code that stays in a private cache. No run on ARM supports that it matters
/// there, and the one on Graviton 4 is too fast even without it.
fn code_held(family: &Family, cache_kb: f64) -> Option<f64> {
    let (none, all) = CACHE_FOR_CODE_KB;
    (!family.is_arm()).then(|| ((cache_kb - none) / (all - none)).clamp(0.0, 1.0))
}

/// A cold core is as slow whatever its cache, so one that never held the code has less to lose.
pub(super) fn lesser_chill(
    chill: f64,
    family: &Family,
    cache_kb: f64,
    fitted: &CostSet,
) -> Option<f64> {
    let lost = 1.0 - code_held(family, cache_kb).filter(|&held| held < 1.0)?;
    Some((1.0 + chill) / libm::pow(fitted.value_of(&CACHED_CODE_SPEED), lost) - 1.0)
}

pub(super) fn of<'a>(
    family: &'static Family,
    cache_kb: f64,
    fitted: &'a CostSet,
) -> Vec<Factor<'a>> {
    let for_cache = code_held(family, cache_kb).filter(|&held| held > 0.0).map(|held| Factor {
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
