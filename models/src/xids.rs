//! `GetNewTransactionId`, and pg_subtrans, which leads from a subxid to its parent.

use crate::check::Bug;
use crate::lwlock::Mode::{Exclusive, Shared};
use crate::lwlock::{LwLock, LwLocks, MainLock};
use crate::proc_array::{FIRST_XID, NO_XID, Xid};
use crate::process::Process;
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shmem::Setup;
use crate::slru::{Slru, SlruKind, buffers_for};

settings! {
    LAZY_XID = Setting::switch("lazy_xid", "A transaction gets its xid at its first write, not at its start.");
    AGED_XIDS = Setting::new(
        "aged_xids",
        Whole(0, 2_000_000_000),
        "20000000",
        "Xids used since the tables were last vacuumed, before the run. They decide how far back \
         CLOG is read. The default is the middle of a 30-minute run.",
    );
    SUBTRANSACTION_BUFFERS = Setting::new(
        "subtransaction_buffers",
        Whole(0, 131_072),
        "32",
        "Buffers for pg_subtrans. 0 follows `shared_buffers`, as CLOG does.",
    );
    MULTIXACT_HORIZON = Setting::switch(
        "multixact_horizon",
        "A transaction's first update reads the next multixact id under MultiXactGenLock.",
    );
}

/// A checked run reads back over only a few of its tiny pages.
pub(crate) fn first_xid_of_run(setup: &Setup) -> Xid {
    FIRST_XID + setup.size(setup.settings.whole(&AGED_XIDS), 200)
}

/// A new page could not be made. Only a checked run injects this error.
pub(crate) struct PageError;

pub(crate) struct Xids {
    lock: LwLock,
    multixact_lock: Option<LwLock>,
    parents: Slru,
}

impl Xids {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Xids {
        let main = |lock: MainLock, name: &'static str| lwlocks.main(setup.computer, lock, name);
        let kind = SlruKind {
            name: "SubtransControlLock",
            lock: MainLock::SubtransControl,
            entries_per_page: setup.size(2048, 8),
            entries_per_line: 16,
            entry_bits: 64,
            buffers: buffers_for(setup, &SUBTRANSACTION_BUFFERS),
            aged_value: NO_XID,
            durable: false,
        };
        Xids {
            lock: main(MainLock::XidGen, "XidGenLock"),
            multixact_lock: setup
                .settings
                .on(&MULTIXACT_HORIZON)
                .then(|| main(MainLock::MultiXactGen, "MultiXactGenLock")),
            parents: Slru::new(setup, lwlocks, kind),
        }
    }

    /// Assigns an xid, or with a `parent` a subxid, and advertises it before anyone can get a later one.
    pub async fn assign(&self, me: &Process, parent: Option<Xid>) -> Result<Xid, PageError> {
        let array = &me.server.proc_array;
        self.lock.acquire(me, Exclusive).await;
        let xid = me.load(array.next_xid).await;
        if me.has(Bug::XidBeforeClogPage) {
            me.store(array.next_xid, xid + 1).await;
        }
        if let Err(error) = me.server.clog.extend(me, xid).await {
            self.lock.release(me, Exclusive).await;
            return Err(error);
        }
        self.parents.extend(me, xid).await;
        me.store(array.next_xid, xid + 1).await;
        me.observe(|check| check.assigned(xid, parent));
        let advertise = async || match parent {
            None => _ = me.store(array.entry(me).xid, xid).await,
            Some(_) => array.advertise_subxid(me, xid).await,
        };
        if !me.has(Bug::XidAfterUnlock) {
            advertise().await;
        }
        self.lock.release(me, Exclusive).await;
        if me.has(Bug::XidAfterUnlock) {
            advertise().await;
        }
        if let Some(parent) = parent {
            self.parents.lock_of(xid).acquire(me, Exclusive).await;
            self.parents.begin_hold(me);
            self.parents.write(me, xid, &[(xid, parent)], 0).await;
            self.parents.lock_of(xid).release(me, Exclusive).await;
        }
        Ok(xid)
    }

    /// `ReadNewTransactionId`, which gave the oldest snapshots their xmax.
    pub async fn next_under_lock(&self, me: &Process) -> Xid {
        self.lock.acquire(me, Shared).await;
        let next = me.load(me.server.proc_array.next_xid).await;
        self.lock.release(me, Shared).await;
        next
    }

    /// `MultiXactIdSetOldestMember`.
    pub async fn note_first_update(&self, me: &Process) {
        if let Some(lock) = &self.multixact_lock {
            lock.acquire(me, Shared).await;
            lock.release(me, Shared).await;
        }
    }

    /// `SubTransGetTopmostTransaction`. It need not look below `oldest_needed`.
    pub async fn top_parent(&self, me: &Process, mut xid: Xid, oldest_needed: Xid) -> Xid {
        while xid >= oldest_needed {
            match self.parents.read(me, xid, |_| ()).await.0 {
                NO_XID => break,
                parent => xid = parent,
            }
        }
        xid
    }
}
