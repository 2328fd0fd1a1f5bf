//! What changed pages cost later: their images in the WAL, and their writes to the data disks.
//!
//! A run may be far shorter than the time between checkpoints, so each changed page is placed at a
//! random phase of that cycle. The run then sees the average over it. In a steady state pages are
//! written as fast as they become dirty, so a change that will need a write makes it at once.
//!
//! A run that has outlasted several cycles sees each checkpoint as the burst of writes that it is.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use pgcurve_sim::{Computer, Reason, Time};

use super::aging::Rhythm;
use super::buffers::strategy::{DATA_FILE_WRITE, PAGE_WRITE_US};
use crate::base::draws::Draws;
use crate::base::ids::PAGE_BYTES;
use crate::base::mechanism::{Change, Condition, Mechanism, Need, Remedy, Worker};
use crate::base::settings::SettingKind::{Duration, Memory, Number, Pages, Switch};
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::wal::Wal;

settings! {
    CHECKPOINT_TIMEOUT = Setting::new("checkpoint_timeout", Duration(1.0), "5min", "The time between checkpoints.");
    CHECKPOINT_COMPLETION_TARGET = Setting::new(
        "checkpoint_completion_target",
        Number(0.0, 1.0),
        "0",
        "The share of that time over which a checkpoint spreads its writes. The WAL written meanwhile \
         counts toward `max_wal_size`.",
    );
    CHECKPOINT_FLUSH_AFTER = Setting::new(
        "checkpoint_flush_after",
        Pages(256),
        "0",
        "With 0, a checkpoint's pages wait in the kernel's cache until they expire or its fsync \
         sends them all. With any other size they go to the disks as they come.",
    );
    MAX_WAL_SIZE = Setting::new(
        "max_wal_size",
        Memory(1_048_576.0),
        "1TB",
        "WAL that forces a checkpoint, counting what is written while it runs. The default is not \
         PostgreSQL's, so that the timeout decides.",
    );
    WAL_OF_TWO_CHECKPOINTS = Setting::new(
        "wal_of_two_checkpoints",
        Switch,
        "on",
        "WAL is kept back to the checkpoint before the last, and counts toward `max_wal_size`.",
    );
    FULL_PAGE_WRITES = Setting::new(
        "full_page_writes",
        Switch,
        "on",
        "A page's first change after a checkpoint puts its image in the WAL.",
    );
}

pub(crate) static CHECKPOINTER: Worker = Worker { name: "checkpointer" };

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .needs(&[(Need::Writes, SETTINGS)])
    .history(&[
        ("2007-06-28", &CHECKPOINT_COMPLETION_TARGET, "0.5"), // The day is from memory.
        ("2016-03-10", &CHECKPOINT_FLUSH_AFTER, "256kB"),     // The day is from memory.
        ("2017-11-07", &WAL_OF_TWO_CHECKPOINTS, "off"),       // The day is from memory.
        ("2021-03-24", &CHECKPOINT_COMPLETION_TARGET, "0.9"), // The day is from memory.
    ])
    .workers(&[&CHECKPOINTER])
    .remedies(&[Remedy::new(
        "take a checkpoint once an hour, which lengthens a recovery",
        &[Change::Set(&CHECKPOINT_TIMEOUT, "1h"), Change::Set(&MAX_WAL_SIZE, "1TB")],
    )
    .given(&[Condition::IsNot(&CHECKPOINT_TIMEOUT, "1h")])
    .on_events(&[DATA_FILE_WRITE])]);

/// `CheckpointWriteDelay`'s sleep.
const NAP_MS: f64 = 100.0;
/// Linux's `vm.dirty_expire_centisecs`. A page that is evicted twice within it reaches the disk once.
const KERNEL_KEEPS_S: f64 = 30.0;
/// New pages follow each other, so the kernel writes so many in one request. Assumed: 128 kB.
const PAGES_MERGED: u64 = 16;
/// The pace is that of about the last such part of the run, so that its start is soon forgotten.
const PACE_PARTS: f64 = 4.0;

/// From so many cycles on, checkpoints come in bursts.
const CYCLES_AVERAGED: f64 = 4.0;

/// What the average transaction takes.
#[derive(Clone, Copy, Default)]
struct Pace {
    seconds: f64,
    wal_bytes: f64,
}

pub(crate) struct Checkpoints {
    wal: Rc<Wal>,
    timeout_s: f64,
    completion_target: f64,
    /// For how many naps the kernel keeps a checkpoint's pages, unless the fsync comes first.
    naps_kept: usize,
    /// The WAL from one checkpoint to the next, at most.
    distance_bytes: f64,
    image_bytes: u64,
    write_ns: f64,
    writing: Reason,
    transactions: Cell<f64>,
    /// The time and the WAL of all transactions so far.
    totals: Cell<Pace>,
    pace: Cell<Pace>,
    /// Pages that the checkpointer has yet to spend its time on.
    pages_due: Cell<u64>,
    /// Those pages reach the kernel only when the checkpointer comes to them.
    are_bursts: Cell<bool>,
    new_pages: Cell<u64>,
}

