//! Running ahead of the present over lines that others seldom want.
//!
//! Most accesses go to lines that no other process will touch for a long while, so waiting for
//! every other process to catch up first is wasted work. A process may therefore lead the present
//! by a small share of the time for which a line has been left alone. A contended line is never
//! left alone, so its accesses keep the order of their times.
//!
//! A lock that keeps others out is led on only while it stays in one core. Taken and released ahead
//! of the present, it would never be found busy, and even rare waits for it are dear.
//!
//! Memory stays sequentially consistent, because every access still takes effect as one step. What
//! can go wrong is timing: now and then two accesses to a quiet line happen in the wrong order.

use crate::base::time::Time;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;
use crate::memory::directory::Line;
use crate::memory::layout::Word;

/// About so few of the accesses that use their whole lead are overtaken: one in two to this power.
/// At 4, backends that follow each other through the same pages ran 7% too fast.
const QUIET_PER_LEAD_LOG2: u32 = 6;
/// Longer than a statement, and short beside a time slice, in which a process could be preempted
/// while it holds a lock that it has taken early.
const LEAD_MAX_US: f64 = 50.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Lead {
    most: Time,
}

impl Lead {
    pub const NONE: Lead = Lead { most: Time::ZERO };

    /// Whether a hit at `at` may be made while the present is still `now`.
    #[inline(always)]
    pub fn allows_hit(self, line: &Line, now: Time, at: Time) -> bool {
        let lead = at - now;
        lead < self.most && line.quiet_since + Time(lead.0 << QUIET_PER_LEAD_LOG2) < at
    }

    /// The same for a miss. A line with many readers only looks quiet, as their hits leave no trace.
    #[inline(always)]
    pub fn allows_miss(self, line: &Line, writes: bool, now: Time, at: Time) -> bool {
        let is_delicate = line.excludes | (writes & line.is_widely_shared());
        !is_delicate && self.allows_hit(line, now, at)
    }
}

impl Cpu {
    /// Whether others may take this variable's line away within the next microsecond. If not, a
    /// load beside another access to it costs nothing, and can be left out. Without
    /// [shortcuts](Computer::allow_shortcuts) that is never so.
    #[inline(always)]
    pub fn may_lose(&self, word: Word) -> bool {
        let kernel = self.kernel();
        let now = kernel.task(self.id).clock;
        !kernel.lead.allows_hit(kernel.directory.line(word.line), now, now + Time::us(1.0))
    }
}

impl Computer {
    /// Lets processes run a little ahead of the present over lines that others seldom want, which
    /// is much quicker to simulate. Accesses to such lines may then be out of the order of their
    /// times. Those to contended lines, and all system calls, keep it. It also lets scans pass over
    /// whole [columns](crate::Column).
    pub fn allow_shortcuts(&self) {
        let mut kernel = self.kernel();
        if kernel.disturbance.is_none() {
            kernel.lead = Lead { most: Time::us(LEAD_MAX_US) };
        }
    }
}
