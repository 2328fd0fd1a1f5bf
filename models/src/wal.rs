//! The write-ahead log: inserting records. Its buffers, flushing, the WAL writer and what a standby
//! is sent are in the submodules.

mod buffers;
mod flush;
mod reservation;
pub(crate) mod stream;
mod writer;

use std::cell::{Cell, OnceCell};

use pgcurve_sim::{Computer, LINE_BYTES, Reason, Time, Word};

pub use reservation::WalReservation;
pub(crate) use writer::write_in_background;

use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{Lsn, PAGE_BYTES};
use crate::base::mechanism::{
    Change, Condition, LockInfo, Mechanism, Need, Remedy, Suspect, Worker,
};
use crate::base::settings::SettingKind::{Choice, Duration, Pages, Switch, Whole};
use crate::base::settings::{Setting, cost, settings};
use crate::process::Process;
use crate::process::hooks::pass;
use crate::process::shmem::Setup;
use crate::sync::latch::Latch;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::spinlock::SpinLock;
use buffers::{Progress, Ring};
use flush::CommitDelay;
use stream::Stream;

settings! {
    SYNCHRONOUS_COMMIT = Setting::new(
        "synchronous_commit",
        Choice(&["off", "local", "remote-write", "on", "remote-apply"]),
        "on",
        "What a commit waits for: nothing, the local flush, or after that a synchronous standby's \
         write, flush or replay.",
    );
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
    WAL_WRITER_WAKEUP_LATE = Setting::switch(
        "wal_writer_wakeup_late",
        "It does so only once `wal_writer_flush_after` is waiting.",
    );
    WAL_WRITER_FLUSH_AFTER = Setting::new(
        "wal_writer_flush_after",
        Pages(1 << 31),
        "1MB",
        "The WAL after which the WAL writer syncs, and with `wal_writer_wakeup_late` is woken.",
    );
    WAL_WRITER_SYNCS_LATE = Setting::switch(
        "wal_writer_syncs_late",
        "The WAL writer syncs only after `wal_writer_delay` or `wal_writer_flush_after`.",
    );
    ATOMIC_WAL_POSITIONS = Setting::switch(
        "atomic_wal_positions",
        "How far the log is complete and flushed is read without a lock.",
    );
    WAL_PROGRESS_ATOMIC = Setting::switch(
        "wal_progress_atomic",
        "An inserter clears its progress with one atomic operation, not under its lock's list of waiters.",
    );
    WAL_RECORD_NS = Setting::counted(
        "wal_record_ns",
        "Assembling a WAL record, on the reference core.",
    );
    WAL_INSERT_NS = Setting::counted(
        "wal_insert_ns",
        "The work on a record under its insertion lock, on the reference core.",
    );
    WAL_CHECKSUM_NS_PER_BYTE = Setting::counted(
        "wal_checksum_ns_per_byte",
        "A record's checksum, on the reference core.",
    );
    WAL_COPY_NS_PER_BYTE = Setting::counted(
        "wal_copy_ns_per_byte",
        "Copying a record to the WAL buffers, on the reference core.",
    );
    WAL_WRITE_NS = cost!(wal_write_ns = 2000.0 in 700.0..=8000.0 for AllMachines,
        "The system call that writes WAL, on the reference core.",
        Assumed(""));
    WAL_WRITE_NS_PER_BYTE = cost!(wal_write_ns_per_byte = 0.15 in 0.05..=1.0 for AllMachines,
        "The kernel's copy of what it writes, on the reference core.",
        Assumed(""));
}

static INSERT_LOCK: LockInfo =
    LockInfo::new("WALInsertLock", "WALInsert").guarding("WAL insertion").in_main_array(7);
static WRITE_LOCK: LockInfo =
    LockInfo::new("WALWriteLock", "WALWrite").guarding("the queue to flush WAL").in_main_array(8);
pub(crate) static WAL_WRITER: Worker = Worker { name: "walwriter" };
const WAL_SYNC: &str = "IO:WalSync";
/// The wait events of a commit that waits for the log device.
pub const FLUSH_WAITS: [&str; 2] = [WAL_SYNC, "LWLock:WALWrite"];
pub(crate) const WAL_WRITE: &str = "IO:WalWrite";
/// The wait event of a process that makes a page of an SLRU durable.
pub(crate) const SLRU_SYNC: &str = "IO:SlruSync";

