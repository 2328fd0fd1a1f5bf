//! Asynchronous commits, and the WAL writer that flushes them.

use std::rc::Rc;

use pgcurve_sim::Time;

use super::Wal;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{Lsn, PAGE_BYTES};
use crate::process::Process;

impl Wal {
    /// `XLogSetAsyncXactLSN`.
    pub async fn note_async_commit(&self, me: &Process, lsn: Lsn) {
        let flushed = self.exchange_positions(me, self.latest_async_commit, lsn).await;
        let waiting_pages = (lsn / PAGE_BYTES).saturating_sub(flushed / PAGE_BYTES);
        if self.wakes_writer_at.is_some_and(|pages| waiting_pages >= pages) {
            self.writer_latch.set(me).await;
        }
    }
}

/// `XLogBackgroundFlush`, forever: whole pages if there are any, and else the last commit.
pub(crate) async fn write_in_background(me: Process, wal: Rc<Wal>) {
    let waiting = me.idles_on("Activity:WalWriterMain");
    let mut last_sync = Time::ZERO;
    loop {
        let timer = me.now() + wal.writer_delay;
        wal.writer_latch.wait(&me, wal.writer_delay, waiting).await;
        wal.ring.is_writer_called.set(me.now() < timer);
        let flushed = wal.exchange_positions(&me, wal.write_request, 0).await;
        let whole_pages = me.load(wal.write_request).await / PAGE_BYTES * PAGE_BYTES;
        let wanted = if whole_pages > flushed {
            whole_pages
        } else {
            me.load(wal.latest_async_commit).await
        };
        if wanted <= flushed {
            continue;
        }
        let syncs =
            wanted - flushed >= wal.writer_syncs_at || me.now() >= last_sync + wal.writer_delay;
        if syncs {
            last_sync = me.now();
        }
        wal.wait_for_insertions(&me, wanted).await;
        wal.write_lock.acquire(&me, Exclusive).await;
        wal.write(&me, wanted, syncs).await;
        wal.write_lock.release(&me, Exclusive).await;
        if let Some(stream) = wal.stream.get() {
            stream.wake_sender(&me).await;
        }
        if wal.ring.is_writer_called.get() {
            wal.prepare_free_buffers(&me).await;
        }
    }
}
