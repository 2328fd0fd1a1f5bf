//! Invariants 5 and 11 to 16: the life of each xid, CLOG and the hints.

use std::any::Any;
use std::collections::BTreeMap;

use super::{Judge, Subject};
use crate::access::visibility::Hinted;
use crate::backend::commit::EndRecorded;
use crate::base::ids::{Lsn, Status, Xid};
use crate::xact::clog::StatusEvent;
use crate::xact::searching::FoundOver;
use crate::xact::slru::SlotReassigned;
use crate::xact::snapshot::Completion;
use crate::xact::xids::Assigned;

pub(super) struct Life {
    pub owner: usize,
    /// Itself, unless it is a subxid.
    pub top: Xid,
    pub status: Status,
    /// Its commit record's end, and whether the commit waits for that to be flushed.
    record: Option<(Lsn, bool)>,
    /// How many ends came before its own.
    pub ended: Option<u64>,
}

/// The xids of this run. Older ones committed long ago.
#[derive(Default)]
pub(super) struct Transactions {
    pub lives: BTreeMap<Xid, Life>,
    pub ends: u64,
}

impl Transactions {
    /// A subxid that defers to its parent has the parent's status.
    pub fn outcome(&self, xid: Xid) -> Status {
        match self.lives.get(&xid) {
            None => Status::Committed,
            Some(life) if life.status == Status::SubCommitted => self.outcome(life.top),
            Some(life) => life.status,
        }
    }

    pub fn has_ended(&self, xid: Xid) -> bool {
        self.lives.get(&xid).is_none_or(|life| life.ended.is_some())
    }
}

