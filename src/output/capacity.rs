//! The tables of `capacity`, and that of the check against a real server.

use std::io;

use pgcurve_experiment::base::numbers::significant;
use pgcurve_experiment::base::sheets::{as_text, csv_of};
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::results::Results;
use pgcurve_experiment::results::capacity::{Capacities, Capacity, Reality};

use super::wording::rounded;

pub const FILES: [&str; 4] = ["capacity.csv", "headroom.csv", "latency.csv", "percentiles.csv"];

fn verdict(capacity: &Capacity, load: f64) -> &'static str {
    match capacity.carries(load) {
        true => "yes",
        false if capacity.may_carry(load) => "perhaps",
        false => "no",
    }
}

/// Each with its heading.
pub fn tables(results: &Results, found: &Capacities) -> Vec<(String, TextTable)> {
    let has_costs = found.variants.iter().any(|it| it.cost_per_million.is_some());
    // What decides comes first, where a narrow screen shows it.
    let mut header = vec!["variant"];
    header.extend(found.load.map(|_| "carries the load"));
    header.extend(has_costs.then_some("price of 1M transactions"));
    header.extend(["rate", "range"]);
    header.extend(found.today.map(|_| "times today's"));
    header.extend(["p99 ms", "limit", "best pool", "rate with it"]);
    let is_todays = found.today.is_some() && !found.keeps_connections;
    header.extend([if is_todays { "today's pool" } else { "given pool" }, "rate with that"]);
    let row = |it: &Capacity| {
        let (low, high) = it.range;
        let mut row = vec![it.variant.clone()];
        row.extend(found.load.map(|load| verdict(it, load).to_owned()));
        row.extend(has_costs.then(|| {
            it.cost_per_million.map_or("not known".to_owned(), |cost| significant(cost, 3))
        }));
        row.extend([rounded(it.rate), format!("{} to {}", rounded(low), rounded(high))]);
        row.extend(found.today.map(|today| {
            format!("{:.1} ({:.1} to {:.1})", it.rate / today, low / today, high / today)
        }));
        row.extend([significant(it.p99_ms, 3), it.limit.clone()]);
        row.extend([it.best_pool.0.to_string(), rounded(it.best_pool.1)]);
        let own = [it.connections.to_string(), rounded(it.rate_with_own_connections())];
        row.extend(if it.is_pool_sought { Default::default() } else { own });
        row
    };
    let shown = |(variant, kind, share, times): Percentiles| {
        [
            vec![variant, kind, format!("{:.1}%", share * 100.0)],
            times.map(|ms| significant(ms, 3)).to_vec(),
        ]
        .concat()
    };
    vec![
        (
            "Transactions a second that keep the promise:".to_owned(),
            TextTable::new(&header, found.variants.iter().map(row), 1..usize::MAX),
        ),
        (
            "Milliseconds for each kind of transaction, at that rate:".to_owned(),
            TextTable::new(
                &["variant", "transaction", "share", "mean", "p50", "p90", "p99"],
                percentiles(results).map(shown),
                2..7,
            ),
        ),
    ]
}

/// A variant, a kind of transaction, its share, and its mean and three percentiles.
type Percentiles = (String, String, f64, [f64; 4]);

fn percentiles(results: &Results) -> impl Iterator<Item = Percentiles> {
    results.points.iter().flat_map(|point| {
        point.transactions.iter().filter(|kind| kind.share > 0.0).map(|kind| {
            let it = &kind.latency;
            (
                point.variant.clone(),
                kind.name.clone(),
                kind.share,
                [it.mean_ms, it.p50_ms, it.p90_ms, it.p99_ms],
            )
        })
    })
}

/// In the order of [`FILES`].
pub fn files(results: &Results, found: &Capacities) -> io::Result<[Vec<u8>; 4]> {
    let (rate, ms) = (|rate: f64| significant(rate, 6), |ms: f64| format!("{ms:.4}"));
    let capacity = |it: &Capacity| {
        vec![
            as_text(&it.variant),
            rate(it.rate),
            rate(it.range.0),
            rate(it.range.1),
            ms(it.p99_ms),
            as_text(&it.limit),
        ]
    };
    let headroom = |it: &Capacity| {
        let mut row = vec![as_text(&it.variant), found.today.map(rate).unwrap_or_default()];
        row.extend(
            [it.rate, it.range.0, it.range.1].map(|own| {
                found.today.map(|today| format!("{:.3}", own / today)).unwrap_or_default()
            }),
        );
        row.extend([it.connections.to_string(), it.best_pool.0.to_string(), rate(it.best_pool.1)]);
        row.push(it.cost_per_million.map(rate).unwrap_or_default());
        row.push(rate(it.rate_with_own_connections()));
        row.push(found.load.map_or("", |load| verdict(it, load)).to_owned());
        row
    };
    let probes = found.variants.iter().flat_map(|it| {
        it.probes.iter().map(move |probe| {
            let times = [
                probe.latency.mean_ms,
                probe.latency.p50_ms,
                probe.latency.p90_ms,
                probe.latency.p99_ms,
            ]
            .map(ms);
            let held = if probe.is_held { "yes" } else { "no" }.to_owned();
            [&[as_text(&it.variant), rate(probe.rate), rate(probe.tps), held][..], &times].concat()
        })
    });
    let kind = |(variant, kind, share, times): Percentiles| {
        [&[as_text(&variant), as_text(&kind), format!("{:.2}", share * 100.0)][..], &times.map(ms)]
            .concat()
    };
    const TIMES: &str = "latency_mean_ms,latency_p50_ms,latency_p90_ms,latency_p99_ms";
    Ok([
        csv_of(
            "variant,rate,rate_low,rate_high,latency_p99_ms,limit",
            found.variants.iter().map(capacity),
        )?,
        csv_of(
            "variant,rate_today,headroom,headroom_low,headroom_high,connections,best_pool,best_pool_rate,cost_per_million,connections_rate,carries_load",
            found.variants.iter().map(headroom),
        )?,
        csv_of(&format!("variant,rate,tps,held,{TIMES}"), probes)?,
        csv_of(&format!("variant,transaction,percent,{TIMES}"), percentiles(results).map(kind))?,
    ])
}

pub fn reality_table(reality: &Reality) -> TextTable {
    let rows = reality.waits.iter().map(|wait| {
        let mark = if wait.disagrees { "disagrees" } else { "" };
        vec![
            wait.event.clone(),
            format!("{:.3}", wait.observed),
            format!("{:.3}", wait.simulated),
            mark.to_owned(),
        ]
    });
    TextTable::new(&["wait event", "observed", "simulated", ""], rows, 1..3)
}

pub fn reality(reality: &Reality) -> String {
    let table = (!reality.waits.is_empty()).then(|| {
        format!("The mean number of sessions, at today's load:\n{}", reality_table(reality))
    });
    table.into_iter().chain(reality.warnings.iter().cloned()).collect::<Vec<String>>().join("\n")
}
