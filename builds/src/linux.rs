//! Linux, as far as PostgreSQL and pgbench use it.
//!
//! Whatever waits, tells the time, draws a chance or names a process is simulated here, with a file
//! for each family of system calls. Files and private memory are left to the real kernel.

mod calls;
mod clock;
mod descriptors;
mod files;
mod futex;
mod lifetime;
mod memory;
mod polling;
mod report;
mod semaphores;
mod signals;
mod sockets;
mod system;
mod thread;

pub use files::FileCosts;
pub use report::Report;
pub use system::{Role, Setup, System};

use crate::subject::Fault;

/// What a system call returns: a number, or an error's negative one.
type Outcome = Result<i64, Fault>;

fn fail(error: i32) -> Outcome {
    Ok(-i64::from(error))
}
