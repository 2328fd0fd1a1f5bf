//! MultiXacts: the lists of xids that lock one row together, in two SLRUs.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use pgcurve_sim::{Time, Word};

use super::slru::{SLRU_BANKS, Slru, SlruKind};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{RowMode, Xid};
use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Remedy};
use crate::base::settings::SettingKind::Pages;
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::wal::Wal;

settings! {
    MULTIXACT_HORIZON = Setting::switch(
        "multixact_horizon",
        "A transaction's first update reads the next multixact id under MultiXactGenLock.",
    );
    MULTIXACT_NEXT_OFFSET = Setting::switch(
        "multixact_next_offset",
        "A MultiXact's creator stores where the next one starts, so that no reader has to wait for that.",
    );
    MULTIXACT_OFFSET_BUFFERS = Setting::new(
        "multixact_offset_buffers",
        Pages(131_072),
        "8",
        "Buffers for where each MultiXact's members start. A real server takes it from 17 on.",
    );
    MULTIXACT_MEMBER_BUFFERS = Setting::new(
        "multixact_member_buffers",
        Pages(131_072),
        "16",
        "Buffers for those members. A real server takes it from 17 on.",
    );
    MULTIXACT_NS = Setting::counted(
        "multixact_ns",
        "Allocating, sorting and caching a MultiXact's list, on the reference core.",
    );
}

static LOCK: LockInfo = LockInfo::new("MultiXactGenLock", "MultiXactGen")
    .guarding("the handing out of MultiXacts")
    .in_main_array(13);
static OFFSET_LOCK: LockInfo = LockInfo::new("MultiXactOffsetControlLock", "MultiXactOffsetSLRU")
    .guarding("the lock on the MultiXacts' offsets")
    .in_main_array(14);
static MEMBER_LOCK: LockInfo = LockInfo::new("MultiXactMemberControlLock", "MultiXactMemberSLRU")
    .guarding("the lock on the MultiXacts' members")
    .in_main_array(15);
static OFFSET_IO_LOCK: LockInfo = LockInfo::new("multixact_offset_io", "MultiXactOffsetBuffer");
static MEMBER_IO_LOCK: LockInfo = LockInfo::new("multixact_member_io", "MultiXactMemberBuffer");

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Row locks", SETTINGS)
    .needs(&[(
        Need::RowLocks,
        &[&MULTIXACT_OFFSET_BUFFERS, &MULTIXACT_MEMBER_BUFFERS, &MULTIXACT_NEXT_OFFSET],
    )])
    .history(&[
        ("2013-01-23", &MULTIXACT_HORIZON, "on"), // The day is from memory.
        ("2024-02-28", &MULTIXACT_OFFSET_BUFFERS, "16"),
        ("2024-02-28", &MULTIXACT_MEMBER_BUFFERS, "32"),
    ])
    .back_patches(&[("14", &MULTIXACT_NEXT_OFFSET, "on")])
    .locks(&[&LOCK, &OFFSET_LOCK, &MEMBER_LOCK, &OFFSET_IO_LOCK, &MEMBER_IO_LOCK])
    .remedies(&[Remedy::new(
        "raise the MultiXact buffers",
        &[
            Change::Set(&MULTIXACT_OFFSET_BUFFERS, "2048"),
            Change::Set(&MULTIXACT_MEMBER_BUFFERS, "4096"),
        ],
    )
    .given(&[Condition::Is(&SLRU_BANKS, "on")])
    .on_locks(&[&OFFSET_LOCK, &MEMBER_LOCK, &OFFSET_IO_LOCK, &MEMBER_IO_LOCK])]);

const CREATE_RECORD_BYTES: u64 = 38;
const MEMBER_BYTES: u64 = 8;
const NEW_PAGE_RECORD_BYTES: u64 = 30;
const OFFSET_RETRY_MS: f64 = 1.0;
/// The wait event of that retry, which was a plain sleep before 17.
const CREATION_WAIT: &str = "IPC:MultixactCreation";
const SLOT_CYCLES: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub xid: Xid,
    pub mode: RowMode,
}

/// For the checker.
pub(crate) enum MultiEvent {
    Created(u64, Rc<[Member]>),
    Read(u64, Rc<[Member]>),
}

/// What a transaction keeps to itself.
#[derive(Default)]
pub(crate) struct MultiCache {
    lists: Vec<(u64, Rc<[Member]>)>,
    /// It has advertised the oldest MultiXact that it can be a member of.
    pub is_member: bool,
    /// No older one has a running member.
    oldest_visible: Option<u64>,
}

impl MultiCache {
    const LISTS_MAX: usize = 256;

