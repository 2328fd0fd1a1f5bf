//! Autovacuum, for the tables whose rows are deleted.

use pgcurve_sim::Time;

use super::state::Accessor;
use super::vacuum_options::Autovacuum;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{LockMode, PageId};
use crate::wal::stream::Redo;
use crate::xact::snapshot::SnapshotEvent;

/// What a record takes for each row that it removes, and beside those.
const ROW_BYTES: u64 = 2;
const RECORD_BYTES: u64 = 50;
/// `autovacuum_vacuum_cost_delay` comes after so many pages that were found in the buffers.
const PAGES_BETWEEN_DELAYS: u64 = 200;
const DELAY_MS: f64 = 2.0;

impl Accessor<'_> {
    /// A run starts halfway between two rounds, with the dead rows of that time.
    pub async fn vacuum_forever(&mut self, autovacuum: Autovacuum) {
        let (me, database) = (self.me, self.database);
        let (waiting, mut pause_s) =
            (me.idles_on("Activity:AutovacuumMain"), autovacuum.naptime_s / 2.0);
        loop {
            me.sleep(Time::seconds(pause_s), waiting).await;
            pause_s = autovacuum.naptime_s;
            for table in 0..database.tables.len() {
                let (live, dead) = self.live_and_dead_rows(table);
                if dead as f64 > autovacuum.due_above(live as f64) {
                    self.vacuum(table).await;
                }
            }
        }
    }

    fn live_and_dead_rows(&self, table: usize) -> (u64, u64) {
        let growth = &self.database.growth[table];
        let queue = growth.queue.borrow();
        match self.database.workload.tables[table].is_queue {
            true => (queue.live(), queue.marked + queue.unmarked()),
            false => (self.table(table).rows, growth.dead_rows.get()),
        }
    }

    async fn vacuum(&mut self, table: usize) {
        let (me, database, layout) = (self.me, self.database, self.table(table));
        let (growth, is_queue) =
            (&database.growth[table], database.workload.tables[table].is_queue);
        self.lock_relation(layout.relation, LockMode::ShareUpdateExclusive).await;
        let horizon = database.searches.compute_horizon(me).await;
        me.observe(|| SnapshotEvent::HorizonComputed(horizon));
        self.mark_dead_below(table, horizon);
        let (live, dead) = self.live_and_dead_rows(table);
        let removable = match database.proc_array.held_horizon {
            _ if is_queue => growth.queue.borrow().marked,
            Some(_) => 0,
            None => dead,
        };
        let pages = if is_queue {
            dead.div_ceil(layout.rows_per_page)
        } else {
            dead.min(layout.heap_pages())
        };
        self.clean_pages(layout.relation, pages, removable).await;
        if removable > 0 {
            for index in layout.indexes_of(0) {
                self.clean_pages(index, (live + dead).div_ceil(layout.keys_per_leaf), removable)
                    .await;
            }
            self.clean_pages(layout.relation, pages, removable).await;
            match is_queue {
                true => growth.queue.borrow_mut().marked -= removable,
                false => growth.dead_rows.set(growth.dead_rows.get() - removable),
            }
            growth.emptied_pages.set(growth.emptied_pages.get() + removable / layout.rows_per_page);
        }
        database.lock_manager.release_all(me, &mut self.locks).await;
    }

    /// One pass over the first pages of a relation. One that somebody has pinned is only read.
    async fn clean_pages(&self, relation: u32, pages: u64, rows: u64) {
        let (me, buffers) = (self.me, &self.database.buffers);
        for block in 0..pages {
            let page = PageId { relation, block };
            let buffer = self.pin_hot(page).await;
            let cleans = rows > 0 && buffers.try_cleanup_lock(me, &buffer).await;
            if !cleans {
                buffer.content.acquire(me, Shared).await;
            }
            me.compute(self.options.prune_ns);
            if cleans {
                self.change(&buffer, RECORD_BYTES + ROW_BYTES * rows / pages, || Redo::Page(page))
                    .await;
            }
            buffer.content.release(me, if cleans { Exclusive } else { Shared }).await;
            buffers.release(me, buffer).await;
            if (block + 1).is_multiple_of(PAGES_BETWEEN_DELAYS) {
                me.sleep(Time::ms(DELAY_MS), me.computer().reason("Timeout:VacuumDelay")).await;
            }
        }
    }
}
