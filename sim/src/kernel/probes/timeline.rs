//! A record of who ran where, who waited for what, and who woke whom.

use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;
use crate::kernel::lines::lead::Lead;
use crate::kernel::os::task::{TaskId, TaskState};

/// Recording ends after this many spans, which viewers still open quickly.
const SPANS_MAX: usize = 200_000;

/// What the processes did in a stretch of time.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timeline {
    /// The name of each process, such as `backend 3`.
    pub processes: Vec<String>,
    /// In the order of their ends. A process's states follow each other without gaps.
    pub spans: Vec<Span>,
    /// When, by which process, and of which.
    pub wake_ups: Vec<(Time, usize, usize)>,
}

/// One thing that a process did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span {
    /// Its place in [`Timeline::processes`].
    pub process: usize,
    /// What it did.
    pub activity: Activity,
    /// From when.
    pub start: Time,
    /// Until when.
    pub end: Time,
}

/// A process's state, or something that it marked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// On this CPU.
    Running(usize),
    /// Asleep for this reason, or in the run queue.
    Waiting(String),
    /// Between [`Cpu::begin_mark`] and [`Cpu::end_mark`].
    Marked(&'static str),
}

#[derive(Default)]
pub(crate) struct Recorder {
    timeline: Timeline,
    /// For each process: its state, and then its marks.
    open: Vec<Vec<(Activity, Time)>>,
    full_at: Option<Time>,
}

impl Recorder {
    fn close(&mut self, process: usize, (activity, start): (Activity, Time), now: Time) {
        let end = self.full_at.unwrap_or(now);
        if start < end {
            self.timeline.spans.push(Span { process, activity, start, end });
        }
        if self.timeline.spans.len() >= SPANS_MAX {
            self.full_at.get_or_insert(now);
        }
    }
}

impl Kernel {
    fn activity_of(&self, id: TaskId) -> Activity {
        match self.task(id).state {
            TaskState::Asleep(reason) => {
                Activity::Waiting(self.ledger.reason_name(reason).to_owned())
            }
            TaskState::Runnable { .. } => Activity::Waiting("RunQueue".to_owned()),
            TaskState::Finished => Activity::Waiting("Finished".to_owned()),
            _ if self.task(id).remote => Activity::Waiting("Remote".to_owned()),
            _ => Activity::Running(self.task(id).seat.cpu.into()),
        }
    }

    /// The process has got or lost a CPU, or has been woken.
    #[inline]
    pub(crate) fn note_state(&mut self, id: TaskId) {
        if self.recorder.is_some() {
            self.record_state(id);
        }
    }

    #[cold]
    fn record_state(&mut self, id: TaskId) {
        let entered = (self.activity_of(id), self.now);
        let Some(recorder) = &mut self.recorder else { return };
        let left = std::mem::replace(&mut recorder.open[id.index()][0], entered);
        recorder.close(id.index(), left, self.now);
    }

    pub(crate) fn note_wake_up(&mut self, waker: TaskId, sleeper: TaskId) {
        if let Some(recorder) = self.recorder.as_mut().filter(|recorder| recorder.full_at.is_none())
        {
            recorder.timeline.wake_ups.push((self.now, waker.index(), sleeper.index()));
        }
    }
}

impl Computer {
    /// Starts a timeline of the processes that there are now. It changes nothing in the run, but
    /// ends any [leads](Computer::allow_shortcuts).
    pub fn start_timeline(&self) {
        let mut kernel = self.kernel();
        let ids = || (0..kernel.tasks.len() as u32).map(TaskId);
        let timeline = Timeline { processes: kernel.names(), ..Timeline::default() };
        let open = ids().map(|id| vec![(kernel.activity_of(id), kernel.now)]).collect();
        // A mark is made at the present, so no process may be ahead of that.
        kernel.lead = Lead::NONE;
        kernel.recorder = Some(Box::new(Recorder { timeline, open, full_at: None }));
    }

    /// Ends the timeline, and cuts off what is still going on.
    pub fn take_timeline(&self) -> Timeline {
        let now = self.now();
        let mut recorder = self.kernel().recorder.take().unwrap_or_default();
        for (process, open) in std::mem::take(&mut recorder.open).into_iter().enumerate() {
            open.into_iter().for_each(|span| recorder.close(process, span, now));
        }
        recorder.timeline
    }
}

impl Cpu {
    /// Opens a span in the timeline, if one is being recorded.
    pub fn begin_mark(&self, name: &'static str) {
        let kernel = &mut *self.kernel();
        if let Some(recorder) = &mut kernel.recorder {
            recorder.open[self.id.index()].push((Activity::Marked(name), kernel.now));
        }
    }

    /// Closes the latest span of this name.
    pub fn end_mark(&self, name: &'static str) {
        let kernel = &mut *self.kernel();
        let Some(recorder) = &mut kernel.recorder else { return };
        let open = &mut recorder.open[self.id.index()];
        if let Some(place) = open.iter().rposition(|span| span.0 == Activity::Marked(name)) {
            let span = open.remove(place);
            recorder.close(self.id.index(), span, kernel.now);
        }
    }
}
