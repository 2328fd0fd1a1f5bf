//! The wait events that a real server showed, beside the simulated ones.

use std::collections::BTreeMap;

use pgcurve_models::{CLIENT_READ, RUNNING, newest_name};

use crate::base::numbers::grouped;
use crate::results::capacity::{Reality, Wait};
use crate::results::{PointResult, ScenarioRecord};

/// Of the busy sessions. Rarer events are not shown, and are not judged.
const SHOWN_FROM: f64 = 0.01;
const JUDGED_FROM: f64 = 0.15;
const RATIO_MAX: f64 = 2.0;
/// Samples tell the running sessions badly: the sampler gets a CPU more easily when one is free, and
/// counts those that only wait for one. The workload's times come from better counters.
const RUNNING_RATIO_MAX: f64 = 3.0;
/// Chance does not double or halve a count of so many samples.
const SAMPLES_MIN: f64 = 50.0;

/// Events that share out one wait, and so are judged together.
fn family_of(event: &str) -> &str {
    match event {
        "Lock:tuple" => "Lock:transactionid",
        "IO:WalSync" | "IO:WalWrite" => "LWLock:WALWrite",
        _ => event,
    }
}

pub fn of(scenario: &ScenarioRecord, points: &[PointResult]) -> Option<Reality> {
    let (observed, point) = (scenario.observed.as_ref()?, points.first()?);
    let mut waits: BTreeMap<String, Wait> = BTreeMap::new();
    for (sessions, is_observed) in [(&observed.waits, true), (&point.sessions, false)] {
        for (event, &count) in
            sessions.iter().filter(|it| it.0 != CLIENT_READ && !observed.waits.is_empty())
        {
            let shown = if event == RUNNING { "CPU" } else { event };
            let blank =
                Wait { event: shown.to_owned(), observed: 0.0, simulated: 0.0, disagrees: false };
            let wait = waits.entry(newest_name(event)).or_insert(blank);
            *(if is_observed { &mut wait.observed } else { &mut wait.simulated }) += count;
        }
    }
    let all = waits.clone();
    let sums = |is_wanted: &dyn Fn(&str) -> bool| {
        let own = all.iter().filter(|it| is_wanted(it.0));
        own.fold((0.0, 0.0), |sum, (_, wait)| (sum.0 + wait.observed, sum.1 + wait.simulated))
    };
    let busy = sums(&|_| true);
    let share = |(observed, simulated): (f64, f64)| (observed / busy.0).max(simulated / busy.1);
    for (event, wait) in &mut waits {
        let (seen, made) = sums(&|other| family_of(other) == family_of(event));
        let is_telling = observed.polls.is_none_or(|polls| polls * seen.max(made) >= SAMPLES_MIN);
        let ratio_max = if event == RUNNING { RUNNING_RATIO_MAX } else { RATIO_MAX };
        wait.disagrees = is_telling
            && share((seen, made)) >= JUDGED_FROM
            && seen.max(made) > ratio_max * seen.min(made);
    }
    let mut waits: Vec<Wait> =
        waits.into_values().filter(|it| share((it.observed, it.simulated)) >= SHOWN_FROM).collect();
    waits.sort_by(|a, b| b.observed.total_cmp(&a.observed));
    let mut warnings = Vec::new();
    let disagreeing: Vec<&str> =
        waits.iter().filter(|it| it.disagrees).map(|it| it.event.as_str()).collect();
    if waits.is_empty() {
        warnings.push(
            "Not checked: there are no samples of the server's wait events to compare with."
                .to_owned(),
        );
    } else if !observed.is_same_load {
        warnings.push("Warning: the samples were not taken under the load that is simulated, so the two need not agree.".to_owned());
    }
    if !disagreeing.is_empty() {
        warnings.push(format!(
            "Warning: the server and the simulation disagree on {} by more than a factor of {RATIO_MAX}.",
            disagreeing.join(", ")
        ));
    }
    if let Some(rate) = observed.rate.filter(|&rate| !point.holds(rate)) {
        warnings.push(format!(
            "Warning: the server did {} transactions a second, and the simulation manages only {}. Either the server was at its limit, or the machine is not the right one.",
            grouped(rate.round()),
            grouped(point.tps.round())
        ));
    }
    warnings.extend(observed.unmatched.iter().map(|total| {
        format!("Warning: {total}. Mend the workload, or take it as it is. Then delete this total from `unmatched` in the scenario.")
    }));
    let is_out_of_reach =
        observed.rate.is_some_and(|rate| !point.holds(rate) && point.band().1 < rate);
    let refutes = is_out_of_reach
        || !observed.unmatched.is_empty()
        || observed.is_same_load && !disagreeing.is_empty();
    Some(Reality { waits, warnings, refutes })
}
