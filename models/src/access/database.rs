//! The mechanisms that reading and writing rows calls on.

use std::rc::Rc;

use super::options::AccessOptions;
use crate::base::ids::{PageId, Xid};
use crate::locks::lock_manager::LockManager;
use crate::locks::sinval::Invalidations;
use crate::locks::ssi::Ssi;
use crate::storage::aging::Aging;
use crate::storage::buffers::Buffers;
use crate::storage::checkpoints::Checkpoints;
use crate::storage::growth::Growth;
use crate::storage::tables::TableLayout;
use crate::wal::Wal;
use crate::workload::Workload;
use crate::xact::clog::Clog;
use crate::xact::multixact::Multixacts;
use crate::xact::proc_array::ProcArray;
use crate::xact::searching::Searches;
use crate::xact::snapshot::SnapshotAlgorithm;
use crate::xact::subtrans::Subtrans;
use crate::xact::xids::Xids;

pub(crate) struct Database {
    pub options: AccessOptions,
    pub wal: Rc<Wal>,
    pub proc_array: Rc<ProcArray>,
    pub clog: Rc<Clog>,
    pub subtrans: Rc<Subtrans>,
    pub xids: Xids,
    pub multixacts: Multixacts,
    pub snapshots: Rc<dyn SnapshotAlgorithm>,
    pub searches: Searches,
    pub lock_manager: LockManager,
    pub invalidations: Invalidations,
    pub ssi: Ssi,
    pub buffers: Rc<Buffers>,
    pub checkpoints: Rc<Checkpoints>,
    pub aging: Aging,
    pub tables: Vec<TableLayout>,
    pub workload: Workload,
    pub first_xid: Xid,
    /// The long transaction's subxids.
    pub batch_subxids: u64,
    /// Under `wal_level = logical`, a standby learns of a subxid at once if it has yet to hear of its parent.
    pub is_logical: bool,
    /// By table.
    pub growth: Vec<Growth>,
}

impl Database {
    /// Whether changes to a page go into the WAL.
    pub fn is_logged(&self, page: PageId) -> bool {
        let following = self.tables.partition_point(|table| table.relation <= page.relation);
        self.tables[..following].last().is_none_or(|table| table.is_logged)
    }
}
