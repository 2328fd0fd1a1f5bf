//! A backend's private state.

use std::rc::Rc;

use pgcurve_sim::Reason;

use super::options::Options;
use crate::access::picking::Place;
use crate::access::state::Accessor;
use crate::features::notify::Listener;
use crate::process::Process;
use crate::server::Server;
use crate::workload::connection::Connection;

pub(super) struct Session<'a> {
    pub me: &'a Process,
    pub server: &'a Server,
    pub connection: &'a Connection,
    pub options: Options,
    pub client_read: Reason,
    pub transactions_begun: u64,
    pub access: Accessor<'a>,
    /// For each step of the statement, its row if planning had to know the partition.
    pub planned: Vec<Option<Place>>,
    /// The transaction has a notification to send at its commit.
    pub notifies: bool,
    pub listener: Option<Rc<Listener>>,
    /// A signal has come inside a transaction.
    pub is_signalled: bool,
}
