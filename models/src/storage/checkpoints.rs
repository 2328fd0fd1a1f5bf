//! Checkpoints, as far as they add WAL and disk writes.
//!
//! A run may be far shorter than the time between checkpoints, so each changed page is placed at a
//! random phase of that cycle. The run then sees the average over it.

use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::{Io, Time};

use crate::base::draws::Draws;
use crate::base::ids::PAGE_BYTES;
use crate::base::mechanism::{Mechanism, Need, Worker};
use crate::base::settings::SettingKind::{Duration, Memory, Number, Switch};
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
        "The share of that time over which a checkpoint spreads its writes.",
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
        ("2017-11-07", &WAL_OF_TWO_CHECKPOINTS, "off"),       // The day is from memory.
        ("2021-03-24", &CHECKPOINT_COMPLETION_TARGET, "0.9"), // The day is from memory.
    ])
    .workers(&[&CHECKPOINTER]);

const WRITE_BATCHES: u64 = 1000;
const POLL_S: f64 = 1.0;

pub(crate) struct Checkpoints {
    wal: Rc<Wal>,
    timeout_s: f64,
    completion_target: f64,
    /// The WAL from one checkpoint to the next, at most.
    distance_bytes: f64,
    image_bytes: u64,
    dirty_pages: Cell<u64>,
    transactions: Cell<u64>,
}

impl Checkpoints {
    pub fn new(setup: &Setup, wal: Rc<Wal>) -> Checkpoints {
        let completion_target = setup.settings.number(&CHECKPOINT_COMPLETION_TARGET);
        let cycles_kept = if setup.settings.on(&WAL_OF_TWO_CHECKPOINTS) { 2.0 } else { 1.0 };
        Checkpoints {
            wal,
            distance_bytes: setup.settings.number(&MAX_WAL_SIZE) * PAGE_BYTES as f64
                / (cycles_kept + completion_target),
            timeout_s: setup.settings.number(&CHECKPOINT_TIMEOUT),
            completion_target,
            image_bytes: if setup.settings.on(&FULL_PAGE_WRITES) { PAGE_BYTES } else { 0 },
            dirty_pages: Cell::new(0),
            transactions: Cell::new(0),
        }
    }

    pub fn note_transaction(&self) {
        self.transactions.set(self.transactions.get() + 1);
    }

    /// The time between checkpoints, at the run's rate of WAL so far.
    fn cycle_s(&self, me: &Process) -> f64 {
        let wal_bytes = self.wal.peek_end(me.computer()) as f64;
        self.timeout_s.min(self.distance_bytes / wal_bytes * me.computer().now().as_seconds())
    }

    /// Accounts for the change of a page that changes once in `interval` transactions, and stays in
    /// the buffers for `stay`. Returns the bytes that its image adds to the WAL record.
    pub fn note_change(&self, me: &Process, draws: &mut Draws, interval: f64, stay: f64) -> u64 {
        let computer = me.computer();
        let per_cycle =
            self.transactions.get() as f64 / computer.now().as_seconds() * self.cycle_s(me);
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

/// The checkpointer, forever.
pub(crate) async fn write_checkpoints(me: Process, checkpoints: Rc<Checkpoints>) {
    let waiting = me.idles_on("Activity:CheckpointerMain");
    let mut last_start = Time::ZERO;
    loop {
        me.sleep(Time::seconds(POLL_S), waiting).await;
        let cycle_s = checkpoints.cycle_s(&me);
        if me.now().since(last_start).as_seconds() + POLL_S / 2.0 < cycle_s {
            continue;
        }
        last_start = me.now();
        let batch_s = cycle_s * checkpoints.completion_target / WRITE_BATCHES as f64;
        let pages = checkpoints.dirty_pages.take();
        for batch in (0..WRITE_BATCHES).filter(|_| pages > 0) {
            let share = |batch: u64| pages * batch / WRITE_BATCHES;
            (share(batch)..share(batch + 1)).for_each(|_| me.computer().submit(Io::Write));
            me.sleep(Time::seconds(batch_s), waiting).await;
        }
    }
}
