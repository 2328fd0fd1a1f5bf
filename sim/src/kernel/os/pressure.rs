//! What a process finds missing from the caches and the TLB.
//!
//! Each process has a small working set that every turn on a CPU needs. Between two of its turns
//! the other processes of its core push theirs through, and each of their lines or pages displaces
//! one at random. After a move it all lies on the old core. The shared cache keeps it until more
//! has passed through than fits. The process fetches it again bit by bit, as it works.

use std::mem::take;

use super::chill::WARMING_NS;
use super::numa::MemoryPolicy;
use super::task::TaskId;
use super::tenancy::take_turn;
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

/// The shares that are lost from a core's cache and from its TLB.
#[derive(Clone, Copy)]
struct Loss {
    private: f64,
    pages: f64,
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
    /// Goes once through so much private data, and through that of its work since the last time,
    /// which was as dense as in a turn. It costs only what has been pushed out of the shared cache
    /// meanwhile, because the rest is part of a process's CPU time.
    pub fn walk_heap(&self, kb: u64) {
        let kernel = &mut *self.kernel();
        let (task, costs) = (&mut kernel.tasks[self.id.index()], &kernel.machine.costs);
        let turns = take(&mut task.work_since_walk_ns).min(WARMING_NS) / 1e3 / costs.working_set_us;
        // The first is the working set itself.
        let kb = kb + ((turns - 1.0).max(0.0) * costs.working_set_kb) as u64;
        let Some(tenancy) = &mut task.on_cache else { return };
        let passed_kb = tenancy.walk_heap(&mut kernel.cache_tenants, kb);
        let share = beyond(kernel.prices.room_for_heaps_kb, passed_kb as f64);
        let stall_ns = share * kb as f64 * LINES_PER_KB * costs.memory_ns / costs.heap_overlap;
        kernel.advance(self.id, Reason::STALL, Time::ns(stall_ns));
    }

    /// Writes so many bytes in a row, whose lines this core has not used for long.
    pub fn write_afresh(&self, bytes: u64) {
        let kernel = &mut *self.kernel();
        let line_ns = kernel.prices.any_memory_ns / kernel.machine.costs.stream_overlap;
        kernel.advance(self.id, Reason::STALL, Time::ns((bytes / LINE_BYTES) as f64 * line_ns));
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
        let cache_kb = prices.shared_cache_kb;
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
        let turn_ns = costs.working_set_us * 1e3;
        // A working set's pages lie far apart, so each has its own line in each page table.
        let table_lines = costs.working_set_pages * self.prices.system.sets_of_page_tables;
        let set_kb = (take(&mut task.work_in_turn_ns) / turn_ns).min(1.0)
            * (costs.working_set_kb + table_lines / LINES_PER_KB);
        let old_cache = task.on_cache.map_or(task.seat.cache, |last| last.place);
        let has_moved = task.on_core.is_some_and(|last| last.place != task.seat.core);
        let others = take_turn(&mut self.core_tenants, &mut task.on_core, task.seat.core, 1);
        let passed_kb =
            take_turn(&mut self.cache_tenants, &mut task.on_cache, task.seat.cache, set_kb as u64);
        let in_memory = beyond(self.prices.room_for_heaps_kb, passed_kb as f64);
        let (own, near_ns) = match has_moved {
            false if !is_flushed => {
                (self.losses.after(others as usize, costs), costs.clean_read_ns)
            }
            false => (EVERYTHING, costs.clean_read_ns),
            true => (
                EVERYTHING,
                self.prices.route(task.seat.cache.into(), old_cache.into()).read.latency.as_ns(),
            ),
        };
        let line_ns = near_ns + in_memory * (costs.memory_ns - near_ns).max(0.0);
        let code_kb = if is_flushed { costs.code_kb } else { 0.0 };
        let data_ns = own.private * costs.working_set_kb * line_ns / costs.stream_overlap;
        let walks_ns = costs.working_set_pages * self.prices.system.page_walk_ns
            + in_memory * table_lines * costs.memory_ns / costs.heap_overlap;
        let stall_ns = (data_ns + code_kb * costs.clean_read_ns / costs.heap_overlap)
            * LINES_PER_KB
            + own.pages * walks_ns;
        if has_moved {
            task.work(Reason::WAKING, costs.migration_ns, &self.socket_loads);
        }
        task.refill = task.refill.or_greater(Refill::over(turn_ns, stall_ns / turn_ns));
        Time::ns(stall_ns)
    }
}

const EVERYTHING: Loss = Loss { private: 1.0, pages: 1.0 };
