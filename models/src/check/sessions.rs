//! Invariants 27 to 29: the pooler, NOTIFY and pg_stat_statements.

use std::any::Any;
use std::collections::BTreeSet;

use pgcurve_sim::Word;
use rustc_hash::FxHashMap;

use super::Judge;
use crate::base::ids::Xid;
use crate::clients::pooler::Linked;
use crate::features::notify::Queued;
use crate::features::statements::Counted;

#[derive(Default)]
pub(super) struct Sessions {
    /// The backends whose client's transaction is not over.
    pub linked: BTreeSet<usize>,
    last_notifier: Option<Xid>,
    calls: FxHashMap<Word, u64>,
}

impl Judge<'_> {
    /// Returns whether the event is one of its own.
    pub(super) fn see_sessions(&mut self, event: &dyn Any) -> bool {
        let sessions = &mut self.shadow.sessions;
        if let Some(&Linked(backend)) = event.downcast_ref() {
            let was_free = sessions.linked.insert(backend);
            self.note(&[], "gets a client from the pooler".to_owned());
            self.require(was_free, 27, &[], || {
                format!("backend {backend} got a client inside a transaction")
            });
        } else if let Some(&Queued(xid)) = event.downcast_ref() {
            let earlier = sessions.last_notifier.replace(xid);
            self.note(&[], format!("queues a notification as xid {xid}"));
            let is_in_order = earlier.is_none_or(|other| self.shadow.transactions.has_ended(other));
            self.require(is_in_order, 28, &[], || {
                format!("xid {xid} queued behind a notifier that was still running")
            });
        } else if let Some(&Counted(entry, calls)) = event.downcast_ref() {
            let executions = sessions.calls.entry(entry).or_default();
            *executions += 1;
            let executions = *executions;
            self.note(&[], format!("counts call {calls} of a statement"));
            self.require(calls == executions, 29, &[], || {
                format!("an entry had {calls} calls after {executions}")
            });
        } else {
            return false;
        }
        true
    }
}
