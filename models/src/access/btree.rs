//! Searching an index.

use super::picking::Place;
use super::state::Accessor;
use crate::base::ids::Mode;
use crate::base::ids::Mode::Shared;
use crate::locks::ssi::Target;
use crate::storage::buffers::Buffer;
use crate::storage::buffers::pins::{look_at_header, unlock_and_release};
use crate::workload::Rows;

impl Accessor<'_> {
    pub fn index_for_finding(&self, place: Place) -> Option<u32> {
        let table = self.table(place.table);
        table.indexes_of(place.row).next().filter(|_| !table.scanned)
    }

    pub(super) async fn search_index(&mut self, place: Place) {
        if let Some(index) = self.index_for_finding(place) {
            let leaf = self.descend(index, place, Shared).await;
            if self.options.heap_relock {
                leaf.content.release(self.me, Shared).await;
                leaf.content.acquire(self.me, Shared).await;
            }
            unlock_and_release!(self.database.buffers, self.me, leaf, Shared);
        }
    }

    /// The key lies outside their ranges, so each search ends on a first or a last leaf.
    pub async fn search_other_partitions(&mut self, rows: &Rows, place: Place) {
        let table = self.table(place.table);
        for keys in table.partition_ranges().filter(|_| rows.all_partitions) {
            if !keys.contains(&place.row) {
                let row = place.row.clamp(keys.start, keys.end - 1);
                self.search_index(Place { row, is_hot: true, ..place }).await;
            }
        }
    }

    /// `_bt_search`: one page at a time, so every look-up makes a full visit to the root.
    /// Returns the leaf, pinned and locked.
    pub(super) async fn descend(&mut self, index: u32, place: Place, leaf_mode: Mode) -> Buffer {
        let (me, buffers, table) = (self.me, &self.database.buffers, self.table(place.table));
        let mut path = table.index_path(index, place.row).peekable();
        loop {
            let page = path.next().expect("an index has a leaf");
            let is_leaf = path.peek().is_none();
            let buffer =
                self.pin_page_of(Place { is_hot: place.is_hot || !is_leaf, ..place }, page).await;
            buffer.content.acquire(me, if is_leaf { leaf_mode } else { Shared }).await;
            me.compute(self.options.index_page_ns);
            look_at_header!(me, buffer);
            if is_leaf {
                if leaf_mode == Shared {
                    self.lock_predicate(Target::Page(page)).await;
                }
                return buffer;
            }
            unlock_and_release!(buffers, me, buffer, Shared);
        }
    }

    pub(super) async fn lock_predicate(&mut self, target: Target) {
        if let Some(serializable) = &mut self.current.serializable {
            Box::pin(self.database.ssi.lock(self.me, serializable, target)).await;
        }
    }
}
