//! `s_lock`: spin a while, then sleep for longer and longer. A release wakes nobody.

use std::cell::{Cell, RefCell};

use pgcurve_sim::{Architecture, Computer, Reason, Region, Spin, Stream, Time, Word};

use crate::lwlock::Mode;
use crate::process::Process;
use crate::settings::{Setting, settings};
use crate::shmem::Setup;

settings! {
    SPIN_READ_FIRST = Setting::switch(
        "spin_read_first",
        "A spinner reads the lock, and tries the exchange only when it looks free.",
    );
    SPIN_READ_FIRST_ON_ARM = Setting::switch("spin_read_first_on_arm", "The same, on an ARM machine.");
}

pub(crate) fn reads_first(setup: &Setup) -> bool {
    let is_arm = setup.machine.topology().architecture == Architecture::Arm;
    setup.settings.on(if is_arm { &SPIN_READ_FIRST_ON_ARM } else { &SPIN_READ_FIRST })
}

const FREE: u64 = 0;
const HELD: u64 = 1;
const SPINS_PER_DELAY_MIN: u64 = 10;
const SPINS_PER_DELAY_MAX: u64 = 1000;
const DELAY_MIN_US: f64 = 1e3;
const DELAY_MAX_US: f64 = 1e6;

#[derive(Clone, Copy)]
pub(crate) struct SpinLock(Word);

impl SpinLock {
    pub fn new(computer: &Computer, place: Region, name: &'static str) -> SpinLock {
        SpinLock(computer.word(place, name))
    }

    /// Returns how often it slept, which LWLOCK_STATS counts as `spindelay`.
    #[inline]
    pub async fn acquire(self, me: &Process) -> u64 {
        let is_watched = me.server.is_watched.get();
        if is_watched {
            Box::pin(me.approach(self.0)).await;
        }
        let sleeps = match me.swap(self.0, HELD).await {
            FREE => 0,
            _ => Box::pin(self.acquire_contended(me)).await,
        };
        if is_watched {
            me.note_wait_over(true);
        }
        me.observe(|check| check.lock_taken(self.0, "a spinlock", Mode::Exclusive));
        sleeps
    }

    async fn acquire_contended(self, me: &Process) -> u64 {
        let mut delay = Delay::default();
        if me.server.spin_read_first {
            loop {
                delay.spin(me, Spin::reading(self.0, HELD, HELD)).await;
                if me.swap(self.0, HELD).await == FREE {
                    break;
                }
            }
        } else {
            delay.spin(me, Spin::swapping(self.0, HELD)).await;
        }
        delay.finish(me)
    }

    #[inline]
    pub async fn release(self, me: &Process) {
        me.observe(|check| check.lock_released(self.0));
        me.fence();
        me.store(self.0, FREE).await;
        if me.server.is_watched.get() {
            me.note_given_up(self.0);
            me.depart(self.0);
        }
    }
}

/// A process's private back-off state, which serves all its spinlocks.
pub(crate) struct Backoff {
    spins_per_delay: Cell<u64>,
    random: RefCell<Stream>,
    sleeping: Reason,
}

impl Backoff {
    /// It starts where a process on a multi-core machine settles.
    pub fn new(computer: &Computer, process: usize) -> Backoff {
        Backoff {
            spins_per_delay: Cell::new(SPINS_PER_DELAY_MAX),
            random: RefCell::new(computer.stream("spin delay", process as u64)),
            sleeping: computer.reason("Timeout:SpinDelay"),
        }
    }
}

/// `SpinDelayStatus`: the back-off of one acquisition.
#[derive(Default)]
pub(crate) struct Delay {
    spins: u64,
    sleeps: u64,
    sleep_us: f64,
}

impl Delay {
    /// Waits, with sleeps in between, for the value that ends the spin.
    pub async fn spin(&mut self, me: &Process, spin: Spin) -> u64 {
        let backoff = &me.backoff;
        loop {
            let allowed = backoff.spins_per_delay.get().saturating_sub(self.spins);
            me.begin_mark("spinning");
            let (seen, failures) = me.spin(spin.at_most(allowed)).await;
            me.end_mark("spinning");
            self.spins += failures;
            if let Some(value) = seen {
                return value;
            }
            if !(DELAY_MIN_US..=DELAY_MAX_US).contains(&self.sleep_us) {
                self.sleep_us = DELAY_MIN_US;
            }
            me.sleep(Time::us(self.sleep_us), backoff.sleeping).await;
            self.sleep_us *= 1.0 + backoff.random.borrow_mut().uniform();
            (self.spins, self.sleeps) = (0, self.sleeps + 1);
        }
    }

    /// Adapts the process's patience, and returns the number of sleeps.
    pub fn finish(self, me: &Process) -> u64 {
        let spins = me.backoff.spins_per_delay.get();
        let adapted = if self.sleeps == 0 { spins + 100 } else { spins - 1 };
        me.backoff.spins_per_delay.set(adapted.clamp(SPINS_PER_DELAY_MIN, SPINS_PER_DELAY_MAX));
        self.sleeps
    }
}
