//! `StrategyGetBuffer`: the free list, and the clock sweep over the usage counts.

use std::cell::Cell;

use pgcurve_sim::{LINE_BYTES, Reason, Word};

use super::hands::{Hands, VictimAlgorithm};
use super::slots::{Cold, Content, NO_SLOT, Slots};
use super::{Buffers, Descriptor, Whereabouts};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::PageId;
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Need, Remedy};
use crate::base::settings::SettingKind::{Choice, Switch};
use crate::base::settings::{Setting, cost, settings};
use crate::process::Process;
use crate::process::memory::HUGE_PAGES;
use crate::process::shmem::Setup;
use crate::storage::aging::Pool;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::spinlock::SpinLock;

settings! {
    ATOMIC_CLOCK_SWEEP = Setting::switch("atomic_clock_sweep", "A victim buffer is found without BufFreelistLock.");
    BUFFER_FREE_LIST = Setting::new(
        "buffer_free_list",
        Switch,
        "on",
        "Buffers that were never used come from a list under a lock. Off, the clock hand finds them.",
    );
    KERNEL_PREEMPTION = Setting::new(
        "kernel_preemption",
        Choice(&["none", "lazy"]),
        "none",
        "With `lazy`, as in Linux 7.0, a process in a page fault gives its CPU to one that has had less.",
    );
    PAGE_FAULT_NS = cost!(page_fault_ns = 1000.0 in 300.0..=5000.0 for AllMachines,
        "A process's first touch of a page of shared memory, on the reference core.",
        Assumed(""));
    CLOCK_SWEEP_NS = Setting::counted(
        "clock_sweep_ns",
        "The private work of finding one victim, on the reference core.",
    );
    PAGE_WRITE_US = cost!(page_write_us = 4.0 in 1.5..=15.0 for AllMachines,
        "Writing a page to the kernel's cache, on the reference core.",
        Assumed(""));
}

static FREE_LIST_LOCK: LockInfo = LockInfo::new("BufFreelistLock", "BufFreelist")
    .guarding("the choice of a buffer to evict")
    .in_main_array(0);
pub(crate) const DATA_FILE_WRITE: &str = "IO:DataFileWrite";

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .history(&[("2014-12-25", &ATOMIC_CLOCK_SWEEP, "on"), ("2025-09-05", &BUFFER_FREE_LIST, "off")])
    .locks(&[&FREE_LIST_LOCK])
    .needs(&[(Need::Value(&BUFFER_FREE_LIST, "on"), &[&KERNEL_PREEMPTION])])
    .reconstructions(&[Condition::Is(&KERNEL_PREEMPTION, "lazy")])
    .remedies(&[Remedy::new("use huge pages", &[Change::Set(&HUGE_PAGES, "on")])
        .given(&[Condition::IsNot(&HUGE_PAGES, "on")])
        .on_events(&["Spin", "Timeout:SpinDelay", "CacheStall"])]);

/// The headers of buffers that are out of use stand on so many lines, which are in no cache.
const COLD_HEADERS: u32 = 256;
const DESCRIPTORS_ON_A_PAGE: u64 = 4096 / LINE_BYTES;
const SMALL_PAGES_IN_A_HUGE_ONE: u64 = 512;

/// For the checker.
pub(crate) enum BufferEvent {
    Chosen {
        slot: u32,
        pins: u64,
    },
    Filled(u32),
    /// A process that has pinned a buffer has read its count, while so many were at work on it.
    Counted {
        pins: u64,
        users: u64,
    },
}

pub(super) struct Strategy {
    pub slots: Slots,
    pub hands: Hands,
    /// Pages come and go, so those with a descriptor are given a place.
    pub is_full: bool,
    plugged: Option<Box<dyn VictimAlgorithm>>,
    /// Before 9.5 this guards the list and the hand, and from then on the spinlock guards the list.
    whole_lock: Option<LwLock>,
    list_lock: SpinLock,
    first_free: Word,
    pub allocations: Vec<Word>,
    has_list: bool,
    /// The buffers that were never used are the last so many.
    unused: Cell<u64>,
    cold_headers: Vec<Word>,
    /// By process, the last page of descriptors that it has touched.
    mapped: Vec<Cell<u64>>,
    descriptors_on_a_page: u64,
    is_lazy: bool,
    fault_ns: f64,
    sweep_ns: f64,
    pub write_ns: f64,
    pub writing: Reason,
}

