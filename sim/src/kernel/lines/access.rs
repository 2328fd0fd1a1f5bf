//! The path of every load, store and atomic operation.
//!
//! An access takes effect at the instant the line is given to it. The process's clock then moves
//! on to the line's arrival. A line that has arrived stays for a short tenure, in which its owner's
//! further accesses hit although others are waiting.
//!
//! Plain accesses that follow at once were waiting for the line too, and nobody comes between them.
//!
//! A plain store waits only for room in the core's buffer. The next atomic operation or fence waits for its line.
//! A load that leads to no address waits only for what the core's run ahead does not cover.

use super::arbitration::Waiter;
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::cpu::Cpu;
use crate::kernel::os::task::{Task, TaskId, TaskState};
use crate::machine::{Prices, Seat, Transfer};
use crate::memory::directory::{Fetched, Line};
use crate::memory::layout::Word;
use crate::memory::operation::{Kind, Operation};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub word: Word,
    pub operation: Operation,
}

/// How far a request has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Other processes may still have earlier things to do.
    Made,
    /// The present has reached it.
    Due,
    /// It has waited for its line, and been chosen.
    Chosen,
}

impl Cpu {
    /// Returns the variable's old value, or nothing if the process has to wait for it.
    #[inline(always)]
    pub(crate) fn start_access(&self, Request { word, operation }: Request) -> Option<u64> {
        let (word, Operation { kind, keep, add }) = (word.packed(), operation);
        match kind {
            Kind::Load => self.start_load(word),
            Kind::Store => self.start_store(word, add),
            _ => self.start_other(word, kind, keep, add),
        }
    }

    // The commonest kinds have their own ways in, in which the others' branches are gone. A request
    // in parts stays in the host's registers.

    #[inline(never)]
    fn start_load(&self, word: u64) -> Option<u64> {
        self.kernel().start(self.id, Word::unpacked(word), Operation::LOAD)
    }

    #[inline(never)]
    fn start_store(&self, word: u64, value: u64) -> Option<u64> {
        self.kernel().start(self.id, Word::unpacked(word), Operation::replacing(Kind::Store, value))
    }

    #[inline(never)]
    fn start_other(&self, word: u64, kind: Kind, keep: u64, add: u64) -> Option<u64> {
        self.kernel().start(self.id, Word::unpacked(word), Operation { kind, keep, add })
    }
}

impl Kernel {
    #[inline(always)]
    pub(super) fn start(&mut self, id: TaskId, word: Word, operation: Operation) -> Option<u64> {
        let request = Request { word, operation };
        let task = &mut self.tasks[id.index()];
        let (line, is_held) =
            self.directory.look_up(word.line, task.leading_core, operation.writes());
        line.excludes |= operation.may_take_a_lock();
        let at = task.start_of(operation);
        // The commonest case is a hit that is made ahead of the present.
        if is_held && self.lead.allows_hit(line, self.now, at) {
            task.advance_to(Reason::STALL, at);
            task.advance_to(Reason::CPU, at + self.prices.of_hit(operation.is_atomic()));
            let old = apply(request, &mut self.values, line);
            self.fingerprint.record(at, id, old);
            return Some(old);
        }
        task.request = request;
        self.pursue(id, request, Stage::Made)
    }

    /// Takes a process's request as far as it can go. Returns the variable's old value, unless the
    /// process has to wait.
    ///
    /// Each caller gets a copy, without the branches for the stages and kinds that it rules out.
    #[inline(always)]
    pub(crate) fn pursue(&mut self, id: TaskId, request: Request, stage: Stage) -> Option<u64> {
        let task = &mut self.tasks[id.index()];
        if stage == Stage::Made && (task.clock_stops > 0) | self.disturbance.is_some() {
            return self.pursue_unusually(id);
        }
        let Request { word, operation } = request;
        let (line, is_held) = self.directory.look_up(word.line, task.seat.core, operation.writes());
        let mut is_due = true;
        if stage == Stage::Made {
            let at = task.start_of(operation);
            task.advance_to(Reason::STALL, at);
            is_due = at < self.events.next_time() && self.patience > 0;
            let is_in_flight = is_held
                && !operation.is_atomic()
                && task.in_flight.0 == word.line
                && at < task.in_flight.1;
            if is_in_flight {
                line.free_at = line.free_at.max(at + self.prices.hit);
            }
            let may_lead = || match is_held {
                true => is_in_flight || self.lead.allows_hit(line, self.now, at),
                false => self.lead.allows_miss(line, operation.writes(), self.now, at),
            };
            if is_due {
                (self.now, self.patience) = (at, self.patience - 1);
            } else if task.spin.is_some() || !may_lead() {
                task.is_accessing = true;
                task.schedule(id, &mut self.events);
                return None;
            }
        }
        let mut at = task.clock;
        let (line, ends) = if stage != Stage::Chosen && is_held | line.is_waived {
            let mut ends = at + self.prices.of_hit(operation.is_atomic());
            if operation.is_atomic() && is_due {
                ends = share_core(&mut self.atomics_done_at, task.seat, ends, &self.prices);
            }
            task.advance_unless_spinning(Reason::CPU, ends);
            (line, ends)
        } else {
            at = if stage == Stage::Chosen { self.now } else { line.free_for(at) };
            if stage != Stage::Chosen
                && at > task.clock
                && !self.lead.allows_miss(line, operation.writes(), self.now, at)
            {
                (task.is_accessing, task.state) = (true, TaskState::AwaitingLine);
                let waiter = Waiter { id, cache: task.seat.cache };
                line.enqueue(word.line, waiter, &mut self.line_queues, &mut self.events);
                return None;
            }
            let Fetched { line, transfer, origin } =
                self.directory.fetch(word.line, task.seat, operation.writes(), at, &self.prices);
            let after_waiting = if at > task.clock { at + transfer.transit } else { at };
            let on_link = line.time_on_link(transfer);
            let arrival = after_waiting.max(task.clock + transfer.latency)
                + self.links[usize::from(task.seat.socket)].book(on_link, at, self.now);
            if operation.is_atomic() {
                task.in_flight = (word.line, arrival + varied(self.prices.in_flight, arrival));
            }
            (line.asked_at, line.free_at) = (task.clock, arrival + transfer.tenure);
            if let Some(origin) = origin {
                self.traffic.count(word, origin, arrival - task.clock);
            }
            task.receive_line(operation.kind, transfer, at, arrival, &self.prices);
            (line, arrival)
        };
        task.is_accessing = false;
        let old = apply(request, &mut self.values, line);
        self.fingerprint.record(at, id, old);
        if line.has_spinners | task.spin.is_some() {
            self.tell_spinners(id, old, ends)
        } else {
            Some(old)
        }
    }

