//! The answer in two sentences, with which a report opens.

use pgcurve_experiment::base::numbers::{counted, signed_percent, significant};
use pgcurve_experiment::results::capacity::CPU_LIMIT;
use pgcurve_experiment::results::comparison::{Comparison, Verdict};
use pgcurve_experiment::results::{PointResult, Results};
use pgcurve_models::{CLIENT_READ, POOLER_KIND, RUNNING, newest_name};

use super::wording::{failing, rounded};

pub fn answer(results: &Results) -> String {
    match (&results.capacities, results.explanations.first()) {
        (Some(found), _) => {
            let is_unchecked = results.reality.as_ref().is_some_and(|it| it.waits.is_empty());
            let doubt = if is_unchecked {
                " Nothing was compared with the server, because there are no samples of its wait events."
            } else {
                ""
            };
            super::decision::of(found, results) + doubt
        }
        (None, Some(why)) => {
            let name = if results.explanations.len() > 1 {
                format!("For {}: ", why.variant)
            } else {
                String::new()
            };
            format!("{name}{}", super::wording::answer(why, results))
        }
        (None, None) => match &results.comparisons[..] {
            [only] if !has_too_few_runs(only) => verdict(only),
            _ => of_sweep(results),
        },
    }
}

pub(super) fn in_words(event: &str) -> String {
    let what = match newest_name(event).as_str() {
        CPU_LIMIT => return "the CPU".to_owned(),
        POOLER_KIND => {
            return "the pooler, which needs more processes (pooler_threads)".to_owned();
        }
        "Lock:transactionid" | "Lock:tuple" => "a hot row",
        "Lock:advisory" => "an advisory lock",
        "Lock:relation" => "a lock on a table",
        "IO:WalSync" | "LWLock:WALWrite" | "IO:WalWrite" => "the flush of the WAL at commit",
        "IPC:SyncRep" => "the synchronous standby",
        "IO:DataFileRead" => "reading from the disks",
        CLIENT_READ => "the number of connections, which mostly wait for their clients",
        _ => return format!("the wait for {event}"),
    };
    format!("{what} ({event})")
}

fn has_too_few_runs(comparison: &Comparison) -> bool {
    comparison.gains.iter().all(|it| it.verdict == Verdict::TooFewRuns)
}

/// What a variant gains and loses against its base, and what it does to a lone client.
pub(super) fn verdict(comparison: &Comparison) -> String {
    let Comparison { variant, base, gains, .. } = comparison;
    let largest = |verdict: Verdict, adjective: &str| {
        let gain = comparison.largest(verdict)?;
        let range = gain.range.map(|(low, high)| {
            format!(
                " (expect {} to {} on a real server)",
                signed_percent(low),
                signed_percent(high)
            )
        });
        let (size, clients) = (100.0 * gain.gain.abs(), counted(gain.clients, "client"));
        let range = range.unwrap_or_default();
        Some(format!("is up to {size:.1}% {adjective} than {base}, at {clients}{range}"))
    };
    let found = [largest(Verdict::Faster, "faster"), largest(Verdict::Slower, "slower")];
    let unsteady = gains.iter().filter(|it| it.verdict == Verdict::NoSteadyState).count();
    let found = match Vec::from_iter(found.into_iter().flatten()).join(", and ") {
        changes if !changes.is_empty() => changes,
        _ if has_too_few_runs(comparison) => {
            format!("has too few runs for a verdict against {base}")
        }
        _ if unsteady == gains.len() => format!("gets no verdict against {base}"),
        _ => format!("shows no sure difference from {base}"),
    };
    let unsteady = (unsteady > 0).then(|| {
        format!(" At {} the runs reached no steady state.", counted(unsteady as u32, "point"))
    });
    let alone = gains.iter().find(|it| it.clients == 1).map(|it| {
        let verdict = (it.verdict != Verdict::TooFewRuns).then(|| format!(": {}", it.verdict));
        let (change, verdict) = (signed_percent(it.gain), verdict.unwrap_or_default());
        let doubt = if it.may_vanish() { ", but a real server may not show it" } else { "" };
        format!(" With one client the change is {change}{verdict}{doubt}.")
    });
    let [unsteady, alone] = [unsteady, alone].map(Option::unwrap_or_default);
    format!("In the simulation, {variant} {found}.{unsteady}{alone}")
}

fn of_sweep(results: &Results) -> String {
    let Some(peak) = results.points.iter().max_by(|a, b| a.tps.total_cmp(&b.tps)) else {
        return String::new();
    };
    let (low, high) = peak.band();
    let name = if results.scenario.variants.len() > 1 {
        format!(", for {}", peak.variant)
    } else {
        String::new()
    };
    let first = match results.scenario.variant_of(peak).and_then(|variant| variant.offered_rate()) {
        Some(rate) if results.points.len() == 1 && peak.holds(rate) => format!(
            "The server holds the offered {} transactions a second, with 99 in 100 done within {} ms.{}",
            rounded(rate),
            significant(peak.latency.p99_ms, 2),
            failing(peak)
        ),
        Some(rate) if results.points.len() == 1 => {
            format!(
                "The server does not hold the offered {} transactions a second, and does {}.",
                rounded(rate),
                rounded(peak.tps)
            )
        }
        _ => format!(
            "The highest throughput is about {} transactions a second ({} to {}), at {}{name}.",
            rounded(peak.tps),
            rounded(low),
            rounded(high),
            super::wording::clients(peak)
        ),
    };
    format!("{first} {}", largest_difference(results).unwrap_or_else(|| busiest_state(peak)))
}

fn largest_difference(results: &Results) -> Option<String> {
    let gains =
        results.comparisons.iter().flat_map(|it| it.gains.iter().map(move |gain| (it, gain)));
    let size = |gain: f64| libm::log1p(gain).abs();
    let (comparison, gain) = gains.max_by(|a, b| {
        a.1.verdict
            .is_clear()
            .cmp(&b.1.verdict.is_clear())
            .then(size(a.1.gain).total_cmp(&size(b.1.gain)))
    })?;
    let doubt =
        if gain.verdict.is_clear() { String::new() } else { format!(" ({})", gain.verdict) };
    Some(format!(
        "The largest difference is {}{doubt}, for {} against {} at {}.",
        signed_percent(gain.gain),
        comparison.variant,
        comparison.base,
        counted(gain.clients, "client")
    ))
}

fn busiest_state(point: &PointResult) -> String {
    let busy = point.sessions.iter().filter(|state| state.0 != CLIENT_READ);
    match busy.max_by(|a, b| a.1.total_cmp(b.1)).filter(|state| state.0 != RUNNING) {
        Some((event, _)) => format!(
            "There the sessions mostly wait for {}.",
            in_words(event).trim_start_matches("the wait for ")
        ),
        None => format!(
            "There the CPUs are {:.0}% busy, and no lock or disk holds the sessions up much.",
            100.0 * point.utilisation["cpus"]
        ),
    }
}
