//! Who waits for whom, for the report on a run that is stuck.

use std::cell::RefCell;

use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use pgcurve_sim::Word;

use crate::bench::Bench;
use crate::process::Process;

/// The LWLocks and spinlocks of one process. They are followed only in a watched run.
#[derive(Default)]
pub(crate) struct Claims {
    held: Vec<Word>,
    /// The last is the innermost, as the spinlock inside an LWLock is.
    wanted: Vec<Word>,
}

impl Process {
    fn claims(&self) -> &RefCell<Claims> {
        &self.proc().claims
    }

    /// The first step toward a watched lock. Under a waived one, the clock stands still.
    pub(crate) async fn approach(&self, lock: Word) {
        self.note_wanted(lock);
        if self.computer().is_waived(lock) {
            self.stop_clock().await;
        }
    }

    /// The last step away from it, whether it was held or not.
    pub(crate) fn depart(&self, lock: Word) {
        if self.computer().is_waived(lock) {
            self.restart_clock();
        }
    }

    pub(crate) fn note_wanted(&self, lock: Word) {
        self.claims().borrow_mut().wanted.push(lock);
    }

    pub(crate) fn note_wait_over(&self, taken: bool) {
        let claims = &mut *self.claims().borrow_mut();
        claims.held.extend(claims.wanted.pop().filter(|_| taken));
    }

    pub(crate) fn note_given_up(&self, lock: Word) {
        self.claims().borrow_mut().held.retain(|&held| held != lock);
    }
}

/// What a process waits for, and who holds that.
struct Wait {
    lock: String,
    holders: Vec<usize>,
}

impl Bench {
    /// A line for each process that is in a transaction or in someone's way. Those in a cycle come
    /// first, and then those that others wait for.
    pub fn who_waits_for_whom(&self) -> Vec<String> {
        let waits: Vec<Option<Wait>> =
            (0..self.server.procs.len()).map(|n| self.wait_of(n)).collect();
        let edges = waits.iter().zip(0u32..).flat_map(|(wait, waiter)| {
            wait.iter().flat_map(|wait| &wait.holders).map(move |&holder| (waiter, holder as u32))
        });
        let graph: DiGraph<(), ()> = DiGraph::from_edges(edges);
        let mut cycles = tarjan_scc(&graph);
        cycles.retain(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]));
        let in_cycles = cycles.concat();
        let mut lines = Vec::new();
        for (number, wait) in waits.iter().enumerate() {
            let (node, Some((name, task))) = (NodeIndex::new(number), &self.processes[number])
            else {
                continue;
            };
            let is_awaited = graph.neighbors_directed(node, petgraph::Incoming).next().is_some();
            let doing = self.simulation.activity_of(*task);
            let is_idle = ["Client:", "Activity:"].iter().any(|class| doing.contains(class));
            let is_in_cycle = in_cycles.contains(&node);
            if is_awaited || !is_idle {
                let detail = wait.as_ref().map(|wait| self.in_words(wait)).unwrap_or_default();
                let remark = if is_in_cycle { " (a cycle)" } else { "" };
                lines.push((
                    !is_in_cycle,
                    !is_awaited,
                    number,
                    format!("{name} {doing}{detail}{remark}"),
                ));
            }
        }
        lines.sort();
        lines.into_iter().map(|line| line.3).collect()
    }

    fn wait_of(&self, number: usize) -> Option<Wait> {
        let procs = &self.server.procs;
        if let Some(&lock) = procs[number].claims.borrow().wanted.last() {
            let holds = |&other: &usize| procs[other].claims.borrow().held.contains(&lock);
            let holders = (0..procs.len()).filter(holds).collect();
            return Some(Wait {
                lock: self.simulation.computer().field_of(lock).to_owned(),
                holders,
            });
        }
        let (tag, holders) = self.server.lock_manager.awaited_by(number)?;
        Some(Wait { lock: format!("{tag:?}"), holders })
    }

    fn in_words(&self, Wait { lock, holders }: &Wait) -> String {
        const NAMED_MAX: usize = 3;
        let names = holders.iter().filter_map(|&holder| self.processes[holder].as_ref());
        let mut names: Vec<String> = names.take(NAMED_MAX).map(|(name, _)| name.clone()).collect();
        names.extend(
            (holders.len() > NAMED_MAX).then(|| format!("{} more", holders.len() - NAMED_MAX)),
        );
        let holders = if names.is_empty() { "nobody".to_owned() } else { names.join(" and ") };
        format!(", waiting for {lock}, held by {holders}")
    }
}
