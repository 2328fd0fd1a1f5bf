//! A simulated computer: cores, cache lines and an operating system, run as discrete events.
//!
//! A process is an `async` block. Each `.await` is one thing that its CPU does, and contention
//! comes out of the cache-line model and the scheduler.
//!
//! ```
//! use pgcurve_sim::{Costs, Machine, Placement, Simulation, Topology};
//!
//! let machine = Machine::new(Topology::flat(2, 4), Costs::default())?;
//! let mut simulation = Simulation::new(&machine, 1);
//! let counter = simulation.computer().padded_word("counter");
//! for _ in 0..8 {
//!     simulation.spawn("worker", Placement::Spread, |cpu| async move {
//!         for _ in 0..100 {
//!             cpu.compute(50.0);
//!             cpu.fetch_add(counter, 1).await;
//!         }
//!     });
//! }
//! simulation.run()?;
//! assert_eq!(simulation.computer().peek(counter), 800);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Order
//!
//! - Time is a whole number of picoseconds. Events at one instant happen in the order in which
//!   they were scheduled.
//! - Memory is sequentially consistent. An access takes effect at one instant, when its line is
//!   granted, and every later access sees it.
//! - Private work only moves the process's own clock. It can still be interrupted or slowed down,
//!   because the process does nothing more until the present has caught up with it.

mod computer;
mod cpu;
mod disturbance;
mod events;
mod kernel;
mod ledger;
mod machine;
mod memory;
mod os;
mod random;
mod simulation;
mod step;
mod storage;
mod time;
mod timeline;
mod waivers;

pub use computer::Computer;
pub use cpu::{Access, Cpu};
pub use ledger::Reason;
pub use machine::{
    Architecture, Coherence, Confinement, CostInfo, Costs, Machine, Topology, TopologyError,
};
pub use memory::{LINE_BYTES, LineTraffic, Region, Scan, Spin, Traffic, Word};
pub use os::{Placement, Semaphore, Socket, TaskId};
pub use random::{Stream, mix, unit_interval};
pub use simulation::{Simulation, Stuck};
pub use storage::{BusySeconds, Io};
pub use time::Time;
pub use timeline::{Activity, Span, Timeline};
