//! The smallest machine of each series that carries a load, with few of its sizes tried.

use std::collections::BTreeMap;

use pgcurve_experiment::machines::cloud::Instance;
use pgcurve_experiment::results::capacity::Capacity;
use pgcurve_experiment::scenario::Variant;

/// With twice the CPUs, a server that gains less than this is held by something else.
const GROWTH_MIN: f64 = 1.1;

/// Variants that differ only in the size of their instance, from the smallest on.
pub(super) fn ladders(variants: &[Variant]) -> Vec<Vec<&Variant>> {
    let mut ladders: BTreeMap<usize, Vec<&Variant>> = BTreeMap::new();
    let kind = |variant: &Variant| {
        let series = Instance::named(&variant.sheet.name)?.ok()?.series_name();
        Some((series, variant.name.replacen(&variant.sheet.name, "", 1)))
    };
    let kinds = Vec::from_iter(variants.iter().map(kind));
    for (place, variant) in variants.iter().enumerate() {
        let first = kinds.iter().position(|it| it.is_some() && *it == kinds[place]);
        ladders.entry(first.unwrap_or(place)).or_default().push(variant);
    }
    for ladder in ladders.values_mut() {
        ladder
            .sort_by(|a, b| a.cpus().cmp(&b.cpus()).then(a.memory_gb().total_cmp(&b.memory_gb())));
    }
    ladders.into_values().collect()
}

/// The place of the size to try next, given the capacities of those that were tried.
pub(super) fn next(cpus: &[u32], tried: &BTreeMap<usize, &Capacity>, load: f64) -> Option<usize> {
    if let Some((&enough, _)) = tried.iter().find(|it| it.1.carries(load)) {
        return enough.checked_sub(1).filter(|smaller| !tried.contains_key(smaller));
    }
    let Some((&last, largest)) = tried.last_key_value() else { return Some(0) };
    let has_stopped_growing = tried.iter().any(|(&place, earlier)| {
        2 * cpus[place] <= cpus[last] && largest.rate < GROWTH_MIN * earlier.rate
    });
    let needed = match largest.range.0 {
        0.0 => 2.0 * f64::from(cpus[last]),
        sure => f64::from(cpus[last]) * load / sure,
    };
    // Memory and the best pool come with size too, so the largest has the last word.
    let guess = cpus.partition_point(|&it| has_stopped_growing || f64::from(it) < needed);
    Some(guess.clamp(last + 1, cpus.len()).min(cpus.len() - 1)).filter(|&place| place > last)
}

/// A larger size that has not been tried, and costs less than any that carries the load.
pub(super) fn cheaper(
    prices: &[Option<f64>],
    tried: &BTreeMap<usize, &Capacity>,
    load: f64,
) -> Option<usize> {
    let carrying = || tried.iter().filter(|it| it.1.carries(load)).map(|it| *it.0);
    let lowest = carrying().filter_map(|place| prices[place]).fold(f64::INFINITY, f64::min);
    let untried = (carrying().next()?..prices.len()).filter(|place| !tried.contains_key(place));
    let priced = untried.filter_map(|place| Some((place, prices[place]?)));
    priced.filter(|it| it.1 < lowest).min_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPUS: [u32; 8] = [1, 2, 4, 8, 16, 32, 48, 64];

    /// The sizes in the order in which they are tried.
    fn tried(rate_of: impl Fn(f64) -> f64, load: f64) -> Vec<u32> {
        let capacities = CPUS.map(|cpus| {
            let rate = rate_of(cpus.into());
            Capacity { rate, range: (0.8 * rate, 1.2 * rate), ..Capacity::default() }
        });
        let (mut tried, mut order) = (BTreeMap::new(), Vec::new());
        while let Some(place) = next(&CPUS, &tried, load) {
            tried.insert(place, &capacities[place]);
            order.push(CPUS[place]);
        }
        order
    }

    #[test]
    fn the_search_ends_with_a_size_that_carries_the_load_and_the_next_smaller_that_does_not() {
        assert_eq!(tried(|cpus| 100.0 * cpus, 1000.0), [1, 16, 8]);
        assert_eq!(tried(|cpus| 100.0 * cpus, 10.0), [1]);
        assert_eq!(tried(|cpus| 10.0 * cpus * cpus, 500.0), [1, 64, 48, 32, 16, 8, 4]);
    }

    #[test]
    fn a_larger_size_is_tried_if_it_is_cheaper_or_has_the_only_price() {
        let enough = Capacity { range: (10.0, 20.0), ..Capacity::default() };
        let next =
            |prices: [Option<f64>; 3]| cheaper(&prices, &BTreeMap::from([(0, &enough)]), 5.0);
        assert_eq!(next([Some(2.0), Some(3.0), Some(1.0)]), Some(2));
        assert_eq!(next([None, Some(3.0), Some(4.0)]), Some(1));
        assert_eq!(next([Some(1.0), Some(3.0), None]), None);
    }

    #[test]
    fn a_limit_that_no_size_lifts_ends_the_search_at_the_largest() {
        assert_eq!(tried(|_| 100.0, 150.0), [1, 2, 64]);
    }
}
