//! Locks, and what else processes need to share memory.

pub(crate) mod group;
pub(crate) mod latch;
pub(crate) mod lwlock;
pub(crate) mod shared_hash;
pub(crate) mod spinlock;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[&lwlock::MECHANISM, &shared_hash::MECHANISM];
