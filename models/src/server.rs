//! A server: one of each mechanism, each built on those that it calls.

pub(crate) mod registry;
mod timings;

use std::rc::Rc;

use crate::access::database::Database;
use crate::access::options::AccessOptions;
use crate::access::state::Accessor;
use crate::access::vacuum_options::{self, Autovacuum};
use crate::base::bugs::Bug;
use crate::base::mechanism::{Mechanism, Worker};
use crate::base::step::Step;
use crate::features::connections::Connections;
use crate::features::extras::{Placed, SharedExtra};
use crate::features::notify::{NOTIFY, Notifications};
use crate::features::replication::WAL_LEVEL;
use crate::features::statements::Statements;
use crate::features::sync_rep::{SyncRep, lock_taken_in_vain};
use crate::locks::lock_manager::LockManager;
use crate::locks::sinval::Invalidations;
use crate::locks::ssi::Ssi;
use crate::process::Process;
use crate::process::hooks::Hooks;
use crate::process::pgproc::Procs;
use crate::process::shmem::Setup;
use crate::storage::aging::Aging;
use crate::storage::buffers::{Buffers, Plugged};
use crate::storage::checkpoints::{CHECKPOINTER, Checkpoints, write_checkpoints};
use crate::storage::growth::Growth;
use crate::storage::tables::TableLayout;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::wal::{WAL_WRITER, Wal, write_in_background};
use crate::workload::{self, Extra, Transaction, Workload};
use crate::xact::clog::Clog;
use crate::xact::ending::Endings;
use crate::xact::known_xids::KnownXids;
use crate::xact::multixact::Multixacts;
use crate::xact::proc_array::ProcArray;
use crate::xact::searching::Searches;
use crate::xact::snapshot;
use crate::xact::snapshot::SnapshotAlgorithm;
use crate::xact::snapshot::scan::Scanner;
use crate::xact::subtrans::Subtrans;
use crate::xact::xids::Xids;
use crate::{access, features, locks, process, storage, sync, wal, xact};
use timings::Timings;

/// Those of the server itself, without its backends and clients.
pub(crate) fn mechanisms() -> Vec<&'static Mechanism> {
    let folders = [
        process::MECHANISMS,
        sync::MECHANISMS,
        wal::MECHANISMS,
        xact::MECHANISMS,
        locks::MECHANISMS,
        storage::MECHANISMS,
        access::MECHANISMS,
        features::MECHANISMS,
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
    /// Those that each statement uses.
    pub extras: Vec<SharedExtra>,
    pub hooks: Option<Rc<dyn Hooks>>,
    pub connections: Connections,
    pub timings: Timings,
    /// Each of these is there only if it has something to do.
    pub known_xids: Option<Rc<KnownXids>>,
    pub sync_rep: Option<SyncRep>,
    pub idle_sync_rep_lock: Option<LwLock>,
    pub notifications: Option<Notifications>,
    pub statements: Option<Statements>,
    autovacuum: Option<Autovacuum>,
}

