//! Medians, and the paired comparison of two variants.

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
        let reach = student_t_975(count - 1.0) * (variance / count).sqrt();
        (libm::expm1(mean - reach), libm::expm1(mean + reach))
    });
    (libm::expm1(mean), interval)
}

/// The Cornish-Fisher series for the 97.5% point, good to 0.001 from four degrees of freedom on.
fn student_t_975(degrees: f64) -> f64 {
    const TERMS: [f64; 5] = [1.959964, 2.372271, 2.822499, 2.555849, 1.589534];
    TERMS.iter().rev().fold(0.0, |sum, term| sum / degrees + term)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_t_quantile_matches_the_tables() {
        for (degrees, tabled) in [(4.0, 2.7764), (9.0, 2.2622), (30.0, 2.0423), (999.0, 1.9623)] {
            assert!((student_t_975(degrees) - tabled).abs() < 0.001, "{degrees}");
        }
    }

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
