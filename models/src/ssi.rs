//! Serializable snapshot isolation: the pool of transactions, its two lists and their clean-up.

mod conflicts;
mod predicate_locks;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use pgcurve_sim::Word;
use rustc_hash::FxHashMap;

use crate::lwlock::Mode::{Exclusive, Shared};
use crate::lwlock::{LwLock, LwLocks, MainLock};
use crate::proc_array::{NO_XID, Xid};
use crate::process::Process;
use crate::server::MAX_CONNECTIONS;
use crate::settings::{Setting, SettingKind::Number, settings};
use crate::shmem::Setup;
use crate::snapshot::Snapshot;
use conflicts::Node;
pub(crate) use predicate_locks::Target;
use predicate_locks::{PredicateLock, PredicateLocks};

settings! {
    SSI_PRIVATE_NS = Setting::new(
        "ssi_private_ns",
        Number(0.0, 1e7),
        "700",
        "A serializable transaction's private lock table, on the reference core. Fitted: \
         2011-isolation, 9.2dev serializable at 1 client.",
    );
    SSI_RECORD_NS = Setting::new(
        "ssi_record_ns",
        Number(0.0, 1e6),
        "290",
        "Work on a transaction's record under SerializableXactHashLock, on the reference core. \
         Fitted: 2011-isolation, 9.2dev serializable at 32 clients.",
    );
}

const RECORDS_PER_CONNECTION: u64 = 10;

/// A SERIALIZABLEXACT.
#[derive(Clone, Copy)]
struct Record {
    links: Word,
    xmin: Word,
}

/// One serializable transaction.
pub(crate) struct Serializable {
    record: Record,
    xmin: Xid,
    locks: Vec<PredicateLock>,
    node: Rc<Node>,
    xids: Vec<Xid>,
    /// No transaction that overlaps it can have an xmin from here up.
    finished_before: Xid,
}

#[derive(Default)]
struct Lists {
    available: Vec<Record>,
    /// Finished transactions stay here until they are released, with no xmin.
    active: VecDeque<Record>,
    finished: VecDeque<Serializable>,
}

pub(crate) struct Ssi {
    hash_lock: LwLock,
    finished_lock: LwLock,
    old_xid_lock: LwLock,
    list_heads: Word,
    global_xmin: Word,
    global_xmin_count: Word,
    finished_head: Word,
    pool_size: usize,
    private_ns: f64,
    record_ns: f64,
    lists: RefCell<Lists>,
    predicate_locks: PredicateLocks,
    writers: RefCell<FxHashMap<Xid, Rc<Node>>>,
    /// Orders beginnings and ends, to tell who overlaps whom.
    ticks: Cell<u64>,
}

impl Ssi {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Ssi {
        let (computer, settings) = (setup.computer, setup.settings);
        let main = |lock: MainLock, name: &'static str| lwlocks.main(computer, lock, name);
        let header = setup.allocate(88);
        let connections = settings.whole(&MAX_CONNECTIONS).max(setup.processes as u64 + setup.idle);
        Ssi {
            hash_lock: main(MainLock::SerializableXactHash, "SerializableXactHashLock"),
            finished_lock: main(MainLock::SerializableFinishedList, "SerializableFinishedListLock"),
            old_xid_lock: main(MainLock::OldSerXid, "OldSerXidLock"),
            list_heads: computer.word(header, "PredXact.activeList"),
            global_xmin: computer.word(header.at(32), "PredXact.SxactGlobalXmin"),
            global_xmin_count: computer.word(header.at(36), "PredXact.SxactGlobalXminCount"),
            finished_head: computer.padded_word("FinishedSerializableTransactions"),
            pool_size: (connections * RECORDS_PER_CONNECTION) as usize,
            private_ns: settings.number(&SSI_PRIVATE_NS),
            record_ns: settings.number(&SSI_RECORD_NS),
            lists: RefCell::default(),
            predicate_locks: PredicateLocks::new(setup, lwlocks),
            writers: RefCell::default(),
            ticks: Cell::new(0),
        }
    }

    /// `GetSerializableTransactionSnapshot`: the whole snapshot is taken under the hash lock.
    pub async fn begin(&self, me: &Process, snapshot: &mut Snapshot) -> Serializable {
        self.hash_lock.acquire(me, Exclusive).await;
        while self.lists.borrow().active.len() >= self.pool_size {
            self.hash_lock.release(me, Exclusive).await;
            self.summarize_oldest(me).await;
            self.hash_lock.acquire(me, Exclusive).await;
        }
        let (record, node) = (self.activate_record(me).await, Node::new(self.tick()));
        me.server.snapshots.take(me, snapshot).await;
        me.store(record.xmin, snapshot.xmin).await;
        me.compute(self.record_ns);
        match me.load(self.global_xmin).await {
            NO_XID => self.set_global_xmin(me, snapshot.xmin, 1).await,
            xmin if xmin == snapshot.xmin => _ = me.increase(self.global_xmin_count, 1).await,
            _ => {}
        }
        self.hash_lock.release(me, Exclusive).await;
        me.compute(self.private_ns);
        Serializable {
            record,
            xmin: snapshot.xmin,
            locks: Vec::new(),
            node,
            xids: Vec::new(),
            finished_before: NO_XID,
        }
    }

    fn tick(&self) -> u64 {
        self.ticks.replace(self.ticks.get() + 1)
    }

    async fn activate_record(&self, me: &Process) -> Record {
        let word = || me.computer().padded_word("SERIALIZABLEXACT");
        let (record, last) = {
            let mut lists = self.lists.borrow_mut();
            let record =
                lists.available.pop().unwrap_or_else(|| Record { links: word(), xmin: word() });
            let last = lists.active.back().copied();
            lists.active.push_back(record);
            (record, last)
        };
        me.modify(self.list_heads).await;
        for changed in last.into_iter().chain([record]) {
            me.modify(changed.links).await;
        }
        record
    }

