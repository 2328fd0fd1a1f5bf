//! The row versions of one heap page, with their hint bits.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;

use crate::base::ids::{NO_XID, RowMode, Xid};
use crate::xact::multixact::Member;

/// What is known of an xid's fate without asking CLOG.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Unknown,
    Committed,
    Aborted,
}

/// A version's xmin or xmax.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub xid: Xid,
    pub hint: Hint,
}

impl Stamp {
    /// The xmin of a row that everyone can see, and the xmax of one that nobody has replaced.
    pub const FROZEN: Stamp = Stamp { xid: NO_XID, hint: Hint::Committed };
    pub const NONE: Stamp = Stamp { xid: NO_XID, hint: Hint::Aborted };

    pub fn of(xid: Xid) -> Stamp {
        Stamp { xid, hint: Hint::Unknown }
    }
}

/// Who has locked a version. PostgreSQL keeps this in xmax too. A lock ends with its xid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lockers {
    None,
    One(Member),
    /// A MultiXact. If the updater is in it, every reader has to look its members up.
    Many {
        id: u64,
        has_updater: bool,
    },
}

pub(crate) struct Version {
    pub row: u64,
    pub xmin: Cell<Stamp>,
    pub xmax: Cell<Stamp>,
    /// The lock that `xmax` stands for.
    pub update_mode: Cell<RowMode>,
    pub lockers: Cell<Lockers>,
    /// How many updates of this run lie behind it, which lets the checker see a lost one.
    pub updates: u64,
    /// Its place among all that the page has had.
    serial: u64,
}

/// `MaxHeapTuplesPerPage`, with 8 kB pages.
const VERSIONS_PER_PAGE_MAX: u64 = 291;

/// Only rows that have been touched are listed. The others are frozen.
///
/// A hot page can have thousands of versions, so only pruning and a sequential scan visit them all.
#[derive(Default)]
pub(crate) struct HeapPage {
    /// Each row's versions, oldest first.
    chains: RefCell<Vec<(u64, Vec<Rc<Version>>)>>,
    /// Every version with a hint that is still unknown.
    unhinted: RefCell<Vec<Rc<Version>>>,
    added: Cell<u64>,
    /// Its past has been made up.
    pub is_aged: Cell<bool>,
    /// The oldest xid that may have left a dead version, and how many there may be.
    pub prune_xid: Cell<Xid>,
    pub replaced: Cell<u64>,
    left_by_pruning: Cell<u64>,
    pub newest_xid: Cell<Xid>,
    pub all_visible: Cell<bool>,
}

impl HeapPage {
    pub fn forget(&self) {
        self.chains.borrow_mut().clear();
        self.unhinted.borrow_mut().clear();
        self.is_aged.set(false);
        self.all_visible.set(false);
        for count in [&self.prune_xid, &self.replaced, &self.left_by_pruning, &self.newest_xid] {
            count.set(0);
        }
    }

    /// How many versions all rows have, and those that `matter`, oldest first.
    pub fn versions(&self, matter: impl Fn(&Version) -> bool) -> (usize, Vec<Rc<Version>>) {
        let chains = self.chains.borrow();
        let all = chains.iter().flat_map(|(_, chain)| chain);
        let mut chosen: Vec<Rc<Version>> = all.filter(|version| matter(version)).cloned().collect();
        chosen.sort_by_key(|version| version.serial);
        (chains.iter().map(|(_, chain)| chain.len()).sum(), chosen)
    }

    /// How many versions all rows have, and those that are newer than their row's last settled one.
    pub fn versions_after(
        &self,
        is_settled: impl Fn(&Version) -> bool,
    ) -> (usize, Vec<Rc<Version>>) {
        let (mut count, mut newer) = (0, Vec::new());
        for (_, chain) in self.chains.borrow().iter() {
            let last = chain.iter().rposition(|version| is_settled(version));
            count += chain.len();
            newer.extend_from_slice(&chain[last.map_or(0, |index| index + 1)..]);
        }
        (count, newer)
    }

