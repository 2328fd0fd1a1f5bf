//! How a process waits for any spinlock: the way it spins, and its patience.

use std::cell::{Cell, RefCell};

use pgcurve_sim::{Architecture, Computer, Reason, Stream};

use super::shmem::Setup;
use crate::base::mechanism::Mechanism;
use crate::base::settings::{Setting, settings};

settings! {
    SPIN_READ_FIRST = Setting::switch(
        "spin_read_first",
        "A spinner reads the lock, and tries the exchange only when it looks free.",
    );
    SPIN_READ_FIRST_ON_ARM = Setting::switch("spin_read_first_on_arm", "The same, on an ARM machine.");
}

/// The wait event of a process that has given up spinning for a while.
pub const SPIN_DELAY: &str = "Timeout:SpinDelay";

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Spinlocks and LWLocks", SETTINGS).history(&[
        ("2013-08-29", &SPIN_READ_FIRST, "on"),
        ("2025-01-10", &SPIN_READ_FIRST_ON_ARM, "on"),
    ]);

pub(crate) fn reads_first(setup: &Setup) -> bool {
    let is_arm = setup.machine.topology().architecture == Architecture::Arm;
    setup.settings.on(if is_arm { &SPIN_READ_FIRST_ON_ARM } else { &SPIN_READ_FIRST })
}

const SPINS_PER_DELAY_MIN: u64 = 10;
const SPINS_PER_DELAY_MAX: u64 = 1000;

pub(crate) struct Backoff {
    pub reads_first: bool,
    pub spins_per_delay: Cell<u64>,
    pub random: RefCell<Stream>,
    pub sleeping: Reason,
}

impl Backoff {
    /// It starts where a process on a multi-core machine settles.
    pub fn new(computer: &Computer, process: usize, reads_first: bool) -> Backoff {
        Backoff {
            reads_first,
            spins_per_delay: Cell::new(SPINS_PER_DELAY_MAX),
            random: RefCell::new(computer.stream("spin delay", process as u64)),
            sleeping: computer.reason(SPIN_DELAY),
        }
    }

    /// `finish_spin_delay`: spinning that paid off makes it more patient.
    pub fn adapt(&self, has_slept: bool) {
        let spins = self.spins_per_delay.get();
        let adapted = if has_slept { spins - 1 } else { spins + 100 };
        self.spins_per_delay.set(adapted.clamp(SPINS_PER_DELAY_MIN, SPINS_PER_DELAY_MAX));
    }
}
