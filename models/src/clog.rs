//! The commit log: two bits for each xid, and the group update that sets them for many at once.

use std::cell::{Cell, RefCell};

use pgcurve_sim::{Region, Word};

use crate::check::Bug;
use crate::group::{Group, Role};
use crate::lwlock::{LwLocks, MainLock, Mode::Exclusive};
use crate::plugin::{self, Algorithm, ClogAlgorithm};
use crate::proc_array::Xid;
use crate::process::{Proc, Process};
use crate::settings::{Setting, SettingKind::Whole, settings};
use crate::shmem::Setup;
use crate::slru::{Slru, SlruKind, buffers_for};
use crate::wal::Lsn;
use crate::xids::PageError;

settings! {
    CLOG_BUFFERS = Setting::new(
        "clog_buffers",
        Whole(0, 131_072),
        "0",
        "Buffers for CLOG. 0 is one for every 512 shared buffers, up to `slru_buffers_max`.",
    );
    TRANSACTION_BUFFERS = Setting::new(
        "transaction_buffers",
        Whole(0, 131_072),
        "0",
        "PostgreSQL 17's name for `clog_buffers`, which it yields to.",
    );
    GROUP_CLOG_UPDATE = Setting::switch(
        "group_clog_update",
        "When the CLOG lock is busy, one leader sets the status of a whole group.",
    );
    GROUP_CLOG_SUBXIDS = Setting::new(
        "group_clog_subxids",
        Whole(0, 64),
        "5",
        "The most subxids with which a transaction joins that group. The patches of 2016 took 63.",
    );
}

const NEW_PAGE_RECORD_BYTES: u64 = 30;

/// What CLOG says of an xid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Nothing has been recorded.
    InProgress,
    /// It has committed.
    Committed,
    /// It has rolled back.
    Aborted,
    /// Its parent is committing.
    SubCommitted,
}

impl Status {
    fn from_bits(bits: u64) -> Status {
        [Status::InProgress, Status::Committed, Status::Aborted, Status::SubCommitted]
            [bits as usize]
    }
}

/// Changes to one page.
#[derive(Clone, Default)]
struct Request {
    entries: Vec<(Xid, u64)>,
    lsn: Lsn,
}

/// What a group member leaves in its PGPROC for the leader.
struct Posted {
    line: Word,
    request: RefCell<Request>,
}

pub(crate) struct Clog {
    slru: Slru,
    group: Option<Group>,
    group_subxids: usize,
    posted: Vec<Posted>,
    plugged: Option<Box<dyn ClogAlgorithm>>,
    /// A plug-in keeps no LSNs, so its hints wait for the latest asynchronous commit.
    latest_lsn: Cell<Lsn>,
}

