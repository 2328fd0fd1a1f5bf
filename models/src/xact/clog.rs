//! The commit log: two bits for each xid, and the group update that sets them for many at once.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pgcurve_sim::{Region, Word};

use super::proc_array::ProcArray;
use super::slru::{SLRU_BANKS, Slru, SlruKind, buffers_for};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{Lsn, Status, Xid};
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Need, Remedy};
use crate::base::settings::SettingKind::{Pages, Whole};
use crate::base::settings::{Setting, settings};
use crate::base::step::Step;
use crate::process::Process;
use crate::process::pgproc::{Field, Proc, Procs};
use crate::process::shmem::Setup;
use crate::sync::group::{Group, Role};
use crate::sync::lwlock::LwLocks;
use crate::wal::Wal;

settings! {
    CLOG_BUFFERS = Setting::new(
        "clog_buffers",
        Pages(131_072),
        "0",
        "Buffers for CLOG. 0 is one for every 512 shared buffers, up to `slru_buffers_max`.",
    );
    TRANSACTION_BUFFERS = Setting::new(
        "transaction_buffers",
        Pages(131_072),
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

static LOCK: LockInfo = LockInfo::new("CLogControlLock", "XactSLRU")
    .guarding("the CLOG lock")
    .in_main_array(11)
    .grouped("IPC:XactGroupUpdate");
static IO_LOCK: LockInfo = LockInfo::new("slru_io", "XactBuffer");

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Xids and CLOG", SETTINGS)
    .needs(&[(Need::Writes, SETTINGS)])
    .history(&[("2017-09-01", &GROUP_CLOG_UPDATE, "on")])
    .locks(&[&LOCK, &IO_LOCK])
    .remedies(&[Remedy::new(
        "raise transaction_buffers",
        &[Change::Set(&TRANSACTION_BUFFERS, "4096")],
    )
    .given(&[Condition::Is(&SLRU_BANKS, "on")])
    .on_locks(&[&LOCK])]);

const NEW_PAGE_RECORD_BYTES: u64 = 30;

/// A commit log. Every xid below [`Setup::first_xid`] has committed.
pub trait ClogAlgorithm {
    /// Ends a transaction's xid and then its subxids. Call [`Process::declare_status_set`] for each.
    fn set<'a>(&'a self, me: &'a Process, xids: &'a [Xid], status: Status) -> Step<'a>;

    /// Looks an xid up. Call [`Process::declare_status_read`].
    fn status<'a>(&'a self, me: &'a Process, xid: Xid) -> Step<'a, Status>;
}

/// A new page could not be made. Only a checked run injects this error.
pub(crate) struct PageError;

/// For the checker.
pub(crate) enum StatusEvent {
    Set(Xid, Status),
    Read(Xid, Status),
    /// The backend goes on, having ended an xid and these subxids.
    TreeSet(Xid, Vec<Xid>, Status),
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
    wal: Rc<Wal>,
    array: Rc<ProcArray>,
    group: Option<Group>,
    group_subxids: usize,
    posted: Vec<Posted>,
    plugged: Option<Box<dyn ClogAlgorithm>>,
    /// A plug-in keeps no LSNs, so its hints wait for the latest asynchronous commit.
    latest_lsn: Cell<Lsn>,
}

impl Clog {
    /// Its buffers, which lie before the WAL in shared memory.
    pub fn allocate(setup: &Setup, lwlocks: &LwLocks) -> Slru {
        let settings = setup.settings;
        let size =
            if settings.whole(&CLOG_BUFFERS) > 0 { &CLOG_BUFFERS } else { &TRANSACTION_BUFFERS };
        let kind = SlruKind {
            lock: &LOCK,
            io_lock: &IO_LOCK,
            entries_per_page: setup.size(32_768, 8),
            entries_per_line: 256,
            entry_bits: 2,
            buffers: buffers_for(setup, size),
            aged_value: Status::Committed as u64,
            durable: true,
        };
        Slru::new(setup, lwlocks, kind)
    }

    pub fn new(
        setup: &Setup,
        procs: &Procs,
        slru: Slru,
        wal: Rc<Wal>,
        array: Rc<ProcArray>,
        group_head: Region,
        plugged: Option<Box<dyn ClogAlgorithm>>,
    ) -> Clog {
        let (computer, settings) = (setup.computer, setup.settings);
        let group = || {
            let first = computer.word(group_head, "clogGroupFirst");
            Group::new(
                computer,
                procs,
                first,
                [Field::ClogGroupMember, Field::ClogGroupNext],
                &LOCK,
            )
        };
        let posted = |proc: &Proc| Posted {
            line: computer.word(proc.place_of(Field::ClogGroupPage), "PGPROC.clogGroupMemberPage"),
            request: RefCell::default(),
        };
        Clog {
            slru: slru.following(wal.clone()),
            wal,
            array,
            group: settings.on(&GROUP_CLOG_UPDATE).then(group),
            group_subxids: settings.whole(&GROUP_CLOG_SUBXIDS) as usize,
            posted: procs.all.iter().map(posted).collect(),
            plugged,
            latest_lsn: Cell::new(0),
        }
    }

    pub fn peek_pages_read(&self) -> u64 {
        self.slru.peek_pages_read()
    }

    pub fn has_page_for(&self, xid: Xid) -> bool {
        self.plugged.is_some() || self.slru.has_page_for(xid)
    }

    /// `ExtendCLOG`. The caller holds XidGenLock.
    pub async fn extend(&self, me: &Process, xid: Xid) -> Result<(), PageError> {
        if !self.slru.starts_page(xid) || self.plugged.is_some() {
            return Ok(());
        }
        if me.meets_error() {
            return Err(PageError);
        }
        self.slru.extend(me, xid).await;
        Box::pin(self.wal.insert(me, NEW_PAGE_RECORD_BYTES)).await;
        Ok(())
    }

    /// `TransactionIdGetStatus`. The LSN is what must be flushed before a commit is hinted.
    pub async fn status(&self, me: &Process, xid: Xid) -> (Status, Lsn) {
        if let Some(plugged) = &self.plugged {
            return (plugged.status(me, xid).await, self.latest_lsn.get());
        }
        let seen = |bits: u64| me.observe(|| StatusEvent::Read(xid, Status::from_bits(bits)));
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
            return me.observe(|| StatusEvent::TreeSet(xid, subxids.to_vec(), status));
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
        me.observe(|| StatusEvent::TreeSet(xid, subxids.to_vec(), status));
    }

    /// A leader takes a member's xids from its PGPROC, so the request must be just those.
    fn may_join(&self, me: &Process, xid: Xid, subxids: &[Xid]) -> bool {
        let entry = self.array.entry(me);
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
            me.observe(|| StatusEvent::Set(xid, Status::from_bits(bits)));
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
        let (posted, entry) = (&self.posted[member], &self.array.entries[member]);
        // Both addresses follow from the member's number, so the misses overlap.
        let mut scan = me.scan().await;
        scan.load(posted.line).await;
        scan.load(entry.subxid_state).await;
        scan.finish(0.0);
        let Request { entries, lsn } = &*posted.request.borrow();
        let (xid, bits) = entries[0];
        let subxids = entry.subxids.borrow();
        let xids = [xid].into_iter().chain(subxids.iter().copied().filter(|&subxid| subxid != xid));
        Request { entries: xids.map(|xid| (xid, bits)).collect(), lsn: *lsn }
    }
}
