//! What a process can do.

use std::cell::RefMut;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Kernel;
use super::computer::Computer;
use super::lines::access::Request;
use super::lines::scan::Scan;
use super::os::task::TaskId;
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::memory::layout::Word;
use crate::memory::operation::{Kind, Operation};

/// A process's handle on the CPU that runs it.
///
/// Other processes can run at every `.await` and nowhere else. The code after an `.await` runs at
/// the instant that the access took effect.
pub struct Cpu {
    pub(crate) computer: Computer,
    pub(crate) id: TaskId,
}

impl Cpu {
    #[inline]
    pub(crate) fn kernel(&self) -> RefMut<'_, Kernel> {
        self.computer.kernel()
    }

    /// The process.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// The computer that it belongs to.
    pub fn computer(&self) -> &Computer {
        &self.computer
    }

    /// The time on this process's clock.
    #[inline]
    pub fn now(&self) -> Time {
        self.kernel().task(self.id).clock
    }

    /// Runs private code that takes `reference_ns` on the reference core.
    #[inline]
    pub fn compute(&self, reference_ns: f64) {
        let Kernel { tasks, socket_loads, .. } = &mut *self.kernel();
        let task = &mut tasks[self.id.index()];
        task.work_in_turn_ns += reference_ns;
        task.work_since_walk_ns += reference_ns;
        task.work(Reason::CPU, reference_ns, socket_loads);
    }

    /// The same for code that has just run, and so keeps more of the core to itself.
    pub fn compute_in_loops(&self, reference_ns: f64) {
        let Kernel { tasks, socket_loads, .. } = &mut *self.kernel();
        tasks[self.id.index()].work_in_loops(reference_ns, socket_loads);
    }

    /// The same for code of which only this share runs in loops.
    #[inline]
    pub fn compute_partly_in_loops(&self, reference_ns: f64, share: f64) {
        if share > 0.0 {
            self.compute_in_loops(reference_ns * share);
        }
        self.compute(reference_ns * (1.0 - share));
    }

    /// Private work that is booked under a reason of its own, such as the wait event of a system call.
    pub fn compute_as(&self, reason: Reason, reference_ns: f64) {
        let kernel = &mut *self.kernel();
        let start = kernel.task(self.id).clock;
        kernel.work(self.id, Reason::CPU, reference_ns);
        let end = kernel.task(self.id).clock;
        kernel.advance_to(self.id, Reason::CPU, start);
        kernel.advance_to(self.id, reason, end);
    }

    /// The same for work in the kernel, which takes longer in a guest.
    pub fn compute_in_kernel(&self, reason: Reason, reference_ns: f64) {
        let factor = self.kernel().prices.system.kernel_factor;
        self.compute_as(reason, reference_ns * factor);
    }

    /// Runs a short loop, whose time follows the clock rate.
    #[inline(never)]
    pub fn run_cycles(&self, cycles: f64) {
        self.kernel().run_cycles(self.id, cycles);
    }

    /// What a mispredicted branch adds to such a loop.
    pub fn branch_miss_cycles(&self) -> f64 {
        self.kernel().machine.costs.branch_miss_cycles
    }

    /// The delay instruction of a loop that spins.
    pub fn pause(&self) {
        let kernel = &mut *self.kernel();
        kernel.tasks[self.id.index()].spend(Reason::SPIN, kernel.prices.pause);
    }

    #[inline]
    fn access(&self, word: Word, operation: Operation) -> Access<'_> {
        Access { cpu: self, request: Request { word, operation }, started: false }
    }

    /// Reads a variable.
    #[inline]
    pub fn load(&self, word: Word) -> Access<'_> {
        self.access(word, Operation::LOAD)
    }

    /// Reads a variable that only confirms the usual path, or is copied. No address depends on it,
    /// so the core runs on past a miss, until its window is full or it meets an atomic operation.
    #[inline]
    pub fn glance(&self, word: Word) -> Access<'_> {
        self.access(word, Operation::adding(Kind::Glance, 0))
    }

    /// Writes a variable.
    #[inline]
    pub fn store(&self, word: Word, value: u64) -> Access<'_> {
        self.access(word, Operation::replacing(Kind::Store, value))
    }

    /// Waits until earlier stores have their lines. A store that others take as a signal needs it.
    #[inline]
    pub fn fence(&self) {
        self.kernel().drain_stores(self.id);
    }

    /// Adds to a variable with one plain instruction, as code does under a lock.
    #[inline]
    pub fn increase(&self, word: Word, amount: i64) -> Access<'_> {
        self.access(word, Operation::adding(Kind::Increase, amount))
    }

    /// Atomically replaces a value.
    #[inline]
    pub fn swap(&self, word: Word, value: u64) -> Access<'_> {
        self.access(word, Operation::replacing(Kind::Atomic, value))
    }

    /// Atomically adds to a variable.
    #[inline]
    pub fn fetch_add(&self, word: Word, amount: i64) -> Access<'_> {
        self.access(word, Operation::adding(Kind::Atomic, amount))
    }

    /// Atomically sets bits.
    #[inline]
    pub fn fetch_or(&self, word: Word, bits: u64) -> Access<'_> {
        self.access(word, Operation { kind: Kind::Atomic, keep: !bits, add: bits })
    }

    /// Atomically keeps only these bits.
    #[inline]
    pub fn fetch_and(&self, word: Word, bits: u64) -> Access<'_> {
        self.access(word, Operation { kind: Kind::Atomic, keep: bits, add: 0 })
    }

    /// Atomically replaces `expected` with `new`. It takes the line even when it fails.
    #[inline]
    pub fn compare_exchange(&self, word: Word, expected: u64, new: u64) -> Access<'_> {
        self.access(word, Operation::compare_exchange(expected, new))
    }

    /// Reads a variable, and swaps in what `change` makes of it until nobody has come between.
    /// Returns the value that it replaced.
    #[inline]
    pub async fn update(&self, word: Word, change: impl Fn(u64) -> u64) -> u64 {
        let mut seen = self.load(word).await;
        loop {
            match self.compare_exchange(word, seen, change(seen)).await {
                found if found == seen => return seen,
                found => seen = found,
            }
        }
    }

    /// Starts a loop over an array.
    pub async fn scan(&self) -> Scan<'_> {
        self.turn().await;
        Scan::new(self)
    }

    /// Gives up the CPU for a time.
    pub async fn sleep(&self, span: Time, reason: Reason) {
        self.enter_kernel().await;
        {
            let mut kernel = self.kernel();
            kernel.block(self.id, reason);
            kernel.set_alarm(self.id, span);
        }
        self.suspend().await;
    }

    /// Lets every process that is behind this one catch up. Call it before touching state that
    /// processes share outside simulated memory.
    #[inline]
    pub fn turn(&self) -> impl Future<Output = ()> {
        self.step(Cpu::start_turn, drop)
    }

    #[inline(never)]
    fn start_turn(&self) -> Option<u64> {
        self.kernel().await_turn(self.id)
    }

    /// Pays for a system call, and waits for its [turn](Cpu::turn).
    pub async fn enter_kernel(&self) {
        let cost_ns = self.kernel().prices.system.syscall_ns;
        self.kernel().work_in_kernel(self.id, cost_ns);
        self.turn().await;
    }

    /// Returns to the executor until the kernel runs this process again.
    #[inline]
    pub(crate) fn suspend(&self) -> impl Future<Output = ()> {
        self.step(|_| None, drop)
    }
}

/// One access to shared memory. It yields the value that the variable had before.
#[must_use = "an access does nothing until it is awaited"]
pub struct Access<'a> {
    cpu: &'a Cpu,
    request: Request,
    started: bool,
}

impl Future for Access<'_> {
    type Output = u64;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<u64> {
        let cpu = self.cpu;
        if std::mem::replace(&mut self.started, true) {
            return Poll::Ready(cpu.computer.result());
        }
        cpu.start_access(self.request).map_or(Poll::Pending, Poll::Ready)
    }
}