impl Judge<'_> {
    /// Returns whether the event is one of its own.
    pub(super) fn see_transactions(&mut self, event: &dyn Any) -> bool {
        if let Some(&Assigned { xid, parent }) = event.downcast_ref() {
            self.assigned(xid, parent);
        } else if let Some(&EndRecorded { xid, lsn, waits }) = event.downcast_ref() {
            self.end_recorded(xid, lsn, waits);
        } else if let Some(event) = event.downcast_ref() {
            match *event {
                StatusEvent::Set(xid, status) => self.status_set(xid, status),
                StatusEvent::Read(xid, status) => self.status_read(xid, status),
                StatusEvent::TreeSet(xid, ref subxids, status) => {
                    self.tree_status_set(xid, subxids, status)
                }
            }
        } else if let Some(&SlotReassigned { lock, page, hazard }) = event.downcast_ref() {
            self.slru_slot_reassigned(lock, page, hazard);
        } else if let Some(completion) = event.downcast_ref() {
            match *completion {
                Completion::Ended(xid) => self.ended(xid),
                Completion::Counted => self.completion_noted(),
            }
        } else if let Some(&FoundOver(xid)) = event.downcast_ref() {
            self.found_not_in_progress(xid);
        } else if let Some(&Hinted { xid, committed, needs_flush }) = event.downcast_ref() {
            self.hinted(xid, committed, needs_flush);
        } else {
            return false;
        }
        true
    }

    fn note_of(&mut self, xid: Xid, text: String) {
        self.note(&[Subject::Xid(xid), Subject::Process(self.me)], text);
    }

    fn require_of(&mut self, xid: Xid, holds: bool, invariant: usize, finding: &str) {
        self.require(holds, invariant, &[Subject::Xid(xid)], || format!("xid {xid} {finding}"));
    }

    /// Called under XidGenLock.
    fn assigned(&mut self, xid: Xid, parent: Option<Xid>) {
        self.note_of(
            xid,
            parent
                .map_or(format!("gets xid {xid}"), |top| format!("gets subxid {xid} under {top}")),
        );
        let lives = &self.shadow.transactions.lives;
        let is_new = lives.last_key_value().is_none_or(|(&last, _)| last < xid);
        let advertised = |life: &Life| {
            self.computer.peek(self.server.database.proc_array.entries[life.owner].xid)
        };
        let hidden = lives.iter().find(|&(&xid, life)| {
            life.top == xid && life.ended.is_none() && advertised(life) != xid
        });
        if let Some((&hidden, _)) = hidden {
            self.require_of(
                hidden,
                false,
                5,
                &format!("was not yet advertised when xid {xid} was given out"),
            );
        }
        self.require_of(xid, is_new, 5, "was given out twice, or out of order");
        self.require_of(
            xid,
            self.server.database.clog.has_page_for(xid),
            5,
            "was given out with no CLOG page",
        );
        let life = Life {
            owner: self.me,
            top: parent.unwrap_or(xid),
            status: Status::InProgress,
            record: None,
            ended: None,
        };
        self.shadow.transactions.lives.insert(xid, life);
    }

    fn end_recorded(&mut self, xid: Xid, lsn: Lsn, waits: bool) {
        self.note_of(xid, format!("logs the end of xid {xid}"));
        self.shadow
            .transactions
            .lives
            .entry(xid)
            .and_modify(|life| life.record = Some((lsn, waits)));
    }

    /// The commit record of the xid's top-level transaction, and whether it has been flushed.
    fn commit_record(&self, xid: Xid) -> Option<(bool, bool)> {
        let lives = &self.shadow.transactions.lives;
        let (lsn, waits) = lives[&lives.get(&xid)?.top].record?;
        Some((lsn <= self.server.database.wal.peek_flushed(self.computer), waits))
    }

    fn status_set(&mut self, xid: Xid, status: Status) {
        self.note_of(xid, format!("sets xid {xid} to {status} in CLOG"));
        let Some(life) = self.shadow.transactions.lives.get_mut(&xid) else {
            return self.require_of(xid, false, 12, "had its status set, but was never given out");
        };
        let (was, top) = (std::mem::replace(&mut life.status, status), life.top);
        self.require_of(xid, was != status, 15, "had its status set twice");
        let may_change = matches!(
            (was, status),
            (Status::InProgress, _) | (Status::SubCommitted, Status::Committed)
        );
        self.require_of(xid, may_change, 12, &format!("went from {was} to {status}"));
        if status == Status::Committed {
            let durable_enough =
                self.commit_record(xid).is_some_and(|(flushed, waits)| flushed || !waits);
            self.require_of(xid, durable_enough, 11, "was committed in CLOG ahead of its record");
            let with_parent = self.shadow.transactions.outcome(top) == Status::Committed;
            self.require_of(xid, with_parent, 12, "was committed ahead of its parent");
        }
    }

    /// The backend goes on, so its own work or its leader's must be complete.
    fn tree_status_set(&mut self, xid: Xid, subxids: &[Xid], status: Status) {
        for &xid in [xid].iter().chain(subxids) {
            let is_set = self.shadow.transactions.lives[&xid].status == status;
            self.require_of(xid, is_set, 15, "did not have its status when its backend went on");
        }
    }

    fn status_read(&mut self, xid: Xid, found: Status) {
        let truth =
            self.shadow.transactions.lives.get(&xid).map_or(Status::Committed, |life| life.status);
        self.note_of(xid, format!("reads {found} for xid {xid} in CLOG"));
        self.require_of(xid, found == truth, 12, &format!("was read as {found}, but is {truth}"));
    }

    fn slru_slot_reassigned(&mut self, lock: &str, page: u64, hazard: Option<&str>) {
        self.note(&[Subject::Slru], format!("gives a slot under {lock} to page {page}"));
        self.require(hazard.is_none(), 13, &[Subject::Slru], || {
            format!("page {page} went into a slot that {}", hazard.unwrap_or_default())
        });
    }

    /// An xid leaves the process array, and its remaining subxids with it.
    fn ended(&mut self, xid: Xid) {
        self.note_of(xid, format!("removes xid {xid} from the process array"));
        let transactions = &mut self.shadow.transactions;
        let (was_running, order) = (!transactions.has_ended(xid), transactions.ends);
        let ahead_of_clog = transactions
            .lives
            .get(&xid)
            .is_some_and(|life| life.record.is_some() && life.status == Status::InProgress);
        for (_, life) in transactions
            .lives
            .range_mut(xid..)
            .filter(|(other, life)| **other == xid || life.top == xid)
        {
            life.ended.get_or_insert(order);
        }
        transactions.ends += 1;
        self.require_of(xid, was_running, 15, "was ended twice");
        self.require_of(xid, !ahead_of_clog, 11, "left the process array ahead of CLOG");
    }

    fn completion_noted(&mut self) {
        let (count, ends) = (
            self.computer.peek(self.server.database.proc_array.completion_count),
            self.shadow.transactions.ends,
        );
        self.require(count == ends, 16, &[], || {
            format!("the completion count was {count} after {ends} ends")
        });
    }

    /// A released savepoint gives its lock up early, and its waiters go on to its parent's.
    pub(super) fn xid_unlocked(&mut self, xid: Xid) {
        let transactions = &self.shadow.transactions;
        let is_subxid = transactions.lives.get(&xid).is_some_and(|life| life.top != xid);
        self.require_of(
            xid,
            is_subxid || transactions.has_ended(xid),
            11,
            "was unlocked while still in the process array",
        );
    }

    fn found_not_in_progress(&mut self, xid: Xid) {
        self.note_of(xid, format!("finds xid {xid} not in progress"));
        let transactions = &self.shadow.transactions;
        // An overflowed subxid is looked up in CLOG, where an abort shows first. That is harmless.
        let is_over = transactions.has_ended(xid) || transactions.outcome(xid) == Status::Aborted;
        self.require_of(xid, is_over, 11, "was reported as over while still in the process array");
    }

    fn hinted(&mut self, xid: Xid, committed: bool, needs_flush: bool) {
        let word = if committed { "committed" } else { "aborted" };
        self.note_of(xid, format!("hints xid {xid} as {word}"));
        let transactions = &self.shadow.transactions;
        let (outcome, has_ended) = (transactions.outcome(xid), transactions.has_ended(xid));
        let agrees = match outcome {
            Status::InProgress => has_ended && !committed,
            _ => committed == (outcome == Status::Committed),
        };
        self.require_of(xid, agrees, 14, &format!("was hinted as {word}, but is {outcome}"));
        let flushed = self.commit_record(xid).is_none_or(|(flushed, _)| flushed);
        self.require_of(
            xid,
            !(committed && needs_flush) || flushed,
            14,
            "was hinted before its commit was flushed",
        );
    }
}
