//! What a process has lost from the caches and the TLB while others ran.
//!
//! Each process has a small working set that every turn on a CPU needs. Between two of its turns
//! the other processes of its core, and of its shared cache, push theirs through. It may also have
//! a larger heap, which competes for the shared cache. What does not fit is fetched again.
//!
//! The TLB has no such threshold. Visits to shared buffers keep it full, so each page that another
//! process brings in displaces an entry at random.

use super::task::TaskId;
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::cpu::Cpu;
use crate::memory::layout::LINE_BYTES;

const LINES_PER_KB: f64 = 1024.0 / LINE_BYTES as f64;

/// The processes that last ran on one core, or on one shared cache.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tenants {
    count: u64,
    turns: u64,
    heap_kb: u64,
}

/// Where a process last ran, and the number of that turn.
#[derive(Clone, Copy)]
pub(crate) struct Tenancy {
    place: u16,
    turn: u64,
    heap_kb: u64,
}

/// The share of `needed` that a cache with this much room has lost.
fn lost(room: f64, needed: f64) -> f64 {
    if needed > room { 1.0 - room / needed } else { 0.0 }
}

impl Cpu {
    /// Goes once through so much private data. It costs only what the other processes on the
    /// shared cache have pushed out, because the rest is part of a process's CPU time.
    pub fn walk_heap(&self, kb: u64) {
        let kernel = &mut *self.kernel();
        let Some(tenancy) = &mut kernel.tasks[self.id.index()].on_cache else { return };
        let tenants = &mut kernel.cache_tenants[usize::from(tenancy.place)];
        tenants.heap_kb = tenants.heap_kb + kb - std::mem::replace(&mut tenancy.heap_kb, kb);
        let costs = &kernel.machine.costs;
        let share = lost(costs.shared_cache_mb * 1024.0, tenants.heap_kb as f64);
        let stall_ns = share * kb as f64 * LINES_PER_KB * costs.memory_ns / costs.heap_overlap;
        kernel.advance(self.id, Reason::STALL, Time::ns(stall_ns));
    }
}

impl Kernel {
    /// Starts a process's turn, and returns the nanoseconds that it spends on refilling.
    pub(super) fn refill_ns(&mut self, id: TaskId) -> f64 {
        let task = &mut self.tasks[id.index()];
        let on_core = take_turn(&mut self.core_tenants, &mut task.on_core, task.seat.core);
        let on_cache = take_turn(&mut self.cache_tenants, &mut task.on_cache, task.seat.cache);
        let costs = &self.machine.costs;
        let (size_kb, pages) = (costs.working_set_kb, costs.working_set_pages);
        let line_ns = lost(costs.private_cache_kb, on_core as f64 * size_kb) * costs.clean_read_ns
            + lost(costs.shared_cache_mb * 1024.0, on_cache as f64 * size_kb) * costs.memory_ns;
        while self.lost_pages.len() <= on_core {
            let foreign_pages = self.lost_pages.len().saturating_sub(1) as f64 * pages;
            self.lost_pages.push(pages * -libm::expm1(-foreign_pages / costs.tlb_entries));
        }
        let lost_pages = self.lost_pages[on_core];
        size_kb * LINES_PER_KB * line_ns / costs.stream_overlap + lost_pages * costs.page_walk_ns
    }
}

/// Returns how many working sets, its own included, have passed through since its last turn here.
/// A move from another core is priced by `migration_ns`.
#[inline(always)]
fn take_turn(places: &mut [Tenants], tenancy: &mut Option<Tenancy>, place: u16) -> usize {
    let last = tenancy.filter(|last| last.place == place);
    let heap_kb = tenancy.map_or(0, |last| last.heap_kb);
    if let Some(left) = tenancy.map(|last| &mut places[usize::from(last.place)]) {
        (left.count, left.heap_kb) = (left.count - 1, left.heap_kb - heap_kb);
    }
    let tenants = &mut places[usize::from(place)];
    *tenants = Tenants {
        count: tenants.count + 1,
        turns: tenants.turns + 1,
        heap_kb: tenants.heap_kb + heap_kb,
    };
    *tenancy = Some(Tenancy { place, turn: tenants.turns, heap_kb });
    last.map_or(0, |last| tenants.count.min(tenants.turns - last.turn)) as usize
}
