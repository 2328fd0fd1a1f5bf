//! A run of independent loads, whose misses overlap.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::lead::Lead;
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::cpu::{Access, Cpu};
use crate::kernel::os::task::TaskId;
use crate::machine::Seat;
use crate::memory::directory::Fetched;
use crate::memory::layout::{LINE_BYTES, LineId, Word};

/// A second-level cache hit: 8 to 15 cycles on the machines that MCTOP measured.
const PRIVATE_CACHE_CYCLES: f64 = 12.0;

/// A loop over an array in shared memory. It ends with [`Scan::finish`].
///
/// The loads all happen at the scan's first instant, and their cost is charged at the end. In a
/// disturbed run each load is an access of its own, so other processes can come in between.
#[must_use = "a scan costs nothing until it is finished"]
pub struct Scan<'a> {
    pub(super) cpu: &'a Cpu,
    stepwise: bool,
    pub(super) tally: Tally,
}

#[derive(Default)]
pub(super) struct Tally {
    /// The part of each miss that counts.
    share: f64,
    last_line: Option<LineId>,
    unchanged_lines: u64,
    missed_lines: u64,
    missed_latency: Time,
    longest_miss: Time,
    /// The fields of the last line that would show that its transfer was needed.
    pub contested: u32,
}

impl Tally {
    fn counting(share: f64) -> Tally {
        Tally { share, ..Tally::default() }
    }
}

enum Load<'a> {
    Found(u64),
    Stepwise(Access<'a>),
}

impl Future for Load<'_> {
    type Output = u64;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<u64> {
        match self.get_mut() {
            Load::Found(value) => Poll::Ready(*value),
            Load::Stepwise(access) => Pin::new(access).poll(context),
        }
    }
}

impl<'a> Scan<'a> {
    pub(crate) fn new(cpu: &'a Cpu) -> Scan<'a> {
        let kernel = cpu.kernel();
        let tally = Tally::counting(kernel.prices.scan_share);
        Scan { cpu, stepwise: kernel.disturbance.is_some(), tally }
    }

    /// Whether it may pass over whole columns, as after [`Computer::allow_shortcuts`].
    ///
    /// [`Computer::allow_shortcuts`]: crate::Computer::allow_shortcuts
    pub fn takes_shortcuts(&self) -> bool {
        self.cpu.kernel().lead != Lead::NONE
    }

    /// Reads one variable.
    #[inline(always)]
    pub fn load(&mut self, word: Word) -> impl Future<Output = u64> + use<'a> {
        match self.stepwise {
            true => Load::Stepwise(self.cpu.load(word)),
            false => Load::Found(self.load_at_once(word)),
        }
    }

    #[inline(always)]
    fn load_at_once(&mut self, word: Word) -> u64 {
        let mut kernel = self.cpu.kernel();
        if self.tally.last_line != Some(word.line) {
            kernel.scan_line(self.cpu.id, word, &mut self.tally);
        } else if self.tally.contested & word.bit() != 0 {
            self.tally.contested = 0;
            kernel.traffic.acquit(word.line);
        }
        kernel.values[word.slot as usize]
    }

    /// Passes over lines that nobody writes, and that therefore need no variables.
    pub fn pass_quiet_lines(&mut self, lines: u64) {
        self.tally.unchanged_lines += lines;
    }

    /// Charges the memory's time, and `cycles` for the loop itself.
    pub fn finish(self, cycles: f64) {
        self.cpu.run_cycles(cycles);
        let mut kernel = self.cpu.kernel();
        let stall = kernel.scan_stall(&self.tally, cycles);
        kernel.task_mut(self.cpu.id).spend(Reason::STALL, stall);
    }
}

impl Cpu {
    /// A load that the core's prefetcher has foreseen. A miss overlaps with those of its neighbours, and
    /// with the work since the load of the last one. It must be the process's turn.
    pub fn load_foreseen(&self, word: Word, last_at: Time) {
        let work = self.now().since(last_at);
        let kernel = &mut *self.kernel();
        let mut tally = Tally::counting(1.0 / kernel.machine.costs.stream_overlap);
        kernel.scan_line(self.id, word, &mut tally);
        let stall = tally.missed_latency.scaled(tally.share);
        kernel.task_mut(self.id).spend(Reason::STALL, stall.since(work));
    }
}

impl Kernel {
    #[inline(always)]
    pub(super) fn scan_line(&mut self, id: TaskId, word: Word, tally: &mut Tally) {
        (tally.last_line, tally.contested) = (Some(word.line), 0);
        let task = &self.tasks[id.index()];
        let (line, is_held) = self.directory.look_up(word.line, task.seat.core, false);
        // The scan may go on to any of the line's fields.
        line.used = u32::MAX;
        if is_held | line.is_waived | (task.clock_stops > 0) {
            tally.unchanged_lines += 1;
        } else {
            self.miss_in_scan(task.seat, task.clock, word, tally);
        }
    }

    #[inline(never)]
    fn miss_in_scan(&mut self, seat: Seat, at: Time, word: Word, tally: &mut Tally) {
        let free_at = self.directory.line(word.line).free_for(at);
        let Fetched { line, transfer, origin } =
            self.directory.fetch(word.line, seat, false, at, &self.prices);
        // It really asks only after its earlier misses, and by then the queues have moved on.
        let delay = tally.missed_latency.scaled(tally.share);
        let on_link = line.time_on_link(transfer);
        let on_link = self.links[usize::from(seat.socket)].book(on_link, at + delay, self.now);
        let served = free_at + transfer.transit + on_link;
        (line.asked_at, line.free_at) = (at, served + transfer.tenure);
        let latency =
            on_link + transfer.latency.max((free_at + transfer.transit).since(at + delay));
        tally.missed_lines += 1;
        tally.missed_latency += latency;
        tally.longest_miss = tally.longest_miss.max(latency);
        if line.has_spinners {
            self.disturb_spinners(word.line, false, served);
        }
        if let Some(origin) = origin {
            self.traffic.count(word, origin, latency.scaled(tally.share));
            tally.contested = if origin.contested & word.bit() == 0 { origin.contested } else { 0 };
        }
    }

    fn scan_stall(&self, tally: &Tally, loop_cycles: f64) -> Time {
        let costs = &self.machine.costs;
        // Other work between two scans leaves an array about half of each cache.
        let footprint_kb = 2.0 * (tally.unchanged_lines * LINE_BYTES) as f64 / 1024.0;
        let beyond = |cache_kb: f64| (1.0 - cache_kb / footprint_kb).max(0.0);
        let private_ns = PRIVATE_CACHE_CYCLES * self.prices.cycle_ns;
        let line_ns = private_ns
            + beyond(costs.private_cache_kb) * (costs.clean_read_ns - private_ns)
            + beyond(self.prices.shared_cache_kb) * (costs.memory_ns - costs.clean_read_ns);
        let unchanged_ns = tally.unchanged_lines as f64 * line_ns / costs.stream_overlap;
        // Those loads run ahead of the loop, so only what outlasts the loop stalls it.
        let in_loop = Time::ns(loop_cycles * self.prices.cycle_ns);
        let unchanged = Time::ns(unchanged_ns).since(in_loop);
        // The loop in turn runs a little ahead of each miss.
        let hidden = in_loop.min(self.prices.run_ahead * tally.missed_lines);
        let missed = tally.missed_latency.scaled(tally.share).since(hidden);
        unchanged + missed.max(tally.longest_miss)
    }
}
