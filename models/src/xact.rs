//! Transactions: their xids, their status, and the snapshots that tell who is running.

pub(crate) mod clog;
pub(crate) mod ending;
pub(crate) mod known_xids;
pub(crate) mod multixact;
pub(crate) mod proc_array;
pub(crate) mod searching;
pub(crate) mod slru;
pub(crate) mod snapshot;
pub(crate) mod subtrans;
pub(crate) mod xids;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[
    &proc_array::MECHANISM,
    &slru::MECHANISM,
    &clog::MECHANISM,
    &subtrans::MECHANISM,
    &xids::MECHANISM,
    &multixact::MECHANISM,
    &snapshot::scan::MECHANISM,
    &snapshot::scanned::MECHANISM,
    &snapshot::cached::MECHANISM,
    &snapshot::reused::MECHANISM,
    &snapshot::csn::MECHANISM,
    &ending::MECHANISM,
    &known_xids::MECHANISM,
];
