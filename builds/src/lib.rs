//! Real PostgreSQL on the simulated computer of `pgcurve-sim`.
//!
//! An unmodified `postgres` and `pgbench` run under a small Valgrind tool, the *shim*. One process
//! runs at a time. It reports its instructions and its accesses to shared memory, and stops at each
//! system call and at each contended word. The simulated computer charges for what was reported,
//! and lets the process go on when the present has reached it. So the programs really take their
//! locks in simulated order, and what they compute is real.

mod subject;

pub use subject::{
    Build, CALLS_OF, Fault, LINES_IN, Load, NANOSECONDS_IN, NANOSECONDS_LOCKED_IN, PRIVATE_LINES,
    Refusal, SERVER_DEFAULTS, Script, Subject, is_honoured,
};

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod elsewhere;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod guest;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod host;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod replay;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod run;
