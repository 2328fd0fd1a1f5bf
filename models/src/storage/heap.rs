//! The row versions of one heap page, with their hint bits.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::base::ids::{NO_XID, Xid};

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

pub(crate) struct Version {
    pub row: u64,
    pub xmin: Cell<Stamp>,
    pub xmax: Cell<Stamp>,
    /// How many updates of this run lie behind it, which lets the checker see a lost one.
    pub updates: u64,
}

/// Only rows that have been touched are listed. The others are frozen.
#[derive(Default)]
pub(crate) struct HeapPage {
    /// Oldest first.
    versions: RefCell<Vec<Rc<Version>>>,
    /// Its past has been made up.
    pub is_aged: Cell<bool>,
    /// The oldest xid that may have left a dead version, and how many there may be.
    pub prune_xid: Cell<Xid>,
    pub replaced: Cell<u64>,
    pub newest_xid: Cell<Xid>,
    pub all_visible: Cell<bool>,
}

impl HeapPage {
    pub fn forget(&self) {
        self.versions.borrow_mut().clear();
        self.is_aged.set(false);
        self.all_visible.set(false);
        [&self.prune_xid, &self.replaced, &self.newest_xid].iter().for_each(|cell| cell.set(0));
    }

    /// The versions of one row, or of all.
    pub fn versions(&self, row: Option<u64>) -> Vec<Rc<Version>> {
        let versions = self.versions.borrow();
        versions
            .iter()
            .filter(|version| row.is_none_or(|row| version.row == row))
            .cloned()
            .collect()
    }

    pub fn lists(&self, row: u64) -> bool {
        self.versions.borrow().iter().any(|version| version.row == row)
    }

    pub fn add(&self, row: u64, xmin: Stamp, updates: u64) -> Rc<Version> {
        let version =
            Rc::new(Version { row, xmin: Cell::new(xmin), xmax: Cell::new(Stamp::NONE), updates });
        self.versions.borrow_mut().push(version.clone());
        self.newest_xid.set(self.newest_xid.get().max(xmin.xid));
        version
    }

    /// Marks `old` as replaced by `xid`, and adds its successor.
    pub fn replace(&self, old: &Version, xid: Xid, updates: u64) {
        old.xmax.set(Stamp::of(xid));
        self.add(old.row, Stamp::of(xid), updates);
        self.replaced.set(self.replaced.get() + 1);
        if self.prune_xid.get() == NO_XID || xid < self.prune_xid.get() {
            self.prune_xid.set(xid);
        }
    }

    /// Sets the hint wherever the page names this xid.
    pub fn hint(&self, xid: Xid, hint: Hint) {
        for version in self.versions.borrow().iter() {
            for stamp in
                [&version.xmin, &version.xmax].into_iter().filter(|stamp| stamp.get().xid == xid)
            {
                stamp.set(Stamp { xid, hint });
            }
        }
    }

    /// What the committed updater of `old` put in its place.
    pub fn successor(&self, old: &Version) -> Option<Rc<Version>> {
        let versions = self.versions.borrow();
        let follows = |new: &&Rc<Version>| {
            new.row == old.row
                && new.xmin.get().xid == old.xmax.get().xid
                && new.updates == old.updates + 1
        };
        versions.iter().find(follows).cloned()
    }

    /// Removes the versions that the hints show to be dead to every snapshot from `horizon` on.
    pub fn remove_dead(&self, horizon: Xid) {
        let mut versions = self.versions.borrow_mut();
        versions.retain(|version| {
            let xmax = version.xmax.get();
            version.xmin.get().hint != Hint::Aborted
                && !(xmax.hint == Hint::Committed && xmax.xid < horizon)
        });
        let replacers = versions
            .iter()
            .map(|version| version.xmax.get())
            .filter(|xmax| xmax.hint != Hint::Aborted);
        self.replaced.set(replacers.clone().count() as u64);
        self.prune_xid.set(replacers.map(|xmax| xmax.xid).min().unwrap_or(NO_XID));
    }
}