    fn keep(&mut self, id: u64, members: &Rc<[Member]>) {
        if self.lists.len() == MultiCache::LISTS_MAX {
            self.lists.remove(0);
        }
        self.lists.push((id, members.clone()));
    }
}

/// What only a workload with row locks needs.
pub(crate) struct Lists {
    pub offsets: Slru,
    pub members: Slru,
    wal: Rc<Wal>,
    next_id: Word,
    next_offset: Word,
    /// Both counts start here.
    first: u64,
    oldest_member: Vec<Word>,
    oldest_visible: Vec<Word>,
    slots: u64,
    /// The long transaction is a member from before all that the run can meet.
    is_held_back: bool,
    stores_next_offset: bool,
    list_ns: f64,
    created: Cell<(u64, u64)>,
}

pub(crate) struct Multixacts {
    lock: LwLock,
    updates_advertise: bool,
    pub lists: Option<Lists>,
}

impl Lists {
    fn new(setup: &Setup, lwlocks: &LwLocks, wal: Rc<Wal>) -> Lists {
        let (computer, settings) = (setup.computer, setup.settings);
        let slru = |lock: &'static LockInfo,
                    io_lock: &'static LockInfo,
                    buffers: &Setting,
                    entries: u64| {
            let kind = SlruKind {
                lock,
                io_lock,
                entries_per_page: setup.size(entries, 8),
                entries_per_line: entries / 128,
                entry_bits: 64,
                buffers: settings.whole(buffers).max(4),
                aged_value: 0,
                durable: true,
            };
            Slru::new(setup, lwlocks, kind)
        };
        let array = |name: &'static str| {
            let place = setup.allocate(4 * setup.processes() as u64);
            (0..setup.roster.backends() as u64)
                .map(|it| computer.word(place.at(4 * it), name))
                .collect()
        };
        let (state, first) = (setup.allocate(8), setup.first_xid() - 1);
        let [next_id, next_offset] = [0, 4].map(|at| computer.word(state.at(at), "MultiXactState"));
        [next_id, next_offset].into_iter().for_each(|word| computer.poke(word, first));
        Lists {
            offsets: slru(&OFFSET_LOCK, &OFFSET_IO_LOCK, &MULTIXACT_OFFSET_BUFFERS, 2048),
            members: slru(&MEMBER_LOCK, &MEMBER_IO_LOCK, &MULTIXACT_MEMBER_BUFFERS, 1636),
            wal,
            next_id,
            next_offset,
            first,
            oldest_member: array("OldestMemberMXactId"),
            oldest_visible: array("OldestVisibleMXactId"),
            slots: setup.connections_max(),
            is_held_back: setup.long_transaction.is_some_and(|long| long.has_xid),
            stores_next_offset: settings.on(&MULTIXACT_NEXT_OFFSET),
            list_ns: settings.number(&MULTIXACT_NS),
            created: Cell::new((0, 0)),
        }
    }

    /// How many MultiXacts, and how many members, the run has made.
    pub fn peek_created(&self) -> (u64, u64) {
        self.created.get()
    }

    /// The id of one that was made before the run, so many MultiXacts ago.
    pub fn aged_id(&self, ago: f64) -> u64 {
        (self.first - 1).saturating_sub(ago as u64).max(1)
    }

    /// Where the members of such a one lie, if it was as large as the run's own.
    fn aged_members(&self, id: u64) -> Range<u64> {
        let (lists, members) = self.created.get();
        let each = (members as f64 / lists.max(1) as f64).max(2.0);
        let start = self.first.saturating_sub(((self.first - id) as f64 * each) as u64);
        start..start + 1
    }
}

