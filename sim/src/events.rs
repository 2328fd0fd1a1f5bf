//! The event queue: ordered by time, then by the order of scheduling.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use crate::time::Time;

/// Most events are due within nanoseconds and never need to enter the heap.
const IMMINENT_MAX: usize = 24;

#[derive(Clone, Copy)]
struct Entry<E> {
    time: Time,
    sequence: u64,
    event: E,
}

pub(crate) struct EventQueue<E> {
    /// Sorted with the earliest last. All of these come before all of `distant`.
    imminent: Vec<Entry<E>>,
    distant: BinaryHeap<Reverse<Entry<E>>>,
    next_time: Time,
    scheduled: u64,
}

impl<E: Copy> EventQueue<E> {
    pub fn new() -> Self {
        EventQueue {
            imminent: Vec::with_capacity(IMMINENT_MAX + 1),
            distant: BinaryHeap::new(),
            next_time: Time::NEVER,
            scheduled: 0,
        }
    }

    #[inline]
    pub fn next_time(&self) -> Time {
        self.next_time
    }

    #[inline]
    pub fn push(&mut self, time: Time, event: E) {
        self.scheduled += 1;
        let entry = Entry { time, sequence: self.scheduled, event };
        self.next_time = self.next_time.min(time);
        if time >= self.first_distant_time() {
            self.distant.push(Reverse(entry));
            return;
        }
        let mut place = self.imminent.len();
        self.imminent.push(entry);
        while place > 0 && self.imminent[place - 1].time <= time {
            self.imminent[place] = self.imminent[place - 1];
            place -= 1;
        }
        self.imminent[place] = entry;
        if self.imminent.len() > IMMINENT_MAX {
            self.distant.push(Reverse(self.imminent.remove(0)));
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Time, E)> {
        let entry = match self.imminent.pop() {
            Some(entry) => entry,
            None => self.distant.pop()?.0,
        };
        self.next_time = match self.imminent.last() {
            Some(next) => next.time,
            None => self.first_distant_time(),
        };
        Some((entry.time, entry.event))
    }

    #[inline]
    fn first_distant_time(&self) -> Time {
        self.distant.peek().map_or(Time::NEVER, |first| first.0.time)
    }
}

impl<E> Entry<E> {
    #[inline]
    fn key(&self) -> u128 {
        u128::from(self.time.0) << 64 | u128::from(self.sequence)
    }
}

impl<E> Ord for Entry<E> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl<E> PartialOrd for Entry<E> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<E> PartialEq for Entry<E> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl<E> Eq for Entry<E> {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;

    #[test]
    fn pops_in_the_order_of_a_stable_sort() {
        for seed in 0..50 {
            let mut random = Stream::new(seed, "test", 0);
            let mut queue = EventQueue::new();
            let mut reference = Vec::new();
            for id in 0..2000 {
                if random.chance(0.55) {
                    let time = Time(random.below(1 + seed * 3));
                    queue.push(time, id);
                    reference.push((time, id));
                    reference.sort();
                } else {
                    assert_eq!(queue.pop(), (!reference.is_empty()).then(|| reference.remove(0)));
                }
                assert_eq!(queue.next_time(), reference.first().map_or(Time::NEVER, |e| e.0));
            }
        }
    }
}
