//! From addresses in a server's shared memory to variables of the simulated computer, each named
//! after its allocation or its lock.

use std::ops::Range;

use pgcurve_sim::{Computer, LINE_BYTES, Word};
use rustc_hash::FxHashMap;

use super::lasting;

/// Of one allocation, about as many lines as stay in the caches between one use and the next. Any
/// other line is in no cache, so it is made cold, in the place of one of those.
const LINES_KEPT: u64 = 1 << 18;
const WORD_BYTES: u64 = 8;
const PAGE_BYTES: u64 = 4096;
const PAGES: &str = "Buffer Blocks";
const UNNAMED: &str = "shared memory";
/// Dynamic segments lie from here on.
pub const BEYOND_MAIN_SEGMENT: u64 = 1 << 39;

#[derive(Clone, Copy)]
pub struct Place {
    pub word: Word,
    pub field: &'static str,
    /// If no cache has its line: its page, and the kilobytes of its allocation.
    pub cold_page: Option<(u64, f64)>,
}

impl Place {
    pub fn is_in_a_page(&self) -> bool {
        self.field == PAGES
    }

    /// There only pointers lead from entry to entry. Elsewhere any number may be an index.
    pub fn is_in_a_lock_table(&self) -> bool {
        self.field.ends_with(" hash")
    }
}

struct Line {
    number: u64,
    words: [Option<(Word, &'static str)>; (LINE_BYTES / WORD_BYTES) as usize],
}

struct Allocation {
    start: u64,
    name: &'static str,
    lines: FxHashMap<u32, Line>,
}

pub struct Lines {
    computer: Computer,
    /// In the order of their starts. Each reaches up to the next.
    allocations: Vec<Allocation>,
}

impl Lines {
    pub fn new(computer: &Computer) -> Lines {
        let mut lines = Lines { computer: computer.clone(), allocations: Vec::new() };
        lines.note_allocation(0, UNNAMED);
        lines.note_allocation(BEYOND_MAIN_SEGMENT, "dynamic shared memory");
        lines
    }

    pub fn note_allocation(&mut self, start: u64, name: &str) {
        let start = start.next_multiple_of(LINE_BYTES);
        let place = self.allocations.partition_point(|it| it.start <= start);
        self.allocations
            .insert(place, Allocation { start, name: lasting(name), lines: FxHashMap::default() });
    }

    /// Whether it lies in the page of a table or an index.
    pub fn is_in_a_page(&self, offset: u64) -> bool {
        self.allocations[self.allocations.partition_point(|it| it.start <= offset) - 1].name
            == PAGES
    }

    pub fn span_of(&self, name: &str) -> Option<Range<u64>> {
        let pair = self.allocations.windows(2).find(|pair| pair[0].name == name)?;
        Some(pair[0].start..pair[1].start)
    }

    /// A variable that is new gets the name of `lock`, if it is part of one.
    pub fn place_of(&mut self, offset: u64, lock: Option<&'static str>) -> Place {
        let next = self.allocations.partition_point(|it| it.start <= offset);
        let end =
            self.allocations.get(next).map(|it| it.start).filter(|&it| it < BEYOND_MAIN_SEGMENT);
        let (computer, Allocation { start, name, lines }) =
            (&self.computer, &mut self.allocations[next - 1]);
        let (number, bytes) = (offset / LINE_BYTES, end.map_or(0, |end| end - *start));
        let line = lines
            .entry((number % LINES_KEPT) as u32)
            .or_insert(Line { number, words: Default::default() });
        let known = line.words.iter().flatten().next().map(|it| it.0);
        let is_replaced = std::mem::replace(&mut line.number, number) != number;
        known.into_iter().filter(|_| is_replaced).for_each(|word| computer.evict(word));
        let (field, is_data) = (lock.unwrap_or(name), bytes > LINES_KEPT * LINE_BYTES);
        let (word, field) = *line.words[(offset % LINE_BYTES / WORD_BYTES) as usize]
            .get_or_insert_with(|| {
                let word = match known {
                    Some(other) => computer.word_beside(other, field),
                    None if is_data => computer.data_word(field),
                    None => computer.padded_word(field),
                };
                (word, field)
            });
        let is_cold = is_data && (is_replaced || known.is_none());
        Place {
            word,
            field,
            cold_page: is_cold.then_some((offset / PAGE_BYTES, bytes as f64 / 1024.0)),
        }
    }
}
