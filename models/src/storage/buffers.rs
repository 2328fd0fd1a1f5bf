//! Shared buffers: the mapping table, pins and content locks.
//!
//! Only recently used pages have a descriptor here. Any other page's descriptor is in no CPU's
//! cache, so it is made when it is needed, cold, in place of one that has fallen out of use.

pub(crate) mod hands;
pub(crate) mod misses;
pub(crate) mod pins;
mod slots;
pub(crate) mod strategy;
pub(crate) mod writer;

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::rc::Rc;

use pgcurve_sim::{Computer, LINE_BYTES, Word};
use rustc_hash::FxHashMap;

use super::aging::Pool;
use super::heap::HeapPage;
use super::usage::USAGE_MAX;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{NO_XID, PageId, Xid};
use crate::base::mechanism::{LockInfo, Mechanism};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::hooks::pass;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::spinlock::SpinLock;
use crate::xact::proc_array::ProcArray;
use hands::VictimAlgorithm;
use pins::{PinAlgorithm, PinCount, Pins, look_at_header};
use slots::{NO_SLOT, Slots};
use strategy::Strategy;

settings! {
    BUFFER_MAPPING_PARTITIONS = Setting::new(
        "buffer_mapping_partitions",
        Whole(1, 4096),
        "16",
        "Partitions of the buffer mapping table.",
    );
    CONTENT_LOCK_IN_DESCRIPTOR = Setting::switch(
        "content_lock_in_descriptor",
        "A buffer's content lock shares the descriptor's cache line.",
    );
    BUFFER_LOOKUP_NS = Setting::counted(
        "buffer_lookup_ns",
        "A search of the buffer mapping table, on the reference core.",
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
    usage: Cell<u8>,
    is_dirty: Cell<bool>,
    pub tag: Word,
    pins: Word,
    pub content: LwLock,
    changed_lines: [Word; 2],
    heap: HeapPage,
    header_lock: SpinLock,
    io_lock: LwLock,
    /// Its place in the pool, if the clock hand can find it.
    slot: Cell<u32>,
    plugged_pins: Option<Box<dyn PinCount>>,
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
    pins: Pins,
    mapping: Vec<LwLock>,
    content_lock_in_descriptor: bool,
    /// The checker follows rows, so a checked run forgets none.
    forgets: bool,
    misses: misses::Misses,
    strategy: Strategy,
    tracked: RefCell<Tracked>,
}

#[derive(Default)]
pub(crate) struct Plugged {
    pub pins: Option<Box<dyn PinAlgorithm>>,
    pub victims: Option<Box<dyn VictimAlgorithm>>,
}

impl Buffers {
    pub fn new(
        setup: &Setup,
        lwlocks: Rc<LwLocks>,
        array: Rc<ProcArray>,
        pool: &Pool,
        plugged: Plugged,
    ) -> Buffers {
        let partitions = setup.settings.whole(&BUFFER_MAPPING_PARTITIONS);
        Buffers {
            mapping: lwlocks.array(partitions, &MAPPING_LOCK),
            pins: Pins::new(setup, plugged.pins, lwlocks.are_all_built_in()),
            content_lock_in_descriptor: setup.settings.on(&CONTENT_LOCK_IN_DESCRIPTOR),
            forgets: !setup.shrunk,
            misses: misses::Misses::new(setup),
            strategy: Strategy::new(setup, &lwlocks, pool, plugged.victims),
            tracked: RefCell::default(),
            lookup_ns: setup.settings.number(&BUFFER_LOOKUP_NS),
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
        buffer.usage.update(|usage| (usage + 1).min(USAGE_MAX as u8));
        look_at_header!(me, buffer);
        self.change_pins(me, &*buffer, 1).await;
        partition.release(me, Shared).await;
        look_at_header!(me, buffer);
        if buffer.whereabouts.get() != Whereabouts::Buffers {
            Box::pin(self.bring_in(me, &buffer, page)).await;
        } else {
            pass!(me, BufferHit);
        }
        buffer
    }

    /// `MarkBufferDirty`, which costs what a pin does, and the change itself.
    pub async fn change(&self, me: &Process, buffer: &Descriptor) {
        buffer.is_dirty.set(true);
        self.change_pins(me, buffer, 0).await;
        for line in buffer.changed_lines() {
            me.modify(line).await;
        }
    }

    /// `ConditionalLockBufferForCleanup`: the content lock, and no pin but the caller's.
    pub async fn try_cleanup_lock(&self, me: &Process, buffer: &Buffer) -> bool {
        if !buffer.content.try_acquire(me).await {
            return false;
        }
        self.change_pins(me, &**buffer, 0).await;
        let alone = self.count_pins(me, buffer).await == 1;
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

    fn descriptor_of(&self, me: &Process, page: PageId, if_unused: Whereabouts) -> Buffer {
        let tracked = &mut *self.tracked.borrow_mut();
        if let Some(&index) = tracked.by_page.get(&page) {
            let buffer = &tracked.descriptors[index as usize];
            buffer.recently_used.set(true);
            return buffer.clone();
        }
        let retired = if self.forgets {
            tracked.retire_one(me.computer(), &self.array, &self.strategy.slots)
        } else {
            None
        };
        let index = retired.unwrap_or_else(|| {
            tracked.descriptors.push(self.new_descriptor(me, page));
            tracked.descriptors.len() - 1
        });
        tracked.by_page.insert(page, index as u32);
        let buffer = &tracked.descriptors[index];
        buffer.page.set(page);
        buffer.whereabouts.set(if_unused);
        buffer.usage.set(0);
        buffer.is_dirty.set(false);
        if self.strategy.is_full && if_unused == Whereabouts::Buffers {
            self.strategy.slots.adopt(buffer);
        }
        buffer.clone()
    }

    fn new_descriptor(&self, me: &Process, page: PageId) -> Buffer {
        let computer = me.computer();
        let place = computer.allocate(2 * LINE_BYTES, LINE_BYTES);
        let lock_offset = if self.content_lock_in_descriptor { 40 } else { LINE_BYTES };
        let header_lock = SpinLock::new(computer, place.at(32), "BufferDesc.buf_hdr_lock");
        let pins = computer.word(place.at(24), "BufferDesc.refcount");
        let content = self.lwlocks.at(place.at(lock_offset), &CONTENT_LOCK);
        Rc::new(Descriptor {
            page: Cell::new(page),
            recently_used: Cell::new(false),
            usage: Cell::new(0),
            is_dirty: Cell::new(false),
            slot: Cell::new(NO_SLOT),
            tag: computer.word(place, "BufferDesc.tag"),
            header_lock,
            pins: if self.pins.shares_lock_word { content.state_word() } else { pins },
            plugged_pins: self.pins.plugged.as_ref().map(|it| it.count(computer, place.at(24))),
            content,
            whereabouts: Cell::new(Whereabouts::Buffers),
            is_being_read: Cell::new(false),
            has_contents: Cell::new(false),
            io_lock: self.lwlocks.at(place.at(LINE_BYTES + 32), &IO_LOCK),
            changed_lines: [(); 2].map(|()| computer.data_word("page contents")),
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
    fn retire_one(
        &mut self,
        computer: &Computer,
        array: &ProcArray,
        slots: &Slots,
    ) -> Option<usize> {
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
                slots.forget(buffer);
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
            let rig = Rig::new(6, &[(&pins::ATOMIC_PIN, atomic_pin)]);
            let (lwlocks, procs) = (Rc::new(LwLocks::new(&rig.setup(), None)), rig.procs());
            let array = Rc::new(ProcArray::new(&rig.setup(), &lwlocks, &procs));
            let pool = Pool { usage: crate::storage::usage::Usage::of(&[], 1.0), unused: 100 };
            let buffers = Buffers::new(&rig.setup(), lwlocks, array, &pool, Plugged::default());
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
