//! Time and chance, which come from the simulation alone.

use std::cell::RefMut;

use pgcurve_models::SPIN_DELAY;
use pgcurve_sim::Time;

use super::thread::Thread;
use super::{Outcome, fail};
use crate::guest::Channel;
use crate::subject::Fault;

/// Every run begins on 1 January 2030.
const EPOCH_S: u64 = 1_893_456_000;
/// Linux ends a sleep up to so much later.
const TIMER_SLACK_US: f64 = 50.0;
/// Longer than any run, and well within the simulated clock.
const SPAN_MAX_S: f64 = 1e6;
const NS_PER_S: u64 = 1_000_000_000;
const USAGE_BYTES: usize = 144;

/// A negative count is no limit.
pub fn milliseconds(count: u64) -> Option<Time> {
    u32::try_from(count as i32).ok().map(|ms| Time::seconds((f64::from(ms) / 1e3).min(SPAN_MAX_S)))
}

fn seconds_and_ns(time: Time) -> [u64; 2] {
    let ns = time.as_ns() as u64;
    [ns / NS_PER_S, ns % NS_PER_S]
}

impl Thread {
    /// Its guest, about to go on, and with its clock set.
    pub fn timed_channel(&self) -> RefMut<'_, Channel> {
        let mut channel = self.channel();
        channel.clock_ns = EPOCH_S * NS_PER_S + self.cpu.now().as_ns() as u64;
        channel
    }

    /// Whole seconds, and a rest in units of so many nanoseconds. The address 0 gives none.
    pub fn span_at(&self, address: u64, unit_ns: f64) -> Result<Option<Time>, Fault> {
        if address == 0 {
            return Ok(None);
        }
        let [seconds, rest] = self.channel().peek_words(address)?;
        Ok(Some(Time::seconds((seconds as f64).min(SPAN_MAX_S)) + Time::ns(rest as f64 * unit_ns)))
    }

    /// The same for a time of day.
    pub fn instant_at(&self, address: u64) -> Result<Option<Time>, Fault> {
        if address == 0 {
            return Ok(None);
        }
        let [seconds, ns] = self.channel().peek_words(address)?;
        let since_epoch = (seconds.saturating_sub(EPOCH_S) as f64).min(SPAN_MAX_S);
        Ok(Some(Time::seconds(since_epoch) + Time::ns(ns as f64)))
    }

    /// When a wait of so long that begins now ends.
    pub fn deadline(&self, timeout: Option<Time>) -> Option<Time> {
        let slack = |span: Time| if span == Time::ZERO { span } else { Time::us(TIMER_SLACK_US) };
        timeout.map(|span| self.cpu.now() + span + slack(span))
    }

    pub async fn sleep(&self, span: Option<Time>, remainder: u64) -> Outcome {
        let deadline = self.deadline(span);
        if self.wait_for(&[], deadline).await.is_some() {
            return Ok(0);
        }
        let left = deadline.unwrap_or_default().since(self.cpu.now());
        self.channel().poke_words(remainder, &seconds_and_ns(left));
        fail(libc::EINTR)
    }

    /// What a sleep is called that has no wait event.
    pub fn name_of_sleep(&self) -> &'static str {
        if self.trail.is_spinning { SPIN_DELAY } else { "Timeout:Unnamed" }
    }

    /// `setitimer`, which PostgreSQL uses for one alarm at a time.
    pub fn set_timer(&self, setting: u64) -> Outcome {
        let span = self.span_at(setting + 16, 1e3)?.filter(|&span| span > Time::ZERO);
        self.process.signals.borrow_mut().alarm = span.map(|span| self.cpu.now() + span);
        Ok(0)
    }

    pub fn tell_usage(&self, address: u64) -> Outcome {
        self.channel().poke(address, &[0; USAGE_BYTES]);
        Ok(0)
    }

    pub fn draw(&self, address: u64, count: u64) -> Outcome {
        let mut random = self.system.random.borrow_mut();
        self.channel().poke(address, &Vec::from_iter((0..count).map(|_| random.bits() as u8)));
        Ok(count as i64)
    }
}
