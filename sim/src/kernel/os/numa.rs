//! Which node's memory holds a line, and keeping a process on its node.

use std::ops::Range;

use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;
use crate::memory::layout::{LINE_BYTES, Region, Word};

/// Where shared memory lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryPolicy {
    /// Every page on a node at random.
    #[default]
    Interleave,
    /// Data is scattered, as the many processes that read it leave it. All else is on the first node.
    FirstTouch,
    /// Everything on the first node.
    OneNode,
}

impl Kernel {
    pub(super) fn cpus_on_node_of(&self, cpu: usize) -> Range<usize> {
        let topology = &self.machine.topology;
        let width = topology.cpus_per_cache() * topology.caches_per_node;
        cpu / width * width..(cpu / width + 1) * width
    }
}

impl Computer {
    /// It holds for the variables that are declared from now on.
    pub fn place_memory(&self, policy: MemoryPolicy) {
        self.kernel().memory_policy = policy;
    }

    /// Declares a line of data, which lies where the policy puts data.
    pub fn data_word(&self, field: &'static str) -> Word {
        let policy = self.kernel().memory_policy;
        if policy == MemoryPolicy::FirstTouch {
            self.place_memory(MemoryPolicy::Interleave);
        }
        let word = self.padded_word(field);
        self.place_memory(policy);
        word
    }

    /// The NUMA nodes that have a CPU in use.
    pub fn nodes(&self) -> usize {
        self.kernel().nodes.len()
    }
}

impl Cpu {
    /// The node that it runs on at present, from 0 up to [`Computer::nodes`].
    pub fn node(&self) -> usize {
        let kernel = self.kernel();
        let node =
            usize::from(kernel.task(self.id).seat.cache) / kernel.machine.topology.caches_per_node;
        kernel.nodes.partition_point(|&other| other < node)
    }

    /// From now on it runs only on the CPUs of that node.
    pub fn stay_on_node(&self) {
        self.kernel().task_mut(self.id).stays_on_node = true;
    }

    /// Moves the variables in so many bytes to the memory of that node. It takes no time.
    pub fn make_local(&self, place: Region, bytes: u64) {
        let kernel = &mut *self.kernel();
        let cache = kernel.task(self.id).seat.cache;
        for number in place.address / LINE_BYTES..(place.address + bytes).div_ceil(LINE_BYTES) {
            if let Some(line) = kernel.layout.line_numbered(number) {
                kernel.directory.move_home(line, cache);
            }
        }
    }
}
