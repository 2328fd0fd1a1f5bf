//! Who waits for whom, for the report on a run that is stuck.

use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::bench::Bench;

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
            (0..self.primary.tasks.len()).map(|n| self.wait_of(n)).collect();
        let edges = waits.iter().zip(0u32..).flat_map(|(wait, waiter)| {
            wait.iter().flat_map(|wait| &wait.holders).map(move |&holder| (waiter, holder as u32))
        });
        let graph: DiGraph<(), ()> = DiGraph::from_edges(edges);
        let mut cycles = tarjan_scc(&graph);
        cycles.retain(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]));
        let in_cycles = cycles.concat();
        let mut lines = Vec::new();
        for (number, wait) in waits.iter().enumerate() {
            let Some(task) = self.primary.tasks[number] else { continue };
            let (node, name) =
                (NodeIndex::new(number), self.primary.server.procs.roster.name_of(number));
            let is_awaited = graph.neighbors_directed(node, petgraph::Incoming).next().is_some();
            let doing = self.simulation.activity_of(task);
            let idle_reason = self.primary.server.procs.all[number].claims.borrow().idle_reason;
            let is_idle =
                idle_reason.is_some() && self.simulation.computer().sleep_of(task) == idle_reason;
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
        let procs = &self.primary.server.procs.all;
        if let Some(lock) = procs[number].claims.borrow().awaited() {
            let holds = |&other: &usize| procs[other].claims.borrow().holds(lock);
            let holders = (0..procs.len()).filter(holds).collect();
            return Some(Wait {
                lock: self.simulation.computer().field_of(lock).to_owned(),
                holders,
            });
        }
        let (tag, holders) = self.primary.server.database.lock_manager.awaited_by(number)?;
        Some(Wait { lock: tag.to_string(), holders })
    }

    fn in_words(&self, Wait { lock, holders }: &Wait) -> String {
        const NAMED_MAX: usize = 3;
        let names = holders.iter().map(|&holder| self.primary.server.procs.roster.name_of(holder));
        let mut names: Vec<String> = names.take(NAMED_MAX).collect();
        names.extend(
            (holders.len() > NAMED_MAX).then(|| format!("{} more", holders.len() - NAMED_MAX)),
        );
        let holders = if names.is_empty() { "nobody".to_owned() } else { names.join(" and ") };
        format!(", waiting for {lock}, held by {holders}")
    }
}
