//! What the kernel knows of a process.

use std::collections::VecDeque;

use super::call::Call;
use super::load::SocketLoad;
use super::paths::KernelLine;
use super::placement::Flips;
use super::pressure::Refill;
use super::tenancy::Tenancy;
use crate::base::events::EventQueue;
use crate::base::ledger::{BUILT_IN, Group, Reason};
use crate::base::time::Time;
use crate::kernel::Event;
use crate::kernel::lines::access::Request;
use crate::kernel::lines::retry::Sequel;
use crate::kernel::lines::spin::SpinState;
use crate::machine::{Seat, Slowdown};
use crate::memory::directory::NO_CORE;
use crate::memory::layout::{LineId, Word};
use crate::memory::operation::Operation;

/// A process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId(pub(crate) u32);

impl TaskId {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskState {
    /// Its code is being run.
    Executing,
    /// On a CPU, and busy until its clock. This time can be stretched or interrupted.
    Busy,
    AwaitingLine,
    Spinning,
    /// In a run queue. Its clock is ahead of `queued_at` by the work that it has left.
    Runnable {
        queued_at: Time,
    },
    Asleep(Reason),
    Finished,
}

/// The fields that every step needs come first, and so share the host's cache lines.
#[repr(C, align(64))]
pub(crate) struct Task {
    pub clock: Time,
    /// When its buffered stores will all have their lines.
    pub stores_done_at: Time,
    /// The same for each of the last of them.
    pub buffered_stores: VecDeque<Time>,
    pub slowdown: Slowdown,
    pub refill: Refill,
    /// Its own code outside loops, on the reference core: in this turn, and since it last went through its heap.
    pub work_in_turn_ns: f64,
    pub work_since_walk_ns: f64,
    /// What a guest's idle core has lost. Loops do not feel it.
    pub chill: Refill,
    pub seat: Seat,
    /// Only an event that carries the present ticket counts, which is how events are cancelled.
    pub ticket: u32,
    /// While above zero, its work takes no time.
    pub clock_stops: u16,
    /// Its core, or while its clock is stopped one that holds no line.
    pub leading_core: u16,
    /// Whether `request` has yet to take effect.
    pub is_accessing: bool,
    /// It runs on another machine, and takes none of this one's CPUs.
    pub remote: bool,
    pub pinned: bool,
    pub group: Group,
    pub state: TaskState,
    /// Picoseconds for each built-in reason.
    pub spent: [i64; BUILT_IN.len()],
    pub call: Option<Call>,
    /// Its latest access.
    pub request: Request,
    pub spin: Option<SpinState>,
    pub sequel: Sequel,
    /// The line that it received last, and until when its accesses to that were already in flight.
    pub in_flight: (LineId, Time),
    /// The arrival of the miss that it is running past. Those until then are under way beside it.
    pub overlaps_until: Time,
    pub kernel_lines: KernelLine,
    /// When its latest work in loops ends.
    pub loops_until: Time,
    pub last_ran: Time,
    pub stays_on_node: bool,
    /// What it slept on, from its waking until it runs.
    pub woken_from: Option<Reason>,
    pub on_core: Option<Tenancy>,
    pub on_cache: Option<Tenancy>,
    /// CPU time received, in picoseconds on its run queue's scale.
    pub virtual_runtime: i64,
    pub flips: Flips,
    /// Of a remote process: its place among those, and its work so far for which a CPU has been booked.
    pub remote_number: u32,
    pub booked_remotely: Time,
}

impl Task {
    pub fn new(group: Group, seat: Seat, clock: Time) -> Task {
        Task {
            clock,
            state: TaskState::Asleep(Reason::RUN_QUEUE),
            spent: Default::default(),
            ticket: 0,
            seat,
            group,
            slowdown: Slowdown::NONE,
            clock_stops: 0,
            stores_done_at: Time::ZERO,
            buffered_stores: VecDeque::new(),
            overlaps_until: Time::ZERO,
            request: Request { word: Word::unpacked(0), operation: Operation::LOAD },
            is_accessing: false,
            leading_core: seat.core,
            call: None,
            spin: None,
            sequel: Sequel::NONE,
            pinned: false,
            remote: false,
            refill: Refill::default(),
            work_in_turn_ns: 0.0,
            work_since_walk_ns: 0.0,
            chill: Refill::default(),
            in_flight: (LineId(0), Time::ZERO),
            kernel_lines: KernelLine::default(),
            loops_until: Time::ZERO,
            last_ran: Time::ZERO,
            stays_on_node: false,
            woken_from: None,
            on_core: None,
            on_cache: None,
            virtual_runtime: 0,
            flips: Flips::default(),
            remote_number: 0,
            booked_remotely: Time::ZERO,
        }
    }

