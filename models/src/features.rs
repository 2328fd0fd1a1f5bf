//! What a statement, a commit or a connection may also do.

pub(crate) mod connections;
pub(crate) mod extras;
pub(crate) mod notify;
pub(crate) mod replication;
pub(crate) mod statements;
pub(crate) mod sync_rep;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[
    &sync_rep::MECHANISM,
    &replication::MECHANISM,
    &connections::MECHANISM,
    &notify::MECHANISM,
    &statements::MECHANISM,
];
