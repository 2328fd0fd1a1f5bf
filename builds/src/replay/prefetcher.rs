//! Which lines of data a core asks for ahead of their use, because it has read their neighbours in a row.

use pgcurve_sim::{LINE_BYTES, Time};

/// A prefetcher follows some streams at once, in either direction, and never beyond a small page.
const STREAMS: usize = 8;
const LINES_PER_PAGE: u64 = 4096 / LINE_BYTES;
const STEP_LINES_MAX: u64 = 4;

#[derive(Clone, Copy)]
struct Stream {
    line: u64,
    /// The sign of its last step, or 0 before the first.
    direction: i64,
    stepped_at: Time,
}

/// The stream that was last used comes last.
#[derive(Default)]
pub struct Prefetcher(Vec<Stream>);

impl Prefetcher {
    /// Notes when the latest load has ended.
    pub fn note_arrival(&mut self, now: Time) {
        self.0.last_mut().into_iter().for_each(|stream| stream.stepped_at = now);
    }

    /// Notes a load. If that is a further step in one direction, it returns when the last was made.
    pub fn foresees(&mut self, line: u64, now: Time) -> Option<Time> {
        let is_near = |it: &Stream| {
            it.line / LINES_PER_PAGE == line / LINES_PER_PAGE
                && it.line.abs_diff(line) <= STEP_LINES_MAX
        };
        let last = self.0.iter().rposition(is_near).map(|place| self.0.remove(place));
        if self.0.len() == STREAMS {
            self.0.remove(0);
        }
        let direction = last.map_or(0, |last| line.cmp(&last.line) as i64);
        let unmoved = last.filter(|_| direction == 0);
        self.0.push(unmoved.unwrap_or(Stream { line, direction, stepped_at: now }));
        last.filter(|last| direction != 0 && direction == last.direction).map(|it| it.stepped_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn foreseen(lines: &[u64]) -> Vec<u64> {
        let mut prefetcher = Prefetcher::default();
        lines
            .iter()
            .copied()
            .filter(|&line| prefetcher.foresees(line, Time::ZERO).is_some())
            .collect()
    }

    #[test]
    fn a_walk_over_rows_is_foreseen_beside_that_over_their_pointers() {
        assert_eq!(foreseen(&[0, 62, 0, 60, 1, 58, 58, 1, 56, 2]), [58, 56, 2]);
    }

    #[test]
    fn a_search_is_not() {
        assert_eq!(foreseen(&[32, 16, 24, 20, 22, 21]), []);
    }

    #[test]
    fn a_stream_starts_anew_on_each_page() {
        assert_eq!(foreseen(&[61, 62, 63, 64, 65, 66]), [63, 66]);
    }
}
