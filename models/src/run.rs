//! One run of a server and its clients on a machine.

pub(crate) mod bench;
pub(crate) mod confinement;
pub(crate) mod experiment;
pub(crate) mod measuring;
pub(crate) mod stuck;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[&measuring::MECHANISM, &confinement::MECHANISM];