    async fn set_global_xmin(&self, me: &Process, xmin: Xid, count: u64) {
        me.store(self.global_xmin, xmin).await;
        me.store(self.global_xmin_count, count).await;
        self.old_xid_lock.acquire(me, Exclusive).await;
        self.old_xid_lock.release(me, Exclusive).await;
    }

    /// `PredicateLockPage` and `PredicateLockTuple`.
    pub async fn lock(&self, me: &Process, transaction: &mut Serializable, target: Target) {
        if transaction.locks.iter().all(|lock| lock.target != target) {
            transaction
                .locks
                .push(self.predicate_locks.acquire(me, target, &transaction.node).await);
        }
    }

    /// `PreCommit_CheckForSerializationFailure`. Returns whether it may commit.
    pub async fn prepare(&self, me: &Process, transaction: &Serializable) -> bool {
        self.hash_lock.acquire(me, Exclusive).await;
        me.modify(self.list_heads).await;
        me.modify(transaction.record.links).await;
        let prepared = transaction.node.try_prepare(self.tick());
        self.hash_lock.release(me, Exclusive).await;
        prepared
    }

    /// `ReleasePredicateLocks`. The locks themselves stay until nobody overlaps the transaction.
    pub async fn finish(&self, me: &Process, mut transaction: Serializable) {
        self.hash_lock.acquire(me, Exclusive).await;
        transaction.finished_before = me.load(me.server.proc_array.latest_completed).await + 1;
        me.store(transaction.record.xmin, NO_XID).await;
        transaction.node.finish(self.tick());
        me.modify(self.list_heads).await;
        me.compute(self.record_ns);
        let was_last_at_oldest_xmin = me.load(self.global_xmin).await == transaction.xmin
            && me.increase(self.global_xmin_count, -1).await == 1;
        if was_last_at_oldest_xmin {
            self.find_global_xmin(me).await;
        }
        self.hash_lock.release(me, Exclusive).await;

        self.finished_lock.acquire(me, Exclusive).await;
        let last = self.lists.borrow().finished.back().map(|last| last.record.xmin);
        for link in last.into_iter().chain([self.finished_head]) {
            me.modify(link).await;
        }
        self.lists.borrow_mut().finished.push_back(transaction);
        self.finished_lock.release(me, Exclusive).await;
        if was_last_at_oldest_xmin {
            self.clear_old_locks(me).await;
        }
    }

    /// `SetNewSxactGlobalXmin`: a walk along a linked list, so its misses do not overlap.
    async fn find_global_xmin(&self, me: &Process) {
        let (mut oldest, mut count) = (NO_XID, 0);
        let active: Vec<Record> = self.lists.borrow().active.iter().copied().collect();
        for record in active {
            me.load(record.links).await;
            match me.load(record.xmin).await {
                NO_XID => {}
                xmin if xmin == oldest => count += 1,
                xmin if oldest == NO_XID || xmin < oldest => (oldest, count) = (xmin, 1),
                _ => {}
            }
        }
        self.set_global_xmin(me, oldest, count).await;
    }

    /// `ClearOldPredicateLocks`. Everyone else who finishes meanwhile waits for the list.
    async fn clear_old_locks(&self, me: &Process) {
        self.finished_lock.acquire(me, Exclusive).await;
        self.hash_lock.acquire(me, Shared).await;
        let horizon = loop {
            let horizon = me.load(self.global_xmin).await;
            let oldest = self.lists.borrow().finished.front().map(|oldest| oldest.finished_before);
            if !oldest.is_some_and(|finished_before| is_unneeded(finished_before, horizon)) {
                break horizon;
            }
            self.hash_lock.release(me, Shared).await;
            self.release_oldest(me, false).await;
            self.hash_lock.acquire(me, Shared).await;
        };
        self.hash_lock.release(me, Shared).await;
        self.predicate_locks.sweep_summarized(me, &self.hash_lock, horizon).await;
        self.finished_lock.release(me, Exclusive).await;
    }

    /// `SummarizeOldestCommittedSxact`, when the pool is empty.
    async fn summarize_oldest(&self, me: &Process) {
        self.finished_lock.acquire(me, Exclusive).await;
        self.release_oldest(me, true).await;
        self.finished_lock.release(me, Exclusive).await;
    }

    /// `ReleaseOneSerializableXact`. The caller holds the finished list's lock.
    async fn release_oldest(&self, me: &Process, summarize: bool) {
        let Some(oldest) = self.lists.borrow_mut().finished.pop_front() else { return };
        me.modify(self.finished_head).await;
        oldest.xids.iter().for_each(|xid| _ = self.writers.borrow_mut().remove(xid));
        let keep_until = summarize.then_some(oldest.finished_before);
        self.predicate_locks.release(me, oldest.locks, keep_until).await;
        self.hash_lock.acquire(me, Exclusive).await;
        me.modify(oldest.record.links).await;
        me.modify(self.list_heads).await;
        me.compute(self.record_ns);
        {
            let mut lists = self.lists.borrow_mut();
            if let Some(at) =
                lists.active.iter().position(|record| record.links == oldest.record.links)
            {
                lists.active.remove(at);
            }
            lists.available.push(oldest.record);
        }
        self.hash_lock.release(me, Exclusive).await;
    }
}

/// Whether no active transaction, the oldest of which has `global_xmin`, overlaps a finished one.
fn is_unneeded(finished_before: Xid, global_xmin: Xid) -> bool {
    global_xmin == NO_XID || finished_before <= global_xmin
}
