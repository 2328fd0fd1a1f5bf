//! The random choices of a transaction.

use pgcurve_sim::{mix, unit_interval};

/// They depend on the seed, the terminal and the
/// transaction's number, so every variant does the same work.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Draws {
    key: u64,
    drawn: u64,
}

impl Draws {
    pub fn new(key: u64) -> Draws {
        Draws { key, drawn: 0 }
    }

    pub fn uniform(&mut self) -> f64 {
        self.drawn += 1;
        unit_interval(mix(self.key, self.drawn))
    }

    /// Draws about one thing, such as a page. They leave this sequence where it is, so that it
    /// stays the same in a variant that has no need of them.
    pub fn about(&self, thing: u64) -> Draws {
        Draws::new(mix(!self.key, thing))
    }

    /// The same, but different at each point of the transaction.
    pub fn here(&self, thing: u64) -> Draws {
        self.about(mix(thing, self.drawn))
    }

    pub fn exponential(&mut self) -> f64 {
        -libm::log(1.0 - self.uniform())
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        (self.uniform() * bound as f64) as u64
    }
}
