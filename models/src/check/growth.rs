//! Invariants 21 to 23: queues, dead rows, sequences and the ends of relations.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};

use super::rows::RowId;
use super::{Judge, Subject};
use crate::access::extending::Extended;
use crate::access::index_inserts::Appended;
use crate::access::inserting::ValueGiven;
use crate::access::queue::QueueEvent;
use crate::base::ids::{Status, Xid};

#[derive(Default)]
pub(super) struct Growth {
    removers: BTreeMap<RowId, Xid>,
    values: BTreeSet<(usize, u64)>,
    added_pages: BTreeMap<u32, u64>,
}

impl Judge<'_> {
    /// Returns whether the event is one of its own.
    pub(super) fn see_growth(&mut self, event: &dyn Any) -> bool {
        if let Some(event) = event.downcast_ref() {
            match *event {
                QueueEvent::Removed(row, xid) => self.removed_from_queue(row, xid),
                QueueEvent::Marked(deleter) => self.marked_dead(deleter),
            }
        } else if let Some(&ValueGiven(table, value)) = event.downcast_ref() {
            self.note(&[], format!("gets {value} from a sequence"));
            let is_new = self.shadow.growth.values.insert((table, value));
            self.require(is_new, 23, &[], || format!("a sequence gave {value} twice"));
        } else if let Some(Extended(relation, pages)) = event.downcast_ref() {
            self.note(
                &[],
                format!(
                    "adds the pages {} to {} to relation {relation}",
                    pages.start,
                    pages.end - 1
                ),
            );
            let size = self.shadow.growth.added_pages.insert(*relation, pages.end).unwrap_or(0);
            self.require(size == pages.start, 23, &[], || {
                format!("page {} was added twice", pages.start)
            });
        } else if let Some(Appended { leaf, rightmost }) = event.downcast_ref() {
            self.require(leaf == rightmost, 23, &[], || {
                "an ascending key went to a leaf that had split".to_owned()
            });
        } else {
            return false;
        }
        true
    }

    fn removed_from_queue(&mut self, row: RowId, xid: Xid) {
        let name = self.row_name(row);
        self.note(&[Subject::Row(row)], format!("takes {name} out of its queue as xid {xid}"));
        let earlier = self.shadow.growth.removers.insert(row, xid);
        let is_first =
            earlier.is_none_or(|other| self.shadow.transactions.outcome(other) == Status::Aborted);
        self.require(is_first, 21, &[Subject::Row(row)], || format!("{name} was taken out twice"));
    }

    fn marked_dead(&mut self, deleter: Xid) {
        let ended = self.shadow.transactions.lives[&deleter].ended;
        let is_needed = ended.is_none_or(|order| self.shadow.snapshots.is_any_from_before(order));
        self.require(!is_needed, 22, &[], || {
            format!(
                "a row that xid {deleter} had deleted was marked dead while a snapshot could see it"
            )
        });
    }
}
