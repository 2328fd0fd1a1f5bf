//! What the kernel knows of a process.

use super::call::Call;
use super::pressure::Tenancy;
use crate::base::ledger::{BUILT_IN, Group, Reason};
use crate::base::time::Time;
use crate::kernel::lines::access::Request;
use crate::kernel::lines::retry::Retry;
use crate::kernel::lines::spin::SpinState;
use crate::machine::Seat;

/// A process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// How much longer work takes because the core's other threads are busy.
    pub slowdown: f64,
    pub state: TaskState,
    pub seat: Seat,
    /// Only an event that carries the present ticket counts, which is how events are cancelled.
    pub ticket: u32,
    /// While above zero, its work takes no time.
    pub clock_stops: u32,
    pub call: Option<Call>,
    pub group: Group,
    pub pinned: bool,
    /// It runs on another machine, and takes none of this one's CPUs.
    pub remote: bool,
    /// When its buffered stores will all have their lines.
    pub stores_done_at: Time,
    pub request: Option<Request>,
    /// Picoseconds for each built-in reason.
    pub spent: [i64; BUILT_IN.len()],
    pub retry: Option<Retry>,
    pub spin: Option<SpinState>,
    /// The core whose private caches hold its data.
    pub warm_core: u16,
    pub on_core: Option<Tenancy>,
    pub on_cache: Option<Tenancy>,
    /// CPU time received, in picoseconds on its run queue's scale.
    pub virtual_runtime: i64,
    /// The last process that it sent to, and whether it has ever sent to another.
    pub correspondent: Option<TaskId>,
    pub has_many_correspondents: bool,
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
            slowdown: 1.0,
            clock_stops: 0,
            stores_done_at: Time::ZERO,
            request: None,
            call: None,
            spin: None,
            retry: None,
            pinned: false,
            remote: false,
            warm_core: seat.core,
            on_core: None,
            on_cache: None,
            virtual_runtime: 0,
            correspondent: None,
            has_many_correspondents: false,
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

    /// Cancels any event that is queued for it.
    #[inline]
    pub fn renew_ticket(&mut self) -> u32 {
        self.ticket = self.ticket.wrapping_add(1);
        self.ticket
    }
}
