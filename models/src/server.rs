//! A server: one of each mechanism, each built on those that it calls.

pub(crate) mod registry;

use std::cell::Cell;
use std::rc::Rc;

use crate::access::database::Database;
use crate::access::options::AccessOptions;
use crate::base::bugs::Bug;
use crate::base::mechanism::{Mechanism, Worker};
use crate::base::step::Step;
use crate::features::extras::SharedExtra;
use crate::locks::lock_manager::LockManager;
use crate::locks::sinval::Invalidations;
use crate::locks::ssi::Ssi;
use crate::process::Process;
use crate::process::pgproc::Procs;
use crate::process::shmem::Setup;
use crate::storage::aging::Aging;
use crate::storage::buffers::Buffers;
use crate::storage::checkpoints::{CHECKPOINTER, Checkpoints, write_checkpoints};
use crate::storage::tables::TableLayout;
use crate::sync::lwlock::LwLocks;
use crate::wal::{WAL_WRITER, Wal, write_in_background};
use crate::workload::{Extra, Workload};
use crate::xact::clog::Clog;
use crate::xact::ending::Endings;
use crate::xact::multixact::Multixacts;
use crate::xact::proc_array::ProcArray;
use crate::xact::searching::Searches;
use crate::xact::snapshot;
use crate::xact::snapshot::scan::Scanner;
use crate::xact::subtrans::Subtrans;
use crate::xact::xids::Xids;
use crate::{access, locks, process, storage, sync, wal, xact};

/// Those of the server itself, without its backends and clients.
pub(crate) fn mechanisms() -> Vec<&'static Mechanism> {
    let folders = [
        process::MECHANISMS,
        sync::MECHANISMS,
        &[&wal::MECHANISM],
        xact::MECHANISMS,
        locks::MECHANISMS,
        storage::MECHANISMS,
        access::MECHANISMS,
    ];
    folders.concat()
}

/// The life of a background process.
pub(crate) type Life = Box<dyn FnOnce(Process) -> Step<'static>>;

pub(crate) struct Server {
    pub procs: Rc<Procs>,
    pub lwlocks: Rc<LwLocks>,
    pub scanner: Rc<Scanner>,
    pub endings: Endings,
    pub database: Database,
    pub extras: Vec<SharedExtra>,
}

impl Server {
    /// An address decides which node holds a line, so the order of these steps is part of every run.
    pub fn new(setup: &Setup, workload: Workload, bug: Option<Bug>) -> Server {
        let lwlocks = Rc::new(LwLocks::new(setup, registry::locks(setup)));
        let procs = Rc::new(Procs::new(setup, bug));
        procs.is_watched.set(!setup.settings.waived.is_empty() || lwlocks.has_plugin());
        // The heads of both groups are fields of one small struct.
        let group_heads = setup.allocate(8);
        let array = Rc::new(ProcArray::new(setup, &lwlocks, &procs));
        let scanner = Rc::new(Scanner::new(setup.settings, array.clone()));
        let snapshots = registry::snapshots(setup)
            .map_or_else(|| snapshot::built_in(setup, scanner.clone()), Rc::from);
        let endings = Endings::new(setup, &procs, array.clone(), snapshots.clone(), group_heads);
        let lock_manager = LockManager::new(setup, &lwlocks, &procs);
        let invalidations = Invalidations::new(setup, &lwlocks);
        let buffers = Rc::new(Buffers::new(setup, lwlocks.clone(), array.clone()));
        let ssi = Ssi::new(setup, &lwlocks, array.clone(), snapshots.clone());
        let subtrans = Rc::new(Subtrans::new(setup, &lwlocks));
        let (clog_buffers, plugged_clog) = (Clog::allocate(setup, &lwlocks), registry::clog(setup));
        let wal = Rc::new(Wal::new(setup, &lwlocks));
        let clog = Rc::new(Clog::new(
            setup,
            &procs,
            clog_buffers,
            wal.clone(),
            array.clone(),
            group_heads.at(4),
            plugged_clog,
        ));
        let extra = |extra: &Extra| SharedExtra::new(setup, &lwlocks, &buffers, extra);
        let extras = workload.extras.iter().map(extra).collect();
        let tables = TableLayout::of_all(&workload.tables, setup.settings);
        let database = Database {
            options: AccessOptions::new(setup.settings),
            xids: Xids::new(array.clone(), clog.clone(), subtrans.clone()),
            multixacts: Multixacts::new(setup, &lwlocks),
            searches: Searches::new(
                setup,
                array.clone(),
                clog.clone(),
                subtrans.clone(),
                snapshots.clone(),
            ),
            checkpoints: Rc::new(Checkpoints::new(setup, wal.clone())),
            aging: Aging::new(setup, &workload, &tables),
            first_xid: setup.first_xid(),
            new_pages: Cell::new(0),
            proc_array: array,
            wal,
            clog,
            subtrans,
            snapshots,
            lock_manager,
            invalidations,
            ssi,
            buffers,
            tables,
            workload,
        };
        Server { procs, lwlocks, scanner, endings, database, extras }
    }

    /// The background processes that have something to do.
    pub fn workers(&self) -> Vec<(&'static Worker, Life)> {
        if !self.database.aging.writes {
            return Vec::new();
        }
        let (wal, checkpoints) = (self.database.wal.clone(), self.database.checkpoints.clone());
        vec![
            (&WAL_WRITER, Box::new(|me| Box::pin(write_in_background(me, wal)))),
            (&CHECKPOINTER, Box::new(|me| Box::pin(write_checkpoints(me, checkpoints)))),
        ]
    }
}
