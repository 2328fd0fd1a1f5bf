//! The one solver: least squares on a linear model, within bounds and held back by what is known
//! beforehand. An unknown is a *shift*: the logarithm of a factor on a cost. And the one root finder.

use crate::base::linear::{Matrix, dot, error_directions, least_squares, unit};

const REWEIGHTINGS: usize = 30;
/// Holds a shift at the end of its interval.
const STIFFNESS: f64 = 1e3;

/// What is known of a shift beforehand: it is about 0.
#[derive(Clone, Copy)]
pub struct Prior {
    /// Its standard deviation.
    pub doubt: f64,
    pub bounds: (f64, f64),
}

impl Prior {
    pub fn unbounded(doubt: f64) -> Prior {
        Prior { doubt, bounds: (f64::NEG_INFINITY, f64::INFINITY) }
    }
}

/// A residual that should be 0.
#[derive(Clone)]
pub struct Row {
    /// What it is with no shift at all.
    pub constant: f64,
    pub slopes: Vec<f64>,
    /// By how much a right model would still miss it.
    pub doubt: f64,
    /// How many independent measurements it counts as.
    pub weight: f64,
    /// A residual of so many doubts counts half, so that an outlier does not bend every cost.
    pub outlier_doubts: f64,
}

impl Row {
    pub fn plain(constant: f64, slopes: Vec<f64>, doubt: f64) -> Row {
        Row { constant, slopes, doubt, weight: 1.0, outlier_doubts: f64::INFINITY }
    }

    pub fn at(&self, shifts: &[f64]) -> f64 {
        self.constant + dot(&self.slopes, shifts)
    }

    /// Cauchy's loss, which is the square for a small residual.
    fn loss_of(&self, residual: f64) -> f64 {
        let (size, limit) = (residual / self.doubt, self.outlier_doubts);
        let damped = limit * limit * libm::log1p(size * size / (limit * limit));
        self.weight * if limit.is_finite() { damped } else { size * size }
    }

    /// The factor on it in the squares that approximate its loss around these shifts.
    fn scale_at(&self, shifts: &[f64]) -> f64 {
        let size = self.at(shifts) / self.doubt / self.outlier_doubts;
        self.weight.sqrt() / self.doubt / libm::hypot(1.0, size)
    }
}

/// What the solver makes as small as it can. Each row comes with its residual at these shifts.
pub fn loss<'a>(
    rows: impl Iterator<Item = (&'a Row, f64)>,
    priors: impl Iterator<Item = &'a Prior>,
    shifts: &[f64],
) -> f64 {
    let sizes = Vec::from_iter(shifts.iter().zip(priors).map(|(shift, prior)| shift / prior.doubt));
    rows.map(|(row, residual)| row.loss_of(residual)).sum::<f64>() + dot(&sizes, &sizes)
}

pub struct Solution {
    pub shifts: Vec<f64>,
    /// Independent directions in which they may err, each one standard deviation long.
    pub directions: Matrix,
    /// For each row, how much it tells of each shift.
    pub information: Matrix,
}

pub fn deviation(directions: &Matrix, place: usize) -> f64 {
    directions.iter().map(|direction| direction[place] * direction[place]).sum::<f64>().sqrt()
}

/// The shifts with the least loss, if just one set has it.
pub fn solve(rows: &[Row], priors: &[Prior]) -> Option<Solution> {
    step(rows, priors, &vec![0.0; priors.len()], f64::INFINITY)
}

