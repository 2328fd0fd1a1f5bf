//! The server's shared memory: one of each mechanism.

use std::cell::Cell;

use crate::aging::Aging;
use crate::buffers::Buffers;
use crate::check::{Bug, Checker};
use crate::checkpoints::Checkpoints;
use crate::clog::Clog;
use crate::extras::SharedExtra;
use crate::lock_manager::LockManager;
use crate::lwlock::LwLocks;
use crate::proc_array::{ProcArray, Xid};
use crate::process::Proc;
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shmem::Setup;
use crate::sinval::Invalidations;
use crate::snapshot::{self, Scanner, SnapshotAlgorithm};
use crate::spinlock;
use crate::ssi::Ssi;
use crate::tables::TableLayout;
use crate::wal::Wal;
use crate::workload::Workload;
use crate::xids::{Xids, first_xid_of_run};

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
    /// Locks need a closer look: some are waived or plugged in, a timeline is being recorded, or
    /// their holders are being followed.
    pub is_watched: Cell<bool>,
    pub scanner: Scanner,
    pub lwlocks: LwLocks,
    pub procs: Vec<Proc>,
    pub proc_array: ProcArray,
    pub snapshots: Box<dyn SnapshotAlgorithm>,
    pub lock_manager: LockManager,
    pub invalidations: Invalidations,
    pub buffers: Buffers,
    pub ssi: Ssi,
    pub xids: Xids,
    pub first_xid: Xid,
    pub clog: Clog,
    pub wal: Wal,
    pub checkpoints: Checkpoints,
    pub aging: Aging,
    pub extras: Vec<SharedExtra>,
    /// Pages added to any table so far.
    pub new_pages: Cell<u64>,
    pub checker: Option<Checker>,
    pub bug: Option<Bug>,
    pub tables: Vec<TableLayout>,
    pub workload: Workload,
}

impl Server {
    pub fn new(
        setup: &Setup,
        workload: Workload,
        checker: Option<Checker>,
        bug: Option<Bug>,
    ) -> Server {
        let lwlocks = LwLocks::new(setup);
        let procs = Proc::allocate_all(setup);
        let tables = TableLayout::of_all(&workload.tables, setup.settings);
        // The heads of both groups are fields of one small struct.
        let group_heads = setup.allocate(8);
        Server {
            spin_read_first: spinlock::reads_first(setup),
            is_watched: Cell::new(
                !setup.settings.waived.is_empty() || lwlocks.has_plugin() || checker.is_some(),
            ),
            scanner: Scanner::new(setup.settings),
            proc_array: ProcArray::new(setup, &lwlocks, &procs, group_heads),
            snapshots: snapshot::algorithm(setup),
            lock_manager: LockManager::new(setup, &lwlocks, &procs),
            invalidations: Invalidations::new(setup, &lwlocks),
            buffers: Buffers::new(setup, &lwlocks),
            ssi: Ssi::new(setup, &lwlocks),
            xids: Xids::new(setup, &lwlocks),
            first_xid: first_xid_of_run(setup),
            clog: Clog::new(setup, &lwlocks, &procs, group_heads),
            wal: Wal::new(setup, &lwlocks),
            checkpoints: Checkpoints::new(setup),
            aging: Aging::new(setup, &workload, &tables),
            extras: workload
                .extras
                .iter()
                .map(|extra| SharedExtra::new(setup, &lwlocks, extra))
                .collect(),
            new_pages: Cell::new(0),
            checker,
            bug,
            tables,
            workload,
            lwlocks,
            procs,
        }
    }
}