    /// The same for the request that a process has waited with.
    #[inline(always)]
    pub(crate) fn pursue_pending(&mut self, id: TaskId, stage: Stage) -> Option<u64> {
        let request = self.task(id).request;
        if request.operation.kind != Kind::Load {
            self.pursue(id, request, stage)
        } else {
            self.pursue(id, Request { operation: Operation::LOAD, ..request }, stage)
        }
    }

    /// The start of an access in a disturbed run, or while the process's clock is stopped.
    #[cold]
    fn pursue_unusually(&mut self, id: TaskId) -> Option<u64> {
        let request = self.task(id).request;
        self.disturb(id, request.word);
        let task = self.task(id);
        if task.clock_stops > 0
            && task.spin.is_none()
            && task.clock <= self.events.next_time()
            && self.patience > 0
        {
            (self.now, self.patience) = (task.clock, self.patience - 1);
            let old = apply(request, &mut self.values, self.directory.line_mut(request.word.line));
            self.fingerprint.record(self.now, id, old);
            return self.tell_spinners(id, old, self.now);
        }
        if request.operation.is_atomic() {
            self.drain_stores(id);
        }
        self.task_mut(id).is_accessing = true;
        self.await_turn(id)?;
        self.pursue(id, request, Stage::Due)
    }

    #[inline(always)]
    pub(crate) fn drain_stores(&mut self, id: TaskId) {
        let task = self.task_mut(id);
        if task.clock_stops == 0 {
            task.advance_to(Reason::STALL, task.stores_done_at.max(task.clock));
        }
    }

    /// After an access that found `old`: others may spin on its line, or it may be a spin itself.
    #[inline(never)]
    fn tell_spinners(&mut self, id: TaskId, old: u64, ends: Time) -> Option<u64> {
        let request = self.task(id).request;
        if self.directory.line(request.word.line).has_spinners {
            self.disturb_spinners(request.word.line, request.operation.writes(), ends);
        }
        if self.task(id).spin.is_none() {
            return Some(old);
        }
        self.continue_spin(id, request, old)
    }
}

impl Task {
    #[inline(always)]
    pub(super) fn start_of(&self, operation: Operation) -> Time {
        if operation.is_atomic() { self.clock.max(self.stores_done_at) } else { self.clock }
    }

    /// Returns when the buffer has room for the store that has just missed.
    #[inline(always)]
    fn buffer_store(&mut self, at: Time, prices: &Prices) -> Time {
        let (stores, mut room_at) = (&mut self.buffered_stores, at);
        while let Some(&oldest) = stores.front()
            && (oldest <= at || stores.len() >= prices.store_buffer_lines)
        {
            room_at = oldest;
            stores.pop_front();
        }
        stores.push_back(self.stores_done_at);
        room_at
    }

    /// Stalls for as much of a transfer, which was granted `at`, as its kind of access cannot hide.
    #[inline(always)]
    fn receive_line(
        &mut self,
        kind: Kind,
        transfer: &Transfer,
        at: Time,
        arrival: Time,
        prices: &Prices,
    ) {
        let resumes = match kind {
            Kind::Store => {
                self.stores_done_at = arrival.max(self.stores_done_at + transfer.among_stores);
                self.buffer_store(at, prices).max(at + prices.hit)
            }
            Kind::Touch | Kind::Glance => {
                self.stores_done_at = arrival.max(self.stores_done_at);
                if at < self.overlaps_until {
                    at + prices.hit
                } else {
                    self.overlaps_until = arrival;
                    arrival.since(prices.run_ahead).max(at + prices.hit)
                }
            }
            _ => arrival,
        };
        self.advance_unless_spinning(Reason::STALL, resumes);
    }
}

/// How far a core has run ahead differs each time: here evenly, up to twice the mean.
#[inline(always)]
fn varied(mean: Time, at: Time) -> Time {
    const BITS: u32 = 8;
    let draw = at.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BITS);
    Time((mean.0 * draw) >> (BITS - 1))
}

/// The hardware threads of a core take turns at atomic operations. Returns when this one ends.
#[inline(always)]
fn share_core(done_at: &mut [Time], seat: Seat, alone: Time, prices: &Prices) -> Time {
    let done_at = &mut done_at[usize::from(seat.core)];
    *done_at = alone.max(*done_at + prices.atomic);
    *done_at
}

/// Changes the variable, and returns its old value.
#[inline(always)]
pub(super) fn apply(
    Request { word, operation }: Request,
    values: &mut [u64],
    line: &mut Line,
) -> u64 {
    line.note_use(word, operation.writes());
    let value = &mut values[word.slot as usize];
    std::mem::replace(value, operation.applied_to(*value))
}
