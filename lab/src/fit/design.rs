//! How the sensitivities are found. Each run moves every cost up or down, in a pattern whose columns
//! are orthogonal. So all runs bear on each slope, and its noise is that of their mean.

/// For each run, +1 or -1 for each of at least `costs` costs: Paley's Hadamard matrix, without its
/// constant column.
pub fn signs(costs: usize) -> Vec<Vec<f64>> {
    let is_prime = |number: &usize| (2..*number).all(|divisor| !number.is_multiple_of(divisor));
    let prime = (costs.max(3)..)
        .filter(|number| number % 4 == 3)
        .find(is_prime)
        .expect("there is no last one");
    let is_square = |number: usize| (0..prime).any(|root| root * root % prime == number % prime);
    let shifted = |run: usize| {
        (0..prime).map(|cost| if is_square(run + cost) { 1.0 } else { -1.0 }).collect()
    };
    (0..prime).map(shifted).chain([vec![-1.0; prime]]).collect()
}

/// Most costs do not bear on a given point, so the smaller effects show the noise, as in Lenth's
/// method. Left in, it would pass for knowledge of those costs.
pub fn drop_noise(slopes: &mut [f64], probes: &[f64]) {
    /// A third of all normal errors are within so many standard deviations.
    const THIRD: f64 = 0.43;
    const DEVIATIONS: f64 = 2.0;
    let mut effects: Vec<f64> =
        slopes.iter().zip(probes).map(|(slope, probe)| (slope * probe).abs()).collect();
    effects.sort_by(f64::total_cmp);
    let noise = DEVIATIONS * effects[effects.len() / 3] / THIRD;
    for (slope, probe) in slopes.iter_mut().zip(probes) {
        let share = noise / (*slope * probe);
        *slope *= (1.0 - share * share).max(0.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_goes_and_a_clear_slope_stays() {
        let mut slopes = [0.01, -0.02, 0.015, 1.0, -0.01, 0.02];
        drop_noise(&mut slopes, &[0.1; 6]);
        assert!(slopes[3] > 0.99 && slopes.iter().filter(|&&slope| slope != 0.0).count() == 1);
    }

    #[test]
    fn every_column_is_balanced_and_orthogonal_to_the_others() {
        for costs in [1, 8, 43] {
            let runs = signs(costs);
            assert!((costs..costs + 4).contains(&runs[0].len()));
            for one in 0..costs {
                assert_eq!(runs.iter().map(|run| run[one]).sum::<f64>(), 0.0);
                for other in 0..one {
                    assert_eq!(runs.iter().map(|run| run[one] * run[other]).sum::<f64>(), 0.0);
                }
            }
        }
    }
}
