//! Which words a guest must stop for.
//!
//! A stop costs the real computer some microseconds, and most locks and pins are used by one process
//! at a time. So a guest runs past them, and they are charged afterwards. A word that passes from
//! process to process in quick succession is *contended*: each access to it then happens at its
//! simulated instant. So is a lock that a process has slept on, however seldom it is taken: a guest that
//! has run past it and stops under it holds it too early. `step_by_step` treats every word so.

use std::io;

use pgcurve_sim::Time;

use crate::guest::Orders;

/// The mean time between two hand-overs below which a word is contended. A lock that is held for a
/// microsecond and wanted less often than this is found busy once in 500 times.
const GAP_OF_A_LOCK_US: f64 = 500.0;
/// Pins and shared locks keep nobody out. All that a meeting costs them is a second try.
const GAP_OF_A_COUNT_US: f64 = 4.0;
/// The mean is over about so many hand-overs, and a word stays as it is until that has doubled.
const GAPS_REMEMBERED: f64 = 8.0;
const HYSTERESIS: f64 = 2.0;

#[derive(Clone, Copy, Default)]
struct History {
    word: u64,
    process: u32,
    handed_over_at: Time,
    gap_us: Option<f64>,
    excludes: bool,
    was_slept_on: bool,
    is_contended: bool,
}

pub struct Contention(Vec<History>);

impl Default for Contention {
    fn default() -> Contention {
        Contention(vec![History::default(); Orders::WORDS as usize])
    }
}

impl Contention {
    fn history(&mut self, offset: u64) -> &mut History {
        &mut self.0[(offset / 4 % Orders::WORDS) as usize]
    }

    /// The word is taken exclusively, or written as a spinlock is released.
    pub fn note_exclusion(&mut self, offset: u64) {
        let history = self.history(offset);
        history.excludes |= history.word == offset / 4;
    }

    pub fn is_a_lock(&mut self, offset: u64) -> bool {
        let history = self.history(offset);
        history.excludes && history.word == offset / 4
    }

    /// It takes effect at the word's next hand-over.
    pub fn note_sleep(&mut self, offset: u64) {
        let history = self.history(offset);
        history.was_slept_on |= history.word == offset / 4;
    }

    pub fn note_atomic(
        &mut self,
        offset: u64,
        process: u32,
        now: Time,
        orders: &Orders,
    ) -> io::Result<()> {
        let (word, history) = (offset / 4, self.history(offset));
        let (was_contended, since_us) =
            (history.is_contended, now.since(history.handed_over_at).as_ns() / 1e3);
        let limit_us = if history.excludes { GAP_OF_A_LOCK_US } else { GAP_OF_A_COUNT_US };
        let limit_us = limit_us * if was_contended { HYSTERESIS } else { 1.0 };
        let is_busy = was_contended && since_us < GAPS_REMEMBERED * limit_us;
        if history.word != word && !is_busy {
            *history = History { word, process, handed_over_at: now, ..History::default() };
        } else if history.word == word && history.process != process {
            let gap_us =
                history.gap_us.map_or(since_us, |mean| mean + (since_us - mean) / GAPS_REMEMBERED);
            (history.process, history.handed_over_at) = (process, now);
            history.gap_us = Some(gap_us);
            history.is_contended = history.was_slept_on || gap_us < limit_us;
        }
        match history.is_contended {
            is_so if is_so == was_contended => Ok(()),
            is_so => orders.set_contended(word, is_so),
        }
    }
}
