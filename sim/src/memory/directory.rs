//! Who holds each cache line, and what it costs to get it.
//!
//! A line is in memory only, modified in one core, or shared by several. The hardware threads of
//! a core share its copy.

use super::layout::LineId;
use super::traffic::Origin;
use crate::base::random::mix;
use crate::base::time::Time;
use crate::machine::{Machine, Prices, Seat, Transfer};

const PAGE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    InMemory,
    Modified,
    Shared,
}

pub(crate) struct Line {
    /// When the transfer in progress, and its receiver's tenure, are over.
    pub free_at: Time,
    /// The index of its queue, once it has needed one.
    pub queue: Option<u32>,
    pub arbitration_due: bool,
    pub has_spinners: bool,
    /// The core that received it last, and that core's shared cache.
    last_core: u16,
    pub last_cache: u16,
    /// A shared cache on the node whose memory holds it.
    home_cache: u16,
    state: State,
    /// That core has written it since.
    pub changed: bool,
    /// It costs nothing, for an experiment.
    pub is_waived: bool,
    /// The fields that were written since a core last took it over, and those that were used.
    pub written: u32,
    pub used: u32,
}

pub(crate) struct Directory {
    lines: Vec<Line>,
    /// For each line, a bit for every core and then a bit for every shared cache.
    sharers: Vec<u64>,
    core_words: usize,
    stride: usize,
    /// The shared caches of the nodes in use.
    homes: Vec<usize>,
}

impl Directory {
    pub fn new(machine: &Machine) -> Directory {
        let core_words = machine.topology.cores().div_ceil(64);
        let caches = machine.topology.caches();
        Directory {
            lines: Vec::new(),
            sharers: Vec::new(),
            core_words,
            stride: core_words + caches.div_ceil(64),
            homes: machine.topology.online_groups(machine.topology.cpus_per_cache()),
        }
    }

    /// Pages are scattered over the nodes, as first touch by many processes leaves them.
    pub fn add_line(&mut self, address: u64, seed: u64) -> LineId {
        let home_cache =
            self.homes[(mix(seed, address / PAGE_BYTES) % self.homes.len() as u64) as usize] as u16;
        self.lines.push(Line {
            free_at: Time::ZERO,
            queue: None,
            arbitration_due: false,
            has_spinners: false,
            last_core: 0,
            last_cache: home_cache,
            home_cache,
            state: State::InMemory,
            changed: false,
            is_waived: false,
            written: 0,
            used: 0,
        });
        self.sharers.resize(self.lines.len() * self.stride, 0);
        LineId(self.lines.len() as u32 - 1)
    }

    #[inline(always)]
    pub fn line(&self, id: LineId) -> &Line {
        &self.lines[id.0 as usize]
    }

    #[inline(always)]
    pub fn line_mut(&mut self, id: LineId) -> &mut Line {
        &mut self.lines[id.0 as usize]
    }

    /// Whether the core can read, or write, without asking for the line.
    #[inline(always)]
    pub fn hits(&self, id: LineId, seat: Seat, writes: bool) -> bool {
        let line = self.line(id);
        match line.state {
            State::Modified => line.last_core == seat.core,
            State::Shared => !writes && self.has_bit(id, usize::from(seat.core)),
            State::InMemory => false,
        }
    }

    /// Where a miss would find the line, unless that is in memory.
    #[inline(always)]
    pub fn origin(&self, id: LineId, writes: bool) -> Option<Origin> {
        let line = self.line(id);
        // Nobody has written a line that is only being passed around.
        let contested = if line.written == 0 {
            u32::MAX
        } else if writes {
            line.used
        } else {
            line.written
        };
        (line.state != State::InMemory).then_some(Origin { cache: line.last_cache, contested })
    }

    /// Moves the line to a core that misses it, and returns the price.
    #[inline(always)]
    pub fn fetch(&mut self, id: LineId, seat: Seat, writes: bool, prices: &Prices) -> Transfer {
        let Line { state, last_core, last_cache, home_cache, changed, .. } = *self.line(id);
        let cache = usize::from(seat.cache);
        let from_last = prices.route(cache, usize::from(last_cache));
        let (transfer, next_state) = match (state, writes) {
            // The only reader of a line gets it exclusively, and can write it at no further cost.
            (State::InMemory, _) => {
                (prices.route(cache, usize::from(home_cache)).from_memory, State::Modified)
            }
            (State::Modified, true) => (from_last.write, State::Modified),
            (State::Modified, false) if changed && prices.migratory => {
                (from_last.read, State::Modified)
            }
            (State::Modified, false) => {
                self.clear_sharers(id);
                self.add_sharer(id, last_core, last_cache);
                (from_last.read, State::Shared)
            }
            (State::Shared, true) => (self.invalidation(id, cache, prices), State::Modified),
            (State::Shared, false) if prices.broadcast => {
                (prices.route(cache, usize::from(home_cache)).read, State::Shared)
            }
            (State::Shared, false) if self.has_bit(id, self.core_words * 64 + cache) => {
                (prices.clean_read, State::Shared)
            }
            (State::Shared, false) => (from_last.read, State::Shared),
        };
        if next_state == State::Shared {
            self.add_sharer(id, seat.core, seat.cache);
        }
        let line = self.line_mut(id);
        (line.state, line.last_core, line.last_cache) = (next_state, seat.core, seat.cache);
        line.changed = false;
        if next_state == State::Modified {
            (line.written, line.used) = (0, 0);
        }
        transfer
    }

    /// Drops the line from every cache.
    pub fn evict(&mut self, id: LineId) {
        self.line_mut(id).state = State::InMemory;
    }

    /// A write to a shared line waits for the farthest copy to be given up.
    #[inline(always)]
    fn invalidation(&self, id: LineId, cache: usize, prices: &Prices) -> Transfer {
        if prices.broadcast {
            return prices.route(cache, prices.farthest_from(cache)).write;
        }
        let start = id.0 as usize * self.stride;
        let cache_words = &self.sharers[start + self.core_words..start + self.stride];
        let mut farthest = (prices.route(cache, cache).write.latency, cache);
        for (index, &word) in cache_words.iter().enumerate() {
            let mut bits = word;
            while bits != 0 {
                let other = index * 64 + bits.trailing_zeros() as usize;
                let latency = prices.route(cache, other).write.latency;
                farthest = if latency > farthest.0 { (latency, other) } else { farthest };
                bits &= bits - 1;
            }
        }
        prices.route(cache, farthest.1).write
    }

    #[inline(always)]
    fn has_bit(&self, id: LineId, bit: usize) -> bool {
        self.sharers[id.0 as usize * self.stride + bit / 64] >> (bit % 64) & 1 == 1
    }

    #[inline(always)]
    fn add_sharer(&mut self, id: LineId, core: u16, cache: u16) {
        let start = id.0 as usize * self.stride;
        self.sharers[start + usize::from(core / 64)] |= 1 << (core % 64);
        self.sharers[start + self.core_words + usize::from(cache / 64)] |= 1 << (cache % 64);
    }

    #[inline(always)]
    fn clear_sharers(&mut self, id: LineId) {
        let start = id.0 as usize * self.stride;
        self.sharers[start..start + self.stride].fill(0);
    }
}
