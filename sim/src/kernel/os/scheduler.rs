//! One CPU's run queue: who runs next, for how long, and what a switch costs.

use super::governor::Governor;
use super::idle::IdleHistory;
use super::paths::KernelLine;
use super::placement::Waker;
use super::task::{TaskId, TaskState};
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::cpu::Cpu;
use crate::kernel::{Event, Kernel};
use crate::machine::{Costs, Machine, Seat, Slowdown};

/// In time slices, as Linux sets them: the head start that a sleeper keeps, and the lead that it
/// needs to preempt the running process.
const SLEEPER_CREDIT_SLICES: f64 = 4.0;
const PREEMPTION_LEAD_SLICES: f64 = 4.0 / 3.0;
/// EEVDF, from Linux 6.6, gives a sleeper no head start. So a lock's new holder, and its client,
/// queue behind all the other waiters that were woken with it.
const NO_CREDIT_FROM_YEAR: f64 = 2024.0;

/// The scheduler's thresholds, in picoseconds.
pub(crate) struct Slices {
    one: i64,
    sleeper_credit: i64,
    preemption_lead: i64,
}

impl Slices {
    pub fn new(costs: &Costs) -> Slices {
        let credit =
            if costs.kernel_year < NO_CREDIT_FROM_YEAR { SLEEPER_CREDIT_SLICES } else { 0.0 };
        let [one, sleeper_credit, preemption_lead] = [1.0, credit, PREEMPTION_LEAD_SLICES]
            .map(|count| Time::ms(costs.time_slice_ms * count).0 as i64);
        Slices { one, sleeper_credit, preemption_lead }
    }
}

const STEPS_OF_A_PREEMPTION: u64 = 50;

/// An interrupt waits for the instruction in progress.
const INTERRUPT_RETRY_NS: f64 = 200.0;

#[derive(Default)]
pub(crate) struct RunQueue {
    pub(super) seat: Seat,
    /// The CPUs of its core, itself among them.
    core_cpus: (u16, u16),
    pub current: Option<TaskId>,
    pub waiting: Vec<TaskId>,
    pub(super) offline: bool,
    /// Above 1 on a core of a slower kind.
    pub(super) own_slowdown: f64,
    pub(super) governor: Governor,
    lock: KernelLine,
    /// An idle CPU keeps the address space of this one.
    pub last: Option<TaskId>,
    /// When `current` got the CPU, or when the CPU fell idle.
    pub(super) since: Time,
    /// A process keeps its CPU for longer than it took to get started on it, or it would never get on.
    kept_until: Time,
    pub(super) idle_history: IdleHistory,
    busy_before: Time,
    least_virtual_runtime: i64,
    tick_due: bool,
    preemption_due: bool,
}

impl RunQueue {
    pub fn new(cpu: usize, online: bool, Machine { topology, costs, .. }: &Machine) -> RunQueue {
        let (seat, threads) = (Seat::of(cpu, topology), topology.threads_per_core as u16);
        let core_cpus = (seat.core * threads, (seat.core + 1) * threads);
        let per_socket = topology.cores() / topology.sockets;
        let is_small =
            (per_socket - usize::from(seat.core) % per_socket) as f64 <= costs.small_cores;
        let own_slowdown = if is_small { 1.0 / costs.small_core_speed } else { 1.0 };
        RunQueue { seat, core_cpus, offline: !online, own_slowdown, ..RunQueue::default() }
    }

    pub fn busy_time(&self, now: Time) -> Time {
        self.busy_before + self.current.map_or(Time::ZERO, |_| now - self.since)
    }

    pub fn load(&self) -> usize {
        usize::from(self.current.is_some()) + self.waiting.len()
    }
}

impl Kernel {
    /// Puts the executing process to sleep.
    #[inline(always)]
    pub(crate) fn block(&mut self, id: TaskId, reason: Reason) {
        self.task_mut(id).state = TaskState::Asleep(reason);
        self.leave_cpu(id);
    }

    /// Wakes a sleeper after a time, unless something else does first.
    pub(crate) fn set_alarm(&mut self, id: TaskId, span: Time) {
        self.events.push(self.now + span, Event::Alarm(id, self.task(id).ticket));
    }

