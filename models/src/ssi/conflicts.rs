//! Read-write conflicts between serializable transactions, and the aborts that they cause.
//!
//! A transaction with a conflict in and a conflict out is a pivot, and no pivot may commit.
//! PostgreSQL spares some pivots by the order of the commits, so it aborts somewhat fewer.

use std::cell::Cell;
use std::rc::Rc;

use super::{Serializable, Ssi, Target};
use crate::check::Bug;
use crate::lwlock::Mode::Exclusive;
use crate::proc_array::Xid;
use crate::process::Process;

#[derive(Default)]
pub(super) struct Node {
    began: u64,
    finished: Cell<Option<u64>>,
    prepared: Cell<bool>,
    has_conflict_in: Cell<bool>,
    has_conflict_out: Cell<bool>,
}

impl Node {
    pub fn new(began: u64) -> Rc<Node> {
        Rc::new(Node { began, ..Node::default() })
    }

    fn is_pivot(&self) -> bool {
        self.has_conflict_in.get() && self.has_conflict_out.get()
    }

    pub fn try_prepare(&self) -> bool {
        self.prepared.set(!self.is_pivot());
        self.prepared.get()
    }

    pub fn finish(&self, tick: u64) {
        self.finished.set(Some(tick));
    }

    /// Whether it still counts for a transaction that is running.
    fn overlaps(&self, running: &Node) -> bool {
        !std::ptr::eq(self, running)
            && self.finished.get().is_none_or(|end| self.prepared.get() && end > running.began)
    }
}

impl Ssi {
    /// `RegisterPredicateLockingXid`.
    pub async fn register_xid(&self, me: &Process, transaction: &mut Serializable, xid: Xid) {
        self.hash_lock.acquire(me, Exclusive).await;
        self.writers.borrow_mut().insert(xid, transaction.node.clone());
        transaction.xids.push(xid);
        self.hash_lock.release(me, Exclusive).await;
    }

    /// `CheckForSerializableConflictOut`: the reader has met a version that it cannot see.
    /// Returns whether it may go on.
    pub async fn read_past(&self, me: &Process, reader: &Serializable, writer: Xid) -> bool {
        let writer = self.writers.borrow().get(&writer).cloned();
        match writer
            .filter(|writer| writer.overlaps(&reader.node) && !me.has(Bug::SsiMissesConflictOut))
        {
            Some(writer) => self.flag(me, &reader.node, &writer, &writer).await,
            None => true,
        }
    }

    /// `CheckForSerializableConflictIn`. Returns whether the writer may go on.
    pub async fn write(&self, me: &Process, writer: &Serializable, targets: [Target; 3]) -> bool {
        for target in targets {
            for reader in self.predicate_locks.readers_of(me, target).await {
                if reader.overlaps(&writer.node)
                    && !self.flag(me, &reader, &writer.node, &reader).await
                {
                    return false;
                }
            }
        }
        true
    }

    /// `FlagRWConflict`. A pivot fails at its commit, and if it is past that, the caller must fail.
    async fn flag(&self, me: &Process, reader: &Node, writer: &Node, other: &Node) -> bool {
        self.hash_lock.acquire(me, Exclusive).await;
        reader.has_conflict_out.set(true);
        writer.has_conflict_in.set(true);
        let too_late_for_other = other.is_pivot() && other.prepared.get();
        me.compute(self.record_ns);
        self.hash_lock.release(me, Exclusive).await;
        !too_late_for_other
    }
}
