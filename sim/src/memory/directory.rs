//! Who holds each cache line, and what it costs to get it.
//!
//! A line is in memory only, modified in one core, or shared by several. The hardware threads of
//! a core share its copy.

use super::layout::{LineId, Word};
use super::traffic::Origin;
use crate::base::random::mix;
use crate::base::time::Time;
use crate::machine::{Machine, Prices, Route, Seat, Transfer};

const PAGE_BYTES: u64 = 4096;
pub(crate) const NO_CORE: u16 = u16::MAX;
const NO_SHARERS: u32 = u32::MAX;
const QUIET_GROWTH: u64 = 2;
/// One microsecond.
const QUIET_STEP: Time = Time(1_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    InMemory,
    Modified,
    /// By the last core and the one before it. Most lines never get a third reader, or need the bits.
    SharedByTwo,
    Shared,
}

#[repr(align(64))]
pub(crate) struct Line {
    /// When the transfer in progress, and its receiver's tenure, are over.
    pub free_at: Time,
    /// When that transfer was asked for, which a leading process does ahead of the present.
    pub asked_at: Time,
    /// When a core last took it from another, and since when it counts as left alone.
    taken_at: Time,
    pub quiet_since: Time,
    /// The index of its queue, once it has needed one.
    pub queue: u32,
    pub arbitration_due: bool,
    pub has_spinners: bool,
    /// Its last transfer was from another shared cache.
    pub has_come_far: bool,
    /// It has been used as a lock that keeps others out.
    pub excludes: bool,
    /// The core that received it last, and that core's shared cache.
    last_core: u16,
    pub last_cache: u16,
    earlier_core: u16,
    earlier_cache: u16,
    /// A shared cache on the node whose memory holds it.
    home_cache: u16,
    state: State,
    /// That core has written it since.
    changed: bool,
    /// Any core has, since it came from memory.
    has_been_written: bool,
    /// It costs nothing, for an experiment.
    pub is_waived: bool,
    /// The fields that were written since a core last took it over, and those that were used.
    written: u32,
    pub used: u32,
}

impl Line {
    #[inline(always)]
    pub fn note_use(&mut self, word: Word, writes: bool) {
        self.used |= word.bit();
        self.changed |= writes;
        self.written |= word.bit() * u32::from(writes);
    }

    /// When a request made at `at` can be served. It does not wait for a transfer that a leading
    /// process has booked for later.
    #[inline(always)]
    pub fn free_for(&self, at: Time) -> Time {
        if self.asked_at > at { at } else { self.free_at.max(at) }
    }

    #[inline(always)]
    pub fn is_widely_shared(&self) -> bool {
        self.state == State::Shared
    }

    /// How long its latest transfer keeps a link busy. Data that is only read streams through at
    /// many times the rate, because its home has no directory to update.
    #[inline(always)]
    pub fn time_on_link(&self, transfer: &Transfer) -> Time {
        if self.has_been_written { transfer.on_link } else { Time::ZERO }
    }

    /// Nobody may lead on a line while others spin on it.
    pub fn set_spinners(&mut self, has_spinners: bool, now: Time) {
        self.excludes = true;
        (self.has_spinners, self.quiet_since) =
            (has_spinners, if has_spinners { Time::LATEST } else { now });
    }

    /// A line that was wanted in quick succession earns its quiet back only over several calm spells.
    /// A lock gets no credit for them, so that its holder's release is not early.
    #[inline(always)]
    fn note_taken(&mut self, at: Time) {
        let spell = at
            .since(self.taken_at)
            .min(self.taken_at.since(self.quiet_since) * QUIET_GROWTH + QUIET_STEP);
        self.taken_at = at;
        if !self.has_spinners && !self.arbitration_due {
            self.quiet_since = if self.excludes { at } else { at - spell };
        }
    }
}

/// A line that has just moved, and where it came from unless that was memory.
pub(crate) struct Fetched<'a> {
    pub line: &'a mut Line,
    pub transfer: &'a Transfer,
    pub origin: Option<Origin>,
}

