//! A matrix of core-to-core latencies in nanoseconds, full or as one triangle.

use petgraph::unionfind::UnionFind;
use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::input::table::{Numbers, Row, SEPARATORS, rows};
use pgcurve_experiment::input::{InputError, Source};

use super::facts::{Facts, Latencies};

/// Only the threads of one core are this near.
const SIBLING_NS_MAX: f64 = 13.0;
/// A step of this size sets one level of the machine off from the next.
pub(super) const LEVEL_STEP: f64 = 1.5;

pub(super) fn read(source: &Source) -> Result<Option<Facts>, InputError> {
    let is_numeric = |row: &Row| {
        row.cells.len() > 1
            && row
                .cells
                .iter()
                .all(|cell| cell.chars().all(|c| c.is_ascii_digit() || ".,eE+- ".contains(c)))
    };
    let with_numbers = |separator: u8| {
        let mut rows = rows(source, separator);
        rows.drain(..rows.iter().position(is_numeric)?);
        Some((rows, separator))
    };
    let Some((mut rows, separator)) = SEPARATORS.into_iter().find_map(with_numbers) else {
        return Ok(None);
    };
    rows.retain(|row| !row.is_blank() && !is_sentence(row));
    strip_labels(&mut rows);
    let numbers =
        Numbers::like(rows.iter().flat_map(|row| &row.cells).map(String::as_str), separator);
    let mut cells: Vec<Vec<Option<f64>>> = Vec::new();
    for row in &rows {
        let read =
            |cell: &String| (!cell.is_empty()).then(|| numbers.read("a latency", cell)).transpose();
        cells.push(
            row.cells
                .iter()
                .map(read)
                .collect::<Result<_, _>>()
                .map_err(|error| source.blame_line(row.line, error))?,
        );
    }
    // A triangle has one blank row, which spreadsheets drop: the first below the diagonal, the last above.
    let filled =
        |row: &Vec<Option<f64>>| row.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    match cells.first() {
        None => return Ok(None),
        Some(first) if filled(first) == 1 && first[0] != Some(0.0) => cells.insert(0, Vec::new()),
        Some(first)
            if filled(first) == cells.len() + 1
                && first[0].is_none()
                && cells.last().is_some_and(|last| last[0].is_none()) =>
        {
            cells.push(Vec::new())
        }
        Some(_) => {}
    }
    let (size, width) = (cells.len(), rows.iter().map(|row| row.cells.len()).max().unwrap_or(0));
    // A separator may end each row.
    if cells.iter().any(|row| filled(row) > size) || width > size + 1 {
        return Err(InputError::new(format!("the matrix has {size} rows and {width} columns"))
            .within(&source.name)
            .help("it needs a row and a column for each CPU"));
    }
    let given = |from: usize, to: usize| {
        cells[from].get(to).copied().flatten().filter(|&ns| (1.0..1e5).contains(&ns))
    };
    let between = |from: usize, to: usize| {
        let missing = || {
            InputError::new(format!(
                "no latency of 1 to 100,000 ns is given from CPU {from} to CPU {to}"
            ))
            .within(&source.name)
        };
        if from == to { Ok(0.0) } else { given(from, to).or(given(to, from)).ok_or_else(missing) }
    };
    let matrix: Vec<Vec<f64>> = (0..size)
        .map(|from| (0..size).map(|to| between(from, to)).collect())
        .collect::<Result<_, _>>()?;
    Ok((size > 1).then(|| Facts {
        cpus: Some(size),
        latencies: Some(Latencies::of(&matrix)),
        ..Facts::default()
    }))
}

/// Text between the rows of the matrix, or after them.
fn is_sentence(row: &Row) -> bool {
    let words = row.cells.iter().filter(|cell| cell.chars().any(char::is_alphabetic));
    let words = words.filter(|cell| cell.parse::<f64>().is_err() && !cell.starts_with('#')).count();
    2 * words > row.cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// Drops a first row and a first column that only number the CPUs.
fn strip_labels(rows: &mut Vec<Row>) {
    let counts_up = |cells: Vec<&str>| {
        let first = usize::from(cells.first() == Some(&"1"));
        cells.len() > 1
            && cells.iter().zip(first..).all(|(cell, number)| cell.parse() == Ok(number))
    };
    if rows.first().is_some_and(|row| {
        counts_up(row.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect())
    }) {
        rows.remove(0);
    }
    if counts_up(rows.iter().map(|row| row.cell(0)).collect()) {
        rows.iter_mut().for_each(|row| drop(row.cells.remove(0)));
        rows.retain(|row| !row.is_blank());
    }
}

impl Latencies {
    fn of(matrix: &[Vec<f64>]) -> Latencies {
        let all: Vec<usize> = (0..matrix.len()).collect();
        let nearest = |among: &[usize], cpu: usize| {
            let mut others: Vec<f64> = among
                .iter()
                .filter(|&&other| other != cpu)
                .map(|&other| matrix[cpu][other])
                .collect();
            others.sort_by(f64::total_cmp);
            others
        };
        let second_nearest: Vec<f64> =
            all.iter().map(|&cpu| nearest(&all, cpu).get(1).copied().unwrap_or(0.0)).collect();
        let siblings = joined(&all, |a, b| {
            matrix[a][b] < SIBLING_NS_MAX
                || matrix[a][b] * LEVEL_STEP < second_nearest[a].min(second_nearest[b])
        });
        let cores: Vec<usize> = siblings.iter().map(|threads| threads[0]).collect();
        let steps: Vec<f64> =
            cores.iter().filter_map(|&core| nearest(&cores, core).first().copied()).collect();
        let reach = if steps.is_empty() { 0.0 } else { median(steps) * LEVEL_STEP };
        let groups = joined(&cores, |a, b| matrix[a][b] < reach);
        let pairs = |from: &[usize], to: &[usize]| -> Vec<f64> {
            from.iter()
                .flat_map(|&a| to.iter().filter(move |&&b| b != a).map(move |&b| matrix[a][b]))
                .collect()
        };
        let typical = |values: Vec<f64>| (!values.is_empty()).then(|| median(values));
        Latencies {
            cores: cores.len(),
            threads_per_core: siblings.iter().map(Vec::len).max().unwrap_or(1),
            near_ns: typical(groups.iter().flat_map(|group| pairs(group, group)).collect()),
            between_ns: groups
                .iter()
                .map(|from| {
                    groups.iter().map(|to| typical(pairs(from, to)).unwrap_or(0.0)).collect()
                })
                .collect(),
        }
    }
}

/// The sets that chains of near pairs join, in the order of their first members.
pub(super) fn joined(members: &[usize], is_near: impl Fn(usize, usize) -> bool) -> Vec<Vec<usize>> {
    let mut sets = UnionFind::<usize>::new(members.len());
    for (a, b) in (0..members.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        if is_near(members[a], members[b]) {
            sets.union(a, b);
        }
    }
    let mut found: Vec<(usize, Vec<usize>)> = Vec::new();
    for (label, &member) in sets.into_labeling().into_iter().zip(members) {
        match found.iter_mut().find(|set| set.0 == label) {
            Some(set) => set.1.push(member),
            None => found.push((label, vec![member])),
        }
    }
    found.into_iter().map(|set| set.1).collect()
}
