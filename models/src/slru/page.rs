//! What an SLRU's pages hold, in a buffer and on disk. Only entries set during the run are stored.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::proc_array::Xid;
use crate::wal::Lsn;

const XIDS_PER_LSN_GROUP: u64 = 32;
/// Xids further back count as from before the run, so that memory stays bounded.
const XIDS_KEPT: u64 = 1 << 22;

#[derive(Clone, Default)]
pub(super) struct Page {
    /// Shared with the file until one of them changes.
    entries: Rc<FxHashMap<Xid, u64>>,
    /// The latest asynchronous commit in each group of xids. It is not written to disk.
    group_lsns: FxHashMap<u64, Lsn>,
}

impl Page {
    pub fn set(&mut self, xid: Xid, value: u64, lsn: Lsn) {
        Rc::make_mut(&mut self.entries).insert(xid, value);
        if lsn != 0 {
            let group_lsn = self.group_lsns.entry(xid / XIDS_PER_LSN_GROUP).or_default();
            *group_lsn = lsn.max(*group_lsn);
        }
    }

    pub fn highest_lsn(&self) -> Lsn {
        self.group_lsns.values().copied().max().unwrap_or_default()
    }
}

pub(super) struct Files {
    written: FxHashMap<u64, Rc<FxHashMap<Xid, u64>>>,
    aged_below: Xid,
    aged_value: u64,
}

impl Files {
    pub fn new(aged_below: Xid, aged_value: u64) -> Files {
        Files { written: FxHashMap::default(), aged_below, aged_value }
    }

    pub fn read(&self, number: u64) -> Page {
        Page { entries: self.written.get(&number).cloned().unwrap_or_default(), ..Page::default() }
    }

    pub fn write(&mut self, number: u64, page: &Page) {
        self.written.insert(number, page.entries.clone());
    }

    pub fn forget_old_pages(&mut self, newest: u64, entries_per_page: u64) {
        if let Some(oldest_kept) = newest.checked_sub(XIDS_KEPT / entries_per_page) {
            self.aged_below = self.aged_below.max(oldest_kept * entries_per_page);
            self.written.retain(|&number, _| number >= oldest_kept);
        }
    }

    /// An xid's entry on its page, and its group's LSN.
    pub fn entry(&self, page: &Page, xid: Xid) -> (u64, Lsn) {
        let unset = if xid < self.aged_below { self.aged_value } else { 0 };
        let lsn = page.group_lsns.get(&(xid / XIDS_PER_LSN_GROUP)).copied().unwrap_or_default();
        (page.entries.get(&xid).copied().unwrap_or(unset), lsn)
    }
}
