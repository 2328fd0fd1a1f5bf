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
//! - After [`Computer::allow_shortcuts`], a process may make an access to a quiet line up to 50
//!   microseconds before the present reaches it.

mod base;
mod devices;
mod kernel;
mod machine;
mod memory;
mod simulation;

pub use base::ledger::Reason;
pub use base::random::{Stream, mix, unit_interval};
pub use base::time::Time;
pub use devices::storage::{BusySeconds, Io};
pub use kernel::computer::Computer;
pub use kernel::cpu::{Access, Cpu};
pub use kernel::lines::column::Column;
pub use kernel::lines::scan::Scan;
pub use kernel::lines::spin::Spin;
pub use kernel::os::numa::MemoryPolicy;
pub use kernel::os::placement::Placement;
pub use kernel::os::semaphore::Semaphore;
pub use kernel::os::socket::Socket;
pub use kernel::os::task::TaskId;
pub use kernel::probes::timeline::{Activity, Span, Timeline};
pub use machine::{
    Architecture, Coherence, Confinement, Cost, Costs, Machine, Origin, REACH, Scope, Topology,
    TopologyError, Transport,
};
pub use memory::layout::{LINE_BYTES, Region, Word};
pub use memory::traffic::{LineTraffic, Traffic};
pub use simulation::{Simulation, Stuck, on_endless_loop};
