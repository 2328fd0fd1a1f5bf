//! A backend's part in LISTEN and NOTIFY.

use super::state::Session;
use crate::base::bugs::Bug;
use crate::base::ids::LockMode::AccessExclusive;
use crate::features::notify::Notifications;
use crate::locks::lock_manager::Tag;

/// One lock for the whole cluster.
const ORDER: Tag = Tag::Database(0);

impl Session<'_> {
    pub(super) async fn listen(&mut self, is_on_channel: bool) {
        if let (None, Some(queue)) = (&self.listener, &self.server.notifications) {
            self.listener =
                Some(queue.listen(self.me, self.connection.requests.inbox, is_on_channel).await);
        }
    }

    /// `PreCommit_Notify`. The lock goes with all the others, after the flush.
    pub(super) async fn queue_notification(&mut self, queue: &Notifications) {
        let (me, lock_manager) = (self.me, &self.access.database.lock_manager);
        let xid = match self.access.current.xid {
            Some(xid) => xid,
            None => self.access.assign_xid(None).await,
        };
        self.access.current.xid = Some(xid);
        if queue.keeps_order {
            lock_manager.acquire(me, &mut self.access.locks, ORDER, AccessExclusive).await;
        }
        queue.append(me, xid).await;
        if me.has(Bug::NotifyUnlocksEarly) {
            lock_manager.release(me, &mut self.access.locks, ORDER, AccessExclusive).await;
        }
    }

    /// `ProcessIncomingNotify`, inside a transaction of its own. It stops at a sender that still runs.
    pub(super) async fn read_notifications(&mut self) {
        let (Some(listener), Some(queue)) = (self.listener.clone(), &self.server.notifications)
        else {
            return;
        };
        self.me.compute(queue.listen_ns * self.options.cpu_factor);
        let senders = queue.unread(self.me, &listener).await;
        self.access.take_snapshot().await;
        let (mut passed, mut committed) = (0, 0);
        for xid in senders {
            if self.access.snapshot_lists(xid).await {
                break;
            }
            passed += 1;
            committed += usize::from(self.access.did_commit(xid).await);
        }
        queue.advance(self.me, &listener, passed, committed).await;
    }
}
