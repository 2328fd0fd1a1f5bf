//! Shared buffers: the mapping table, pins and content locks.
//!
//! Only recently used pages have a descriptor here. Any other page's descriptor is in no CPU's
//! cache, so it is made when it is needed, cold, in place of one that has fallen out of use.

pub(crate) mod misses;

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::ops::Deref;
use std::rc::Rc;

use pgcurve_sim::{Computer, LINE_BYTES, Word};
use rustc_hash::FxHashMap;

use super::heap::HeapPage;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{NO_XID, PageId, Xid};
use crate::base::mechanism::{LockInfo, Mechanism};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, settings};
use crate::base::step::{Mostly, Step};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::spinlock::SpinLock;
use crate::xact::proc_array::ProcArray;

settings! {
    BUFFER_MAPPING_PARTITIONS = Setting::new(
        "buffer_mapping_partitions",
        Whole(1, 4096),
        "16",
        "Partitions of the buffer mapping table.",
    );
    ATOMIC_PIN = Setting::switch(
        "atomic_pin",
        "A buffer is pinned by compare-and-swap, not under its header's spinlock.",
    );
    CONTENT_LOCK_IN_DESCRIPTOR = Setting::switch(
        "content_lock_in_descriptor",
        "A buffer's content lock shares the descriptor's cache line.",
    );
    BUFFER_LOOKUP_NS = Setting::cost(
        "buffer_lookup_ns",
        "60",
        (20.0, 250.0),
        "A search of the buffer mapping table, on the reference core. Assumed.",
    );
    PIN_CYCLES = Setting::cost(
        "pin_cycles",
        "30",
        (15.0, 100.0),
        "A pin's private bookkeeping: the backend's own count, and the resource owner. Assumed.",
    );
}

static MAPPING_LOCK: LockInfo =
    LockInfo::new("BufMappingLock", "BufferMapping").guarding("the buffer mapping table");
static CONTENT_LOCK: LockInfo =
    LockInfo::new("buffer_content", "BufferContent").guarding("the locks on hot pages");
static IO_LOCK: LockInfo = LockInfo::new("buffer_io", "BufferIo").now_a_signal();

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .history(&[
        ("2014-10-02", &BUFFER_MAPPING_PARTITIONS, "128"),
        ("2015-12-15", &CONTENT_LOCK_IN_DESCRIPTOR, "on"),
        ("2016-04-11", &ATOMIC_PIN, "on"),
    ])
    .locks(&[&MAPPING_LOCK, &CONTENT_LOCK, &IO_LOCK]);

/// About as many descriptors as stay in the caches between one use and the next.
const TRACKED_DESCRIPTORS: usize = 4096;
/// After passing so many that are in use, the search gives up and one more is tracked.
const SWEEP_MAX: usize = 256;
const SWEEP_AHEAD: usize = 16;

/// Where a page is found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Whereabouts {
    Buffers,
    KernelCache,
    Disk,
}

/// What every visit needs comes first, and so shares one of the host's cache lines.
#[repr(C)]
pub(crate) struct Descriptor {
    page: Cell<PageId>,
    recently_used: Cell<bool>,
    whereabouts: Cell<Whereabouts>,
    is_being_read: Cell<bool>,
    /// Its contents have been used, so that there is more to forget than its header.
    has_contents: Cell<bool>,
    pins: Word,
    pub content: LwLock,
    changed_lines: [Word; 2],
    heap: HeapPage,
    header_lock: SpinLock,
    io_lock: LwLock,
}

impl Descriptor {
    pub fn page(&self) -> PageId {
        self.page.get()
    }

    /// The lines of the page's header and of its newest row, which every change writes.
    pub fn changed_lines(&self) -> [Word; 2] {
        self.has_contents.set(true);
        self.changed_lines
    }

    pub fn heap(&self) -> &HeapPage {
        self.has_contents.set(true);
        &self.heap
    }
}

#[inline(never)]
fn change_pins_under_spinlock<'a>(
    me: &'a Process,
    buffer: impl Deref<Target = Descriptor> + 'a,
    change: i64,
    cycles: f64,
) -> Step<'a> {
    Box::pin(async move {
        me.run_cycles(cycles);
        buffer.header_lock.acquire(me).await;
        me.increase(buffer.pins, change).await;
        buffer.header_lock.release(me).await;
    })
}

/// A pinned page. While a handle exists, the descriptor is not given to another page.
pub(crate) type Buffer = Rc<Descriptor>;

