//! A summary to paste into a mail: plain text within 72 columns, and LWLOCK_STATS counters.

use pgcurve_models::wait_event_of;

use super::summary::wrapped;
use crate::base::numbers::{grouped, signed_percent};
use crate::results::comparison::Verdict;
use crate::results::{PointResult, Results};

const WIDTH: usize = 72;
const COUNTED_TRANSACTIONS: f64 = 1000.0;

pub fn mail(results: &Results, command: &str) -> String {
    let scenario = &results.scenario;
    let opening = format!(
        "{}. Simulated by pgcurve {}, not measured. Each figure is the median of {} runs. Nine times in ten, a real server should lie within the factor under `range`.",
        scenario.title, results.pgcurve_version, scenario.runs
    );
    let mut parts = vec![
        wrapped(&opening, WIDTH),
        format!("  {}", wrapped(command, WIDTH - 6).replace('\n', " \\\n    ")),
    ];
    let curves = || results.points.chunk_by(|a, b| a.variant == b.variant);
    parts.extend(curves().map(|curve| table(curve, results)));
    parts.extend(
        results
            .explanations
            .iter()
            .map(|why| wrapped(&format!("{}: {}", why.variant, why.sentences.join(" ")), WIDTH)),
    );
    parts.extend(results.caveats.iter().map(|caveat| wrapped(caveat, WIDTH)));
    parts.push(wrapped("The counters are in the format of LWLOCK_STATS, for 1,000 transactions, added up over all backends and all locks of one name.", WIDTH));
    parts.extend(curves().filter_map(<[PointResult]>::last).map(counters));
    parts.join("\n\n") + "\n"
}

fn table(curve: &[PointResult], results: &Results) -> String {
    let (name, has_idle) = (&curve[0].variant, results.scenario.has_idle());
    let comparison = results.comparisons.iter().find(|comparison| &comparison.variant == name);
    let line = |[clients, idle, tps, range, latency, gain]: [&str; 6]| {
        let idle = if has_idle { format!("{idle:>8}") } else { String::new() };
        format!("{clients:>8}{idle}{tps:>11}{range:>6}{latency:>9}  {gain}").trim_end().to_owned()
    };
    let mut lines = vec![
        wrapped(
            &comparison
                .map_or(name.clone(), |comparison| format!("{name}, against {}", comparison.base)),
            WIDTH,
        ),
        line([
            "clients",
            "idle",
            "tps",
            "range",
            "p99 ms",
            comparison.map_or("", |_| "gain (95% interval)"),
        ]),
    ];
    for (place, point) in curve.iter().enumerate() {
        let gain = comparison.map(|comparison| &comparison.gains[place]).map(|gain| {
            match (gain.verdict, gain.interval) {
                (Verdict::NoDetectableDifference, _) => gain.verdict.to_string(),
                (_, Some((low, high))) => format!(
                    "{} ({:+.1} to {:+.1})",
                    signed_percent(gain.gain),
                    low * 100.0,
                    high * 100.0
                ),
                (_, None) => format!("{} (too few runs)", signed_percent(gain.gain)),
            }
        });
        let [clients, idle] = [point.clients, point.idle_clients].map(|count| count.to_string());
        lines.push(line([
            &clients,
            &idle,
            &grouped(point.tps),
            &point
                .range
                .map(|(low, high)| format!("x{:.1}", (high / low).sqrt()))
                .unwrap_or_default(),
            &format!("{:.3}", point.latency.p99_ms),
            &gain.unwrap_or_default(),
        ]));
    }
    lines.join("\n")
}

fn counters(point: &PointResult) -> String {
    let mut lines =
        vec![wrapped(&format!("{} at {} clients", point.variant, point.clients), WIDTH)];
    for (name, rates) in &point.locks {
        let [shacq, exacq, blk, spindelay, dequeued] =
            [rates.shacq, rates.exacq, rates.blk, rates.spindelay, rates.dequeue_self]
                .map(|rate| (rate * COUNTED_TRANSACTIONS).round());
        let tranche = wait_event_of(name).replace("LWLock:", "").replace(char::is_whitespace, "_");
        if shacq + exacq + blk > 0.0 {
            lines.push(format!("PID 0 lwlock {tranche} 0: shacq {shacq} exacq {exacq} blk {blk} spindelay {spindelay} dequeue self {dequeued}"));
        }
    }
    lines.join("\n")
}
