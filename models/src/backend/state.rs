//! A backend's private state.

use pgcurve_sim::Reason;

use super::options::Options;
use crate::access::picking::Place;
use crate::access::state::Accessor;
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
}
