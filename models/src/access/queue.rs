//! Taking the oldest row of a table, past all that has died before it.

use super::picking::Place;
use super::row_locks::Wish;
use super::state::{Accessor, Failure};
use super::visibility::Fate;
use super::writing::{DELETE_RECORD_BYTES, UPDATE_RECORD_BYTES};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{LockMode, PageId, RowMode, Xid};
use crate::storage::buffers::Descriptor;
use crate::storage::heap::Stamp;
use crate::storage::queue::Entry;
use crate::wal::stream::Redo;
use crate::workload::{Pick, Rows, Step};
use crate::xact::multixact::Member;

/// Of the pages full of dead entries or rows, a scan pins so many. The others only take their time.
const PAGES_REPLAYED_MAX: u64 = 4;
/// Keeps a queue's keys apart from the rows that other steps pick in its table.
pub(crate) const KEY_MARK: u64 = 1 << 62;

/// For the checker.
pub(crate) enum QueueEvent {
    /// An xid has taken the row of this table and key out of its queue.
    Removed((usize, u64), Xid),
    /// The index entry of a row that this xid had deleted is marked dead.
    Marked(Xid),
}

/// A queue's pages are new, and so dirty already.
fn place_of(table: usize, entry: &Entry) -> Place {
    Place { table, row: KEY_MARK | entry.version.row, is_hot: true, follows_last: true }
}