pub(crate) struct Directory {
    lines: Vec<Line>,
    /// For each line that three cores have shared, a bit for every core and then a bit for every
    /// shared cache.
    sharers: Vec<u64>,
    /// Where each line's bits start.
    sharers_at: Vec<u32>,
    core_words: usize,
    stride: usize,
    /// The shared caches of the nodes in use.
    homes: Vec<usize>,
    homes_on_first_node: usize,
}

impl Directory {
    pub fn new(machine: &Machine) -> Directory {
        let core_words = machine.topology.cores().div_ceil(64);
        let caches = machine.topology.caches();
        let homes = machine.topology.online_groups(machine.topology.cpus_per_cache());
        let node_of = |cache: usize| cache / machine.topology.caches_per_node;
        Directory {
            lines: Vec::new(),
            sharers: Vec::new(),
            sharers_at: Vec::new(),
            core_words,
            stride: core_words + caches.div_ceil(64),
            homes_on_first_node: homes
                .partition_point(|&cache| node_of(cache) == node_of(homes[0])),
            homes,
        }
    }

    /// A page lies on the first node, or else on one at random.
    pub fn add_line(&mut self, address: u64, seed: u64, is_on_first_node: bool) -> LineId {
        let homes = if is_on_first_node { self.homes_on_first_node } else { self.homes.len() };
        let home_cache =
            self.homes[(mix(seed, address / PAGE_BYTES) % homes as u64) as usize] as u16;
        self.lines.push(Line {
            free_at: Time::ZERO,
            asked_at: Time::ZERO,
            taken_at: Time::ZERO,
            quiet_since: Time::ZERO,
            queue: u32::MAX,
            arbitration_due: false,
            has_spinners: false,
            has_come_far: false,
            excludes: false,
            last_core: 0,
            earlier_core: 0,
            earlier_cache: 0,
            last_cache: home_cache,
            home_cache,
            state: State::InMemory,
            changed: false,
            has_been_written: false,
            is_waived: false,
            written: 0,
            used: 0,
        });
        self.sharers_at.push(NO_SHARERS);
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

    /// The line, and whether the core can read it, or write it, without asking for it.
    #[inline(always)]
    pub fn look_up(&mut self, id: LineId, core: u16, writes: bool) -> (&mut Line, bool) {
        let line = &mut self.lines[id.0 as usize];
        let is_held = match line.state {
            State::Modified => line.last_core == core,
            _ if writes => false,
            State::SharedByTwo => (line.last_core == core) | (line.earlier_core == core),
            State::Shared if core != NO_CORE => {
                let start = self.sharers_at[id.0 as usize] as usize;
                self.sharers[start + usize::from(core / 64)] >> (core % 64) & 1 == 1
            }
            _ => false,
        };
        (line, is_held)
    }

    /// Moves the line to a core that misses it.
    #[inline(always)]
    pub fn fetch<'a>(
        &'a mut self,
        id: LineId,
        seat: Seat,
        writes: bool,
        at: Time,
        prices: &'a Prices,
    ) -> Fetched<'a> {
        let (line, cache) = (&mut self.lines[id.0 as usize], usize::from(seat.cache));
        let from_last = prices.route(cache, line.last_cache.into());
        // Nobody has written a line that is only being passed around.
        let contested = match (line.written, writes) {
            (0, _) => u32::MAX,
            (_, true) => line.used,
            (written, false) => written,
        };
        let Route { pair_of_groups, is_other_socket, .. } = *from_last;
        let origin = (line.state != State::InMemory).then_some(Origin {
            pair_of_groups,
            is_other_socket,
            contested,
        });
        let (transfer, next_state) = match line.state {
            // The only reader of a line gets it exclusively, and can write it at no further cost.
            State::InMemory => {
                (&prices.route(cache, line.home_cache.into()).from_memory, State::Modified)
            }
            State::Modified if writes => (&from_last.write, State::Modified),
            State::Modified if line.changed && prices.migratory => {
                (&from_last.read, State::Modified)
            }
            State::Modified => {
                (line.earlier_core, line.earlier_cache) = (line.last_core, line.last_cache);
                (&from_last.read, State::SharedByTwo)
            }
            State::SharedByTwo if writes && line.last_cache == seat.cache && !prices.broadcast => {
                let (near, far) =
                    (&from_last.write, &prices.route(cache, line.earlier_cache.into()).write);
                (if far.latency > near.latency { far } else { near }, State::Modified)
            }
            _ => {
                let start = &mut self.sharers_at[id.0 as usize];
                if *start == NO_SHARERS {
                    *start = self.sharers.len() as u32;
                    self.sharers.resize(self.sharers.len() + self.stride, 0);
                }
                let words = &mut self.sharers[*start as usize..][..self.stride];
                let transfer = Sharers { words, core_words: self.core_words }
                    .admit(line, seat, writes, prices);
                (transfer, if writes { State::Modified } else { State::Shared })
            }
        };
        if line.state == State::InMemory {
            line.taken_at = at;
        } else if line.last_core != seat.core {
            line.note_taken(at);
        }
        line.has_come_far = line.last_cache != seat.cache;
        (line.state, line.last_core, line.last_cache) = (next_state, seat.core, seat.cache);
        line.has_been_written |= std::mem::take(&mut line.changed);
        if next_state == State::Modified {
            (line.written, line.used) = (0, 0);
        }
        Fetched { line, transfer, origin }
    }

    pub fn first_home(&self) -> usize {
        self.homes[0]
    }

    pub fn move_home(&mut self, id: LineId, cache: u16) {
        self.line_mut(id).home_cache = cache;
    }

    /// Drops the line from every cache.
    pub fn evict(&mut self, id: LineId) {
        let line = self.line_mut(id);
        (line.state, line.changed, line.has_been_written) = (State::InMemory, false, false);
        if !line.has_spinners && !line.arbitration_due {
            (line.quiet_since, line.excludes) = (Time::ZERO, false);
        }
    }
}

