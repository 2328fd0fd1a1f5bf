//! A real build's time by function, and where a patch's time went.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use pgcurve_experiment::base::numbers::counted;
use pgcurve_experiment::base::sheets::as_text;
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::results::{PointResult, Results, VariantRecord};
use pgcurve_models::NO_SYMBOL;

use super::mail::name_of_event;
use super::tables::by_point;

pub const FILE: &str = "functions.csv";
const ROWS_MAX: usize = 12;
/// Of a transaction's time. A smaller change is lost in the noise of the samples.
const CHANGE_MIN: f64 = 0.002;

/// Of the time in functions. With more of it unnamed, a build has been stripped.
const UNNAMED_MAX: f64 = 0.2;

/// There is none for the written model.
pub fn csv(results: &Results) -> io::Result<Option<Vec<u8>>> {
    let row = |(function, us): (&String, &f64)| vec![as_text(function), format!("{us:.4}")];
    let has_functions = results.points.iter().any(|point| !point.functions_us.is_empty());
    let table = || by_point(results, "function,us", |point| point.functions_us.iter().map(row));
    has_functions.then(table).transpose()
}

/// For each build, at its lowest and its highest load: against its base, or else by itself.
pub fn tables(results: &Results) -> Vec<(String, TextTable)> {
    let of_builds = results.points.iter().filter(|point| !point.functions_us.is_empty());
    let points =
        Vec::from_iter(of_builds.map(|point| with_events_of(&results.scenario.variants[0], point)));
    let curve = |name: &str| Vec::from_iter(points.iter().filter(|point| point.variant == name));
    let mut tables = Vec::new();
    for comparison in &results.comparisons {
        let pairs =
            Vec::from_iter(curve(&comparison.variant).into_iter().zip(curve(&comparison.base)));
        let ends =
            pairs.iter().enumerate().filter(|(place, _)| [0, pairs.len() - 1].contains(place));
        tables.extend(ends.filter_map(|(_, (own, base))| against(own, base)));
    }
    let alone = points.last().filter(|_| results.comparisons.is_empty());
    tables.extend(alone.map(by_itself));
    tables
}

/// Waits are matched by name, so all points take the names of one variant's release.
fn with_events_of(variant: &VariantRecord, point: &PointResult) -> PointResult {
    let renamed = point.backend_us.iter().map(|(event, &us)| (name_of_event(event, variant), us));
    PointResult { backend_us: renamed.collect(), ..point.clone() }
}

/// Its functions, and the rest of a backend's time: in the kernel, in run queues and asleep.
fn parts(point: &PointResult) -> impl Iterator<Item = (&String, &f64)> {
    let is_in_functions = |activity: &str| ["CPU", "CacheStall"].contains(&activity);
    point
        .functions_us
        .iter()
        .chain(point.backend_us.iter().filter(move |it| !is_in_functions(it.0)))
}

fn by_itself(point: &PointResult) -> (String, TextTable) {
    let mut rows = Vec::from_iter(parts(point));
    rows.sort_by(|a, b| b.1.total_cmp(a.1));
    let rows =
        rows.into_iter().take(ROWS_MAX).map(|(name, us)| vec![format!("{us:.2}"), name.clone()]);
    let heading = format!(
        "A transaction's microseconds in {} at {}:",
        point.variant,
        counted(point.clients, "client")
    );
    (heading, TextTable::new(&["us", "function or wait"], rows, 0..1))
}

fn is_stripped(point: &PointResult) -> bool {
    let unnamed = point.functions_us.iter().filter(|it| it.0.ends_with(NO_SYMBOL)).map(|it| it.1);
    unnamed.sum::<f64>() > UNNAMED_MAX * point.functions_us.values().sum::<f64>()
}

