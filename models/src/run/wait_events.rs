//! The backends' time as `pg_stat_activity` would show it, by each release's own names.

use std::collections::BTreeMap;

use crate::base::mechanism::Mechanism;
use crate::base::settings::SettingKind::Choice;
use crate::base::settings::{Setting, Settings, settings};
use crate::workload::connection::CLIENT_READ;

settings! {
    WAIT_EVENT_NAMES = Setting::new(
        "wait_event_names",
        Choice(&["9.6", "10", "13", "14", "17"]),
        "9.6",
        "The release whose names the wait events have in waits.csv. Those before 9.6 had none, and 9.6 \
         had only those of locks, so the rest are named as in 10.",
    );
}

// These days are from memory.
pub(crate) static MECHANISM: Mechanism = Mechanism::new("Run", SETTINGS).history(&[
    ("2016-12-16", &WAIT_EVENT_NAMES, "10"),
    ("2020-05-15", &WAIT_EVENT_NAMES, "13"),
    ("2021-03-11", &WAIT_EVENT_NAMES, "14"),
    ("2023-07-05", &WAIT_EVENT_NAMES, "17"),
]);

/// A backend that waits for nothing.
pub const RUNNING: &str = "CPU:CPU";
/// Sleeps that no release so far reports.
const UNREPORTED: [&str; 1] = ["Timeout:CommitDelay"];

/// What each change of names did, newest first, as pairs of the new name and the old.
const RENAMED: [&[(&str, &str)]; 3] = [
    &[
        ("IO:WalSync", "IO:WALSync"),
        ("IO:WalWrite", "IO:WALWrite"),
        ("IO:SlruRead", "IO:SLRURead"),
        ("IO:SlruWrite", "IO:SLRUWrite"),
        ("IO:SlruSync", "IO:SLRUSync"),
        ("IPC:BufferIo", "IPC:BufferIO"),
        ("IPC:ProcarrayGroupUpdate", "IPC:ProcArrayGroupUpdate"),
        ("IPC:MultixactCreation", RUNNING),
        ("LWLock:SerialControl", "LWLock:SerialSLRU"),
    ],
    &[("IPC:BufferIO", "LWLock:BufferIO")],
    &[
        ("IPC:XactGroupUpdate", "IPC:ClogGroupUpdate"),
        ("LWLock:XactSLRU", "LWLock:CLogControlLock"),
        ("LWLock:SubtransSLRU", "LWLock:SubtransControlLock"),
        ("LWLock:MultiXactOffsetSLRU", "LWLock:MultiXactOffsetControlLock"),
        ("LWLock:MultiXactMemberSLRU", "LWLock:MultiXactMemberControlLock"),
        ("LWLock:NotifySLRU", "LWLock:AsyncCtlLock"),
        ("LWLock:NotifyQueue", "LWLock:AsyncQueueLock"),
        ("LWLock:SerialSLRU", "LWLock:OldSerXidLock"),
        ("LWLock:SerializablePredicateList", "LWLock:SerializablePredicateLockListLock"),
        ("LWLock:XactBuffer", "LWLock:clog"),
        ("LWLock:SubtransBuffer", "LWLock:subtrans"),
        ("LWLock:MultiXactOffsetBuffer", "LWLock:multixact_offset"),
        ("LWLock:MultiXactMemberBuffer", "LWLock:multixact_member"),
        ("LWLock:NotifyBuffer", "LWLock:async"),
        ("LWLock:WALInsert", "LWLock:wal_insert"),
        ("LWLock:BufferContent", "LWLock:buffer_content"),
        ("LWLock:BufferIO", "LWLock:buffer_io"),
        ("LWLock:BufferMapping", "LWLock:buffer_mapping"),
        ("LWLock:LockFastPath", "LWLock:proc"),
        ("LWLock:LockManager", "LWLock:lock_manager"),
        ("LWLock:PredicateLockManager", "LWLock:predicate_lock_manager"),
    ],
];

