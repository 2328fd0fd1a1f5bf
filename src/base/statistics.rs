//! Medians, and the paired comparison of two variants.

use std::collections::BTreeMap;

use distrs::StudentsT;

/// An interval needs this many pairs of runs.
pub const PAIRS_MIN: usize = 5;

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The least of the values that this share of all the weight does not exceed. Each comes with its weight.
pub fn weighted_quantile(values: impl IntoIterator<Item = (f64, f64)>, share: f64) -> Option<f64> {
    let mut values: Vec<(f64, f64)> = values.into_iter().collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = share * values.iter().map(|(_, weight)| weight).sum::<f64>();
    let reached = values.iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    reached.or(values.last()).map(|(value, _)| *value)
}

/// For each item, one over the count of those in its group.
pub fn equal_shares<Group: Ord>(groups: impl Iterator<Item = Group> + Clone) -> Vec<f64> {
    let mut counts: BTreeMap<Group, f64> = BTreeMap::new();
    groups.clone().for_each(|group| *counts.entry(group).or_default() += 1.0);
    groups.map(|group| 1.0 / counts[&group]).collect()
}

/// The mean gain of one variant over another, from the ratios of runs with the same seed, and its
/// 95% confidence interval if there are enough of them. 0.1 is 10% faster.
pub fn paired_gain(ratios: &[f64]) -> (f64, Option<(f64, f64)>) {
    gain_within(ratios, 0.05)
}

/// The same, with an interval that misses the truth at this risk.
pub fn gain_within(ratios: &[f64], risk: f64) -> (f64, Option<(f64, f64)>) {
    let logs: Vec<f64> = ratios.iter().copied().map(libm::log).collect();
    let count = logs.len() as f64;
    let mean = logs.iter().sum::<f64>() / count;
    let interval = (logs.len() >= PAIRS_MIN).then(|| {
        let variance =
            logs.iter().map(|log| (log - mean) * (log - mean)).sum::<f64>() / (count - 1.0);
        let reach = StudentsT::ppf(1.0 - risk / 2.0, count - 1.0) * (variance / count).sqrt();
        (libm::expm1(mean - reach), libm::expm1(mean + reach))
    });
    (libm::expm1(mean), interval)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_has_the_interval_worked_out_by_hand() {
        let ratios = [0.08, 0.09, 0.10, 0.11, 0.12].map(libm::exp);
        let (gain, interval) = paired_gain(&ratios);
        let (low, high) = interval.unwrap();
        // The standard error is 0.00707, which t stretches to 0.01963.
        for (found, log) in [(gain, 0.1), (low, 0.08037), (high, 0.11963)] {
            assert!((found - libm::expm1(log)).abs() < 1e-4);
        }
        assert_eq!(paired_gain(&ratios[..4]).1, None);
    }

    #[test]
    fn a_group_with_many_values_weighs_no_more_than_one_with_few() {
        let values = [("a", 1.0), ("a", 2.0), ("a", 3.0), ("a", 4.0), ("b", 10.0), ("c", 20.0)];
        let weights = equal_shares(values.iter().map(|value| value.0));
        let at = |share| {
            weighted_quantile(values.iter().map(|value| value.1).zip(weights.clone()), share)
        };
        assert_eq!([0.1, 0.5, 0.9].map(at), [2.0, 10.0, 20.0].map(Some));
    }

    #[test]
    fn the_median_of_an_even_count_lies_between() {
        assert_eq!(median([4.0, 1.0, 2.0, 9.0]), 3.0);
        assert_eq!(median([4.0, 1.0, 2.0]), 2.0);
    }
}
