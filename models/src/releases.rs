//! PostgreSQL's history as dated changes of settings. A release is the tree of its feature freeze.

use crate::buffers::{ATOMIC_PIN, BUFFER_MAPPING_PARTITIONS, CONTENT_LOCK_IN_DESCRIPTOR};
use crate::lock_manager::{
    BACKEND_LOCK_IN_PGPROC, FAST_PATH_GROUPS, FAST_PATH_LOCKS, FAST_PATH_VXID,
};
use crate::lwlock::{DEQUEUE_BY_FLAG, LWLOCK, LWLOCK_STRIDE};
use crate::proc_array::PGXACT;
use crate::process::PGPROC_BYTES;
use crate::session::{BIND_SNAPSHOT, HEAP_RELOCK, SSI, XMIN_RESET};
use crate::settings::{Setting, Settings};
use crate::shared_hash::HASH_FREE_LISTS;
use crate::shmem::ALIGNED_ALLOCATIONS;
use crate::sinval::SINVAL;
use crate::spinlock::SPIN_READ_FIRST;

/// A named tree.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    /// What users call it.
    pub name: &'static str,
    /// It has every modelled change up to this day, and none after.
    pub date: &'static str,
    /// What is new in it, of the things modelled.
    pub news: &'static str,
}

const fn release(name: &'static str, date: &'static str, news: &'static str) -> Release {
    Release { name, date, news }
}

/// The named trees, oldest first.
pub static RELEASES: &[Release] = &[
    release("8.4", "2009-07-01", "xmin cleared between statements, a snapshot for each bind"),
    release("9.0", "2010-07-01", "no change"),
    release("9.1", "2011-06-01", "serializable snapshot isolation"),
    release("9.2dev", "2011-10-10", "the tree of October 2011: fast-path locks, no PGXACT yet"),
    release("9.2", "2012-06-01", "fast-path locks, PGXACT"),
    release("9.3", "2013-06-01", "no change"),
    release("9.4", "2014-06-01", "spinners read first"),
    release("9.5", "2015-06-01", "atomic LWLocks, 128 buffer mapping partitions"),
    release("9.6", "2016-08-01", "padded LWLocks, atomic pins"),
];

/// The day of each commit, what it changed, and the new value. The defaults are those of 8.2.
static HISTORY: &[(&str, &Setting, &str)] = &[
    ("2007-09-05", &PGPROC_BYTES, "616"),
    ("2007-09-20", &HEAP_RELOCK, "on"),
    ("2008-05-12", &XMIN_RESET, "on"),
    ("2008-06-19", &SINVAL, "lock-and-spinlock"),
    ("2008-12-13", &BIND_SNAPSHOT, "on"),
    ("2011-02-07", &SSI, "on"),
    ("2011-02-07", &PGPROC_BYTES, "656"),
    ("2011-07-18", &FAST_PATH_LOCKS, "on"),
    ("2011-07-18", &PGPROC_BYTES, "752"),
    ("2011-07-29", &SINVAL, "flag"),
    ("2011-08-04", &FAST_PATH_VXID, "on"),
    ("2011-11-25", &PGXACT, "on"),
    ("2011-11-25", &PGPROC_BYTES, "736"),
    ("2013-08-29", &SPIN_READ_FIRST, "on"),
    ("2014-10-02", &BUFFER_MAPPING_PARTITIONS, "128"),
    ("2014-12-25", &LWLOCK, "atomic"),
    // Counted in 9.2dev and gone in 9.6. The day between is not known.
    ("2015-03-25", &HEAP_RELOCK, "off"),
    ("2015-12-15", &LWLOCK_STRIDE, "128"),
    ("2015-12-15", &CONTENT_LOCK_IN_DESCRIPTOR, "on"),
    ("2016-01-29", &BACKEND_LOCK_IN_PGPROC, "on"),
    ("2016-01-29", &PGPROC_BYTES, "824"),
    ("2016-03-23", &HASH_FREE_LISTS, "32"),
    ("2016-04-05", &ALIGNED_ALLOCATIONS, "on"),
    ("2016-04-11", &ATOMIC_PIN, "on"),
    ("2016-04-11", &LWLOCK, "atomic-guard"),
    ("2022-11-20", &DEQUEUE_BY_FLAG, "on"),
    ("2024-09-21", &FAST_PATH_GROUPS, "on"),
];

impl Settings {
    /// The settings of a release, or of the development tree at the end of a day: `2016-03-01`.
    pub fn of_release(name: &str) -> Option<Settings> {
        let named =
            RELEASES.iter().find(|release| release.name == name).map(|release| release.date);
        let modelled = RELEASES[0].date..=RELEASES[RELEASES.len() - 1].date;
        let date = named.or((is_date(name) && modelled.contains(&name)).then_some(name))?;
        let mut settings = Settings::default();
        for (_, setting, value) in HISTORY.iter().filter(|change| change.0 <= date) {
            settings.set(setting, value).expect("history holds valid values");
        }
        Some(settings)
    }
}

fn is_date(text: &str) -> bool {
    let within = |digits: &str, max: u8| {
        digits.len() == 2 && digits.parse().is_ok_and(|n: u8| (1..=max).contains(&n))
    };
    matches!(text.split('-').collect::<Vec<_>>()[..],
        [year, month, day] if year.len() == 4 && year.parse::<u16>().is_ok() && within(month, 12) && within(day, 31))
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
    fn a_day_names_the_tree_at_its_end() {
        assert!(!Settings::of_release("2011-11-24").unwrap().on(&PGXACT));
        assert!(Settings::of_release("2011-11-25").unwrap().on(&PGXACT));
        for wrong in ["2011-13-01", "2011-11", "1999-01-01", "2999-01-01", "9.7"] {
            assert_eq!(Settings::of_release(wrong), None);
        }
    }
}
