//! An explanation in plain sentences.

use pgcurve_experiment::base::numbers::{counted, grouped, significant};
use pgcurve_experiment::results::explanation::{
    CPU, DEMAND, Explanation, Pace, Place, Round, Trial,
};
use pgcurve_experiment::results::{PointResult, Results};

/// A curve has levelled off once it is this near its peak.
const LEVEL: f64 = 0.9;
/// Within a larger step in clients, a curve may have peaked unseen.
const STEP_MAX: u32 = 3;
const CPUS_FULL: f64 = 0.85;

pub fn sentences(explanation: &Explanation, results: &Results) -> Vec<String> {
    let own = || results.points.iter().filter(|point| point.variant == explanation.variant);
    let curve: Vec<&PointResult> =
        own().filter(|point| point.idle_clients == explanation.idle_clients).collect();
    let last = curve[curve.len() - 1];
    let mut sentences = vec![opening(explanation, &curve)];
    if let Some(quiet) =
        own().find(|point| point.clients == last.clients && point.idle_clients < last.idle_clients)
    {
        sentences.push(format!(
            "With {} idle connections, not {}, it would be {} tps.",
            quiet.idle_clients,
            grouped(last.idle_clients.into()),
            rounded(quiet.tps)
        ));
    }
    let place = explanation.place.as_ref().map(|place| match &place.event {
        Some(event) => format!("Sessions show it as {event}, mostly {}.", at_place(place)),
        None => format!("Most of that time is spent {}.", at_place(place)),
    });
    let held = explanation.held_pace();
    if let Some(pace) = held {
        sentences.extend(of_latency(pace).into_iter().chain(place.clone()));
    }
    sentences.push(first(explanation.rounds[0].blamed(), last));
    sentences.extend(place.filter(|_| held.is_none()));
    let next = match held {
        Some(_) => "The bottleneck would then be",
        None => "The next bottleneck would be",
    };
    sentences.extend(explanation.rounds[1..].iter().zip([next, "After that comes"]).map(later));
    sentences.push(advice(explanation));
    sentences
}

/// In two sentences.
pub(super) fn answer(explanation: &Explanation, results: &Results) -> String {
    let is_own = |point: &&PointResult| point.variant == explanation.variant;
    let last = results.points.iter().rfind(is_own).expect("every variant has points");
    let place = explanation.place.as_ref().map(|place| {
        let event =
            place.event.as_ref().map(|event| format!("seen as {event} ")).unwrap_or_default();
        format!(", {event}{}", at_place(place))
    });
    let cause = match explanation.held_pace().and_then(|pace| pace.trials.first()) {
        Some(most) => format!(
            "The offered rate is held, and the largest part of the latency is {}",
            plain(most)
        ),
        None => format!(
            "At {} the server does {} tps, and its bottleneck is {}",
            clients(last),
            rounded(last.tps),
            plain(explanation.rounds[0].blamed())
        ),
    };
    format!("{cause}{}. {}", place.unwrap_or_default(), advice(explanation))
}

fn plain(trial: &Trial) -> &str {
    if trial.key == CPU { "the CPU" } else { &trial.description }
}

pub(super) fn at_place(Place { transaction, statement, table, .. }: &Place) -> String {
    let table = table.as_ref().map(|table| format!(", on the table {table}")).unwrap_or_default();
    format!("in {statement} of the transaction \"{transaction}\"{table}")
}

fn opening(explanation: &Explanation, curve: &[&PointResult]) -> String {
    let (last, Some(pace)) = (curve[curve.len() - 1], &explanation.pace) else {
        return shape(curve);
    };
    let (rate, [mean, p99]) = (
        rounded(pace.rate),
        [last.latency.mean_ms, last.latency.p99_ms].map(|ms| significant(ms, 2)),
    );
    match pace.is_held {
        true => format!(
            "The offered {rate} tps are held, with a mean latency of {mean} ms and {p99} ms at the 99th percentile.{}",
            failing(last)
        ),
        false => format!(
            "The offered {rate} tps are not held: the server does {}. The latency is the wait of the backlog, which grows by {} ms each second for as long as the load lasts.",
            rounded(last.tps),
            significant(1e3 * (1.0 - last.tps / pace.rate), 2)
        ),
    }
}

/// A sentence to follow one on a rate, if some of what is offered fails.
pub(super) fn failing(point: &PointResult) -> String {
    match (100.0 * point.failure_share()).round() {
        0.0 => String::new(),
        percent => format!(
            " Of the transactions that are offered, {percent}% end in a deadlock or a serialization failure, and are not retried."
        ),
    }
}

