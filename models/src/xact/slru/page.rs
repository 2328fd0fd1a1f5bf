//! What an SLRU's pages hold, in a buffer and on disk. Only pages changed during the run take memory.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::SlruKind;
use crate::base::ids::{Lsn, Xid};

const XIDS_PER_LSN_GROUP: u64 = 32;
/// Xids further back count as from before the run, so that memory stays bounded.
const XIDS_KEPT: u64 = 1 << 22;

#[derive(Clone, Default)]
pub(super) struct Page {
    /// Packed, with 0 where nothing was set. Shared with the file until one of them changes.
    entries: Rc<Vec<u64>>,
    /// The latest asynchronous commit in each group of xids. It is not written to disk.
    group_lsns: FxHashMap<u64, Lsn>,
}

impl Page {
    pub fn highest_lsn(&self) -> Lsn {
        self.group_lsns.values().copied().max().unwrap_or_default()
    }
}

pub(super) struct Files {
    written: FxHashMap<u64, Rc<Vec<u64>>>,
    aged_below: Xid,
    aged_value: u64,
    entries_per_page: u64,
    entry_bits: u64,
}

impl Files {
    pub fn new(aged_below: Xid, kind: &SlruKind) -> Files {
        let SlruKind { aged_value, entries_per_page, entry_bits, .. } = *kind;
        Files {
            written: FxHashMap::default(),
            aged_below,
            aged_value,
            entries_per_page,
            entry_bits,
        }
    }

    pub fn read(&self, number: u64) -> Page {
        Page { entries: self.written.get(&number).cloned().unwrap_or_default(), ..Page::default() }
    }

    pub fn write(&mut self, number: u64, page: &Page) {
        self.written.insert(number, page.entries.clone());
    }

    pub fn forget_old_pages(&mut self, newest: u64) {
        if let Some(oldest_kept) = newest.checked_sub(XIDS_KEPT / self.entries_per_page) {
            self.aged_below = self.aged_below.max(oldest_kept * self.entries_per_page);
            self.written.retain(|&number, _| number >= oldest_kept);
        }
    }

    /// An xid's entry on its page, and its group's LSN.
    pub fn entry(&self, page: &Page, xid: Xid) -> (u64, Lsn) {
        let unset = if xid < self.aged_below { self.aged_value } else { 0 };
        let lsn = page.group_lsns.get(&(xid / XIDS_PER_LSN_GROUP)).copied().unwrap_or_default();
        let (word, shift, mask) = self.place_of(xid);
        let value = page.entries.get(word).map_or(0, |bits| bits >> shift & mask);
        (if value == 0 { unset } else { value }, lsn)
    }

    pub fn set(&self, page: &mut Page, xid: Xid, value: u64, lsn: Lsn) {
        let (entries, (word, shift, mask)) = (Rc::make_mut(&mut page.entries), self.place_of(xid));
        entries.resize((self.entries_per_page * self.entry_bits).div_ceil(64) as usize, 0);
        entries[word] = entries[word] & !(mask << shift) | value << shift;
        if lsn != 0 {
            let group_lsn = page.group_lsns.entry(xid / XIDS_PER_LSN_GROUP).or_default();
            *group_lsn = lsn.max(*group_lsn);
        }
    }

    fn place_of(&self, xid: Xid) -> (usize, u64, u64) {
        let bit = xid % self.entries_per_page * self.entry_bits;
        ((bit / 64) as usize, bit % 64, u64::MAX >> (64 - self.entry_bits))
    }
}
