//! A buffer's count of pins: under the header's spinlock, in an atomic word, or a plug-in's own.

use std::ops::Deref;
use std::rc::Rc;

use pgcurve_sim::{Computer, Region};

use super::strategy::BufferEvent;
use super::{Buffer, Buffers, Descriptor};
use crate::base::ids::Mode;
use crate::base::mechanism::{Mechanism, Need};
use crate::base::settings::{Setting, settings};
use crate::base::step::{Mostly, Step};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::LWLOCK;

settings! {
    ATOMIC_PIN = Setting::switch(
        "atomic_pin",
        "A buffer is pinned by compare-and-swap, not under its header's spinlock.",
    );
    CONTENT_LOCK_IN_STATE = Setting::switch(
        "content_lock_in_state",
        "A buffer's content lock is part of its state word, so one atomic operation unlocks and unpins it.",
    );
    PIN_CYCLES = Setting::counted(
        "pin_cycles",
        "A pin's private bookkeeping: the backend's own count, and the resource owner.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .history(&[("2016-04-11", &ATOMIC_PIN, "on"), ("2026-01-15", &CONTENT_LOCK_IN_STATE, "on")])
    .needs(&[
        (Need::Value(&ATOMIC_PIN, "on"), &[&CONTENT_LOCK_IN_STATE]),
        (Need::OtherValue(&LWLOCK, "spinlock"), &[&CONTENT_LOCK_IN_STATE]),
    ]);

/// In a word that it shares with the lock, the count lies above the lock's bits.
const ABOVE_THE_LOCK: u32 = 32;

/// A way to count a buffer's pins.
pub trait PinAlgorithm {
    /// A count of 0. `place` is where PostgreSQL has it, with room for 8 bytes.
    fn count(&self, computer: &Computer, place: Region) -> Box<dyn PinCount>;
}

/// The pins of one buffer.
pub trait PinCount {
    /// A pin is 1, and its release -1. With 0 the header is only locked and unlocked.
    fn change<'a>(&'a self, me: &'a Process, change: i64) -> Step<'a>;

    /// All pins. The caller has one, and holds the content lock exclusively.
    fn total<'a>(&'a self, me: &'a Process) -> Step<'a, u64>;
}

pub(super) struct Pins {
    pub plugged: Option<Box<dyn PinAlgorithm>>,
    pub shares_lock_word: bool,
    is_quick: bool,
    shift: u32,
    cycles: f64,
}

impl Pins {
    pub fn new(setup: &Setup, plugged: Option<Box<dyn PinAlgorithm>>, has_own_locks: bool) -> Pins {
        let settings = setup.settings;
        let is_quick = settings.on(&ATOMIC_PIN) && plugged.is_none();
        let shares_lock_word = is_quick
            && has_own_locks
            && settings.on(&CONTENT_LOCK_IN_STATE)
            && !settings.is(&LWLOCK, "spinlock");
        let shift = if shares_lock_word { ABOVE_THE_LOCK } else { 0 };
        Pins { plugged, shares_lock_word, is_quick, shift, cycles: settings.number(&PIN_CYCLES) }
    }
}

#[inline(never)]
fn change_slowly<'a>(
    me: &'a Process,
    buffer: impl Deref<Target = Descriptor> + 'a,
    change: i64,
    cycles: f64,
) -> Step<'a> {
    Box::pin(async move {
        me.run_cycles(cycles);
        if let Some(count) = &buffer.plugged_pins {
            return count.change(me, change).await;
        }
        buffer.header_lock.acquire(me).await;
        me.increase(buffer.pins, change).await;
        buffer.header_lock.release(me).await;
    })
}

impl Buffers {
    #[inline(always)]
    pub(super) fn change_pins<'a, Handle: Deref<Target = Descriptor> + Unpin + 'a>(
        &self,
        me: &'a Process,
        buffer: Handle,
        change: i64,
    ) -> impl Future<Output = ()> + use<'a, Handle> {
        if !self.pins.is_quick {
            return Mostly::Slow(change_slowly(me, buffer, change, self.pins.cycles));
        }
        let step = me.add_unless_after(self.pins.cycles, buffer.pins, change << self.pins.shift, 0);
        // The handle lives until the count has changed.
        Mostly::Quick(step, move |_| {
            let _kept = &buffer;
            None
        })
    }

    pub(super) async fn count_pins(&self, me: &Process, buffer: &Buffer) -> u64 {
        let pins = match &buffer.plugged_pins {
            Some(count) => count.total(me).await,
            None => me.load(buffer.pins).await >> self.pins.shift,
        };
        // A plug-in may add up several lines, while others come and go.
        let others = if buffer.plugged_pins.is_some() {
            me.procs.all.len()
        } else {
            Rc::strong_count(buffer) - 1
        };
        me.observe(|| BufferEvent::Counted { pins, users: others as u64 });
        pins
    }

    /// Whether [`Buffers::unlock_and_release`] is one operation.
    #[inline(always)]
    pub fn unlocks_with_release(&self) -> bool {
        self.pins.shares_lock_word
    }

    /// `UnlockReleaseBuffer`, where it is. The common case is written out at each caller, to spare a future.
    pub fn unlock_and_release<'a>(&self, me: &'a Process, buffer: Buffer, mode: Mode) -> Step<'a> {
        me.run_cycles(self.pins.cycles);
        Box::pin(async move { buffer.content.release_adding(me, mode, -1 << ABOVE_THE_LOCK).await })
    }
}

/// Reads a buffer's number or its tag, which lie on the line of its pins. A hot page's line has
/// gone again by the next atomic operation, so each such look is one more transfer.
macro_rules! look_at_header {
    ($me:expr, $buffer:expr) => {
        if $me.may_lose($buffer.tag) {
            $me.load($buffer.tag).await;
        }
    };
}
pub(crate) use look_at_header;

/// Gives up a buffer's content lock and its pin.
macro_rules! unlock_and_release {
    ($buffers:expr, $me:expr, $buffer:expr, $mode:expr) => {
        if $buffers.unlocks_with_release() {
            $buffers.unlock_and_release($me, $buffer, $mode).await;
        } else {
            $buffer.content.release($me, $mode).await;
            $crate::storage::buffers::pins::look_at_header!($me, $buffer);
            $buffers.release($me, $buffer).await;
        }
    };
}
pub(crate) use unlock_and_release;
