//! The private work within chosen functions. Each instruction belongs to the innermost of them.

use super::Pace;
use crate::guest::{Kind, Record};
use crate::subject::{CALLS_OF, NANOSECONDS_IN};

struct Span {
    function: String,
    calls: u64,
    work_ns: f64,
}

pub struct Spans(Vec<Span>);

impl Spans {
    pub(super) fn of(functions: &[String]) -> Spans {
        let span = |name: &String| Span { function: name.clone(), calls: 0, work_ns: 0.0 };
        Spans(functions.iter().map(span).collect())
    }

    /// `open` has the spans that the process is in.
    pub(super) fn count(&mut self, records: &[Record], pace: Pace, open: &mut Vec<usize>) {
        if self.0.is_empty() {
            return;
        }
        for record in records {
            if let Some(&innermost) = open.last() {
                self.0[innermost].work_ns += pace.ns_of(record);
            }
            if record.kind == Kind::Enter {
                self.0[record.detail as usize].calls += 1;
                open.push(record.detail as usize);
            } else if record.kind == Kind::Leave {
                open.pop();
            }
        }
    }

    pub fn restart(&mut self) {
        self.0.iter_mut().for_each(|span| (span.calls, span.work_ns) = (0, 0.0));
    }

    pub fn counts(&self) -> impl Iterator<Item = (String, u64)> {
        self.0.iter().flat_map(|Span { function, calls, work_ns }| {
            [
                (format!("{CALLS_OF}{function}"), *calls),
                (format!("{NANOSECONDS_IN}{function}"), *work_ns as u64),
            ]
        })
    }
}
