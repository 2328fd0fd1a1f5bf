//! PostgreSQL's history as dated changes of settings. A release is the tree of its feature freeze,
//! with what its minor releases have gained since.

use crate::buffers::{
    ATOMIC_CLOCK_SWEEP, ATOMIC_PIN, BUFFER_MAPPING_PARTITIONS, CONTENT_LOCK_IN_DESCRIPTOR,
};
use crate::checkpoints::CHECKPOINT_COMPLETION_TARGET;
use crate::clog::GROUP_CLOG_UPDATE;
use crate::lock_manager::{
    BACKEND_LOCK_IN_PGPROC, FAST_PATH_GROUPS, FAST_PATH_LOCKS, FAST_PATH_VXID,
};
use crate::lwlock::{DEQUEUE_BY_FLAG, LWLOCK, LWLOCK_STRIDE};
use crate::proc_array::{
    DENSE_XIDS, GROUP_CLEAR_XID, LATEST_COMPLETED_XID, LOCK_FREE_READ_ONLY_END, PGXACT,
};
use crate::process::PGPROC_BYTES;
use crate::session::options::{
    BIND_SNAPSHOT, EARLY_UNLOGGED_HINTS, HEAP_RELOCK, HINTS_FROM_SNAPSHOT, HOT_UPDATES,
    INDEX_LOCKS_KEPT, PRUNE_BEFORE_LOCKING, SSI, UPDATE_REFETCH, XMIN_RESET,
};
use crate::settings::{Setting, Settings};
use crate::shared_hash::HASH_FREE_LISTS;
use crate::shmem::ALIGNED_ALLOCATIONS;
use crate::sinval::SINVAL;
use crate::slru::{SLRU_BANKS, SLRU_BUFFERS_MAX, SLRU_DEFERRED_FSYNC};
use crate::snapshot::SNAPSHOT_REUSE;
use crate::spinlock::{SPIN_READ_FIRST, SPIN_READ_FIRST_ON_ARM};
use crate::wal::{GROUP_FLUSH, SYNCHRONOUS_COMMIT, WAL_INSERT_LOCKS, WAL_WRITER_WAKEUP};
use crate::xids::{LAZY_XID, MULTIXACT_HORIZON, SUBTRANSACTION_BUFFERS};

/// A named tree.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    /// What users call it.
    pub name: &'static str,
    /// It has every modelled change up to this day, and later ones only if they were back-patched.
    pub date: &'static str,
    /// What is new in it, of the things modelled.
    pub news: &'static str,
}

const fn release(name: &'static str, date: &'static str, news: &'static str) -> Release {
    Release { name, date, news }
}

/// The named trees, oldest first.
pub static RELEASES: &[Release] = &[
    release("8.2", "2006-12-01", "every transaction takes an xid"),
    release("8.3", "2008-02-01", "lazy xids, latestCompletedXid, HOT"),
    release("8.4", "2009-07-01", "xmin cleared between statements, a snapshot for each bind"),
    release("9.0", "2010-07-01", "no change"),
    release("9.1", "2011-06-01", "serializable snapshot isolation"),
    release("9.2dev", "2011-10-10", "the tree of October 2011: fast-path locks, no PGXACT yet"),
    release("9.2", "2012-06-01", "fast-path locks, PGXACT, group flush, 32 CLOG buffers"),
    release("9.3", "2013-06-01", "MultiXactGenLock at a first update"),
    release("9.4", "2014-06-01", "spinners read first, 8 WAL insertion locks"),
    release("9.5", "2015-06-01", "atomic LWLocks, 128 buffer mapping partitions"),
    release(
        "9.6",
        "2016-08-01",
        "group xid clearing, padded LWLocks, atomic pins, 128 CLOG buffers",
    ),
    release("10", "2017-08-01", "no change"),
    release("11", "2018-06-01", "group CLOG update"),
    release(
        "12",
        "2019-06-01",
        "index locks kept, pruned partitions not locked; since 12.18, quick exits from LWLock queues",
    ),
    release("13", "2020-06-01", "no change"),
    release("14", "2021-06-01", "dense xid arrays, snapshot reuse"),
    release("15", "2022-06-01", "no change"),
    release("16", "2023-06-01", "no change that was not back-patched"),
    release("17", "2024-06-01", "SLRU banks"),
    release("18", "2025-06-01", "more fast-path slots"),
];

