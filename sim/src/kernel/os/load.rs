//! How busy each shared cache and each socket is.

use std::ops::Range;

use crate::kernel::Kernel;
use crate::machine::{Costs, Prices};

/// The utilisation is an average over about so many changes for each CPU.
const CHANGES_REMEMBERED: f64 = 8.0;

/// Counts over the CPUs of one shared cache, which spare most searches.
#[derive(Clone, Copy)]
pub(crate) struct CacheLoad {
    pub idle: usize,
    /// With those that are offline.
    pub idle_cores: usize,
    pub waiting: usize,
    pub utilisation: f64,
    share_of_a_cpu: f64,
}

impl CacheLoad {
    pub fn all_idle(online: &[bool], cores: usize) -> CacheLoad {
        let idle = online.iter().filter(|&&on| on).count();
        let share_of_a_cpu = 1.0 / idle.max(1) as f64;
        CacheLoad { idle, idle_cores: cores, waiting: 0, utilisation: 0.0, share_of_a_cpu }
    }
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

    pub fn remote(costs: &Costs) -> SocketLoad {
        SocketLoad { busy_cores: 0, pace: 1.0 / costs.remote_speed }
    }
}

impl Kernel {
    pub(super) fn note_idle(&mut self, cpu: usize, idle: bool) {
        let changed = |count: usize, grows: bool| if grows { count + 1 } else { count - 1 };
        let is_whole_core =
            self.siblings(cpu as u16).all(|sibling| self.cpus[sibling].current.is_none());
        let load = self.cache_load_of(cpu);
        load.idle = changed(load.idle, idle);
        let busy = 1.0 - load.idle as f64 * load.share_of_a_cpu;
        load.utilisation += (busy - load.utilisation) * load.share_of_a_cpu / CHANGES_REMEMBERED;
        if is_whole_core {
            load.idle_cores = changed(load.idle_cores, idle);
            let socket = &mut self.socket_loads[usize::from(self.cpus[cpu].seat.socket)];
            *socket = SocketLoad::new(&self.prices, changed(socket.busy_cores, !idle));
        }
    }

    pub(super) fn cache_load_of(&mut self, cpu: usize) -> &mut CacheLoad {
        let cache = self.cache_of(cpu);
        &mut self.cache_loads[cache]
    }

    pub(super) fn cache_of(&self, cpu: usize) -> usize {
        self.cpus[cpu].seat.cache.into()
    }

    pub(super) fn cpus_on_cache_of(&self, cpu: usize) -> Range<usize> {
        let width = self.machine.topology.cpus_per_cache();
        let first = self.cache_of(cpu) * width;
        first..first + width
    }

    /// The online CPUs of a range, going round from `first`.
    pub(super) fn online_from(
        &self,
        first: usize,
        cpus: Range<usize>,
    ) -> impl Iterator<Item = usize> + Clone {
        (first..cpus.end).chain(cpus.start..first).filter(|&cpu| !self.cpus[cpu].offline)
    }
}
