//! Invariants 24 to 26: the WAL on its way to the disk, and to a standby.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};

use std::ops::Range;

use super::Judge;
use crate::base::ids::{Lsn, Xid};
use crate::features::sync_rep::ReplicationEvent;
use crate::wal::WalEvent;
use crate::xact::known_xids::StandbyEvent;
use crate::xact::snapshot::Snapshot;

#[derive(Default)]
pub(super) struct Log {
    /// By process.
    unfinished_from: BTreeMap<usize, Lsn>,
    /// The end of each, by its start.
    records: BTreeMap<Lsn, Lsn>,
    written: Lsn,
    /// By stage.
    on_standby: [Lsn; 3],
    replayed_ends: BTreeSet<Xid>,
    with_known_parent: BTreeSet<Xid>,
}

impl Judge<'_> {
    /// Returns whether the event is one of its own.
    pub(super) fn see_log(&mut self, event: &dyn Any) -> bool {
        let Some(event) = event.downcast_ref() else { return false };
        let log = &mut self.shadow.log;
        match *event {
            WalEvent::Reserved(Range { start, end }) => {
                let is_free = start >= log.written
                    && log.records.range(..end).next_back().is_none_or(|last| *last.1 <= start);
                log.records.insert(start, end);
                log.unfinished_from.insert(self.me, start);
                self.require(is_free, 24, &[], || {
                    format!("the WAL from {start} to {end} was given out twice")
                });
            }
            WalEvent::Inserting(Some(from)) => _ = log.unfinished_from.insert(self.me, from),
            WalEvent::Inserting(None) => _ = log.unfinished_from.remove(&self.me),
            WalEvent::Written(lsn) => {
                log.written = lsn;
                let is_complete = log.unfinished_from.values().all(|&from| from >= lsn);
                self.require(is_complete, 24, &[], || {
                    format!("the WAL was written up to {lsn}, past an unfinished record")
                });
            }
            WalEvent::Reused(lsn) => {
                let written = log.written;
                self.require(lsn <= written, 24, &[], || {
                    format!(
                        "the WAL buffers up to {lsn} were reused, but written only up to {written}"
                    )
                });
            }
        }
        true
    }

    /// The same for the events of replication.
    pub(super) fn see_standby(&mut self, event: &dyn Any) -> bool {
        let log = &mut self.shadow.log;
        match (event.downcast_ref(), event.downcast_ref()) {
            (Some(&ReplicationEvent::Reached(stage, lsn)), _) => {
                log.on_standby[stage as usize] = lsn
            }
            (Some(&ReplicationEvent::Released(stage, lsn)), _) => {
                let reached = log.on_standby[stage as usize];
                self.require(lsn <= reached, 26, &[], || {
                    format!("a commit at {lsn} went on, with the standby only at {reached}")
                });
            }
            (_, Some(StandbyEvent::Ended(xids))) => log.replayed_ends.extend(xids),
            (_, Some(StandbyEvent::Assigned(subxids))) => log.with_known_parent.extend(subxids),
            (_, Some(StandbyEvent::Snapshot(snapshot))) => self.standby_snapshot(snapshot),
            (None, None) => return false,
        }
        true
    }

    /// It counts as running just the xids whose end has not been replayed.
    fn standby_snapshot(&mut self, snapshot: &Snapshot) {
        let log = &self.shadow.log;
        let is_wrong = |&(&xid, life): &(&Xid, &super::transactions::Life)| {
            let asks_parent = snapshot.overflowed && log.with_known_parent.contains(&xid);
            match log.replayed_ends.contains(&xid) {
                // A subxid that was rolled back counts for nothing either way.
                true => !asks_parent && snapshot.counts_as_running(xid),
                false => !snapshot.counts_as_running(if asks_parent { life.top } else { xid }),
            }
        };
        let wrong = self.shadow.transactions.lives.iter().find(is_wrong).map(|(&xid, _)| xid);
        self.require(wrong.is_none(), 25, &[], || {
            format!("a snapshot on the standby was wrong about xid {}", wrong.unwrap_or_default())
        });
    }
}
