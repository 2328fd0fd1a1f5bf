//! Finding a row: the index descent and the heap page.

use std::rc::Rc;

use super::Session;
use crate::buffers::{Buffer, Descriptor, Whereabouts};
use crate::heap::Version;
use crate::lock_manager::LockMode;
use crate::lwlock::Mode::{self, Shared};
use crate::ssi::Target;
use crate::workload::{Pick, Rows};

/// A binary search of an index page, and a look at one row, on the reference core.
const INDEX_PAGE_NS: f64 = 120.0;
const ROW_NS: f64 = 60.0;

/// A row that a step has chosen.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub table: usize,
    pub row: u64,
    /// Its pages were used so lately that they are in shared buffers.
    pub is_hot: bool,
    /// It comes right after the row before, so its page has just been changed too.
    pub follows_last: bool,
}

impl Session<'_> {
    pub(super) fn pick(&mut self, rows: &Rows) -> Place {
        let (table, current) = (self.table(rows.table_index), &mut self.current);
        let homes = table.rows / table.rows_per_home;
        let at_home = current.terminal % homes * table.rows_per_home
            + current.draws.below(table.rows_per_home);
        let anywhere = table.row_at(current.draws.uniform());
        let last = current.picked.iter().position(|picked| picked.0 == rows.table_index);
        let row = match (rows.row, last.map(|last| current.picked.swap_remove(last).1)) {
            (Pick::Same, Some(last)) => last,
            (Pick::Next, Some(last)) => (last + 1) % table.rows,
            (Pick::Home | Pick::Recent, _) => at_home,
            (Pick::Absent, _) => table.rows - 1,
            _ => anywhere,
        };
        current.picked.push((rows.table_index, row));
        Place {
            table: rows.table_index,
            row,
            is_hot: !matches!(rows.row, Pick::Random | Pick::Home),
            follows_last: rows.row == Pick::Next,
        }
    }

    pub(super) async fn read(&mut self, rows: &Rows, place: Place) {
        if rows.all_partitions {
            Box::pin(self.search_other_partitions(rows, place)).await;
        }
        if let Some(index) = self.index_for_finding(place) {
            self.lock_relation(index, LockMode::AccessShare).await;
        }
        if rows.row == Pick::Absent {
            return Box::pin(self.search_index(place)).await;
        }
        let (buffer, _) = self.fetch(place).await;
        self.me.server.buffers.release(self.me, buffer).await;
    }

    pub(super) fn index_for_finding(&self, place: Place) -> Option<u32> {
        let table = self.table(place.table);
        table.indexes_of(place.row).next().filter(|_| !table.scanned)
    }

    async fn search_index(&mut self, place: Place) {
        if let Some(index) = self.index_for_finding(place) {
            let leaf = self.descend(index, place, Shared).await;
            leaf.content.release(self.me, Shared).await;
            self.me.server.buffers.release(self.me, leaf).await;
        }
    }

    /// The key lies outside their ranges, so each search ends on a first or a last leaf.
    pub(super) async fn search_other_partitions(&mut self, rows: &Rows, place: Place) {
        let table = self.table(place.table);
        for keys in table.partition_ranges().filter(|_| rows.all_partitions) {
            if !keys.contains(&place.row) {
                let row = place.row.clamp(keys.start, keys.end - 1);
                self.search_index(Place { row, is_hot: true, ..place }).await;
            }
        }
    }

    /// Returns the row's page, still pinned, and its visible version if the table has versions.
    pub(super) async fn fetch(&mut self, place: Place) -> (Buffer, Option<Rc<Version>>) {
        let (me, buffers, table) = (self.me, &self.me.server.buffers, self.table(place.table));
        self.search_index(place).await;
        let page = table.heap_page(place.row);
        let buffer = buffers.read(me, page, self.whereabouts(place, page)).await;
        let has_versions = me.server.aging.traffic[place.table].is_updated;
        if has_versions {
            self.age(place, &buffer);
            Box::pin(self.prune(place.table, &buffer)).await;
        }
        buffer.content.acquire(me, Shared).await;
        me.compute(ROW_NS);
        let whole_table = Target::Relation(table.relation);
        self.lock_predicate(if table.scanned {
            whole_table
        } else {
            Target::Tuple { table: table.relation, row: place.row }
        })
        .await;
        let found =
            if has_versions { Some(Box::pin(self.examine(place, &buffer)).await) } else { None };
        buffer.content.release(me, Shared).await;
        if self.options.heap_relock && !table.scanned {
            buffer.content.acquire(me, Shared).await;
            buffer.content.release(me, Shared).await;
        }
        (buffer, found)
    }

    async fn examine(&mut self, place: Place, buffer: &Descriptor) -> Rc<Version> {
        let me = self.me;
        for line in buffer.changed_lines {
            me.load(line).await;
        }
        // A sequential scan tests every version on the page, and so sets every hint.
        if self.table(place.table).scanned {
            for version in buffer.heap.versions(None) {
                me.compute(ROW_NS / 4.0);
                self.fate_in_snapshot(buffer, &version.xmin).await;
            }
        }
        let (version, unseen) = self.visible_version(buffer, place.row).await;
        me.observe(|check| check.row_read((place.table, place.row), version.updates));
        if let Some(serializable) = &self.current.serializable {
            for writer in unseen {
                me.server.ssi.read_past(me, serializable, writer).await;
            }
        }
        version
    }

    /// `_bt_search`: one page at a time, so every look-up makes a full visit to the root.
    /// Returns the leaf, pinned and locked.
    pub(super) async fn descend(&mut self, index: u32, place: Place, leaf_mode: Mode) -> Buffer {
        let (me, buffers, table) = (self.me, &self.me.server.buffers, self.table(place.table));
        let mut path = table.index_path(index, place.row).peekable();
        loop {
            let page = path.next().expect("an index has a leaf");
            let is_leaf = path.peek().is_none();
            let whereabouts =
                if is_leaf { self.whereabouts(place, page) } else { Whereabouts::Buffers };
            let buffer = buffers.read(me, page, whereabouts).await;
            buffer.content.acquire(me, if is_leaf { leaf_mode } else { Shared }).await;
            me.compute(INDEX_PAGE_NS);
            if is_leaf {
                if leaf_mode == Shared {
                    self.lock_predicate(Target::Page(page)).await;
                }
                return buffer;
            }
            buffer.content.release(me, Shared).await;
            buffers.release(me, buffer).await;
        }
    }

    async fn lock_predicate(&mut self, target: Target) {
        if let Some(serializable) = &mut self.current.serializable {
            Box::pin(self.me.server.ssi.lock(self.me, serializable, target)).await;
        }
    }
}