    /// Takes the process off its CPU and runs the next.
    #[inline(always)]
    pub(crate) fn leave_cpu(&mut self, id: TaskId) {
        let task = &mut self.tasks[id.index()];
        task.renew_ticket();
        task.last_ran = self.now;
        let remote = task.remote;
        self.note_state(id);
        if !remote {
            self.run_next(self.task(id).seat.cpu.into());
        }
    }

    fn run_next(&mut self, cpu: usize) {
        self.account_runtime(cpu);
        if self.cpus[cpu].waiting.is_empty() {
            self.pull_waiter_to(cpu);
        }
        match self.take_fairest_waiter(cpu) {
            Some(next) => {
                self.chill(cpu, next, false);
                self.switch_to(cpu, next, None, false)
            }
            None => {
                self.cpus[cpu].current = None;
                self.note_idle(cpu, true);
                self.share_core(cpu);
            }
        }
    }

    /// Makes a sleeping process runnable.
    #[inline(always)]
    pub(crate) fn wake(&mut self, id: TaskId, waker: Waker) {
        let TaskState::Asleep(reason) = self.task(id).state else {
            unreachable!("only a sleeper is woken")
        };
        let remote = self.task(id).remote;
        self.advance_to(id, reason, self.now);
        self.task_mut(id).woken_from = Some(reason);
        if remote { self.schedule(id) } else { self.make_runnable(id, waker) }
    }

    fn make_runnable(&mut self, id: TaskId, waker: Waker) {
        let now = self.now;
        self.task_mut(id).renew_ticket();
        self.task_mut(id).state = TaskState::Runnable { queued_at: now };
        self.note_state(id);
        let cpu = self.place(id, waker);
        let delay = waker.process().map_or(Time::ZERO, |waker| self.pay_for_waking(waker, id, cpu));
        self.enqueue(id, cpu, delay);
    }

    /// `try_to_wake_up`. Returns how long after the present the waker signals the sleeper's CPU.
    fn pay_for_waking(&mut self, waker: TaskId, sleeper: TaskId, cpu: usize) -> Time {
        self.note_wake_up(waker, sleeper);
        let (now, seat, prices) = (self.now, self.task(waker).seat, &self.prices);
        let lines = self.machine.costs.task_lines;
        let stall = self.tasks[sleeper.index()].kernel_lines.visit(seat, now, lines, prices)
            + self.cpus[cpu].lock.visit(seat, now, prices.system.lock_lines, prices);
        let signal_ns =
            if self.cpus[cpu].current.is_none() { prices.system.signal_ns } else { 0.0 };
        let task = &mut self.tasks[waker.index()];
        task.flips.note(sleeper);
        task.spend(Reason::KERNEL, stall);
        task.work(Reason::KERNEL, prices.system.wake_ns + signal_ns, &self.socket_loads);
        task.clock.since(now)
    }

    /// Hands a runnable process, which is in no queue, to a CPU. An idle one hears of it after `delay`.
    pub(super) fn enqueue(&mut self, id: TaskId, cpu: usize, delay: Time) {
        self.move_to(id, cpu);
        let Some(current) = self.cpus[cpu].current else {
            self.chill(cpu, id, true);
            let (exit, is_flushed) = self.leave_idle(cpu);
            self.note_idle(cpu, false);
            self.switch_to(cpu, id, Some(delay + exit), is_flushed);
            return self.share_core(cpu);
        };
        self.add_waiter(cpu, id);
        let ran = (self.now - self.cpus[cpu].since).0 as i64;
        let lead = self.task(current).virtual_runtime + ran - self.task(id).virtual_runtime;
        if lead > self.slices.preemption_lead {
            self.request_preemption(cpu);
        }
    }

    /// Carries the process's standing over to another run queue's scale.
    pub(super) fn move_to(&mut self, id: TaskId, cpu: usize) {
        let old_least = self.cpus[usize::from(self.task(id).seat.cpu)].least_virtual_runtime;
        let lag = self.task(id).virtual_runtime - old_least;
        let runtime = self.cpus[cpu].least_virtual_runtime + lag.max(-self.slices.sleeper_credit);
        let task = &mut self.tasks[id.index()];
        task.virtual_runtime = runtime;
        task.move_to(self.cpus[cpu].seat);
    }

