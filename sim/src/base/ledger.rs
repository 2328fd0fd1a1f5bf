//! Where the time goes. Every advance of a process's clock is booked here.

use super::time::Time;

/// Why a process's clock advanced. [`crate::Computer::reason`] names further ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reason(u32);

pub(crate) const BUILT_IN: [&str; 6] =
    ["CPU", "CacheStall", "Spin", "RunQueue", "Waking", "Kernel"];

impl Reason {
    /// Useful work.
    pub const CPU: Reason = Reason(0);
    /// Waiting for a cache line.
    pub const STALL: Reason = Reason(1);
    /// Busy-waiting.
    pub const SPIN: Reason = Reason(2);
    /// Ready to run, with no CPU.
    pub const RUN_QUEUE: Reason = Reason(3);
    /// Waiting for an idle CPU to wake, and refilling its caches.
    pub const WAKING: Reason = Reason(4);
    /// System calls and context switches.
    pub const KERNEL: Reason = Reason(5);

    #[inline]
    pub(crate) fn is_built_in(self) -> bool {
        self.index() < BUILT_IN.len()
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Processes whose time is added up together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Group(u32);

#[derive(Clone)]
pub(crate) struct Ledger {
    reasons: Vec<String>,
    groups: Vec<&'static str>,
    /// Picoseconds, by group and then by reason.
    totals: Vec<Vec<Total>>,
}

#[derive(Clone, Copy, Default)]
struct Total {
    spent: i128,
    /// After sleeps of this reason, until the process ran again. Other reasons count it as spent.
    resuming: i128,
}

impl Ledger {
    pub fn new() -> Ledger {
        Ledger {
            reasons: BUILT_IN.map(String::from).to_vec(),
            groups: Vec::new(),
            totals: Vec::new(),
        }
    }

    pub fn reason(&mut self, name: &str) -> Reason {
        let index = self.reasons.iter().position(|known| known == name).unwrap_or_else(|| {
            self.reasons.push(name.to_owned());
            self.totals.iter_mut().for_each(|row| row.push(Total::default()));
            self.reasons.len() - 1
        });
        Reason(index as u32)
    }

    pub fn group(&mut self, name: &'static str) -> Group {
        let index = self.groups.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.groups.push(name);
            self.totals.push(vec![Total::default(); self.reasons.len()]);
            self.groups.len() - 1
        });
        Group(index as u32)
    }

    pub fn reason_name(&self, reason: Reason) -> &str {
        &self.reasons[reason.index()]
    }

    pub fn group_name(&self, group: Group) -> &'static str {
        self.groups[group.0 as usize]
    }

    /// Books a clock's move from `from` to `to`, which is backwards when a burst is shortened.
    #[inline]
    pub fn book(&mut self, group: Group, reason: Reason, from: Time, to: Time) {
        let moved = to.0.wrapping_sub(from.0) as i64;
        self.totals[group.0 as usize][reason.index()].spent += i128::from(moved);
    }

    #[inline]
    pub fn book_resuming(&mut self, group: Group, slept_on: Reason, span: Time) {
        self.totals[group.0 as usize][slept_on.index()].resuming += i128::from(span.0);
    }

    /// Adds what a process has counted for the built-in reasons.
    pub fn add(&mut self, group: Group, spent: &[i64]) {
        let totals = self.totals[group.0 as usize].iter_mut();
        totals.zip(spent).for_each(|(total, &ps)| total.spent += i128::from(ps));
    }

    /// Seconds by the name of the reason.
    pub fn seconds(&self, group: Group) -> Vec<(String, f64)> {
        self.by_name(group, |total| total.spent)
    }

    pub fn seconds_resuming(&self, group: Group) -> Vec<(String, f64)> {
        self.by_name(group, |total| total.resuming)
    }

    fn by_name(&self, group: Group, part: fn(&Total) -> i128) -> Vec<(String, f64)> {
        let totals = self.totals[group.0 as usize].iter();
        self.reasons.iter().cloned().zip(totals.map(|total| part(total) as f64 / 1e12)).collect()
    }
}
