//! Getting a page into a buffer. Every function here is entered and left with the bank's lock held
//! exclusively, and drops it around I/O.

use pgcurve_sim::Io;

use super::page::Page;
use super::{Bank, Slot, SlotReassigned, Slru, State};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::PAGE_BYTES;
use crate::process::Process;

impl Slru {
    /// `SimpleLruReadPage`.
    pub(super) async fn load(&self, me: &Process, page: u64, during_write: bool) -> &Slot {
        loop {
            let slot = self.select(me, page).await;
            if !slot.holds(page) {
                Box::pin(self.read_in(me, slot, page)).await;
            } else if slot.state.get() == State::Reading
                || slot.state.get() == State::Writing && !during_write
            {
                Box::pin(self.wait_for_io(me, self.bank_of(page), slot)).await;
                continue;
            }
            self.touch(me, slot).await;
            return slot;
        }
    }

    pub(super) async fn zero_page(&self, me: &Process, page: u64) {
        let slot = self.select(me, page).await;
        self.reassign(me, slot, page, State::Valid).await;
        me.compute(self.zero_page_ns);
        me.write_afresh(PAGE_BYTES);
        slot.page.replace(Page::default());
        slot.dirty.set(true);
        self.newest_page.set(page);
        self.files.borrow_mut().forget_old_pages(page);
        self.touch(me, slot).await;
    }

    /// `SlruSelectLRUPage`: the page's own slot, or else one that can be reused at once.
    async fn select(&self, me: &Process, page: u64) -> &Slot {
        let bank = self.bank_of(page);
        loop {
            if let Some(slot) = self.search(me, page).await {
                return slot;
            }
            let victim = Box::pin(self.least_recently_used(me, bank)).await;
            if victim.is_under_io() && !me.has(Bug::SlruReusesBusySlot) {
                Box::pin(self.wait_for_io(me, bank, victim)).await;
            } else if victim.dirty.get() {
                Box::pin(self.write_out(me, bank, victim)).await;
            } else {
                return victim;
            }
        }
    }

    /// The newest page is never chosen, and a slot under I/O only if there is no other.
    async fn least_recently_used(&self, me: &Process, bank: &Bank) -> &Slot {
        let slots = &self.slots[bank.slots.clone()];
        me.modify(bank.clock).await;
        let mut best = (&slots[0], (true, true, true, u64::MAX));
        let mut scan = me.scan().await;
        for slot in slots {
            let in_use = slot.state.get() != State::Empty;
            let rank = (
                in_use,
                slot.holds(self.newest_page.get()),
                slot.is_under_io(),
                scan.load(slot.stamp).await,
            );
            if rank < best.1 {
                best = (slot, rank);
            }
        }
        scan.finish(slots.len() as f64 * 2.0 * self.slot_cycles);
        best.0
    }

    async fn reassign(&self, me: &Process, slot: &Slot, page: u64, state: State) {
        me.observe(|| {
            let hazards = [
                (slot.is_under_io(), "is under I/O"),
                (slot.dirty.get(), "is dirty"),
                (slot.holds(self.newest_page.get()), "holds the newest page"),
                (
                    self.slots.iter().any(|other| other.holds(page)),
                    "is not the only one with that page",
                ),
            ];
            let hazard = hazards.iter().find(|hazard| hazard.0).map(|hazard| hazard.1);
            SlotReassigned { lock: self.kind.lock.name, page, hazard }
        });
        slot.number.set(page);
        slot.state.set(state);
        me.store(slot.header, page).await;
        me.store(slot.status, state as u64).await;
        slot.data.iter().chain([&slot.group_lsns]).for_each(|&line| me.computer().evict(line));
    }

    async fn read_in(&self, me: &Process, slot: &Slot, page: u64) {
        self.reassign(me, slot, page, State::Reading).await;
        let read = async || {
            let zeroing_ns = if self.kind.durable { self.zero_page_ns } else { 0.0 };
            me.compute_in_kernel(self.reading, self.io_ns + zeroing_ns);
            self.pages_read.set(self.pages_read.get() + 1);
            me.turn().await;
            slot.page.replace(self.files.borrow().read(page));
        };
        self.without_control_lock(me, self.bank_of(page), slot, read).await;
    }

    async fn write_out(&self, me: &Process, bank: &Bank, slot: &Slot) {
        slot.state.set(State::Writing);
        slot.dirty.set(false);
        let write = async || {
            let lsn = slot.page.borrow().highest_lsn();
            if let Some(wal) = &self.wal {
                wal.flush(me, lsn).await;
            }
            me.compute_in_kernel(self.writing, self.io_ns);
            self.files.borrow_mut().write(slot.number.get(), &slot.page.borrow());
            if self.syncs {
                me.perform(Io::Write, self.syncing).await;
            }
        };
        self.without_control_lock(me, bank, slot, write).await;
    }

    async fn without_control_lock(
        &self,
        me: &Process,
        bank: &Bank,
        slot: &Slot,
        io: impl AsyncFnOnce(),
    ) {
        slot.io_lock.acquire(me, Exclusive).await;
        bank.lock.release(me, Exclusive).await;
        io().await;
        bank.lock.acquire(me, Exclusive).await;
        slot.state.set(State::Valid);
        me.store(slot.status, State::Valid as u64).await;
        slot.io_lock.release(me, Exclusive).await;
    }

    /// `SimpleLruWaitIO`.
    async fn wait_for_io(&self, me: &Process, bank: &Bank, slot: &Slot) {
        bank.lock.release(me, Exclusive).await;
        slot.io_lock.acquire(me, Shared).await;
        slot.io_lock.release(me, Shared).await;
        bank.lock.acquire(me, Exclusive).await;
    }
}
