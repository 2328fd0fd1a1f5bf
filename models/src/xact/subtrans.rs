//! pg_subtrans, which leads from a subxid to its parent, and pg_csnlog, which takes its place.

use std::ops::Range;

use super::slru::{SLRU_BANKS, Slru, SlruKind, buffers_for};
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{NO_XID, Xid};
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Need, Remedy};
use crate::base::settings::SettingKind::Pages;
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::LwLocks;
use crate::workload::past::LongTransaction;

settings! {
    SUBTRANSACTION_BUFFERS = Setting::new(
        "subtransaction_buffers",
        Pages(131_072),
        "32",
        "Buffers for pg_subtrans. 0 follows `shared_buffers`, as CLOG does.",
    );
    CSN_SNAPSHOTS = Setting::switch(
        "csn_snapshots",
        "A snapshot is a commit sequence number, and a log that replaces pg_subtrans has that of each xid. \
         A reconstruction of patches that were never committed.",
    );
    CSN_LOG_BUFFERS = Setting::new("csn_log_buffers", Pages(131_072), "128", "Buffers for that log.");
}

static LOCK: LockInfo = LockInfo::new("SubtransControlLock", "SubtransSLRU")
    .guarding("the pg_subtrans lock")
    .in_main_array(12);
static CSN_LOCK: LockInfo =
    LockInfo::new("CSNLogControlLock", "CSNLogSLRU").guarding("the lock of the CSN log");
static CSN_IO_LOCK: LockInfo = LockInfo::new("csnlog_io", "CSNLogBuffer");
static IO_LOCK: LockInfo = LockInfo::new("subtrans_io", "SubtransBuffer");

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Xids and CLOG", SETTINGS)
    .history(&[("2024-02-28", &SUBTRANSACTION_BUFFERS, "0")])
    .locks(&[&LOCK, &IO_LOCK, &CSN_LOCK, &CSN_IO_LOCK])
    .needs(&[(Need::Value(&CSN_SNAPSHOTS, "on"), &[&CSN_LOG_BUFFERS])])
    .overridden(&[(&SUBTRANSACTION_BUFFERS, &CSN_SNAPSHOTS)])
    .remedies(&[Remedy::new(
        "raise subtransaction_buffers",
        &[Change::Set(&SUBTRANSACTION_BUFFERS, "4096")],
    )
    .given(&[Condition::Is(&SLRU_BANKS, "on")])
    .on_locks(&[&LOCK])]);

/// What is known of an xid. pg_subtrans has only the first two.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Unset,
    Parent(Xid),
    /// It is taking its commit sequence number.
    Committing,
    Ended(u64),
}

/// The values from here up are no parents.
const COMMITTING: u64 = 1 << 62;

pub(crate) struct Subtrans {
    is_csn_log: bool,
    pub slru: Slru,
    /// The long transaction's subxids, which follow its own xid.
    aged_children: Range<Xid>,
}

impl Subtrans {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Subtrans {
        let kind = SlruKind {
            lock: &LOCK,
            io_lock: &IO_LOCK,
            entries_per_page: setup.size(2048, 8),
            entries_per_line: 16,
            entry_bits: 64,
            buffers: buffers_for(setup, &SUBTRANSACTION_BUFFERS),
            aged_value: NO_XID,
            durable: false,
        };
        let is_csn_log = setup.settings.on(&CSN_SNAPSHOTS) && !setup.is_standby;
        let kind = match is_csn_log {
            false => kind,
            true => SlruKind {
                lock: &CSN_LOCK,
                io_lock: &CSN_IO_LOCK,
                entries_per_page: setup.size(1024, 8),
                entries_per_line: 8,
                buffers: buffers_for(setup, &CSN_LOG_BUFFERS),
                ..kind
            },
        };
        let children = |long: LongTransaction| {
            let first = setup.first_xid() - long.age + 1;
            first..first + long.subxids
        };
        let aged_children = setup.long_transaction.map(children).unwrap_or_default();
        Subtrans { is_csn_log, slru: Slru::new(setup, lwlocks, kind), aged_children }
    }

    /// `ExtendSUBTRANS`. The caller holds XidGenLock.
    pub fn extend(&self, me: &Process, xid: Xid) -> impl Future<Output = ()> {
        self.slru.extend(me, xid)
    }

    /// `SubTransSetParent`.
    pub async fn set_parent(&self, me: &Process, xid: Xid, parent: Xid) {
        if self.is_csn_log {
            return self.slru.write_shared(me, &[xid], parent).await;
        }
        self.slru.lock_of(xid).acquire(me, Exclusive).await;
        self.slru.begin_hold(me);
        self.slru.write(me, xid, &[(xid, parent)], 0).await;
        self.slru.lock_of(xid).release(me, Exclusive).await;
    }

    /// `SubTransGetTopmostTransaction`. It need not look below `oldest_needed`.
    pub async fn top_parent(&self, me: &Process, mut xid: Xid, oldest_needed: Xid) -> Xid {
        while xid >= oldest_needed {
            let Entry::Parent(parent) = self.entry(me, xid).await else { break };
            xid = parent;
        }
        xid
    }

    pub async fn entry(&self, me: &Process, xid: Xid) -> Entry {
        match self.slru.read(me, xid, |_| ()).await.0 {
            NO_XID if self.aged_children.contains(&xid) => {
                Entry::Parent(self.aged_children.start - 1)
            }
            NO_XID => Entry::Unset,
            parent @ ..COMMITTING => Entry::Parent(parent),
            COMMITTING => Entry::Committing,
            ended => Entry::Ended(ended - COMMITTING),
        }
    }

    /// `CSNLogSetCommitSeqNo`. The first xid is the parent of the others, and so comes last.
    pub async fn set_entries(&self, me: &Process, xids: &[Xid], entry: Entry) {
        let value = match entry {
            Entry::Unset => NO_XID,
            Entry::Parent(parent) => parent,
            Entry::Committing => COMMITTING,
            Entry::Ended(csn) => COMMITTING + csn,
        };
        for page in xids.chunk_by(|a, b| self.slru.page_of(*a) == self.slru.page_of(*b)).rev() {
            self.slru.write_shared(me, page, value).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::process::rig::Rig;
    use crate::process::shmem::AGED_XIDS;

    #[test]
    fn entries_outlive_their_buffers_and_waits_for_pages_are_not_taken_for_clog_s() {
        let rig = Rig::new(4, &[(&SUBTRANSACTION_BUFFERS, "4"), (&AGED_XIDS, "100000")]);
        let lwlocks = LwLocks::new(&rig.setup(), None);
        let (subtrans, procs) = (Rc::new(Subtrans::new(&rig.setup(), &lwlocks)), rig.procs());
        let computer = rig.run(procs, async move |me| {
            let on_many_pages = || (1..20).map(|page| page * 2048 + me.number as u64);
            for xid in on_many_pages() {
                subtrans.set_parent(me, xid, xid - 100).await;
            }
            for xid in on_many_pages() {
                assert_eq!(subtrans.top_parent(me, xid, xid).await, xid - 100);
            }
        });
        let counts = lwlocks.take_counts();
        let page_io = counts.iter().find(|(name, _)| *name == IO_LOCK.name).unwrap().1;
        // Each of the 19 pages is read, written out, and all but a few are read again.
        assert!(page_io.exacq >= 3 * 19 - 8, "{page_io:?}");
        let waits: Vec<String> =
            computer.time_spent("process").into_iter().map(|part| part.0).collect();
        assert!(waits.contains(&"LWLock:SubtransBuffer".to_owned()));
        assert!(!waits.contains(&"LWLock:XactBuffer".to_owned()));
    }
}
