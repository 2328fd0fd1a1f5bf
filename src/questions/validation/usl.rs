//! Gunther's Universal Scalability Law, the usual way to extrapolate a scaling curve.
//!
//! Throughput is `n / (a + b (n - 1) + c n (n - 1))`, where no coefficient is negative.

use pgcurve_experiment::base::linear::{dot, least_squares};

pub struct Usl([f64; 3]);

fn terms(clients: f64) -> [f64; 3] {
    [1.0, clients - 1.0, clients * (clients - 1.0)]
}

impl Usl {
    /// The law with the least relative error at these pairs of clients and throughput.
    pub fn fitted(points: &[(f64, f64)]) -> Option<Usl> {
        let with_terms = |used: &[usize]| {
            let row = |&(clients, tps): &(f64, f64)| {
                used.iter().map(|&term| terms(clients)[term] * tps / clients).collect()
            };
            let rows: Vec<Vec<f64>> = points.iter().map(row).collect();
            let found = least_squares(&rows, &vec![1.0; rows.len()])
                .filter(|found| found.iter().all(|&factor| factor > 0.0))?;
            let mut coefficients = [0.0; 3];
            used.iter().zip(&found).for_each(|(&term, &factor)| coefficients[term] = factor);
            let misses: Vec<f64> = rows.iter().map(|row| dot(row, &found) - 1.0).collect();
            Some((Usl(coefficients), dot(&misses, &misses)))
        };
        let choices: [&[usize]; 4] = [&[0], &[0, 1], &[0, 2], &[0, 1, 2]];
        choices
            .into_iter()
            .filter_map(with_terms)
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|best| best.0)
    }

    pub fn tps(&self, clients: f64) -> f64 {
        clients / dot(&self.0, &terms(clients))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_points_of_the_law_give_it_back() {
        let law = Usl([1e-3, 2e-5, 1e-7]);
        let fitted = Usl::fitted(&[1.0, 8.0, 16.0].map(|n| (n, law.tps(n)))).unwrap();
        assert!((fitted.tps(256.0) / law.tps(256.0) - 1.0).abs() < 1e-6);
    }

    #[test]
    fn a_curve_that_bends_up_is_fitted_by_a_straight_line() {
        let fitted = Usl::fitted(&[(1.0, 100.0), (2.0, 220.0), (4.0, 480.0)]).unwrap();
        assert!((fitted.tps(100.0) / fitted.tps(1.0) - 100.0).abs() < 1e-9);
    }
}
