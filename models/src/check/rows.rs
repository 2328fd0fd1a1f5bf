//! Invariants 8, 17 and 18: what each transaction read and wrote.
//!
//! Every update adds one to its row. A read is right if it finds as many as its snapshot covers,
//! which also makes the sums over a transaction's tables agree.

use std::any::Any;
use std::collections::BTreeMap;

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Judge, Subject};
use crate::access::queue::KEY_MARK;
use crate::access::state::RowEvent;
use crate::base::ids::{Status, Xid};

/// A table's number and a row's.
pub(super) type RowId = (usize, u64);

/// The value of each row when one transaction read it, and when it replaced it.
#[derive(Clone, Default)]
struct Accesses {
    reads: Vec<(RowId, u64)>,
    writes: Vec<(RowId, u64, Xid)>,
}

pub(super) struct Rows {
    updaters: BTreeMap<RowId, Vec<Xid>>,
    open: Vec<Accesses>,
    committed: Vec<Accesses>,
}

impl Rows {
    pub fn new(processes: usize) -> Rows {
        Rows {
            updaters: BTreeMap::new(),
            open: vec![Accesses::default(); processes],
            committed: Vec::new(),
        }
    }
}

impl Judge<'_> {
    /// Returns whether the event is one of its own.
    pub(super) fn see_rows(&mut self, event: &dyn Any) -> bool {
        let Some(event) = event.downcast_ref() else { return false };
        match *event {
            RowEvent::Read(row, found) => self.row_read(row, found),
            RowEvent::Updated(row, xid, replaced) => self.row_updated(row, xid, replaced),
            RowEvent::Locked(row, xid, mode) => self.row_locked(row, xid, mode),
            RowEvent::TransactionOver { committed } => self.transaction_over(committed),
        }
        true
    }

    /// The row's updaters that have not aborted, each with when it ended and whether it is ours.
    fn updaters_of(&self, row: RowId) -> Vec<(Xid, Option<u64>, bool)> {
        let transactions = &self.shadow.transactions;
        let updaters = self.shadow.rows.updaters.get(&row).into_iter().flatten();
        let describe = |&xid: &Xid| {
            let life = &transactions.lives[&xid];
            (xid, life.ended, life.owner == self.me && life.ended.is_none())
        };
        updaters
            .filter(|&&xid| transactions.outcome(xid) != Status::Aborted)
            .map(describe)
            .collect()
    }

    pub(super) fn row_name(&self, (table, row): RowId) -> String {
        format!("row {} of {}", row & !KEY_MARK, self.server.database.workload.tables[table].name)
    }

    fn row_read(&mut self, row: RowId, found: u64) {
        let (me, name) = (self.me, self.row_name(row));
        self.note(&[Subject::Row(row)], format!("reads {found} in {name}"));
        self.check_advertised_xmin();
        let (updaters, instant) = (self.updaters_of(row), self.shadow.snapshots.instant_of(me));
        let is_own = updaters.last().is_some_and(|last| last.2);
        let due = updaters
            .iter()
            .filter(|updater| is_own || updater.1.is_some_and(|order| order < instant))
            .count() as u64;
        self.require(found == due, 17, &[Subject::Row(row)], || {
            format!("backend {me} read {found} in {name}, where its snapshot holds {due}")
        });
        self.shadow.rows.open[me].reads.push((row, found));
    }

    fn row_updated(&mut self, row: RowId, xid: Xid, replaced: u64) {
        let (me, name, updaters) = (self.me, self.row_name(row), self.updaters_of(row));
        self.note(
            &[Subject::Row(row), Subject::Xid(xid)],
            format!("raises {name} to {} as xid {xid}", replaced + 1),
        );
        if let Some(&(other, ..)) =
            updaters.iter().find(|updater| updater.1.is_none() && !updater.2)
        {
            let subjects = [Subject::Row(row), Subject::Xid(other)];
            self.require(false, 8, &subjects, || {
                format!("xid {xid} overwrote {name} while xid {other} was still running")
            });
        }
        let due = updaters.len() as u64;
        self.require(replaced == due, 17, &[Subject::Row(row)], || {
            format!("xid {xid} built on {replaced} in {name}, which held {due}")
        });
        self.shadow.rows.updaters.entry(row).or_default().push(xid);
        self.shadow.rows.open[me].writes.push((row, replaced, xid));
    }

    fn transaction_over(&mut self, committed: bool) {
        self.shadow.sessions.linked.remove(&self.me);
        let mut accesses = std::mem::take(&mut self.shadow.rows.open[self.me]);
        // A read of its own write tells nothing about the others.
        accesses.reads.retain(|read| {
            !accesses.writes.iter().any(|write| write.0 == read.0 && write.1 < read.1)
        });
        accesses
            .writes
            .retain(|write| self.shadow.transactions.outcome(write.2) == Status::Committed);
        self.shadow.rows.committed.extend(committed.then_some(accesses));
    }

    /// Whoever read a value comes after its writer and before whoever replaced it. An update reads first.
    pub(super) fn check_serializability(&mut self) {
        let committed = &self.shadow.rows.committed;
        let mut order: DiGraph<(), ()> = DiGraph::new();
        let nodes: Vec<NodeIndex> = committed.iter().map(|_| order.add_node(())).collect();
        let mut replacers = BTreeMap::new();
        for (accesses, &node) in committed.iter().zip(&nodes) {
            replacers.extend(accesses.writes.iter().map(|write| ((write.0, write.1), node)));
        }
        for (accesses, &node) in committed.iter().zip(&nodes) {
            for &(row, value) in &accesses.reads {
                let writer = value.checked_sub(1).and_then(|before| replacers.get(&(row, before)));
                let edges = writer.map(|&writer| (writer, node)).into_iter();
                let edges =
                    edges.chain(replacers.get(&(row, value)).map(|&replacer| (node, replacer)));
                order.extend_with_edges(edges.filter(|(from, to)| from != to));
            }
        }
        if let Err(cycle) = toposort(&order, None) {
            let rows: Vec<Subject> = committed[cycle.node_id().index()]
                .reads
                .iter()
                .map(|read| Subject::Row(read.0))
                .collect();
            self.require(false, 18, &rows, || {
                "the committed transactions fit no serial order".to_owned()
            });
        }
    }
}
