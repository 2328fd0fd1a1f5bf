//! An explanation in plain sentences.

use crate::base::numbers::{grouped, significant};
use crate::results::explanation::{CPU, Explanation, Round, Trial};
use crate::results::{PointResult, Results};

/// A curve has levelled off once it is this near its peak.
const LEVEL: f64 = 0.9;
/// Less than this is lost in the noise of so few runs.
const WORTH_MENTION: f64 = 0.05;
const CPUS_FULL: f64 = 0.85;

pub fn sentences(explanation: &Explanation, results: &Results) -> Vec<String> {
    let own = || results.points.iter().filter(|point| point.variant == explanation.variant);
    let curve: Vec<&PointResult> =
        own().filter(|point| point.idle_clients == explanation.idle_clients).collect();
    let last = curve[curve.len() - 1];
    let mut sentences = vec![shape(&curve)];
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
    sentences.push(first(explanation.rounds[0].blamed(), last));
    sentences.extend(
        explanation.rounds[1..]
            .iter()
            .zip(["The next bottleneck would be", "After that comes"])
            .map(later),
    );
    sentences.push(match explanation.advice.first().filter(|best| best.gain >= WORTH_MENTION) {
        Some(best) => {
            format!("What helps most in practice is to {}: {}.", best.description, gives(best))
        }
        None => "No release, setting or pool size that was tried gains 5% or more.".to_owned(),
    });
    sentences
}

fn rounded(tps: f64) -> String {
    grouped(significant(tps, 3).parse().unwrap_or(tps))
}

fn clients(point: &PointResult) -> String {
    format!(
        "{} {}",
        grouped(point.clients.into()),
        if point.clients == 1 { "client" } else { "clients" }
    )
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
    let peak = curve.iter().max_by(|a, b| a.tps.total_cmp(&b.tps)).unwrap_or(&last);
    let knee = curve.iter().find(|point| point.tps >= LEVEL * peak.tps).unwrap_or(peak);
    if curve.len() == 1 {
        format!("Throughput at {} is {} tps.", clients(last), rounded(last.tps))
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
