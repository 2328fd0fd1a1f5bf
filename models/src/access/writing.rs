//! `heap_update` and `heap_delete`.

use std::rc::Rc;

use super::extending::FREE_SPACE_MAP_LEVELS;
use super::picking::Place;
use super::row_locks::LOCK_RECORD_BYTES;
use super::state::{Accessor, Failure, RowEvent};
use crate::base::ids::LockMode::RowExclusive;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{PageId, RowMode, Xid};
use crate::locks::lock_manager::Tag;
use crate::locks::ssi::Target;
use crate::storage::buffers::Descriptor;
use crate::storage::heap::{Lockers, Version};
use crate::wal::stream::Redo;
use crate::xact::multixact::Member;

/// An update that stays on its page logs only what has changed.
pub(super) const UPDATE_RECORD_BYTES: u64 = 74;
pub(super) const DELETE_RECORD_BYTES: u64 = 54;
const VISIBILITY_MAP: u64 = 0;

impl Accessor<'_> {
    /// The executor locks every index. Returns those that it will let go of again: all that it did
    /// not have before, apart from one that it `searches`.
    pub async fn open_indexes(&mut self, place: Place, searches: bool) -> Vec<u32> {
        let kept =
            self.index_for_finding(place).filter(|_| searches && self.options.index_locks_kept);
        let mut opened = Vec::new();
        for index in self.table(place.table).indexes_of(place.row) {
            if self.lock_relation(index, RowExclusive).await && kept != Some(index) {
                opened.push(index);
            }
        }
        opened
    }

    pub async fn close_indexes(&mut self, opened: Vec<u32>) {
        for index in opened {
            let lock_manager = &self.database.lock_manager;
            lock_manager
                .release(self.me, &mut self.locks, Tag::Relation(index), RowExclusive)
                .await;
        }
    }

    /// A table keeps its size, so a deleted row is taken to come back at once.
    pub async fn update_or_delete(&mut self, place: Place, deletes: bool) -> Result<(), Failure> {
        let (me, database, table) = (self.me, self.database, self.table(place.table));
        let moves = self.current.draws.uniform() < database.workload.tables[place.table].moves;
        let (scan_pin, found) = self.fetch(place).await;
        let (mode, record_bytes) = match deletes {
            true => (RowMode::Update, DELETE_RECORD_BYTES),
            false => {
                (RowMode::NoKeyUpdate, UPDATE_RECORD_BYTES + u64::from(moves) * table.row_bytes())
            }
        };
        let version = found.expect("an updated table has versions");
        let outcome = self.replace(place, version, mode, record_bytes).await;
        database.buffers.release(me, scan_pin).await;
        outcome?;
        let growth = &database.growth[place.table];
        growth.count(|changes| if deletes { &mut changes.deletes } else { &mut changes.updates });
        if deletes {
            growth.dead_rows.set(growth.dead_rows.get() + 1);
            return Ok(());
        }
        if moves {
            // The new version's page is found through the free space map. The row itself stays put.
            let pages = FREE_SPACE_MAP_LEVELS.map(|level| table.map_page(level, place.row));
            for page in pages.chain([table.heap_page(place.row); 2]) {
                Box::pin(self.touch(page, Exclusive)).await;
            }
        }
        if moves || !self.options.hot_updates {
            let moves = database.workload.tables[place.table].moves;
            let share = if self.options.hot_updates { moves } else { 1.0 };
            let updates = database.aging.traffic[place.table].updates * share;
            Box::pin(self.add_index_entries(place, updates, false)).await;
        }
        Ok(())
    }

    /// The xid that an update or a delete stamps on its row.
    pub(super) async fn xid_for_updating(&mut self) -> Xid {
        let (xid, multixacts) = (self.xid_for_writing().await, &self.database.multixacts);
        if multixacts.concern_updates() && !self.current.multis.is_member {
            multixacts.advertise_member(self.me, &mut self.current.multis).await;
        }
        xid
    }

    async fn replace(
        &mut self,
        place: Place,
        version: Rc<Version>,
        mode: RowMode,
        record_bytes: u64,
    ) -> Result<(), Failure> {
        let (me, database, table) = (self.me, self.database, self.table(place.table));
        let page = table.heap_page(place.row);
        if self.options.update_refetch {
            self.touch(page, Shared).await;
        }
        let (xid, wish) = (self.xid_for_updating().await, self.wish(mode, false));
        let buffer = self.pin_hot(page).await;
        let seen = version.updates;
        let found = self.lock_newest_version(place, &buffer, version, wish).await;
        if let Ok(Some(version)) = &found {
            self.flag_readers(place).await;
            let inherited = self.stamp_mode(place, version, Member { xid, mode: wish.mode }).await;
            me.observe(|| RowEvent::Updated((place.table, place.row), xid, version.updates));
            buffer.heap().replace(version, xid, version.updates + 1).lockers.set(inherited);
            self.clear_all_visible(place, &buffer).await;
            let image = self.note_heap_change(place);
            let redo = || Redo::Update {
                table: place.table,
                row: place.row,
                xid,
                updates: version.updates,
            };
            self.change(&buffer, record_bytes + image, redo).await;
            buffer.content.release(me, Exclusive).await;
            if version.updates != seen {
                Box::pin(self.recheck(page)).await;
            }
        }
        self.leave_row_queue().await;
        database.buffers.release(me, buffer).await;
        found?.map(drop).ok_or(Failure)
    }

    /// `EvalPlanQual`. The real update has first locked the newest version, and comes back to it.
    async fn recheck(&self, page: PageId) {
        self.change_and_release(self.pin_exclusively(page).await, LOCK_RECORD_BYTES).await;
        self.me.compute(self.options.recheck_ns);
        self.touch(page, Shared).await;
    }

    /// Records how the updater holds the version. Returns the lockers that a new version inherits.
    pub(super) async fn stamp_mode(
        &mut self,
        place: Place,
        version: &Version,
        updater: Member,
    ) -> Lockers {
        self.me.observe(|| RowEvent::Locked((place.table, place.row), updater.xid, updater.mode));
        version.update_mode.set(updater.mode);
        match version.lockers.get() {
            Lockers::None => Lockers::None,
            _ => Box::pin(self.join_as_updater(place.table, version, updater)).await,
        }
    }

    async fn clear_all_visible(&self, place: Place, buffer: &Descriptor) {
        if buffer.heap().all_visible.take() {
            let map_page = self.table(place.table).map_page(VISIBILITY_MAP, place.row);
            Box::pin(self.touch(map_page, Exclusive)).await;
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
}
