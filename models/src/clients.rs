//! The other end of the connections: who asks for what, when, and how long the answers take.

pub(crate) mod arrivals;
pub(crate) mod client;
pub(crate) mod meter;
pub(crate) mod pooler;
pub(crate) mod settling;
pub(crate) mod terminals;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] =
    &[&client::MECHANISM, &terminals::MECHANISM, &pooler::MECHANISM];
