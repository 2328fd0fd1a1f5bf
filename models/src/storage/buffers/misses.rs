//! Reading a page that is not in shared buffers.

use pgcurve_sim::{Io, Reason};

use super::strategy::DATA_FILE_WRITE;
use super::{Buffer, Buffers, IO_LOCK, MAPPING_LOCK, Whereabouts};
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::PageId;
use crate::base::mechanism::{Change, Mechanism, Remedy, Suspect};
use crate::base::settings::{Setting, cost, settings};
use crate::process::Process;
use crate::process::memory::SHARED_BUFFERS;
use crate::process::shmem::Setup;

settings! {
    PAGE_READ_US = cost!(page_read_us = 2.5 in 1.0..=10.0 for AllMachines,
        "Reading a page from the kernel's cache, on the reference core.",
        Assumed(""));
    DATA_CHECKSUMS = Setting::switch("data_checksums", "A page's checksum is verified when it is read in.");
    PAGE_CHECKSUM_NS = Setting::counted(
        "page_checksum_ns",
        "That checksum, on the reference core.",
    );
}

const DATA_FILE_READ: &str = "IO:DataFileRead";
/// The waits that end when the data disks have done something.
pub const DISK_WAITS: [&str; 3] = [DATA_FILE_READ, DATA_FILE_WRITE, "IPC:BufferIo"];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .history(&[
        ("2024-10-16", &DATA_CHECKSUMS, "on"), // The day is from memory.
    ])
    .suspects(&[Suspect::contention(
        "data-disks",
        Remedy::new("the data disks", &[Change::Cost("disk_read_us", |_| 0.0)])
            .on_events(&DISK_WAITS),
    )])
    .remedies(&[
        Remedy::new("double the memory", &[Change::Cost("ram_gb", |gb| 2.0 * gb)])
            .on_events(&[DATA_FILE_READ]),
        Remedy::new(
            "give shared_buffers four times the memory",
            &[Change::Times(&SHARED_BUFFERS, 4.0)],
        )
        .on_events(&[DATA_FILE_READ, DATA_FILE_WRITE])
        .on_locks(&[&MAPPING_LOCK, &IO_LOCK]),
    ]);

pub(super) struct Misses {
    read_ns: f64,
    reading: Reason,
}

impl Misses {
    pub fn new(setup: &Setup) -> Misses {
        let verifies = setup.settings.on(&DATA_CHECKSUMS);
        let checksum_ns = if verifies { setup.settings.number(&PAGE_CHECKSUM_NS) } else { 0.0 };
        Misses {
            read_ns: setup.settings.number(&PAGE_READ_US) * 1e3 + checksum_ns,
            reading: setup.computer.reason(DATA_FILE_READ),
        }
    }
}

impl Buffers {
    /// Brings in a pinned page, or waits for the process that does.
    pub(super) async fn bring_in(&self, me: &Process, buffer: &Buffer, page: PageId) {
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
            let slot = self.make_room(me, page).await;
            self.strategy.slots.put(slot, buffer);
            me.compute_in_kernel(self.misses.reading, self.misses.read_ns);
            if buffer.whereabouts.get() == Whereabouts::Disk {
                me.perform(Io::Read, self.misses.reading).await;
            }
            buffer.whereabouts.set(Whereabouts::Buffers);
            buffer.is_being_read.set(false);
        }
        buffer.io_lock.release(me, Exclusive).await;
    }
}
