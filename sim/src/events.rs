//! The event queue: ordered by time, then by the order of scheduling.
//!
//! Events that are due soon lie on a wheel of buckets, about one to a bucket, so that neither a
//! push nor a pop searches. Later ones wait in a heap. The buckets' width follows the typical gap
//! between events, and never affects the order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::time::Time;

const NONE: u32 = u32::MAX;
const BUCKETS_MIN: usize = 4096;
const BUCKETS_PER_EVENT: usize = 8;

#[derive(Clone, Copy)]
struct Node<E> {
    time: Time,
    event: E,
    /// In its bucket, or among the free nodes.
    next: u32,
}

pub(crate) struct EventQueue<E> {
    nodes: Vec<Node<E>>,
    free: u32,
    /// The head of each bucket's sorted list, and a bit for each bucket that has one.
    heads: Vec<u32>,
    occupied: Vec<u64>,
    on_wheel: usize,
    /// A bucket spans two to this power of picoseconds.
    width: u32,
    /// The number of the present's bucket, counted from the start of time.
    present: u64,
    first_on_wheel: Time,
    /// Time, order of scheduling and node. They were scheduled before their equals on the wheel.
    distant: BinaryHeap<Reverse<(Time, u64, u32)>>,
    first_distant: Time,
    scheduled: u64,
    gaps: Gaps,
}

/// The gaps between the latest events.
#[derive(Default)]
struct Gaps {
    last_time: Time,
    count: usize,
    bits: usize,
}

impl<E: Copy> EventQueue<E> {
    pub fn new() -> Self {
        EventQueue::sized(BUCKETS_MIN, 16, Time::ZERO)
    }

    fn sized(buckets: usize, width: u32, now: Time) -> Self {
        EventQueue {
            nodes: Vec::new(),
            free: NONE,
            heads: vec![NONE; buckets],
            occupied: vec![0; buckets / 64],
            on_wheel: 0,
            width,
            present: now.0 >> width,
            first_on_wheel: Time::NEVER,
            distant: BinaryHeap::new(),
            first_distant: Time::NEVER,
            scheduled: 0,
            gaps: Gaps { last_time: now, ..Gaps::default() },
        }
    }

    #[inline(always)]
    pub fn next_time(&self) -> Time {
        self.first_on_wheel.min(self.first_distant)
    }

    #[inline(always)]
    pub fn push(&mut self, time: Time, event: E) {
        let number = time.0 >> self.width;
        if number.wrapping_sub(self.present) >= self.heads.len() as u64 {
            return self.push_distant(time, event);
        }
        let bucket = number as usize & (self.heads.len() - 1);
        let head = self.heads[bucket];
        let node = self.store(Node { time, event, next: NONE });
        if head == NONE {
            self.heads[bucket] = node;
            self.occupied[bucket / 64] |= 1 << (bucket % 64);
        } else {
            self.insert_in_order(bucket, node, time);
        }
        self.on_wheel += 1;
        self.first_on_wheel = self.first_on_wheel.min(time);
    }

    #[inline]
    fn insert_in_order(&mut self, bucket: usize, node: u32, time: Time) {
        let (mut before, mut after) = (NONE, self.heads[bucket]);
        while let Some(other) = self.nodes.get(after as usize).filter(|other| other.time <= time) {
            (before, after) = (after, other.next);
        }
        self.nodes[node as usize].next = after;
        *self.nodes.get_mut(before as usize).map_or(&mut self.heads[bucket], |n| &mut n.next) = node;
    }

    #[inline(never)]
    fn push_distant(&mut self, time: Time, event: E) {
        let node = self.store(Node { time, event, next: NONE });
        self.scheduled += 1;
        self.distant.push(Reverse((time, self.scheduled, node)));
        self.first_distant = self.first_distant.min(time);
    }

    #[inline(always)]
    fn store(&mut self, node: Node<E>) -> u32 {
        let Some(slot) = self.nodes.get_mut(self.free as usize) else {
            self.nodes.push(node);
            return self.nodes.len() as u32 - 1;
        };
        std::mem::replace(&mut self.free, std::mem::replace(slot, node).next)
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(Time, E)> {
        if self.gaps.count >= self.heads.len() {
            self.refit();
        }
        let (time, event) = self.take_first()?;
        let gap = time.since(std::mem::replace(&mut self.gaps.last_time, time));
        self.gaps.count += usize::from(gap > Time::ZERO);
        self.gaps.bits += (u64::BITS - gap.0.leading_zeros()) as usize;
        Some((time, event))
    }

    #[inline(always)]
    fn take_first(&mut self) -> Option<(Time, E)> {
        let index = if self.first_on_wheel < self.first_distant {
            self.unlink_from_wheel()
        } else {
            self.unlink_distant()?
        };
        let node = &mut self.nodes[index as usize];
        node.next = std::mem::replace(&mut self.free, index);
        self.present = self.present.max(node.time.0 >> self.width);
        Some((node.time, node.event))
    }

    #[inline(always)]
    fn unlink_from_wheel(&mut self) -> u32 {
        let bucket = (self.first_on_wheel.0 >> self.width) as usize & (self.heads.len() - 1);
        let index = self.heads[bucket];
        let next = self.nodes[index as usize].next;
        self.heads[bucket] = next;
        self.occupied[bucket / 64] ^= u64::from(next == NONE) << (bucket % 64);
        self.on_wheel -= 1;
        self.first_on_wheel = match self.on_wheel {
            0 => Time::NEVER,
            _ => self.nodes[self.heads[self.occupied_from(bucket)] as usize].time,
        };
        index
    }

    #[inline(always)]
    fn occupied_from(&self, bucket: usize) -> usize {
        let mut word = bucket / 64;
        let mut bits = self.occupied[word] & u64::MAX << (bucket % 64);
        while bits == 0 {
            word = (word + 1) & (self.occupied.len() - 1);
            bits = self.occupied[word];
        }
        word * 64 + bits.trailing_zeros() as usize
    }

    #[inline(never)]
    fn unlink_distant(&mut self) -> Option<u32> {
        let Reverse((.., index)) = self.distant.pop()?;
        self.first_distant = self.distant.peek().map_or(Time::NEVER, |first| first.0.0);
        Some(index)
    }

    #[cold]
    fn refit(&mut self) {
        let Gaps { last_time, count, bits } = self.gaps;
        let width = (bits / count).min(63) as u32;
        let buckets = (self.nodes.len() * BUCKETS_PER_EVENT).next_power_of_two().max(BUCKETS_MIN);
        self.gaps = Gaps { last_time, ..Gaps::default() };
        if width != self.width || buckets > self.heads.len() {
            let mut old = std::mem::replace(self, EventQueue::sized(buckets, width, last_time));
            while let Some((time, event)) = old.take_first() {
                self.push(time, event);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::random::Stream;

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
