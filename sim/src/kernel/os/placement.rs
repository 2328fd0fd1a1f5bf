//! Which CPU a process gets: at its start, when it wakes, and when run queues are balanced.

use std::ops::Range;

use super::task::TaskId;
use crate::kernel::Kernel;
use crate::machine::Prices;

/// Where a new process starts.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// As far from the earlier ones as a balanced system would leave it.
    Spread,
    /// On the CPU of another process.
    Beside(TaskId),
    /// On this CPU, forever.
    Pinned(usize),
    /// On another machine, with a CPU of its own. It cannot use shared memory.
    Remote,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Waker {
    /// A timer, a disk or the network.
    Interrupt,
    Process(TaskId),
    /// A process that talks only to the sleeper, and is about to sleep itself.
    Partner(TaskId),
}

/// Counts over the CPUs of one shared cache, which spare most searches.
#[derive(Clone, Copy, Default)]
pub(crate) struct CacheLoad {
    pub idle: usize,
    pub waiting: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct SocketLoad {
    busy_cores: usize,
    /// The time that a core takes for each unit of the reference core's.
    pub pace: f64,
}

impl SocketLoad {
    pub fn new(prices: &Prices, busy_cores: usize) -> SocketLoad {
        SocketLoad { busy_cores, pace: prices.paces[busy_cores] }
    }
}

impl Kernel {
    pub(crate) fn next_spread_cpu(&mut self) -> usize {
        loop {
            let cpu = self.spread_cpu(self.spread_count);
            self.spread_count += 1;
            if !self.cpus[cpu].offline {
                return cpu;
            }
        }
    }

    /// One process for each socket, then for each cache, core and hardware thread.
    fn spread_cpu(&self, turn: usize) -> usize {
        let topology = &self.machine.topology;
        let caches_per_socket = topology.caches() / topology.sockets;
        let cache = turn % topology.sockets * caches_per_socket
            + turn / topology.sockets % caches_per_socket;
        let core =
            cache * topology.cores_per_cache + turn / topology.caches() % topology.cores_per_cache;
        core * topology.threads_per_core + turn / topology.cores() % topology.threads_per_core
    }

    /// Picks the sleeper's last CPU or the waker's, then looks for an idle one on that cache only.
    pub(super) fn place(&self, id: TaskId, waker: Waker) -> usize {
        let cpu_of = |id: TaskId| usize::from(self.task(id).seat.cpu);
        let load = |cpu: usize| self.cpus[cpu].load();
        let last = cpu_of(id);
        if self.task(id).pinned {
            return last;
        }
        let target = match waker {
            Waker::Partner(waker) if load(cpu_of(waker)) - 1 <= load(last) => cpu_of(waker),
            Waker::Process(waker) if load(cpu_of(waker)) < load(last) => cpu_of(waker),
            _ => last,
        };
        let neighbours = self.cpus_on_cache_of(target);
        if load(last) == 0 && neighbours.contains(&last) {
            return last;
        }
        if self.cache_loads[self.cache_of(target)].idle == 0 {
            return target;
        }
        let mut idle = self.online_from(target, neighbours).filter(|&cpu| load(cpu) == 0);
        let idle_core = idle.clone().find(|&cpu| self.siblings(cpu as u16).all(|s| load(s) == 0));
        idle_core.or_else(|| idle.next()).unwrap_or(target)
    }

    /// A CPU about to fall idle takes a waiter from the busiest CPU on its cache.
    pub(super) fn pull_waiter_to(&mut self, cpu: usize) {
        if self.cache_load_of(cpu).waiting == 0 {
            return;
        }
        let busiest =
            self.cpus_on_cache_of(cpu).max_by_key(|&other| self.cpus[other].waiting.len());
        if let Some(id) = busiest.and_then(|busiest| self.take_movable_waiter(busiest)) {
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
        let lightest = self.online_from(cpu, 0..self.cpus.len()).min_by_key(rank).unwrap_or(cpu);
        if self.cpus[lightest].load() + 2 <= self.cpus[cpu].load()
            && let Some(id) = self.take_movable_waiter(cpu)
        {
            self.enqueue(id, lightest);
        }
    }

    /// The online CPUs of a range, going round from `first`.
    fn online_from(&self, first: usize, cpus: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        (first..cpus.end).chain(cpus.start..first).filter(|&cpu| !self.cpus[cpu].offline)
    }

    fn take_movable_waiter(&mut self, cpu: usize) -> Option<TaskId> {
        let position = self.cpus[cpu].waiting.iter().position(|&id| !self.task(id).pinned)?;
        Some(self.remove_waiter(cpu, position))
    }

    pub(super) fn note_idle(&mut self, cpu: usize, idle: bool) {
        let load = self.cache_load_of(cpu);
        load.idle = if idle { load.idle + 1 } else { load.idle - 1 };
        if self.siblings(cpu as u16).all(|sibling| self.cpus[sibling].current.is_none()) {
            let socket = &mut self.socket_loads[usize::from(self.cpus[cpu].seat.socket)];
            let busy_cores = if idle { socket.busy_cores - 1 } else { socket.busy_cores + 1 };
            *socket = SocketLoad::new(&self.prices, busy_cores);
        }
    }

    pub(super) fn cache_load_of(&mut self, cpu: usize) -> &mut CacheLoad {
        let cache = self.cache_of(cpu);
        &mut self.cache_loads[cache]
    }

    fn cache_of(&self, cpu: usize) -> usize {
        self.cpus[cpu].seat.cache.into()
    }

    fn cpus_on_cache_of(&self, cpu: usize) -> Range<usize> {
        let width = self.machine.topology.cpus_per_cache();
        let first = self.cache_of(cpu) * width;
        first..first + width
    }
}
