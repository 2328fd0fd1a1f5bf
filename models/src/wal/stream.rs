//! What the records say, kept only while a standby has yet to replay them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use pgcurve_sim::{Socket, Word};

use super::Wal;
use crate::base::ids::{Lsn, NO_XID, PageId, Status, Xid};
use crate::process::Process;
use crate::process::shmem::Setup;

/// The message that tells the WAL sender of newly flushed WAL.
pub(crate) const FLUSHED: u32 = 0;

#[derive(Default)]
pub(crate) enum Redo {
    /// No reader would notice it.
    #[default]
    Other,
    Page(PageId),
    /// `xid` replaces the version that has so many updates behind it.
    Update {
        table: usize,
        row: u64,
        xid: Xid,
        updates: u64,
    },
    Prune {
        page: PageId,
        horizon: Xid,
    },
    /// These subxids belong to the xid, and need not be listed any more.
    Assignment(Xid, Vec<Xid>),
    /// An xid, and then its subxids.
    End(Vec<Xid>, Status),
}

pub(crate) struct Record {
    /// The highest that its writer had.
    pub xid: Xid,
    pub bytes: u64,
    pub redo: Redo,
}

pub(crate) struct Stream {
    /// By their ends.
    records: RefCell<BTreeMap<Lsn, Record>>,
    /// What each process is about to insert.
    announced: Vec<Cell<(Xid, Redo)>>,
    sender: Socket,
    pub sender_is_woken: Word,
}

impl Stream {
    /// `sender` is the WAL sender's inbox.
    pub fn new(setup: &Setup, sender: Socket) -> Stream {
        Stream {
            records: RefCell::default(),
            announced: (0..setup.roster.len()).map(|_| Cell::new((NO_XID, Redo::Other))).collect(),
            sender,
            sender_is_woken: setup.computer.padded_word("walsender's latch"),
        }
    }

    pub(super) fn append(&self, me: &Process, end: Lsn, bytes: u64) {
        let (xid, redo) = self.announced[me.number].take();
        self.records.borrow_mut().insert(end, Record { xid, bytes, redo });
    }

    /// The next record, if it ends by `lsn`.
    pub fn take_up_to(&self, lsn: Lsn) -> Option<(Lsn, Record)> {
        let mut records = self.records.borrow_mut();
        records.first_entry().filter(|first| *first.key() <= lsn).map(|first| first.remove_entry())
    }

    pub(super) async fn wake_sender(&self, me: &Process) {
        if me.load(self.sender_is_woken).await == 0 && me.swap(self.sender_is_woken, 1).await == 0 {
            me.send(self.sender, FLUSHED).await;
        }
    }
}

impl Wal {
    /// Says what the process's next record does. That is worked out only if there is a standby.
    #[inline]
    pub fn announce(&self, me: &Process, xid: Xid, redo: impl FnOnce() -> Redo) {
        if let Some(stream) = self.stream.get() {
            stream.announced[me.number].set((xid, redo()));
        }
    }

    pub fn is_streamed(&self) -> bool {
        self.stream.get().is_some()
    }
}
