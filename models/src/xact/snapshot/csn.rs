//! Snapshots by commit sequence number, after the CSN log of Linnakangas and Kuzmenkov (2014 to 2017).
//!
//! A snapshot is the next number, and takes no lock. In return each test of a recent xid reads the
//! log, even for a row with hints.

use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::Word;

use super::reused::SNAPSHOT_REUSE;
use super::scan::{CACHED_SNAPSHOT, Scanner};
use super::{Completion, Snapshot, SnapshotAlgorithm, SnapshotEvent};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{NO_XID, Xid};
use crate::base::mechanism::{Condition, LockInfo, Mechanism};
use crate::base::step::Step;
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::xact::subtrans::{CSN_SNAPSHOTS, Entry, Subtrans};

static COMMIT_LOCK: LockInfo = LockInfo::new("CommitSeqNoLock", "CommitSeqNo")
    .guarding("the handing out of commit numbers")
    .in_main_array(16);

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Snapshots", &[])
    .locks(&[&COMMIT_LOCK])
    .reconstructions(&[Condition::Is(&CSN_SNAPSHOTS, "on")])
    .overridden(&[(&SNAPSHOT_REUSE, &CSN_SNAPSHOTS), (&CACHED_SNAPSHOT, &CSN_SNAPSHOTS)]);

/// A backend keeps a horizon for so many snapshots.
const HORIZON_USES: u32 = 13;
/// That of every xid which ended before the run.
const AGED_CSN: u64 = 0;

/// For the checker: every xid below this one is taken to have ended.
pub(crate) struct OldestActive(pub Xid);

#[derive(Default)]
struct Private {
    /// The last xid that was found ended, and its number.
    ended: Cell<(Xid, u64)>,
    horizon: Cell<Xid>,
    horizon_uses_left: Cell<u32>,
}

pub(super) struct Csn {
    scanner: Rc<Scanner>,
    log: Rc<Subtrans>,
    /// Committers share it, so whoever gets it exclusively knows that they are done.
    commit_lock: LwLock,
    next: Word,
    oldest_active: Word,
    first_xid: Xid,
    backends: Vec<Private>,
}

impl Csn {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, scanner: Rc<Scanner>, log: Rc<Subtrans>) -> Csn {
        let (computer, beside) = (setup.computer, scanner.array.next_xid);
        let csn = Csn {
            next: computer.word_beside(beside, "nextCommitSeqNo"),
            oldest_active: computer.word_beside(beside, "oldestActiveXid"),
            commit_lock: lwlocks.main(&COMMIT_LOCK),
            first_xid: setup.first_xid(),
            backends: (0..setup.roster.len()).map(|_| Private::default()).collect(),
            scanner,
            log,
        };
        computer.poke(csn.next, AGED_CSN + 1);
        computer.poke(csn.oldest_active, setup.first_xid());
        csn
    }

    /// A long transaction holds it back from before the run.
    async fn oldest_active(&self, me: &Process) -> Xid {
        let oldest = me.load(self.oldest_active).await;
        self.scanner.array.oldest_open.unwrap_or(oldest)
    }

    /// `TransactionIdGetCommitSeqNo`. Nothing, for one that still runs.
    async fn number_of(&self, me: &Process, xid: Xid) -> Option<u64> {
        let (own, mut asked) = (&self.backends[me.number], xid);
        if own.ended.get().0 == xid {
            return Some(own.ended.get().1);
        }
        let csn = loop {
            match self.log.entry(me, asked).await {
                Entry::Parent(parent) => asked = parent,
                Entry::Ended(csn) => break csn,
                Entry::Committing if !me.has(Bug::CsnReaderSkipsCommitting) => {
                    self.commit_lock.acquire(me, Exclusive).await;
                    self.commit_lock.release(me, Exclusive).await;
                }
                _ if asked < self.first_xid && Some(asked) != self.scanner.array.oldest_open => {
                    break AGED_CSN;
                }
                _ => return None,
            }
        };
        own.ended.set((xid, csn));
        Some(csn)
    }

    /// `AdvanceOldestActiveXid`. After each move it looks again, since the next xid may just have
    /// ended and have found itself not the oldest.
    async fn advance_oldest(&self, me: &Process, own: Xid) {
        let mut oldest = me.load(self.oldest_active).await;
        if oldest != own {
            return;
        }
        let has_ended = |entry: Entry| match entry {
            Entry::Committing => me.has(Bug::CsnOldestPassesCommitting),
            entry => matches!(entry, Entry::Ended(_)),
        };
        loop {
            let (mut next, latest) = (oldest, me.load(self.scanner.array.latest_completed).await);
            while next <= latest && has_ended(self.log.entry(me, next).await) {
                next += 1;
            }
            if next == oldest
                || me.compare_exchange(self.oldest_active, oldest, next).await != oldest
            {
                return;
            }
            me.observe(|| OldestActive(next));
            oldest = next;
        }
    }
}

impl SnapshotAlgorithm for Csn {
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            self.backends[me.number].horizon_uses_left.update(|left| left.saturating_sub(1));
            self.scanner.advertise_xmin(me, self.oldest_active(me).await).await;
            me.fence();
            // A horizon may have passed the first reading before that was advertised.
            snapshot.xmin = self.oldest_active(me).await;
            snapshot.token = me.load(self.next).await;
            me.observe(|| SnapshotEvent::Declared);
            snapshot.xmax = me.load(self.scanner.array.latest_completed).await + 1;
        })
    }

    fn is_running<'a>(
        &'a self,
        me: &'a Process,
        snapshot: &'a Snapshot,
        xid: Xid,
    ) -> Option<Step<'a, bool>> {
        Some(Box::pin(async move {
            self.number_of(me, xid).await.is_none_or(|csn| csn >= snapshot.token)
        }))
    }

    fn is_in_progress<'a>(&'a self, me: &'a Process, xid: Xid) -> Option<Step<'a, bool>> {
        Some(Box::pin(async move { self.number_of(me, xid).await.is_none() }))
    }

    /// An abort takes a number too, since CLOG tells the two apart.
    fn end<'a>(&'a self, me: &'a Process, xids: &'a [Xid]) -> Option<Step<'a>> {
        Some(Box::pin(async move {
            let (array, own, latest) = (&self.scanner.array, xids[0], xids[xids.len() - 1]);
            self.commit_lock.acquire(me, Shared).await;
            me.update(array.latest_completed, |known| known.max(latest)).await;
            self.log.set_entries(me, &[own], Entry::Committing).await;
            let csn = me.fetch_add(self.next, 1).await;
            me.observe(|| Completion::Ended(own));
            self.log.set_entries(me, xids, Entry::Ended(csn)).await;
            self.commit_lock.release(me, Shared).await;
            let advertised = array.entry(me).xid;
            if me.load(advertised).await == own {
                array.lock.acquire(me, Shared).await;
                me.store(advertised, NO_XID).await;
                array.lock.release(me, Shared).await;
            }
            self.advance_oldest(me, own).await;
        }))
    }

    fn horizon<'a>(&'a self, me: &'a Process) -> Option<Step<'a, Xid>> {
        Some(Box::pin(async move {
            let (own, array) = (&self.backends[me.number], &self.scanner.array);
            if own.horizon_uses_left.get() == 0 {
                array.lock.acquire(me, Shared).await;
                own.horizon.set(array.oldest_advertised(me, self.oldest_active(me).await).await);
                array.lock.release(me, Shared).await;
                own.horizon_uses_left.set(HORIZON_USES);
            }
            own.horizon.get()
        }))
    }
}