    pub(super) fn add_waiter(&mut self, cpu: usize, id: TaskId) {
        self.cpus[cpu].waiting.push(id);
        self.cache_load_of(cpu).waiting += 1;
        self.arrange_tick(cpu);
    }

    pub(super) fn remove_waiter(&mut self, cpu: usize, position: usize) -> TaskId {
        self.cache_load_of(cpu).waiting -= 1;
        self.cpus[cpu].waiting.remove(position)
    }

    fn take_fairest_waiter(&mut self, cpu: usize) -> Option<TaskId> {
        let waiting = self.cpus[cpu].waiting.iter().enumerate();
        let (position, _) = waiting.min_by_key(|&(_, &id)| self.task(id).virtual_runtime)?;
        Some(self.remove_waiter(cpu, position))
    }

    fn account_runtime(&mut self, cpu: usize) {
        let queue = &mut self.cpus[cpu];
        let current = queue.current.expect("only a busy CPU has runtime to account for");
        self.tasks[current.index()].virtual_runtime += (self.now - queue.since).0 as i64;
        queue.governor.note(self.now - queue.since, true, self.prices.system.idle_clock);
        (queue.busy_before, queue.since) = (queue.busy_time(self.now), self.now);
        let runtime = |id: &TaskId| self.tasks[id.index()].virtual_runtime;
        let least = queue.waiting.iter().map(runtime).fold(runtime(&current), i64::min);
        queue.least_virtual_runtime = queue.least_virtual_runtime.max(least);
    }

    fn switch_to(&mut self, cpu: usize, id: TaskId, idle_exit: Option<Time>, is_flushed: bool) {
        let TaskState::Runnable { queued_at } = self.task(id).state else {
            unreachable!("only a runnable process gets a CPU")
        };
        let queue = &mut self.cpus[cpu];
        (queue.current, queue.since, queue.preemption_due) = (Some(id), self.now, false);
        let resume_ns = idle_exit.map_or(0.0, |_| self.prices.system.resume_ns);
        let idle_exit = idle_exit.unwrap_or(Time::ZERO);
        let lock_stall =
            queue.lock.take_over(queue.seat, self.prices.system.lock_lines, &self.prices);
        let is_change = queue.last.replace(id) != Some(id);
        let change_ns = if is_change { self.prices.system.process_change_ns } else { 0.0 };
        let slowdown = self.slowdown_on(cpu);
        let (task, lines) = (&mut self.tasks[id.index()], self.machine.costs.task_lines);
        task.retime(queued_at, slowdown);
        let after_loops =
            (task.loops_until > queued_at).then(|| task.clock.since(task.loops_until));
        task.advance_to(Reason::RUN_QUEUE, task.clock + (self.now - queued_at));
        task.advance_to(Reason::WAKING, task.clock + idle_exit);
        let started = task.clock;
        let refill = self.start_turn(id, is_flushed);
        let task = &mut self.tasks[id.index()];
        let own_stall = task.kernel_lines.take_over(task.seat, lines, &self.prices);
        task.spend(Reason::KERNEL, lock_stall + own_stall);
        let switch_ns = self.prices.system.switch_ns + change_ns + resume_ns;
        task.work(Reason::KERNEL, switch_ns, &self.socket_loads);
        task.loops_until = after_loops.map_or(Time::ZERO, |rest| task.clock - rest);
        let overhead = task.clock.since(started) + idle_exit + refill.scaled(slowdown.plain);
        let is_heavy = 2 * overhead.0 as i64 > self.slices.one;
        self.cpus[cpu].kept_until = if is_heavy { self.now + overhead * 2 } else { self.now };
        if let Some(reason) = task.woken_from.take() {
            self.ledger.book_resuming(task.group, reason, task.clock.since(queued_at));
        }
        task.schedule(id, &mut self.events);
        self.note_state(id);
    }

    /// The other hardware threads of a CPU's core.
    #[inline(always)]
    pub(crate) fn siblings(&self, cpu: u16) -> impl Iterator<Item = usize> + use<> {
        let (first, end) = self.cpus[usize::from(cpu)].core_cpus;
        (first..end - 1).map(move |other| usize::from(other + u16::from(other >= cpu)))
    }

