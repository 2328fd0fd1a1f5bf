//! Invariants 6, 7, 9, 10 and 31. A snapshot is judged by what it says, not by how it was taken.

use std::any::Any;

use super::{Judge, Subject};
use crate::base::ids::{NO_XID, Xid};
use crate::xact::snapshot::csn::OldestActive;
use crate::xact::snapshot::{Snapshot, SnapshotEvent};

#[derive(Clone, Default)]
struct Held {
    ends_when_wanted: u64,
    /// The bounds of the backend's last snapshot.
    xmin: Xid,
    xmax: Xid,
    in_use: bool,
    /// It shows the state after this many ends.
    instant: u64,
    /// The algorithm has said which instant that is.
    declared: Option<u64>,
}

pub(super) struct Snapshots {
    held: Vec<Held>,
    highest_horizon: Xid,
}

impl Snapshots {
    pub fn new(processes: usize) -> Snapshots {
        Snapshots { held: vec![Held::default(); processes], highest_horizon: NO_XID }
    }

    /// Whether some snapshot in use was taken before so many ends.
    pub fn is_any_from_before(&self, ends: u64) -> bool {
        self.held.iter().any(|held| held.in_use && held.instant <= ends)
    }

    pub fn instant_of(&self, process: usize) -> u64 {
        self.held[process].instant
    }
}

