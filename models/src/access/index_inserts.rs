//! Adding an entry to a table's indexes: at a random leaf or at the rightmost, and splitting that.

use super::picking::Place;
use super::state::Accessor;
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::PageId;
use crate::storage::buffers::{Buffer, Descriptor};
use crate::wal::stream::Redo;

const INDEX_RECORD_BYTES: u64 = 64;
/// The record of a split holds the entries that move: half of them, or at the right edge a tenth.
const EVEN_SPLIT_RECORD_BYTES: u64 = 3400;
const RIGHTMOST_SPLIT_RECORD_BYTES: u64 = 720;
const CACHING_LEVELS_MIN: usize = 3;

/// For the checker: an ascending key has gone to one leaf, when the other was the rightmost.
pub(crate) struct Appended {
    pub leaf: PageId,
    pub rightmost: PageId,
}

impl Accessor<'_> {
    /// Each index gets so many `changes` a transaction. `grows` says that the entries are more than dead ones make room for.
    pub(super) async fn add_index_entries(&mut self, place: Place, changes: f64, grows: bool) {
        let table = self.table(place.table);
        for index in table.indexes_of(place.row) {
            let leaf = self.descend(index, place, Exclusive).await;
            let page = PageId { relation: index, block: place.row };
            if grows && self.current.draws.here(index.into()).below(table.keys_per_leaf) == 0 {
                Box::pin(self.split(place, index, &leaf, EVEN_SPLIT_RECORD_BYTES)).await;
            }
            let visits = self.database.aging.traffic[place.table].leaf_visits;
            let image = match place.is_hot {
                true => 0,
                false => self.note_change(place, page, table.leaf_pages(), visits, changes),
            };
            self.change_and_release(leaf, INDEX_RECORD_BYTES + image).await;
        }
    }

    pub(super) async fn append_index_entries(&mut self, place: Place) {
        let (me, table) = (self.me, self.table(place.table));
        let counts = &self.database.growth[place.table].index_entries;
        for (index, entries) in table.indexes_of(place.row).zip(counts) {
            let edge = || Place { row: entries.get(), is_hot: true, ..place };
            let rightmost =
                || table.index_path(index, entries.get()).last().expect("an index has a leaf");
            let mut leaf = match self.try_last_leaf(place.table, rightmost()).await {
                Some(leaf) => leaf,
                None => self.descend(index, edge(), Exclusive).await,
            };
            while leaf.page() != rightmost() && !me.has(Bug::InsertMissesSplit) {
                leaf.content.release(me, Exclusive).await;
                self.database.buffers.release(me, leaf).await;
                leaf = self.pin_exclusively(rightmost()).await;
            }
            me.observe(|| Appended { leaf: leaf.page(), rightmost: rightmost() });
            if (entries.get() + 1).is_multiple_of(table.keys_per_leaf) {
                self.split(edge(), index, &leaf, RIGHTMOST_SPLIT_RECORD_BYTES).await;
            }
            entries.set(entries.get() + 1);
            self.inserters[place.table].last_leaf = Some(leaf.page().block);
            self.change_and_release(leaf, INDEX_RECORD_BYTES).await;
        }
    }

    /// The short cut past the descent, which any rival for the leaf spoils.
    async fn try_last_leaf(&self, table: usize, rightmost: PageId) -> Option<Buffer> {
        let is_deep = self.table(table).index_levels() >= CACHING_LEVELS_MIN;
        let is_known = self.inserters[table].last_leaf == Some(rightmost.block);
        if !(self.options.growth.caches_rightmost_leaf && is_deep && is_known) {
            return None;
        }
        let leaf = self.pin_hot(rightmost).await;
        if leaf.content.try_acquire(self.me).await {
            return Some(leaf);
        }
        self.database.buffers.release(self.me, leaf).await;
        None
    }

    /// `_bt_split` and `_bt_insert_parent`, with the leaf locked throughout.
    async fn split(&mut self, place: Place, index: u32, leaf: &Descriptor, record_bytes: u64) {
        self.extend(place.table, index, 1).await;
        self.me.compute(self.options.growth.split_ns);
        self.log(leaf.page(), record_bytes, || Redo::Page(leaf.page())).await;
        let table = self.table(place.table);
        let above = table.index_levels().checked_sub(2);
        if let Some(parent) = above.and_then(|level| table.index_path(index, place.row).nth(level))
        {
            self.change_and_release(self.pin_exclusively(parent).await, INDEX_RECORD_BYTES).await;
        }
    }
}
