//! `XLogFlush`: whoever holds WALWriteLock flushes for everyone whose record is in the buffers.

use pgcurve_sim::{Computer, Io, Reason, Time, Word};

use super::{FSYNC, WAL_SYNC, WRITE_LOCK, Wal, WalEvent};
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{Lsn, PAGE_BYTES};
use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, Mechanism, Remedy};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::shmem::Setup;

settings! {
    COMMIT_DELAY = Setting::new(
        "commit_delay",
        Whole(0, 100_000),
        "0",
        "Microseconds that a flush waits for more commits to join it.",
    );
    COMMIT_SIBLINGS = Setting::new(
        "commit_siblings",
        Whole(0, 1000),
        "5",
        "It waits only while so many other transactions are writing.",
    );
    COMMIT_DELAY_BY_LEADER = Setting::switch(
        "commit_delay_by_leader",
        "Only the holder of WALWriteLock waits out `commit_delay`, not every committer.",
    );
}

const DELAYING: &str = "Timeout:CommitDelay";
/// Linux ends a sleep up to so much later.
const TIMER_SLACK_US: f64 = 50.0;

pub(super) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .needs(&[(Need::Writes, SETTINGS), (Need::Value(&FSYNC, "on"), SETTINGS)])
    .history(&[("2012-07-02", &COMMIT_DELAY_BY_LEADER, "on")]) // The day is from memory.
    .remedies(&[
        Remedy::new("let commits gather for a flush", &[Change::Set(&COMMIT_DELAY, "500")])
            .given(&[Condition::Is(&COMMIT_DELAY, "0")])
            .on_events(&[WAL_SYNC])
            .on_locks(&[&WRITE_LOCK]),
        Remedy::new("flush without a delay", &[Change::Set(&COMMIT_DELAY, "0")])
            .given(&[Condition::IsNot(&COMMIT_DELAY, "0")]),
    ]);

pub(super) struct CommitDelay {
    span: Time,
    siblings: u64,
    is_by_leader: bool,
    xids: Vec<Word>,
    sleeping: Reason,
}

impl CommitDelay {
    pub fn new(setup: &Setup, xids: Vec<Word>) -> Option<CommitDelay> {
        let settings = setup.settings;
        settings.unless_zero(&COMMIT_DELAY).filter(|_| settings.on(&FSYNC)).map(|us| CommitDelay {
            span: Time::us(us + TIMER_SLACK_US),
            siblings: settings.whole(&COMMIT_SIBLINGS),
            is_by_leader: settings.on(&COMMIT_DELAY_BY_LEADER),
            xids,
            sleeping: setup.computer.reason(DELAYING),
        })
    }

    /// `MinimumActiveBackends`, and then the sleep. Returns whether it slept.
    async fn wait(&self, me: &Process) -> bool {
        let mut active = 0;
        for (number, &xid) in self.xids.iter().enumerate().filter(|other| other.0 != me.number) {
            if active >= self.siblings {
                break;
            }
            let has_xid = me.load(xid).await != 0;
            active += u64::from(has_xid && !me.procs.all[number].awaits_heavy_lock.get());
        }
        if active >= self.siblings {
            me.sleep(self.span, self.sleeping).await;
        }
        active >= self.siblings
    }
}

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
        let delay =
            |by_leader: bool| self.commit_delay.as_ref().filter(|it| it.is_by_leader == by_leader);
        if let Some(delay) = delay(false) {
            Box::pin(delay.wait(me)).await;
        }
        while !self.is_flushed(me, lsn).await {
            let mut copied = self.wait_for_insertions(me, lsn).await;
            if !self.group_flush {
                self.write_lock.acquire(me, Exclusive).await;
            } else if !self.write_lock.acquire_or_wait(me).await {
                continue;
            }
            let flushed = me.load(self.flushed).await;
            if flushed < lsn {
                if let Some(delay) = delay(true)
                    && Box::pin(delay.wait(me)).await
                {
                    copied = Box::pin(self.copied_so_far(me)).await;
                }
                if !self.inserts_in_parallel() {
                    copied = self.end_of_log_or(me, lsn).await;
                }
                self.write(me, copied, true).await;
            }
            self.known_flushed[me.number].set(flushed.max(self.known_flushed[me.number].get()));
            self.write_lock.release(me, Exclusive).await;
            if let Some(stream) = self.stream.get() {
                Box::pin(stream.wake_sender(me)).await;
            }
        }
    }

    /// `WaitXLogInsertionsToFinish`. Returns how far the buffers are complete.
    pub(super) async fn wait_for_insertions(&self, me: &Process, lsn: Lsn) -> Lsn {
        if !self.inserts_in_parallel() {
            return lsn;
        }
        if let Some(complete) = self.complete {
            let complete = me.load(complete).await;
            if lsn <= complete {
                return complete;
            }
        }
        let mut copied = self.reserve(me, 0, None).await;
        for (lock, progress) in self.insert_locks.iter().zip(&self.progress) {
            while !(progress.get().is_published && progress.get().copied_to >= lsn) {
                lock.wait_until_free(me).await;
                if progress.get().copied_to >= lsn {
                    break;
                }
            }
            copied = copied.min(progress.get().copied_to);
        }
        if let Some(complete) = self.complete {
            me.update(complete, |earlier| earlier.max(copied)).await;
        }
        copied
    }

    /// The same without waiting, for the holder of WALWriteLock, which an inserter may need.
    async fn copied_so_far(&self, me: &Process) -> Lsn {
        let reserved = self.reserve(me, 0, None).await;
        self.progress.iter().map(|progress| progress.get().copied_to).fold(reserved, Lsn::min)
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

    /// `XLogWrite`, under WALWriteLock. A segment that it completes is synced in any case.
    pub(super) async fn write(&self, me: &Process, to: Lsn, syncs: bool) {
        let (from, flushed) = (me.load(self.written).await, self.peek_flushed(me.computer()));
        // The first and the last page go whole.
        let pages = |from: Lsn, to: Lsn| (to.div_ceil(PAGE_BYTES) - from / PAGE_BYTES) * PAGE_BYTES;
        if to > from {
            me.observe(|| WalEvent::Written(to));
            me.compute_in_kernel(
                self.writing,
                self.write_ns + pages(from, to) as f64 * self.write_ns_per_byte,
            );
        }
        let (to, segment) = (to.max(from), self.ring.segment_bytes);
        let synced = if syncs { to } else { to / segment * segment };
        if synced > flushed && self.fsync {
            me.perform(Io::Flush(pages(flushed, synced)), self.syncing).await;
        }
        me.store(self.written, to).await;
        self.exchange_positions(me, self.flushed, synced).await;
    }
}
