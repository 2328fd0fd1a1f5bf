//! Time, randomness, the event queue and the ledger. None of it knows of a computer.

pub(crate) mod events;
pub(crate) mod ledger;
pub(crate) mod random;
pub(crate) mod time;
