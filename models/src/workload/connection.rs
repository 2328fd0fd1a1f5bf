//! What the two ends of a connection share.

use std::cell::Cell;
use std::rc::Rc;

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
    /// How long before that it was due, if that was before the run.
    pub overdue: Time,
}

/// The message that tells a backend to look at the queue of notifications.
pub(crate) const SIGNAL: u32 = u32::MAX;

/// The two ends of one direction. They are one socket unless they lie on two computers.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub entry: Socket,
    pub inbox: Socket,
}

pub(crate) struct Connection {
    /// Every message names its connection by this, since an inbox may serve several.
    pub number: u32,
    pub requests: Route,
    pub replies: Route,
    pub job: Cell<Job>,
    /// Nothing has been sent for the job yet.
    pub is_fresh: Cell<bool>,
    /// Set with the reply that ends the job.
    pub ending: Cell<Option<Ending>>,
}

impl Connection {
    pub fn new(number: u32, requests: Route, replies: Route) -> Rc<Connection> {
        Rc::new(Connection {
            number,
            requests,
            replies,
            job: Cell::default(),
            is_fresh: Cell::default(),
            ending: Cell::default(),
        })
    }
}

/// How a transaction has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// As it should.
    Committed,
    /// As the workload asks of some transactions.
    RolledBack,
    /// By a deadlock or a serialization failure.
    Failed,
}