/// The bits of one line: those of the cores, and then those of the shared caches.
struct Sharers<'a> {
    words: &'a mut [u64],
    core_words: usize,
}

impl Sharers<'_> {
    /// The price of a miss on a line that several cores hold.
    #[inline(never)]
    fn admit<'a>(
        mut self,
        line: &Line,
        seat: Seat,
        writes: bool,
        prices: &'a Prices,
    ) -> &'a Transfer {
        if line.state == State::SharedByTwo {
            self.words.fill(0);
            self.add(line.earlier_core, line.earlier_cache);
            self.add(line.last_core, line.last_cache);
        }
        let cache = usize::from(seat.cache);
        if writes {
            return &prices.route(cache, self.farthest_from(cache, prices)).write;
        }
        let is_near = self.has_cache(seat.cache);
        self.add(seat.core, seat.cache);
        match (prices.reads_go_home, is_near) {
            (true, _) => &prices.route(cache, line.home_cache.into()).read,
            (false, true) => &prices.clean_read,
            (false, false) => &prices.route(cache, line.last_cache.into()).read,
        }
    }

    #[inline(always)]
    fn has_cache(&self, cache: u16) -> bool {
        self.words[self.core_words + usize::from(cache / 64)] >> (cache % 64) & 1 == 1
    }

    #[inline(always)]
    fn add(&mut self, core: u16, cache: u16) {
        self.words[usize::from(core / 64)] |= 1 << (core % 64);
        self.words[self.core_words + usize::from(cache / 64)] |= 1 << (cache % 64);
    }

    /// A write to a shared line waits for the farthest copy to be given up.
    #[inline(always)]
    fn farthest_from(&self, cache: usize, prices: &Prices) -> usize {
        if prices.broadcast {
            return prices.farthest_from(cache);
        }
        let routes = prices.routes_from(cache);
        let mut farthest = (routes[cache].write.latency, cache);
        for (index, &word) in self.words[self.core_words..].iter().enumerate() {
            let mut bits = word;
            while bits != 0 {
                let other = index * 64 + bits.trailing_zeros() as usize;
                let latency = routes[other].write.latency;
                farthest = if latency > farthest.0 { (latency, other) } else { farthest };
                bits &= bits - 1;
            }
        }
        farthest.1
    }
}
