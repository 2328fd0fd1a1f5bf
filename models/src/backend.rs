//! A backend: it takes a connection's messages through planning, execution and commit.

pub(crate) mod commit;
pub(crate) mod heavy_locks;
mod notifying;
pub(crate) mod options;
pub(crate) mod planning;
pub(crate) mod session;
pub(crate) mod state;
mod steps;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[&options::MECHANISM, &heavy_locks::MECHANISM];
