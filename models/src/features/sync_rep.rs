//! Commits that wait for a synchronous standby, with their locks held and their xids running.

use std::cell::RefCell;
use std::collections::VecDeque;

use pgcurve_sim::{Reason, Region, Word};

use crate::base::ids::Lsn;
use crate::base::ids::Mode::Exclusive;
use crate::base::mechanism::{Change, LockInfo, Mechanism, Need, Remedy, Suspect};
use crate::base::settings::SettingKind::Choice;
use crate::base::settings::{Setting, Settings, settings};
use crate::process::Process;
use crate::process::pgproc::{Field, Procs};
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::wal::SYNCHRONOUS_COMMIT;

settings! {
    STANDBY = Setting::new(
        "standby",
        Choice(&["off", "async", "sync"]),
        "off",
        "A streaming standby on a machine like the primary's. A transaction with `on_standby` makes \
         `off` stand for `async`.",
    );
    COMMITS_TAKE_SYNC_REP_LOCK = Setting::switch(
        "commits_take_sync_rep_lock",
        "A commit takes SyncRepLock to learn that there is no synchronous standby. A real server with \
         `max_wal_senders=0` does not.",
    );
}

static LOCK: LockInfo =
    LockInfo::new("SyncRepLock", "SyncRep").guarding("the queue for the standby").in_main_array(32);
const WAITING: &str = "IPC:SyncRep";
static LOCALLY: &[Change] = &[Change::Set(&SYNCHRONOUS_COMMIT, "local")];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Standbys", SETTINGS)
    .needs(&[
        (Need::SyncStandby, &[&SYNCHRONOUS_COMMIT]),
        (Need::Writes, &[&COMMITS_TAKE_SYNC_REP_LOCK]),
        (Need::OtherValue(&STANDBY, "sync"), &[&COMMITS_TAKE_SYNC_REP_LOCK]),
        (Need::OtherValue(&SYNCHRONOUS_COMMIT, "off"), &[&COMMITS_TAKE_SYNC_REP_LOCK]),
        (Need::OtherValue(&SYNCHRONOUS_COMMIT, "local"), &[&COMMITS_TAKE_SYNC_REP_LOCK]),
    ])
    // The days are from memory.
    .history(&[
        ("2017-01-14", &COMMITS_TAKE_SYNC_REP_LOCK, "on"),
        ("2020-09-02", &COMMITS_TAKE_SYNC_REP_LOCK, "off"),
    ])
    .locks(&[&LOCK])
    .suspects(&[Suspect::contention(
        "standby",
        Remedy::new("waiting for the synchronous standby", LOCALLY).on_events(&[WAITING]),
    )])
    .remedies(&[Remedy::new(
        "commit without the standby, which can lose the last commits in a failover",
        LOCALLY,
    )
    .on_events(&[WAITING])]);

/// How far a standby has come with a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Written,
    Flushed,
    Replayed,
}

/// For the checker.
pub(crate) enum ReplicationEvent {
    Reached(Stage, Lsn),
    /// A commit that waited for this goes on.
    Released(Stage, Lsn),
}

impl Stage {
    /// What commits wait for, if anything.
    pub fn awaited(settings: &Settings) -> Option<Stage> {
        Stage::requested(settings).filter(|_| settings.is(&STANDBY, "sync"))
    }

    fn requested(settings: &Settings) -> Option<Stage> {
        let stages =
            [None, None, Some(Stage::Written), Some(Stage::Flushed), Some(Stage::Replayed)];
        settings.choose(&SYNCHRONOUS_COMMIT, stages)
    }
}

/// The lock, if commits take it although they wait for no standby.
pub(crate) fn lock_taken_in_vain(settings: &Settings, lwlocks: &LwLocks) -> Option<LwLock> {
    let is_taken = settings.on(&COMMITS_TAKE_SYNC_REP_LOCK)
        && Stage::requested(settings) != Stage::awaited(settings);
    is_taken.then(|| lwlocks.main(&LOCK))
}

pub(crate) struct SyncRep {
    pub stage: Stage,
    lock: LwLock,
    confirmed: Word,
    /// In the order of their positions.
    queue: RefCell<VecDeque<(Lsn, usize)>>,
    is_waiting: Vec<Word>,
    waiting: Reason,
}

impl SyncRep {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, procs: &Procs) -> Option<SyncRep> {
        let computer = setup.computer;
        let state = |place: Region| computer.word(place, "PGPROC.syncRepState");
        Stage::awaited(setup.settings).filter(|_| !setup.is_standby).map(|stage| SyncRep {
            stage,
            lock: lwlocks.main(&LOCK),
            confirmed: computer.padded_word("WalSndCtl.lsn"),
            queue: RefCell::default(),
            is_waiting: procs
                .all
                .iter()
                .map(|proc| proc.place_of(Field::SyncRepState))
                .map(state)
                .collect(),
            waiting: computer.reason(WAITING),
        })
    }

    /// `SyncRepWaitForLSN`.
    pub async fn wait(&self, me: &Process, lsn: Lsn) {
        self.lock.acquire(me, Exclusive).await;
        let must_wait = me.load(self.confirmed).await < lsn;
        if must_wait {
            me.store(self.is_waiting[me.number], 1).await;
            let mut queue = self.queue.borrow_mut();
            let place = queue.partition_point(|waiter| waiter.0 <= lsn);
            queue.insert(place, (lsn, me.number));
        }
        self.lock.release(me, Exclusive).await;
        if must_wait {
            me.repost(me.sleep_while_set(self.is_waiting[me.number], self.waiting).await).await;
        }
        me.observe(|| ReplicationEvent::Released(self.stage, lsn));
    }

    /// `SyncRepReleaseWaiters`, which wakes them one by one under the lock.
    pub async fn confirm(&self, me: &Process, lsn: Lsn) {
        self.lock.acquire(me, Exclusive).await;
        me.store(self.confirmed, lsn).await;
        let next = || {
            let mut queue = self.queue.borrow_mut();
            queue.front().filter(|waiter| waiter.0 <= lsn)?;
            queue.pop_front()
        };
        while let Some((_, waiter)) = next() {
            me.store(self.is_waiting[waiter], 0).await;
            me.post(me.procs.all[waiter].semaphore).await;
        }
        self.lock.release(me, Exclusive).await;
    }
}
