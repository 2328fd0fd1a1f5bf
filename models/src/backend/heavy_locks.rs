//! The steps that take a heavyweight lock for the application, or for an index.

use super::options::LOCK_STEPS;
use super::state::Session;
use crate::access::state::Failure;
use crate::base::ids::LockMode;
use crate::base::mechanism::{Change, Mechanism, Remedy, Suspect};
use crate::locks::lock_manager::{ADVISORY_WAIT, Grant, PAGE_WAIT, RELATION_WAIT, Tag};

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Heavyweight locks", &[]).suspects(&[Suspect::contention(
        LOCK_STEPS,
        Remedy::new("the workload's advisory, page or table locks", &[Change::Waive(LOCK_STEPS)])
            .on_events(&[ADVISORY_WAIT, PAGE_WAIT, RELATION_WAIT]),
    )]);

pub(super) fn mode_for(is_shared: bool) -> LockMode {
    if is_shared { LockMode::Share } else { LockMode::Exclusive }
}

impl Session<'_> {
    /// Until the transaction ends.
    pub(super) async fn take_lock(&mut self, tag: Tag, mode: LockMode) -> Result<(), Failure> {
        if self.options.skips_lock_steps {
            return Ok(());
        }
        let lock_manager = &self.access.database.lock_manager;
        match lock_manager.acquire(self.me, &mut self.access.locks, tag, mode).await {
            Grant::Deadlock => Err(Failure),
            _ => Ok(()),
        }
    }

    /// As GIN does to clean its pending list, and as hash indexes did for their buckets.
    pub(super) async fn work_under_lock(
        &mut self,
        tag: Tag,
        mode: LockMode,
        ns: f64,
    ) -> Result<(), Failure> {
        self.take_lock(tag, mode).await?;
        self.me.compute(ns);
        self.access.database.lock_manager.release(self.me, &mut self.access.locks, tag, mode).await;
        Ok(())
    }
}