fn of_latency(pace: &Pace) -> Option<String> {
    let most = pace.trials.first()?;
    let how = if most.key == CPU { "With cores twice as fast" } else { "Without that cost" };
    Some(format!(
        "The largest part of the latency is {}. {how} the mean would {}.",
        plain(most),
        falls(most, pace)
    ))
}

fn falls(trial: &Trial, pace: &Pace) -> String {
    format!("go from {} to {} ms", significant(pace.mean_ms, 2), significant(trial.latency_ms, 2))
}

fn advice(explanation: &Explanation) -> String {
    match (explanation.advice.first(), explanation.held_pace()) {
        (Some(best), Some(pace)) => {
            format!(
                "What helps most in practice is to {}: the mean latency would {}.",
                best.description,
                falls(best, pace)
            )
        }
        (Some(best), None) => {
            format!("What helps most in practice is to {}: {}.", best.description, gives(best))
        }
        _ => "No release, setting or pool size that was tried gains 5% or more beyond doubt."
            .to_owned(),
    }
}

pub(super) fn rounded(tps: f64) -> String {
    grouped(significant(tps, 3).parse().unwrap_or(tps))
}

pub(super) fn clients(point: &PointResult) -> String {
    counted(point.clients, "client")
}

fn gives(trial: &Trial) -> String {
    match trial.gain {
        1.0.. => format!("{} tps, {:.1} times as much", rounded(trial.tps), trial.gain + 1.0),
        gain => format!("{} tps, {}", rounded(trial.tps), more_or_less(gain)),
    }
}

fn more_or_less(gain: f64) -> String {
    format!("{:.0}% {}", gain.abs() * 100.0, if gain < 0.0 { "less" } else { "more" })
}

fn shape(curve: &[&PointResult]) -> String {
    let last = curve[curve.len() - 1];
    let before = curve[curve.len().saturating_sub(2)];
    let peak = curve.iter().max_by(|a, b| a.tps.total_cmp(&b.tps)).unwrap_or(&last);
    let knee = curve.iter().find(|point| point.tps >= LEVEL * peak.tps).unwrap_or(peak);
    if curve.len() == 1 {
        format!("Throughput at {} is {} tps.", clients(last), rounded(last.tps))
    } else if curve.len() == 2
        || knee.clients == last.clients && last.clients > STEP_MAX * before.clients
    {
        format!(
            "Throughput is {} tps at {} and {} at {}. More client counts would show where it bends.",
            rounded(before.tps),
            clients(before),
            rounded(last.tps),
            clients(last)
        )
    } else if last.tps < LEVEL * peak.tps {
        format!(
            "Scaling stops at {}, with {} tps, and by {} throughput has fallen to {}.",
            clients(peak),
            rounded(peak.tps),
            clients(last),
            rounded(last.tps)
        )
    } else if knee.clients == last.clients {
        format!("Throughput is still rising at {}, with {} tps.", clients(last), rounded(last.tps))
    } else {
        format!(
            "Scaling stops at about {}, and throughput levels off near {} tps.",
            clients(knee),
            rounded(peak.tps)
        )
    }
}

fn first(blamed: &Trial, point: &PointResult) -> String {
    let (load, busy) = (clients(point), point.utilisation["cpus"]);
    if let Some(alone) = blamed.gain_of_first_alone {
        return format!(
            "At {load} the bottleneck is {}. Without both there would be {}. Freeing the first alone moves the load to the second, and gives {}.",
            blamed.description,
            gives(blamed),
            more_or_less(alone)
        );
    }
    if blamed.key == DEMAND {
        return format!(
            "At {load} the server does all that its clients ask. With no pauses it would do {}.",
            gives(blamed)
        );
    }
    if blamed.key != CPU {
        return format!(
            "At {load} the bottleneck is {}. Without that cost there would be {}.",
            blamed.description,
            gives(blamed)
        );
    }
    let state = if busy >= CPUS_FULL { "" } else { ", so more connections would do more" };
    format!(
        "At {load} nothing is much contended, and the bottleneck is the CPU. The CPUs are {:.0}% busy{state}. Cores twice as fast would give {}.",
        busy * 100.0,
        gives(blamed)
    )
}

fn later((round, opening): (&Round, &str)) -> String {
    match round.blamed() {
        blamed if blamed.key == CPU => format!("{opening} the CPU."),
        blamed => format!("{opening} {}. Without that too: {}.", blamed.description, gives(blamed)),
    }
}