    fn chain(&self, row: u64) -> Ref<'_, [Rc<Version>]> {
        Ref::map(self.chains.borrow(), |chains| {
            chains.iter().find(|chain| chain.0 == row).map_or(&[][..], |chain| &chain.1)
        })
    }

    pub fn count_versions(&self, row: u64) -> usize {
        self.chain(row).len()
    }

    pub fn newest(&self, row: u64) -> Option<Rc<Version>> {
        self.chain(row).last().cloned()
    }

    /// The version of the same row that was added before this one.
    pub fn older(&self, version: &Version) -> Option<Rc<Version>> {
        let chain = self.chain(version.row);
        chain[..chain.partition_point(|other| other.serial < version.serial)].last().cloned()
    }

    /// What the committed updater of `old` put in its place.
    pub fn successor(&self, old: &Version) -> Option<Rc<Version>> {
        let chain = self.chain(old.row);
        let newer = &chain[chain.partition_point(|other| other.serial <= old.serial)..];
        let follows = |new: &&Rc<Version>| {
            new.xmin.get().xid == old.xmax.get().xid && new.updates == old.updates + 1
        };
        newer.iter().find(follows).cloned()
    }

    pub fn add(&self, row: u64, xmin: Stamp, updates: u64) -> Rc<Version> {
        let serial = self.added.replace(self.added.get() + 1);
        let version = Rc::new(Version { updates, serial, ..Version::new(row, xmin) });
        let mut chains = self.chains.borrow_mut();
        match chains.iter_mut().find(|chain| chain.0 == row) {
            Some((_, chain)) => chain.push(version.clone()),
            None => chains.push((row, vec![version.clone()])),
        }
        self.note_xid(xmin.xid);
        version
    }

    /// Keeps the page from being forgotten while this xid may run.
    pub fn note_xid(&self, xid: Xid) {
        self.newest_xid.set(self.newest_xid.get().max(xid));
    }

    /// Lets the page's hints reach a version that is listed elsewhere, as those of a queue are.
    pub fn watch(&self, version: &Rc<Version>) {
        let mut unhinted = self.unhinted.borrow_mut();
        if version.is_unhinted() && !unhinted.iter().any(|other| Rc::ptr_eq(other, version)) {
            unhinted.push(version.clone());
        }
    }

    /// A row's versions that `matter`, among its newest `count`.
    pub fn latest(
        &self,
        row: u64,
        count: usize,
        matter: impl Fn(&Version) -> bool,
    ) -> Vec<Rc<Version>> {
        self.chain(row)
            .iter()
            .rev()
            .take(count)
            .filter(|version| matter(version))
            .cloned()
            .collect()
    }

    /// Marks `old` as replaced by `xid`, and adds its successor.
    pub fn replace(&self, old: &Rc<Version>, xid: Xid, updates: u64) -> Rc<Version> {
        old.xmax.set(Stamp::of(xid));
        let new = self.add(old.row, Stamp::of(xid), updates);
        self.unhinted.borrow_mut().extend([old.clone(), new.clone()]);
        self.replaced.set(self.replaced.get() + 1);
        if self.prune_xid.get() == NO_XID || xid < self.prune_xid.get() {
            self.prune_xid.set(xid);
        }
        new
    }

    /// Sets the hint wherever the page names this xid without one.
    pub fn hint(&self, xid: Xid, hint: Hint) {
        self.unhinted.borrow_mut().retain(|version| {
            for stamp in [&version.xmin, &version.xmax] {
                if stamp.get().xid == xid {
                    stamp.set(Stamp { xid, hint });
                }
            }
            version.is_unhinted()
        });
    }

    /// Whether more versions have come since it was last pruned than any page can hold.
    pub fn has_overflowed(&self) -> bool {
        self.replaced.get() > self.left_by_pruning.get() + VERSIONS_PER_PAGE_MAX
    }

    /// Removes the versions that the hints show to be dead to every snapshot from `horizon` on.
    pub fn remove_dead(&self, horizon: Xid) {
        let lives = |version: &Rc<Version>| {
            let xmax = version.xmax.get();
            version.xmin.get().hint != Hint::Aborted
                && !(xmax.hint == Hint::Committed && xmax.xid < horizon)
        };
        let mut chains = self.chains.borrow_mut();
        chains.iter_mut().for_each(|(_, chain)| chain.retain(lives));
        self.unhinted.borrow_mut().retain(|version| lives(version) && version.is_unhinted());
        let replacers = chains
            .iter()
            .flat_map(|(_, chain)| chain)
            .map(|version| version.xmax.get())
            .filter(|xmax| xmax.hint != Hint::Aborted);
        self.replaced.set(replacers.clone().count() as u64);
        self.left_by_pruning.set(self.replaced.get());
        self.prune_xid.set(replacers.map(|xmax| xmax.xid).min().unwrap_or(NO_XID));
    }
}

impl Version {
    pub fn new(row: u64, xmin: Stamp) -> Version {
        Version {
            row,
            xmin: Cell::new(xmin),
            xmax: Cell::new(Stamp::NONE),
            update_mode: Cell::new(RowMode::NoKeyUpdate),
            lockers: Cell::new(Lockers::None),
            updates: 0,
            serial: 0,
        }
    }

    pub fn has_updater_in_multixact(&self) -> bool {
        matches!(self.lockers.get(), Lockers::Many { has_updater: true, .. })
    }

    pub fn is_unhinted(&self) -> bool {
        self.xmin.get().hint == Hint::Unknown || self.xmax.get().hint == Hint::Unknown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn updated(times: u64) -> HeapPage {
        let page = HeapPage::default();
        page.add(7, Stamp::FROZEN, 0);
        page.add(8, Stamp::FROZEN, 0);
        for update in 1..=times {
            page.replace(&page.newest(7).unwrap(), 100 + update, update);
            page.hint(100 + update, Hint::Committed);
        }
        page
    }

    #[test]
    fn a_chain_leads_both_ways_and_past_no_other_row() {
        let page = updated(3);
        let newest = page.newest(7).unwrap();
        let older = page.older(&newest).unwrap();
        assert_eq!((newest.updates, older.updates), (3, 2));
        assert!(Rc::ptr_eq(&page.successor(&older).unwrap(), &newest));
        assert!(page.older(&page.newest(8).unwrap()).is_none());
        assert_eq!(
            page.versions(|_| true).1.iter().map(|v| v.row).collect::<Vec<_>>(),
            [7, 8, 7, 7, 7]
        );
    }

    #[test]
    fn a_walk_back_stops_at_each_row_s_last_settled_version() {
        let (count, newer) = updated(5).versions_after(|version| version.xmin.get().xid <= 103);
        assert_eq!((count, newer.iter().map(|v| v.updates).collect()), (7, vec![4, 5]));
    }

    #[test]
    fn a_hint_does_not_visit_the_versions_that_have_theirs() {
        assert!(updated(1000).unhinted.borrow().is_empty());
    }

    #[test]
    fn a_page_overflows_again_only_after_another_page_of_versions() {
        assert!(!updated(291).has_overflowed());
        let page = updated(1000);
        assert!(page.has_overflowed());
        page.remove_dead(601);
        assert_eq!((page.count_versions(7), page.has_overflowed()), (501, false));
    }
}
