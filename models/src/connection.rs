//! What a client thread and a backend share.

use std::cell::Cell;

use pgcurve_sim::{Socket, Time, mix, unit_interval};

/// One transaction that a terminal wants run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Job {
    /// Its place in the workload's list.
    pub transaction: usize,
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
    pub finished: Cell<bool>,
}
