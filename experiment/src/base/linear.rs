//! Least squares with a handful of unknowns.

use nalgebra::{DMatrix, DVector};

pub type Matrix = Vec<Vec<f64>>;

/// A column that keeps less of its length than this, once the earlier ones are taken out, only
/// repeats them.
const INDEPENDENCE_MIN: f64 = 1e-10;

/// The `x` that brings each row's product with it nearest to that row's target, if just one does.
pub fn least_squares(rows: &[Vec<f64>], targets: &[f64]) -> Option<Vec<f64>> {
    let (q, r) = factors(rows)?;
    let x = r.solve_upper_triangular(&q.tr_mul(&DVector::from_column_slice(targets)))?;
    Some(x.as_slice().to_vec())
}

/// Independent directions in which that `x` errs, each one standard deviation long, if the
/// targets have a standard deviation of 1.
pub fn error_directions(rows: &[Vec<f64>]) -> Option<Matrix> {
    let (_, r) = factors(rows)?;
    let inverse = r.solve_upper_triangular(&DMatrix::identity(r.nrows(), r.ncols()))?;
    Some(inverse.column_iter().map(|column| column.iter().copied().collect()).collect())
}

/// QR, which unlike the normal equations does not square the condition number.
fn factors(rows: &[Vec<f64>]) -> Option<(DMatrix<f64>, DMatrix<f64>)> {
    let width = Some(rows.first()?.len()).filter(|&width| width <= rows.len())?;
    let matrix = DMatrix::from_fn(rows.len(), width, |row, column| rows[row][column]);
    let (q, r) = matrix.clone().qr().unpack();
    let is_independent =
        |at: usize| r[(at, at)].abs() > INDEPENDENCE_MIN * matrix.column(at).norm();
    (0..width).all(is_independent).then_some((q, r))
}

pub fn unit(size: usize, place: usize, length: f64) -> Vec<f64> {
    (0..size).map(|i| if i == place { length } else { 0.0 }).collect()
}

pub fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_textbook_slope_and_errors() {
        let rows: Matrix = [0.0, 1.0, 2.0].map(|x| vec![1.0, x]).to_vec();
        let fitted = least_squares(&rows, &[1.0, 2.0, 4.0]).unwrap();
        assert!((fitted[0] - 5.0 / 6.0).abs() < 1e-12 && (fitted[1] - 1.5).abs() < 1e-12);
        let directions = error_directions(&rows).unwrap();
        let variance = |i: usize| directions.iter().map(|d| d[i] * d[i]).sum::<f64>();
        assert!((variance(0) - 5.0 / 6.0).abs() < 1e-12 && (variance(1) - 0.5).abs() < 1e-12);
        assert_eq!(least_squares(&[vec![1.0, 2.0], vec![2.0, 4.0]], &[1.0, 2.0]), None);
    }

    #[test]
    fn nearly_equal_columns_are_still_told_apart() {
        let rows: Matrix = vec![vec![1.0, 1.0], vec![1e-8, 0.0], vec![0.0, 1e-8]];
        let fitted = least_squares(&rows, &[3.0, 1e-8, 2e-8]).unwrap();
        assert!((fitted[0] - 1.0).abs() < 1e-6 && (fitted[1] - 2.0).abs() < 1e-6, "{fitted:?}");
    }
}
