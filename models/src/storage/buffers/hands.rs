//! The clock hand: which buffer is looked at next.

use std::cell::RefCell;
use std::ops::Range;

use pgcurve_sim::Word;

use super::strategy::ATOMIC_CLOCK_SWEEP;
use crate::base::mechanism::{Condition, Mechanism, Need};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, settings};
use crate::base::step::Step;
use crate::process::Process;
use crate::process::shmem::Setup;

settings! {
    CLOCK_SWEEP_BATCH = Setting::new(
        "clock_sweep_batch",
        Whole(1, 4096),
        "1",
        "A backend claims so many steps of the clock hand at a time.",
    );
    CLOCK_SWEEP_PER_NODE = Setting::switch(
        "clock_sweep_per_node",
        "Each NUMA node has its share of the buffers, with a clock hand of its own.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .needs(&[
        (Need::Value(&ATOMIC_CLOCK_SWEEP, "on"), SETTINGS),
        (Need::Nodes, &[&CLOCK_SWEEP_PER_NODE]),
        (Need::Evictions, SETTINGS),
    ])
    .reconstructions(&[
        Condition::IsNot(&CLOCK_SWEEP_BATCH, "1"),
        Condition::Is(&CLOCK_SWEEP_PER_NODE, "on"),
    ]);

/// The choice of a buffer to evict, once the free list is empty.
pub trait VictimAlgorithm {
    /// The next buffer to look at, from 0 up to [`Setup::buffers`].
    fn next<'a>(&'a self, me: &'a Process) -> Step<'a, u64>;

    /// The new usage count of a buffer that nobody has pinned, or nothing to evict it.
    fn age(&self, usage: u8) -> Option<u8> {
        usage.checked_sub(1)
    }
}

pub(super) struct Hands {
    /// The first shares its line with the rest of `BufferStrategyControl`.
    hands: Vec<Word>,
    buffers: u64,
    batch: u64,
    /// By process: a hand, and the steps that it has claimed of that.
    claimed: Vec<RefCell<(u64, Range<u64>)>>,
}

impl Hands {
    pub fn new(setup: &Setup, first: Word) -> Hands {
        let (settings, buffers) = (setup.settings, setup.buffers());
        let is_atomic = settings.on(&ATOMIC_CLOCK_SWEEP);
        let count = if is_atomic && settings.on(&CLOCK_SWEEP_PER_NODE) {
            setup.computer.nodes()
        } else {
            1
        };
        // Each hand must have more buffers than can be pinned at once.
        let count = count.min(buffers as usize / (4 * setup.processes())).max(1);
        let others =
            (1..count).map(|_| setup.computer.padded_word("StrategyControl.nextVictimBuffer"));
        Hands {
            hands: [first].into_iter().chain(others).collect(),
            buffers,
            batch: if is_atomic { settings.whole(&CLOCK_SWEEP_BATCH) } else { 1 },
            claimed: vec![RefCell::default(); setup.processes()],
        }
    }

    /// The line that the process counts its allocations on.
    pub fn own(&self, me: &Process) -> (u64, Word) {
        let number = me.node() % self.hands.len();
        (number as u64, self.hands[number])
    }

    pub fn all(&self) -> &[Word] {
        &self.hands
    }

    pub fn buffer_at(&self, hand: u64, step: u64) -> u64 {
        let share = self.buffers / self.hands.len() as u64;
        hand * share + step % share
    }

    /// `ClockSweepTick`.
    pub async fn next(&self, me: &Process) -> u64 {
        let claimed = &self.claimed[me.number];
        if claimed.borrow().1.is_empty() {
            let ((number, hand), batch) = (self.own(me), self.batch);
            let first = me.fetch_add(hand, batch as i64).await;
            claimed.replace((number, first..first + batch));
        }
        let (hand, steps) = &mut *claimed.borrow_mut();
        self.buffer_at(*hand, steps.next().expect("some are claimed"))
    }
}