pub(crate) static MECHANISMS: &[&Mechanism] =
    &[&MECHANISM, &buffers::MECHANISM, &flush::MECHANISM, &reservation::MECHANISM];

static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .needs(&[(Need::Writes, SETTINGS)])
    .history(&[
        ("2007-08-13", &SYNCHRONOUS_COMMIT, "off"), // The tree's default, for four weeks.
        ("2007-09-10", &SYNCHRONOUS_COMMIT, "on"),
        ("2011-11-13", &WAL_WRITER_WAKEUP, "on"),
        ("2012-01-30", &GROUP_FLUSH, "on"),
        ("2013-07-08", &WAL_INSERT_LOCKS, "8"),
        ("2016-02-15", &WAL_WRITER_SYNCS_LATE, "on"), // The day is from memory.
        ("2023-07-25", &WAL_PROGRESS_ATOMIC, "on"),   // The day is from memory.
        ("2023-11-27", &WAL_WRITER_WAKEUP_LATE, "on"), // The day is from memory.
        ("2024-04-07", &ATOMIC_WAL_POSITIONS, "on"),  // The day is from memory.
    ])
    .locks(&[&INSERT_LOCK, &WRITE_LOCK])
    .workers(&[&WAL_WRITER])
    .suspects(&[Suspect::contention(
        "log-device",
        Remedy::new(
            "the disk that holds the WAL",
            &[
                Change::Cost("log_flush_us", |_| 0.0),
                Change::Cost("log_mb_per_s", |_| 1e6),
                Change::Cost("log_iops", |_| 0.0),
            ],
        )
        .on_events(&[WAL_SYNC, SLRU_SYNC])
        .on_locks(&[&WRITE_LOCK]),
    )])
    .remedies(&[Remedy::new(
        "commit asynchronously, which can lose the last commits in a crash",
        &[Change::Set(&SYNCHRONOUS_COMMIT, "off")],
    )
    .given(&[Condition::IsNot(&SYNCHRONOUS_COMMIT, "off")])
    .on_events(&[WAL_SYNC])
    .on_locks(&[&WRITE_LOCK])]);

/// Records land in so many modelled lines, one after the other.
const BUFFER_LINES: u64 = 64;

/// For the checker.
pub(crate) enum WalEvent {
    Reserved(std::ops::Range<Lsn>),
    /// The process's record is unfinished from here on, or else finished.
    Inserting(Option<Lsn>),
    Written(Lsn),
    /// The buffers of the pages up to here are given to later pages.
    Reused(Lsn),
}

pub(crate) struct Wal {
    insert_locks: Vec<LwLock>,
    /// Of each lock's holder.
    progress: Vec<Cell<Progress>>,
    ring: Ring,
    commit_delay: Option<CommitDelay>,
    /// Set if there is a standby.
    pub stream: OnceCell<Stream>,
    records: Cell<u64>,
    /// The insertion lock that each process tries next.
    favourite: Vec<Cell<usize>>,
    position_lock: SpinLock,
    /// It stands in for that lock.
    pub reservation: Option<Box<dyn WalReservation>>,
    inserted: Word,
    buffer_lines: Vec<Word>,
    write_lock: LwLock,
    info_lock: SpinLock,
    write_request: Word,
    latest_async_commit: Word,
    written: Word,
    flushed: Word,
    /// With atomic positions: no insertion before this is still in progress.
    complete: Option<Word>,
    /// Each process's private copy of `flushed`.
    known_flushed: Vec<Cell<Lsn>>,
    writer_latch: Latch,
    /// The WAL writer leaves less than this unsynced until its delay is over.
    writer_syncs_at: u64,
    writer_delay: Time,
    /// The whole pages that must be waiting before the writer is woken, if it ever is.
    wakes_writer_at: Option<u64>,
    group_flush: bool,
    has_atomic_progress: bool,
    fsync: bool,
    record_ns: f64,
    insert_ns: f64,
    checksum_ns_per_byte: f64,
    copy_ns_per_byte: f64,
    write_ns: f64,
    write_ns_per_byte: f64,
    writing: Reason,
    syncing: Reason,
}

