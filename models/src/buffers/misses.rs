//! Reading a page that is not in shared buffers.

use pgcurve_sim::{Io, Reason, Word};

use super::{Buffers, Descriptor, PageId, Whereabouts};
use crate::lwlock::Mode::{Exclusive, Shared};
use crate::lwlock::{LwLock, LwLocks, MainLock};
use crate::process::Process;
use crate::settings::{Setting, SettingKind::Number, settings};
use crate::shmem::Setup;

settings! {
    ATOMIC_CLOCK_SWEEP = Setting::switch(
        "atomic_clock_sweep",
        "A victim buffer is found without BufFreelistLock.",
    );
    PAGE_READ_US = Setting::new(
        "page_read_us",
        Number(0.0, 1e6),
        "2.5",
        "Reading a page from the kernel's cache, on the reference core. Assumed.",
    );
}

/// A few buffer headers pass under the clock hand, on the reference core.
const SWEEP_NS: f64 = 200.0;

pub(super) struct Misses {
    free_list_lock: Option<LwLock>,
    clock_hand: Word,
    read_ns: f64,
    reading: Reason,
}

impl Misses {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Misses {
        let lock = || lwlocks.main(setup.computer, MainLock::BufFreelist, "BufFreelistLock");
        Misses {
            free_list_lock: (!setup.settings.on(&ATOMIC_CLOCK_SWEEP)).then(lock),
            clock_hand: setup.computer.padded_word("StrategyControl.nextVictimBuffer"),
            read_ns: setup.settings.number(&PAGE_READ_US) * 1e3,
            reading: setup.computer.reason("IO:DataFileRead"),
        }
    }
}

impl Buffers {
    /// Brings in a pinned page, or waits for the process that does.
    pub(super) async fn bring_in(&self, me: &Process, buffer: &Descriptor, page: PageId) {
        if buffer.is_being_read.get() {
            buffer.io_lock.acquire(me, Shared).await;
            buffer.io_lock.release(me, Shared).await;
            if buffer.whereabouts.get() == Whereabouts::Buffers {
                return;
            }
        }
        buffer.io_lock.acquire(me, Exclusive).await;
        if buffer.whereabouts.get() != Whereabouts::Buffers {
            buffer.is_being_read.set(true);
            self.take_victim(me, page).await;
            me.compute(self.misses.read_ns);
            if buffer.whereabouts.get() == Whereabouts::Disk {
                me.perform(Io::Read, self.misses.reading).await;
            }
            buffer.whereabouts.set(Whereabouts::Buffers);
            buffer.is_being_read.set(false);
        }
        buffer.io_lock.release(me, Exclusive).await;
    }

    /// The clock sweep, and the change of mapping under the old and the new partition.
    async fn take_victim(&self, me: &Process, page: PageId) {
        let Misses { free_list_lock, clock_hand, .. } = &self.misses;
        if let Some(lock) = free_list_lock {
            lock.acquire(me, Exclusive).await;
        }
        let victim = me.fetch_add(*clock_hand, 1).await;
        me.compute(SWEEP_NS);
        if let Some(lock) = free_list_lock {
            lock.release(me, Exclusive).await;
        }
        for page in [PageId { relation: 0, block: victim }, page] {
            self.partition_of(page).acquire(me, Exclusive).await;
            me.compute(super::LOOKUP_NS);
            self.partition_of(page).release(me, Exclusive).await;
        }
    }
}
