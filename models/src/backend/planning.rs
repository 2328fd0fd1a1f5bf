//! The relation locks that planning takes, and the executor's work on each partition.

use super::options::{PlanCache, Protocol};
use super::state::Session;
use crate::access::picking::Place;
use crate::locks::lock_manager::LockMode;
use crate::workload::{Rows, Statement, Step};

/// A statement's CPU times, and the pace at which this run of it goes.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub statement: &'a Statement,
    pub ns_per_us: f64,
}

fn mode_of(step: &Step) -> LockMode {
    match step {
        Step::Read(_) => LockMode::AccessShare,
        Step::Lock(_) => LockMode::RowShare,
        _ => LockMode::RowExclusive,
    }
}

impl Session<'_> {
    /// `choose_custom_plan`: a generic plan is priced with all its partitions, and so loses to one
    /// that can prune them.
    pub(super) fn plans_afresh(&self, steps: &[&Step]) -> bool {
        let can_prune = |step: &&Step| match step {
            Step::Read(rows) | Step::Update(rows) | Step::Delete(rows) | Step::Lock(rows) => {
                !rows.all_partitions && self.access.table(rows.table_index).is_partitioned()
            }
            _ => false,
        };
        self.options.protocol != Protocol::Prepared
            || match self.options.plan_cache {
                PlanCache::Auto => steps.iter().any(can_prune),
                mode => mode == PlanCache::Custom,
            }
    }

    /// A cached plan locks the table. Planning also looks its name up, and opens every index.
    /// Returns the step's row if the table is partitioned.
    pub(super) async fn plan(&mut self, step: &Step, plans: bool, work: Work<'_>) -> Option<Place> {
        let rows = step.rows()?;
        let table = self.access.table(rows.table_index);
        if plans {
            self.access.database.invalidations.check(self.me).await;
        }
        self.access.lock_relation(table.relation, mode_of(step)).await;
        if table.is_partitioned() {
            let place = self.place_for(step, rows);
            Box::pin(self.plan_partitions(step, place, plans, work)).await;
            return Some(place);
        }
        if plans && !matches!(step, Step::Insert(_)) {
            self.plan_indexes(step, rows.table_index, 0, work).await;
        }
        None
    }

    /// An ascending key always falls into the last partition.
    pub(super) fn place_for(&mut self, step: &Step, rows: &Rows) -> Place {
        let place = self.access.pick(rows);
        let appends = matches!(step, Step::Insert(_))
            && self.access.database.growth[place.table].sequence.is_some();
        if appends {
            Place { row: self.access.table(place.table).rows - 1, ..place }
        } else {
            place
        }
    }

    async fn plan_indexes(&mut self, step: &Step, table: usize, row: u64, work: Work<'_>) {
        for (number, index) in self.access.table(table).indexes_of(row).enumerate() {
            self.access.lock_relation(index, mode_of(step)).await;
            if number > 0 {
                self.me.compute_in_loops(work.statement.index_plan_us * work.ns_per_us);
            }
        }
    }

    /// A generic plan locks the partitions that it then prunes.
    async fn plan_partitions(&mut self, step: &Step, place: Place, plans: bool, work: Work<'_>) {
        let (table, inserts) = (self.access.table(place.table), matches!(step, Step::Insert(_)));
        let searches_all = step.rows().is_some_and(|rows| rows.all_partitions);
        let locks_all = !(inserts || plans && self.options.prune_before_locking);
        for keys in table.partition_ranges() {
            let is_needed = searches_all || keys.contains(&place.row);
            if is_needed || locks_all {
                self.access.lock_relation(table.relation_of(keys.start), mode_of(step)).await;
            }
            if is_needed && plans && !inserts {
                self.plan_indexes(step, place.table, keys.start, work).await;
                self.me.compute_in_loops(work.statement.partition_plan_us * work.ns_per_us);
            }
        }
    }

    /// Starts a scan of each partition that the step searches. Returns the work of ending them.
    pub(super) async fn open_partitions(
        &mut self,
        step: &Step,
        place: Place,
        work: Work<'_>,
    ) -> f64 {
        let searches_all = step.rows().is_some_and(|rows| rows.all_partitions);
        let half_ns = work.statement.partition_execute_us * work.ns_per_us / 2.0;
        let mut closing_ns = 0.0;
        for keys in self.access.table(place.table).partition_ranges() {
            if searches_all || keys.contains(&place.row) {
                if let Some(index) =
                    self.access.index_for_finding(Place { row: keys.start, ..place })
                {
                    self.access.lock_relation(index, mode_of(step)).await;
                }
                self.me.compute_in_loops(half_ns);
                closing_ns += half_ns;
            }
        }
        closing_ns
    }
}
