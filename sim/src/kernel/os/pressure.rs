//! What a process finds missing from the caches and the TLB.
//!
//! Each process has a small working set that every turn on a CPU needs. Between two of its turns
//! the other processes of its core, and of its shared cache, push theirs through, and each of their
//! lines or pages displaces one at random. After a move it all lies on the old core. The process
//! fetches it again bit by bit, as it works.

use super::numa::MemoryPolicy;
use super::task::TaskId;
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;
use crate::machine::Costs;
use crate::memory::layout::LINE_BYTES;

const LINES_PER_KB: f64 = 1024.0 / LINE_BYTES as f64;
const PAGE_KB: f64 = 4.0;
/// A page of page table maps so many pages, and a huge page is as large as they are.
const PAGES_PER_TABLE: f64 = 512.0;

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

/// The stalls that a process still has before it, spread over its next work.
#[derive(Clone, Copy, Default)]
pub(crate) struct Refill {
    work_left_ns: f64,
    stall_per_ns: f64,
}

impl Refill {
    pub fn over(work_left_ns: f64, stall_per_ns: f64) -> Refill {
        Refill { work_left_ns, stall_per_ns }
    }

    pub fn or_greater(self, other: Refill) -> Refill {
        let in_all = |it: Refill| it.work_left_ns * it.stall_per_ns;
        if in_all(self) >= in_all(other) { self } else { other }
    }

    #[inline(always)]
    pub fn stall_ns(&mut self, reference_ns: f64) -> f64 {
        let cold_ns =
            if reference_ns < self.work_left_ns { reference_ns } else { self.work_left_ns };
        self.work_left_ns -= cold_ns;
        cold_ns * self.stall_per_ns
    }
}

/// The shares that are lost from a core's cache, its TLB and a shared cache.
#[derive(Clone, Copy)]
struct Loss {
    private: f64,
    pages: f64,
    shared: f64,
}

/// By the count of other working sets that have passed through, as far as it was needed.
#[derive(Default)]
pub(crate) struct Losses(Vec<Loss>);

impl Losses {
    #[inline(always)]
    fn after(&mut self, others: usize, costs: &Costs) -> Loss {
        while self.0.len() <= others {
            let lost = |size: f64, room: f64| -libm::expm1(-(self.0.len() as f64) * size / room);
            self.0.push(Loss {
                private: lost(costs.working_set_kb, costs.private_cache_kb),
                pages: lost(costs.working_set_pages, costs.tlb_entries),
                shared: lost(costs.working_set_kb, costs.shared_cache_mb * 1024.0),
            });
        }
        self.0[others]
    }
}

/// The share of `needed` that does not fit.
fn beyond(room: f64, needed: f64) -> f64 {
    if needed > room { 1.0 - room / needed } else { 0.0 }
}

impl Computer {
    /// Maps shared memory with pages of 2 MB.
    pub fn use_huge_pages(&self) {
        self.kernel().has_huge_pages = true;
    }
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
        let share = beyond(costs.shared_cache_mb * 1024.0, tenants.heap_kb as f64);
        let stall_ns = share * kb as f64 * LINES_PER_KB * costs.memory_ns / costs.heap_overlap;
        kernel.advance(self.id, Reason::STALL, Time::ns(stall_ns));
    }

    /// Reads so many lines of one page, picked at random from so much shared data. It costs only
    /// what the shared cache and the TLB cannot hold. In a search, each miss waits for the last.
    pub fn read_data(&self, lines: f64, among_kb: f64) {
        let Kernel {
            tasks,
            cache_tenants,
            prices,
            machine,
            has_huge_pages,
            memory_policy,
            directory,
            ..
        } = &mut *self.kernel();
        let (task, costs) = (&mut tasks[self.id.index()], &machine.costs);
        let cache_kb = costs.shared_cache_mb * 1024.0;
        let page_kb = if *has_huge_pages { PAGE_KB * PAGES_PER_TABLE } else { PAGE_KB };
        // Each process has page tables of its own, even for shared memory.
        let processes = cache_tenants[usize::from(task.seat.cache)].count as f64;
        let tables_kb = processes * among_kb / page_kb * PAGE_KB / PAGES_PER_TABLE;
        let walk_ns =
            prices.system.page_walk_ns + beyond(cache_kb, tables_kb) * prices.any_memory_ns;
        let memory_ns = match memory_policy {
            MemoryPolicy::OneNode => prices
                .route(task.seat.cache.into(), directory.first_home())
                .from_memory
                .latency
                .as_ns(),
            _ => prices.any_memory_ns,
        };
        let stall_ns = beyond(cache_kb, among_kb) * lines * memory_ns
            + beyond(costs.tlb_entries * page_kb, among_kb) * walk_ns;
        task.spend(Reason::STALL, Time::ns(stall_ns));
    }
}

