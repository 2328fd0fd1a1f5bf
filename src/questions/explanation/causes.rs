//! What is worth making free, going by where a run's time went.

use pgcurve_experiment::base::numbers::listed;
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::results::explanation::{CPU, DEMAND};
use pgcurve_experiment::results::{RUN_QUEUE, Results};
use pgcurve_experiment::verdicts::caveats::SPINNING;
use pgcurve_models::Change::{Cost, Set};
use pgcurve_models::{
    CLIENT_READ, Measurement, RATE, RELATION_KB, ROW_LOCKS, SNAPSHOT_SCAN, Suspect, THINK_TIME,
    lock_named, mechanisms, wait_event_of,
};

use super::{Change, Outcome};

const LOCKS_MAX: usize = 4;
const LINES_MAX: usize = 3;
/// Of the backends' time. Below it nothing is worth a trial.
const SHARE_MIN: f64 = 0.005;

/// From this share of the backends' time in run queues on, processes crowd the CPUs.
const CROWDED: f64 = 0.2;

static FREE_WAKE_UPS: [pgcurve_models::Change; 5] = [
    Cost("light_idle_exit_us", |_| 0.0),
    Cost("idle_exit_us", |_| 0.0),
    Cost("deep_idle_exit_us", |_| 0.0),
    Cost("migration_ns", |_| 0.0),
    Cost("wake_call_ns", |_| 0.0),
];
static NO_PRESSURE: [pgcurve_models::Change; 3] =
    [Cost("working_set_kb", |_| 0.0), Cost("page_walk_ns", |_| 0.0), Set(&RELATION_KB, "0")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nature {
    /// Something that backends queue for, or that grows with the connections.
    Contention,
    /// A price on each transaction, which is to blame only if nothing is contended and it outweighs
    /// the CPU time.
    Overhead,
    Cpu,
    /// The user's own question, which is never blamed.
    Asked,
}

pub(super) struct Cause {
    pub change: Change,
    pub nature: Nature,
    /// The share of the backends' time that goes to it directly.
    pub weight: f64,
}

impl Cause {
    /// This lock, freed together with another lock or line.
    pub fn and(&self, behind: &Cause) -> Cause {
        let (first, second) = (&self.change, &behind.change);
        let names: Vec<&str> =
            first.waived.iter().chain(&second.waived).map(String::as_str).collect();
        let description = format!("{}, and behind it {}", first.description, second.description);
        waiving(&names, description, self.nature, self.weight + behind.weight)
    }
}

fn waiving(names: &[&str], description: String, nature: Nature, weight: f64) -> Cause {
    let waived = names.iter().map(|&name| name.to_owned()).collect();
    Cause {
        change: Change { key: names.join("+"), description, waived, ..Change::default() },
        nature,
        weight,
    }
}

pub(super) fn asked(names: &[String]) -> Option<Cause> {
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    (!names.is_empty())
        .then(|| waiving(&names, format!("{}, as asked", listed(&names)), Nature::Asked, 0.0))
}

/// A name that no run has met would be made free to no effect.
pub fn check_names(names: &[String], results: &Results) -> Result<(), InputError> {
    let is_written = results.scenario.variants.iter().any(|it| it.build.is_none());
    let mut known: Vec<&str> = if is_written { vec![SNAPSHOT_SCAN, ROW_LOCKS] } else { Vec::new() };
    for point in &results.points {
        known.extend(
            point
                .locks
                .keys()
                .chain(point.hot_lines.iter().flat_map(|line| &line.fields))
                .map(String::as_str),
        );
    }
    known.sort_unstable();
    known.dedup();
    match names.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(InputError::unknown("lock or field", name, known).within("--free")),
        None => Ok(()),
    }
}

/// The share of the backends' time under some wait events.
pub(super) fn share_of(run: &Measurement, events: &[impl AsRef<str>]) -> f64 {
    let seconds = |only: bool| {
        run.backend_seconds
            .iter()
            .filter(|(event, _)| !only || events.iter().any(|own| own.as_ref() == event))
            .map(|spent| spent.1)
            .sum::<f64>()
    };
    seconds(true) / seconds(false)
}

pub(super) fn suspects(outcome: &Outcome) -> Vec<Cause> {
    let mut causes = locks_and_lines(&outcome.runs[0]);
    let others = of_mechanisms(outcome).chain(of_the_computer(outcome));
    let is_possible = |change: &Change| {
        change.is_possible_in(&outcome.variant)
            && (change.waived.is_empty() || outcome.variant.build.is_none())
    };
    causes.extend(others.filter(|cause| cause.weight >= SHARE_MIN && is_possible(&cause.change)));
    let faster = [Cost("core_speed", |speed| 2.0 * speed)];
    let change = Change::of(CPU, "the CPU, with cores twice as fast", &faster, &outcome.variant);
    causes.push(Cause { change, nature: Nature::Cpu, weight: 0.0 });
    causes
}

