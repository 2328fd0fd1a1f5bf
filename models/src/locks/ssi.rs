//! Serializable snapshot isolation: the pool of transactions, its two lists and their clean-up.

mod conflicts;
mod predicate_locks;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use pgcurve_sim::Word;
use rustc_hash::FxHashMap;

pub(crate) use predicate_locks::Target;

use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{NO_XID, Xid};
use crate::base::mechanism::{LockInfo, Mechanism};
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::shmem::{MAX_CONNECTIONS, Setup};
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::xact::proc_array::ProcArray;
use crate::xact::snapshot::{Snapshot, SnapshotAlgorithm};
use conflicts::Node;
use predicate_locks::{PredicateLock, PredicateLocks};

settings! {
    SSI = Setting::switch("ssi", "Serializable takes predicate locks. Without it, it is repeatable read.");

    SSI_PRIVATE_NS = Setting::counted(
        "ssi_private_ns",
        "A serializable transaction's private lock table, on the reference core.",
    );
    SSI_RECORD_NS = Setting::counted(
        "ssi_record_ns",
        "Work on a transaction's record under SerializableXactHashLock, on the reference core.",
    );
}

static HASH_LOCK: LockInfo = LockInfo::new("SerializableXactHashLock", "SerializableXactHash")
    .guarding("SSI's lock on running transactions")
    .in_main_array(28);
static FINISHED_LOCK: LockInfo =
    LockInfo::new("SerializableFinishedListLock", "SerializableFinishedList")
        .guarding("SSI's lock on finished transactions")
        .in_main_array(29);
static LIST_LOCK: LockInfo =
    LockInfo::new("SerializablePredicateLockListLock", "SerializablePredicateList")
        .guarding("SSI's lock on lists of predicate locks")
        .in_main_array(30);
static OLD_XID_LOCK: LockInfo = LockInfo::new("OldSerXidLock", "SerialControl")
    .guarding("SSI's lock on old transactions")
    .in_main_array(31);
static PREDICATE_LOCK: LockInfo = LockInfo::new("PredicateLockMgrLock", "PredicateLockManager")
    .guarding("SSI's table of predicate locks");

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Heavyweight locks", SETTINGS)
    .history(&[("2011-02-07", &SSI, "on")])
    .locks(&[&HASH_LOCK, &FINISHED_LOCK, &LIST_LOCK, &OLD_XID_LOCK, &PREDICATE_LOCK]);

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
    array: Rc<ProcArray>,
    snapshots: Rc<dyn SnapshotAlgorithm>,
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
    pub fn new(
        setup: &Setup,
        lwlocks: &LwLocks,
        array: Rc<ProcArray>,
        snapshots: Rc<dyn SnapshotAlgorithm>,
    ) -> Ssi {
        let (computer, settings) = (setup.computer, setup.settings);
        let header = setup.allocate(88);
        let connections =
            settings.whole(&MAX_CONNECTIONS).max(setup.roster.len() as u64 + setup.idle);
        Ssi {
            array,
            snapshots,
            hash_lock: lwlocks.main(&HASH_LOCK),
            finished_lock: lwlocks.main(&FINISHED_LOCK),
            old_xid_lock: lwlocks.main(&OLD_XID_LOCK),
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
        self.snapshots.take(me, snapshot).await;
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
        transaction.finished_before = me.load(self.array.next_xid).await;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::rig::Rig;
    use crate::xact::snapshot::{built_in, scan::Scanner};
    use crate::xact::subtrans::Subtrans;

    /// Two transactions overlap. Each reads its own row, and writes the row that it is given.
    fn commits_when_they_write(rows: [u64; 2]) -> u32 {
        let rig = Rig::new(2, &[]);
        let (setup, procs) = (rig.setup(), rig.procs());
        let lwlocks = LwLocks::new(&setup, None);
        let array = Rc::new(ProcArray::new(&setup, &lwlocks, &procs));
        let scanner = Rc::new(Scanner::new(setup.settings, array.clone()));
        let snapshots =
            built_in(&setup, &lwlocks, scanner, &Rc::new(Subtrans::new(&setup, &lwlocks)));
        let (ssi, commits) = (Ssi::new(&setup, &lwlocks, array, snapshots), Rc::new(Cell::new(0)));
        let counted = commits.clone();
        rig.run(procs, async move |me| {
            let row = |row: u64| Target::Tuple { table: 1, row };
            let mut transaction = ssi.begin(me, &mut Snapshot::default()).await;
            ssi.lock(me, &mut transaction, row(me.number as u64)).await;
            me.compute(1e6);
            ssi.write(me, &transaction, [row(rows[me.number]); 3]).await;
            me.compute(1e6);
            let has_committed = ssi.prepare(me, &transaction).await;
            counted.update(|count| count + u32::from(has_committed));
            ssi.finish(me, transaction).await;
        });
        commits.get()
    }

    #[test]
    fn write_skew_fails_one_transaction_and_a_single_conflict_none() {
        assert_eq!([[1, 0], [1, 2], [0, 1]].map(commits_when_they_write), [1, 2, 2]);
    }
}
