//! The changes that a user could really make, and that could matter here.

use pgcurve_models::RELEASES;

use super::causes::share_of;
use super::{Change, Outcome};

/// Of the backends' time. A setting that can save less is not tried.
const SHARE_MIN: f64 = 0.01;

fn setting(key: &'static str, value: impl ToString, description: impl Into<String>) -> Change {
    let value = value.to_string();
    Change {
        key: format!("--set {key}={value}"),
        description: description.into(),
        set: vec![(key, value)],
        ..Change::default()
    }
}

pub(super) fn changes(start: &Outcome, (clients, _): (u32, u32)) -> Vec<Change> {
    let (variant, settings) = (&start.variant, start.variant.settings_by_key());
    let waits = |events: &[&str]| share_of(&start.runs[0], events) >= SHARE_MIN;
    let is = |key: &str, value: &str| settings[key] == value;
    let [sockets, cores, cpus] = variant.topology_in_use().online_counts();
    let newest = RELEASES[RELEASES.len() - 1].name;
    let upgrade = Change {
        key: format!("--postgres {newest}"),
        description: format!("upgrade to {newest}"),
        release: Some(newest),
        ..Change::default()
    };
    let fewer = format!("use only {} of the {sockets} sockets", sockets / 2);
    let candidates = [
        (!variant.is_same_model(&variant.on_release(newest)), upgrade),
        (sockets > 1 && is("cores", "0"), setting("sockets", sockets / 2, fewer)),
        (!is("protocol", "prepared"), setting("protocol", "prepared", "prepare the statements")),
        (
            is("isolation", "serializable"),
            setting("isolation", "repeatable-read", "use repeatable read, which allows anomalies"),
        ),
        (
            is("fast_path_groups", "on") && waits(&["LWLock:LockManager"]),
            setting("max_locks_per_transaction", 1024, "raise max_locks_per_transaction"),
        ),
        (
            is("slru_banks", "on") && waits(&["LWLock:XactSLRU"]),
            setting("transaction_buffers", 4096, "raise transaction_buffers"),
        ),
        (
            is("slru_banks", "on") && waits(&["LWLock:SubtransSLRU"]),
            setting("subtransaction_buffers", 4096, "raise subtransaction_buffers"),
        ),
        (
            is("synchronous_commit", "on") && waits(&["IO:WALSync", "LWLock:WALWrite"]),
            setting(
                "synchronous_commit",
                "off",
                "commit asynchronously, which can lose the last commits in a crash",
            ),
        ),
        (
            waits(&["IO:DataFileRead"]),
            setting("ram_gb", (2.0 * variant.machine.costs().ram_gb).min(1e6), "double the memory"),
        ),
        (
            !is("long_transaction_xids", "0"),
            setting("long_transaction_xids", 0, "end the long transaction"),
        ),
        (!is("threads", "0"), setting("threads", 0, "give each client a thread")),
    ];
    let mut pools = vec![cores / 4, cores / 2, cores, cpus, 2 * cpus];
    pools.dedup();
    pools
        .retain(|&size| size > 0 && size < clients as usize && !is("pool_size", &size.to_string()));
    let pools = pools.into_iter().map(|size| {
        setting(
            "pool_size",
            size,
            format!("share a pool of {size} connection{}", if size == 1 { "" } else { "s" }),
        )
    });
    candidates
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, change)| change)
        .chain(pools)
        .collect()
}
