//! The links into one socket, which carry one line at a time.
//!
//! A scan makes all its loads at its first instant, but really asks for its lines one after the
//! other. So the links keep a calendar, in which others find room between those.

use std::collections::VecDeque;

use crate::base::time::Time;

const SLOTS_PER_WORD: u64 = u64::BITS as u64;

#[derive(Clone, Default)]
pub(crate) struct Links {
    /// A bit for each span of one line's time, set if it is taken.
    taken: VecDeque<u64>,
    /// The words since the start of the run that have been dropped.
    first_word: u64,
}

impl Links {
    /// Takes the first free slot from `asked_at` on, and returns the wait for it. `on_link` is always
    /// the same, or else zero for a line that needs no slot.
    #[inline(always)]
    pub fn book(&mut self, on_link: Time, asked_at: Time, now: Time) -> Time {
        if on_link == Time::ZERO {
            return Time::ZERO;
        }
        self.forget_before(now.0 / on_link.0 / SLOTS_PER_WORD);
        let asked_at = asked_at.max(now);
        Time(self.take_from(asked_at.0 / on_link.0) * on_link.0).since(asked_at)
    }

    fn forget_before(&mut self, word: u64) {
        if word > self.first_word {
            self.taken.drain(..self.taken.len().min((word - self.first_word) as usize));
            self.first_word = word;
        }
    }

    fn take_from(&mut self, mut slot: u64) -> u64 {
        loop {
            let place = (slot / SLOTS_PER_WORD - self.first_word) as usize;
            if place >= self.taken.len() {
                self.taken.resize(place + 1, 0);
            }
            let passed = slot % SLOTS_PER_WORD;
            let taken = u64::from((self.taken[place] >> passed).trailing_ones());
            slot += taken;
            if passed + taken < SLOTS_PER_WORD {
                self.taken[place] |= 1 << (passed + taken);
                return slot;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: Time = Time(10);

    #[test]
    fn lines_that_are_asked_for_at_once_follow_each_other() {
        let mut links = Links::default();
        for place in 0..200 {
            assert_eq!(links.book(LINE, Time(500), Time(500)), LINE * place);
        }
        assert_eq!(links.book(LINE, Time(2000), Time(2000)), Time(500));
        assert_eq!(links.book(LINE, Time(1 << 50), Time(1 << 50)), Time::ZERO);
    }

    #[test]
    fn a_line_passes_between_those_of_a_scan() {
        let mut links = Links::default();
        for place in 0..200 {
            assert_eq!(links.book(LINE, LINE * 2 * place, Time::ZERO), Time::ZERO);
        }
        assert_eq!(links.book(LINE, Time(1000), Time(1000)), LINE);
    }
}