/// The day of each commit, what it changed, and the new value. The defaults are those of 8.2.
static HISTORY: &[(&str, &Setting, &str)] = &[
    ("2007-06-28", &CHECKPOINT_COMPLETION_TARGET, "0.5"), // date unverified
    ("2007-08-13", &SYNCHRONOUS_COMMIT, "off"),
    ("2007-09-05", &PGPROC_BYTES, "616"),
    ("2007-09-05", &LAZY_XID, "on"),
    ("2007-09-07", &LOCK_FREE_READ_ONLY_END, "on"),
    ("2007-09-08", &LATEST_COMPLETED_XID, "on"),
    ("2007-09-10", &SYNCHRONOUS_COMMIT, "on"),
    ("2007-09-20", &HEAP_RELOCK, "on"),
    ("2007-09-20", &HOT_UPDATES, "on"),
    ("2008-05-12", &XMIN_RESET, "on"),
    ("2008-06-19", &SINVAL, "lock-and-spinlock"),
    ("2008-12-13", &BIND_SNAPSHOT, "on"),
    ("2011-02-07", &SSI, "on"),
    ("2011-02-07", &PGPROC_BYTES, "656"),
    ("2011-07-18", &FAST_PATH_LOCKS, "on"),
    ("2011-07-18", &PGPROC_BYTES, "752"),
    ("2011-07-29", &SINVAL, "flag"),
    ("2011-08-04", &FAST_PATH_VXID, "on"),
    ("2011-10-28", &EARLY_UNLOGGED_HINTS, "on"),
    ("2011-11-13", &WAL_WRITER_WAKEUP, "on"),
    ("2011-11-25", &PGXACT, "on"),
    ("2011-11-25", &PGPROC_BYTES, "736"),
    ("2012-01-06", &SLRU_BUFFERS_MAX, "32"),
    ("2012-01-30", &GROUP_FLUSH, "on"),
    ("2013-01-23", &MULTIXACT_HORIZON, "on"), // date unverified
    ("2013-07-08", &WAL_INSERT_LOCKS, "8"),
    ("2013-08-29", &SPIN_READ_FIRST, "on"),
    ("2014-10-02", &BUFFER_MAPPING_PARTITIONS, "128"),
    ("2014-12-25", &LWLOCK, "atomic"),
    ("2014-12-25", &ATOMIC_CLOCK_SWEEP, "on"),
    ("2015-03-25", &HEAP_RELOCK, "off"), // date unverified
    ("2015-08-06", &GROUP_CLEAR_XID, "on"),
    ("2015-08-26", &HINTS_FROM_SNAPSHOT, "on"),
    ("2015-12-15", &LWLOCK_STRIDE, "128"),
    ("2015-12-15", &CONTENT_LOCK_IN_DESCRIPTOR, "on"),
    ("2016-01-29", &BACKEND_LOCK_IN_PGPROC, "on"),
    ("2016-01-29", &PGPROC_BYTES, "824"),
    ("2016-03-23", &HASH_FREE_LISTS, "32"),
    ("2016-04-05", &ALIGNED_ALLOCATIONS, "on"),
    ("2016-04-08", &SLRU_BUFFERS_MAX, "128"),
    ("2016-04-11", &ATOMIC_PIN, "on"),
    ("2016-04-11", &LWLOCK, "atomic-guard"),
    ("2017-09-01", &GROUP_CLOG_UPDATE, "on"),
    ("2019-03-30", &PRUNE_BEFORE_LOCKING, "on"), // date unverified
    ("2019-04-04", &INDEX_LOCKS_KEPT, "on"),     // date unverified
    ("2020-08-14", &DENSE_XIDS, "on"),
    ("2020-08-14", &PGPROC_BYTES, "880"),
    ("2020-08-18", &SNAPSHOT_REUSE, "on"),
    ("2020-09-25", &SLRU_DEFERRED_FSYNC, "on"),
    ("2021-03-24", &CHECKPOINT_COMPLETION_TARGET, "0.9"), // date unverified
    ("2021-03-31", &UPDATE_REFETCH, "on"),                // date unverified
    ("2022-11-20", &DEQUEUE_BY_FLAG, "on"),
    ("2024-02-28", &SLRU_BANKS, "on"),
    ("2024-02-28", &SLRU_BUFFERS_MAX, "1024"),
    ("2024-02-28", &SUBTRANSACTION_BUFFERS, "0"),
    ("2024-09-21", &FAST_PATH_GROUPS, "on"),
    ("2025-01-10", &SPIN_READ_FIRST_ON_ARM, "on"),
];

