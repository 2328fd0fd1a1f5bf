//! PostgreSQL's algorithms, replayed on the simulated computer of `pgcurve-sim`.
//!
//! Locks hold real state and snapshots real xids. What they cost is what their memory accesses
//! cost. Parsing, planning and executing are plain CPU time.
//!
//! ```
//! use pgcurve_models::{Experiment, Settings, Workload};
//! use pgcurve_sim::{Costs, Machine, Topology};
//!
//! let workload: Workload = ron::from_str(
//!     r#"(format: 1, tables: [], transactions: [(name: "ping", statements: [(execute_us: 5)])])"#,
//! )?;
//! let machine = Machine::new(Topology::flat(2, 4), Costs::default())?;
//! let settings = Settings::of_release("9.2").ok_or("no such release")?;
//! let run = |clients| {
//!     let (machine, settings, workload) = (&machine, &settings, &workload);
//!     Experiment { machine, settings, workload, clients, idle_clients: 0, seed: 1 }.run()
//! };
//! assert!(run(4)?.tps() > 3.0 * run(1)?.tps());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod backend;
mod base;
mod catalogue;
mod check;
mod clients;
mod features;
mod locks;
pub mod plugin;
mod process;
mod run;
mod server;
mod storage;
mod sync;
#[doc(hidden)]
pub mod tool;
mod wal;
mod workload;
mod xact;

pub use base::bugs::Bug;
pub use base::settings::{InvalidValue, Setting, SettingKind, Settings};
pub use catalogue::releases::{RELEASES, Release};
pub use catalogue::{all_settings, wait_event_of};
pub use check::{Violation, check};
pub use clients::meter::Responses;
pub use run::experiment::Experiment;
pub use run::measuring::OtherLength;
pub use run::measuring::laws::Law;
pub use run::measuring::{Measurement, RunError};
pub use storage::tables::ROW_LOCKS;
pub use sync::lwlock::LockCounts;
pub use workload::{Extra, Workload, WorkloadError};
pub use xact::snapshot::scan::SNAPSHOT_SCAN;
