//! The server's shared memory: one of each mechanism.

use crate::buffers::Buffers;
use crate::lock_manager::LockManager;
use crate::lwlock::LwLocks;
use crate::proc_array::ProcArray;
use crate::process::Proc;
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shmem::Setup;
use crate::sinval::Invalidations;
use crate::snapshot::{self, SnapshotAlgorithm};
use crate::spinlock::SPIN_READ_FIRST;
use crate::ssi::Ssi;
use crate::tables::TableLayout;
use crate::workload::Workload;

settings! {
    MAX_CONNECTIONS = Setting::new(
        "max_connections",
        Whole(1, 262_143),
        "100",
        "Sizes the pool of serializable transactions. It is raised to fit the connections.",
    );
}

pub(crate) struct Server {
    pub spin_read_first: bool,
    pub lwlocks: LwLocks,
    pub procs: Vec<Proc>,
    pub proc_array: ProcArray,
    pub snapshots: Box<dyn SnapshotAlgorithm>,
    pub lock_manager: LockManager,
    pub invalidations: Invalidations,
    pub buffers: Buffers,
    pub ssi: Ssi,
    pub tables: Vec<TableLayout>,
    pub workload: Workload,
}

impl Server {
    pub fn new(setup: &Setup, workload: Workload) -> Server {
        let lwlocks = LwLocks::new(setup);
        let procs = Proc::allocate_all(setup);
        Server {
            spin_read_first: setup.settings.on(&SPIN_READ_FIRST),
            proc_array: ProcArray::new(setup, &lwlocks, &procs),
            snapshots: snapshot::algorithm(setup),
            lock_manager: LockManager::new(setup, &lwlocks, &procs),
            invalidations: Invalidations::new(setup, &lwlocks),
            buffers: Buffers::new(setup, &lwlocks),
            ssi: Ssi::new(setup, &lwlocks),
            tables: TableLayout::of_all(&workload.tables, setup.settings),
            workload,
            lwlocks,
            procs,
        }
    }
}
