//! Read-write conflicts between serializable transactions, and the aborts that they cause.
//!
//! Every anomaly has two conflicts in a row, from a first transaction through a pivot to a last
//! one that commits before the other two. Whoever would complete that fails at its commit.
//! PostgreSQL often fails it sooner, and spares some read-only transactions.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use super::{Serializable, Ssi, Target};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::Xid;
use crate::process::Process;

/// A commit becomes visible at some time between the two ticks.
#[derive(Default)]
struct Progress {
    prepared: Cell<Option<u64>>,
    finished: Cell<Option<u64>>,
}

impl Progress {
    fn is_prepared(&self) -> bool {
        self.prepared.get().is_some()
    }

    fn has_aborted(&self) -> bool {
        self.finished.get().is_some() && !self.is_prepared()
    }

    fn may_commit_before(&self, other: &Progress) -> bool {
        self.prepared
            .get()
            .is_some_and(|prepared| other.finished.get().is_none_or(|finished| prepared < finished))
    }
}

/// The other end of a conflict. Its progress still matters after it has been released.
struct Peer {
    progress: Rc<Progress>,
    node: Weak<Node>,
}

#[derive(Default)]
pub(super) struct Node {
    began: u64,
    progress: Rc<Progress>,
    /// Those who read what it overwrote, and those who overwrote what it read.
    conflicts_in: RefCell<Vec<Peer>>,
    conflicts_out: RefCell<Vec<Peer>>,
}

impl Node {
    pub fn new(began: u64) -> Rc<Node> {
        Rc::new(Node { began, ..Node::default() })
    }

    /// It fails if it is a dangerous pivot, or next to one that is past failing.
    pub fn try_prepare(&self, tick: u64) -> bool {
        self.progress.prepared.set(Some(tick));
        let (conflicts_in, conflicts_out) =
            (self.conflicts_in.borrow(), self.conflicts_out.borrow());
        let mut neighbours =
            conflicts_in.iter().chain(conflicts_out.iter()).filter_map(|peer| peer.node.upgrade());
        let fails = self.is_dangerous_pivot(|first| !first.has_aborted())
            || neighbours.any(|pivot| {
                pivot.progress.is_prepared() && pivot.is_dangerous_pivot(Progress::is_prepared)
            });
        self.progress.prepared.set((!fails).then_some(tick));
        !fails
    }

    fn is_dangerous_pivot(&self, counts: impl Fn(&Progress) -> bool) -> bool {
        self.conflicts_out
            .borrow()
            .iter()
            .filter(|last| last.progress.may_commit_before(&self.progress))
            .any(|last| {
                let follows = |first: &Peer| {
                    counts(&first.progress) && last.progress.may_commit_before(&first.progress)
                };
                self.conflicts_in.borrow().iter().any(follows)
            })
    }

    pub fn finish(&self, tick: u64) {
        self.progress.finished.set(Some(tick));
    }

    /// Whether it still counts for a transaction that is running.
    fn overlaps(&self, running: &Node) -> bool {
        let finished = self.progress.finished.get();
        !std::ptr::eq(self, running)
            && !self.progress.has_aborted()
            && finished.is_none_or(|end| end > running.began)
    }
}

impl Ssi {
    /// `RegisterPredicateLockingXid`.
    /// Only a top-level xid takes the lock. Readers find a subxid through its parent.
    pub async fn register_xid(
        &self,
        me: &Process,
        transaction: &mut Serializable,
        xid: Xid,
        is_top: bool,
    ) {
        self.writers.borrow_mut().insert(xid, transaction.node.clone());
        transaction.xids.push(xid);
        if is_top {
            self.hash_lock.acquire(me, Exclusive).await;
            self.hash_lock.release(me, Exclusive).await;
        }
    }

    /// `CheckForSerializableConflictOut`: the reader has met a version that it cannot see.
    pub async fn read_past(&self, me: &Process, reader: &Serializable, writer: Xid) {
        let writer = self.writers.borrow().get(&writer).cloned();
        if let Some(writer) = writer
            .filter(|writer| writer.overlaps(&reader.node) && !me.has(Bug::SsiMissesConflictOut))
        {
            self.flag(me, &reader.node, &writer).await;
        }
    }

    /// `CheckForSerializableConflictIn`.
    pub async fn write(&self, me: &Process, writer: &Serializable, targets: [Target; 3]) {
        for target in targets {
            for reader in self.predicate_locks.readers_of(me, target).await {
                if reader.overlaps(&writer.node) {
                    self.flag(me, &reader, &writer.node).await;
                }
            }
        }
    }

    /// `FlagRWConflict`.
    async fn flag(&self, me: &Process, reader: &Rc<Node>, writer: &Rc<Node>) {
        if reader
            .conflicts_out
            .borrow()
            .iter()
            .any(|peer| Rc::ptr_eq(&peer.progress, &writer.progress))
        {
            return;
        }
        let peer =
            |node: &Rc<Node>| Peer { progress: node.progress.clone(), node: Rc::downgrade(node) };
        self.hash_lock.acquire(me, Exclusive).await;
        reader.conflicts_out.borrow_mut().push(peer(writer));
        writer.conflicts_in.borrow_mut().push(peer(reader));
        me.compute(self.record_ns);
        self.hash_lock.release(me, Exclusive).await;
    }
}
