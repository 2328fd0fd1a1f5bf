//! The kernel's own shared lines: run queues, processes, futexes and sockets.
//!
//! System calls are made in the order of their times, so such a line needs no queue of events. It
//! remembers who has it and until when, and the next caller waits that out.

use crate::base::time::Time;
use crate::machine::{Prices, Seat};
use crate::memory::directory::NO_CORE;

#[derive(Clone, Copy)]
pub(crate) struct KernelLine {
    free_at: Time,
    core: u16,
    cache: u16,
}

impl Default for KernelLine {
    fn default() -> KernelLine {
        KernelLine { free_at: Time::ZERO, core: NO_CORE, cache: 0 }
    }
}

impl KernelLine {
    /// Takes its lock, and then `lines` in all of what that guards. Returns how long this stalls.
    #[inline(always)]
    pub fn visit(&mut self, seat: Seat, now: Time, lines: f64, prices: &Prices) -> Time {
        if self.core == seat.core || lines == 0.0 {
            return Time::ZERO;
        }
        let transfer = &prices.route(seat.cache.into(), self.cache.into()).write;
        let arrival = (now + transfer.latency).max(self.free_at + transfer.transit);
        *self =
            KernelLine { free_at: arrival + transfer.tenure, core: seat.core, cache: seat.cache };
        arrival - now + transfer.latency.scaled((lines - 1.0).max(0.0))
    }

    /// Its lock is held until then.
    #[inline(always)]
    pub fn keep_until(&mut self, time: Time) {
        self.free_at = self.free_at.max(time);
    }

    /// A visit by a process that is about to run, and whose waker is done with the lines by then.
    #[inline(always)]
    pub fn take_over(&mut self, seat: Seat, lines: f64, prices: &Prices) -> Time {
        if self.core == seat.core {
            return Time::ZERO;
        }
        let transfer = &prices.route(seat.cache.into(), self.cache.into()).write;
        (self.core, self.cache) = (seat.core, seat.cache);
        transfer.latency.scaled(lines)
    }
}