/// A function that one side has no name for would seem to have come or gone.
fn with_names_of_both(point: &PointResult, other: &PointResult) -> PointResult {
    let mut functions_us = BTreeMap::new();
    for (name, us) in &point.functions_us {
        let is_shared = !name.ends_with(NO_SYMBOL) && other.functions_us.contains_key(name);
        let name = if is_shared { name } else { "(functions that a stripped build does not name)" };
        *functions_us.entry(name.to_owned()).or_default() += us;
    }
    PointResult { functions_us, ..point.clone() }
}

fn against(own: &PointResult, base: &PointResult) -> Option<(String, TextTable)> {
    let alike = (is_stripped(own) || is_stripped(base))
        .then(|| (with_names_of_both(own, base), with_names_of_both(base, own)));
    let (own, base) = alike.as_ref().map_or((own, base), |it| (&it.0, &it.1));
    let us_in = |point: &PointResult, name: &String| {
        point.functions_us.get(name).or(point.backend_us.get(name)).copied().unwrap_or(0.0)
    };
    let names: BTreeSet<&String> = parts(own).chain(parts(base)).map(|it| it.0).collect();
    let mut rows =
        Vec::from_iter(names.into_iter().map(|name| (name, us_in(base, name), us_in(own, name))));
    let sum = |rows: &[(&String, f64, f64)]| {
        rows.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.1, sum.1 + it.2))
    };
    let whole = sum(&rows);
    rows.retain(|it| (it.2 - it.1).abs() >= CHANGE_MIN * base.backend_us.values().sum::<f64>());
    rows.sort_by(|a, b| (b.2 - b.1).abs().total_cmp(&(a.2 - a.1).abs()));
    rows.truncate(ROWS_MAX);
    let (listed, names) = (sum(&rows), ["(all others)", "(the whole)"].map(str::to_owned));
    let sums = [(&names[0], whole.0 - listed.0, whole.1 - listed.1), (&names[1], whole.0, whole.1)];
    let row = |&(name, before, after): &(&String, f64, f64)| {
        vec![
            format!("{:+.2}", after - before),
            format!("{before:.2}"),
            format!("{after:.2}"),
            name.clone(),
        ]
    };
    let heading = format!(
        "Where the time went in {} against {} at {}, in microseconds a transaction{}:",
        own.variant,
        base.variant,
        counted(own.clients, "client"),
        if own.settled && base.settled {
            ""
        } else {
            ". The runs have not settled, so a change may be noise"
        }
    );
    let header = ["change", "base", "this build", "function or wait"];
    (!rows.is_empty())
        .then(|| (heading, TextTable::new(&header, rows.iter().chain(&sums).map(row), 0..3)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(functions: &[(&str, f64)]) -> PointResult {
        let results: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/released/56d3bdd/merged/results.json"))
                .unwrap();
        let any: PointResult = serde_json::from_value(results["points"][0].clone()).unwrap();
        let functions_us = functions.iter().map(|&(name, us)| (name.to_owned(), us)).collect();
        PointResult { functions_us, backend_us: BTreeMap::from([("CPU".to_owned(), 10.0)]), ..any }
    }

    #[test]
    fn the_rows_add_up_to_the_whole() {
        let base = point(&[("Dearer", 4.0), ("Hardly", 6.0)]);
        let text =
            against(&point(&[("Dearer", 5.0), ("Hardly", 6.01)]), &base).unwrap().1.to_string();
        let rows =
            Vec::from_iter(text.lines().skip(1).map(|it| it.split_whitespace().next().unwrap()));
        assert_eq!(rows, ["+1.00", "+0.01", "+1.01"], "{text}");
    }

    #[test]
    fn a_function_that_a_stripped_build_does_not_name_has_not_come_or_gone() {
        let stripped = point(&[("Exported", 4.0), (&format!("(in postgres, {NO_SYMBOL}"), 6.0)]);
        let table = against(&point(&[("Exported", 5.0), ("hidden", 6.0)]), &stripped).unwrap().1;
        let text = table.to_string();
        assert!(text.contains("+1.00") && !text.contains("hidden"), "{text}");
    }
}
