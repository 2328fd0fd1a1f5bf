//! Least squares with a handful of unknowns.

pub type Matrix = Vec<Vec<f64>>;

/// The `x` that brings each row's product with it nearest to that row's target, if just one does.
pub fn least_squares(rows: &[Vec<f64>], targets: &[f64]) -> Option<Vec<f64>> {
    let lower = normal_factor(rows)?;
    let mut x: Vec<f64> = Vec::new();
    for (i, factors) in lower.iter().enumerate() {
        let projected: f64 = rows.iter().zip(targets).map(|(row, target)| row[i] * target).sum();
        x.push((projected - dot(factors, &x)) / factors[i]);
    }
    Some(back_substituted(&lower, x))
}

/// Independent directions in which that `x` errs, each one standard deviation long, if the
/// targets have a standard deviation of 1.
pub fn error_directions(rows: &[Vec<f64>]) -> Option<Matrix> {
    let lower = normal_factor(rows)?;
    Some((0..lower.len()).map(|i| back_substituted(&lower, unit(lower.len(), i, 1.0))).collect())
}

pub fn unit(size: usize, place: usize, length: f64) -> Vec<f64> {
    (0..size).map(|i| if i == place { length } else { 0.0 }).collect()
}

pub fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// The Cholesky factor of the normal equations, as the rows of a lower triangle.
fn normal_factor(rows: &[Vec<f64>]) -> Option<Matrix> {
    let product = |i: usize, j: usize| rows.iter().map(|row| row[i] * row[j]).sum::<f64>();
    let mut lower: Matrix = Vec::new();
    for i in 0..rows.first()?.len() {
        let mut row: Vec<f64> = Vec::new();
        for (j, above) in lower.iter().enumerate() {
            row.push((product(i, j) - dot(&row, above)) / above[j]);
        }
        let left = product(i, i) - dot(&row, &row);
        row.push((left > product(i, i) * 1e-12).then(|| left.sqrt())?);
        lower.push(row);
    }
    Some(lower)
}

fn back_substituted(lower: &Matrix, mut x: Vec<f64>) -> Vec<f64> {
    for i in (0..x.len()).rev() {
        let known: f64 = (i + 1..x.len()).map(|j| lower[j][i] * x[j]).sum();
        x[i] = (x[i] - known) / lower[i][i];
    }
    x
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
}
