//! Which CPU a process gets at its start, and when it wakes: Linux's `select_task_rq_fair`.

use super::task::{TaskId, TaskState};
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;

/// The first kernels to return a process to its idle CPU, and to see that a waker has many partners.
const RETURNS_FROM_YEAR: f64 = 2013.0;
/// The first to look at every idle thread of a cache, not only at whole cores.
const FINDS_THREADS_FROM_YEAR: f64 = 2017.0;
/// The first to give that search up on a busy cache. Earlier ones looked at four CPUs at least.
const GIVES_UP_FROM_YEAR: f64 = 2022.0;
const SEARCH_MIN: f64 = 4.0;
/// The search gets shorter with the square of this times the cache's utilisation.
const IMBALANCE: f64 = 1.17;
/// A count that is halved every second stands for about so many seconds.
const FLIPS_REMEMBERED_S: f64 = 1.5;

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
    /// A process that has hinted that it is about to sleep.
    Leaving(TaskId),
}

impl Waker {
    pub fn process(self) -> Option<TaskId> {
        match self {
            Waker::Interrupt => None,
            Waker::Process(id) | Waker::Leaving(id) => Some(id),
        }
    }
}

/// How often a process has woken another than the last time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Flips {
    last: Option<TaskId>,
    count: u64,
}

impl Flips {
    pub fn note(&mut self, woken: TaskId) {
        self.count += u64::from(self.last.replace(woken).is_some_and(|last| last != woken));
    }
}

impl Computer {
    /// The order in which to [spread](Placement::Spread) so many processes. Those that will share a CPU
    /// come in random order, or the ones that run at one time would stay neighbours in every array,
    /// which they are not after a while on a real server.
    pub fn starting_order(&self, count: usize) -> Vec<usize> {
        let cpus = self.kernel().machine.topology.online_cpus();
        let (mut order, mut random) = (Vec::from_iter(0..count), self.stream("starting order", 0));
        for place in cpus..count {
            let rounds_back = random.below((place / cpus) as u64 + 1) as usize;
            order.swap(place, place - rounds_back * cpus);
        }
        order
    }

    /// Places a process as if it were new, if it is asleep on this machine.
    pub fn place_anew(&self, id: TaskId, placement: Placement) {
        let kernel = &mut *self.kernel();
        let cpu = kernel.first_cpu(placement);
        if matches!(kernel.task(id).state, TaskState::Asleep(_)) && !kernel.task(id).remote {
            kernel.move_to(id, cpu);
        }
    }
}

impl Kernel {
    pub(super) fn first_cpu(&mut self, placement: Placement) -> usize {
        match placement {
            Placement::Spread => self.next_spread_cpu(),
            Placement::Beside(other) => usize::from(self.task(other).seat.cpu),
            Placement::Pinned(cpu) => cpu,
            Placement::Remote => 0,
        }
    }

    fn next_spread_cpu(&mut self) -> usize {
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
    pub(super) fn place(&mut self, id: TaskId, waker: Waker) -> usize {
        let last = usize::from(self.task(id).seat.cpu);
        if self.task(id).pinned {
            return last;
        }
        let target = self.side_of(id, waker);
        let (load, cache) = (|cpu: usize| self.cpus[cpu].load(), self.cache_of(target));
        let may_return = self.machine.costs.kernel_year >= RETURNS_FROM_YEAR;
        if load(target) == 0 {
            target
        } else if may_return && load(last) == 0 && self.cache_of(last) == cache {
            last
        } else if self.cache_loads[cache].idle == 0 {
            target
        } else {
            self.idle_cpu_near(target, last).unwrap_or(target)
        }
    }

    /// `wake_affine`.
    fn side_of(&self, id: TaskId, waker: Waker) -> usize {
        let last = usize::from(self.task(id).seat.cpu);
        let Some(other) = waker.process() else { return last };
        let here = usize::from(self.task(other).seat.cpu);
        let (load_here, load_there) = (self.cpus[here].load(), self.cpus[last].load());
        let pulls = match waker {
            Waker::Leaving(_) => load_here - 1 <= load_there,
            _ => load_here < load_there,
        };
        let may_move = !self.task(id).stays_on_node || self.cpus_on_node_of(last).contains(&here);
        if pulls && may_move && here != last && !self.are_wide(id, other) { here } else { last }
    }

    /// `wake_wide`: one of the two serves more processes than a cache has CPUs.
    fn are_wide(&self, one: TaskId, other: TaskId) -> bool {
        let [one, other] = [one, other].map(|id| self.task(id).flips.count as f64);
        let (cpus, fewer) = (self.machine.topology.cpus_per_cache() as f64, one.min(other));
        self.machine.costs.kernel_year >= RETURNS_FROM_YEAR
            && fewer * FLIPS_REMEMBERED_S > cpus * self.now.max(Time(1)).as_seconds()
            && one.max(other) >= cpus * fewer
    }

    /// `select_idle_sibling`, once neither of the two CPUs is free.
    fn idle_cpu_near(&self, target: usize, last: usize) -> Option<usize> {
        let (year, load) =
            (self.machine.costs.kernel_year, &self.cache_loads[self.cache_of(target)]);
        let is_idle = |cpu: &usize| self.cpus[*cpu].load() == 0 && !self.cpus[*cpu].offline;
        let neighbours = self.cpus_on_cache_of(target);
        let busy = IMBALANCE * load.utilisation;
        let depth = match neighbours.len() as f64 * (1.0 - busy * busy) {
            _ if year < FINDS_THREADS_FROM_YEAR => 0.0,
            depth if year < GIVES_UP_FROM_YEAR => depth.max(SEARCH_MIN),
            depth => depth,
        };
        let searches_cores = load.idle_cores > 0 && (depth > 0.0 || year < GIVES_UP_FROM_YEAR);
        let home = if neighbours.contains(&last) { last } else { target };
        let mut around = self.online_from(target, neighbours);
        let is_idle_core = |cpu: &usize| {
            is_idle(cpu) && self.siblings(*cpu as u16).all(|s| self.cpus[s].load() == 0)
        };
        // Linux fills the quick cores of a hybrid processor first.
        let is_quick = |cpu: &usize| self.cpus[*cpu].own_slowdown == 1.0;
        let whole_core = || {
            let mut cores = around.clone().filter(is_idle_core);
            cores.clone().find(is_quick).or_else(|| cores.next())
        };
        searches_cores
            .then(whole_core)
            .flatten()
            .or_else(|| self.siblings(home as u16).find(is_idle))
            .or_else(|| around.by_ref().take(depth.ceil() as usize).find(is_idle))
    }
}
