//! Asynchronous commits, and the WAL writer that flushes them.

use std::rc::Rc;

use super::Wal;
use crate::base::ids::{Lsn, PAGE_BYTES};
use crate::process::Process;

impl Wal {
    /// `XLogSetAsyncXactLSN`.
    pub async fn note_async_commit(&self, me: &Process, lsn: Lsn) {
        let flushed = self.exchange_positions(me, self.latest_async_commit, lsn).await;
        let waiting_pages = (lsn / PAGE_BYTES).saturating_sub(flushed / PAGE_BYTES);
        if self.wakes_writer_at.is_some_and(|pages| waiting_pages >= pages)
            && me.load(self.writer_latch_set).await == 0
            && me.swap(self.writer_latch_set, 1).await == 0
        {
            me.post(self.writer_latch).await;
        }
    }
}

/// `XLogBackgroundFlush`, forever: whole pages if there are any, and else the last commit.
pub(crate) async fn write_in_background(me: Process, wal: Rc<Wal>) {
    let waiting = me.idles_on("Activity:WalWriterMain");
    loop {
        me.wait_at_most(wal.writer_latch, wal.writer_delay, waiting).await;
        me.store(wal.writer_latch_set, 0).await;
        let flushed = wal.exchange_positions(&me, wal.write_request, 0).await;
        let whole_pages = me.load(wal.write_request).await / PAGE_BYTES * PAGE_BYTES;
        let wanted = if whole_pages > flushed {
            whole_pages
        } else {
            me.load(wal.latest_async_commit).await
        };
        wal.flush(&me, wanted).await;
    }
}
