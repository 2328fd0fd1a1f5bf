//! How the sensitivities are found. Each run moves every cost up or down, in a pattern whose columns
//! are orthogonal. So all runs bear on each slope, and its noise is that of their mean.

/// For each run, +1 or -1 for each of at least `costs` costs: Paley's Hadamard matrix, without its
/// constant column.
pub fn signs(costs: usize) -> Vec<Vec<f64>> {
    let is_prime = |number: &usize| (2..*number).all(|divisor| number % divisor != 0);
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

#[cfg(test)]
mod tests {
    use super::*;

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
