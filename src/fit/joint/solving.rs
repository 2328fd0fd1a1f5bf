//! The least squares of the joint fit, on its linear model. Costs are counted as the logarithms of
//! their factors on what was known beforehand.

use crate::base::linear::{Matrix, dot, error_directions, least_squares, unit};

/// A residual of so many doubts counts half. A missing mechanism must not bend every cost.
const OUTLIER_DOUBTS: f64 = 2.0;
const REWEIGHTINGS: usize = 30;
/// Holds a cost at the end of its interval.
const STIFFNESS: f64 = 1e3;

/// What is known of a shared cost beforehand.
#[derive(Clone, Copy)]
pub struct Prior {
    pub doubt: f64,
    pub bounds: (f64, f64),
}

/// A target. Its slopes are by the shared costs, and then by the corrections.
pub struct Row<'a> {
    pub is_of_one_client: bool,
    pub residual: f64,
    pub slopes: &'a [f64],
    pub doubt: f64,
    pub weight: f64,
}

pub struct Problem<'a> {
    pub priors: &'a [Prior],
    /// The doubt of each correction, which is a factor on one cost of one processor family.
    pub corrections: &'a [f64],
    pub rows: Vec<Row<'a>>,
    /// Where the residuals were found.
    pub shifts: &'a [f64],
}

pub struct Solution {
    /// Of the shared costs, and then of the corrections.
    pub shifts: Vec<f64>,
    /// For each shared cost: its standard deviation, and what each row tells of it.
    pub deviations: Vec<f64>,
    pub information: Matrix,
}

/// A constant, and then a slope for each shared cost.
type Affine = Vec<f64>;

fn value_of(affine: &Affine, shifts: &[f64]) -> f64 {
    affine[0] + dot(&affine[1..], shifts)
}

impl Row<'_> {
    fn scale(&self) -> f64 {
        self.weight.sqrt() / self.doubt
    }

    /// Cauchy's loss, which is the square for a small residual.
    fn loss(&self) -> f64 {
        let size = self.residual / self.doubt / OUTLIER_DOUBTS;
        self.weight * OUTLIER_DOUBTS * OUTLIER_DOUBTS * libm::log1p(size * size)
    }
}

