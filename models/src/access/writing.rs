//! `heap_update` and `heap_insert`.

use std::rc::Rc;

use super::options::Isolation;
use super::picking::Place;
use super::state::{Accessor, Failure, RowEvent};
use super::visibility::Fate;
use crate::base::bugs::Bug;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::PageId;
use crate::locks::lock_manager::LockMode::{Exclusive as ExclusiveLock, RowExclusive};
use crate::locks::lock_manager::Tag;
use crate::locks::ssi::Target;
use crate::storage::buffers::{Buffer, Descriptor};
use crate::storage::heap::Version;
use crate::workload::Rows;

const UPDATE_RECORD_BYTES: u64 = 100;
const INSERT_RECORD_BYTES: u64 = 80;
const INDEX_RECORD_BYTES: u64 = 64;
/// Added pages lie beyond any that a table starts with.
const FIRST_NEW_BLOCK: u64 = 1 << 55;
const VISIBILITY_MAP: u64 = 0;
const FREE_SPACE_MAP_LEVELS: std::ops::RangeInclusive<u64> = 1..=3;

impl Accessor<'_> {
    /// The executor locks every index, and lets go of those that it did not have before.
    pub async fn write_row(
        &mut self,
        rows: &Rows,
        place: Place,
        updates: bool,
    ) -> Result<(), Failure> {
        let me = self.me;
        self.search_other_partitions(rows, place).await;
        let kept =
            self.index_for_finding(place).filter(|_| updates && self.options.index_locks_kept);
        let mut opened = Vec::new();
        for index in self.table(place.table).indexes_of(place.row) {
            if self.lock_relation(index, RowExclusive).await && kept != Some(index) {
                opened.push(index);
            }
        }
        if updates {
            self.update(place).await?
        } else {
            Box::pin(self.insert(place)).await
        }
        for index in opened {
            self.database
                .lock_manager
                .release(me, &mut self.locks, Tag::Relation(index), RowExclusive)
                .await;
        }
        Ok(())
    }

    async fn update(&mut self, place: Place) -> Result<(), Failure> {
        let (me, database, table) = (self.me, self.database, self.table(place.table));
        let moves = self.current.draws.uniform() < database.workload.tables[place.table].moves;
        let (scan_pin, found) = self.fetch(place).await;
        let outcome = self.replace(place, found.expect("an updated table has versions")).await;
        database.buffers.release(me, scan_pin).await;
        outcome?;
        if moves {
            // The new version's page is found through the free space map. The row itself stays put.
            let pages = FREE_SPACE_MAP_LEVELS.map(|level| table.map_page(level, place.row));
            for page in pages.chain([table.heap_page(place.row); 2]) {
                Box::pin(self.touch_exclusively(page)).await;
            }
        }
        if moves || !self.options.hot_updates {
            Box::pin(self.add_index_entries(place, database.aging.traffic[place.table].updates))
                .await;
        }
        Ok(())
    }

    async fn replace(&mut self, place: Place, version: Rc<Version>) -> Result<(), Failure> {
        let (me, database, table) = (self.me, self.database, self.table(place.table));
        let page = table.heap_page(place.row);
        if self.options.update_refetch {
            let buffer = self.pin_hot(page).await;
            buffer.content.acquire(me, Shared).await;
            buffer.content.release(me, Shared).await;
            database.buffers.release(me, buffer).await;
        }
        let xid = self.xid_for_writing().await;
        if !std::mem::replace(&mut self.current.has_updated, true) {
            database.multixacts.note_first_update(me).await;
        }
        let buffer = self.pin_hot(page).await;
        let seen = version.updates;
        let outcome = self.lock_newest_version(place, &buffer, version).await;
        if let Ok(version) = &outcome {
            me.observe(|| RowEvent::Updated((place.table, place.row), xid, version.updates));
            buffer.heap().replace(version, xid, version.updates + 1);
            if buffer.heap().all_visible.take() {
                Box::pin(self.touch_exclusively(table.map_page(VISIBILITY_MAP, place.row))).await;
            }
            let changes = database.aging.traffic[place.table].updates;
            let image = if place.follows_last {
                0
            } else {
                self.image_bytes(page, table.heap_pages(), changes * table.heat(place.row))
            };
            self.change_and_unlock(&buffer, UPDATE_RECORD_BYTES + image).await;
            if version.updates != seen {
                me.compute(self.options.recheck_ns);
            }
        }
        self.leave_row_queue().await;
        database.buffers.release(me, buffer).await;
        outcome.map(drop)
    }

    /// `HeapTupleSatisfiesUpdate`, again after each wait. On success the content lock is held.
    async fn lock_newest_version(
        &mut self,
        place: Place,
        buffer: &Descriptor,
        mut version: Rc<Version>,
    ) -> Result<Rc<Version>, Failure> {
        let me = self.me;
        loop {
            buffer.content.acquire(me, Exclusive).await;
            let fate =
                self.present_fate(buffer, &version.xmax, me.has(Bug::UpdateAsksClogFirst)).await;
            if fate == Fate::Aborted {
                self.flag_readers(place).await;
                return Ok(version);
            }
            let (updater, successor) = (version.xmax.get().xid, buffer.heap().successor(&version));
            buffer.content.release(me, Exclusive).await;
            match (fate, successor) {
                (Fate::Running, _) => Box::pin(self.wait_for_row(place, &version, updater)).await?,
                (Fate::Committed, Some(successor))
                    if self.options.isolation == Isolation::ReadCommitted =>
                {
                    version = Box::pin(self.follow_updates(buffer, successor)).await?;
                }
                _ => return Err(Failure),
            }
        }
    }

    async fn flag_readers(&self, place: Place) {
        let Some(serializable) = &self.current.serializable else { return };
        let table = self.table(place.table);
        let targets = [
            Target::Tuple { table: table.relation, row: place.row },
            Target::Page(table.heap_page(place.row)),
            Target::Relation(table.relation),
        ];
        Box::pin(self.database.ssi.write(self.me, serializable, targets)).await;
    }

    /// Each backend fills a page of its own, and extends the table for the next.
    async fn insert(&mut self, place: Place) {
        let (me, database, table) = (self.me, self.database, self.table(place.table));
        self.xid_for_writing().await;
        let (mut block, rows) = self.insert_targets[place.table];
        if rows % table.rows_per_page == 0 {
            let extension = Tag::Extension(table.relation_of(place.row));
            database.lock_manager.acquire(me, &mut self.locks, extension, ExclusiveLock).await;
            block = FIRST_NEW_BLOCK + database.new_pages.replace(database.new_pages.get() + 1);
            me.compute(self.options.extend_ns);
            database.lock_manager.release(me, &mut self.locks, extension, ExclusiveLock).await;
        }
        self.insert_targets[place.table] = (block, rows + 1);
        let buffer = self.pin_hot(PageId { relation: table.relation, block }).await;
        buffer.content.acquire(me, Exclusive).await;
        self.change_and_unlock(&buffer, INSERT_RECORD_BYTES).await;
        database.buffers.release(me, buffer).await;
        self.add_index_entries(place, database.aging.traffic[place.table].inserts).await;
    }

    async fn add_index_entries(&mut self, place: Place, changes_per_transaction: f64) {
        let (me, table) = (self.me, self.table(place.table));
        for index in table.indexes_of(place.row) {
            let leaf: Buffer = self.descend(index, place, Exclusive).await;
            let page = PageId { relation: index, block: place.row };
            let image = if place.is_hot {
                0
            } else {
                self.image_bytes(
                    page,
                    table.leaf_pages(),
                    changes_per_transaction * table.heat(place.row),
                )
            };
            self.change_and_unlock(&leaf, INDEX_RECORD_BYTES + image).await;
            self.database.buffers.release(me, leaf).await;
        }
    }

    async fn change_and_unlock(&self, buffer: &Descriptor, record_bytes: u64) {
        self.me.compute(self.options.row_change_ns);
        self.database.buffers.change(self.me, buffer).await;
        self.log(record_bytes).await;
        buffer.content.release(self.me, Exclusive).await;
    }

    async fn touch_exclusively(&self, page: PageId) {
        let (me, buffer) = (self.me, self.pin_hot(page).await);
        buffer.content.acquire(me, Exclusive).await;
        self.database.buffers.change(me, &buffer).await;
        buffer.content.release(me, Exclusive).await;
        self.database.buffers.release(me, buffer).await;
    }
}
