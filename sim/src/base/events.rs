//! The event queue: ordered by time, then by the order of scheduling.
//!
//! Events that are due soon lie on a wheel of buckets, about one to a bucket, so that neither a
//! push nor a pop searches. The others wait in a heap. The buckets narrow when they are crowded
//! and widen when they are sparse or events fall beyond them, which never affects the order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::time::Time;

const NONE: u32 = u32::MAX;
const BUCKETS: usize = 1 << 14;
const BUCKET_LENGTH_MAX: u64 = 32;
/// A way through the heap costs about so many steps along a bucket, or past 64 empty ones.
const HEAP_STEPS: u64 = 8;
/// The width is thought over after so many steps of either kind. It is a power of two.
const STEPS_PER_REFIT: u64 = 1 << 14;

/// Fewer cancelled events than this are not worth a search.
const PURGE_FROM: usize = 1 << 19;

#[derive(Clone, Copy)]
struct Node<E> {
    time: Time,
    sequence: u64,
    event: E,
    /// In its bucket, or among the free nodes.
    next: u32,
}

pub(crate) struct EventQueue<E> {
    next_time: Time,
    /// An event that was the earliest when it was pushed, and so was not linked anywhere.
    soonest: Option<Node<E>>,
    scheduled: u64,
    nodes: Vec<Node<E>>,
    /// The first free node. Their list ends just past the last node.
    free: u32,
    /// The head of each bucket's sorted list, and a bit for each bucket that has one.
    heads: Box<[u32; BUCKETS]>,
    occupied: [u64; BUCKETS / 64],
    /// A bucket spans two to this power of picoseconds.
    width: u32,
    /// The wheel starts here, at or before the present.
    present: Time,
    first_on_wheel: Time,
    on_wheel: usize,
    heap: BinaryHeap<Reverse<(Time, u64, u32)>>,
    first_in_heap: Time,
    purge_at: usize,
    /// What too wide and too narrow buckets have cost since the last refit.
    steps_too_wide: u64,
    steps_too_narrow: u64,
}

impl<E: Copy> EventQueue<E> {
    pub fn new() -> Self {
        EventQueue {
            next_time: Time::NEVER,
            soonest: None,
            scheduled: 0,
            nodes: Vec::new(),
            free: 0,
            heads: Box::new([NONE; BUCKETS]),
            occupied: [0; BUCKETS / 64],
            width: 14,
            present: Time::ZERO,
            first_on_wheel: Time::NEVER,
            on_wheel: 0,
            heap: BinaryHeap::new(),
            first_in_heap: Time::NEVER,
            purge_at: PURGE_FROM,
            steps_too_wide: 0,
            steps_too_narrow: 0,
        }
    }

    #[inline(always)]
    pub fn next_time(&self) -> Time {
        self.next_time
    }

    #[inline(always)]
    pub fn push(&mut self, time: Time, event: E) {
        self.scheduled += 1;
        let node = Node { time, sequence: self.scheduled, event, next: NONE };
        if time >= self.next_time {
            return self.link(node);
        }
        self.next_time = time;
        if self.soonest.is_some() {
            self.link_soonest();
        }
        self.soonest = Some(node);
    }

    /// Drops the far events that are cancelled, if there may be many.
    pub fn purge(&mut self, is_cancelled: impl Fn(E) -> bool) {
        if self.heap.len() < self.purge_at {
            return;
        }
        self.heap.retain(|&Reverse((.., index))| {
            let node = &mut self.nodes[index as usize];
            let goes = is_cancelled(node.event);
            if goes {
                node.next = std::mem::replace(&mut self.free, index);
            }
            !goes
        });
        self.purge_at = PURGE_FROM.max(2 * self.heap.len());
        self.first_in_heap = self.heap.peek().map_or(Time::NEVER, |first| first.0.0);
        self.next_time =
            self.soonest.map_or(self.first_on_wheel.min(self.first_in_heap), |node| node.time);
    }

    #[inline(never)]
    fn link_soonest(&mut self) {
        if let Some(node) = self.soonest.take() {
            self.link(node);
        }
    }

    #[inline(always)]
    fn link(&mut self, node: Node<E>) {
        let (time, index) = (node.time, self.free);
        self.free = match self.nodes.get_mut(index as usize) {
            Some(free) => std::mem::replace(free, node).next,
            None => self.add_node(node),
        };
        let bucket = self.bucket_of(time);
        if self.heads[bucket] == NONE && self.is_in_reach(time) {
            self.heads[bucket] = index;
            self.note_on_wheel(bucket, time);
        } else {
            self.link_slowly(index);
        }
    }

    #[cold]
    fn add_node(&mut self, node: Node<E>) -> u32 {
        self.nodes.push(node);
        self.nodes.len() as u32
    }

    #[inline(always)]
    fn bucket_of(&self, time: Time) -> usize {
        (time.0 >> self.width) as usize % BUCKETS
    }

    #[inline(always)]
    fn is_in_reach(&self, time: Time) -> bool {
        time.0.wrapping_sub(self.present.0) >> self.width < BUCKETS as u64 - 1
    }

    #[inline(always)]
    fn note_on_wheel(&mut self, bucket: usize, time: Time) {
        self.occupied[bucket / 64] |= 1 << (bucket % 64);
        self.on_wheel += 1;
        self.first_on_wheel = self.first_on_wheel.min(time);
    }

    #[inline(never)]
    fn link_slowly(&mut self, index: u32) {
        let Node { time, sequence, .. } = self.nodes[index as usize];
        if !self.is_in_reach(time) {
            self.steps_too_narrow += HEAP_STEPS;
        } else if self.insert_in_bucket(index, time, sequence) {
            return;
        }
        self.heap.push(Reverse((time, sequence, index)));
        self.first_in_heap = self.first_in_heap.min(time);
    }