impl Clog {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &[Proc], group_heads: Region) -> Clog {
        let settings = setup.settings;
        let size =
            if settings.whole(&CLOG_BUFFERS) > 0 { &CLOG_BUFFERS } else { &TRANSACTION_BUFFERS };
        let kind = SlruKind {
            name: "CLogControlLock",
            lock: MainLock::ClogControl,
            entries_per_page: setup.size(32_768, 8),
            entries_per_line: 256,
            entry_bits: 2,
            buffers: buffers_for(setup, size),
            aged_value: Status::Committed as u64,
            durable: true,
        };
        let posted = |proc: &Proc| Posted {
            line: setup.computer.word(proc.place.at(488), "PGPROC.clogGroupMemberPage"),
            request: RefCell::default(),
        };
        Clog {
            slru: Slru::new(setup, lwlocks, kind),
            group: settings.on(&GROUP_CLOG_UPDATE).then(|| {
                Group::new(
                    setup,
                    procs,
                    group_heads.at(4),
                    480,
                    "clogGroupFirst",
                    "IPC:XactGroupUpdate",
                )
            }),
            group_subxids: settings.whole(&GROUP_CLOG_SUBXIDS) as usize,
            posted: procs.iter().map(posted).collect(),
            plugged: plugin::chosen(setup, |algorithm| match algorithm {
                Algorithm::Clog(build) => Some(build(setup)),
                _ => None,
            }),
            latest_lsn: Cell::new(0),
        }
    }

    pub fn has_page_for(&self, xid: Xid) -> bool {
        self.plugged.is_some() || self.slru.has_page_for(xid)
    }

    /// `ExtendCLOG`. The caller holds XidGenLock.
    pub async fn extend(&self, me: &Process, xid: Xid) -> Result<(), PageError> {
        if !self.slru.starts_page(xid) || self.plugged.is_some() {
            return Ok(());
        }
        if me.server.checker.as_ref().is_some_and(|checker| checker.injects_error()) {
            return Err(PageError);
        }
        self.slru.extend(me, xid).await;
        Box::pin(me.server.wal.insert(me, NEW_PAGE_RECORD_BYTES)).await;
        Ok(())
    }

    /// `TransactionIdGetStatus`. The LSN is what must be flushed before a commit is hinted.
    pub async fn status(&self, me: &Process, xid: Xid) -> (Status, Lsn) {
        if let Some(plugged) = &self.plugged {
            return (plugged.status(me, xid).await, self.latest_lsn.get());
        }
        let seen = |bits: u64| me.observe(|check| check.status_read(xid, Status::from_bits(bits)));
        let (bits, lsn) = self.slru.read(me, xid, seen).await;
        (Status::from_bits(bits), lsn)
    }

    /// `TransactionIdSetTreeStatus`. `lsn` is that of an asynchronous commit, or else 0.
    pub async fn set_tree(
        &self,
        me: &Process,
        xid: Xid,
        subxids: &[Xid],
        status: Status,
        lsn: Lsn,
    ) {
        if let Some(plugged) = &self.plugged {
            self.latest_lsn.set(self.latest_lsn.get().max(lsn));
            plugged.set(me, &[&[xid], subxids].concat(), status).await;
            return me.observe(|check| check.tree_status_set(xid, subxids, status));
        }
        let same_page = |a: &Xid, b: &Xid| self.slru.page_of(*a) == self.slru.page_of(*b);
        let (near, far) =
            subxids.split_at(subxids.partition_point(|subxid| same_page(subxid, &xid)));
        let request = |xids: &[Xid], status: Status| Request {
            entries: xids.iter().map(|&xid| (xid, status as u64)).collect(),
            lsn,
        };
        // The parent's page decides, so subxids on other pages first defer to it.
        for page in far.chunk_by(same_page).filter(|_| status == Status::Committed) {
            self.set_alone(me, &request(page, Status::SubCommitted)).await;
        }
        let own_page = request(&[&[xid], near].concat(), status);
        match &self.group {
            Some(group) if far.is_empty() && self.may_join(me, xid, subxids) => {
                self.set_in_group(me, group, own_page).await;
            }
            _ => self.set_alone(me, &own_page).await,
        }
        for page in far.chunk_by(same_page) {
            self.set_alone(me, &request(page, status)).await;
        }
        me.observe(|check| check.tree_status_set(xid, subxids, status));
    }

    /// A leader takes a member's xids from its PGPROC, so the request must be just those.
    fn may_join(&self, me: &Process, xid: Xid, subxids: &[Xid]) -> bool {
        let entry = me.server.proc_array.entry(me);
        let as_advertised =
            me.computer().peek(entry.xid) == xid && *entry.subxids.borrow() == subxids;
        subxids.len() <= self.group_subxids && (as_advertised || me.has(Bug::ClogGroupTrustsPgproc))
    }

    async fn set_alone(&self, me: &Process, request: &Request) {
        let lock = self.slru.lock_of(request.entries[0].0);
        lock.acquire(me, Exclusive).await;
        self.slru.begin_hold(me);
        self.apply(me, request).await;
        lock.release(me, Exclusive).await;
    }

    async fn apply(&self, me: &Process, Request { entries, lsn }: &Request) {
        self.slru.write(me, entries[0].0, entries, *lsn).await;
        for &(xid, bits) in entries {
            me.observe(|check| check.status_set(xid, Status::from_bits(bits)));
        }
    }

    /// `TransactionGroupUpdateXidStatus`, after one attempt at the lock.
    async fn set_in_group(&self, me: &Process, group: &Group, request: Request) {
        let xid = request.entries[0].0;
        let lock = self.slru.lock_of(xid);
        if lock.try_acquire(me).await {
            self.slru.begin_hold(me);
            self.apply(me, &request).await;
            return lock.release(me, Exclusive).await;
        }
        let (own, page) = (&self.posted[me.number], self.slru.page_of(xid));
        own.request.replace(request.clone());
        me.store(own.line, page).await;
        match group.join(me, async |top| me.load(self.posted[top].line).await == page).await {
            Role::Served => {}
            Role::Outsider => self.set_alone(me, &request).await,
            Role::Leader => self.lead(me, group, xid).await,
        }
    }

    async fn lead(&self, me: &Process, group: &Group, xid: Xid) {
        let held = Cell::new(self.slru.lock_of(xid));
        held.get().acquire(me, Exclusive).await;
        self.slru.begin_hold(me);
        let serve = async |member: usize| {
            let request = self.request_of(me, member).await;
            // A race can put two pages in one group, and so two banks.
            let needed = self.slru.lock_of(request.entries[0].0);
            if !std::ptr::eq(needed, held.get()) {
                held.replace(needed).release(me, Exclusive).await;
                needed.acquire(me, Exclusive).await;
            }
            self.apply(me, &request).await;
        };
        let served = group.serve(me, serve).await;
        held.get().release(me, Exclusive).await;
        group.wake(me, &served).await;
    }

    async fn request_of(&self, me: &Process, member: usize) -> Request {
        let (posted, entry) = (&self.posted[member], &me.server.proc_array.entries[member]);
        me.load(posted.line).await;
        me.load(entry.subxid_state).await;
        let Request { entries, lsn } = &*posted.request.borrow();
        let (xid, bits) = entries[0];
        let subxids = entry.subxids.borrow();
        let xids = [xid].into_iter().chain(subxids.iter().copied().filter(|&subxid| subxid != xid));
        Request { entries: xids.map(|xid| (xid, bits)).collect(), lsn: *lsn }
    }
}
