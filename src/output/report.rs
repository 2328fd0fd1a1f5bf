//! report.html: one page with no scripts and no links to other files.

mod bars;
mod sections;

use std::io;

use askama::Template;
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::results::Results;
use pgcurve_experiment::results::explanation::Explanation;

use super::capacity;
use super::plot::{Chart, Figure, Mark, Picture};
use super::summary::{accuracy, gains_table, throughput_table, transaction_table};
use bars::{Bar, Key};
use sections::{Detail, assumptions};

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    results: &'a Results,
    command: &'a str,
    answer: String,
    capacities: Vec<(String, TextTable)>,
    reality: Option<(TextTable, &'a [String])>,
    accuracy: Option<String>,
    subtitle: &'a str,
    figure: String,
    marks: Vec<Mark>,
    /// Plots of the latency and the waits.
    over_time: &'a [String],
    points: TextTable,
    transactions: Option<TextTable>,
    verdicts: Vec<(String, TextTable)>,
    explanations: Vec<(&'a Explanation, Vec<(String, TextTable)>)>,
    functions: Vec<(String, TextTable)>,
    keys: Vec<Key>,
    bars: Vec<(&'a str, Vec<Bar>)>,
    details: Vec<Detail>,
    assumptions: Vec<(String, TextTable)>,
}

pub fn report(
    results: &Results,
    chart: &Chart,
    over_time: Option<&[String]>,
    command: &str,
) -> io::Result<Vec<u8>> {
    let has_idle = results.scenario.has_idle();
    let curves = || results.points.chunk_by(|a, b| a.variant == b.variant);
    let keys = bars::keys(results);
    let report = Report {
        results,
        command,
        answer: super::answer::answer(results),
        capacities: results
            .capacities
            .iter()
            .flat_map(|found| capacity::tables(results, found))
            .collect(),
        reality: results.reality.as_ref().map(|it| (capacity::reality_table(it), &it.warnings[..])),
        accuracy: accuracy(results),
        subtitle: &chart.subtitle,
        figure: Figure(chart).svg()?,
        marks: Figure(chart).marks(),
        over_time: over_time.map_or(&[], |panels| &panels[1..]),
        points: throughput_table(results, has_idle),
        transactions: transaction_table(results, has_idle),
        verdicts: results
            .comparisons
            .iter()
            .map(|c| (format!("{} against {}", c.variant, c.base), gains_table(c, has_idle)))
            .collect(),
        explanations: results
            .explanations
            .iter()
            .map(|why| (why, super::summary::experiment_tables(why)))
            .collect(),
        bars: curves()
            .map(|curve| {
                (
                    curve[0].variant.as_str(),
                    curve.iter().map(|point| Bar::of(point, &keys, has_idle)).collect(),
                )
            })
            .collect(),
        functions: super::functions::tables(results),
        keys,
        details: curves().filter_map(<[_]>::last).map(|point| Detail::of(point, results)).collect(),
        assumptions: assumptions(results),
    };
    report.render().map(String::into_bytes).map_err(io::Error::other)
}
