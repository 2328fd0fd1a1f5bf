//! A standby's replay of changes to pages.

use super::picking::Place;
use super::state::Accessor;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{PageId, Xid};
use crate::storage::buffers::Buffer;
use crate::storage::heap::{Hint, Version};

/// Only versions whose updates were rolled back can lie after the one that is replaced.
const SEARCHED_MAX: usize = 64;

impl Accessor<'_> {
    pub async fn redo_page(&self, page: PageId) {
        self.finish_redo(self.pin_exclusively(page).await).await;
    }

    /// Each server makes up a page's past for itself, so the version may not be found by its count.
    pub async fn redo_update(&mut self, table: usize, row: u64, xid: Xid, updates: u64) {
        let buffer = self.pin_exclusively(self.table(table).heap_page(row)).await;
        self.age(Place { table, row, is_hot: false, follows_last: false }, &buffer);
        let heap = buffer.heap();
        let by_count =
            heap.latest(row, SEARCHED_MAX, |version| version.updates == updates).into_iter().next();
        if let Some(old) = by_count.or_else(|| heap.newest(row)) {
            heap.replace(&old, xid, updates + 1);
        }
        self.finish_redo(buffer).await;
    }

    /// The standby's own snapshots are taken to hold the horizon back, as under `hot_standby_feedback`.
    pub async fn redo_prune(&mut self, page: PageId, horizon: Xid) {
        let buffer = self.pin_exclusively(page).await;
        let horizon = horizon.min(self.database.proc_array.peek_horizon(self.me.computer()));
        for version in buffer.heap().versions(Version::is_unhinted).1 {
            for stamp in [&version.xmin, &version.xmax] {
                if stamp.get().hint == Hint::Unknown && stamp.get().xid < horizon {
                    self.ask_clog(&buffer, stamp.get().xid).await;
                }
            }
        }
        buffer.heap().remove_dead(horizon);
        self.me.compute(self.options.prune_ns);
        self.finish_redo(buffer).await;
    }

    async fn finish_redo(&self, buffer: Buffer) {
        self.me.compute(self.options.row_change_ns);
        self.database.buffers.change(self.me, &buffer).await;
        buffer.content.release(self.me, Exclusive).await;
        self.database.buffers.release(self.me, buffer).await;
    }
}
