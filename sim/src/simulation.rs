//! The executor: it starts processes and runs them in the order that the kernel gives.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Waker};

use crate::computer::Computer;
use crate::cpu::Cpu;
use crate::disturbance::Disturbance;
use crate::kernel::Kernel;
use crate::machine::Machine;
use crate::os::{self, Placement, Seat, Task, TaskId, TaskState};
use crate::time::Time;

/// One run of some processes on one machine.
pub struct Simulation {
    computer: Computer,
    processes: Vec<Pin<Box<dyn Future<Output = ()>>>>,
}

/// A run that cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Stuck {
    /// Whether processes were still running, to no end, or all were asleep.
    pub livelock: bool,
    /// When it was found.
    pub time: Time,
    /// What each unfinished process was doing.
    pub processes: Vec<String>,
}

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED_MAX: usize = 12;
        write!(f, "{} at {}", if self.livelock { "no progress" } else { "deadlock" }, self.time)?;
        for process in self.processes.iter().take(LISTED_MAX) {
            write!(f, "\n  {process}")?;
        }
        match self.processes.len().saturating_sub(LISTED_MAX) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

impl Simulation {
    /// An empty computer. The same machine, seed and processes always give the same run.
    pub fn new(machine: &Machine, seed: u64) -> Simulation {
        Simulation { computer: Computer::new(machine, seed), processes: Vec::new() }
    }

    /// The computer, for setting up and looking into.
    pub fn computer(&self) -> &Computer {
        &self.computer
    }

    /// Starts a process. Time is added up by `kind`.
    pub fn spawn<F>(
        &mut self,
        kind: &'static str,
        placement: Placement,
        body: impl FnOnce(Cpu) -> F,
    ) -> TaskId
    where
        F: Future<Output = ()> + 'static,
    {
        let id = self.computer.kernel().add_task(kind, placement);
        self.processes.push(Box::pin(body(Cpu { computer: self.computer.clone(), id })));
        id
    }

    /// Calls the run stuck after this many steps without [`Computer::note_progress`].
    pub fn set_patience(&mut self, steps: u64) {
        self.computer.kernel().patience_max = steps;
        self.computer.note_progress();
    }

    /// Stalls each access with the given probability, for up to `longest`, and makes scans go
    /// step by step.
    pub fn disturb(&mut self, probability: f64, longest: Time) {
        let random = self.computer.stream("disturbance", 0);
        let mut kernel = self.computer.kernel();
        kernel.disturbance = Some(Box::new(Disturbance { random, probability, longest }));
        kernel.is_ordinary = false;
    }

    /// Runs until it is halted or every process has finished. A halted run can be run further.
    #[inline(never)]
    pub fn run(&mut self) -> Result<(), Stuck> {
        let mut context = Context::from_waker(Waker::noop());
        loop {
            let Some(id) = self.computer.kernel().next_to_execute() else { break };
            if self.processes[id.index()].as_mut().poll(&mut context).is_ready() {
                self.computer.kernel().schedule_exit(id);
            }
        }
        self.computer.kernel().outcome()
    }

    /// What a process is doing, such as `sleeps on Client:ClientRead`.
    pub fn activity_of(&self, id: TaskId) -> String {
        self.computer.kernel().describe(id)
    }

    /// A hash of every step so far: its time, its process and the value it saw.
    pub fn fingerprint(&self) -> u64 {
        self.computer.kernel().fingerprint
    }
}

impl Kernel {
    fn add_task(&mut self, kind: &'static str, placement: Placement) -> TaskId {
        let cpu = match placement {
            Placement::Spread => self.next_spread_cpu(),
            Placement::Beside(other) => usize::from(self.task(other).seat.cpu),
            Placement::Pinned(cpu) => cpu,
            Placement::Remote => 0,
        };
        assert!(cpu < self.cpus.len(), "the machine has no CPU {cpu}");
        let seat = Seat::of(cpu, &self.machine.topology);
        let mut task = Task::new(self.ledger.group(kind), seat, self.now);
        task.pinned = matches!(placement, Placement::Pinned(_));
        task.remote = matches!(placement, Placement::Remote);
        let id = TaskId(self.tasks.len() as u32);
        self.tasks.push(task);
        self.wake(id, os::Waker::Interrupt);
        id
    }

    /// The process keeps its CPU until its last burst of work is over.
    fn schedule_exit(&mut self, id: TaskId) {
        self.task_mut(id).call = Some(os::Call::Exit);
        self.schedule(id);
    }

    fn outcome(&mut self) -> Result<(), Stuck> {
        if std::mem::take(&mut self.halted) {
            return Ok(());
        }
        let processes = self.describe_all();
        if processes.is_empty() {
            return Ok(());
        }
        Err(Stuck { livelock: self.patience == 0, time: self.now, processes })
    }

    fn describe_all(&self) -> Vec<String> {
        let named = (0..).map(TaskId).zip(self.names());
        let unfinished = named.filter(|(id, _)| self.task(*id).state != TaskState::Finished);
        unfinished.map(|(id, name)| format!("{name} {}", self.describe(id))).collect()
    }

    fn describe(&self, id: TaskId) -> String {
        let task = self.task(id);
        let verb = if task.spin.is_some() { "spins on" } else { "is at" };
        match (task.state, task.request) {
            (TaskState::Finished, _) => "has ended".to_owned(),
            (TaskState::Asleep(reason), _) => {
                format!("sleeps on {}", self.ledger.reason_name(reason))
            }
            (_, Some(request)) => {
                format!("{verb} {}", self.layout.field_of(request.word))
            }
            (_, None) => "runs".to_owned(),
        }
    }

    /// Each process's kind, and its number among them.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        let name = |task: &Task| {
            let kind = self.ledger.group_name(task.group);
            let count = counts.entry(kind).or_default();
            *count += 1;
            format!("{kind} {}", *count - 1)
        };
        self.tasks.iter().map(name).collect()
    }
}
