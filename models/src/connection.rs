//! What a client thread and a backend share.

use std::cell::Cell;

use pgcurve_sim::{Socket, Time, mix, unit_interval};

/// One transaction that a terminal wants run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Job {
    /// Its place in the workload's list.
    pub transaction: usize,
    pub terminal: u32,
    pub draws: Draws,
    pub requested_at: Time,
}

/// The random choices of one transaction. They depend on the seed, the terminal and the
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

pub(crate) struct Connection {
    pub number: u32,
    pub to_backend: Socket,
    /// Shared by all the connections of a client thread. A message names the connection.
    pub to_client: Socket,
    pub job: Cell<Job>,
    /// Set with the reply that ends the job.
    pub ending: Cell<Option<Ending>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Committed,
    /// As the workload asks of some transactions.
    RolledBack,
    /// By a deadlock or a serialization failure.
    Failed,
}