impl Wal {
    /// `xids` are those that the backends advertise.
    pub fn new(setup: &Setup, lwlocks: &LwLocks, xids: Vec<Word>) -> Wal {
        let (computer, settings) = (setup.computer, setup.settings);
        let padded = |_| lwlocks.at(computer.allocate(128, 128), &INSERT_LOCK);
        let insert_locks: Vec<LwLock> = match settings.whole(&WAL_INSERT_LOCKS) {
            1 => vec![lwlocks.main(&INSERT_LOCK)],
            count => (0..count).map(padded).collect(),
        };
        let [insertion, info] = [(); 2].map(|()| computer.allocate(LINE_BYTES, 2 * LINE_BYTES));
        let is_woken_late = settings.on(&WAL_WRITER_WAKEUP_LATE);
        let waiting_pages = if is_woken_late { settings.whole(&WAL_WRITER_FLUSH_AFTER) } else { 1 };
        Wal {
            favourite: (0..setup.roster.len())
                .map(|number| Cell::new(number % insert_locks.len()))
                .collect(),
            progress: vec![Cell::new(Progress::NONE); insert_locks.len()],
            ring: Ring::new(setup, lwlocks, insert_locks.len() > 1),
            commit_delay: CommitDelay::new(setup, xids),
            stream: OnceCell::new(),
            records: Cell::new(0),
            insert_locks,
            position_lock: SpinLock::new(computer, insertion, "XLogCtl.insertpos_lck"),
            reservation: reservation::LockFree::if_on(setup),
            inserted: computer.word(insertion.at(8), "XLogCtl.CurrBytePos"),
            buffer_lines: (0..BUFFER_LINES).map(|_| computer.padded_word("WAL buffer")).collect(),
            write_lock: lwlocks.main(&WRITE_LOCK),
            info_lock: SpinLock::new(computer, info, "XLogCtl.info_lck"),
            write_request: computer.word(info.at(8), "XLogCtl.LogwrtRqst"),
            latest_async_commit: computer.word(info.at(16), "XLogCtl.asyncXactLSN"),
            written: computer.word(info.at(40), "XLogCtl.LogwrtResult"),
            flushed: computer.word(info.at(24), "XLogCtl.LogwrtResult"),
            complete: settings
                .on(&ATOMIC_WAL_POSITIONS)
                .then(|| computer.word(info.at(32), "XLogCtl.logInsertResult")),
            known_flushed: vec![Cell::new(0); setup.roster.len()],
            writer_latch: Latch::new(computer, "walwriter's latch"),
            writer_syncs_at: u64::from(settings.on(&WAL_WRITER_SYNCS_LATE))
                * settings.whole(&WAL_WRITER_FLUSH_AFTER)
                * PAGE_BYTES,
            writer_delay: Time::seconds(settings.number(&WAL_WRITER_DELAY)),
            wakes_writer_at: settings.on(&WAL_WRITER_WAKEUP).then_some(waiting_pages.max(1)),
            group_flush: settings.on(&GROUP_FLUSH),
            has_atomic_progress: settings.on(&WAL_PROGRESS_ATOMIC),
            fsync: settings.on(&FSYNC),
            record_ns: settings.number(&WAL_RECORD_NS),
            insert_ns: settings.number(&WAL_INSERT_NS),
            checksum_ns_per_byte: settings.number(&WAL_CHECKSUM_NS_PER_BYTE),
            copy_ns_per_byte: settings.number(&WAL_COPY_NS_PER_BYTE),
            write_ns: settings.number(&WAL_WRITE_NS),
            write_ns_per_byte: settings.number(&WAL_WRITE_NS_PER_BYTE),
            writing: computer.reason(WAL_WRITE),
            syncing: computer.reason(WAL_SYNC),
        }
    }

    pub fn peek_end(&self, computer: &Computer) -> Lsn {
        computer.peek(self.inserted)
    }

    pub fn peek_records(&self) -> u64 {
        self.records.get()
    }

    fn inserts_in_parallel(&self) -> bool {
        self.insert_locks.len() > 1
    }