#[derive(Default)]
struct Tracked {
    descriptors: Vec<Buffer>,
    by_page: FxHashMap<PageId, u32>,
    hand: usize,
    /// A page whose xids are all below this can be forgotten.
    settled_below: Xid,
}

pub(crate) struct Buffers {
    lwlocks: Rc<LwLocks>,
    array: Rc<ProcArray>,
    lookup_ns: f64,
    pin_cycles: f64,
    mapping: Vec<LwLock>,
    atomic_pin: bool,
    content_lock_in_descriptor: bool,
    /// The checker follows rows, so a checked run forgets none.
    forgets: bool,
    misses: misses::Misses,
    tracked: RefCell<Tracked>,
}

impl Buffers {
    pub fn new(setup: &Setup, lwlocks: Rc<LwLocks>, array: Rc<ProcArray>) -> Buffers {
        let partitions = setup.settings.whole(&BUFFER_MAPPING_PARTITIONS);
        Buffers {
            mapping: lwlocks.array(partitions, &MAPPING_LOCK),
            atomic_pin: setup.settings.on(&ATOMIC_PIN),
            content_lock_in_descriptor: setup.settings.on(&CONTENT_LOCK_IN_DESCRIPTOR),
            forgets: !setup.shrunk,
            misses: misses::Misses::new(setup, &lwlocks),
            tracked: RefCell::default(),
            lookup_ns: setup.settings.number(&BUFFER_LOOKUP_NS),
            pin_cycles: setup.settings.number(&PIN_CYCLES),
            lwlocks,
            array,
        }
    }

    fn partition_of(&self, page: PageId) -> &LwLock {
        &self.mapping[page.hash_code() as usize % self.mapping.len()]
    }

    /// `ReadBuffer`: finds the page and pins it. `if_unused` is where it is unless it was used lately.
    pub async fn read(&self, me: &Process, page: PageId, if_unused: Whereabouts) -> Buffer {
        let partition = self.partition_of(page);
        partition.acquire(me, Shared).await;
        me.compute(self.lookup_ns);
        let buffer = self.descriptor_of(me, page, if_unused);
        self.change_pins(me, &*buffer, 1).await;
        partition.release(me, Shared).await;
        if buffer.whereabouts.get() != Whereabouts::Buffers {
            Box::pin(self.bring_in(me, &buffer, page)).await;
        }
        buffer
    }

    /// `MarkBufferDirty`, which costs what a pin does, and the change itself.
    pub async fn change(&self, me: &Process, buffer: &Descriptor) {
        self.change_pins(me, buffer, 0).await;
        for line in buffer.changed_lines() {
            me.modify(line).await;
        }
    }

    /// `ConditionalLockBufferForCleanup`: the content lock, and no pin but the caller's.
    pub async fn try_cleanup_lock(&self, me: &Process, buffer: &Descriptor) -> bool {
        if !buffer.content.try_acquire(me).await {
            return false;
        }
        self.change_pins(me, buffer, 0).await;
        let alone = me.load(buffer.pins).await == 1;
        if !alone {
            buffer.content.release(me, Exclusive).await;
        }
        alone
    }

    /// `ReleaseBuffer`.
    #[inline(always)]
    pub fn release<'a>(
        &self,
        me: &'a Process,
        buffer: Buffer,
    ) -> impl Future<Output = ()> + use<'a> {
        self.change_pins(me, buffer, -1)
    }

    #[inline(always)]
    fn change_pins<'a, Handle: Deref<Target = Descriptor> + Unpin + 'a>(
        &self,
        me: &'a Process,
        buffer: Handle,
        change: i64,
    ) -> impl Future<Output = ()> + use<'a, Handle> {
        if !self.atomic_pin {
            return Mostly::Slow(change_pins_under_spinlock(me, buffer, change, self.pin_cycles));
        }
        let step = me.add_unless_after(self.pin_cycles, buffer.pins, change, 0);
        // The handle lives until the count has changed.
        Mostly::Quick(step, move |_| {
            let _kept = &buffer;
            None
        })
    }

    fn descriptor_of(&self, me: &Process, page: PageId, if_unused: Whereabouts) -> Buffer {
        let tracked = &mut *self.tracked.borrow_mut();
        if let Some(&index) = tracked.by_page.get(&page) {
            let buffer = &tracked.descriptors[index as usize];
            buffer.recently_used.set(true);
            return buffer.clone();
        }
        let retired =
            if self.forgets { tracked.retire_one(me.computer(), &self.array) } else { None };
        let index = retired.unwrap_or_else(|| {
            tracked.descriptors.push(self.new_descriptor(me, page));
            tracked.descriptors.len() - 1
        });
        tracked.by_page.insert(page, index as u32);
        let buffer = &tracked.descriptors[index];
        buffer.page.set(page);
        buffer.whereabouts.set(if_unused);
        buffer.clone()
    }

    fn new_descriptor(&self, me: &Process, page: PageId) -> Buffer {
        let computer = me.computer();
        let place = computer.allocate(2 * LINE_BYTES, LINE_BYTES);
        let lock_offset = if self.content_lock_in_descriptor { 40 } else { LINE_BYTES };
        Rc::new(Descriptor {
            page: Cell::new(page),
            recently_used: Cell::new(false),
            header_lock: SpinLock::new(computer, place.at(32), "BufferDesc.buf_hdr_lock"),
            pins: computer.word(place.at(24), "BufferDesc.refcount"),
            content: self.lwlocks.at(place.at(lock_offset), &CONTENT_LOCK),
            whereabouts: Cell::new(Whereabouts::Buffers),
            is_being_read: Cell::new(false),
            has_contents: Cell::new(false),
            io_lock: self.lwlocks.at(place.at(LINE_BYTES + 32), &IO_LOCK),
            changed_lines: [(); 2].map(|()| computer.padded_word("page contents")),
            heap: HeapPage::default(),
        })
    }
}

