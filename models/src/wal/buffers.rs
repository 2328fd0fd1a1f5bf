//! The ring of WAL buffers. An inserter that finds it full writes the oldest page out itself.

use std::cell::Cell;

use pgcurve_sim::{Time, Word};

use super::{INSERT_LOCK, Wal, WalEvent};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{Lsn, PAGE_BYTES};
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Need, Remedy};
use crate::base::settings::SettingKind::PagesOrAutomatic;
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::memory::SHARED_BUFFERS;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};

settings! {
    WAL_BUFFERS = Setting::new(
        "wal_buffers",
        PagesOrAutomatic(262_143),
        "-1",
        "The ring of WAL buffers. -1 is a 32nd of `shared_buffers`, from 64kB to 16MB, as from 9.1 on.",
    );
    WAL_ZERO_PAGE_NS = Setting::counted(
        "wal_zero_page_ns",
        "Clearing a WAL buffer for its next page, on the reference core.",
    );
}

static MAPPING_LOCK: LockInfo = LockInfo::new("WALBufMappingLock", "WALBufMapping")
    .guarding("the making of room in the WAL buffers")
    .in_main_array(1);

pub(super) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .needs(&[(Need::Writes, SETTINGS)])
    .locks(&[&MAPPING_LOCK])
    .remedies(&[Remedy::new("raise wal_buffers", &[Change::Set(&WAL_BUFFERS, "128MB")])
        .given(&[Condition::IsNot(&WAL_BUFFERS, "128MB")])
        .on_locks(&[&MAPPING_LOCK, &INSERT_LOCK])
        .on_events(&[super::WAL_WRITE])]);

const SEGMENT_PAGES: u64 = 2048;
const PAGES_MIN: u64 = 4;
const AUTOMATIC_PAGES_MIN: u64 = 8;
/// The wait for an inserter that is a whole ring behind, which has lost its CPU.
const LAGGARD_US: f64 = 50.0;
/// Left to its timer, the WAL writer prepares one ring of buffers after each sleep, and inserters
/// prepare what they need beyond that. A run is shorter than that sleep, and would see only the
/// fast or the slow part of the cycle. So the writer's ring comes in so many parts, evenly spread.
const PARTS_OF_A_ROUND: f64 = 32.0;

/// How far the holder of an insertion lock has come.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub copied_to: Lsn,
    /// It has told the flushers, because it may have to wait.
    pub is_published: bool,
}

impl Progress {
    pub const NONE: Progress = Progress { copied_to: Lsn::MAX, is_published: false };
}

pub(super) struct Ring {
    page_bytes: u64,
    bytes: u64,
    pub segment_bytes: u64,
    /// `InitializedUpTo`, and the line that holds it. Inserters read an array that seldom changes.
    ready_to: Cell<Lsn>,
    ready_line: Word,
    /// With one insertion lock, that one guards the ring.
    mapping_lock: Option<LwLock>,
    zero_page_ns: f64,
    times_full: Cell<u64>,
    /// When the last part of the WAL writer's round came.
    last_part: Cell<Option<Time>>,
    /// Asynchronous commits wake the WAL writer before its timer does.
    pub is_writer_called: Cell<bool>,
}

