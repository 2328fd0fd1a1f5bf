//! The results as text for the terminal.

use pgcurve_experiment::base::numbers::{grouped, listed, signed_percent, significant};
use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::results::comparison::{Comparison, Gain};
use pgcurve_experiment::results::explanation::{Explanation, Pace, Trial};
use pgcurve_experiment::results::{PointResult, Results};
use pgcurve_experiment::scenario::Role;

const WIDTH: usize = 88;

pub fn summary(results: &Results) -> String {
    let scenario = &results.scenario;
    let has_idle = scenario.has_idle();
    let mut parts = vec![scenario.title.clone(), wrapped(&super::answer::answer(results), WIDTH)];
    if let Some(found) = &results.capacities {
        parts.extend(
            super::capacity::tables(results, found)
                .iter()
                .map(|(heading, table)| format!("{heading}\n{table}")),
        );
    } else {
        parts.push(throughput_table(results, has_idle).to_string());
    }
    parts.extend(accuracy(results));
    // Over time these would be a table for each moment. The report has them.
    if !scenario.is_over_time() && results.capacities.is_none() {
        parts.extend(transaction_table(results, has_idle).map(|table| table.to_string()));
        parts.extend(results.comparisons.iter().map(|comparison| gains(comparison, has_idle)));
    }
    parts.extend(results.reality.iter().map(super::capacity::reality));
    let source = scenario.source.iter().map(|source| format!("Measured by {source}."));
    let remarks: Vec<String> =
        source.chain(scenario.notes.iter().chain(&results.caveats).cloned()).collect();
    parts.push(remarks.join("\n"));
    printable(&parts.join("\n\n"))
}

/// A user's text cannot steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

pub fn throughput_table(results: &Results, has_idle: bool) -> TextTable {
    let has_measured = results.points.iter().any(|point| point.measured.is_some());
    let has_notpm = results.points.iter().any(|point| point.notpm.is_some());
    let mut header = vec!["variant", "clients"];
    header.extend(has_idle.then_some("idle"));
    let ends = if results.points.iter().all(|point| point.range.is_some()) {
        ["range from", "to"]
    } else {
        ["lowest", "highest"]
    };
    header.extend(["tps", ends[0], ends[1], "latency ms", "busiest"]);
    header.extend(has_notpm.then_some("NOTPM"));
    let is_over_time = results.scenario.is_over_time();
    header.extend(is_over_time.then_some("most backends on"));
    let has_unsettled = results.points.iter().any(|point| !point.settled);
    header.extend(has_unsettled.then_some("not settled"));
    if has_measured {
        header.extend(["measured", "error", ""]);
    }
    let row = |point: &PointResult| {
        let mut row = vec![point.variant.clone(), point.clients.to_string()];
        row.extend(has_idle.then(|| point.idle_clients.to_string()));
        let (low, high) = point.band();
        row.extend([point.tps, low, high].map(grouped));
        row.push(format!("{:.3}", point.latency.mean_ms));
        let busiest = point.utilisation.iter().max_by(|a, b| a.1.total_cmp(b.1));
        row.extend(busiest.map(|(resource, busy)| {
            format!("{} {:3.0}%", resource.replace('_', " "), busy * 100.0)
        }));
        row.extend(has_notpm.then(|| point.notpm.map(grouped).unwrap_or_default()));
        let state = point.commonest_state().map(|(state, count)| format!("{state} {count:.1}"));
        row.extend(is_over_time.then(|| state.unwrap_or_default()));
        let doubt = (!point.settled).then(|| format!("±{:.0}%", (point.precision * 100.0).ceil()));
        row.extend(has_unsettled.then(|| doubt.unwrap_or_default()));
        if let Some((measured, error)) = point.measured.as_ref().zip(point.error()) {
            let mark = if measured.role == Role::Fitted { "fitted" } else { "" };
            row.extend([grouped(measured.tps), signed_percent(error), mark.to_owned()]);
        }
        row
    };
    TextTable::new(&header, results.points.iter().map(row), 1..usize::MAX)
}

/// For a mix of transactions, and for any that failed.
pub(super) fn transaction_table(results: &Results, has_idle: bool) -> Option<TextTable> {
    let is_telling = |point: &&PointResult| {
        point.transactions.len() > 1 || point.transactions[0].failure_share > 0.0
    };
    let mut header = vec!["variant", "transaction", "clients"];
    header.extend(has_idle.then_some("idle"));
    header.extend(["share", "mean ms", "90th percentile ms", "failed"]);
    let mut rows = Vec::new();
    for point in results.points.iter().filter(is_telling) {
        for kind in &point.transactions {
            let mut row = vec![point.variant.clone(), kind.name.clone(), point.clients.to_string()];
            row.extend(has_idle.then(|| point.idle_clients.to_string()));
            row.extend([
                format!("{:.1}%", kind.share * 100.0),
                grouped(kind.latency.mean_ms),
                grouped(kind.latency.p90_ms),
            ]);
            row.push(format!("{:.1}%", kind.failure_share * 100.0));
            rows.push(row);
        }
    }
    (!rows.is_empty()).then(|| TextTable::new(&header, rows, 2..usize::MAX))
}