    /// Moves its clock for a built-in reason, which is backwards when a burst is shortened.
    #[inline]
    pub fn advance_to(&mut self, reason: Reason, time: Time) {
        self.spent[reason.index()] += time.0.wrapping_sub(self.clock.0) as i64;
        self.clock = time;
    }

    /// The same, but all that a spinner does counts as spinning.
    #[inline]
    pub fn advance_unless_spinning(&mut self, reason: Reason, time: Time) {
        self.advance_to(if self.spin.is_some() { Reason::SPIN } else { reason }, time);
    }

    /// Time that its own code takes, unless its clock is stopped.
    #[inline(always)]
    pub fn spend(&mut self, reason: Reason, span: Time) {
        if self.clock_stops == 0 {
            self.advance_to(reason, self.clock + span);
        }
    }

    /// Runs code that takes `reference_ns` on the reference core.
    #[inline(always)]
    pub fn work(&mut self, reason: Reason, reference_ns: f64, sockets: &[SocketLoad]) {
        let ns = self.ns_for(reference_ns, self.slowdown.plain, sockets);
        let span = Time::ns(ns + self.chill.stall_ns(reference_ns));
        self.spend(reason, span);
    }

    pub fn work_in_loops(&mut self, reference_ns: f64, sockets: &[SocketLoad]) {
        let span = Time::ns(self.ns_for(reference_ns, self.slowdown.in_loops, sockets));
        self.spend(Reason::CPU, span);
        self.loops_until = self.clock;
    }

    #[inline(always)]
    fn ns_for(&mut self, reference_ns: f64, slowdown: f64, sockets: &[SocketLoad]) -> f64 {
        let ns = reference_ns * slowdown * sockets[usize::from(self.seat.socket)].pace;
        ns + self.refill.stall_ns(reference_ns)
    }

    /// Has it go on when the present reaches its clock.
    #[inline(always)]
    pub fn schedule(&mut self, id: TaskId, events: &mut EventQueue<Event>) {
        self.state = TaskState::Busy;
        events.push(self.clock, Event::Resume(id, self.renew_ticket()));
    }

    /// Stretches or shrinks the work that it has left after `from`.
    #[inline(always)]
    pub fn retime(&mut self, from: Time, slowdown: Slowdown) {
        let earlier = std::mem::replace(&mut self.slowdown, slowdown);
        if earlier != slowdown && self.clock > from {
            let in_loops = self.loops_until.since(from);
            let plain = (self.clock - from).since(in_loops).scaled(slowdown.plain / earlier.plain);
            self.loops_until = from + in_loops.scaled(slowdown.in_loops / earlier.in_loops);
            self.advance_to(Reason::CPU, self.loops_until + plain);
        }
    }

    #[inline(always)]
    pub fn move_to(&mut self, seat: Seat) {
        self.seat = seat;
        self.change_clock_stops(0);
    }

    pub fn change_clock_stops(&mut self, change: i16) {
        self.clock_stops =
            self.clock_stops.checked_add_signed(change).expect("stops and restarts are paired");
        self.leading_core = if self.clock_stops == 0 { self.seat.core } else { NO_CORE };
    }

    /// The access that it is waiting to make.
    pub fn pending(&self) -> Option<Request> {
        self.is_accessing.then_some(self.request)
    }

    /// Cancels any event that is queued for it.
    #[inline]
    pub fn renew_ticket(&mut self) -> u32 {
        self.ticket = self.ticket.wrapping_add(1);
        self.ticket
    }
}
