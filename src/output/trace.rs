//! Timelines in the JSON format of Chrome's tracing, which Perfetto opens.

use pgcurve_sim::{Activity, Span, Time, Timeline};
use serde_json::{Value, json};

/// Slices on one track must nest, and locks need not. So a process has tracks for its holds too.
const TRACKS_PER_PROCESS: usize = 16;

/// Each variant is two groups of tracks, its CPUs and its processes. All start at time 0.
pub fn trace(timelines: &[(&str, Timeline)]) -> serde_json::Result<Vec<u8>> {
    let mut events = Vec::new();
    for (place, (variant, timeline)) in timelines.iter().enumerate() {
        let start = timeline.spans.iter().map(|span| span.start).min().unwrap_or(Time::ZERO);
        let mut writer = Writer {
            events: &mut events,
            timeline,
            cpus: 2 * place + 1,
            processes: 2 * place + 2,
            start,
            named: Default::default(),
        };
        writer.name("process_name", writer.cpus, 0, format!("{variant}: CPUs"));
        writer.name("process_name", writer.processes, 0, format!("{variant}: processes"));
        writer.spans();
        writer.wake_ups();
    }
    serde_json::to_vec(&json!({ "displayTimeUnit": "ns", "traceEvents": events }))
}

struct Writer<'a> {
    events: &'a mut Vec<Value>,
    timeline: &'a Timeline,
    cpus: usize,
    processes: usize,
    start: Time,
    named: std::collections::BTreeSet<(usize, usize)>,
}

/// Thread numbers are global in this format, and 0 is the kernel's.
fn thread(group: usize, track: usize) -> usize {
    (group << 21) + track + 1
}

impl Writer<'_> {
    /// Whole nanoseconds, so that neighbouring slices never overlap by a rounding.
    fn ns(&self, time: Time) -> f64 {
        time.since(self.start).as_ns().round()
    }

    fn name(&mut self, what: &str, group: usize, track: usize, name: String) {
        self.events.push(json!({ "ph": "M", "name": what, "pid": group, "tid": thread(group, track), "args": { "name": name } }));
    }

    fn slice(
        &mut self,
        (group, track): (usize, usize),
        track_name: String,
        name: &str,
        span: &Span,
    ) {
        if self.named.insert((group, track)) {
            self.name("thread_name", group, track, track_name);
        }
        let (start, end) = (self.ns(span.start), self.ns(span.end));
        self.events.push(json!({ "ph": "X", "name": name, "pid": group, "tid": thread(group, track), "ts": start / 1e3, "dur": (end - start) / 1e3 }));
    }

    fn spans(&mut self) {
        let mut spans: Vec<&Span> = self.timeline.spans.iter().collect();
        spans.sort_by_key(|span| span.start);
        let mut free_from =
            vec![[Time::ZERO; TRACKS_PER_PROCESS - 1]; self.timeline.processes.len()];
        for span in spans {
            let (process, first) =
                (&self.timeline.processes[span.process], span.process * TRACKS_PER_PROCESS);
            match &span.activity {
                Activity::Running(cpu) => {
                    self.slice((self.cpus, *cpu), format!("CPU {cpu}"), process, span);
                    self.slice((self.processes, first), process.clone(), "Running", span);
                }
                Activity::Waiting(event) => {
                    self.slice((self.processes, first), process.clone(), event, span)
                }
                Activity::Marked(name) => {
                    let Some(lane) =
                        free_from[span.process].iter().position(|&free| free <= span.start)
                    else {
                        continue;
                    };
                    free_from[span.process][lane] = span.end;
                    self.slice(
                        (self.processes, first + 1 + lane),
                        format!("{process}, locks"),
                        name,
                        span,
                    );
                }
                _ => {}
            }
        }
    }

    /// An arrow from the waker's slice to the one in which the sleeper runs. `bp` binds each end to
    /// the slice that it lies in, and not to the next.
    fn wake_ups(&mut self) {
        for &(time, waker, sleeper) in &self.timeline.wake_ups {
            let (id, ts) = (self.events.len(), self.ns(time) / 1e3);
            for (phase, process) in [("s", waker), ("f", sleeper)] {
                let tid = thread(self.processes, process * TRACKS_PER_PROCESS);
                self.events.push(json!({ "ph": phase, "name": "wakes", "cat": "wake-up", "bp": "e", "id": id, "pid": self.processes, "tid": tid, "ts": ts }));
            }
        }
    }
}
