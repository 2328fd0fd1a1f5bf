//! The path of every load, store and atomic operation, and the queue at a busy line.
//!
//! An access takes effect at the instant the line is given to it. The process's clock then moves
//! on to the line's arrival. A line that has arrived stays for a short tenure, in which its owner's
//! further accesses hit although others are waiting.
//!
//! A plain store does not wait for its line to arrive. The next atomic operation or fence does.

use super::{LineId, Word};
use crate::kernel::{Event, Kernel};
use crate::ledger::Reason;
use crate::os::{TaskId, TaskState};
use crate::time::Time;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    Load,
    Store(u64),
    /// A plain read-modify-write, as under a lock.
    Increase(u64),
    /// A plain increment whose result nothing waits for.
    Touch,
    Swap(u64),
    FetchAdd(u64),
    FetchOr(u64),
    FetchAnd(u64),
    CompareExchange {
        expected: u64,
        new: u64,
    },
}

impl Operation {
    #[inline]
    pub fn writes(self) -> bool {
        !matches!(self, Operation::Load)
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        !matches!(
            self,
            Operation::Load | Operation::Store(_) | Operation::Increase(_) | Operation::Touch
        )
    }

    #[inline]
    fn applied_to(self, old: u64) -> u64 {
        match self {
            Operation::Load => old,
            Operation::Store(new) | Operation::Swap(new) => new,
            Operation::Increase(amount) | Operation::FetchAdd(amount) => old.wrapping_add(amount),
            Operation::Touch => old.wrapping_add(1),
            Operation::FetchOr(bits) => old | bits,
            Operation::FetchAnd(bits) => old & bits,
            Operation::CompareExchange { expected, new } if old == expected => new,
            Operation::CompareExchange { .. } => old,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub word: Word,
    pub operation: Operation,
}

#[derive(Default)]
pub(crate) struct LineQueue {
    /// Processes that have missed the line while it was busy.
    waiters: Vec<TaskId>,
    /// Processes that spin on their own copy until they lose it.
    pub spinners: Vec<TaskId>,
    arbitration_due: bool,
}

impl Kernel {
    /// Returns the variable's old value, or nothing if the process has to wait for it.
    #[inline(always)]
    pub(crate) fn access(&mut self, id: TaskId, request: Request) -> Option<u64> {
        // Most accesses are hits that concern nobody else. This is what the general path does then.
        let Request { word, operation } = request;
        let task = &mut self.tasks[id.index()];
        let is_plain = task.stores_done_at <= task.clock
            && task.clock < self.events.next_time()
            && self.patience > 0
            && self.is_ordinary
            && task.spin.is_none()
            && self.directory.line(word.line).queue.is_none()
            && self.directory.hits(word.line, task.seat, operation.writes());
        if !is_plain {
            return self.access_in_general(id, request);
        }
        (self.now, self.patience) = (task.clock, self.patience - 1);
        self.charge_hit(id, operation, Reason::CPU);
        Some(self.apply(id, request))
    }

    #[inline(never)]
    fn access_in_general(&mut self, id: TaskId, request: Request) -> Option<u64> {
        if self.disturbance.is_some() {
            self.disturb(id, request.word);
        }
        let task = self.task(id);
        if task.clock_stops > 0
            && task.spin.is_none()
            && task.clock <= self.events.next_time()
            && self.patience > 0
        {
            (self.now, self.patience) = (task.clock, self.patience - 1);
            return self.complete(id, request, self.now);
        }
        if request.operation.is_atomic() {
            self.drain_stores(id);
        }
        if self.take_turn(id) {
            return self.issue(id, request);
        }
        self.task_mut(id).request = Some(request);
        self.schedule(id);
        None
    }

    #[inline]
    pub(crate) fn drain_stores(&mut self, id: TaskId) {
        let task = self.task(id);
        if task.stores_done_at > task.clock && task.clock_stops == 0 {
            self.advance_to(id, Reason::STALL, task.stores_done_at);
        }
    }

    /// Presents a request to its line, at the present instant.
    #[inline]
    pub(crate) fn issue(&mut self, id: TaskId, request: Request) -> Option<u64> {
        let line = request.word.line;
        if self.directory.hits(line, self.task(id).seat, request.operation.writes())
            || self.directory.line(line).is_waived
        {
            self.charge_hit(id, request.operation, self.reason_or_spin(id, Reason::CPU));
            return self.complete(id, request, self.task(id).clock);
        }
        if self.directory.line(line).free_at <= self.now {
            return self.grant(id, request);
        }
        self.wait_for_line(id, request);
        None
    }

    /// The hardware threads of a core take turns at atomic operations.
    #[inline(always)]
    fn charge_hit(&mut self, id: TaskId, operation: Operation, reason: Reason) {
        let mut end = self.now + self.hit_cost(operation);
        if operation.is_atomic() {
            let core = usize::from(self.task(id).seat.core);
            end = end.max(self.atomics_done_at[core] + self.prices.atomic);
            self.atomics_done_at[core] = end;
        }
        self.advance_to(id, reason, end);
    }

    #[inline]
    pub(super) fn hit_cost(&self, operation: Operation) -> Time {
        if operation.is_atomic() { self.prices.atomic } else { self.prices.hit }
    }

    #[inline]
    fn reason_or_spin(&self, id: TaskId, reason: Reason) -> Reason {
        if self.task(id).spin.is_some() { Reason::SPIN } else { reason }
    }

    fn grant(&mut self, id: TaskId, request: Request) -> Option<u64> {
        let (seat, requested_at) = (self.task(id).seat, self.task(id).clock);
        let line = request.word.line;
        let origin = self.directory.origin(line, request.operation.writes());
        let transfer = self.directory.fetch(line, seat, request.operation.writes(), &self.prices);
        let mut arrival = requested_at + transfer.latency;
        if self.now > requested_at {
            arrival = arrival.max(self.now + transfer.transit);
        }
        self.directory.line_mut(line).free_at = arrival + transfer.tenure;
        if let Some(origin) = origin {
            self.count_transfer(request.word, origin, seat.cache, arrival - requested_at);
        }
        let mut resumes = arrival;
        if let Operation::Store(_) = request.operation {
            let share = transfer.latency.scaled(1.0 / self.machine.costs.store_overlap);
            let task = self.task_mut(id);
            task.stores_done_at = arrival.max(task.stores_done_at + share);
            resumes = self.now + self.prices.hit;
        } else if let Operation::Touch = request.operation {
            let task = self.task_mut(id);
            task.stores_done_at = arrival.max(task.stores_done_at);
            resumes = arrival.since(self.prices.run_ahead).max(self.now + self.prices.hit);
        }
        let reason = self.reason_or_spin(id, Reason::STALL);
        self.advance_to(id, reason, resumes);
        self.complete(id, request, arrival)
    }

    #[inline(always)]
    fn apply(&mut self, id: TaskId, request: Request) -> u64 {
        let value = &mut self.values[request.word.slot as usize];
        let old = *value;
        *value = request.operation.applied_to(old);
        let line = self.directory.line_mut(request.word.line);
        line.used |= request.word.bit();
        if request.operation.writes() {
            (line.changed, line.written) = (true, line.written | request.word.bit());
        }
        self.record(id, old);
        old
    }

    #[inline]
    fn complete(&mut self, id: TaskId, request: Request, ends: Time) -> Option<u64> {
        let old = self.apply(id, request);
        if let Some(queue) = self.directory.line(request.word.line).queue
            && !self.line_queues[queue as usize].spinners.is_empty()
        {
            self.disturb_spinners(queue, request.operation.writes(), ends);
        }
        if self.task(id).spin.is_some() { self.continue_spin(id, request, old) } else { Some(old) }
    }

    pub(super) fn queue_of(&mut self, line: LineId) -> &mut LineQueue {
        let queues = &mut self.line_queues;
        let index = *self.directory.line_mut(line).queue.get_or_insert_with(|| {
            queues.push(LineQueue::default());
            queues.len() as u32 - 1
        });
        &mut queues[index as usize]
    }

    fn wait_for_line(&mut self, id: TaskId, request: Request) {
        let task = self.task_mut(id);
        (task.state, task.request) = (TaskState::AwaitingLine, Some(request));
        self.queue_of(request.word.line).waiters.push(id);
        self.arrange_arbitration(request.word.line);
    }

    fn arrange_arbitration(&mut self, line: LineId) {
        let queue = self.queue_of(line);
        if !queue.waiters.is_empty() && !queue.arbitration_due {
            queue.arbitration_due = true;
            self.events.push(self.directory.line(line).free_at, Event::Arbitrate(line));
        }
    }

    /// Gives a line that has become free to one of its waiters. Returns that process if its
    /// access is thereby over.
    pub(crate) fn arbitrate(&mut self, line: LineId) -> Option<TaskId> {
        self.queue_of(line).arbitration_due = false;
        let mut finished = None;
        if self.directory.line(line).free_at <= self.now {
            let id = self.choose_waiter(line);
            let request = self.task_mut(id).request.take().expect("a waiter has a request");
            if let Some(old) = self.grant(id, request) {
                self.task_mut(id).result = old;
                finished = Some(id);
            }
            self.share_with_siblings(id, line);
        }
        self.arrange_arbitration(line);
        finished
    }

    /// Hardware retries requests instead of keeping them in order. Of two random waiters a writer
    /// beats a reader, and now and then a near core beats a far one.
    fn choose_waiter(&mut self, line: LineId) -> TaskId {
        let holder = usize::from(self.directory.line(line).last_cache);
        let queue = self.directory.line(line).queue.expect("a line with waiters has a queue");
        let waiters = &mut self.line_queues[queue as usize].waiters;
        if waiters.len() == 1 {
            return waiters.swap_remove(0);
        }
        let favours_near = self.arbiter.chance(self.machine.costs.near_preference);
        let rank = |index: usize| {
            let task = &self.tasks[waiters[index].index()];
            let reads = task.request.is_some_and(|request| !request.operation.writes());
            let route = self.prices.route(holder, usize::from(task.seat.cache));
            (reads, favours_near.then_some(route.write.latency))
        };
        let [first, second] = [(); 2].map(|()| self.arbiter.below(waiters.len() as u64) as usize);
        let chosen = if rank(second) < rank(first) { second } else { first };
        waiters.swap_remove(chosen)
    }

    /// Hardware threads of one core share a miss: the others try again when the line arrives.
    fn share_with_siblings(&mut self, id: TaskId, line: LineId) {
        let task = self.task(id);
        let (seat, arrival) = (task.seat, task.clock.max(task.stores_done_at));
        for cpu in self.siblings(seat.cpu) {
            let Some(sibling) = self.cpus[cpu].current else { continue };
            let task = self.task(sibling);
            if task.state == TaskState::AwaitingLine
                && task.request.is_some_and(|request| request.word.line == line)
            {
                self.queue_of(line).waiters.retain(|&waiter| waiter != sibling);
                let reason = self.reason_or_spin(sibling, Reason::STALL);
                self.advance_to(sibling, reason, arrival);
                self.schedule(sibling);
            }
        }
    }
}
