//! The work within chosen functions. Each instruction belongs to the innermost of them.

use pgcurve_sim::LINE_BYTES;
use rustc_hash::FxHashSet;

use super::Pace;
use crate::guest::{Kind, Record};
use crate::subject::{CALLS_OF, LINES_IN, NANOSECONDS_IN, NANOSECONDS_LOCKED_IN, PRIVATE_LINES};

#[derive(Clone, Copy, Default)]
struct Tally {
    calls: u64,
    lines: u64,
    work_ns: f64,
    locked_ns: f64,
}

pub struct Spans {
    functions: Vec<String>,
    tallies: Vec<Tally>,
    private_lines: u64,
}

struct Call {
    span: usize,
    lines: FxHashSet<u64>,
    /// The line of its last atomic operation, and the work since. A plain store there ends a spinlock's hold.
    hold: Option<(u64, f64)>,
}

/// The calls that a thread is in, from the outermost.
#[derive(Default)]
pub(super) struct Nesting(Vec<Call>);

impl Call {
    fn count(&mut self, record: &Record, ns: f64, tally: &mut Tally) {
        let line = record.offset / LINE_BYTES;
        tally.work_ns += ns;
        self.hold.iter_mut().for_each(|hold| hold.1 += ns);
        match record.kind {
            Kind::Atomic => self.hold = Some((line, 0.0)),
            Kind::Store => {
                tally.locked_ns += self.hold.take_if(|it| it.0 == line).map_or(0.0, |it| it.1)
            }
            Kind::Load => {}
            _ => return,
        }
        tally.lines += u64::from(self.lines.insert(line));
    }
}

impl Spans {
    pub(super) fn of(functions: &[String]) -> Spans {
        let tallies = vec![Tally::default(); functions.len()];
        Spans { functions: functions.to_vec(), tallies, private_lines: 0 }
    }

    pub(super) fn count(&mut self, records: &[Record], pace: Pace, Nesting(open): &mut Nesting) {
        if self.functions.is_empty() {
            return;
        }
        for record in records {
            if let Some(innermost) = open.last_mut() {
                innermost.count(record, pace.ns_of(record), &mut self.tallies[innermost.span]);
            }
            match record.kind {
                Kind::Enter => {
                    let span = record.detail as usize;
                    self.tallies[span].calls += 1;
                    open.push(Call { span, lines: FxHashSet::default(), hold: None });
                }
                Kind::Leave => _ = open.pop(),
                Kind::FirstUse => self.private_lines += 1,
                _ => {}
            }
        }
    }

    pub fn restart(&mut self) {
        *self = Spans::of(&self.functions);
    }

    pub fn counts(&self) -> impl Iterator<Item = (String, u64)> {
        let of_spans = self.functions.iter().zip(&self.tallies).flat_map(|(function, tally)| {
            [
                (CALLS_OF, tally.calls),
                (LINES_IN, tally.lines),
                (NANOSECONDS_IN, tally.work_ns as u64),
                (NANOSECONDS_LOCKED_IN, tally.locked_ns as u64),
            ]
            .map(|(measure, count)| (format!("{measure}{function}"), count))
        });
        let private = (PRIVATE_LINES.to_owned(), self.private_lines);
        of_spans.chain((self.private_lines > 0).then_some(private))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_its_own_work_its_lines_and_the_hold_of_its_spinlock() {
        use Kind::*;
        let steps = [
            (Enter, 0, 0),
            (Load, 0, 0),
            (Enter, 0, 1),
            (Atomic, 640, 0),
            (Leave, 0, 0),
            (Atomic, 64, 0),
            (Store, 8, 0),
            (FirstUse, 0, 0),
            (Store, 64, 0),
            (Leave, 0, 0),
            (FirstUse, 0, 0),
        ];
        let records = steps.map(|(kind, offset, detail)| Record {
            kind,
            is_pointer: false,
            instructions: 10,
            code_misses: 0,
            offset,
            detail,
        });
        let mut spans = Spans::of(&["outer", "inner"].map(str::to_owned));
        let pace = Pace { instruction_ns: 1.0, code_miss_ns: 0.0 };
        spans.count(&records, pace, &mut Nesting::default());
        let counts = Vec::from_iter(spans.counts().map(|it| it.1));
        assert_eq!(counts, [1, 2, 70, 30, 1, 1, 20, 0, 2]);
    }
}
