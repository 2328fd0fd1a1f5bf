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

mod aging;
mod bench;
mod buffers;
mod check;
mod checkpoints;
mod client;
mod clog;
mod confinement;
mod connection;
mod experiment;
mod extras;
mod group;
mod heap;
mod lock_manager;
mod lwlock;
mod meter;
pub mod plugin;
mod proc_array;
mod process;
mod releases;
mod server;
mod session;
mod settings;
mod settling;
mod shared_hash;
mod shmem;
mod sinval;
mod slru;
mod snapshot;
mod spinlock;
mod ssi;
mod tables;
mod terminals;
mod waits;
mod wal;
mod workload;
mod xids;

pub use check::{Bug, Violation, check};
pub use experiment::{Experiment, Measurement, RunError};
pub use lwlock::{LockCounts, wait_event_of};
pub use meter::Responses;
pub use releases::{RELEASES, Release};
pub use settings::{InvalidValue, ROW_LOCKS, SNAPSHOT_SCAN, Setting, SettingKind, Settings};
pub use workload::{Extra, Workload, WorkloadError};

/// Every setting, under the heading of its part of the model.
pub fn all_settings() -> Vec<(&'static str, &'static Setting)> {
    let parts: &[(&str, &[&[&Setting]])] = &[
        ("Run", &[experiment::SETTINGS, confinement::SETTINGS]),
        (
            "Clients and statements",
            &[
                client::SETTINGS,
                terminals::SETTINGS,
                tables::SETTINGS,
                workload::OVERRIDES,
                session::options::SETTINGS,
            ],
        ),
        (
            "Shared memory",
            &[server::SETTINGS, shmem::SETTINGS, process::SETTINGS, shared_hash::SETTINGS],
        ),
        ("Spinlocks and LWLocks", &[spinlock::SETTINGS, lwlock::SETTINGS]),
        ("Snapshots", &[proc_array::SETTINGS]),
        ("Snapshots", snapshot::SETTINGS),
        ("Heavyweight locks", lock_manager::SETTINGS),
        ("Heavyweight locks", &[sinval::SETTINGS, ssi::SETTINGS]),
        ("Xids and CLOG", &[xids::SETTINGS, clog::SETTINGS, slru::SETTINGS]),
        (
            "Buffers and WAL",
            &[buffers::SETTINGS, buffers::MISS_SETTINGS, wal::SETTINGS, checkpoints::SETTINGS],
        ),
    ];
    let under_heading = |&(heading, modules): &(&'static str, &[&[&'static Setting]])| {
        modules.concat().into_iter().map(move |setting| (heading, setting))
    };
    let of_plugins = plugin::registered().into_iter().flat_map(plugin::Plugin::all_settings);
    parts
        .iter()
        .flat_map(under_heading)
        .chain(of_plugins.map(|setting| ("Plug-ins", setting)))
        .collect()
}
