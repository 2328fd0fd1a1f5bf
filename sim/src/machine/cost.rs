//! What is known of one cost. Those of the machine and those of PostgreSQL's steps are declared alike.

use std::fmt;

/// Nine in ten normal errors are within so many standard deviations.
pub const REACH: f64 = 1.645;

/// What a cost's value belongs to, and so where it may be carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// PostgreSQL's own work, on the reference core.
    Release,
    /// Linux's work, and what all processors have in common.
    AllMachines,
    /// A kind of processor.
    Family,
    /// One server's disks, network, memory and kernel.
    Installation,
}

/// Where a value comes from, with its source or its reasoning.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// By the people or the command named.
    Measured(&'static str),
    /// From measurements, as described.
    Derived(&'static str),
    /// To the points named.
    Fitted(&'static str),
    /// Perhaps with a reason.
    Assumed(&'static str),
}

/// The declaration of one cost.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Its name in files and in `--set`. Its unit comes last, unless it is a count or a factor.
    pub key: &'static str,
    /// What it means.
    pub doc: &'static str,
    /// What it belongs to.
    pub scope: Scope,
    /// Its value before any fit, unless a machine or a release gives another.
    pub prior: f64,
    /// Of that value.
    pub origin: Origin,
    /// Nine in ten real servers have a value in here.
    pub plausible: (f64, f64),
    /// The lowest and the highest value that it takes.
    pub range: (f64, f64),
}

impl Cost {
    /// The standard deviation of its logarithm. A cost that may well be 0 has none.
    pub fn doubt(&self) -> Option<f64> {
        let (low, high) = self.plausible;
        (low > 0.0).then(|| libm::log(high / low) / (2.0 * REACH))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (standing, note) = match self {
            Origin::Measured(note) => ("measured", note),
            Origin::Derived(note) => ("derived", note),
            Origin::Fitted(note) => ("fitted", note),
            Origin::Assumed(note) => ("assumed", note),
        };
        write!(f, "{standing}{}{note}", if note.is_empty() { "" } else { ": " })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Scope::Release => "a release",
            Scope::AllMachines => "all machines",
            Scope::Family => "a processor family",
            Scope::Installation => "one installation",
        })
    }
}
