//! The answer in two sentences, with which a report opens.

use pgcurve_experiment::base::numbers::{counted, signed_percent, significant};
use pgcurve_experiment::results::capacity::{CPU_LIMIT, Capacities, Capacity};
use pgcurve_experiment::results::comparison::Verdict;
use pgcurve_experiment::results::{PointResult, Results};
use pgcurve_models::{CLIENT_READ, RUNNING, newest_name};

use super::wording::{at_place, failing, rounded};

/// A better pool is worth a word from this gain on.
const POOL_GAIN_MIN: f64 = 1.1;

pub fn answer(results: &Results) -> String {
    match (&results.capacities, results.explanations.first()) {
        (Some(found), _) => {
            let is_unchecked = results.reality.as_ref().is_some_and(|it| it.waits.is_empty());
            let doubt = if is_unchecked {
                " Nothing was compared with the server, because there are no samples of its wait events."
            } else {
                ""
            };
            of_capacity(found, results) + doubt
        }
        (None, Some(why)) => {
            let name = if results.explanations.len() > 1 {
                format!("For {}: ", why.variant)
            } else {
                String::new()
            };
            format!("{name}{}", super::wording::answer(why, results))
        }
        (None, None) => of_sweep(results),
    }
}

fn in_words(event: &str) -> String {
    let what = match newest_name(event).as_str() {
        CPU_LIMIT => return "the CPU".to_owned(),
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

fn of_capacity(found: &Capacities, results: &Results) -> String {
    let (first, promise) = (&found.variants[0], significant(found.promise_ms, 4));
    let best =
        found.variants.iter().fold(first, |best, it| if it.rate > best.rate { it } else { best });
    let name = |it: &Capacity| match &results.scenario.variants[..] {
        [only] => format!("On {}, the server", only.machine.name),
        _ => format!("The variant {}", it.variant),
    };
    if best.rate == 0.0 {
        return format!(
            "No load keeps the promise of {promise} ms: on a server that is nearly idle, the 99th percentile is {} ms. Most of the time goes to {}.",
            significant(first.p99_ms, 3),
            in_words(&first.limit)
        );
    }
    let headroom = |it: &Capacity| {
        found
            .today
            .map(|today| format!(", which is {:.1} times today's load", it.rate / today))
            .unwrap_or_default()
    };
    let against = (best.variant != first.variant)
        .then(|| format!("; {} takes {}", first.variant, rounded(first.rate)));
    let pool = (best.best_pool.1 > POOL_GAIN_MIN * best.rate).then(|| {
        format!(
            ", and a pool of {} in place of {} would take {}",
            counted(best.best_pool.0, "connection"),
            best.connections,
            rounded(best.best_pool.1)
        )
    });
    format!(
        "{} takes about {} transactions a second ({} to {}) with 99 in 100 done within {promise} ms{}{}.{} What breaks first is {}{}{}.",
        name(best),
        rounded(best.rate),
        rounded(best.range.0),
        rounded(best.range.1),
        headroom(best),
        against.unwrap_or_default(),
        results
            .points
            .iter()
            .find(|it| it.variant == best.variant)
            .map(failing)
            .unwrap_or_default(),
        in_words(&best.limit),
        best.place.as_ref().map(|place| format!(", {}", at_place(place))).unwrap_or_default(),
        pool.unwrap_or_default()
    )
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
    let is_clear = |verdict: Verdict| [Verdict::Faster, Verdict::Slower].contains(&verdict);
    let size = |gain: f64| libm::log1p(gain).abs();
    let (comparison, gain) = gains.max_by(|a, b| {
        is_clear(a.1.verdict)
            .cmp(&is_clear(b.1.verdict))
            .then(size(a.1.gain).total_cmp(&size(b.1.gain)))
    })?;
    let doubt = if is_clear(gain.verdict) { String::new() } else { format!(" ({})", gain.verdict) };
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
            "There the CPUs are {:.0}% busy, and most busy sessions wait for nothing.",
            100.0 * point.utilisation["cpus"]
        ),
    }
}
