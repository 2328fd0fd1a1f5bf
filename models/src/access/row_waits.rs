//! Waiting for a row that another transaction has changed.

use std::rc::Rc;

use super::picking::Place;
use super::state::{Accessor, Failure};
use super::visibility::Fate;
use crate::base::ids::Mode::Shared;
use crate::base::ids::Xid;
use crate::locks::lock_manager::LockMode::{Exclusive, Share};
use crate::locks::lock_manager::{Grant, Tag};
use crate::storage::buffers::Descriptor;
use crate::storage::heap::Version;

impl Accessor<'_> {
    /// The lock on a row's version keeps its waiters in line. The first waits for the updater's xid.
    pub(super) async fn wait_for_row(
        &mut self,
        place: Place,
        version: &Version,
        updater: Xid,
    ) -> Result<(), Failure> {
        let table = self.table(place.table).relation;
        let tuple = Tag::Tuple { table, row: place.row, version: version.updates as u16 };
        let lock_manager = &self.database.lock_manager;
        if lock_manager.acquire(self.me, &mut self.locks, tuple, Exclusive).await == Grant::Deadlock
        {
            return Err(Failure);
        }
        self.current.row_queue = Some(tuple);
        self.wait_for_xid(updater).await
    }

    pub(super) async fn leave_row_queue(&mut self) {
        if let Some(tuple) = self.current.row_queue.take() {
            let lock_manager = &self.database.lock_manager;
            Box::pin(lock_manager.release(self.me, &mut self.locks, tuple, Exclusive)).await;
        }
    }

    /// `heapam_tuple_lock`: goes along the row's newer versions to one that nobody has changed. It
    /// waits with no place in line, so all who do this wake at each commit.
    pub(super) async fn follow_updates(
        &mut self,
        buffer: &Descriptor,
        mut version: Rc<Version>,
    ) -> Result<Rc<Version>, Failure> {
        self.leave_row_queue().await;
        loop {
            buffer.content.acquire(self.me, Shared).await;
            self.me.compute(self.options.row_ns);
            let fate = self.present_fate(buffer, &version.xmax, false).await;
            let (updater, successor) = (version.xmax.get().xid, buffer.heap().successor(&version));
            buffer.content.release(self.me, Shared).await;
            match (fate, successor) {
                (Fate::Running, _) => self.wait_for_xid(updater).await?,
                (Fate::Committed, Some(successor)) => version = successor,
                _ => return Ok(version),
            }
        }
    }

    /// `XactLockTableWait`. A released savepoint has no lock, and lasts as long as its parent.
    async fn wait_for_xid(&mut self, mut xid: Xid) -> Result<(), Failure> {
        let (me, database) = (self.me, self.database);
        loop {
            let tag = Tag::Transaction(xid);
            if database.lock_manager.acquire(me, &mut self.locks, tag, Share).await
                == Grant::Deadlock
            {
                return Err(Failure);
            }
            database.lock_manager.release(me, &mut self.locks, tag, Share).await;
            if !self.is_in_progress(xid).await {
                return Ok(());
            }
            match database.subtrans.top_parent(me, xid, self.snapshot.xmin).await {
                top if top == xid => return Ok(()),
                top => xid = top,
            }
        }
    }
}
