//! The steps other than a plain read, update or insert.

use pgcurve_sim::Time;

use super::heavy_locks::mode_for;
use super::state::Session;
use crate::access::picking::Place;
use crate::access::state::Failure;
use crate::base::ids::{LockMode, RowMode};
use crate::locks::lock_manager::Tag;
use crate::workload::Step;

impl Session<'_> {
    pub(super) async fn take_rare_step(
        &mut self,
        step: &Step,
        place: Option<Place>,
    ) -> Result<(), Failure> {
        match *step {
            Step::Lock(ref rows) => {
                let place = place.unwrap_or_else(|| self.access.pick(rows));
                self.access.search_other_partitions(rows, place).await;
                if let Some(index) = self.access.index_for_finding(place) {
                    self.access.lock_relation(index, LockMode::RowShare).await;
                }
                let wish = self.access.wish(rows.mode.unwrap_or(RowMode::Update), rows.skip_locked);
                self.access.lock_row(place, wish).await?;
            }
            Step::AdvisoryLock { keys, shared } => {
                let key = self.access.current.draws.below(keys);
                self.take_lock(Tag::Advisory(key), mode_for(shared)).await?;
            }
            Step::PageLock { pages, shared, hold_us, table_index, .. } => {
                let table = self.access.table(table_index);
                let relation = table.indexes_of(0).next().unwrap_or(table.relation);
                let page = Tag::Page { relation, block: self.access.current.draws.below(pages) };
                self.work_under_lock(
                    page,
                    mode_for(shared),
                    hold_us * 1e3 * self.options.cpu_factor,
                )
                .await?;
            }
            Step::LockTable { mode, table_index, .. } => {
                self.take_lock(Tag::Relation(self.access.table(table_index).relation), mode)
                    .await?;
            }
            Step::Notify => self.notifies = true,
            Step::Listen => self.listen(true).await,
            Step::Pause { ms } => self.me.sleep(Time::ms(ms), self.client_read).await,
            Step::Savepoint => self.replace_savepoint().await,
            Step::NestedSavepoint => {
                let current = &mut self.access.current;
                current.outer_savepoints +=
                    u32::from(current.savepoint.replace(None) == Some(None));
            }
            Step::RollbackToSavepoint => self.roll_back_to_savepoint().await,
            Step::Read(_) | Step::Update(_) | Step::Insert(_) | Step::Delete(_) => {
                unreachable!("these are common")
            }
            Step::Repeat { .. } | Step::Sometimes { .. } => unreachable!("loops are unrolled"),
        }
        Ok(())
    }
}
