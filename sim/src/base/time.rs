//! Simulated time.

use std::fmt;
use std::ops::{Add, AddAssign, Mul, Sub};

/// An instant or a span, in whole picoseconds. It reaches past 200 simulated days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub(crate) u64);

impl Time {
    /// The start of a run, or no time at all.
    pub const ZERO: Time = Time(0);
    /// 100 days, which leaves room for any sleep before the count overflows.
    pub(crate) const LATEST: Time = Time(100 * 86_400 * 1_000_000_000_000);
    pub(crate) const NEVER: Time = Time(u64::MAX);

    /// A span of nanoseconds.
    #[inline]
    pub fn ns(ns: f64) -> Time {
        // Added to this, a number is rounded into the low bits, which is quicker than a conversion.
        const SHIFT: f64 = (1u64 << 52) as f64;
        let whole = (ns * 1e3 + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits());
        if whole < 1 << 52 { Time(whole) } else { Time::out_of_the_ordinary(ns) }
    }

    #[cold]
    fn out_of_the_ordinary(ns: f64) -> Time {
        Time(((ns * 1e3) as i64).max(0) as u64)
    }

    /// A span of microseconds.
    #[inline]
    pub fn us(us: f64) -> Time {
        Time::ns(us * 1e3)
    }

    /// A span of milliseconds.
    pub fn ms(ms: f64) -> Time {
        Time::ns(ms * 1e6)
    }

    /// A span of seconds.
    pub fn seconds(seconds: f64) -> Time {
        Time::ns(seconds * 1e9)
    }

    /// In nanoseconds.
    pub fn as_ns(self) -> f64 {
        self.0 as f64 / 1e3
    }

    /// In seconds.
    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1e12
    }

    /// This span times a factor.
    #[inline]
    pub fn scaled(self, factor: f64) -> Time {
        // Signed conversions are single instructions, and no span comes near the sign bit.
        Time((self.0 as i64 as f64 * factor) as i64 as u64)
    }

    /// How long after `earlier` this is, or zero if it is not after it.
    #[inline]
    pub fn since(self, earlier: Time) -> Time {
        Time(self.0.saturating_sub(earlier.0))
    }
}

impl Add for Time {
    type Output = Time;
    #[inline]
    fn add(self, other: Time) -> Time {
        Time(self.0 + other.0)
    }
}

impl AddAssign for Time {
    #[inline]
    fn add_assign(&mut self, other: Time) {
        self.0 += other.0;
    }
}

impl Sub for Time {
    type Output = Time;
    #[inline]
    fn sub(self, other: Time) -> Time {
        Time(self.0 - other.0)
    }
}

impl Mul<u64> for Time {
    type Output = Time;
    #[inline]
    fn mul(self, count: u64) -> Time {
        Time(self.0 * count)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} us", self.as_ns() / 1e3)
    }
}
