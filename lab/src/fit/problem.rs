//! The joint fit as a problem for the solver. A processor family's corrections may follow only its
//! runs of one client, so they are solved for first, as functions of the shared costs.

use pgcurve_experiment::solving::{self, Prior, Row, Solution};

pub struct Problem<'a> {
    /// Of the shared costs.
    pub shared: &'a [Prior],
    /// Each correction is a factor on one cost of one processor family.
    pub corrections: &'a [Prior],
    /// Each target, and whether it is a run of one client. Its slopes are by the shared costs, and
    /// then by the corrections.
    pub rows: Vec<(Row, bool)>,
    /// Where the residuals were found.
    pub shifts: &'a [f64],
}

impl Problem<'_> {
    pub fn loss(&self) -> f64 {
        let rows = self.rows.iter().map(|(row, _)| (row, row.at(self.shifts)));
        solving::loss(rows, self.shared.iter().chain(self.corrections), self.shifts)
    }

    /// Each as a row over the shared costs, whose value is the correction that they call for.
    fn corrections(&self) -> Option<Vec<Row>> {
        let shared = self.shared.len();
        let answer_to = |error: &dyn Fn(&Row) -> f64| {
            let alone = self.rows.iter().filter(|it| it.1).map(|(row, _)| Row {
                weight: row.weight,
                ..Row::plain(error(row), row.slopes[shared..].to_vec(), row.doubt)
            });
            Some(solving::solve(&alone.collect::<Vec<Row>>(), self.corrections)?.shifts)
        };
        let constants = answer_to(&|row| row.constant)?;
        let slopes: Vec<Vec<f64>> =
            (0..shared).map(|cost| answer_to(&|row| row.slopes[cost])).collect::<Option<_>>()?;
        let row = |(place, prior): (usize, &Prior)| {
            Row::plain(constants[place], slopes.iter().map(|it| it[place]).collect(), prior.doubt)
        };
        Some(self.corrections.iter().enumerate().map(row).collect())
    }

    /// Its shifts are those of the shared costs, and then those of the corrections.
    pub fn solve(&self, reach: f64) -> Option<Solution> {
        let (shared, corrections) = (self.shared.len(), self.corrections()?);
        let corrected = |(row, _): &(Row, bool)| {
            let mut folded = Row { slopes: row.slopes[..shared].to_vec(), ..row.clone() };
            for (slope, correction) in row.slopes[shared..].iter().zip(&corrections) {
                folded.constant += slope * correction.constant;
                let pairs = folded.slopes.iter_mut().zip(&correction.slopes);
                pairs.for_each(|(own, through)| *own += slope * through);
            }
            folded
        };
        let rows: Vec<Row> = self.rows.iter().map(corrected).chain(corrections.clone()).collect();
        let mut solution = solving::step(&rows, self.shared, &self.shifts[..shared], reach)?;
        let corrections: Vec<f64> = corrections.iter().map(|it| it.at(&solution.shifts)).collect();
        solution.shifts.extend(corrections);
        Some(solution)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_runs_of_one_client_correct_a_family() {
        let wide = &[Prior::unbounded(10.0)];
        let row = |constant: f64| Row::plain(constant, vec![0.0, 1.0], 0.1);
        let rows = vec![(row(-0.1), true), (row(-0.4), false)];
        let problem = Problem { shared: wide, corrections: wide, rows, shifts: &[0.0; 2] };
        assert!((problem.solve(f64::INFINITY).unwrap().shifts[1] - 0.1).abs() < 1e-3);
    }
}