    /// `XLogInsert`. Returns the record's end.
    pub async fn insert(&self, me: &Process, bytes: u64) -> Lsn {
        pass!(me, WalInsert);
        me.compute(self.record_ns + bytes as f64 * self.checksum_ns_per_byte);
        let favourite = &self.favourite[me.number];
        let (lock, sleeps) = (&self.insert_locks[favourite.get()], me.lock_sleeps.get());
        let progress = &self.progress[favourite.get()];
        lock.acquire(me, Exclusive).await;
        if me.lock_sleeps.get() != sleeps {
            favourite.set((favourite.get() + 1) % self.insert_locks.len());
        }
        let start = self.reserve(me, bytes, Some(progress)).await;
        let end = start + bytes;
        if !self.ring.has_room_for(end) {
            Box::pin(self.make_room(me, progress, end)).await;
        }
        self.records.set(self.records.get() + 1);
        if let Some(stream) = self.stream.get() {
            stream.append(me, end, bytes);
        }
        // Neighbouring records share their first and last lines.
        for position in [start, end] {
            me.store(self.buffer_lines[(position / LINE_BYTES % BUFFER_LINES) as usize], end).await;
        }
        me.write_afresh(bytes.saturating_sub(LINE_BYTES));
        me.compute(self.insert_ns + bytes as f64 * self.copy_ns_per_byte);
        progress.set(Progress::NONE);
        me.observe(|| WalEvent::Inserting(None));
        if self.inserts_in_parallel() {
            // `LWLockReleaseClearVar` works on the lock's line.
            for _ in 0..if self.has_atomic_progress { 1 } else { 2 } {
                me.fetch_add(lock.state_word(), 0).await;
            }
        }
        lock.release(me, Exclusive).await;
        if start / PAGE_BYTES != end / PAGE_BYTES {
            self.exchange_positions(me, self.write_request, end).await;
        }
        end
    }

    /// Returns where the space starts. With one insertion lock, that lock guards the position.
    async fn reserve(&self, me: &Process, bytes: u64, progress: Option<&Cell<Progress>>) -> Lsn {
        if let Some(other) = self.reservation.as_deref().filter(|_| self.inserts_in_parallel()) {
            return match progress {
                Some(progress) => Box::pin(self.reserve_with(other, me, bytes, progress)).await,
                None => me.load(self.inserted).await,
            };
        }
        if self.inserts_in_parallel() {
            self.position_lock.acquire(me).await;
        }
        let start = me.increase(self.inserted, bytes as i64).await;
        if let Some(progress) = progress {
            progress.set(Progress { copied_to: start, is_published: false });
            me.observe(|| WalEvent::Reserved(start..start + bytes));
        }
        if self.inserts_in_parallel() {
            self.position_lock.release(me).await;
        }
        start
    }

    /// Until it knows its place, the inserter holds flushers back to the earliest that it can be.
    async fn reserve_with(
        &self,
        other: &dyn WalReservation,
        me: &Process,
        bytes: u64,
        progress: &Cell<Progress>,
    ) -> Lsn {
        progress.set(Progress { copied_to: self.peek_end(me.computer()), is_published: false });
        let start = other.reserve(me, self.inserted, bytes).await;
        progress.set(Progress { copied_to: start, is_published: false });
        me.observe(|| WalEvent::Reserved(start..start + bytes));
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

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::process::rig::Rig;

    /// Eight processes commit 50 records each.
    fn flushes(insert_locks: &str, group_flush: &str) -> f64 {
        let rig = Rig::new(8, &[(&WAL_INSERT_LOCKS, insert_locks), (&GROUP_FLUSH, group_flush)]);
        let wal = Rc::new(Wal::new(&rig.setup(), &LwLocks::new(&rig.setup(), None), Vec::new()));
        let (procs, log) = (rig.procs(), wal.clone());
        let computer = rig.run(procs, async move |me| {
            for _ in 0..50 {
                let end = log.insert(me, 100).await;
                log.flush(me, end).await;
                assert!(end % 100 == 0 && log.peek_flushed(me.computer()) >= end);
            }
        });
        assert_eq!(wal.peek_end(&computer), 8 * 50 * 100);
        computer.busy_seconds().log_device / 100e-6
    }

    #[test]
    fn records_never_overlap_and_a_group_shares_its_flushes() {
        // A record waits for the flush in progress at most, and then goes with the next.
        let most = 2.2 * 50.0;
        assert!(flushes("1", "on") < most && flushes("4", "on") < most);
        assert!(flushes("1", "off") > most);
    }
}