impl Problem<'_> {
    /// What the fit makes as small as it can.
    pub fn loss(&self) -> f64 {
        let doubts =
            self.priors.iter().map(|prior| prior.doubt).chain(self.corrections.iter().copied());
        let of_costs: Vec<f64> =
            self.shifts.iter().zip(doubts).map(|(shift, doubt)| shift / doubt).collect();
        self.rows.iter().map(Row::loss).sum::<f64>() + dot(&of_costs, &of_costs)
    }

    /// A row's residual with no correction at all.
    fn uncorrected(&self, row: &Row) -> Affine {
        [&[row.residual - dot(row.slopes, self.shifts)], &row.slopes[..self.priors.len()]].concat()
    }

    /// The corrections as the runs of one client would choose them, for any shared costs.
    fn corrections(&self) -> Option<Vec<Affine>> {
        let (shared, count) = (self.priors.len(), self.corrections.len());
        let alone = || self.rows.iter().filter(|row| row.is_of_one_client);
        let of_rows = alone()
            .map(|row| row.slopes[shared..].iter().map(|slope| slope * row.scale()).collect());
        let of_priors = self
            .corrections
            .iter()
            .enumerate()
            .map(|(place, doubt)| unit(count, place, 1.0 / doubt));
        let matrix: Matrix = of_rows.chain(of_priors).collect();
        let mut corrections = vec![Affine::new(); count];
        for part in (0..=shared).filter(|_| count > 0) {
            let mut lacks: Vec<f64> =
                alone().map(|row| -self.uncorrected(row)[part] * row.scale()).collect();
            lacks.resize(matrix.len(), 0.0);
            corrections
                .iter_mut()
                .zip(least_squares(&matrix, &lacks)?)
                .for_each(|(affine, value)| affine.push(value));
        }
        Some(corrections)
    }

    /// `reach` holds a step back to about so many of each cost's doubts, where the slopes still hold.
    pub fn solve(&self, reach: f64) -> Option<Solution> {
        let (shared, corrections) = (self.priors.len(), self.corrections()?);
        let corrected = |row: &Row| {
            let mut affine = self.uncorrected(row);
            for (slope, correction) in row.slopes[shared..].iter().zip(&corrections) {
                affine.iter_mut().zip(correction).for_each(|(part, own)| *part += slope * own);
            }
            affine
        };
        let rows: Vec<Affine> = self.rows.iter().map(corrected).collect();
        let mut shifts = self.shifts[..shared].to_vec();
        let (mut held_at, mut matrix) = (vec![None; shared], Matrix::new());
        for _ in 0..REWEIGHTINGS {
            let mut terms: Vec<(Affine, f64)> = Vec::new();
            for (row, affine) in self.rows.iter().zip(&rows) {
                let size = value_of(affine, &shifts) / row.doubt / OUTLIER_DOUBTS;
                terms.push((affine.clone(), row.scale() / libm::hypot(1.0, size)));
            }
            terms.extend(
                corrections
                    .iter()
                    .zip(self.corrections)
                    .map(|(affine, doubt)| (affine.clone(), 1.0 / doubt)),
            );
            let toward = |place: usize, end: f64| [vec![-end], unit(shared, place, 1.0)].concat();
            terms.extend(
                self.priors
                    .iter()
                    .enumerate()
                    .map(|(place, prior)| (toward(place, 0.0), 1.0 / prior.doubt)),
            );
            let known = terms.len();
            for (place, prior) in self.priors.iter().enumerate() {
                terms.push((toward(place, self.shifts[place]), 1.0 / (reach * prior.doubt)));
                terms.extend(held_at[place].map(|end: f64| (toward(place, end), STIFFNESS)));
            }
            matrix = terms
                .iter()
                .map(|(affine, scale)| affine[1..].iter().map(|slope| slope * scale).collect())
                .collect();
            shifts = least_squares(
                &matrix,
                &terms.iter().map(|(affine, scale)| -affine[0] * scale).collect::<Vec<f64>>(),
            )?;
            matrix.truncate(known);
            for ((shift, held_at), Prior { bounds: (low, high), .. }) in
                shifts.iter_mut().zip(&mut held_at).zip(self.priors)
            {
                *held_at = (!(*low..=*high).contains(shift)).then(|| shift.clamp(*low, *high));
                *shift = shift.clamp(*low, *high);
            }
        }
        let directions = error_directions(&matrix)?;
        let deviation =
            |place: usize| directions.iter().map(|it| it[place] * it[place]).sum::<f64>().sqrt();
        let information =
            |place: usize| matrix[..rows.len()].iter().map(|row| row[place] * row[place]).collect();
        let corrections: Vec<f64> =
            corrections.iter().map(|affine| value_of(affine, &shifts)).collect();
        Some(Solution {
            shifts: [shifts, corrections].concat(),
            deviations: (0..shared).map(deviation).collect(),
            information: (0..shared).map(information).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDE: Prior = Prior { doubt: 10.0, bounds: (-5.0, 5.0) };

    fn row<'a>(residual: f64, slopes: &'a [f64], is_of_one_client: bool) -> Row<'a> {
        Row { is_of_one_client, residual, slopes, doubt: 0.1, weight: 1.0 }
    }

    fn solved(priors: &[Prior], corrections: &[f64], rows: Vec<Row>) -> Vec<f64> {
        let shifts = &vec![0.0; priors.len() + corrections.len()];
        Problem { priors, corrections, rows, shifts }.solve(f64::INFINITY).unwrap().shifts
    }

    #[test]
    fn planted_costs_come_back_in_spite_of_an_outlier() {
        let slopes = [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0], [1.0, 1.0], [1.0, -1.0]];
        let mut rows: Vec<Row> =
            slopes.iter().map(|it| row(-dot(it, &[0.2, -0.1]), it, false)).collect();
        rows.push(row(3.0, &slopes[0], false));
        let found = solved(&[WIDE; 2], &[], rows);
        assert!((found[0] - 0.2).abs() < 0.01 && (found[1] + 0.1).abs() < 0.01, "{found:?}");
    }

    #[test]
    fn a_cost_stops_at_the_end_of_its_interval_and_another_makes_up_for_it() {
        let narrow = Prior { bounds: (-0.05, 0.05), ..WIDE };
        let found = solved(
            &[narrow, WIDE],
            &[],
            vec![row(-0.3, &[1.0, 1.0], false), row(-0.2, &[1.0, 0.0], false)],
        );
        assert!(found[0] == 0.05 && (found[1] - 0.25).abs() < 0.01, "{found:?}");
    }

    #[test]
    fn only_runs_of_one_client_correct_a_family() {
        let correction = [10.0];
        let rows = vec![row(-0.1, &[0.0, 1.0], true), row(-0.4, &[0.0, 1.0], false)];
        assert!((solved(&[WIDE], &correction, rows)[1] - 0.1).abs() < 1e-3);
    }
}