impl Checkpoints {
    pub fn new(setup: &Setup, wal: Rc<Wal>) -> Checkpoints {
        let settings = setup.settings;
        let cycles_kept = if settings.on(&WAL_OF_TWO_CHECKPOINTS) { 2.0 } else { 1.0 };
        Checkpoints {
            wal,
            distance_bytes: settings.number(&MAX_WAL_SIZE) * PAGE_BYTES as f64
                / (cycles_kept + settings.number(&CHECKPOINT_COMPLETION_TARGET)),
            timeout_s: settings.number(&CHECKPOINT_TIMEOUT),
            completion_target: settings.number(&CHECKPOINT_COMPLETION_TARGET),
            naps_kept: match settings.number(&CHECKPOINT_FLUSH_AFTER) > 0.0 {
                true => 0,
                false => (KERNEL_KEEPS_S * 1e3 / NAP_MS) as usize,
            },
            image_bytes: if settings.on(&FULL_PAGE_WRITES) { PAGE_BYTES } else { 0 },
            write_ns: settings.number(&PAGE_WRITE_US) * 1e3,
            writing: setup.computer.reason(DATA_FILE_WRITE),
            transactions: Cell::default(),
            totals: Cell::default(),
            pace: Cell::default(),
            pages_due: Cell::default(),
            are_bursts: Cell::default(),
            new_pages: Cell::default(),
        }
    }

    /// One of the workload's transactions begins.
    pub fn note_transaction(&self, computer: &Computer) {
        let (seconds, wal_bytes) =
            (computer.now().as_seconds(), self.wal.peek_end(computer) as f64);
        let before = self.totals.replace(Pace { seconds, wal_bytes });
        self.transactions.update(|count| count + 1.0);
        let weight = (PACE_PARTS / self.transactions.get()).min(1.0);
        let blend = |mean: f64, latest: f64| mean + weight * (latest - mean);
        self.pace.update(|pace| Pace {
            seconds: blend(pace.seconds, seconds - before.seconds),
            wal_bytes: blend(pace.wal_bytes, wal_bytes - before.wal_bytes),
        });
    }

    /// Accounts for the change of a page. Returns the bytes that its image adds to the WAL record.
    pub fn note_change(
        &self,
        me: &Process,
        mut draws: Draws,
        page: Rhythm,
        is_logged: bool,
    ) -> u64 {
        let pace = self.pace.get();
        let per_cycle = (self.timeout_s / pace.seconds).min(self.distance_bytes / pace.wal_bytes);
        let (phase, since_last_change) = (draws.uniform(), page.interval * draws.exponential());
        // Checkpoints pass unlogged tables by.
        let is_first_of_cycle = is_logged && since_last_change > phase * per_cycle;
        let was_evicted = since_last_change > page.evicted_after;
        let was_written_back = since_last_change > phase * KERNEL_KEEPS_S / pace.seconds;
        if is_first_of_cycle || was_evicted && was_written_back {
            let awaits_checkpoint = page.evicted_after > (1.0 - phase) * per_cycle;
            if !(awaits_checkpoint && self.are_bursts.get()) {
                me.computer().dirty_page();
            }
            self.pages_due.update(|pages| pages + u64::from(awaits_checkpoint));
        }
        if is_first_of_cycle { self.image_bytes } else { 0 }
    }

    /// Accounts for pages that were added to a table or an index.
    pub fn note_new_pages(&self, me: &Process, pages: u64) {
        let unwritten = self.new_pages.get() + pages;
        (0..unwritten / PAGES_MERGED).for_each(|_| me.computer().dirty_page());
        self.new_pages.set(unwritten % PAGES_MERGED);
    }

    fn cycle_s(&self) -> f64 {
        let Pace { seconds, wal_bytes } = self.pace.get();
        self.timeout_s.min(self.distance_bytes / wal_bytes * seconds)
    }

    fn hand_over(&self, me: &Process, pages: u64) {
        me.compute_in_kernel(self.writing, pages as f64 * self.write_ns);
    }

    /// What the kernel does to a writer while too many pages are dirty.
    pub async fn pause(&self, me: &Process) {
        me.sleep(me.computer().write_pause(), self.writing).await;
    }
}

/// The checkpointer, forever.
pub(crate) async fn write_checkpoints(me: Process, checkpoints: Rc<Checkpoints>) {
    let (nap, napping) = (Time::ms(NAP_MS), me.idles_on("Activity:CheckpointerMain"));
    let mut written = 0;
    while me.now().as_seconds() < CYCLES_AVERAGED * checkpoints.cycle_s().max(NAP_MS / 1e3) {
        me.sleep(nap, napping).await;
        let pages = checkpoints.pages_due.take();
        checkpoints.hand_over(&me, pages);
        written += pages;
    }
    // The first burst is of an average cycle's pages, so that the disks get no holiday.
    let mut pages = (written as f64 * checkpoints.cycle_s() / me.now().as_seconds()) as u64;
    checkpoints.are_bursts.set(true);
    let mut in_cache = VecDeque::new();
    loop {
        let naps = (checkpoints.cycle_s() * 1e3 / NAP_MS).ceil().max(1.0);
        let busy_naps = (naps * checkpoints.completion_target).ceil().max(1.0) as u64;
        for naps_left in (0..naps as u64).map(|nap| busy_naps.saturating_sub(nap)) {
            let share = pages.checked_div(naps_left).unwrap_or(0);
            in_cache.push_back(share);
            // The fsync follows the last page.
            let kept = if naps_left > 1 { checkpoints.naps_kept } else { 0 };
            let sent: u64 = in_cache.drain(..in_cache.len().saturating_sub(kept)).sum();
            (0..sent).for_each(|_| me.computer().dirty_page());
            checkpoints.hand_over(&me, share);
            pages -= share;
            me.sleep(nap, napping).await;
        }
        pages = checkpoints.pages_due.take();
    }
}