impl Strategy {
    pub fn new(
        setup: &Setup,
        lwlocks: &LwLocks,
        pool: &Pool,
        plugged: Option<Box<dyn VictimAlgorithm>>,
    ) -> Strategy {
        let (computer, settings) = (setup.computer, setup.settings);
        let control = computer.allocate(LINE_BYTES, LINE_BYTES);
        let hands =
            Hands::new(setup, computer.word(control.at(4), "StrategyControl.nextVictimBuffer"));
        let has_huge_pages = settings.is(&HUGE_PAGES, "on");
        Strategy {
            slots: Slots::new(setup.buffers(), computer.seed(), pool.usage),
            is_full: pool.unused == 0,
            plugged,
            whole_lock: (!settings.on(&ATOMIC_CLOCK_SWEEP)).then(|| lwlocks.main(&FREE_LIST_LOCK)),
            list_lock: SpinLock::new(computer, control, "StrategyControl.buffer_strategy_lock"),
            first_free: computer.word(control.at(8), "StrategyControl.firstFreeBuffer"),
            allocations: hands
                .all()
                .iter()
                .map(|&hand| computer.word_beside(hand, "StrategyControl.numBufferAllocs"))
                .collect(),
            hands,
            has_list: settings.on(&BUFFER_FREE_LIST),
            unused: Cell::new(pool.unused),
            cold_headers: (0..COLD_HEADERS)
                .map(|_| computer.padded_word("BufferDesc.state"))
                .collect(),
            mapped: vec![Cell::new(u64::MAX); setup.processes()],
            descriptors_on_a_page: DESCRIPTORS_ON_A_PAGE
                * if has_huge_pages { SMALL_PAGES_IN_A_HUGE_ONE } else { 1 },
            is_lazy: settings.choose(&KERNEL_PREEMPTION, [false, true]),
            fault_ns: settings.number(&PAGE_FAULT_NS),
            sweep_ns: settings.number(&CLOCK_SWEEP_NS),
            write_ns: settings.number(&PAGE_WRITE_US) * 1e3,
            writing: computer.reason(DATA_FILE_WRITE),
        }
    }

    /// Locks and unlocks the header of a buffer that is out of use.
    async fn visit_cold_header(&self, me: &Process, slot: u32) {
        let header = self.cold_headers[(slot % COLD_HEADERS) as usize];
        me.computer().evict(header);
        me.fetch_or(header, 1).await;
        me.store(header, 0).await;
    }

    /// The descriptors follow each other, so a process meets each page of them once.
    async fn touch_unused(&self, me: &Process, slot: u32) {
        let page = u64::from(slot) / self.descriptors_on_a_page;
        // A run is too short for the first touches of a process that has long been connected.
        if ![page, u64::MAX].contains(&self.mapped[me.number].replace(page)) {
            me.compute_in_kernel(Reason::KERNEL, self.fault_ns);
            if self.is_lazy {
                me.give_way().await;
            }
        }
        self.visit_cold_header(me, slot).await;
    }

    fn take_unused(&self) -> Option<u32> {
        let left = self.unused.get().checked_sub(1)?;
        Some((self.slots.count - self.unused.replace(left)) as u32)
    }

    async fn pop_free_list(&self, me: &Process) -> Option<u32> {
        me.load(self.first_free).await;
        if self.unused.get() == 0 {
            return None;
        }
        if self.whole_lock.is_none() {
            self.list_lock.acquire(me).await;
        }
        let slot = self.take_unused();
        if let Some(slot) = slot {
            self.touch_unused(me, slot).await;
            me.store(self.first_free, slot.into()).await;
        }
        if self.whole_lock.is_none() {
            self.list_lock.release(me).await;
        }
        slot
    }
}

/// A buffer that is the process's own to fill.
struct Victim {
    slot: u32,
    /// The page that it held, as far as its mapping partition goes.
    old_page: Option<PageId>,
    is_dirty: bool,
}

