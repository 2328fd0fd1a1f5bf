//! Medians, and the paired comparison of two variants.

use distrs::StudentsT;

/// An interval needs this many pairs of runs.
pub const PAIRS_MIN: usize = 5;

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The mean gain of one variant over another, from the ratios of runs with the same seed, and its
/// 95% confidence interval if there are enough of them. 0.1 is 10% faster.
pub fn paired_gain(ratios: &[f64]) -> (f64, Option<(f64, f64)>) {
    let logs: Vec<f64> = ratios.iter().copied().map(libm::log).collect();
    let count = logs.len() as f64;
    let mean = logs.iter().sum::<f64>() / count;
    let interval = (logs.len() >= PAIRS_MIN).then(|| {
        let variance =
            logs.iter().map(|log| (log - mean) * (log - mean)).sum::<f64>() / (count - 1.0);
        let reach = StudentsT::ppf(0.975, count - 1.0) * (variance / count).sqrt();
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
    fn the_median_of_an_even_count_lies_between() {
        assert_eq!(median([4.0, 1.0, 2.0, 9.0]), 3.0);
        assert_eq!(median([4.0, 1.0, 2.0]), 2.0);
    }
}
