//! Waiting for a row that another transaction has changed or locked.

use std::rc::Rc;

use super::picking::Place;
use super::state::{Accessor, Failure};
use super::visibility::Fate;
use crate::base::ids::LockMode::{AccessExclusive, AccessShare, Exclusive, RowShare, Share};
use crate::base::ids::Mode::Shared;
use crate::base::ids::{LockMode, RowMode, Xid};
use crate::locks::lock_manager::{Grant, Tag};
use crate::storage::buffers::Descriptor;
use crate::storage::buffers::pins::unlock_and_release;
use crate::storage::heap::Version;

/// The heavyweight mode for each mode of a row lock.
const TUPLE_MODES: [LockMode; 4] = [AccessShare, RowShare, Exclusive, AccessExclusive];

/// A running transaction that holds a row in a conflicting mode.
#[derive(Clone, Copy)]
pub(super) struct Blocker {
    pub xid: Xid,
    pub shares_row_with_me: bool,
}

impl Accessor<'_> {
    fn tuple_tag(&self, place: Place, version: &Version) -> Tag {
        let table = self.table(place.table).relation;
        Tag::Tuple { table, row: place.row, version: version.updates as u16 }
    }

    /// The lock on a row's version keeps its waiters in line. The first waits for the holder's xid.
    pub(super) async fn wait_for_row(
        &mut self,
        place: Place,
        version: &Version,
        mode: RowMode,
        blocker: Blocker,
    ) -> Result<(), Failure> {
        // One who has a lock already would wait for those who wait for it.
        let place_in_line = (self.tuple_tag(place, version), TUPLE_MODES[mode as usize]);
        if !blocker.shares_row_with_me && self.current.row_queue != Some(place_in_line) {
            self.leave_row_queue().await;
            let (lock_manager, (tuple, mode)) = (&self.database.lock_manager, place_in_line);
            if lock_manager.acquire(self.me, &mut self.locks, tuple, mode).await == Grant::Deadlock
            {
                return Err(Failure);
            }
            self.current.row_queue = Some(place_in_line);
        }
        self.wait_for_xid(blocker.xid).await
    }

    /// SKIP LOCKED tries both locks. Returns whether the row is still held.
    pub(super) async fn must_skip(
        &mut self,
        place: Place,
        version: &Version,
        mode: RowMode,
        holder: Xid,
    ) -> bool {
        let (me, lock_manager) = (self.me, &self.database.lock_manager);
        let (tuple, mode) = (self.tuple_tag(place, version), TUPLE_MODES[mode as usize]);
        if lock_manager.try_acquire(me, &mut self.locks, tuple, mode).await == Grant::Busy {
            return true;
        }
        let xid = Tag::Transaction(holder);
        let is_busy =
            lock_manager.try_acquire(me, &mut self.locks, xid, Share).await == Grant::Busy;
        lock_manager.release(me, &mut self.locks, xid, Share).await;
        lock_manager.release(me, &mut self.locks, tuple, mode).await;
        is_busy || self.is_in_progress(holder).await
    }

    pub(super) async fn leave_row_queue(&mut self) {
        if let Some((tuple, mode)) = self.current.row_queue.take() {
            let lock_manager = &self.database.lock_manager;
            Box::pin(lock_manager.release(self.me, &mut self.locks, tuple, mode)).await;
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
            // `heap_fetch` looks the page up afresh for each version.
            let pin = self.pin_hot(buffer.page()).await;
            buffer.content.acquire(self.me, Shared).await;
            self.me.compute(self.options.row_ns);
            let fate = self.present_fate(buffer, &version.xmax, false).await;
            let (updater, successor) = (version.xmax.get().xid, buffer.heap().successor(&version));
            unlock_and_release!(self.database.buffers, self.me, pin, Shared);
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