pub(super) fn locks_and_lines(run: &Measurement) -> Vec<Cause> {
    locks(run).chain(lines(run)).collect()
}

/// Heaviest first.
pub(super) fn locks(run: &Measurement) -> impl Iterator<Item = Cause> {
    let lock = |name: &String| {
        let known = lock_named(name);
        let group_event = known.and_then(|known| known.group_event).unwrap_or_default();
        let own_lines = run.traffic.lines.iter().filter(|line| line.fields.contains(name));
        let weight = share_of(run, &[&wait_event_of(name), group_event])
            + share_of_transfers(run, own_lines.map(|line| line.seconds).sum());
        let description = known
            .and_then(|known| known.guards)
            .map_or_else(|| format!("the lock {name}"), |guards| format!("{guards} ({name})"));
        waiving(&[name], description, Nature::Contention, weight)
    };
    heaviest(run.locks.iter().map(|(name, _)| lock(name)).collect(), LOCKS_MAX)
}

fn lines(run: &Measurement) -> impl Iterator<Item = Cause> {
    let plain_lines = run
        .traffic
        .lines
        .iter()
        .filter(|line| !run.locks.iter().any(|(name, _)| line.fields.contains(name)));
    let lines = plain_lines.map(|line| {
        waiving(
            &line.fields.iter().map(String::as_str).collect::<Vec<&str>>(),
            format!("the cache lines of {}", line.fields.join(", ")),
            Nature::Contention,
            share_of_transfers(run, line.seconds),
        )
    });
    heaviest(lines.collect(), LINES_MAX)
}

/// Stalls and spinning are dealt out to the lines by how long their transfers took.
fn share_of_transfers(run: &Measurement, seconds: f64) -> f64 {
    let stalled = share_of(run, &["CacheStall"]) + share_of(run, &SPINNING);
    let all_lines: f64 = run.traffic.lines.iter().map(|line| line.seconds).sum();
    stalled * seconds / all_lines.max(f64::MIN_POSITIVE)
}

pub(super) fn heaviest(mut causes: Vec<Cause>, count: usize) -> impl Iterator<Item = Cause> {
    causes.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    causes.into_iter().filter(|cause| cause.weight >= SHARE_MIN).take(count)
}

fn of_mechanisms(Outcome { variant, runs }: &Outcome) -> impl Iterator<Item = Cause> {
    let suspects = mechanisms().into_iter().flat_map(|mechanism| mechanism.suspects);
    let cause = |Suspect { key, freeing, is_overhead, .. }: &Suspect| {
        let waits = freeing.wait_events();
        Cause {
            change: Change::of(key, freeing.description, freeing.changes, variant),
            nature: if *is_overhead { Nature::Overhead } else { Nature::Contention },
            weight: if waits.is_empty() { 1.0 } else { share_of(&runs[0], &waits) },
        }
    };
    suspects.filter(|suspect| suspect.freeing.applies_to(&variant.settings)).map(cause)
}

/// What lies outside PostgreSQL: the load that is offered, and the operating system.
fn of_the_computer(Outcome { variant, runs }: &Outcome) -> Vec<Cause> {
    use Nature::{Contention, Overhead};
    let share = |events: &[&str]| share_of(&runs[0], events);
    let cause = |key: &str,
                 description: &str,
                 changes: &[pgcurve_models::Change],
                 nature: Nature,
                 weight: f64| {
        Cause { change: Change::of(key, description, changes, variant), nature, weight }
    };
    let mut causes = Vec::new();
    if let Ok(workload) = variant.workload.under(&variant.settings)
        && workload.sets_its_own_pace()
    {
        let unpaced = if workload.has_rate() { Set(&RATE, "1e9") } else { Set(&THINK_TIME, "off") };
        causes.push(cause(
            DEMAND,
            "the pace that the clients set",
            &[unpaced],
            Contention,
            share(&[CLIENT_READ]),
        ));
    }
    causes.push(cause(
        "wake-ups",
        "waking processes and idle CPUs",
        &FREE_WAKE_UPS,
        Overhead,
        share(&["Waking"]),
    ));
    if share(&[RUN_QUEUE]) > CROWDED {
        causes.push(cause(
            "cache-pressure",
            "too many processes for the caches",
            &NO_PRESSURE,
            Contention,
            share(&["Waking", "CacheStall"]),
        ));
    }
    causes
}