impl Accessor<'_> {
    /// Whether the step asks for a queue's oldest row, or goes on with that row.
    pub fn concerns_queue(&self, rows: &Rows) -> bool {
        rows.row == Pick::Oldest
            || rows.row == Pick::Same
                && self.current.claims.iter().any(|it| it.0 == rows.table_index)
    }

    /// An update takes the row out of the queue as a delete does. An empty queue leaves nothing to do.
    pub async fn work_on_queue(&mut self, step: &Step, rows: &Rows) -> Result<(), Failure> {
        let (table, removes) =
            (rows.table_index, matches!(step, Step::Update(_) | Step::Delete(_)));
        let wish = step
            .writes()
            .then(|| self.wish(rows.mode.unwrap_or(RowMode::Update), rows.skip_locked));
        let first = Place { table, row: 0, is_hot: true, follows_last: false };
        let index = self.table(table).indexes_of(0).next().expect("a queue has an index");
        self.lock_relation(
            index,
            if removes { LockMode::RowExclusive } else { LockMode::AccessShare },
        )
        .await;
        if rows.row == Pick::Oldest {
            let found = self.find_oldest(first, index, wish).await?;
            self.current.claims.retain(|claim| claim.0 != table);
            self.current.claims.push((table, found));
        }
        let claim = self.current.claims.iter().find(|claim| claim.0 == table);
        let Some(entry) = claim.and_then(|claim| claim.1.clone()) else { return Ok(()) };
        if rows.row == Pick::Oldest && !removes {
            return Ok(());
        }
        self.search_index(Place { row: entry.version.row, ..first }).await;
        self.touch(entry.page, Shared).await;
        let buffer = self.pin_hot(entry.page).await;
        buffer.heap().watch(&entry.version);
        let outcome = match wish {
            _ if self.is_own(entry.version.xmax.get().xid) => Ok(()),
            Some(_) if removes => {
                self.remove(table, &entry, &buffer, matches!(step, Step::Delete(_))).await
            }
            Some(wish) => self
                .lock_version(place_of(table, &entry), &buffer, entry.version.clone(), wish)
                .await
                .map(drop),
            None => Ok(()),
        };
        self.database.buffers.release(self.me, buffer).await;
        outcome
    }

    /// With a wish, the first row that it can lock, and else the first that it sees.
    async fn find_oldest(
        &mut self,
        first: Place,
        index: u32,
        wish: Option<Wish>,
    ) -> Result<Option<Entry>, Failure> {
        let (me, database, table) = (self.me, self.database, self.table(first.table));
        self.search_index(first).await;
        self.pass_dead_entries(first.table, index).await;
        let mut key = 0;
        loop {
            let next = database.growth[first.table].queue.borrow_mut().first_from(key, table);
            let Some(entry) = next else { return Ok(None) };
            key = entry.version.row + 1;
            let buffer = self.pin_hot(entry.page).await;
            let found = match (self.is_in_queue(first.table, &entry, &buffer).await, wish) {
                (true, Some(wish)) => {
                    let place = place_of(first.table, &entry);
                    self.lock_version(place, &buffer, entry.version.clone(), wish)
                        .await
                        .map(|it| it.is_some())
                }
                (is_visible, _) => Ok(is_visible),
            };
            database.buffers.release(me, buffer).await;
            if found? {
                return Ok(Some(entry));
            }
        }
    }

    /// Whether the snapshot sees the row. One that is gone for good joins the dead entries.
    async fn is_in_queue(&mut self, table: usize, entry: &Entry, buffer: &Descriptor) -> bool {
        let (me, version) = (self.me, &entry.version);
        buffer.content.acquire(me, Shared).await;
        me.load(buffer.changed_lines()[0]).await;
        me.compute(self.options.row_ns);
        buffer.heap().watch(version);
        let born = self.fate_in_snapshot(buffer, &version.xmin).await;
        let deleted = self.fate_in_snapshot(buffer, &version.xmax).await;
        buffer.content.release(me, Shared).await;
        let mut queue = self.database.growth[table].queue.borrow_mut();
        if (born == Fate::Aborted || deleted == Fate::Committed) && queue.take_out(version.row) {
            match self.database.proc_array.held_horizon {
                _ if born == Fate::Aborted => queue.marked += 1,
                Some(_) => queue.held += 1,
                None => queue.recently_dead.push_back(version.xmax.get().xid),
            }
        }
        matches!(born, Fate::Committed | Fate::Own)
            && matches!(deleted, Fate::Running | Fate::Aborted)
    }

    async fn pass_dead_entries(&mut self, table: usize, index: u32) {
        let (layout, costs) = (self.table(table), &self.options.growth);
        let queue = &self.database.growth[table].queue;
        let (marked, unmarked) = (queue.borrow().marked, queue.borrow().unmarked());
        let leaves = (marked + unmarked) / layout.keys_per_leaf;
        let heap_pages = unmarked / layout.rows_per_page;
        for (relation, pages) in [(index, leaves), (layout.relation, heap_pages)] {
            for number in 0..pages.min(PAGES_REPLAYED_MAX) {
                self.touch(PageId { relation, block: KEY_MARK | number }, Shared).await;
            }
        }
        let other_pages =
            [leaves, heap_pages].map(|pages| pages.saturating_sub(PAGES_REPLAYED_MAX));
        let ns = marked as f64 * costs.marked_entry_ns
            + unmarked as f64 * costs.dead_entry_ns
            + (other_pages[0] + other_pages[1]) as f64 * costs.page_visit_ns;
        self.me.compute_as(costs.passing_dead_rows, ns);
        let oldest = queue.borrow().recently_dead.front().copied();
        if let Some(deleter) = oldest {
            self.refresh_horizon(deleter).await;
            let is_hasty = self.me.has(Bug::DeadRowGoesEarly);
            self.mark_dead_below(
                table,
                if is_hasty { self.snapshot.xmax } else { self.snapshot.global_xmin },
            );
        }
    }

    /// `_bt_killitems`.
    pub(super) fn mark_dead_below(&self, table: usize, horizon: Xid) {
        let mut queue = self.database.growth[table].queue.borrow_mut();
        while let Some(&deleter) = queue.recently_dead.front().filter(|&&xid| xid < horizon) {
            queue.recently_dead.pop_front();
            queue.marked += 1;
            self.me.observe(|| QueueEvent::Marked(deleter));
        }
    }

    async fn remove(
        &mut self,
        table: usize,
        entry: &Entry,
        buffer: &Descriptor,
        deletes: bool,
    ) -> Result<(), Failure> {
        let (xid, wish) = (self.xid_for_updating().await, self.wish(RowMode::Update, false));
        let place = place_of(table, entry);
        let found = self.lock_newest_version(place, buffer, entry.version.clone(), wish).await;
        if let Ok(Some(version)) = &found {
            self.stamp_mode(place, version, Member { xid, mode: wish.mode }).await;
            version.xmax.set(Stamp::of(xid));
            buffer.heap().watch(version);
            buffer.heap().note_xid(xid);
            self.me.observe(|| QueueEvent::Removed((table, place.row), xid));
            self.database.growth[table].count(|changes| &mut changes.deletes);
            let bytes = if deletes {
                DELETE_RECORD_BYTES
            } else {
                UPDATE_RECORD_BYTES + self.table(table).row_bytes()
            };
            self.change(buffer, bytes, || Redo::Page(entry.page)).await;
            buffer.content.release(self.me, Exclusive).await;
        }
        self.leave_row_queue().await;
        found.map(drop)
    }
}
