//! The write-ahead log: inserting records. Flushing and the WAL writer are in the submodules.
//!
//! Left out: full WAL buffers, segment switches, `commit_delay` and replication.

mod flush;
mod writer;

use std::cell::Cell;

use pgcurve_sim::{Computer, LINE_BYTES, Reason, Semaphore, Time, Word};

pub(crate) use writer::write_in_background;

use crate::lwlock::{LwLock, LwLocks, MainLock, Mode::Exclusive};
use crate::process::Process;
use crate::settings::SettingKind::{Duration, Switch, Whole};
use crate::settings::{Setting, settings};
use crate::shmem::Setup;
use crate::spinlock::SpinLock;

settings! {
    SYNCHRONOUS_COMMIT = Setting::new("synchronous_commit", Switch, "on", "A commit waits until its record is flushed.");
    FSYNC = Setting::new("fsync", Switch, "on", "A flush waits for the log device.");
    UNLOGGED_TABLES = Setting::switch(
        "unlogged_tables",
        "The tables write no WAL. The commit record is still inserted, and not waited for.",
    );
    WAL_INSERT_LOCKS = Setting::new(
        "wal_insert_locks",
        Whole(1, 1024),
        "1",
        "WAL insertion locks. With more than one, only reserving the space is serial.",
    );
    GROUP_FLUSH = Setting::switch(
        "group_flush",
        "Committers whose records a flush has covered leave without taking WALWriteLock.",
    );
    WAL_WRITER_DELAY = Setting::new("wal_writer_delay", Duration(1e-3), "200ms", "The WAL writer's sleep between flushes.");
    WAL_WRITER_WAKEUP = Setting::switch(
        "wal_writer_wakeup",
        "An asynchronous commit wakes the WAL writer when a whole page is waiting.",
    );
}

/// A position in the log, in bytes.
pub(crate) type Lsn = u64;

const PAGE_BYTES: u64 = 8192;
/// On the reference core: assembling a record, its checksum, and copying it to the buffers.
const RECORD_NS: f64 = 100.0;
const CHECKSUM_NS_PER_BYTE: f64 = 0.15;
const COPY_NS_PER_BYTE: f64 = 0.05;
/// Records land in so many modelled lines, one after the other.
const BUFFER_LINES: u64 = 64;

pub(crate) struct Wal {
    insert_locks: Vec<LwLock>,
    /// The insertion lock that each process tries next.
    favourite: Vec<Cell<usize>>,
    position_lock: SpinLock,
    inserted: Word,
    buffer_lines: Vec<Word>,
    write_lock: LwLock,
    info_lock: SpinLock,
    write_request: Word,
    latest_async_commit: Word,
    flushed: Word,
    /// Each process's private copy of `flushed`.
    known_flushed: Vec<Cell<Lsn>>,
    writer_latch: Semaphore,
    writer_latch_set: Word,
    writer_delay: Time,
    wakes_writer: bool,
    group_flush: bool,
    fsync: bool,
    syncing: Reason,
}

impl Wal {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Wal {
        let (computer, settings) = (setup.computer, setup.settings);
        let padded = |_| lwlocks.at(computer, computer.allocate(128, 128), "WALInsertLock");
        let insert_locks: Vec<LwLock> = match settings.whole(&WAL_INSERT_LOCKS) {
            1 => vec![lwlocks.main(computer, MainLock::WalInsert, "WALInsertLock")],
            count => (0..count).map(padded).collect(),
        };
        let [insertion, info] = [(); 2].map(|()| computer.allocate(LINE_BYTES, 2 * LINE_BYTES));
        Wal {
            favourite: (0..setup.processes)
                .map(|number| Cell::new(number % insert_locks.len()))
                .collect(),
            insert_locks,
            position_lock: SpinLock::new(computer, insertion, "XLogCtl.insertpos_lck"),
            inserted: computer.word(insertion.at(8), "XLogCtl.CurrBytePos"),
            buffer_lines: (0..BUFFER_LINES).map(|_| computer.padded_word("WAL buffer")).collect(),
            write_lock: lwlocks.main(computer, MainLock::WalWrite, "WALWriteLock"),
            info_lock: SpinLock::new(computer, info, "XLogCtl.info_lck"),
            write_request: computer.word(info.at(8), "XLogCtl.LogwrtRqst"),
            latest_async_commit: computer.word(info.at(16), "XLogCtl.asyncXactLSN"),
            flushed: computer.word(info.at(24), "XLogCtl.LogwrtResult"),
            known_flushed: vec![Cell::new(0); setup.processes],
            writer_latch: computer.semaphore(0),
            writer_latch_set: computer.padded_word("walwriter's latch"),
            writer_delay: Time::seconds(settings.number(&WAL_WRITER_DELAY)),
            wakes_writer: settings.on(&WAL_WRITER_WAKEUP),
            group_flush: settings.on(&GROUP_FLUSH),
            fsync: settings.on(&FSYNC),
            syncing: computer.reason("IO:WALSync"),
        }
    }

    pub fn peek_end(&self, computer: &Computer) -> Lsn {
        computer.peek(self.inserted)
    }

    fn inserts_in_parallel(&self) -> bool {
        self.insert_locks.len() > 1
    }

    /// `XLogInsert`. Returns the record's end.
    pub async fn insert(&self, me: &Process, bytes: u64) -> Lsn {
        me.compute(RECORD_NS + bytes as f64 * CHECKSUM_NS_PER_BYTE);
        let favourite = &self.favourite[me.number];
        let (lock, sleeps) = (&self.insert_locks[favourite.get()], me.lock_sleeps.get());
        lock.acquire(me, Exclusive).await;
        if me.lock_sleeps.get() != sleeps {
            favourite.set((favourite.get() + 1) % self.insert_locks.len());
        }
        let start = self.reserve(me, bytes).await;
        let end = start + bytes;
        // Neighbouring records share their first and last lines.
        for position in [start, end] {
            me.store(self.buffer_lines[(position / LINE_BYTES % BUFFER_LINES) as usize], end).await;
        }
        me.compute(bytes as f64 * COPY_NS_PER_BYTE);
        lock.release(me, Exclusive).await;
        if start / PAGE_BYTES != end / PAGE_BYTES {
            self.exchange_positions(me, self.write_request, end).await;
        }
        end
    }

    /// Returns where the space starts. With one insertion lock, that lock guards the position.
    async fn reserve(&self, me: &Process, bytes: u64) -> Lsn {
        if !self.inserts_in_parallel() {
            return me.increase(self.inserted, bytes as i64).await;
        }
        self.position_lock.acquire(me).await;
        let start = me.increase(self.inserted, bytes as i64).await;
        self.position_lock.release(me).await;
        start
    }

    /// Under `info_lck`: raises one shared position to `lsn`, and learns how far the log is flushed.
    async fn exchange_positions(&self, me: &Process, position: Word, lsn: Lsn) -> Lsn {
        self.info_lock.acquire(me).await;
        if me.load(position).await < lsn {
            me.store(position, lsn).await;
        }
        let flushed = me.load(self.flushed).await;
        self.info_lock.release(me).await;
        self.known_flushed[me.number].set(flushed);
        flushed
    }
}
