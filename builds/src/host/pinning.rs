//! Keeping a run and all its processes on one real CPU. Only one of them runs at a time, and handing
//! over to another CPU takes several times as long.

use std::sync::{Mutex, PoisonError};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

static TAKEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

pub struct Pin {
    cpu: usize,
    allowed: CpuSet,
}

impl Pin {
    /// Of this thread, and the processes that it starts. There is none if other runs have all CPUs.
    pub fn to_a_free_cpu() -> Option<Pin> {
        let allowed = sched_getaffinity(None).ok()?;
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut cpus = [sched_getcpu()].into_iter().chain(0..CpuSet::MAX_CPU);
        let cpu = cpus
            .find(|&cpu| cpu < CpuSet::MAX_CPU && allowed.is_set(cpu) && !taken.contains(&cpu))?;
        let mut only = CpuSet::new();
        only.set(cpu);
        sched_setaffinity(None, &only).ok()?;
        taken.push(cpu);
        Some(Pin { cpu, allowed })
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        _ = sched_setaffinity(None, &self.allowed);
        TAKEN.lock().unwrap_or_else(PoisonError::into_inner).retain(|&cpu| cpu != self.cpu);
    }
}