impl Judge<'_> {
    /// Returns whether the event is one of its own.
    pub(super) fn see_snapshots(&mut self, event: &dyn Any) -> bool {
        if let Some(&OldestActive(oldest)) = event.downcast_ref() {
            self.oldest_active_moved(oldest);
            return true;
        }
        let Some(event) = event.downcast_ref() else { return false };
        match *event {
            SnapshotEvent::Wanted => self.snapshot_wanted(),
            SnapshotEvent::Declared => self.snapshot_declared(),
            SnapshotEvent::Taken(ref snapshot) => self.snapshot_taken(snapshot),
            SnapshotEvent::Asked(xid, as_running) => self.snapshot_asked(xid, as_running),
            SnapshotEvent::Dropped => self.snapshot_dropped(),
            SnapshotEvent::HorizonComputed(horizon) => self.horizon_computed(horizon),
        }
        true
    }

    fn oldest_active_moved(&mut self, oldest: Xid) {
        let (me, mut earlier) = (self.me, self.shadow.transactions.lives.range(..oldest));
        let passed = earlier.find(|(_, life)| life.ended.is_none()).map_or(NO_XID, |it| *it.0);
        self.require(passed == NO_XID, 31, &[Subject::Xid(passed), Subject::Process(me)], || {
            format!("backend {me} moved the oldest active xid to {oldest}, past xid {passed}, which still runs")
        });
    }

    fn snapshot_wanted(&mut self) {
        let held = &mut self.shadow.snapshots.held[self.me];
        (held.ends_when_wanted, held.in_use) = (self.shadow.transactions.ends, false);
        held.declared = None;
    }

    fn snapshot_declared(&mut self) {
        self.shadow.snapshots.held[self.me].declared = Some(self.shadow.transactions.ends);
    }

    /// The answer of an algorithm whose snapshots list nothing.
    fn snapshot_asked(&mut self, xid: Xid, as_running: bool) {
        let (me, instant) = (self.me, self.shadow.snapshots.held[self.me].instant);
        let life = self.shadow.transactions.lives.get(&xid);
        let was_running = life.is_some_and(|life| life.ended.is_none_or(|order| order >= instant));
        self.require(as_running == was_running, 6, &[Subject::Xid(xid), Subject::Process(me)], || {
            let [said, truth] = [as_running, was_running].map(|running| if running { "running" } else { "ended" });
            format!("the snapshot of backend {me} counted xid {xid} as {said}, which was {truth} at its instant")
        });
    }

    fn snapshot_taken(&mut self, snapshot: &Snapshot) {
        let (me, Snapshot { xmin, xmax, running, .. }) = (self.me, snapshot);
        self.note(
            &[Subject::Process(me)],
            format!("takes the snapshot {xmin}:{xmax}:{}", super::listed(running.iter())),
        );
        self.check_shape(snapshot);
        let instant = self.instant_shown_by(snapshot);
        let held = &mut self.shadow.snapshots.held[me];
        (held.xmin, held.xmax, held.in_use, held.instant) = (*xmin, *xmax, true, instant);
        let horizon = self.shadow.snapshots.highest_horizon;
        self.require(*xmin >= horizon, 9, &[], || {
            format!("backend {me} took a snapshot with xmin {xmin}, below a horizon of {horizon}")
        });
        self.check_advertised_xmin();
        self.horizon_computed(snapshot.global_xmin);
    }

    fn snapshot_dropped(&mut self) {
        self.shadow.snapshots.held[self.me].in_use = false;
    }

    fn check_shape(&mut self, snapshot: &Snapshot) {
        let (me, last) = (self.me, &self.shadow.snapshots.held[self.me]);
        let mut listed: Vec<Xid> = snapshot.running.iter().collect();
        listed.sort_unstable();
        let in_bounds = listed.is_sorted_by(|a, b| a < b)
            && listed.iter().all(|xid| (snapshot.xmin..snapshot.xmax).contains(xid))
            && snapshot.xmin <= snapshot.xmax
            && snapshot.xmax <= self.computer.peek(self.server.database.proc_array.next_xid);
        let rises = snapshot.xmin >= last.xmin && snapshot.xmax >= last.xmax;
        self.require(in_bounds, 7, &[Subject::Process(me)], || {
            format!("backend {me} took a snapshot whose bounds and list disagree")
        });
        self.require(rises, 7, &[Subject::Process(me)], || {
            format!("backend {me} took a snapshot with lower bounds than its last")
        });
    }

    /// Each other xid narrows down when the snapshot can have been true. Some instant during the
    /// call must be left.
    fn instant_shown_by(&mut self, snapshot: &Snapshot) -> u64 {
        let (me, transactions) = (self.me, &self.shadow.transactions);
        let Held { ends_when_wanted, declared, .. } = self.shadow.snapshots.held[me];
        let mut earliest = (declared.unwrap_or(ends_when_wanted), None);
        let mut latest = (declared.unwrap_or(transactions.ends), None);
        let is_judged = |xid: Xid, owner: usize, top: Xid| {
            let is_asked_later =
                declared.is_some() && (snapshot.xmin..snapshot.xmax).contains(&xid);
            !(is_asked_later
                || owner == me && !transactions.has_ended(top)
                || snapshot.overflowed && top != xid)
        };
        for (&xid, life) in
            transactions.lives.iter().filter(|&(&xid, life)| is_judged(xid, life.owner, life.top))
        {
            let order = life.ended.unwrap_or(u64::MAX - 1);
            if snapshot.counts_as_running(xid) {
                latest = if order < latest.0 { (order, Some(xid)) } else { latest };
            } else if order + 1 > earliest.0 {
                earliest = (order + 1, Some(xid));
            }
        }
        let blamed: Vec<Subject> =
            [earliest.1, latest.1].into_iter().flatten().map(Subject::Xid).collect();
        self.require(earliest.0 <= latest.0, 6, &[&blamed[..], &[Subject::Process(me)]].concat(), || {
            let claims = [earliest.1.map(|xid| format!("xid {xid} as ended")), latest.1.map(|xid| format!("xid {xid} as running"))];
            let claims: Vec<String> = claims.into_iter().flatten().collect();
            format!("backend {me} took a snapshot that counts {}, which was never so during the call", claims.join(" and "))
        });
        earliest.0
    }

    pub(super) fn check_advertised_xmin(&mut self) {
        let (me, xmin) = (self.me, self.shadow.snapshots.held[self.me].xmin);
        let advertised = self.computer.peek(self.server.database.proc_array.entries[me].xmin);
        self.require(
            advertised != NO_XID && advertised <= xmin,
            10,
            &[Subject::Process(me)],
            || {
                format!(
                    "backend {me} used a snapshot with xmin {xmin}, but advertised {advertised}"
                )
            },
        );
    }

    fn horizon_computed(&mut self, horizon: Xid) {
        let (me, shadow) = (self.me, &mut *self.shadow);
        shadow.snapshots.highest_horizon = shadow.snapshots.highest_horizon.max(horizon);
        let running = shadow
            .transactions
            .lives
            .iter()
            .filter(|(_, life)| life.ended.is_none())
            .map(|(&xid, _)| xid);
        let in_use = shadow.snapshots.held.iter().filter(|held| held.in_use).map(|held| held.xmin);
        let needed = running.chain(in_use).min().unwrap_or(horizon);
        self.require(horizon <= needed, 9, &[], || {
            format!(
                "backend {me} computed a horizon of {horizon} while xid {needed} was still needed"
            )
        });
    }
}
