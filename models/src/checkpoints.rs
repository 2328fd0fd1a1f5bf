//! Checkpoints, as far as they add WAL and disk writes.
//!
//! A run may be far shorter than the time between checkpoints, so each changed page is placed at a
//! random phase of that cycle. The run then sees the average over it.

use std::cell::Cell;

use pgcurve_sim::{Computer, Io, Time};

use crate::connection::Draws;
use crate::process::Process;
use crate::settings::SettingKind::{Duration, Number, Switch};
use crate::settings::{Setting, settings};
use crate::shmem::Setup;

settings! {
    CHECKPOINT_TIMEOUT = Setting::new("checkpoint_timeout", Duration(1.0), "5min", "The time between checkpoints.");
    CHECKPOINT_COMPLETION_TARGET = Setting::new(
        "checkpoint_completion_target",
        Number(0.0, 1.0),
        "0",
        "The share of that time over which a checkpoint spreads its writes.",
    );
    FULL_PAGE_WRITES = Setting::new(
        "full_page_writes",
        Switch,
        "on",
        "A page's first change after a checkpoint puts its image in the WAL.",
    );
}

const PAGE_IMAGE_BYTES: u64 = 8192;
const WRITE_BATCHES: u64 = 1000;

pub(crate) struct Checkpoints {
    timeout_s: f64,
    completion_target: f64,
    image_bytes: u64,
    dirty_pages: Cell<u64>,
    transactions: Cell<u64>,
}

impl Checkpoints {
    pub fn new(setup: &Setup) -> Checkpoints {
        Checkpoints {
            timeout_s: setup.settings.number(&CHECKPOINT_TIMEOUT),
            completion_target: setup.settings.number(&CHECKPOINT_COMPLETION_TARGET),
            image_bytes: if setup.settings.on(&FULL_PAGE_WRITES) { PAGE_IMAGE_BYTES } else { 0 },
            dirty_pages: Cell::new(0),
            transactions: Cell::new(0),
        }
    }

    pub fn note_transaction(&self) {
        self.transactions.set(self.transactions.get() + 1);
    }

    /// Accounts for the change of a page that changes once in `interval` transactions, and stays in
    /// the buffers for `stay`. Returns the bytes that its image adds to the WAL record.
    pub fn note_change(&self, computer: &Computer, draws: &mut Draws, interval: f64, stay: f64) -> u64 {
        let per_cycle = self.transactions.get() as f64 / computer.now().as_seconds() * self.timeout_s;
        let (phase, since_last_change) = (draws.uniform(), interval * draws.exponential());
        let first_of_cycle = since_last_change > phase * per_cycle;
        if first_of_cycle || since_last_change > stay {
            if stay < (1.0 - phase) * per_cycle {
                computer.submit(Io::Write);
            } else {
                self.dirty_pages.set(self.dirty_pages.get() + 1);
            }
        }
        if first_of_cycle { self.image_bytes } else { 0 }
    }
}

/// The checkpointer, for good.
pub(crate) async fn write_checkpoints(me: Process) {
    let (checkpoints, waiting) = (&me.server.checkpoints, me.computer().reason("Activity:CheckpointerMain"));
    let batch_s = checkpoints.timeout_s * checkpoints.completion_target / WRITE_BATCHES as f64;
    for cycle in 1u32.. {
        me.sleep(Time::seconds(checkpoints.timeout_s * f64::from(cycle)).since(me.now()), waiting).await;
        let pages = checkpoints.dirty_pages.take();
        for batch in (0..WRITE_BATCHES).filter(|_| pages > 0) {
            let share = |batch: u64| pages * batch / WRITE_BATCHES;
            (share(batch)..share(batch + 1)).for_each(|_| me.computer().submit(Io::Write));
            me.sleep(Time::seconds(batch_s), waiting).await;
        }
    }
}