/// The error over the published points that no cost was fitted to.
pub(super) fn accuracy(results: &Results) -> Option<String> {
    let errors = results.errors(Role::Predicted);
    let worst = errors.iter().copied().reduce(f64::max)?;
    if errors.len() == 1 {
        return Some(format!("Error at the one predicted point: {:.1}%.", worst * 100.0));
    }
    Some(format!(
        "Error over {} predicted points: median {:.1}%, worst {:.1}%.",
        errors.len(),
        median(errors.iter().copied()) * 100.0,
        worst * 100.0
    ))
}

pub(super) fn gains_table(comparison: &Comparison, has_idle: bool) -> TextTable {
    let mut header = vec!["clients"];
    header.extend(has_idle.then_some("idle"));
    header.extend(["gain", "95% interval", "range on a real server", "verdict"]);
    let row = |gain: &Gain| {
        let mut row = vec![gain.clients.to_string()];
        row.extend(has_idle.then(|| gain.idle_clients.to_string()));
        row.push(signed_percent(gain.gain));
        let ends = |(low, high): (f64, f64)| {
            format!("{} to {}", signed_percent(low), signed_percent(high))
        };
        row.extend(
            [gain.interval, gain.range].map(|span| span.map_or("not known".to_owned(), ends)),
        );
        row.push(gain.verdict.to_string());
        row
    };
    let numeric = 0..header.len() - 1;
    TextTable::new(&header, comparison.gains.iter().map(row), numeric)
}

fn gains(comparison: &Comparison, has_idle: bool) -> String {
    let table = gains_table(comparison, has_idle);
    let Comparison { variant, base, .. } = comparison;
    let flag = comparison
        .loses_at_one_client
        .then(|| format!("\nMind the trade: {variant} gains at many clients but loses at one."));
    let doubt = comparison.gains.iter().find(|gain| gain.may_vanish()).map(|_| {
        "\nThe verdict is the simulation's. Where the range includes zero, a real server may not show it."
    });
    format!(
        "{variant} against {base}:\n{table}{}{}",
        flag.unwrap_or_default(),
        doubt.unwrap_or_default()
    )
}

/// Lines of at most `width` characters. A longer word is broken.
pub(super) fn wrapped(text: &str, width: usize) -> String {
    textwrap::fill(
        &text.replace(char::is_control, " "),
        textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
}

/// What `explain` found, with its first round and its advice.
pub fn explanations(results: &Results) -> String {
    let mut parts = vec![wrapped(&results.scenario.title, WIDTH)];
    parts.extend(results.comparisons.iter().map(|it| wrapped(&super::answer::verdict(it), WIDTH)));
    for why in &results.explanations {
        parts.push(format!("== {} ==\n{}", why.variant, wrapped(&why.sentences.join(" "), WIDTH)));
        let mut tables = experiment_tables(why);
        tables.drain(1..why.rounds.len());
        parts.extend(tables.iter().map(|(heading, table)| format!("{heading}\n{table}")));
    }
    parts.extend(
        super::functions::tables(results)
            .iter()
            .map(|(heading, table)| format!("{heading}\n{table}")),
    );
    parts.extend(results.reality.iter().map(super::capacity::reality));
    parts.extend(results.caveats.iter().cloned());
    printable(&parts.join("\n\n"))
}

/// One for each round, and one of the advice if there is any.
pub(super) fn experiment_tables(why: &Explanation) -> Vec<(String, TextTable)> {
    let row = |trial: &Trial| {
        vec![signed_percent(trial.gain), grouped(trial.tps), trial.description.clone()]
    };
    let mut tables = Vec::new();
    for (place, round) in why.rounds.iter().enumerate() {
        let earlier: Vec<&str> =
            why.rounds[..place].iter().map(|round| round.blamed().key.as_str()).collect();
        let heading = if place == 0 {
            let Trial { tps, gain, .. } = round.blamed();
            format!(
                "If one thing cost nothing, from {} tps in the experiments' own runs:",
                grouped(tps / (1.0 + gain))
            )
        } else {
            format!("If one more thing cost nothing, after {}:", listed(&earlier))
        };
        let mut table =
            TextTable::new(&["gain", "tps", "what"], round.trials.iter().map(row), 0..2);
        table.rows[round.bottleneck][2] += "  <- the bottleneck";
        tables.push((heading, table));
    }
    let by_latency = |trial: &Trial, pace: &Pace| {
        vec![
            signed_percent(trial.latency_ms / pace.mean_ms - 1.0),
            significant(trial.latency_ms, 3),
            trial.description.clone(),
        ]
    };
    tables.extend(why.held_pace().map(|pace| {
        let rows = pace.trials.iter().map(|trial| by_latency(trial, pace));
        (
            "The mean latency if one thing cost nothing:".to_owned(),
            TextTable::new(&["latency", "ms", "what"], rows, 0..2),
        )
    }));
    let judged =
        |trial: &Trial| why.held_pace().map_or_else(|| row(trial), |pace| by_latency(trial, pace));
    let advice = why.advice.iter().map(|trial| [judged(trial), vec![trial.key.clone()]].concat());
    let [first, second] =
        if why.held_pace().is_some() { ["latency", "ms"] } else { ["gain", "tps"] };
    let advice = TextTable::new(&[first, second, "change", "to try it"], advice, 0..2);
    tables.extend((!why.advice.is_empty()).then(|| ("What you could change:".to_owned(), advice)));
    tables
}
