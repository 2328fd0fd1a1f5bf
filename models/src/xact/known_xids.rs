//! `KnownAssignedXids`: a standby's list of the primary's running xids, and the snapshots of it.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use pgcurve_sim::{LINE_BYTES, Word};

use super::proc_array::{ProcArray, SUBXID_CACHE_SIZE};
use super::snapshot::reused::SNAPSHOT_REUSE;
use super::snapshot::scan::Scanner;
use super::snapshot::{Snapshot, SnapshotAlgorithm};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::Xid;
use crate::base::mechanism::Mechanism;
use crate::base::mechanism::Need;
use crate::base::settings::{Setting, cost, settings};
use crate::base::step::Step;
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::spinlock::SpinLock;

settings! {
    KNOWN_XIDS_COMPRESS_EARLY = Setting::switch(
        "known_xids_compress_early",
        "A standby closes the gaps in its list of xids at every 128th end, not once they outgrow \
         four times `max_connections`.",
    );
    KNOWN_XIDS_WITHOUT_SPINLOCK = Setting::switch(
        "known_xids_without_spinlock",
        "The ends of that list are read without a spinlock.",
    );
    KNOWN_XID_CYCLES = cost!(known_xid_cycles = 3.0 in 1.0..=10.0,
        "Cycles for each place in that list.",
        Derived("a load, a test and a branch"));
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Standbys", SETTINGS)
    .needs(&[(Need::Standby, SETTINGS)])
    .history(&[
        ("2022-11-29", &KNOWN_XIDS_COMPRESS_EARLY, "on"),
        ("2023-09-05", &KNOWN_XIDS_WITHOUT_SPINLOCK, "on"), // The day is from memory.
    ])
    .back_patches(&[("11", &KNOWN_XIDS_COMPRESS_EARLY, "on")]);

const ENDS_BETWEEN_COMPRESSIONS: u64 = 128;
/// So many lines of the valid flags are modelled. The others stand in for each other.
const LINES: usize = 256;
const PLACES_PER_LINE: usize = LINE_BYTES as usize;

/// For the checker.
pub(crate) enum StandbyEvent {
    /// The end of an xid and these subxids has been replayed.
    Ended(Vec<Xid>),
    /// These subxids have their parent in pg_subtrans.
    Assigned(Vec<Xid>),
    Snapshot(Snapshot),
}

pub(crate) struct KnownXids {
    scanner: Rc<Scanner>,
    /// In rising order, each with whether it is still valid.
    list: RefCell<Vec<(Xid, bool)>>,
    tail: Cell<usize>,
    valid: Cell<usize>,
    head: Word,
    spinlock: Option<SpinLock>,
    lines: Vec<Word>,
    last_overflowed: Word,
    ends: Cell<u64>,
    /// The span above which gaps are closed at once, and whether they are closed before that too.
    span_max: usize,
    compresses_early: bool,
    reuses: bool,
    place_cycles: f64,
}

impl KnownXids {
    /// `has_overflowed` says that an assignment has been replayed since the long transaction began.
    pub fn new(setup: &Setup, scanner: Rc<Scanner>, has_overflowed: bool) -> KnownXids {
        let (computer, settings, place) =
            (setup.computer, setup.settings, setup.allocate(LINE_BYTES));
        let list: Vec<(Xid, bool)> =
            scanner.array.oldest_open.map(|xid| (xid, true)).into_iter().collect();
        let head = computer.word(place.at(20), "headKnownAssignedXids");
        let last_overflowed = computer.word(place.at(28), "lastOverflowedXid");
        computer.poke(head, list.len() as u64);
        if has_overflowed || scanner.array.always_overflows {
            computer.poke(last_overflowed, setup.first_xid() - 1);
        }
        let compresses_early = settings.on(&KNOWN_XIDS_COMPRESS_EARLY);
        let places_each = if compresses_early { SUBXID_CACHE_SIZE + 1 } else { 4 };
        KnownXids {
            scanner,
            valid: Cell::new(list.len()),
            list: RefCell::new(list),
            tail: Cell::new(0),
            head,
            spinlock: (!settings.on(&KNOWN_XIDS_WITHOUT_SPINLOCK))
                .then(|| SpinLock::new(computer, place.at(24), "known_assigned_xids_lck")),
            lines: (0..LINES).map(|_| computer.padded_word("KnownAssignedXids")).collect(),
            last_overflowed,
            ends: Cell::new(0),
            span_max: setup.size(places_each * setup.connections_max(), 8) as usize,
            compresses_early,
            reuses: settings.on(&SNAPSHOT_REUSE),
            place_cycles: settings.number(&KNOWN_XID_CYCLES),
        }
    }

    fn array(&self) -> &ProcArray {
        &self.scanner.array
    }

    fn line_of(&self, place: usize) -> Word {
        self.lines[place / PLACES_PER_LINE % LINES]
    }

    /// Reads the head, or moves it, under the spinlock of the older releases.
    async fn access_head(&self, me: &Process, new: Option<usize>) -> usize {
        if let Some(lock) = self.spinlock {
            lock.acquire(me).await;
        }
        let old = new.map_or(me.load(self.head), |new| me.store(self.head, new as u64)).await;
        if let Some(lock) = self.spinlock {
            lock.release(me).await;
        }
        old as usize
    }

    /// `KnownAssignedXidsAdd`, which needs no ProcArrayLock.
    pub async fn add(&self, me: &Process, xids: Range<Xid>) {
        self.valid.set(self.valid.get() + (xids.end - xids.start) as usize);
        self.list.borrow_mut().extend(xids.map(|xid| (xid, true)));
        let head = self.list.borrow().len();
        me.modify(self.line_of(head - 1)).await;
        self.access_head(me, Some(head)).await;
    }

    /// `ExpireTreeKnownAssignedTransactionIds`. `latest` is the highest xid that the tree has had.
    pub async fn end(&self, me: &Process, xids: &[Xid], latest: Xid) {
        let array = self.array();
        array.lock.acquire(me, Exclusive).await;
        self.remove(me, xids).await;
        me.update(array.latest_completed, |known| known.max(latest)).await;
        me.increase(array.completion_count, 1).await;
        me.observe(|| StandbyEvent::Ended(xids.to_vec()));
        array.lock.release(me, Exclusive).await;
    }

    /// `ProcArrayApplyXidAssignment`, once the subxids have their parent.
    pub async fn forget_subxids(&self, me: &Process, subxids: &[Xid]) {
        self.array().lock.acquire(me, Exclusive).await;
        self.remove(me, subxids).await;
        let highest = subxids.iter().copied().max().unwrap_or_default();
        me.update(self.last_overflowed, |known| known.max(highest)).await;
        me.observe(|| StandbyEvent::Assigned(subxids.to_vec()));
        self.array().lock.release(me, Exclusive).await;
    }

    async fn remove(&self, me: &Process, xids: &[Xid]) {
        for xid in xids {
            let found = self.list.borrow().binary_search_by_key(xid, |entry| entry.0);
            let Ok(place) = found else { continue };
            me.modify(self.line_of(place)).await;
            let was_valid = std::mem::take(&mut self.list.borrow_mut()[place].1);
            self.valid.set(self.valid.get() - usize::from(was_valid));
        }
        let gaps =
            self.list.borrow()[self.tail.get()..].iter().take_while(|entry| !entry.1).count();
        self.tail.set(self.tail.get() + gaps);
        self.ends.set(self.ends.get() + 1);
        let span = self.list.borrow().len() - self.tail.get();
        let is_due =
            self.compresses_early && self.ends.get().is_multiple_of(ENDS_BETWEEN_COMPRESSIONS);
        // A tail that moves on leaves nothing to close, but room is needed in the end.
        let is_full = self.list.borrow().len() > LINES * PLACES_PER_LINE + self.span_max;
        if is_full || (is_due || span > self.span_max) && span >= 2 * self.valid.get() {
            me.run_cycles(span as f64 * self.place_cycles);
            self.list.borrow_mut().retain(|entry| entry.1);
            self.tail.set(0);
            me.store(self.head, self.valid.get() as u64).await;
        }
    }

    async fn list_into(&self, me: &Process, snapshot: &mut Snapshot) {
        snapshot.xmax = me.load(self.array().latest_completed).await + 1;
        let places = self.tail.get()..self.access_head(me, None).await;
        let mut scan = me.scan().await;
        for line in places.start / PLACES_PER_LINE..places.end.div_ceil(PLACES_PER_LINE) {
            scan.load(self.lines[line % LINES]).await;
        }
        scan.finish(places.len() as f64 * self.place_cycles);
        snapshot.running_subxids.clear();
        let valid = |entry: &&(Xid, bool)| entry.1 && entry.0 < snapshot.xmax;
        for &(xid, _) in self.list.borrow()[places].iter().filter(valid) {
            snapshot.running_subxids.push(xid);
        }
        snapshot.xmin = snapshot.running_subxids.iter().next().unwrap_or(snapshot.xmax);
        snapshot.overflowed = snapshot.xmin <= me.load(self.last_overflowed).await
            && !me.has(Bug::StandbyMissesOverflow);
    }
}

impl SnapshotAlgorithm for KnownXids {
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            self.array().lock.acquire(me, Shared).await;
            let count = me.load(self.array().completion_count).await;
            if !self.reuses || snapshot.serial == 0 || snapshot.token != count {
                self.list_into(me, snapshot).await;
                snapshot.token = count;
            }
            me.observe(|| StandbyEvent::Snapshot(snapshot.clone()));
            self.scanner.advertise_and_unlock(me, snapshot.xmin).await;
        })
    }
}