impl Ring {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, has_own_lock: bool) -> Ring {
        let settings = setup.settings;
        let pages = match settings.number(&WAL_BUFFERS) {
            ..0.0 => {
                (settings.whole(&SHARED_BUFFERS) / 32).clamp(AUTOMATIC_PAGES_MIN, SEGMENT_PAGES)
            }
            given => (given as u64).max(PAGES_MIN),
        };
        let page_bytes = setup.size(PAGE_BYTES, 512);
        let bytes = page_bytes * setup.size(pages, pages.min(64));
        Ring {
            page_bytes,
            bytes,
            segment_bytes: page_bytes * setup.size(SEGMENT_PAGES, 128),
            ready_to: Cell::new(0),
            ready_line: setup.computer.padded_word("XLogCtl.InitializedUpTo"),
            mapping_lock: has_own_lock.then(|| lwlocks.main(&MAPPING_LOCK)),
            zero_page_ns: settings.number(&WAL_ZERO_PAGE_NS),
            times_full: Cell::new(0),
            last_part: Cell::new(None),
            is_writer_called: Cell::new(false),
        }
    }

    pub fn has_room_for(&self, end: Lsn) -> bool {
        end <= self.ready_to.get()
    }

    async fn lock(&self, me: &Process) {
        if let Some(lock) = &self.mapping_lock {
            lock.acquire(me, Exclusive).await;
        }
    }

    async fn unlock(&self, me: &Process) {
        if let Some(lock) = &self.mapping_lock {
            lock.release(me, Exclusive).await;
        }
    }

    /// The end of the buffers that are free, once the WAL has been written so far.
    fn free_to(&self, written: Lsn) -> Lsn {
        written / self.page_bytes * self.page_bytes + self.bytes
    }

    /// The bytes that the WAL writer has prepared since its last part, if the next is due.
    fn take_writers_part(&self, now: Time, delay: Time) -> Option<u64> {
        let ring_pages = (self.bytes / self.page_bytes) as f64;
        let least = 1.0 / PARTS_OF_A_ROUND.min(ring_pages);
        let share_since = |last: Time| now.since(last).as_seconds() / delay.as_seconds();
        let share = self.last_part.get().map_or(least, share_since);
        let pages = (share.min(1.0) * ring_pages).max(1.0) as u64;
        let is_on_timer = self.mapping_lock.is_some() && !self.is_writer_called.get();
        (is_on_timer && share >= least).then(|| {
            self.last_part.set(Some(now));
            pages * self.page_bytes
        })
    }

    async fn prepare_up_to(&self, me: &Process, end: Lsn) {
        let bytes = end - self.ready_to.get();
        me.compute((bytes / self.page_bytes) as f64 * self.zero_page_ns);
        me.write_afresh(bytes);
        self.mark_ready(me, end).await;
    }

    async fn mark_ready(&self, me: &Process, end: Lsn) {
        me.observe(|| WalEvent::Reused(end.saturating_sub(self.bytes)));
        me.store(self.ready_line, end).await;
        self.ready_to.set(end);
    }
}

impl Wal {
    pub fn peek_times_full(&self) -> u64 {
        self.ring.times_full.get()
    }

    /// The most WAL that asynchronous commits can write between two waits for the log device.
    pub fn bytes_between_stalls(&self) -> u64 {
        self.ring.bytes.max(self.ring.segment_bytes)
    }

    /// `AdvanceXLInsertBuffer`, for a record that ends at `end`.
    pub(super) async fn make_room(&self, me: &Process, progress: &Cell<Progress>, end: Lsn) {
        let (ring, start) = (&self.ring, progress.get().copied_to);
        let publish = || {
            let copied_to = ring.ready_to.get().clamp(start, end);
            progress.set(Progress { copied_to, is_published: true });
            me.observe(|| WalEvent::Inserting(Some(copied_to)));
        };
        publish();
        ring.lock(me).await;
        while !ring.has_room_for(end) {
            publish();
            let page_end = ring.ready_to.get() + ring.page_bytes;
            let old_end = page_end.saturating_sub(ring.bytes);
            let written = me.load(self.written).await;
            if written < old_end && !me.has(Bug::WalBufferReusedEarly) {
                self.exchange_positions(me, self.write_request, old_end).await;
                ring.unlock(me).await;
                self.write_old_page(me, old_end).await;
                ring.lock(me).await;
            } else if let Some(bytes) = ring.take_writers_part(me.now(), self.writer_delay) {
                let prepared = ring.free_to(written).min(ring.ready_to.get() + bytes);
                ring.mark_ready(me, prepared.max(page_end)).await;
            } else {
                ring.prepare_up_to(me, page_end).await;
            }
        }
        ring.unlock(me).await;
    }

    async fn write_old_page(&self, me: &Process, end: Lsn) {
        while self.progress.iter().any(|other| other.get().copied_to < end) {
            me.sleep(Time::us(LAGGARD_US), me.computer().reason(&INSERT_LOCK.wait_event())).await;
        }
        self.write_lock.acquire(me, Exclusive).await;
        if me.load(self.written).await < end {
            self.ring.times_full.set(self.ring.times_full.get() + 1);
            self.write(me, end, false).await;
        }
        self.write_lock.release(me, Exclusive).await;
    }

    /// The WAL writer's work when a commit has called it: every buffer that is free, in one hold.
    pub(super) async fn prepare_free_buffers(&self, me: &Process) {
        let ring = &self.ring;
        let Some(lock) = &ring.mapping_lock else { return };
        lock.acquire(me, Exclusive).await;
        let end = ring.free_to(me.load(self.written).await);
        if !ring.has_room_for(end) {
            ring.prepare_up_to(me, end).await;
        }
        lock.release(me, Exclusive).await;
    }
}
