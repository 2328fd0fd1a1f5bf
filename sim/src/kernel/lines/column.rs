//! A dense array that a scan reads line by line, at a cost that does not grow with its variables.

use std::ops::Range;

use super::scan::Scan;
use crate::kernel::computer::Computer;
use crate::memory::layout::{Region, Word};

/// Variables of one name that lie side by side.
pub struct Column {
    words: Vec<Word>,
    /// The indexes that each line holds.
    lines: Vec<Range<usize>>,
}

impl Column {
    /// The variable at an index.
    pub fn word(&self, index: usize) -> Word {
        self.words[index]
    }

    fn values_among<'a>(&self, all: &'a [u64]) -> &'a [u64] {
        &all[self.words.first().map_or(0, |first| first.slot as usize)..][..self.words.len()]
    }
}

impl Computer {
    /// Declares `length` variables, `stride` bytes apart.
    pub fn column(&self, start: Region, stride: u64, length: usize, field: &'static str) -> Column {
        let words: Vec<Word> =
            (0..length as u64).map(|index| self.word(start.at(stride * index), field)).collect();
        let mut end = 0;
        let lines = words.chunk_by(|left, right| left.line == right.line).map(|in_line| {
            end += in_line.len();
            end - in_line.len()..end
        });
        Column { lines: lines.collect(), words }
    }

    /// Looks at all of a column's values from outside the simulation.
    #[inline]
    pub fn peek_column<T>(&self, column: &Column, look: impl FnOnce(&[u64]) -> T) -> T {
        look(column.values_among(&self.kernel().values))
    }
}

impl Scan<'_> {
    /// Pays for loading the first `count` variables of a column. [`Computer::peek_column`] gives
    /// their values. Only for a scan that [takes shortcuts](Scan::takes_shortcuts).
    pub fn pass(&mut self, column: &Column, count: usize) {
        self.pass_where(column, count, column, |_| true);
    }

    /// The same, but only at the indexes where `guide` holds a value that `is_wanted`.
    #[inline]
    pub fn pass_where(
        &mut self,
        column: &Column,
        count: usize,
        guide: &Column,
        is_wanted: impl Fn(u64) -> bool,
    ) {
        debug_assert!(self.takes_shortcuts());
        let kernel = &mut *self.cpu.kernel();
        for line in column.lines.iter().take_while(|line| line.start < count) {
            let end = line.end.min(count);
            let guides = &guide.values_among(&kernel.values)[line.start..end];
            let Some(skipped) = guides.iter().position(|&value| is_wanted(value)) else { continue };
            let first = line.start + skipped;
            kernel.scan_line(self.cpu.id, column.words[first], &mut self.tally);
            let contested = self.tally.contested;
            let is_needed = |index: usize| {
                contested & column.words[index].bit() != 0
                    && is_wanted(guide.values_among(&kernel.values)[index])
            };
            if contested != 0 && (first..end).any(is_needed) {
                self.tally.contested = 0;
                kernel.traffic.acquit(column.words[first].line);
            }
        }
    }
}