impl Server {
    /// An address decides which node holds a line, so the order of these steps is part of every run.
    pub fn new(setup: &Setup, workload: Workload, bug: Option<Bug>) -> Server {
        let lwlocks = Rc::new(
            LwLocks::new(setup, registry::locks(setup)).with_attempt(registry::attempts(setup)),
        );
        let procs =
            Rc::new(Procs { spinlocks: registry::spinlocks(setup), ..Procs::new(setup, bug) });
        procs.is_watched.set(!setup.settings.waived.is_empty() || lwlocks.has_plugin());
        // The heads of both groups are fields of one small struct.
        let group_heads = setup.allocate(8);
        let array = Rc::new(ProcArray::new(setup, &lwlocks, &procs));
        let scanner = Rc::new(Scanner::new(setup.settings, array.clone()));
        let is_logical = setup.settings.is(&WAL_LEVEL, "logical");
        let reports = |it: &Transaction| reports_subxids(it, array.subxid_cache_size, is_logical);
        let has_overflowed =
            array.oldest_open.is_some() && workload.transactions.iter().any(reports);
        let known_xids = setup
            .is_standby
            .then(|| Rc::new(KnownXids::new(setup, scanner.clone(), has_overflowed)));
        let subtrans = Rc::new(Subtrans::new(setup, &lwlocks));
        let snapshots: Rc<dyn SnapshotAlgorithm> = match (&known_xids, registry::snapshots(setup)) {
            (Some(known), _) => known.clone(),
            (None, Some(plugged)) => plugged.into(),
            (None, None) => snapshot::built_in(setup, &lwlocks, scanner.clone(), &subtrans),
        };
        let endings = Endings::new(setup, &procs, array.clone(), snapshots.clone(), group_heads);
        let locks_tables =
            workload.has_step(|step| matches!(step, workload::Step::LockTable { .. }));
        let lock_manager = LockManager::new(setup, &lwlocks, &procs, locks_tables);
        let invalidations = Invalidations::new(setup, &lwlocks);
        let tables = TableLayout::of_all(&workload.tables, setup.settings);
        let aging = Aging::new(setup, &workload, &tables);
        let plugged = Plugged { pins: registry::pins(setup), victims: registry::victims(setup) };
        let buffers =
            Rc::new(Buffers::new(setup, lwlocks.clone(), array.clone(), &aging.pool, plugged));
        let ssi = Ssi::new(setup, &lwlocks, array.clone(), snapshots.clone());
        let (clog_buffers, plugged_clog) = (Clog::allocate(setup, &lwlocks), registry::clog(setup));
        let mut wal =
            Wal::new(setup, &lwlocks, array.entries.iter().map(|entry| entry.xid).collect());
        wal.reservation = registry::reservation(setup).or(wal.reservation);
        let wal = Rc::new(wal);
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
        let (extras, placed): (Vec<SharedExtra>, _) =
            workload.extras.iter().map(extra).partition(|it| it.site.is_none());
        let hooks = Placed::hooks(placed);
        let growth = |place: usize| {
            Growth::new(
                setup,
                place,
                &workload.tables[place],
                &tables[place],
                aging.held_versions[place],
            )
        };
        let connections = Connections::new(setup, &lwlocks, array.clone());
        let notifies =
            setup.settings.on(&NOTIFY) && workload.has_step(|step| *step == workload::Step::Notify);
        let statement_count =
            workload.transactions.iter().map(|it| it.statements.len() as u64).sum();
        let deletes = workload.deletes();
        let database = Database {
            options: AccessOptions::new(setup),
            growth: (0..tables.len()).map(growth).collect(),
            xids: Xids::new(array.clone(), clog.clone(), subtrans.clone()),
            multixacts: Multixacts::new(setup, &lwlocks, &wal, workload.locks_rows()),
            searches: Searches::new(
                array.clone(),
                clog.clone(),
                subtrans.clone(),
                snapshots.clone(),
            ),
            checkpoints: Rc::new(Checkpoints::new(setup, wal.clone())),
            aging,
            first_xid: setup.first_xid(),
            batch_subxids: setup.long_transaction.map_or(0, |long| long.subxids),
            is_logical,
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
        Server {
            timings: Timings::new(&database.workload),
            sync_rep: SyncRep::new(setup, &lwlocks, &procs),
            idle_sync_rep_lock: lock_taken_in_vain(setup.settings, &lwlocks),
            notifications: notifies.then(|| Notifications::new(setup, &lwlocks)),
            statements: Statements::new(setup, &lwlocks, statement_count),
            autovacuum: Autovacuum::new(setup.settings).filter(|_| deletes),
            procs,
            lwlocks,
            scanner,
            endings,
            database,
            extras,
            hooks,
            connections,
            known_xids,
        }
    }

    /// The background processes that have something to do, apart from those of replication.
    pub fn workers(self: &Rc<Server>) -> Vec<(&'static Worker, Life)> {
        if !self.database.aging.writes || self.database.options.is_standby {
            return Vec::new();
        }
        let (wal, checkpoints) = (self.database.wal.clone(), self.database.checkpoints.clone());
        let mut workers: Vec<(&'static Worker, Life)> = vec![
            (&WAL_WRITER, Box::new(|me| Box::pin(write_in_background(me, wal)))),
            (&CHECKPOINTER, Box::new(|me| Box::pin(write_checkpoints(me, checkpoints)))),
        ];
        if let Some(autovacuum) = self.autovacuum {
            let server = self.clone();
            let life = async move |me: Process| {
                Accessor::new(&me, &server.database).vacuum_forever(autovacuum).await
            };
            workers.push((
                &vacuum_options::WORKER,
                Box::new(|me| Box::pin(async move { life(me).await })),
            ));
        }
        workers
    }
}

/// Whether such a transaction tells a standby of its subxids, which overflows the snapshots there.
fn reports_subxids(transaction: &Transaction, cache_size: u64, is_logical: bool) -> bool {
    let (mut subxids, mut first_write_is_in_savepoint) = (0.0, None);
    transaction.for_each_step(|step, times| {
        subxids += if step.is_savepoint() { times } else { 0.0 };
        if step.writes() {
            first_write_is_in_savepoint.get_or_insert(subxids > 0.0);
        }
    });
    first_write_is_in_savepoint
        .is_some_and(|is_so| is_so && is_logical || subxids >= cache_size as f64)
}
