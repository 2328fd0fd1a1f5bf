//! What breaks first, as the wait event that an operator would see.

use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::results::capacity::CPU_LIMIT;
use pgcurve_models::{CLIENT_READ, POOLER_KIND, RUNNING, newest_name};

use super::probes::Found;

const FULL: f64 = 0.9;
/// From this share of the throughput flat out on, it is the queue for that limit which breaks the promise.
const NEAR_THE_LIMIT: f64 = 0.6;

pub(super) fn of(flat_out: &PointResult, found: &Found) -> String {
    let is_near = found.rate >= NEAR_THE_LIMIT * flat_out.tps;
    let first_broken = found.probes.get(found.shown + usize::from(found.rate > 0.0));
    let point = first_broken.filter(|_| !is_near).map_or(flat_out, |probe| &probe.point);
    let sessions = |event: &str| point.sessions.get(event).copied().unwrap_or_default();
    // Those on `tuple` queue behind the one on `transactionid`, which is the cause.
    let weight = |event: &str| match event {
        "Lock:tuple" => 0.0,
        "Lock:transactionid" => sessions(event) + sessions("Lock:tuple"),
        _ => sessions(event),
    };
    let waits =
        point.sessions.keys().filter(|event| ![RUNNING, CLIENT_READ].contains(&event.as_str()));
    let nothing = String::new();
    let top = waits.max_by(|a, b| weight(a).total_cmp(&weight(b))).unwrap_or(&nothing);
    // On full CPUs a woken session still shows its wait, so the backends' own time decides.
    let asleep = point.share_of(|activity| {
        activity == newest_name(top) || top.starts_with("Lock:") && activity.starts_with("Lock:")
    });
    // A connection that has nothing to do shows the same event as one whose transaction is under way.
    let reading = sessions(CLIENT_READ) - f64::from(point.idle_clients);
    let active = point.sessions.values().sum::<f64>() - sessions(CLIENT_READ);
    let between_statements = reading.min(point.tps * point.latency.mean_ms / 1e3 - active);
    let is_full = |resource: &str| point.utilisation.get(resource).is_some_and(|&it| it >= FULL);
    match is_full("cpus") {
        true if asleep < 0.5 => CPU_LIMIT.to_owned(),
        false if is_full(POOLER_KIND) => POOLER_KIND.to_owned(),
        false if between_statements > 2.0 * weight(top).max(sessions(RUNNING)) => {
            CLIENT_READ.to_owned()
        }
        false if weight(top) <= sessions(RUNNING) => CPU_LIMIT.to_owned(),
        _ => top.clone(),
    }
}
