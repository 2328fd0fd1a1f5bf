//! What is worth making free, going by where a run's time went.

use pgcurve_models::{Measurement, ROW_LOCKS, SNAPSHOT_SCAN, wait_event_of};

use super::{Change, Outcome};
use crate::caveats::SPINNING;
use crate::input::InputError;
use crate::results::Results;

const LOCKS_MAX: usize = 4;
const LINES_MAX: usize = 3;
/// Of the backends' time. Below it nothing is worth a trial.
const SHARE_MIN: f64 = 0.005;
pub(super) const CPU: &str = "cpu";

/// What each lock guards, and the wait event of a group that queues for it.
const LOCKS: [(&str, &str, &str); 16] = [
    ("BufFreelistLock", "the choice of a buffer to evict", ""),
    ("BufMappingLock", "the buffer mapping table", ""),
    ("CLogControlLock", "the CLOG lock", "IPC:XactGroupUpdate"),
    ("LockMgrLock", "the lock manager", ""),
    ("OldSerXidLock", "SSI's lock on old transactions", ""),
    ("PredicateLockMgrLock", "SSI's table of predicate locks", ""),
    ("ProcArrayLock", "the lock on the process array", "IPC:ProcArrayGroupUpdate"),
    ("SInvalReadLock", "the check for invalidation messages", ""),
    ("SerializableFinishedListLock", "SSI's lock on finished transactions", ""),
    ("SerializablePredicateLockListLock", "SSI's lock on lists of predicate locks", ""),
    ("SerializableXactHashLock", "SSI's lock on running transactions", ""),
    ("SubtransControlLock", "the pg_subtrans lock", ""),
    ("WALInsertLock", "WAL insertion", ""),
    ("WALWriteLock", "the queue to flush WAL", ""),
    ("XidGenLock", "the handing out of xids", ""),
    ("buffer_content", "the locks on hot pages", ""),
];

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

fn setting(
    key: &str,
    description: &str,
    set: &[(&'static str, &str)],
    nature: Nature,
    weight: f64,
) -> Cause {
    let set = set.iter().map(|&(key, value)| (key, value.to_owned())).collect();
    Cause {
        change: Change {
            key: key.to_owned(),
            description: description.to_owned(),
            set,
            ..Change::default()
        },
        nature,
        weight,
    }
}

pub(super) fn asked(names: &[String]) -> Option<Cause> {
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    (!names.is_empty())
        .then(|| waiving(&names, format!("{}, as asked", names.join(" and ")), Nature::Asked, 0.0))
}

/// A name that no run has met would be made free to no effect.
pub fn check_names(names: &[String], results: &Results) -> Result<(), InputError> {
    let mut known: Vec<&str> = vec![SNAPSHOT_SCAN, ROW_LOCKS];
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
pub(super) fn share_of(run: &Measurement, events: &[&str]) -> f64 {
    let seconds = |only: bool| {
        run.backend_seconds
            .iter()
            .filter(|(event, _)| !only || events.contains(&event.as_str()))
            .map(|spent| spent.1)
            .sum::<f64>()
    };
    seconds(true) / seconds(false)
}

pub(super) fn suspects(outcome: &Outcome) -> Vec<Cause> {
    let mut causes = locks_and_lines(&outcome.runs[0]);
    causes.extend(resources(outcome));
    let speed = (2.0 * outcome.variant.machine.costs().core_speed).min(100.0).to_string();
    causes.push(setting(
        CPU,
        "the CPU, with cores twice as fast",
        &[("core_speed", &speed)],
        Nature::Cpu,
        0.0,
    ));
    causes
}

pub(super) fn locks_and_lines(run: &Measurement) -> Vec<Cause> {
    locks(run).chain(lines(run)).collect()
}

/// Heaviest first.
pub(super) fn locks(run: &Measurement) -> impl Iterator<Item = Cause> {
    let lock = |name: &'static str| {
        let known = LOCKS.iter().find(|known| known.0 == name);
        let own_lines = run.traffic.lines.iter().filter(|line| line.fields.contains(&name));
        let weight = share_of(run, &[&wait_event_of(name), known.map_or("", |known| known.2)])
            + share_of_transfers(run, own_lines.map(|line| line.seconds).sum());
        let description = known
            .map_or_else(|| format!("the lock {name}"), |known| format!("{} ({name})", known.1));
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
            &line.fields,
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

fn resources(outcome: &Outcome) -> Vec<Cause> {
    use Nature::{Contention, Overhead};
    let (run, settings) = (&outcome.runs[0], outcome.variant.settings_by_key());
    let share = |events: &[&str]| share_of(run, events);
    let client = share(&["Client:ClientRead"]);
    let when = |applies: bool, weight: f64| if applies { weight } else { 0.0 };
    let no_wait = [
        ("light_idle_exit_us", "0"),
        ("idle_exit_us", "0"),
        ("deep_idle_exit_us", "0"),
        ("migration_ns", "0"),
        ("wake_call_ns", "0"),
    ];
    let no_pressure = [("working_set_kb", "0"), ("page_walk_ns", "0"), ("relation_kb", "0")];
    let is_paced = outcome
        .variant
        .workload
        .under(&outcome.variant.settings)
        .is_ok_and(|workload| workload.sets_its_own_pace());
    let unpaced = if settings["rate"] == "0" && !outcome.variant.workload.has_rate() {
        ("think_time", "off")
    } else {
        ("rate", "1e9")
    };
    let mut causes = vec![
        // It lies under ProcArrayLock, and as the narrower cause it goes before that lock.
        waiving(
            &[SNAPSHOT_SCAN],
            "the snapshot scan of the process array (GetSnapshotData)".to_owned(),
            Contention,
            1.0,
        ),
        waiving(
            &[ROW_LOCKS],
            "waiting for the same rows (row locks)".to_owned(),
            Contention,
            share(&["Lock:transactionid", "Lock:tuple"]),
        ),
        setting(
            "data-disks",
            "the data disks",
            &[("disk_read_us", "0")],
            Contention,
            share(&["IO:DataFileRead", "LWLock:BufferIO"]),
        ),
        setting(
            "log-device",
            "the disk that holds the WAL",
            &[("log_flush_us", "0"), ("log_mb_per_s", "1e6")],
            Contention,
            share(&["IO:WALSync", "IO:SLRUSync", "LWLock:WALWrite"]),
        ),
        setting(
            "client-threads",
            "too few client threads",
            &[("threads", "0")],
            Contention,
            when(settings["threads"] != "0", client),
        ),
        setting(
            "demand",
            "the pace that the clients set",
            &[unpaced],
            Contention,
            when(is_paced, client),
        ),
        setting(
            "network",
            "the network",
            &[("network_us", "0")],
            Overhead,
            when(settings["client_location"] == "remote", client),
        ),
        setting(
            "wake-ups",
            "waking processes and idle CPUs",
            &no_wait,
            Overhead,
            share(&["Waking"]),
        ),
        setting(
            "cache-pressure",
            "too many processes for the caches",
            &no_pressure,
            Contention,
            when(share(&["RunQueue"]) > 0.2, share(&["Waking", "CacheStall"])),
        ),
    ];
    causes.retain(|cause| cause.weight >= SHARE_MIN);
    causes
}
