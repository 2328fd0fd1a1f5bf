//! The cost of what a long transaction has left behind, and of the updaters in MultiXacts.

use super::picking::Place;
use super::state::Accessor;
use crate::storage::buffers::Descriptor;
use crate::storage::heap::Version;

/// The newest versions of a row, whose look-ups are made one by one. Older ones only take their time.
const REPLAYED_MAX: u64 = 32;

impl Accessor<'_> {
    /// Whether a reader of this table can meet any of this.
    pub(super) fn meets_old_versions(&self) -> bool {
        self.database.proc_array.held_horizon.is_some() || self.database.multixacts.lists.is_some()
    }

    /// A search goes from a row's oldest version to its newest. The caller holds the content lock.
    pub(super) async fn pass_old_versions(&mut self, place: Place, buffer: &Descriptor) {
        for version in buffer.heap().latest(
            place.row,
            REPLAYED_MAX as usize,
            Version::has_updater_in_multixact,
        ) {
            self.lockers_of(&version).await;
        }
        let (database, table, costs) =
            (self.database, self.table(place.table), &self.options.growth);
        let Some(horizon) = database.proc_array.held_horizon else { return };
        let mut draws = self.draws_about(buffer.page(), place.row << 2 | 3);
        if database.workload.tables[place.table].batch_updated && database.batch_subxids > 0 {
            // The subxid is the old version's xmax and the new one's xmin.
            let subxid = horizon + 1 + place.row * database.batch_subxids / table.rows;
            self.snapshot_lists(subxid).await;
            self.snapshot_lists(subxid).await;
        }
        let share = if table.scanned { 1.0 } else { table.heat(place.row) / table.rows as f64 };
        let is_queue = database.workload.tables[place.table].is_queue;
        let mean = if is_queue { 0.0 } else { database.aging.held_versions[place.table] * share };
        let count = (mean + draws.uniform()) as u64;
        let pages =
            count / (table.rows_per_page + database.workload.tables[place.table].spare_rows);
        let mut ns = count as f64 * costs.old_version_ns + pages as f64 * costs.page_visit_ns;
        if self.snapshot.overflowed && self.snapshot.xmin == horizon {
            for _ in 0..count.min(REPLAYED_MAX) {
                // Each updater is one version's xmax and the next one's xmin.
                let updater = horizon + 1 + draws.below(database.first_xid - horizon - 1);
                self.snapshot_lists(updater).await;
                self.snapshot_lists(updater).await;
            }
            ns += 2.0 * count.saturating_sub(REPLAYED_MAX) as f64 * costs.page_visit_ns;
        }
        self.me.compute_as(costs.passing_dead_rows, ns);
    }
}
