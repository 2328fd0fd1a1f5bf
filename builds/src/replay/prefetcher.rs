//! Which lines of a page a core asks for ahead of their use, because it has read their neighbours in a row.

use pgcurve_sim::{Cpu, LINE_BYTES, Time, Word};

/// A prefetcher follows some streams at once, in either direction, and never beyond a small page.
const STREAMS: usize = 8;
const LINES_PER_PAGE: u64 = 4096 / LINE_BYTES;
const STEP_LINES_MAX: u64 = 4;

#[derive(Clone, Copy)]
struct Stream {
    line: u64,
    /// The sign of its last step, or 0 before the first.
    direction: i64,
    arrived_at: Option<Time>,
}

/// The stream that was last used comes last.
#[derive(Default)]
pub struct Prefetcher(Vec<Stream>);

impl Prefetcher {
    pub async fn load(&mut self, cpu: &Cpu, word: Word, line: u64) {
        let (stream, last_at) = self.follow(line);
        match last_at {
            Some(last_at) => cpu.load_foreseen(word, last_at),
            None => _ = cpu.load(word).await,
        }
        stream.arrived_at.get_or_insert(cpu.now());
    }

    /// The stream of a load and, if that is a further step in one direction, when its last line arrived.
    fn follow(&mut self, line: u64) -> (&mut Stream, Option<Time>) {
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
        self.0.push(unmoved.unwrap_or(Stream { line, direction, arrived_at: None }));
        let followed = last.filter(|last| direction != 0 && direction == last.direction);
        (self.0.last_mut().expect("it was just added"), followed.and_then(|it| it.arrived_at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn foreseen(lines: &[u64]) -> Vec<u64> {
        let mut prefetcher = Prefetcher::default();
        let is_foreseen = |&line: &u64| {
            let (stream, last_at) = prefetcher.follow(line);
            stream.arrived_at = Some(Time::ZERO);
            last_at.is_some()
        };
        lines.iter().copied().filter(is_foreseen).collect()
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
