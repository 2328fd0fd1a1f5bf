//! `s_lock`: spin a while, then sleep for longer and longer. A release wakes nobody.

use pgcurve_sim::{Computer, Region, Spin, Time, Word};

use crate::base::ids::Mode;
use crate::process::{Process, SpinlockAlgorithm};

const FREE: u64 = 0;
const HELD: u64 = 1;
const DELAY_MIN_US: f64 = 1e3;
const DELAY_MAX_US: f64 = 1e6;

/// For the checker: a spinlock or an LWLock, known by its first word, changes hands.
pub(crate) enum Holding {
    Taken { lock: Word, name: &'static str, mode: Mode },
    Released(Word),
}

#[derive(Clone, Copy)]
pub(crate) struct SpinLock(Word);

impl SpinLock {
    pub fn new(computer: &Computer, place: Region, name: &'static str) -> SpinLock {
        SpinLock(computer.word(place, name))
    }

    /// Returns how often it slept, which LWLOCK_STATS counts as `spindelay`.
    #[inline]
    pub async fn acquire(self, me: &Process) -> u64 {
        let is_watched = me.is_watched();
        if is_watched {
            Box::pin(me.approach(self.0)).await;
        }
        let sleeps = match self.plugged(me) {
            Some(plugged) => plugged.acquire(me, self.0).await,
            None if me.swap(self.0, HELD).await == FREE => 0,
            None => Box::pin(self.acquire_contended(me)).await,
        };
        if is_watched {
            me.claims().end_wait(true);
        }
        me.observe(|| Holding::Taken { lock: self.0, name: "a spinlock", mode: Mode::Exclusive });
        sleeps
    }

    #[inline]
    fn plugged(self, me: &Process) -> Option<&dyn SpinlockAlgorithm> {
        me.procs.spinlocks.as_deref().filter(|it| it.covers(me.computer().field_of(self.0)))
    }

    async fn acquire_contended(self, me: &Process) -> u64 {
        let mut delay = Delay::default();
        if me.backoff.reads_first {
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
        me.observe(|| Holding::Released(self.0));
        me.fence();
        match self.plugged(me) {
            Some(plugged) => plugged.release(me, self.0).await,
            None => _ = me.store(self.0, FREE).await,
        }
        if me.is_watched() {
            me.claims().give_up(self.0);
            me.depart(self.0);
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
        me.backoff.adapt(self.sleeps > 0);
        self.sleeps
    }
}
