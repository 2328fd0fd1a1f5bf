//! The operating system, after Linux's fair scheduler: run queues, time slices, wake placement,
//! idle states, semaphores and sockets.

pub(crate) mod balancing;
pub(crate) mod call;
mod chill;
mod governor;
pub(crate) mod idle;
pub(crate) mod io;
pub(crate) mod lifetime;
pub(crate) mod load;
pub(crate) mod network;
pub(crate) mod numa;
pub(crate) mod paths;
pub(crate) mod placement;
mod polling;
pub(crate) mod pressure;

pub(crate) mod scheduler;
pub(crate) mod semaphore;
pub(crate) mod socket;
pub(crate) mod task;
pub(crate) mod tenancy;
