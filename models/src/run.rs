//! One run of a server and its clients on a machine.

pub(crate) mod bench;
pub(crate) mod confinement;
mod counts;
pub(crate) mod experiment;
pub(crate) mod footprint;
pub(crate) mod history;
pub(crate) mod host;
pub(crate) mod measuring;
pub(crate) mod stuck;
pub(crate) mod wait_events;
pub(crate) mod wiring;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[
    &measuring::length::MECHANISM,
    &confinement::MECHANISM,
    &history::MECHANISM,
    &wait_events::MECHANISM,
];
