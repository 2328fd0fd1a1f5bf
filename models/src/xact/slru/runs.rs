//! Runs of neighbouring entries, which take one hold of the lock for each page.

use std::ops::Range;

use super::{Slru, State};
use crate::base::ids::Mode;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::process::Process;

impl Slru {
    fn by_page(&self, entries: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let size = self.kind.entries_per_page;
        let pages = entries.start / size..entries.end.div_ceil(size);
        let parts = pages
            .map(move |page| entries.start.max(page * size)..entries.end.min((page + 1) * size));
        parts.filter(|part| !part.is_empty())
    }

    /// With `Shared`, only a miss takes the lock exclusively.
    pub async fn read_run(&self, me: &Process, entries: Range<u64>, wished: Mode) -> Vec<u64> {
        let mut values = Vec::new();
        for part in self.by_page(entries) {
            let (page, lock) = (self.page_of(part.start), self.lock_of(part.start));
            lock.acquire(me, wished).await;
            self.begin_hold(me);
            let hit = if wished == Shared { self.search(me, page).await } else { None };
            let (slot, mode) = match hit.filter(|slot| slot.state.get() != State::Reading) {
                Some(slot) => (slot, Shared),
                None => {
                    if wished == Shared {
                        lock.release(me, Shared).await;
                        lock.acquire(me, Exclusive).await;
                    }
                    (self.load(me, page, true).await, Exclusive)
                }
            };
            for entry in part.clone().step_by(self.kind.entries_per_line as usize) {
                me.load(self.line_of(slot, entry)).await;
            }
            values
                .extend(part.map(|entry| self.files.borrow().entry(&slot.page.borrow(), entry).0));
            lock.release(me, mode).await;
        }
        values
    }

    pub async fn write_run(&self, me: &Process, first: u64, values: &[u64]) {
        for part in self.by_page(first..first + values.len() as u64) {
            let lock = self.lock_of(part.start);
            lock.acquire(me, Exclusive).await;
            self.begin_hold(me);
            let slot = self.load(me, self.page_of(part.start), true).await;
            for entry in part.clone().step_by(self.kind.entries_per_line as usize) {
                me.modify(self.line_of(slot, entry)).await;
            }
            for entry in part {
                let value = values[(entry - first) as usize];
                self.files.borrow().set(&mut slot.page.borrow_mut(), entry, value, 0);
            }
            me.store(slot.dirty_flag, 1).await;
            slot.dirty.set(true);
            lock.release(me, Exclusive).await;
        }
    }

    /// Makes the pages that start within the run. Returns how many those are.
    pub async fn extend_over(&self, me: &Process, entries: Range<u64>) -> u64 {
        let mut pages = 0;
        for part in self.by_page(entries).filter(|part| self.starts_page(part.start)) {
            self.extend(me, part.start).await;
            pages += 1;
        }
        pages
    }
}
