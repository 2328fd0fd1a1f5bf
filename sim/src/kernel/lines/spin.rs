//! Busy-waiting without an event for every turn of the loop.
//!
//! A spinner whose attempts hit its own cache can learn nothing new, so it is parked on the line
//! until another process touches that line or its attempts run out.

use super::access::{Request, Stage};
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::cpu::Cpu;
use crate::kernel::os::task::{TaskId, TaskState};
use crate::kernel::{Event, Kernel};
use crate::memory::layout::{LineId, Word};
use crate::memory::operation::{Kind, Operation};

/// A busy-wait loop: attempt, pause, attempt again.
#[derive(Clone, Copy, Debug)]
pub struct Spin {
    pub(crate) request: Request,
    pub(crate) state: SpinState,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SpinState {
    mask: u64,
    busy: u64,
    pub attempts_left: u64,
}

/// The highest limit on attempts. A spin with more left has none.
const ATTEMPTS_MAX: u64 = 1 << 36;

impl Spin {
    /// Reads `word` for as long as its bits under `mask` equal `busy`.
    pub fn reading(word: Word, mask: u64, busy: u64) -> Spin {
        let state = SpinState { mask, busy, attempts_left: u64::MAX };
        Spin { request: Request { word, operation: Operation::LOAD }, state }
    }

    /// Swaps `held` into `word` until it was something else. Every attempt takes the line.
    pub fn swapping(word: Word, held: u64) -> Spin {
        let state = SpinState { mask: u64::MAX, busy: held, attempts_left: u64::MAX };
        Spin {
            request: Request { word, operation: Operation::replacing(Kind::Atomic, held) },
            state,
        }
    }

    /// Gives up after this many failed attempts.
    pub fn at_most(mut self, attempts: u64) -> Spin {
        self.state.attempts_left = attempts.clamp(1, ATTEMPTS_MAX);
        self
    }
}

impl SpinState {
    pub fn is_busy(&self, value: u64) -> bool {
        value & self.mask == self.busy
    }
}

impl Cpu {
    /// Busy-waits. Returns the value that ended the wait, if one did, and the failed attempts.
    pub async fn spin(&self, spin: Spin) -> (Option<u64>, u64) {
        self.kernel().task_mut(self.id).request = spin.request;
        self.kernel().task_mut(self.id).spin = Some(spin.state);
        let seen = self
            .step(|cpu| cpu.kernel().pursue_pending(cpu.id, Stage::Made), std::convert::identity)
            .await;
        let left = self.kernel().task_mut(self.id).spin.take().map_or(0, |s| s.attempts_left);
        ((!spin.state.is_busy(seen)).then_some(seen), spin.state.attempts_left - left)
    }
}

impl Kernel {
    /// Ends the spin with the value seen, or parks the process after a failed attempt.
    pub(super) fn continue_spin(&mut self, id: TaskId, request: Request, seen: u64) -> Option<u64> {
        let period = self.spin_period(request);
        let task = self.task_mut(id);
        let spin = task.spin.as_mut().expect("only a spinner continues a spin");
        if !spin.is_busy(seen) {
            return Some(seen);
        }
        spin.attempts_left -= 1;
        if spin.attempts_left == 0 {
            return Some(seen);
        }
        let attempts_left = spin.attempts_left;
        (task.state, task.is_accessing) = (TaskState::Spinning, true);
        let event = Event::EndSpin(id, task.renew_ticket());
        if attempts_left <= ATTEMPTS_MAX {
            let last_attempt = task.clock + period * (attempts_left - 1);
            self.events.push(last_attempt, event);
        }
        self.queue_of(request.word.line).spinners.push(id);
        self.directory.line_mut(request.word.line).set_spinners(true, self.now);
        None
    }

    fn spin_period(&self, request: Request) -> Time {
        self.prices.of_hit(request.operation.is_atomic()) + self.prices.pause
    }

    /// After an access that ends at `at`, resumes the spinners whose copy it took or changed.
    pub(super) fn disturb_spinners(&mut self, line: LineId, written: bool, at: Time) {
        let mut spinners = std::mem::take(&mut self.queue_of(line).spinners);
        spinners.retain(|&id| {
            let needs_ownership = self.task(id).request.operation.writes();
            let disturbed = written || needs_ownership;
            if disturbed {
                // One that swaps asks again at once, and its place in the queue counts.
                let resumes = if needs_ownership { self.now } else { at + self.prices.spin_exit };
                self.resume_spinner(id, resumes);
            }
            !disturbed
        });
        self.directory.line_mut(line).set_spinners(!spinners.is_empty(), self.now);
        self.queue_of(line).spinners = spinners;
    }

    /// Takes a parked spinner off its line, as when its attempts or its time slice run out.
    pub(crate) fn unpark_spinner(&mut self, id: TaskId) {
        let request = self.task(id).request;
        self.queue_of(request.word.line).spinners.retain(|&spinner| spinner != id);
        self.resume_spinner(id, self.now);
    }

    /// Counts the attempts made while parked, and schedules the next one.
    fn resume_spinner(&mut self, id: TaskId, at: Time) {
        let period = self.spin_period(self.task(id).request);
        let pause = self.prices.pause;
        // Its copy is taken on the way, and the rest of the transfer is a stall, not attempts.
        let copy_lost_at = self.now + (at - self.now).scaled(0.5);
        let task = self.task_mut(id);
        let next_attempt = at.max(task.clock + pause);
        let spin = task.spin.as_mut().expect("a spinner has a spin");
        let made = copy_lost_at.since(task.clock).0 / period.0;
        spin.attempts_left = spin.attempts_left.saturating_sub(made).max(1);
        self.advance_to(id, Reason::SPIN, next_attempt);
        self.schedule(id);
    }
}
