//! Invariants 19 and 20: who holds which row, and what the MultiXacts say.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::rows::RowId;
use super::{Judge, Subject};
use crate::base::ids::{RowMode, Status, Xid};
use crate::xact::multixact::{Member, MultiEvent};

#[derive(Default)]
pub(super) struct RowLocks {
    holders: BTreeMap<RowId, Vec<Member>>,
    lists: BTreeMap<u64, Rc<[Member]>>,
}

impl Judge<'_> {
    pub(super) fn row_locked(&mut self, row: RowId, xid: Xid, mode: RowMode) {
        let name = self.row_name(row);
        self.note(&[Subject::Row(row)], format!("locks {name} for {mode} as xid {xid}"));
        let transactions = &self.shadow.transactions;
        let holders = self.shadow.row_locks.holders.entry(row).or_default();
        holders.retain(|held| {
            !transactions.has_ended(held.xid) && transactions.outcome(held.xid) != Status::Aborted
        });
        let is_rival = |held: &&Member| {
            held.mode.conflicts_with(mode) && transactions.lives[&held.xid].owner != self.me
        };
        let rival = holders.iter().find(is_rival).copied();
        holders.push(Member { xid, mode });
        if let Some(Member { xid: other, mode: held }) = rival {
            self.require(false, 19, &[Subject::Row(row)], || {
                format!("xid {xid} got {name} for {mode} while xid {other} held it for {held}")
            });
        }
    }

    /// Returns whether the event is one of its own.
    pub(super) fn see_multixacts(&mut self, event: &dyn Any) -> bool {
        let Some(event) = event.downcast_ref::<MultiEvent>() else { return false };
        let (MultiEvent::Created(id, members) | MultiEvent::Read(id, members)) = event;
        let xids: Vec<Xid> = members.iter().map(|member| member.xid).collect();
        let xids = super::listed(xids);
        let known = self.shadow.row_locks.lists.get(id).cloned();
        let holds = match event {
            MultiEvent::Created(..) => {
                self.note(&[], format!("makes MultiXact {id} of {xids}"));
                self.shadow.row_locks.lists.insert(*id, members.clone()).is_none()
            }
            MultiEvent::Read(..) => known.unwrap_or_default() == *members,
        };
        self.require(holds, 20, &[], || {
            format!("MultiXact {id} was taken for {xids}, but made otherwise")
        });
        true
    }
}