impl Buffers {
    /// Finds a buffer for a page: writes its old one out, and changes the mapping.
    pub(super) async fn make_room(&self, me: &Process, page: PageId) -> u32 {
        let strategy = &self.strategy;
        if let Some(lock) = &strategy.whole_lock {
            lock.acquire(me, Exclusive).await;
        }
        me.fetch_add(strategy.allocations[strategy.hands.own(me).0 as usize], 1).await;
        me.compute(strategy.sweep_ns);
        let free = if strategy.has_list { strategy.pop_free_list(me).await } else { None };
        let Victim { slot, old_page, is_dirty } = match free {
            Some(slot) => self.take(me, Victim { slot, old_page: None, is_dirty: false }, 0),
            None => self.sweep(me).await,
        };
        if let Some(lock) = &strategy.whole_lock {
            lock.release(me, Exclusive).await;
        }
        // The checkpoints' model has sent the write to the disks already.
        if is_dirty {
            me.compute_in_kernel(strategy.writing, strategy.write_ns);
        }
        for page in old_page.into_iter().chain([page]) {
            self.partition_of(page).acquire(me, Exclusive).await;
            me.compute(self.lookup_ns);
            self.partition_of(page).release(me, Exclusive).await;
        }
        me.observe(|| BufferEvent::Filled(slot));
        slot
    }

    /// The same for a new page, which is dirty from the start.
    pub async fn take_victim(&self, me: &Process, page: PageId) {
        let slot = self.make_room(me, page).await;
        self.strategy.slots.set(slot, Content::Cold(Cold { usage: 1, is_dirty: true }));
    }

    fn take(&self, me: &Process, victim: Victim, pins: u64) -> Victim {
        self.strategy.slots.set(victim.slot, Content::Taken);
        me.observe(|| BufferEvent::Chosen { slot: victim.slot, pins });
        victim
    }

    async fn sweep(&self, me: &Process) -> Victim {
        let Strategy { slots, hands, plugged, .. } = &self.strategy;
        let age = |usage: u8| plugged.as_ref().map_or(usage.checked_sub(1), |it| it.age(usage));
        loop {
            let slot = match plugged {
                Some(plugged) => plugged.next(me).await % slots.count,
                None => hands.next(me).await,
            } as u32;
            if let Some(slot) = self.strategy.take_unused() {
                let victim = self.take(me, Victim { slot, old_page: None, is_dirty: false }, 0);
                self.strategy.touch_unused(me, slot).await;
                return victim;
            }
            match slots.get(slot) {
                Content::Tracked(buffer) => {
                    self.change_pins(me, buffer.upgrade().expect("descriptors last"), 0).await
                }
                _ => self.strategy.visit_cold_header(me, slot).await,
            }
            match slots.get(slot) {
                Content::Taken => {}
                Content::Cold(cold) => match age(cold.usage) {
                    Some(usage) => slots.set(slot, Content::Cold(Cold { usage, ..cold })),
                    None => {
                        let old_page = Some(PageId { relation: 0, block: slot.into() });
                        return self.take(
                            me,
                            Victim { slot, old_page, is_dirty: cold.is_dirty },
                            0,
                        );
                    }
                },
                Content::Tracked(buffer) => {
                    // One handle is the table's, and each other one a pin.
                    let (pins, buffer) = (
                        buffer.strong_count() as u64 - 1,
                        buffer.upgrade().expect("descriptors last"),
                    );
                    match age(buffer.usage.get()) {
                        _ if pins > 0 && !me.has(Bug::SweepEvictsPinned) => {}
                        Some(usage) => buffer.usage.set(usage),
                        None => return self.evict(me, &buffer, pins),
                    }
                }
            }
        }
    }

    fn evict(&self, me: &Process, buffer: &Descriptor, pins: u64) -> Victim {
        buffer.whereabouts.set(Whereabouts::KernelCache);
        let victim = Victim {
            slot: buffer.slot.replace(NO_SLOT),
            old_page: Some(buffer.page()),
            is_dirty: buffer.is_dirty.take(),
        };
        self.take(me, victim, pins)
    }
}
