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
mod wal;
mod workload;
mod xact;

pub use access::options::{ISOLATION, SCANNED_ROW_NS};
pub use backend::options::{CPU_FACTOR, PROTOCOL, RELATION_KB};
pub use base::bugs::Bug;
pub use base::ids::{LockMode, RowMode};
pub use base::mechanism::{Change, Condition, LockInfo, Mechanism, Need, Remedy, Suspect, Worker};
pub use base::settings::{ELAPSED_S, InvalidValue, Setting, SettingKind, Settings};
pub use catalogue::needs::{data_gigabytes, lack_of};
pub use catalogue::releases::{MASTER, NEWER_TREES, OLDEST_COUNTED, RELEASES, Release, day_of};
pub use catalogue::{all_costs, all_settings, lock_named, mechanisms, wait_event_of};
pub use check::{Violation, check};
pub use clients::client::{CLIENT_CPUS, CLIENT_LOCATION, CLIENT_TRANSPORT, THREADS};
pub use clients::meter::{Meter, Responses};
pub use clients::pooler::{POOLER, POOLER_KIND, POOLER_THREADS};
pub use clients::terminals::THINK_TIME;
pub use features::connections::{BACKEND_FAULTS_US, FORK_US, RECONNECT};
pub use features::replication::has_standby;
pub use process::backoff::SPIN_DELAY;
pub use process::memory::{HUGE_PAGES, Memory, PAGES_PER_GB, SHARED_BUFFERS};
pub use process::placement::SHARED_MEMORY_PLACEMENT;
pub use process::roster::BACKEND;
pub use process::shmem::MAX_CONNECTIONS;
pub use run::confinement::{CORES, SOCKETS, THREADS_PER_CORE};
pub use run::experiment::Experiment;
pub use run::footprint::memory_of;
pub use run::history::piles_up;
pub use run::host::prepare;
pub use run::measuring::laws::Law;
pub use run::measuring::length::{
    PRECISION, RUN_LENGTH, SECONDS, STEP_BY_STEP, STEPS_MAX, STRETCH_MAX, TRANSACTIONS, WARM_UP,
};
pub use run::measuring::settling::{Settling, Standing};
pub use run::measuring::window::{Stopwatch, Totals};
pub use run::measuring::{Measurement, NO_SYMBOL, OtherLength, RunError};
pub use run::wait_events::{RUNNING, WAIT_EVENT_NAMES, event_in_era, newest_name};
pub use run::wiring::{CLIENT, pool_size_of};
pub use server::registry::has_plugins;
pub use storage::buffers::misses::{DISK_WAITS, PAGE_READ_US};
pub use storage::buffers::strategy::PAGE_WRITE_US;
pub use storage::checkpoints::MAX_WAL_SIZE;
pub use storage::tables::ROW_LOCKS;
pub use sync::lwlock::LockCounts;
pub use wal::{FLUSH_WAITS, FSYNC, SYNCHRONOUS_COMMIT, WAL_WRITE_NS, WAL_WRITE_NS_PER_BYTE};
pub use workload::connection::{CLIENT_READ, Ending};
pub use workload::naming::{
    Named, grows_with_scale, statements_of, statements_per_transaction, subjects_of,
};
pub use workload::overrides::{EXTRA_INDEXES, PARTITIONS, POOL_SIZE, RATE};
pub use workload::redesign::HOT_ROWS_MAX;
pub use workload::scale::SCALE;
pub use workload::{Extra, StatementWal, Workload, WorkloadError};
pub use xact::snapshot::scan::SNAPSHOT_SCAN;
