//! What a client thread and a backend share.

use std::cell::Cell;

use pgcurve_sim::{Socket, Time};

use crate::base::draws::Draws;

/// The wait event of a backend whose client has sent nothing yet.
pub const CLIENT_READ: &str = "Client:ClientRead";

/// One transaction that a terminal wants run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Job {
    /// Its place in the workload's list.
    pub transaction: usize,
    pub terminal: u32,
    pub draws: Draws,
    pub requested_at: Time,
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
