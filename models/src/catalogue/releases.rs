//! PostgreSQL's history as dated changes of settings. A release is the tree of its feature freeze,
//! with what its minor releases have gained since.

use super::mechanisms;
use crate::base::counted;
use crate::base::settings::Settings;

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
    release("9.0", "2010-07-01", "standbys"),
    release("9.1", "2011-06-01", "serializable snapshot isolation"),
    release("9.2dev", "2011-10-10", "the tree of October 2011: fast-path locks, no PGXACT yet"),
    release("9.2", "2012-06-01", "fast-path locks, PGXACT, group flush, 32 CLOG buffers"),
    release("9.3", "2013-06-01", "key-share locks, MultiXactGenLock at a first update"),
    release("9.4", "2014-06-01", "spinners read first, 8 WAL insertion locks"),
    release("9.5", "2015-06-01", "atomic LWLocks, 128 buffer mapping partitions"),
    release(
        "9.6",
        "2016-08-01",
        "group xid clearing, padded LWLocks, atomic pins, 128 CLOG buffers, bulk extension",
    ),
    release("10", "2017-08-01", "commits take SyncRepLock"),
    release("11", "2018-06-01", "group CLOG update, the rightmost leaf cached"),
    release(
        "12",
        "2019-06-01",
        "index locks kept, pruned partitions not locked; since 12.18, quick exits from LWLock queues",
    ),
    release("13", "2020-06-01", "no change"),
    release(
        "14",
        "2021-06-01",
        "dense xid arrays, snapshot reuse, no SyncRepLock without a standby",
    ),
    release("15", "2022-06-01", "no change"),
    release("16", "2023-06-01", "buffers found before the extension lock"),
    release("17", "2024-06-01", "SLRU banks, larger MultiXact caches"),
    release(
        "18",
        "2025-06-01",
        "more fast-path slots, no second visit to the lock table after a wait",
    ),
];

/// Earlier releases take the costs of this one.
pub const OLDEST_COUNTED: &str = counted::RELEASES[0];

/// The newest tree.
pub static MASTER: Release = release("master", "2026-12-01", "the newest tree: no change");

/// No build of these has been counted or compared with the model, so nothing defaults to them.
pub static NEWER_TREES: [Release; 2] = [
    release(
        "19",
        "2026-06-01",
        "no free list of buffers, the content lock in the state word, NOTIFY by channel, a fast path for foreign keys",
    ),
    MASTER,
];

impl Settings {
    /// The settings of a release, or of the development tree at the end of a day: `2016-03-01`.
    /// Its costs are those of the first counted release that is as late, or else of the last.
    pub fn of_release(name: &str) -> Option<Settings> {
        let (named, date) = (day_of_named(name), day_of(name)?);
        let mut settings = Settings::default();
        let is_as_late = |release: &&str| day_of_named(release) >= Some(date);
        let nearest = counted::RELEASES.iter().position(is_as_late);
        settings.take_counts_of(nearest.unwrap_or(counted::RELEASES.len() - 1));
        let mechanisms = mechanisms();
        let committed = mechanisms.iter().flat_map(|m| m.history).filter(|change| change.0 <= date);
        let back_patched = mechanisms
            .iter()
            .flat_map(|m| m.back_patches)
            .filter(|change| day_of_named(change.0) <= named);
        for (_, setting, value) in committed.chain(back_patched) {
            settings.set(setting, value).expect("history holds valid values");
        }
        Some(settings)
    }
}

fn day_of_named(name: &str) -> Option<&'static str> {
    RELEASES.iter().chain(&NEWER_TREES).find(|it| it.name == name).map(|it| it.date)
}

/// The day of a release's tree, or a day itself if the model knows the tree of that time.
pub fn day_of(name: &str) -> Option<&str> {
    let modelled = RELEASES[0].date..=MASTER.date;
    day_of_named(name).or((is_date(name) && modelled.contains(&name)).then_some(name))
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
    use crate::sync::lwlock::DEQUEUE_BY_FLAG;
    use crate::xact::proc_array::PGXACT;

    #[test]
    fn history_is_in_order_and_every_value_is_valid() {
        assert!(RELEASES.is_sorted_by_key(|release| release.date));
        for mechanism in mechanisms() {
            assert!(mechanism.history.is_sorted_by_key(|change| change.0));
            for (date, setting, value) in mechanism.history {
                assert!(is_date(date));
                assert!(
                    mechanism.settings.iter().any(|own| own.key == setting.key),
                    "{}",
                    setting.key
                );
                assert_eq!(Settings::default().set(setting, value), Ok(()), "{}", setting.key);
            }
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