/// The same within about `reach` doubts of `start`, where the slopes still hold.
pub fn step(rows: &[Row], priors: &[Prior], start: &[f64], reach: f64) -> Option<Solution> {
    let pull = |place: usize, end: f64, doubt: f64| {
        Row::plain(-end, unit(priors.len(), place, 1.0), doubt)
    };
    let mut known = rows.to_vec();
    known.extend(priors.iter().enumerate().map(|(place, prior)| pull(place, 0.0, prior.doubt)));
    let (mut shifts, mut held_at) = (start.to_vec(), vec![None; priors.len()]);
    let mut matrix = Matrix::new();
    for _ in 0..REWEIGHTINGS {
        let mut terms = known.clone();
        for (place, prior) in priors.iter().enumerate() {
            terms.push(pull(place, start[place], reach * prior.doubt));
            terms.extend(held_at[place].map(|end| pull(place, end, 1.0 / STIFFNESS)));
        }
        let scaled = |term: &Row| {
            let scale = term.scale_at(&shifts);
            (term.slopes.iter().map(|slope| slope * scale).collect(), -term.constant * scale)
        };
        let targets: Vec<f64>;
        (matrix, targets) = terms.iter().map(scaled).unzip();
        let free = least_squares(&matrix, &targets)?;
        let bounded =
            free.iter().zip(priors).map(|(it, prior)| it.clamp(prior.bounds.0, prior.bounds.1));
        let before = std::mem::replace(&mut shifts, bounded.collect());
        held_at = shifts.iter().zip(&free).map(|(&it, &free)| (it != free).then_some(it)).collect();
        if shifts == before && shifts == free {
            break;
        }
    }
    let squares = |row: &Vec<f64>| row.iter().map(|part| part * part).collect();
    Some(Solution {
        shifts,
        directions: error_directions(&matrix[..known.len()])?,
        information: matrix[..rows.len()].iter().map(squares).collect(),
    })
}

/// The highest value at which something was found to hold, of one that holds at `low` and not at
/// `high`. The two end no further apart than `resolution` of the higher.
pub fn bisect<E>(
    (mut low, mut high): (f64, f64),
    resolution: f64,
    mut holds: impl FnMut(f64) -> Result<bool, E>,
) -> Result<f64, E> {
    while high - low > resolution * high {
        let middle = (low + high) / 2.0;
        *if holds(middle)? { &mut low } else { &mut high } = middle;
    }
    Ok(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_is_approached_from_the_side_on_which_it_holds() {
        let found = bisect((1.0, 2.0), 1e-3, |it| Ok::<bool, ()>(it * it < 2.0)).unwrap();
        assert!((0.999..1.0).contains(&(found / 2.0_f64.sqrt())), "{found}");
    }

    const WIDE: Prior = Prior { doubt: 10.0, bounds: (-5.0, 5.0) };

    fn row(constant: f64, slopes: &[f64]) -> Row {
        Row { outlier_doubts: 2.0, ..Row::plain(constant, slopes.to_vec(), 0.1) }
    }

    #[test]
    fn planted_costs_come_back_in_spite_of_an_outlier() {
        let slopes = [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0], [1.0, 1.0], [1.0, -1.0]];
        let mut rows: Vec<Row> = slopes.iter().map(|it| row(-dot(it, &[0.2, -0.1]), it)).collect();
        rows.push(row(3.0, &slopes[0]));
        let found = solve(&rows, &[WIDE; 2]).unwrap().shifts;
        assert!((found[0] - 0.2).abs() < 0.01 && (found[1] + 0.1).abs() < 0.01, "{found:?}");
    }

    #[test]
    fn a_cost_stops_at_the_end_of_its_interval_and_another_makes_up_for_it() {
        let narrow = Prior { bounds: (-0.05, 0.05), ..WIDE };
        let rows = [row(-0.3, &[1.0, 1.0]), row(-0.2, &[1.0, 0.0])];
        let found = solve(&rows, &[narrow, WIDE]).unwrap().shifts;
        assert!(found[0] == 0.05 && (found[1] - 0.25).abs() < 0.01, "{found:?}");
    }

    #[test]
    fn a_measurement_as_sure_as_the_prior_goes_half_way_and_halves_the_variance() {
        let found = solve(&[Row::plain(-1.0, vec![1.0], 2.0)], &[Prior::unbounded(2.0)]).unwrap();
        assert!((found.shifts[0] - 0.5).abs() < 1e-12);
        assert!((deviation(&found.directions, 0) - 2.0_f64.sqrt()).abs() < 1e-12);
    }
}
