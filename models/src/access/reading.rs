//! Finding a row: from its index to its visible version.

use std::rc::Rc;

use super::picking::Place;
use super::state::{Accessor, RowEvent};
use crate::base::ids::Mode::Shared;
use crate::locks::lock_manager::LockMode;
use crate::locks::ssi::Target;
use crate::storage::buffers::pins::look_at_header;
use crate::storage::buffers::{Buffer, Descriptor};
use crate::storage::heap::{Hint, Version};
use crate::workload::{Pick, Rows};

impl Accessor<'_> {
    pub async fn read(&mut self, rows: &Rows, place: Place) {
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
        look_at_header!(self.me, buffer);
        self.database.buffers.release(self.me, buffer).await;
    }

    /// Returns the row's page, still pinned, and its visible version if the table has versions.
    pub(super) async fn fetch(&mut self, place: Place) -> (Buffer, Option<Rc<Version>>) {
        let (me, table) = (self.me, self.table(place.table));
        self.search_index(place).await;
        let page = table.heap_page(place.row);
        let buffer = self.pin_page_of(place, page).await;
        let has_versions = self.database.aging.traffic[place.table].has_versions;
        if has_versions {
            self.age(place, &buffer);
            if self.is_short_of_room(place.table, &buffer) && !self.options.is_standby {
                Box::pin(self.prune(&buffer)).await;
            }
        }
        buffer.content.acquire(me, Shared).await;
        me.compute(self.options.row_ns);
        let whole_table = Target::Relation(table.relation);
        self.lock_predicate(if table.scanned {
            whole_table
        } else {
            Target::Tuple { table: table.relation, row: place.row }
        })
        .await;
        if self.meets_old_versions() {
            Box::pin(self.pass_old_versions(place, &buffer)).await;
        }
        let found = if has_versions { Some(self.examine(place, &buffer).await) } else { None };
        buffer.content.release(me, Shared).await;
        (buffer, found)
    }

    /// A sequential scan tests every version on the page, and so sets every hint. Those whose
    /// outcome and cost are known beforehand are charged together.
    async fn scan_page(&mut self, buffer: &Descriptor) {
        let (me, database, snapshot) = (self.me, self.database, &self.snapshot);
        // Behind a long transaction nothing is pruned, and each version means a search of the snapshot.
        let piles_up = database.proc_array.held_horizon.is_some()
            && !snapshot.overflowed
            && database.snapshots.is_running(me, snapshot, snapshot.xmin).is_none();
        let (count, doubtful) = if piles_up {
            let (count, newer) = buffer.heap().versions_after(|version| {
                let xmin = version.xmin.get();
                xmin.hint == Hint::Committed && !snapshot.counts_as_running(xmin.xid)
            });
            let compared = (count - newer.len()) * snapshot.xids_listed();
            me.run_cycles(compared as f64 * self.options.listed_xid_cycles);
            (count, newer)
        } else {
            buffer.heap().versions(|version| {
                let xmin = version.xmin.get();
                xmin.hint == Hint::Unknown || xmin.xid >= snapshot.xmin
            })
        };
        me.compute(count as f64 * self.options.scanned_row_ns);
        for version in doubtful {
            self.fate_in_snapshot(buffer, &version.xmin).await;
        }
    }

    async fn examine(&mut self, place: Place, buffer: &Descriptor) -> Rc<Version> {
        let me = self.me;
        for line in buffer.changed_lines() {
            me.load(line).await;
        }
        if self.table(place.table).scanned {
            Box::pin(self.scan_page(buffer)).await;
        }
        let (version, unseen) = self.visible_version(buffer, place.row).await;
        me.observe(|| RowEvent::Read((place.table, place.row), version.updates));
        if let Some(serializable) = &self.current.serializable {
            for writer in unseen {
                self.database.ssi.read_past(me, serializable, writer).await;
            }
        }
        version
    }
}
