//! Moving waiters from one run queue to another.

use super::task::TaskId;
use crate::base::time::Time;
use crate::kernel::Kernel;

/// `sched_migration_cost`: a process that has run this lately is left with its caches.
const CACHE_HOT_US: f64 = 500.0;

impl Kernel {
    /// A CPU about to fall idle takes a waiter from the busiest CPU on its cache.
    pub(super) fn pull_waiter_to(&mut self, cpu: usize) {
        if self.cache_load_of(cpu).waiting == 0 {
            return;
        }
        let cold_before = self.now.since(Time::us(CACHE_HOT_US));
        let busiest =
            self.cpus_on_cache_of(cpu).max_by_key(|&other| self.cpus[other].waiting.len());
        if let Some(id) = busiest.and_then(|busiest| self.take_waiter(busiest, cpu, cold_before)) {
            self.move_to(id, cpu);
            self.add_waiter(cpu, id);
        }
    }

    /// At a tick, a waiter moves to the nearest of the least loaded CPUs if that evens the load.
    pub(super) fn push_waiter_from(&mut self, cpu: usize) {
        if self.cpus[cpu].waiting.is_empty() {
            return;
        }
        let rank = |&other: &usize| {
            let core_load: usize = self.siblings(other as u16).map(|s| self.cpus[s].load()).sum();
            let route = self.prices.route(self.cache_of(cpu), self.cache_of(other));
            (self.cpus[other].load(), core_load, route.write.latency)
        };
        let are_all_bound = self.cpus[cpu].waiting.iter().all(|&id| self.task(id).stays_on_node);
        let reach = if are_all_bound { self.cpus_on_node_of(cpu) } else { 0..self.cpus.len() };
        let lightest = self.online_from(cpu, reach).min_by_key(rank).unwrap_or(cpu);
        if self.cpus[lightest].load() + 2 <= self.cpus[cpu].load()
            && let Some(id) = self.take_waiter(cpu, lightest, self.now)
        {
            self.enqueue(id, lightest, Time::ZERO);
        }
    }

    /// One that may move, and has not run since `time`.
    fn take_waiter(&mut self, cpu: usize, to: usize, time: Time) -> Option<TaskId> {
        let is_near = self.cpus_on_node_of(cpu).contains(&to);
        let may_move = |&id: &TaskId| {
            !self.task(id).pinned
                && (is_near || !self.task(id).stays_on_node)
                && self.task(id).last_ran <= time
        };
        let position = self.cpus[cpu].waiting.iter().position(may_move)?;
        Some(self.remove_waiter(cpu, position))
    }
}
