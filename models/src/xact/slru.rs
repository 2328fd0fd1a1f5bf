//! The simple LRU buffer pool under CLOG, pg_subtrans, the MultiXacts and NOTIFY's queue.
//!
//! A hit takes the control lock shared. A miss takes it exclusively twice, around the read.

mod page;
mod replacement;
mod runs;

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use pgcurve_sim::{Reason, Word};

use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{Lsn, Mode, Xid};
use crate::base::mechanism::{LockInfo, Mechanism};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, cost, settings};
use crate::process::Process;
use crate::process::memory::SHARED_BUFFERS;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::wal::{SLRU_SYNC, Wal};
use page::{Files, Page};

settings! {
    SLRU_BUFFERS_MAX = Setting::new(
        "slru_buffers_max",
        Whole(4, 131_072),
        "8",
        "The most buffers that CLOG gets when its size follows `shared_buffers`.",
    );
    SLRU_BANKS = Setting::switch("slru_banks", "Every 16 SLRU buffers have a control lock of their own.");
    SLRU_DEFERRED_FSYNC = Setting::switch(
        "slru_deferred_fsync",
        "A backend that evicts a dirty CLOG page leaves the fsync to the checkpointer.",
    );
    SLRU_ACCESS_NS = Setting::counted(
        "slru_access_ns",
        "Cold code and TLB misses in one hold of an SLRU's lock, on the reference core.",
    );
    SLRU_IO_US = cost!(slru_io_us = 4.0 in 1.5..=15.0 for AllMachines,
        "Opening, reading or writing, and closing an SLRU page in the kernel's cache, on the \
         reference core.",
        Assumed("the calls alone take 1.4 in a hot loop"));
    SLRU_SLOT_CYCLES = cost!(slru_slot_cycles = 2.0 in 1.0..=6.0,
        "Cycles for each buffer in a search of an SLRU's bank.",
        Derived("a load and a comparison"));
    SLRU_ZERO_PAGE_NS = Setting::counted(
        "slru_zero_page_ns",
        "Clearing 8 kB, of a page or of its group LSNs, on the reference core.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Xids and CLOG", SETTINGS).history(&[
    ("2012-01-06", &SLRU_BUFFERS_MAX, "32"),
    ("2016-04-08", &SLRU_BUFFERS_MAX, "128"),
    ("2020-09-25", &SLRU_DEFERRED_FSYNC, "on"),
    ("2024-02-28", &SLRU_BANKS, "on"),
    ("2024-02-28", &SLRU_BUFFERS_MAX, "1024"),
]);

pub(crate) const SLRU_READ: &str = "IO:SlruRead";
const SLOTS_PER_BANK: u64 = 16;
/// Page numbers take four bytes a slot.
const SLOTS_PER_LINE: usize = 16;
/// So many of a page's lines are modelled. The others stand in for each other.
const LINES_PER_SLOT: u64 = 4;

/// The buffers that a setting asks for, where 0 follows `shared_buffers`.
pub(crate) fn buffers_for(setup: &Setup, setting: &Setting) -> u64 {
    let settings = setup.settings;
    let automatic = (settings.whole(&SHARED_BUFFERS) / 512).min(settings.whole(&SLRU_BUFFERS_MAX));
    settings.unless_zero(setting).map_or(automatic, |given| given as u64).max(4)
}

/// For the checker: a slot is given to a page, and whatever speaks against that.
pub(crate) struct SlotReassigned {
    pub lock: &'static str,
    pub page: u64,
    pub hazard: Option<&'static str>,
}

pub(crate) struct SlruKind {
    pub lock: &'static LockInfo,
    pub io_lock: &'static LockInfo,
    pub entries_per_page: u64,
    pub entries_per_line: u64,
    /// What an entry takes on the host, where an xid has 64.
    pub entry_bits: u64,
    pub buffers: u64,
    /// The entry of every xid from before the run.
    pub aged_value: u64,
    /// Its pages follow the WAL, and are synced when they are written.
    pub durable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Empty,
    Reading,
    Valid,
    Writing,
}

struct Slot {
    number: Cell<u64>,
    state: Cell<State>,
    dirty: Cell<bool>,
    page: RefCell<Page>,
    /// Its places in the parallel arrays.
    header: Word,
    status: Word,
    group_lsns: Word,
    dirty_flag: Word,
    stamp: Word,
    data: Vec<Word>,
    io_lock: LwLock,
}

struct Bank {
    lock: LwLock,
    clock: Word,
    slots: Range<usize>,
}

pub(crate) struct Slru {
    kind: SlruKind,
    banks: Vec<Bank>,
    slots: Vec<Slot>,
    newest_page: Cell<u64>,
    files: RefCell<Files>,
    access_ns: f64,
    io_ns: f64,
    slot_cycles: f64,
    zero_page_ns: f64,
    /// The log that its pages must not overtake.
    wal: Option<Rc<Wal>>,
    syncs: bool,
    pages_read: Cell<u64>,
    reading: Reason,
    writing: Reason,
    syncing: Reason,
}

impl Slru {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, kind: SlruKind) -> Slru {
        let computer = setup.computer;
        let (bank_count, width) = match setup.settings.on(&SLRU_BANKS) {
            true => (
                setup.size((kind.buffers / SLOTS_PER_BANK).max(1), 2),
                setup.size(SLOTS_PER_BANK, 3),
            ),
            false => (1, setup.size(kind.buffers, 3)),
        };
        let count = bank_count * width;
        let [headers, states, flags, stamps, clocks] =
            [4, 4, 1, 4, 4].map(|bytes| setup.allocate(bytes * count));
        let slot = |(io_lock, index): (LwLock, u64)| Slot {
            number: Cell::new(0),
            state: Cell::new(State::Empty),
            dirty: Cell::new(false),
            page: RefCell::default(),
            header: computer.word(headers.at(4 * index), "SLRU.page_number"),
            status: computer.word(states.at(4 * index), "SLRU.page_status"),
            group_lsns: computer.padded_word("SLRU.group_lsn"),
            dirty_flag: computer.word(flags.at(index), "SLRU.page_dirty"),
            stamp: computer.word(stamps.at(4 * index), "SLRU.page_lru_count"),
            data: (0..LINES_PER_SLOT).map(|_| computer.padded_word("SLRU page")).collect(),
            io_lock,
        };
        let locks = match bank_count {
            1 if kind.lock.main_array_place.is_some() => vec![lwlocks.main(kind.lock)],
            _ => lwlocks.array(bank_count, kind.lock),
        };
        let bank = |(lock, index): (LwLock, u64)| Bank {
            lock,
            clock: computer.word(clocks.at(4 * index), "SLRU.cur_lru_count"),
            slots: (index * width) as usize..((index + 1) * width) as usize,
        };
        let first_xid = setup.first_xid();
        let slru = Slru {
            banks: locks.into_iter().zip(0..).map(bank).collect(),
            slots: lwlocks.array(count, kind.io_lock).into_iter().zip(0..).map(slot).collect(),
            newest_page: Cell::new((first_xid - 1) / kind.entries_per_page),
            files: RefCell::new(Files::new(first_xid, &kind)),
            access_ns: setup.settings.number(&SLRU_ACCESS_NS),
            io_ns: setup.settings.number(&SLRU_IO_US) * 1e3,
            slot_cycles: setup.settings.number(&SLRU_SLOT_CYCLES),
            zero_page_ns: setup.settings.number(&SLRU_ZERO_PAGE_NS),
            wal: None,
            syncs: kind.durable && !setup.settings.on(&SLRU_DEFERRED_FSYNC),
            pages_read: Cell::new(0),
            reading: computer.reason(SLRU_READ),
            writing: computer.reason("IO:SlruWrite"),
            syncing: computer.reason(SLRU_SYNC),
            kind,
        };
        slru.start_with_newest_pages();
        slru
    }

    /// Before it writes a page out, it flushes this log up to the page's last commit.
    pub fn following(self, wal: Rc<Wal>) -> Slru {
        Slru { wal: Some(wal), ..self }
    }

    /// A run starts aged, with every buffer in use.
    fn start_with_newest_pages(&self) {
        for (age, number) in (0..self.slots.len()).zip((0..=self.newest_page.get()).rev()) {
            let slot = &self.slots[self.bank_of(number).slots.start + age / self.banks.len()];
            slot.number.set(number);
            slot.state.set(State::Valid);
            slot.page.replace(self.files.borrow().read(number));
        }
    }

    pub fn peek_pages_read(&self) -> u64 {
        self.pages_read.get()
    }

    pub fn page_of(&self, xid: Xid) -> u64 {
        xid / self.kind.entries_per_page
    }

    pub fn starts_page(&self, xid: Xid) -> bool {
        xid.is_multiple_of(self.kind.entries_per_page)
    }

    pub fn has_page_for(&self, xid: Xid) -> bool {
        self.page_of(xid) <= self.newest_page.get()
    }

    fn bank_of(&self, page: u64) -> &Bank {
        &self.banks[page as usize % self.banks.len()]
    }

    pub fn lock_of(&self, xid: Xid) -> &LwLock {
        &self.bank_of(self.page_of(xid)).lock
    }

    /// What a process pays once in a hold, however many entries it then handles.
    pub fn begin_hold(&self, me: &Process) {
        me.compute(self.access_ns);
    }

    fn line_of(&self, slot: &Slot, xid: Xid) -> Word {
        slot.data[(xid / self.kind.entries_per_line % LINES_PER_SLOT) as usize]
    }

    /// `SimpleLruReadPage_ReadOnly`. Returns the slot, and the mode in which its lock is then held.
    async fn find_shared(&self, me: &Process, xid: Xid) -> (&Slot, Mode) {
        let (page, lock) = (self.page_of(xid), self.lock_of(xid));
        lock.acquire(me, Shared).await;
        self.begin_hold(me);
        match self.search(me, page).await.filter(|slot| slot.state.get() != State::Reading) {
            Some(slot) => {
                self.touch(me, slot).await;
                (slot, Shared)
            }
            None => {
                lock.release(me, Shared).await;
                lock.acquire(me, Exclusive).await;
                (Box::pin(self.load(me, page, true)).await, Exclusive)
            }
        }
    }

    /// Sets entries of one page, from the last. Each is one store, so the shared lock will do.
    pub async fn write_shared(&self, me: &Process, xids: &[Xid], value: u64) {
        let (slot, mode) = self.find_shared(me, xids[0]).await;
        for &xid in xids.iter().rev() {
            me.modify(self.line_of(slot, xid)).await;
            self.files.borrow().set(&mut slot.page.borrow_mut(), xid, value, 0);
            slot.dirty.set(true);
        }
        me.store(slot.dirty_flag, 1).await;
        self.lock_of(xids[0]).release(me, mode).await;
    }

    /// Returns the entry and its group's LSN. `seen` is told the entry while the lock is still held.
    pub async fn read(&self, me: &Process, xid: Xid, seen: impl FnOnce(u64)) -> (u64, Lsn) {
        let (slot, mode) = self.find_shared(me, xid).await;
        me.load(self.line_of(slot, xid)).await;
        if self.kind.durable {
            me.load(slot.group_lsns).await;
        }
        let found = self.files.borrow().entry(&slot.page.borrow(), xid);
        seen(found.0);
        self.lock_of(xid).release(me, mode).await;
        found
    }

    /// Changes entries on the page of `on_page`. The caller holds its lock exclusively.
    pub async fn write(&self, me: &Process, on_page: Xid, entries: &[(Xid, u64)], lsn: Lsn) {
        // An asynchronous commit must not reach the disk before its WAL does.
        let slot = self.load(me, self.page_of(on_page), lsn == 0).await;
        for &(xid, value) in entries {
            me.modify(self.line_of(slot, xid)).await;
            self.files.borrow().set(&mut slot.page.borrow_mut(), xid, value, lsn);
        }
        if lsn != 0 {
            me.modify(slot.group_lsns).await;
        }
        me.store(slot.dirty_flag, 1).await;
        slot.dirty.set(true);
    }

    /// `SimpleLruZeroPage`, if `xid` is the first of its page.
    pub async fn extend(&self, me: &Process, xid: Xid) {
        if self.starts_page(xid) {
            self.lock_of(xid).acquire(me, Exclusive).await;
            Box::pin(self.zero_page(me, self.page_of(xid))).await;
            self.lock_of(xid).release(me, Exclusive).await;
        }
    }

    /// A linear search of the page's bank.
    async fn search(&self, me: &Process, page: u64) -> Option<&Slot> {
        let mut scan = me.scan().await;
        let (mut found, mut passed) = (None, 0);
        for line in self.slots[self.bank_of(page).slots.clone()].chunks(SLOTS_PER_LINE) {
            scan.load(line[0].header).await;
            let position = line.iter().position(|slot| slot.holds(page));
            passed += position.map_or(line.len(), |position| position + 1);
            found = position.map(|position| &line[position]);
            if let Some(slot) = found {
                scan.load(slot.status).await;
                break;
            }
        }
        scan.finish(passed as f64 * self.slot_cycles);
        found
    }

    /// `SlruRecentlyUsed`: plain, racy writes, which readers of one page never make.
    async fn touch(&self, me: &Process, slot: &Slot) {
        let clock = self.bank_of(slot.number.get()).clock;
        let now = me.load(clock).await;
        if now == 0 || me.load(slot.stamp).await != now {
            me.store(clock, now + 1).await;
            me.store(slot.stamp, now + 1).await;
        }
    }
}

impl Slot {
    fn holds(&self, page: u64) -> bool {
        self.number.get() == page && self.state.get() != State::Empty
    }

    fn is_under_io(&self) -> bool {
        matches!(self.state.get(), State::Reading | State::Writing)
    }
}
