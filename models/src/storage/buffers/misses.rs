//! Reading a page that is not in shared buffers.

use pgcurve_sim::{Io, Reason, Word};

use super::{Buffers, Descriptor, IO_LOCK, Whereabouts};
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::PageId;
use crate::base::mechanism::{Change, LockInfo, Mechanism, Remedy, Suspect};
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};

settings! {
    ATOMIC_CLOCK_SWEEP = Setting::switch(
        "atomic_clock_sweep",
        "A victim buffer is found without BufFreelistLock.",
    );
    PAGE_READ_US = Setting::cost(
        "page_read_us",
        "2.5",
        (1.0, 10.0),
        "Reading a page from the kernel's cache, on the reference core. Assumed.",
    );
    DATA_CHECKSUMS = Setting::switch("data_checksums", "A page's checksum is verified when it is read in.");
    PAGE_CHECKSUM_NS = Setting::cost(
        "page_checksum_ns",
        "600",
        (200.0, 2000.0),
        "That checksum, on the reference core. Assumed: four bytes a cycle.",
    );
    CLOCK_SWEEP_NS = Setting::cost(
        "clock_sweep_ns",
        "200",
        (50.0, 1000.0),
        "The few buffer headers that pass under the clock hand for one victim, on the reference \
         core. Assumed.",
    );
}

static FREE_LIST_LOCK: LockInfo = LockInfo::new("BufFreelistLock", "BufFreelist")
    .guarding("the choice of a buffer to evict")
    .in_main_array(0);
const DATA_FILE_READ: &str = "IO:DataFileRead";

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .history(&[
        ("2014-12-25", &ATOMIC_CLOCK_SWEEP, "on"),
        ("2024-10-16", &DATA_CHECKSUMS, "on"), // The day is from memory.
    ])
    .locks(&[&FREE_LIST_LOCK])
    .suspects(&[Suspect::contention(
        "data-disks",
        Remedy::new("the data disks", &[Change::Cost("disk_read_us", |_| 0.0)])
            .on_events(&[DATA_FILE_READ])
            .on_locks(&[&IO_LOCK]),
    )])
    .remedies(&[Remedy::new("double the memory", &[Change::Cost("ram_gb", |gb| 2.0 * gb)])
        .on_events(&[DATA_FILE_READ])]);

pub(super) struct Misses {
    free_list_lock: Option<LwLock>,
    clock_hand: Word,
    read_ns: f64,
    sweep_ns: f64,
    reading: Reason,
}

impl Misses {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Misses {
        let lock = || lwlocks.main(&FREE_LIST_LOCK);
        let verifies = setup.settings.on(&DATA_CHECKSUMS);
        let checksum_ns = if verifies { setup.settings.number(&PAGE_CHECKSUM_NS) } else { 0.0 };
        Misses {
            free_list_lock: (!setup.settings.on(&ATOMIC_CLOCK_SWEEP)).then(lock),
            clock_hand: setup.computer.padded_word("StrategyControl.nextVictimBuffer"),
            read_ns: setup.settings.number(&PAGE_READ_US) * 1e3 + checksum_ns,
            sweep_ns: setup.settings.number(&CLOCK_SWEEP_NS),
            reading: setup.computer.reason(DATA_FILE_READ),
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
            me.compute_in_kernel(self.misses.reading, self.misses.read_ns);
            if buffer.whereabouts.get() == Whereabouts::Disk {
                me.perform(Io::Read, self.misses.reading).await;
            }
            buffer.whereabouts.set(Whereabouts::Buffers);
            buffer.is_being_read.set(false);
        }
        buffer.io_lock.release(me, Exclusive).await;
    }

    /// The clock sweep, and the change of mapping under the old and the new partition.
    pub async fn take_victim(&self, me: &Process, page: PageId) {
        let Misses { free_list_lock, clock_hand, .. } = &self.misses;
        if let Some(lock) = free_list_lock {
            lock.acquire(me, Exclusive).await;
        }
        let victim = me.fetch_add(*clock_hand, 1).await;
        me.compute(self.misses.sweep_ns);
        if let Some(lock) = free_list_lock {
            lock.release(me, Exclusive).await;
        }
        for page in [PageId { relation: 0, block: victim }, page] {
            self.partition_of(page).acquire(me, Exclusive).await;
            me.compute(self.lookup_ns);
            self.partition_of(page).release(me, Exclusive).await;
        }
    }
}