impl Tracked {
    /// The next descriptors are cold in the host's caches too. Read together, their misses overlap.
    fn look_ahead(&self, computer: &Computer) {
        let next = || self.descriptors[self.hand..].iter().take(SWEEP_AHEAD);
        black_box(
            next()
                .map(|buffer| Rc::strong_count(buffer) as u64 ^ buffer.page.get().block)
                .fold(0, u64::max),
        );
        next().for_each(|buffer| computer.prefetch(buffer.pins));
        black_box(next().filter(|buffer| self.by_page.contains_key(&buffer.page.get())).count());
    }

    /// Frees the descriptor of a page that is out of use, once enough are tracked.
    fn retire_one(&mut self, computer: &Computer, array: &ProcArray) -> Option<usize> {
        if self.descriptors.len() < TRACKED_DESCRIPTORS {
            return None;
        }
        for _ in 0..SWEEP_MAX {
            self.hand = if self.hand + 1 == self.descriptors.len() { 0 } else { self.hand + 1 };
            if self.hand.is_multiple_of(TRACKED_DESCRIPTORS / 4) {
                self.settled_below = array.peek_horizon(computer);
            }
            if self.hand.is_multiple_of(SWEEP_AHEAD) {
                self.look_ahead(computer);
            }
            let buffer = &self.descriptors[self.hand];
            let newest_xid =
                if buffer.has_contents.get() { buffer.heap.newest_xid.get() } else { NO_XID };
            let settled = newest_xid < self.settled_below;
            if !buffer.recently_used.take() && Rc::strong_count(buffer) == 1 && settled {
                self.by_page.remove(&buffer.page.get());
                computer.evict(buffer.pins);
                buffer.content.evict(computer);
                if buffer.has_contents.take() {
                    buffer.changed_lines.iter().for_each(|&line| computer.evict(line));
                    buffer.heap.forget();
                }
                return Some(self.hand);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::rig::Rig;

    #[test]
    fn a_page_that_many_miss_at_once_is_read_once_and_a_pin_holds_off_cleaning() {
        for atomic_pin in ["off", "on"] {
            let rig = Rig::new(6, &[(&ATOMIC_PIN, atomic_pin)]);
            let (lwlocks, procs) = (Rc::new(LwLocks::new(&rig.setup(), None)), rig.procs());
            let array = Rc::new(ProcArray::new(&rig.setup(), &lwlocks, &procs));
            let buffers = Buffers::new(&rig.setup(), lwlocks, array);
            let computer = rig.run(procs, async move |me| {
                let buffer =
                    buffers.read(me, PageId { relation: 1, block: 7 }, Whereabouts::Disk).await;
                assert!(buffer.whereabouts.get() == Whereabouts::Buffers);
                me.compute(1e6 * (1 + me.number) as f64);
                assert_eq!(buffers.try_cleanup_lock(me, &buffer).await, me.number == 5);
                buffers.release(me, buffer).await;
            });
            // One of 32 disks reads for 50 to 150 us.
            let reads = computer.busy_seconds().data_disks * 32.0 / 100e-6;
            assert!((0.5..=1.5).contains(&reads), "{reads}");
        }
    }
}