impl Multixacts {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, wal: &Rc<Wal>, locks_rows: bool) -> Multixacts {
        Multixacts {
            lock: lwlocks.main(&LOCK),
            updates_advertise: setup.settings.on(&MULTIXACT_HORIZON),
            lists: locks_rows.then(|| Lists::new(setup, lwlocks, wal.clone())),
        }
    }

    fn lists(&self) -> &Lists {
        self.lists.as_ref().expect("only a workload with row locks has MultiXacts")
    }

    /// Whether an update must call [`Multixacts::advertise_member`].
    pub fn concern_updates(&self) -> bool {
        self.updates_advertise
    }

    /// `MultiXactIdSetOldestMember`.
    pub async fn advertise_member(&self, me: &Process, cache: &mut MultiCache) {
        cache.is_member = true;
        self.lock.acquire(me, Shared).await;
        if let Some(lists) = &self.lists {
            me.store(lists.oldest_member[me.number], me.load(lists.next_id).await).await;
        }
        self.lock.release(me, Shared).await;
    }

    /// `AtEOXact_MultiXact`.
    pub async fn end_transaction(&self, me: &Process) {
        me.store(self.lists().oldest_member[me.number], 0).await;
        me.store(self.lists().oldest_visible[me.number], 0).await;
    }

    /// `MultiXactIdSetOldestVisible`.
    async fn oldest_visible(&self, me: &Process) -> u64 {
        let lists = self.lists();
        self.lock.acquire(me, Exclusive).await;
        let mut oldest = me.load(lists.next_id).await;
        let mut scan = me.scan().await;
        for &slot in &lists.oldest_member {
            oldest = Some(scan.load(slot).await)
                .filter(|&id| id != 0)
                .map_or(oldest, |id| id.min(oldest));
        }
        scan.finish(lists.slots as f64 * SLOT_CYCLES);
        me.store(lists.oldest_visible[me.number], oldest).await;
        self.lock.release(me, Exclusive).await;
        if lists.is_held_back { 0 } else { oldest }
    }

    /// `GetMultiXactIdMembers`. Those of one from before the run are all over, and left out.
    pub async fn members(
        &self,
        me: &Process,
        cache: &mut MultiCache,
        id: u64,
        has_updater: bool,
    ) -> Rc<[Member]> {
        let lists = self.lists();
        if let Some((_, members)) = cache.lists.iter().rfind(|known| known.0 == id) {
            return members.clone();
        }
        if cache.oldest_visible.is_none() {
            cache.oldest_visible = Some(self.oldest_visible(me).await);
        }
        if !has_updater && Some(id) < cache.oldest_visible {
            return Rc::default();
        }
        let places = self.places_of(me, id).await;
        let values = lists.members.read_run(me, places, Exclusive).await;
        let member =
            |bits: &u64| Member { xid: bits >> 2, mode: RowMode::ALL[(bits & 3) as usize] };
        let members: Rc<[Member]> =
            values.iter().filter(|&&bits| bits != 0 && id >= lists.first).map(member).collect();
        me.compute(lists.list_ns);
        me.observe(|| MultiEvent::Read(id, members.clone()));
        cache.keep(id, &members);
        members
    }

    async fn places_of(&self, me: &Process, id: u64) -> Range<u64> {
        let lists = self.lists();
        self.lock.acquire(me, Shared).await;
        let (next_id, next_offset) =
            (me.load(lists.next_id).await, me.load(lists.next_offset).await);
        self.lock.release(me, Shared).await;
        loop {
            match lists.offsets.read_run(me, id..id + 2, Exclusive).await[..] {
                [0, _] => return lists.aged_members(id.min(lists.first)),
                [start, _] if id + 1 == next_id => return start..next_offset,
                [start, end] if end != 0 || me.has(Bug::MultixactTakesUnsetOffset) => {
                    return start..end;
                }
                _ => me.sleep(Time::ms(OFFSET_RETRY_MS), me.computer().reason(CREATION_WAIT)).await,
            }
        }
    }

    /// `MultiXactIdCreateFromMembers`.
    pub async fn create(&self, me: &Process, cache: &mut MultiCache, members: Vec<Member>) -> u64 {
        let (lists, count) = (self.lists(), members.len() as u64);
        me.compute(lists.list_ns);
        if let Some((id, _)) = cache.lists.iter().rfind(|known| *known.1 == members) {
            return *id;
        }
        self.lock.acquire(me, Exclusive).await;
        let id = me.increase(lists.next_id, 1).await;
        let offset = me.increase(lists.next_offset, count as i64).await;
        let new_pages = lists.offsets.extend_over(me, id + 1..id + 2).await
            + lists.members.extend_over(me, offset + 1..offset + count + 1).await;
        for _ in 0..new_pages {
            lists.wal.insert(me, NEW_PAGE_RECORD_BYTES).await;
        }
        self.lock.release(me, Exclusive).await;
        lists.created.update(|(ids, all)| (ids + 1, all + count));
        lists.wal.insert(me, CREATE_RECORD_BYTES + MEMBER_BYTES * count).await;
        let ends = [offset, offset + count];
        lists.offsets.write_run(me, id, &ends[..1 + usize::from(lists.stores_next_offset)]).await;
        let values: Vec<u64> = members.iter().map(|it| it.xid << 2 | it.mode as u64).collect();
        lists.members.write_run(me, offset, &values).await;
        let members: Rc<[Member]> = members.into();
        me.observe(|| MultiEvent::Created(id, members.clone()));
        cache.keep(id, &members);
        id
    }
}
