//! Finding a page for a new row, and adding pages to a relation.

use super::growth_options::Extension;
use super::state::Accessor;
use crate::base::bugs::Bug;
use crate::base::ids::LockMode::Exclusive as ExclusiveLock;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::PageId;
use crate::locks::lock_manager::{Grant, Tag};

/// Added pages lie beyond any that a relation starts with, and emptied ones are taken to lie there too.
const FIRST_NEW_BLOCK: u64 = 1 << 55;
const FIRST_EMPTIED_BLOCK: u64 = 1 << 54;
pub(super) const FREE_SPACE_MAP_LEVELS: std::ops::RangeInclusive<u64> = 1..=3;
const BULK_PAGES_EACH: u64 = 20;
const BULK_PAGES_MAX: u64 = 512;
const PREPARED_PAGES_MAX: u64 = 64;
/// More pages than this are not written but allocated, at the cost of so many.
const WRITTEN_PAGES_MAX: u64 = 8;

/// For the checker: a relation's size in added pages, before and after.
pub(crate) struct Extended(pub u32, pub std::ops::Range<u64>);

impl Accessor<'_> {
    /// `RelationGetBufferForTuple`: each backend fills a page of its own.
    pub(super) async fn page_for_row(&mut self, table: usize, row: u64) -> PageId {
        if self.inserters[table].rows_left == 0 {
            self.inserters[table].block = Box::pin(self.find_empty_page(table, row)).await;
            self.inserters[table].rows_left = self.table(table).rows_per_page;
        }
        self.inserters[table].rows_left -= 1;
        PageId { relation: self.table(table).relation, block: self.inserters[table].block }
    }

    /// `RecordAndGetPageWithFreeSpace`.
    async fn ask_free_space_map(&self, table: usize) -> Option<u64> {
        let (layout, growth) = (self.table(table), &self.database.growth[table]);
        self.touch(layout.map_page(1, layout.rows), Exclusive).await;
        if let Some(left) = growth.emptied_pages.get().checked_sub(1) {
            growth.emptied_pages.set(left);
            return Some(FIRST_EMPTIED_BLOCK + left);
        }
        let spare = growth.spare_pages.borrow_mut().pop_front();
        if spare.is_none() {
            self.touch(layout.map_page(*FREE_SPACE_MAP_LEVELS.end(), 0), Shared).await;
        }
        spare
    }

    async fn find_empty_page(&mut self, table: usize, row: u64) -> u64 {
        if let Some(block) = self.ask_free_space_map(table).await {
            return block;
        }
        let relation = self.table(table).relation_of(row);
        let (me, lock_manager, tag) =
            (self.me, &self.database.lock_manager, Tag::Extension(relation));
        let spare = match self.options.growth.extension {
            Extension::OnePage => 0,
            Extension::OutsideLock => {
                lock_manager.count_requests(me, tag).await.min(PREPARED_PAGES_MAX - 1)
            }
            Extension::Bulk if me.has(Bug::ExtendWithoutLock) => 0,
            Extension::Bulk => {
                if lock_manager.try_acquire(me, &mut self.locks, tag, ExclusiveLock).await
                    != Grant::Busy
                {
                    return self.extend(table, relation, 1).await;
                }
                lock_manager.acquire(me, &mut self.locks, tag, ExclusiveLock).await;
                if let Some(block) = self.ask_free_space_map(table).await {
                    lock_manager.release(me, &mut self.locks, tag, ExclusiveLock).await;
                    return block;
                }
                (BULK_PAGES_EACH * lock_manager.count_requests(me, tag).await).min(BULK_PAGES_MAX)
            }
        };
        self.extend(table, relation, 1 + spare).await
    }

    /// Adds pages to a table or an index, and returns the first. The others go to the free space map.
    pub(super) async fn extend(&mut self, table: usize, relation: u32, pages: u64) -> u64 {
        let (me, database, costs) = (self.me, self.database, &self.options.growth);
        let (growth, tag) = (&database.growth[table], Tag::Extension(relation));
        let prepares = costs.extension == Extension::OutsideLock;
        let find_buffers = async || {
            for block in 0..pages {
                database.buffers.take_victim(me, PageId { relation, block }).await;
            }
        };
        if prepares {
            find_buffers().await;
        }
        if !me.has(Bug::ExtendWithoutLock) {
            database.lock_manager.acquire(me, &mut self.locks, tag, ExclusiveLock).await;
        }
        let size = *growth.added_pages.borrow_mut().entry(relation).or_default();
        if !prepares {
            find_buffers().await;
        }
        let written = if prepares { pages.min(WRITTEN_PAGES_MAX) } else { pages };
        me.compute_in_kernel(costs.extending, written as f64 * costs.extend_ns);
        me.turn().await;
        database.checkpoints.note_new_pages(me, pages);
        growth.added_pages.borrow_mut().insert(relation, size + pages);
        me.observe(|| Extended(relation, size..size + pages));
        let first = FIRST_NEW_BLOCK + (u64::from(relation) << 28) + size;
        growth.spare_pages.borrow_mut().extend(first + 1..first + pages);
        database.lock_manager.release(me, &mut self.locks, tag, ExclusiveLock).await;
        for level in FREE_SPACE_MAP_LEVELS.filter(|_| pages > 1) {
            self.touch(self.table(table).map_page(level, self.table(table).rows), Exclusive).await;
        }
        first
    }
}
