//! `XLogFlush`: whoever holds WALWriteLock flushes for everyone whose record is in the buffers.

use pgcurve_sim::{Computer, Io};

use super::Wal;
use crate::base::ids::Lsn;
use crate::base::ids::Mode::Exclusive;
use crate::process::Process;

impl Wal {
    /// `XLogNeedsFlush`, negated.
    pub async fn is_flushed(&self, me: &Process, lsn: Lsn) -> bool {
        let known = &self.known_flushed[me.number];
        if lsn > known.get() {
            match self.complete {
                Some(_) => known.set(me.load(self.flushed).await),
                None => _ = self.exchange_positions(me, self.write_request, 0).await,
            }
        }
        lsn <= known.get()
    }

    pub fn peek_flushed(&self, computer: &Computer) -> Lsn {
        computer.peek(self.flushed)
    }

    pub async fn flush(&self, me: &Process, lsn: Lsn) {
        while !self.is_flushed(me, lsn).await {
            let copied = if self.inserts_in_parallel() {
                self.wait_for_insertions(me, lsn).await
            } else {
                lsn
            };
            if !self.group_flush {
                self.write_lock.acquire(me, Exclusive).await;
            } else if !self.write_lock.acquire_or_wait(me).await {
                continue;
            }
            let flushed = me.load(self.flushed).await;
            if flushed < lsn {
                let end = if self.inserts_in_parallel() {
                    copied
                } else {
                    self.end_of_log_or(me, lsn).await
                };
                self.write(me, flushed, end).await;
            }
            self.known_flushed[me.number].set(flushed.max(self.known_flushed[me.number].get()));
            self.write_lock.release(me, Exclusive).await;
        }
    }

    /// `WaitXLogInsertionsToFinish`. Returns how far the buffers are complete.
    async fn wait_for_insertions(&self, me: &Process, lsn: Lsn) -> Lsn {
        if let Some(complete) = self.complete {
            let complete = me.load(complete).await;
            if lsn <= complete {
                return complete;
            }
        }
        let reserved = self.reserve(me, 0).await;
        for lock in &self.insert_locks {
            lock.wait_until_free(me).await;
        }
        if let Some(complete) = self.complete {
            me.update(complete, |earlier| earlier.max(reserved)).await;
        }
        reserved
    }

    /// With one insertion lock, a flusher takes later records along only if that lock is free.
    async fn end_of_log_or(&self, me: &Process, lsn: Lsn) -> Lsn {
        if !self.insert_locks[0].try_acquire(me).await {
            return lsn.max(me.load(self.write_request).await);
        }
        let end = me.load(self.inserted).await;
        self.insert_locks[0].release(me, Exclusive).await;
        end
    }

    /// `XLogWrite`.
    async fn write(&self, me: &Process, from: Lsn, to: Lsn) {
        me.compute(self.write_ns + (to - from) as f64 * self.write_ns_per_byte);
        if self.fsync {
            me.perform(Io::Flush(to - from), self.syncing).await;
        }
        self.exchange_positions(me, self.flushed, to).await;
    }
}