/// The oldest release whose minor releases got a later change: this one in January 2024.
static BACK_PATCHED: &[(&str, &Setting, &str)] = &[("12", &DEQUEUE_BY_FLAG, "on")];

impl Settings {
    /// The settings of a release, or of the development tree at the end of a day: `2016-03-01`.
    pub fn of_release(name: &str) -> Option<Settings> {
        let date_of = |name: &str| RELEASES.iter().find(|r| r.name == name).map(|r| r.date);
        let named = date_of(name);
        let modelled = RELEASES[0].date..=RELEASES[RELEASES.len() - 1].date;
        let date = named.or((is_date(name) && modelled.contains(&name)).then_some(name))?;
        let mut settings = Settings::default();
        let committed = HISTORY.iter().filter(|change| change.0 <= date);
        let back_patched = BACK_PATCHED.iter().filter(|change| date_of(change.0) <= named);
        for (_, setting, value) in committed.chain(back_patched) {
            settings.set(setting, value).expect("history holds valid values");
        }
        Some(settings)
    }
}

fn is_date(text: &str) -> bool {
    let number = |digits: &str, width: usize| {
        let plain = digits.len() == width && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse::<u32>().ok().filter(|_| plain)
    };
    let [year, month, day] = text.split('-').collect::<Vec<_>>()[..] else { return false };
    let days = match (number(year, 4), number(month, 2)) {
        (Some(year), Some(2)) => 28 + u32::from(year % 4 == 0),
        (Some(_), Some(4 | 6 | 9 | 11)) => 30,
        (Some(_), Some(1..=12)) => 31,
        _ => return false,
    };
    number(day, 2).is_some_and(|day| (1..=days).contains(&day))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_is_in_order_and_every_value_is_valid() {
        assert!(HISTORY.is_sorted_by_key(|change| change.0));
        assert!(RELEASES.is_sorted_by_key(|release| release.date));
        for (date, setting, value) in HISTORY {
            assert!(is_date(date));
            assert_eq!(Settings::default().set(setting, value), Ok(()), "{}", setting.key);
        }
    }

    #[test]
    fn a_back_patch_reaches_the_named_releases_but_not_the_trees_of_their_time() {
        let has_it = |name| Settings::of_release(name).unwrap().on(&DEQUEUE_BY_FLAG);
        assert_eq!(["11", "12", "15", "16"].map(has_it), [false, true, true, true]);
        assert_eq!(["2020-06-01", "2022-11-20"].map(has_it), [false, true]);
    }

    #[test]
    fn a_day_names_the_tree_at_its_end() {
        assert!(!Settings::of_release("2011-11-24").unwrap().on(&PGXACT));
        assert!(Settings::of_release("2011-11-25").unwrap().on(&PGXACT));
        for wrong in
            ["2011-13-01", "2015-02-29", "2016-+3-01", "2011-11", "1999-01-01", "2999-01-01", "9.7"]
        {
            assert_eq!(Settings::of_release(wrong), None);
        }
    }
}
