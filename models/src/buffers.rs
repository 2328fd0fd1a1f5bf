//! Shared buffers: the mapping table, pins and content locks.
//!
//! Only recently used pages have a descriptor here. Any other page's descriptor is in no CPU's
//! cache, so it is made when it is needed, cold, in place of one that has fallen out of use.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pgcurve_sim::{Computer, LINE_BYTES, Word, mix};
use rustc_hash::FxHashMap;

use crate::lwlock::{LwLock, LwLocks, Mode::Shared};
use crate::process::Process;
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shmem::Setup;
use crate::spinlock::SpinLock;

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
}

/// About as many descriptors as stay in the caches between one use and the next.
const TRACKED_DESCRIPTORS: usize = 2048;
/// A search of the mapping table, on the reference core.
const LOOKUP_NS: f64 = 60.0;
/// The backend's private count of its pins, and the resource owner.
const PIN_CYCLES: f64 = 30.0;

/// A page of a table or an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PageId {
    pub relation: u32,
    pub block: u64,
}

impl PageId {
    pub fn hash_code(self) -> u64 {
        mix(self.relation.into(), self.block)
    }
}

pub(crate) struct Descriptor {
    page: Cell<PageId>,
    recently_used: Cell<bool>,
    header_lock: SpinLock,
    pins: Word,
    pub content: LwLock,
}

/// A pinned page. While a handle exists, the descriptor is not given to another page.
pub(crate) type Buffer = Rc<Descriptor>;

#[derive(Default)]
struct Tracked {
    descriptors: Vec<Buffer>,
    by_page: FxHashMap<PageId, u32>,
    hand: usize,
}

pub(crate) struct Buffers {
    mapping: Vec<LwLock>,
    atomic_pin: bool,
    content_lock_in_descriptor: bool,
    tracked: RefCell<Tracked>,
}

impl Buffers {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Buffers {
        let partitions = setup.settings.whole(&BUFFER_MAPPING_PARTITIONS);
        Buffers {
            mapping: lwlocks.array(setup.computer, partitions, "BufMappingLock"),
            atomic_pin: setup.settings.on(&ATOMIC_PIN),
            content_lock_in_descriptor: setup.settings.on(&CONTENT_LOCK_IN_DESCRIPTOR),
            tracked: RefCell::default(),
        }
    }

    /// `ReadBuffer`: finds the page and pins it.
    pub async fn read(&self, me: &Process, page: PageId) -> Buffer {
        let partition = &self.mapping[page.hash_code() as usize % self.mapping.len()];
        partition.acquire(me, Shared).await;
        me.compute(LOOKUP_NS);
        let buffer = self.descriptor_of(me, page);
        self.change_pins(me, &buffer, 1).await;
        partition.release(me, Shared).await;
        buffer
    }

    /// `ReleaseBuffer`.
    pub async fn release(&self, me: &Process, buffer: Buffer) {
        self.change_pins(me, &buffer, -1).await;
    }

    #[inline]
    async fn change_pins(&self, me: &Process, buffer: &Descriptor, change: i64) {
        me.run_cycles(PIN_CYCLES);
        if !self.atomic_pin {
            buffer.header_lock.acquire(me).await;
            me.increase(buffer.pins, change).await;
            return buffer.header_lock.release(me).await;
        }
        let mut pins = me.load(buffer.pins).await;
        loop {
            match me.compare_exchange(buffer.pins, pins, pins.wrapping_add_signed(change)).await {
                found if found == pins => return,
                found => pins = found,
            }
        }
    }

    fn descriptor_of(&self, me: &Process, page: PageId) -> Buffer {
        let tracked = &mut *self.tracked.borrow_mut();
        if let Some(&index) = tracked.by_page.get(&page) {
            let buffer = &tracked.descriptors[index as usize];
            buffer.recently_used.set(true);
            return buffer.clone();
        }
        let index = tracked.retire_one(me.computer()).unwrap_or_else(|| {
            tracked.descriptors.push(self.new_descriptor(me, page));
            tracked.descriptors.len() - 1
        });
        tracked.by_page.insert(page, index as u32);
        tracked.descriptors[index].page.set(page);
        tracked.descriptors[index].clone()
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
            content: me.server.lwlocks.at(computer, place.at(lock_offset), "buffer_content"),
        })
    }
}

impl Tracked {
    /// Frees the descriptor of a page that is out of use, once enough are tracked.
    fn retire_one(&mut self, computer: &Computer) -> Option<usize> {
        if self.descriptors.len() < TRACKED_DESCRIPTORS {
            return None;
        }
        for _ in 0..2 * self.descriptors.len() {
            self.hand = (self.hand + 1) % self.descriptors.len();
            let buffer = &self.descriptors[self.hand];
            if !buffer.recently_used.take() && Rc::strong_count(buffer) == 1 {
                self.by_page.remove(&buffer.page.get());
                computer.evict(buffer.pins);
                buffer.content.evict(computer);
                return Some(self.hand);
            }
        }
        None
    }
}