impl Kernel {
    /// Works out what a process has to fetch again in the turn that it now begins, and returns its time.
    pub(super) fn start_turn(&mut self, id: TaskId, is_flushed: bool) -> Time {
        let (task, costs) = (&mut self.tasks[id.index()], &self.machine.costs);
        let old_cache = task.on_cache.map_or(task.seat.cache, |last| last.place);
        let on_core = take_turn(&mut self.core_tenants, &mut task.on_core, task.seat.core);
        let on_cache = take_turn(&mut self.cache_tenants, &mut task.on_cache, task.seat.cache);
        let (own, near_ns) = match on_core {
            Some(others) if !is_flushed => (self.losses.after(others, costs), costs.clean_read_ns),
            Some(_) => (EVERYTHING, costs.clean_read_ns),
            None => (
                EVERYTHING,
                self.prices.route(task.seat.cache.into(), old_cache.into()).read.latency.as_ns(),
            ),
        };
        let in_memory = self.losses.after(on_cache.unwrap_or(0), costs).shared;
        let line_ns = near_ns + in_memory * (costs.memory_ns - near_ns).max(0.0);
        let code_kb = if is_flushed { costs.code_kb } else { 0.0 };
        let data_ns = own.private * costs.working_set_kb * line_ns / costs.stream_overlap;
        let stall_ns = (data_ns + code_kb * costs.clean_read_ns / costs.heap_overlap)
            * LINES_PER_KB
            + own.pages * costs.working_set_pages * self.prices.system.page_walk_ns;
        if on_core.is_none() {
            task.work(Reason::WAKING, costs.migration_ns, &self.socket_loads);
        }
        let turn_ns = costs.working_set_us * 1e3;
        task.refill = task.refill.or_greater(Refill::over(turn_ns, stall_ns / turn_ns));
        Time::ns(stall_ns)
    }
}

const EVERYTHING: Loss = Loss { private: 1.0, pages: 1.0, shared: 1.0 };

/// Returns how many other working sets have passed through since its last turn, unless that was
/// elsewhere. A new process starts warm.
#[inline(always)]
fn take_turn(places: &mut [Tenants], tenancy: &mut Option<Tenancy>, place: u16) -> Option<usize> {
    let last = *tenancy;
    let heap_kb = last.map_or(0, |last| last.heap_kb);
    if let Some(left) = last.map(|last| &mut places[usize::from(last.place)]) {
        (left.count, left.heap_kb) = (left.count - 1, left.heap_kb - heap_kb);
    }
    let tenants = &mut places[usize::from(place)];
    *tenants = Tenants {
        count: tenants.count + 1,
        turns: tenants.turns + 1,
        heap_kb: tenants.heap_kb + heap_kb,
    };
    *tenancy = Some(Tenancy { place, turn: tenants.turns, heap_kb });
    let Some(last) = last else { return Some(0) };
    (last.place == place).then(|| tenants.count.min(tenants.turns - last.turn) as usize - 1)
}
