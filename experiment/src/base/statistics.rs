//! Medians and weighted quantiles.

use std::collections::BTreeMap;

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

#[cfg(test)]
mod tests {
    use super::*;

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
