//! One run of a server and its clients on a machine.

pub(crate) mod bench;
pub(crate) mod confinement;
mod counts;
pub(crate) mod experiment;
mod history;
mod host;
pub(crate) mod measuring;
pub(crate) mod stuck;
pub(crate) mod wait_events;
pub(crate) mod wiring;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] =
    &[&measuring::MECHANISM, &confinement::MECHANISM, &history::MECHANISM, &wait_events::MECHANISM];