    /// Gives up on a long bucket, as when thousands of processes start at one instant.
    #[inline(always)]
    fn insert_in_bucket(&mut self, index: u32, time: Time, sequence: u64) -> bool {
        let bucket = self.bucket_of(time);
        let (mut before, mut after) = (NONE, self.heads[bucket]);
        for _ in 0..BUCKET_LENGTH_MAX {
            let other = self.nodes.get(after as usize);
            self.steps_too_wide += u64::from(other.is_some_and(|other| other.time != time));
            match other.filter(|other| (other.time, other.sequence) < (time, sequence)) {
                Some(earlier) => (before, after) = (after, earlier.next),
                None => {
                    self.nodes[index as usize].next = after;
                    let before = self.nodes.get_mut(before as usize);
                    *before.map_or(&mut self.heads[bucket], |before| &mut before.next) = index;
                    self.note_on_wheel(bucket, time);
                    return true;
                }
            }
        }
        false
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(Time, E)> {
        let time = self.next_time;
        if let Some(Node { event, .. }) = self.soonest {
            self.soonest = None;
            self.next_time = self.first_on_wheel.min(self.first_in_heap);
            return Some((time, event));
        }
        let index = if time < self.first_in_heap {
            self.unlink_from_wheel()
        } else {
            self.unlink_from_either()?
        };
        self.present = self.present.max(time);
        if self.steps_too_wide | self.steps_too_narrow >= STEPS_PER_REFIT {
            self.refit();
        }
        self.next_time = self.first_on_wheel.min(self.first_in_heap);
        let node = &mut self.nodes[index as usize];
        node.next = std::mem::replace(&mut self.free, index);
        Some((time, node.event))
    }

    #[inline(always)]
    fn unlink_from_wheel(&mut self) -> u32 {
        let bucket = self.bucket_of(self.first_on_wheel);
        let index = self.heads[bucket];
        let next = self.nodes[index as usize].next;
        self.heads[bucket] = next;
        self.occupied[bucket / 64] ^= u64::from(next == NONE) << (bucket % 64);
        self.on_wheel -= 1;
        self.first_on_wheel = match self.on_wheel {
            0 => Time::NEVER,
            _ => {
                let first = self.occupied_from(bucket);
                self.nodes[self.heads[first] as usize].time
            }
        };
        index
    }

    #[inline(always)]
    fn occupied_from(&mut self, mut bucket: usize) -> usize {
        loop {
            // Always 64 buckets, across two words: a branch at a word's end is often mispredicted.
            let word = |ahead| u128::from(self.occupied[(bucket + ahead) % BUCKETS / 64]);
            let bits = ((word(64) << 64 | word(0)) >> (bucket % 64)) as u64;
            if bits != 0 {
                return (bucket + bits.trailing_zeros() as usize) % BUCKETS;
            }
            bucket += 64;
            self.steps_too_narrow += 1;
        }
    }

    #[inline(never)]
    fn unlink_from_either(&mut self) -> Option<u32> {
        let Reverse((time, sequence, index)) = *self.heap.peek()?;
        let rival = self.nodes.get(self.heads[self.bucket_of(time)] as usize);
        if rival.is_some_and(|rival| rival.time == time && rival.sequence < sequence) {
            return Some(self.unlink_from_wheel());
        }
        self.heap.pop();
        self.first_in_heap = self.heap.peek().map_or(Time::NEVER, |first| first.0.0);
        Some(index)
    }

    #[cold]
    fn refit(&mut self) {
        let (crowded, short) = (self.steps_too_wide, self.steps_too_narrow);
        let width = self.width + u32::from(short > 2 * crowded && self.width < 49)
            - u32::from(crowded > 2 * short && self.width > 0);
        if width != self.width {
            let linked: Vec<u32> = (0..self.on_wheel).map(|_| self.unlink_from_wheel()).collect();
            self.width = width;
            linked.into_iter().for_each(|index| self.link_slowly(index));
        }
        (self.steps_too_wide, self.steps_too_narrow) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::base::random::Stream;

    #[test]
    fn cancelled_events_do_not_pile_up() {
        let mut queue = EventQueue::new();
        for number in 0..3 * PURGE_FROM as u64 {
            queue.push(Time((number + 1) << 30), number);
            queue.purge(|event| event % 1000 != 0);
        }
        assert!(queue.nodes.len() < PURGE_FROM + 100);
        let kept =
            std::iter::from_fn(|| queue.pop()).map(|it| it.1).filter(|event| event % 1000 == 0);
        assert!(kept.eq((0..3 * PURGE_FROM as u64).step_by(1000)));
    }

    #[test]
    fn pops_in_the_order_of_a_stable_sort_at_any_scale_of_time() {
        for seed in 0..20 {
            let mut random = Stream::new(seed, "test", 0);
            let (mut queue, mut reference) = (EventQueue::new(), BTreeSet::new());
            let (mut now, mut scale, mut crowd) = (Time::ZERO, 0, 0);
            for id in 0..60_000 {
                if id % 15_000 == 0 {
                    (scale, crowd) = (random.below(30), 1 << random.below(12));
                }
                if random.chance(if reference.len() < crowd { 0.7 } else { 0.3 }) {
                    let reach = 1 << random.below(16);
                    let span = Time(random.below(reach) << scale);
                    let time = if random.chance(0.001) { now.since(span) } else { now + span };
                    queue.push(time, id);
                    reference.insert((time, id));
                } else {
                    let first = reference.pop_first();
                    assert_eq!(queue.pop(), first);
                    now = first.map_or(now, |first| first.0.max(now));
                }
                assert_eq!(queue.next_time(), reference.first().map_or(Time::NEVER, |e| e.0));
            }
        }
    }
}
