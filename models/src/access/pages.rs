//! A page's past, made up when the page is first needed, and the pruning of its dead versions.

use super::database::Database;
use super::picking::Place;
use super::state::Accessor;
use super::visibility::Fate;
use crate::base::bugs::Bug;
use crate::base::draws::Draws;
use crate::base::ids::Mode;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{FIRST_XID, NO_XID, PAGE_BYTES, PageId, Xid};
use crate::storage::buffers::pins::unlock_and_release;
use crate::storage::buffers::{Buffer, Descriptor, Whereabouts};
use crate::storage::heap::{HeapPage, Hint, Lockers, Stamp, Version};
use crate::wal::stream::Redo;
use crate::xact::multixact::Lists;
use crate::xact::snapshot::SnapshotEvent;

const PRUNE_RECORD_BYTES: u64 = 60;

impl Accessor<'_> {
    pub(super) fn draws_about(&self, page: PageId, purpose: u64) -> Draws {
        self.current.draws.about(page.hash_code() ^ purpose)
    }

    /// Pins a page that is always in use, or was so lately.
    pub(super) async fn pin_hot(&self, page: PageId) -> Buffer {
        self.database.buffers.read(self.me, page, Whereabouts::Buffers).await
    }

    /// Pins the heap page or the index leaf of a row.
    pub(super) fn pin_page_of(&self, place: Place, page: PageId) -> impl Future<Output = Buffer> {
        if !place.is_hot {
            let table = self.table(place.table);
            let pages = (table.heap_pages() + table.leaf_pages()) as f64 / table.heat(place.row);
            self.me.read_data(self.options.page_lines, pages * (PAGE_BYTES / 1024) as f64);
        }
        self.database.buffers.read(self.me, page, self.whereabouts(place, page))
    }

    fn whereabouts(&self, place: Place, page: PageId) -> Whereabouts {
        let (aging, table) = (&self.database.aging, self.table(place.table));
        if place.is_hot || aging.stay_in_buffers == f64::INFINITY {
            return Whereabouts::Buffers;
        }
        let interval = if page.relation == table.relation_of(place.row) {
            table.heap_pages() as f64 / aging.traffic[place.table].visits
        } else {
            table.leaf_pages() as f64 / aging.traffic[place.table].leaf_visits
        };
        let since_visit =
            self.draws_about(page, 1).exponential() * interval / table.heat(place.row);
        if since_visit < aging.stay_in_buffers {
            Whereabouts::Buffers
        } else if since_visit < aging.stay_in_memory {
            Whereabouts::KernelCache
        } else {
            Whereabouts::Disk
        }
    }

    /// Accounts for a change to a row's heap page. Returns the bytes of its image, if it needs one.
    pub(super) fn note_heap_change(&mut self, place: Place) -> u64 {
        if place.follows_last {
            return 0;
        }
        let (table, changed) = (self.table(place.table), &mut self.current.changed);
        let change = (place.table, table.heap_page(place.row));
        if changed.contains(&change) {
            return 0;
        }
        changed.retain(|earlier| earlier.0 != place.table);
        changed.push(change);
        let traffic = self.database.aging.traffic[place.table];
        self.note_change(place, change.1, table.heap_pages(), traffic.visits, traffic.changes)
    }

    /// The same for one of so many `pages`, which together get so many visits and changes a transaction.
    pub(super) fn note_change(
        &self,
        place: Place,
        page: PageId,
        pages: u64,
        visits: f64,
        changes: f64,
    ) -> u64 {
        let (database, table) = (self.database, self.table(place.table));
        let share = table.heat(place.row) / pages as f64;
        let rhythm = database.aging.rhythm(visits * share, changes * share);
        let draws = self.draws_about(page, 2);
        let image_bytes = database.checkpoints.note_change(self.me, draws, rhythm, table.is_logged);
        self.note_image(image_bytes);
        image_bytes
    }

    /// Gives the page and the row the unhinted versions that earlier updates would have left.
    pub(super) fn age(&self, place: Place, buffer: &Descriptor) {
        let Place { table: table_index, row, .. } = place;
        let (table, aging, heap) = (self.table(table_index), &self.database.aging, buffer.heap());
        let (traffic, declared) =
            (aging.traffic[table_index], &self.database.workload.tables[table_index]);
        let pruned_at_once = self.options.hot_updates && declared.spare_rows == 0;
        let mut draws = self.draws_about(table.heap_page(row), row << 2);
        // A later visit would have set the hint, so the last one must have been an update.
        let left_unhinted = draws.uniform() * traffic.visits < traffic.updates && !place.is_hot;
        // The xids after a long transaction's are in the past too, but no snapshot may assume so.
        let held_back_to = self.database.proc_array.oldest_open;
        let present = self
            .database
            .proc_array
            .held_horizon
            .map_or(self.snapshot.global_xmin, |_| self.database.first_xid);
        let mut last_updater = |among: u64| {
            let updates = traffic.updates * table.heat(row);
            let age = draws.exponential() * among as f64 / updates * aging.xids_per_transaction;
            (age < (present - FIRST_XID) as f64).then(|| present - 1 - age as Xid)
        };
        let is_new_page = !heap.is_aged.replace(true);
        if is_new_page {
            let updater = last_updater(table.heap_pages());
            heap.all_visible.set(updater.is_none());
            if let Some(xid) = updater.filter(|_| pruned_at_once && left_unhinted) {
                heap.replace(&heap.add(row, Stamp::FROZEN, 0), xid, 0);
            }
        }
        if heap.count_versions(row) == 0 {
            let updater = last_updater(table.rows);
            let unsettled = updater.filter(|&xid| held_back_to.is_some_and(|open| xid > open));
            let xmin = unsettled.map_or(Stamp::FROZEN, |xid| Stamp { xid, hint: Hint::Committed });
            let original = heap.add(row, xmin, 0);
            if let Some(xid) = updater.filter(|_| !pruned_at_once && left_unhinted) {
                heap.replace(&original, xid, 0);
            }
            self.age_lockers(place, heap, &mut draws);
        }
        if is_new_page {
            self.age_updater(place, heap, &mut draws);
        }
    }

    /// The id of a MultiXact from so many xids ago, at the run's own rate of them.
    fn aged_multixact(&self, lists: &Lists, xids_ago: f64) -> u64 {
        let xids =
            self.me.computer().peek(self.database.proc_array.next_xid) - self.database.first_xid;
        lists.aged_id(xids_ago * lists.peek_created().0 as f64 / xids.max(1) as f64)
    }

    /// As often as in the run itself, the row's last lock has left a MultiXact. Only a long
    /// transaction makes anyone look at that.
    fn age_lockers(&self, place: Place, heap: &HeapPage, draws: &mut Draws) {
        let Database { multixacts, proc_array, aging, first_xid, .. } = self.database;
        let (Some(lists), Some(open)) = (&multixacts.lists, proc_array.oldest_open) else { return };
        let (table, changes) =
            (self.table(place.table), self.database.growth[place.table].changes());
        let locks = aging.traffic[place.table].locks * table.heat(place.row);
        let xids_ago = draws.exponential() * table.rows as f64 / locks * aging.xids_per_transaction;
        let was_shared = draws.uniform() * (changes.locks as f64) < changes.shared_locks as f64;
        if let Some(version) =
            heap.newest(place.row).filter(|_| was_shared && xids_ago < (first_xid - open) as f64)
        {
            version.lockers.set(Lockers::Many {
                id: self.aged_multixact(lists, xids_ago),
                has_updater: false,
            });
        }
    }

    /// The same for the update that has left the row's dead version.
    fn age_updater(&self, place: Place, heap: &HeapPage, draws: &mut Draws) {
        let Some(lists) = &self.database.multixacts.lists else { return };
        let changes = self.database.growth[place.table].changes();
        let was_shared = draws.uniform() * (changes.updates as f64) < changes.shared_updates as f64;
        for old in heap.latest(place.row, 2, |version| was_shared && version.is_unhinted()) {
            let updater = old.xmax.get().xid;
            let id =
                self.aged_multixact(lists, self.database.first_xid.saturating_sub(updater) as f64);
            if updater != NO_XID {
                old.lockers.set(Lockers::Many { id, has_updater: true });
            }
        }
    }

    pub(super) fn is_short_of_room(&self, table: usize, buffer: &Descriptor) -> bool {
        let (heap, spare_rows) = (buffer.heap(), self.database.workload.tables[table].spare_rows);
        heap.prune_xid.get() != NO_XID && heap.replaced.get() > spare_rows
    }

    /// `heap_page_prune_opt`, for a page that is short of room: only if that takes no waiting.
    pub(super) async fn prune(&mut self, buffer: &Buffer) {
        let (me, database, heap) = (self.me, self.database, buffer.heap());
        let prune_xid = heap.prune_xid.get();

        self.refresh_horizon(prune_xid).await;
        let horizon = self.snapshot.global_xmin;
        if prune_xid >= horizon {
            return;
        }
        if !self.options.hot_updates {
            // Before HOT this was left to VACUUM, which is not modelled. It bounds the memory used.
            return heap.remove_dead(horizon);
        }
        if heap.has_overflowed() {
            // Waiters' pins can keep a hot page from ever being pruned. Its rows then move to a new
            // page and leave their dead versions behind. Here they stay, and the versions go.
            buffer.content.acquire(me, Exclusive).await;
            if !heap.has_overflowed() {
                return buffer.content.release(me, Exclusive).await;
            }
        } else if !database.buffers.try_cleanup_lock(me, buffer).await {
            return;
        }
        for version in heap.versions(Version::is_unhinted).1 {
            if version.has_updater_in_multixact() {
                Box::pin(self.lockers_of(&version)).await;
            }
            let clog_first = me.has(Bug::VacuumAsksClogFirst);
            if self.present_fate(buffer, &version.xmin, clog_first).await != Fate::Aborted
                && self.present_fate(buffer, &version.xmax, clog_first).await == Fate::Committed
                && version.xmax.get().xid < horizon
            {
                version.xmax.set(Stamp { hint: Hint::Committed, ..version.xmax.get() });
            }
        }
        heap.remove_dead(horizon);
        me.compute(self.options.prune_ns);
        database.buffers.change(me, buffer).await;
        let page = buffer.page();
        self.log(page, PRUNE_RECORD_BYTES, || Redo::Prune { page, horizon }).await;
        buffer.content.release(me, Exclusive).await;
    }

    /// `GlobalVisTestIsRemovableXid`: where snapshots read no xmins, the horizon is computed only when it may help.
    pub(super) async fn refresh_horizon(&mut self, xid: Xid) {
        let snapshot = &mut self.snapshot;
        let in_doubt = (snapshot.global_xmin..snapshot.xmin).contains(&xid);
        if self.options.asks_for_horizon && in_doubt && self.horizon_computed_at != snapshot.xmin {
            snapshot.global_xmin = self.database.searches.compute_horizon(self.me).await;
            self.horizon_computed_at = snapshot.xmin;
            self.me.observe(|| SnapshotEvent::HorizonComputed(snapshot.global_xmin));
        }
    }

    /// Changes a page that it holds exclusively.
    pub(super) async fn change(
        &self,
        buffer: &Descriptor,
        record_bytes: u64,
        redo: impl FnOnce() -> Redo,
    ) {
        self.me.compute(self.options.row_change_ns);
        self.database.buffers.change(self.me, buffer).await;
        self.log(buffer.page(), record_bytes, redo).await;
    }

    /// The same for a change that a standby's readers do not depend on, and then lets go of the page.
    pub(super) async fn change_and_release(&self, buffer: Buffer, record_bytes: u64) {
        self.change(&buffer, record_bytes, || Redo::Page(buffer.page())).await;
        unlock_and_release!(self.database.buffers, self.me, buffer, Exclusive);
    }

    /// A visit that leaves no record. With `Exclusive` it changes the page.
    pub(super) async fn touch(&self, page: PageId, mode: Mode) {
        let (me, buffer) = (self.me, self.pin_hot(page).await);
        buffer.content.acquire(me, mode).await;
        if mode == Exclusive {
            self.database.buffers.change(me, &buffer).await;
        }
        unlock_and_release!(self.database.buffers, me, buffer, mode);
    }

    pub(super) async fn pin_exclusively(&self, page: PageId) -> Buffer {
        let buffer = self.pin_hot(page).await;
        buffer.content.acquire(self.me, Exclusive).await;
        buffer
    }
}
