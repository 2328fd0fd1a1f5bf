//! Accesses to shared memory, kept coherent one cache line at a time.

pub(crate) mod access;
pub(crate) mod arbitration;
pub(crate) mod column;
pub(crate) mod lead;
pub(crate) mod links;
pub(crate) mod retry;
pub(crate) mod scan;
pub(crate) mod spin;
pub(crate) mod traffic;
