//! What only the `pgcurve` command needs. It may change in any release.

pub use crate::access::options::ISOLATION;
pub use crate::backend::options::{CPU_FACTOR, PROTOCOL, RELATION_KB};
pub use crate::base::mechanism::{
    Change, Condition, LockInfo, Mechanism, Need, Remedy, Suspect, Worker,
};
pub use crate::base::settings::ELAPSED_S;
pub use crate::catalogue::needs::{data_gigabytes, lack_of};
pub use crate::catalogue::releases::{MASTER, day_of};
pub use crate::catalogue::{lock_named, mechanisms};
pub use crate::clients::client::{CLIENT_CPUS, CLIENT_LOCATION, CLIENT_TRANSPORT, THREADS};
pub use crate::clients::pooler::POOLER_THREADS;
pub use crate::clients::terminals::THINK_TIME;
pub use crate::features::replication::has_standby;
pub use crate::process::backoff::SPIN_DELAY;
pub use crate::process::memory::{Memory, SHARED_BUFFERS};
pub use crate::process::shmem::MAX_CONNECTIONS;
pub use crate::run::confinement::{CORES, SOCKETS, THREADS_PER_CORE};
pub use crate::run::footprint::memory_of;
pub use crate::run::history::piles_up;
pub use crate::run::measuring::length::{
    PRECISION, RUN_LENGTH, SECONDS, STRETCH_MAX, TRANSACTIONS, WARM_UP,
};
pub use crate::run::wait_events::{RUNNING, WAIT_EVENT_NAMES, event_in_era, newest_name};
pub use crate::run::wiring::pool_size_of;
pub use crate::server::registry::has_plugins;
pub use crate::storage::buffers::misses::DISK_WAITS;
pub use crate::storage::checkpoints::MAX_WAL_SIZE;
pub use crate::wal::{FLUSH_WAITS, FSYNC};
pub use crate::workload::connection::CLIENT_READ;
pub use crate::workload::naming::{
    Named, grows_with_scale, statements_of, statements_per_transaction, subjects_of,
};
pub use crate::workload::overrides::{EXTRA_INDEXES, PARTITIONS, POOL_SIZE, RATE};
pub use crate::workload::redesign::HOT_ROWS_MAX;
pub use crate::workload::scale::SCALE;