/// `changes` is how many changes of names lie between the release and 17.
fn name_before(changes: usize, event: &str) -> String {
    let undone = |name: &str, pairs: &[(&'static str, &'static str)]| {
        pairs.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1).to_owned()
    };
    let name =
        RENAMED.iter().take(changes).fold(event.to_owned(), |name, pairs| undone(&name, pairs));
    let Some(lock) = name.strip_prefix("LWLock:").filter(|_| changes >= RENAMED.len()) else {
        return name;
    };
    // Before 13 a lock of its own ended in "Lock", and a tranche was written in small letters.
    let is_named = lock.starts_with(char::is_uppercase);
    let suffix = if is_named && !lock.ends_with("Lock") { "Lock" } else { "" };
    let kind = if changes == RENAMED.len() {
        ""
    } else if is_named {
        "Named"
    } else {
        "Tranche"
    };
    format!("LWLock{kind}:{lock}{suffix}")
}

/// A wait event's name where `wait_event_names` has this value.
pub fn event_in_era(era: &str, event: &str) -> String {
    name_before(
        ["17", "14", "13", "10", "9.6"].iter().position(|it| *it == era).unwrap_or(0),
        event,
    )
}

/// What a wait event of release 10 or later has been called since 17.
pub fn newest_name(event: &str) -> String {
    let renamed = |name: &str, pairs: &[(&'static str, &'static str)]| {
        let pair = pairs.iter().find(|pair| pair.1 == name && name != RUNNING);
        pair.map_or(name, |pair| pair.0).to_owned()
    };
    let name = RENAMED.iter().rev().fold(event.to_owned(), |name, pairs| renamed(&name, pairs));
    let plain = name.strip_suffix("Lock").filter(|_| name.starts_with("LWLock:"));
    plain.unwrap_or(&name).to_owned()
}

/// The mean number of backends in each state. A woken backend shows its wait until it runs again,
/// and one that is preempted shows none.
pub(super) fn sessions(
    settings: &Settings,
    spent: &[(String, f64)],
    resuming: &[(String, f64)],
    seconds: f64,
    idle: u64,
) -> Vec<(String, f64)> {
    let changes = settings.choose(&WAIT_EVENT_NAMES, [4, 3, 2, 1, 0]);
    let name = |activity: &str| match activity.contains(':') && !UNREPORTED.contains(&activity) {
        true => name_before(changes, activity),
        false => RUNNING.to_owned(),
    };
    let mut sessions = BTreeMap::from([(CLIENT_READ.to_owned(), idle as f64)]);
    let mut add =
        |activity: &str, time: f64| *sessions.entry(name(activity)).or_default() += time / seconds;
    spent.iter().for_each(|(activity, time)| add(activity, *time));
    for (activity, time) in resuming {
        add(activity, *time);
        add("CPU", -time);
    }
    sessions.into_iter().filter(|state| state.1 > 0.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_name_leads_back_to_the_newest() {
        for event in ["IO:WalSync", "LWLock:WALWrite", "LWLock:XactSLRU", "IPC:BufferIo", RUNNING] {
            for changes in 0..=RENAMED.len() {
                assert_eq!(newest_name(&name_before(changes, event)), event);
            }
        }
    }

    #[test]
    fn each_era_has_its_own_names() {
        let names = |event| [0, 1, 2, 3, 4].map(|changes| name_before(changes, event)).join(" ");
        assert_eq!(
            names("IPC:BufferIo"),
            "IPC:BufferIo IPC:BufferIO LWLock:BufferIO LWLock:buffer_io LWLockTranche:buffer_io"
        );
        assert!(
            names("LWLock:ProcArray")
                .ends_with("ProcArray LWLock:ProcArrayLock LWLockNamed:ProcArrayLock")
        );
        assert!(
            names("LWLock:XactSLRU")
                .ends_with("LWLock:CLogControlLock LWLockNamed:CLogControlLock")
        );
    }
}
