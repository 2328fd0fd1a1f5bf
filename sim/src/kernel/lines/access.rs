//! The path of every load, store and atomic operation.
//!
//! An access takes effect at the instant the line is given to it. The process's clock then moves
//! on to the line's arrival. A line that has arrived stays for a short tenure, in which its owner's
//! further accesses hit although others are waiting.
//!
//! A plain store does not wait for its line to arrive. The next atomic operation or fence does.

use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::os::task::TaskId;
use crate::memory::layout::Word;
use crate::memory::operation::{Kind, Operation};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub word: Word,
    pub operation: Operation,
}

impl Kernel {
    /// Returns the variable's old value, or nothing if the process has to wait for it.
    #[inline(always)]
    pub(crate) fn access(&mut self, id: TaskId, request: Request) -> Option<u64> {
        let Request { word, operation: Operation { kind, keep, add } } = request;
        self.access_with(id, word.packed(), kind, keep, add)
    }

    /// A request in parts stays in the host's registers.
    #[inline(never)]
    fn access_with(
        &mut self,
        id: TaskId,
        word: u64,
        kind: Kind,
        keep: u64,
        add: u64,
    ) -> Option<u64> {
        let request =
            Request { word: Word::unpacked(word), operation: Operation { kind, keep, add } };
        if !self.is_ordinary && self.take_timeless_turn(id, request.word) {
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

    /// Disturbs the process, and takes the turn of one whose clock is stopped.
    #[cold]
    fn take_timeless_turn(&mut self, id: TaskId, word: Word) -> bool {
        self.disturb(id, word);
        let task = self.task(id);
        let is_timeless = task.clock_stops > 0
            && task.spin.is_none()
            && task.clock <= self.events.next_time()
            && self.patience > 0;
        if is_timeless {
            (self.now, self.patience) = (task.clock, self.patience - 1);
        }
        is_timeless
    }

    #[inline(always)]
    pub(crate) fn drain_stores(&mut self, id: TaskId) {
        let task = self.task(id);
        if task.clock_stops == 0 {
            self.advance_to(id, Reason::STALL, task.stores_done_at.max(task.clock));
        }
    }

    /// Presents a request to its line.
    #[inline(always)]
    pub(crate) fn issue(&mut self, id: TaskId, request: Request) -> Option<u64> {
        let line = request.word.line;
        if self.directory.hits(line, self.task(id).seat, request.operation.writes())
            || self.directory.line(line).is_waived
        {
            self.charge_hit(id, request.operation);
            return self.complete(id, request, self.task(id).clock);
        }
        self.task_mut(id).request = Some(request);
        if self.directory.line(line).free_at <= self.now {
            return self.grant(id);
        }
        self.wait_for_line(id, line);
        None
    }

    /// The hardware threads of a core take turns at atomic operations.
    #[inline(always)]
    fn charge_hit(&mut self, id: TaskId, operation: Operation) {
        let mut end = self.now + self.hit_cost(operation);
        if operation.is_atomic() {
            let core = usize::from(self.task(id).seat.core);
            end = end.max(self.atomics_done_at[core] + self.prices.atomic);
            self.atomics_done_at[core] = end;
        }
        self.task_mut(id).advance_unless_spinning(Reason::CPU, end);
    }

    #[inline(always)]
    pub(super) fn hit_cost(&self, operation: Operation) -> Time {
        if operation.is_atomic() { self.prices.atomic } else { self.prices.hit }
    }

    /// Moves the line to a process that has missed it.
    #[inline(never)]
    pub(super) fn grant(&mut self, id: TaskId) -> Option<u64> {
        let request = self.task_mut(id).request.take().expect("a miss has a request");
        let (seat, requested_at) = (self.task(id).seat, self.task(id).clock);
        let (line, writes) = (request.word.line, request.operation.writes());
        let origin = self.directory.origin(line, writes);
        let transfer = self.directory.fetch(line, seat, writes, &self.prices);
        let after_waiting =
            if self.now > requested_at { self.now + transfer.transit } else { self.now };
        let arrival = after_waiting.max(requested_at + transfer.latency);
        self.directory.line_mut(line).free_at = arrival + transfer.tenure;
        if let Some(origin) = origin {
            self.count_transfer(request.word, origin, seat.cache, arrival - requested_at);
        }
        let task = &mut self.tasks[id.index()];
        let resumes = match request.operation.kind {
            Kind::Store => {
                let share = transfer.latency.scaled(self.prices.store_share);
                task.stores_done_at = arrival.max(task.stores_done_at + share);
                self.now + self.prices.hit
            }
            Kind::Touch => {
                task.stores_done_at = arrival.max(task.stores_done_at);
                arrival.since(self.prices.run_ahead).max(self.now + self.prices.hit)
            }
            _ => arrival,
        };
        task.advance_unless_spinning(Reason::STALL, resumes);
        self.complete(id, request, arrival)
    }

    #[inline(always)]
    fn complete(&mut self, id: TaskId, request: Request, ends: Time) -> Option<u64> {
        let Request { word, operation } = request;
        let value = &mut self.values[word.slot as usize];
        let old = std::mem::replace(value, operation.applied_to(*value));
        let line = self.directory.line_mut(word.line);
        line.used |= word.bit();
        line.changed |= operation.writes();
        line.written |= word.bit() * u32::from(operation.writes());
        let has_spinners = line.has_spinners;
        self.record(id, old);
        if has_spinners {
            self.disturb_spinners(word.line, operation.writes(), ends);
        }
        if self.task(id).spin.is_none() {
            return Some(old);
        }
        self.task_mut(id).request = Some(request);
        self.continue_spin(id, old)
    }
}