    #[inline(always)]
    fn slowdown_on(&self, cpu: usize) -> Slowdown {
        let others = self.siblings(cpu as u16).filter(|&s| self.cpus[s].current.is_some()).count();
        self.prices.slowdowns[others]
            .times(self.cpus[cpu].own_slowdown * self.cpus[cpu].governor.slowdown)
    }

    /// A CPU has become busy or idle, which changes the speed of its siblings in mid-burst.
    fn share_core(&mut self, cpu: usize) {
        for sibling in self.siblings(cpu as u16) {
            let Some(id) = self.cpus[sibling].current else { continue };
            let slowdown = self.slowdown_on(sibling);
            let task = &mut self.tasks[id.index()];
            if task.state == TaskState::Busy {
                task.retime(self.now, slowdown);
                task.schedule(id, &mut self.events);
            } else {
                task.slowdown = slowdown;
            }
        }
    }

    /// Only a CPU with waiters has ticks. Each CPU ticks at its own phase.
    fn arrange_tick(&mut self, cpu: usize) {
        if std::mem::replace(&mut self.cpus[cpu].tick_due, true) {
            return;
        }
        let period = self.prices.system.tick.0;
        let phase = period / self.cpus.len() as u64 * cpu as u64;
        let until_tick = period - (self.now.0 + phase) % period;
        self.events.push(self.now + Time(until_tick), Event::Tick(cpu as u32));
    }

    pub(crate) fn tick(&mut self, cpu: usize) {
        self.cpus[cpu].tick_due = false;
        self.push_waiter_from(cpu);
        if self.cpus[cpu].waiting.is_empty() {
            return;
        }
        self.arrange_tick(cpu);
        if (self.now - self.cpus[cpu].since).0 as i64 >= self.slices.one {
            self.request_preemption(cpu);
        }
    }

    fn request_preemption(&mut self, cpu: usize) {
        self.cpus[cpu].preemption_due = true;
        self.events.push(self.now, Event::Preempt(cpu as u32));
    }

    /// Interrupts the running process wherever it is, locks held or not.
    pub(crate) fn preempt(&mut self, cpu: usize) {
        let queue = &self.cpus[cpu];
        let wanted =
            queue.preemption_due && !queue.waiting.is_empty() && self.now >= queue.kept_until;
        let Some(id) = queue.current.filter(|_| wanted) else { return };
        match self.task(id).state {
            TaskState::AwaitingLine => {
                let retry = self.now + Time::ns(INTERRUPT_RETRY_NS);
                return self.events.push(retry, Event::Preempt(cpu as u32));
            }
            TaskState::Spinning => self.unpark_spinner(id),
            _ => {}
        }
        self.put_aside(id, cpu);
    }

    fn put_aside(&mut self, id: TaskId, cpu: usize) {
        // Its cancelled event would stay queued until its time, which may be hours away.
        self.events.purge(|event| matches!(event, Event::Resume(id, ticket) if ticket != self.tasks[id.index()].ticket));
        self.patience = self.patience.saturating_sub(STEPS_OF_A_PREEMPTION);
        self.task_mut(id).state = TaskState::Runnable { queued_at: self.now };
        self.leave_cpu(id);
        self.add_waiter(cpu, id);
    }
}

impl Cpu {
    /// A point of preemption in the kernel: it gives its CPU to a waiter that has had less time.
    pub async fn give_way(&self) {
        self.turn().await;
        let gives_way = {
            let kernel = &mut *self.kernel();
            let (task, cpu) = (kernel.task(self.id), usize::from(kernel.task(self.id).seat.cpu));
            let own = task.virtual_runtime + (kernel.now - kernel.cpus[cpu].since).0 as i64;
            let gives_way = kernel.cpus[cpu]
                .waiting
                .iter()
                .any(|&other| kernel.task(other).virtual_runtime < own);
            if gives_way {
                kernel.put_aside(self.id, cpu);
            }
            gives_way
        };
        if gives_way {
            self.suspend().await;
        }
    }
}
