//! Starting and ending processes, and saying what each is doing.

use std::collections::BTreeMap;

use super::call::Call;
use super::placement::{Placement, Waker};
use super::task::{Task, TaskId, TaskState};
use crate::base::ledger::Reason;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::machine::Seat;

impl Kernel {
    pub(crate) fn add_task(&mut self, kind: &'static str, placement: Placement) -> TaskId {
        let cpu = self.first_cpu(placement);
        assert!(cpu < self.cpus.len(), "the machine has no CPU {cpu}");
        let seat = Seat::of(cpu, &self.machine.topology);
        let mut task = Task::new(self.ledger.group(kind), seat, self.now);
        task.pinned = matches!(placement, Placement::Pinned(_));
        task.remote = matches!(placement, Placement::Remote);
        if task.remote {
            task.remote_number = self.remote_count;
            self.remote_count += 1;
            task.seat.socket = self.machine.topology.sockets as u16;
        }
        let id = TaskId(self.tasks.len() as u32);
        self.tasks.push(task);
        self.wake(id, Waker::Interrupt);
        id
    }

    /// The process keeps its CPU until its last burst of work is over.
    pub(crate) fn schedule_exit(&mut self, id: TaskId) {
        self.task_mut(id).call = Some(Call::Exit);
        self.schedule(id);
    }

    /// A line for each process that has not ended.
    pub(crate) fn describe_all(&self) -> Vec<String> {
        let named = (0..).map(TaskId).zip(self.names());
        let unfinished = named.filter(|(id, _)| self.task(*id).state != TaskState::Finished);
        unfinished.map(|(id, name)| format!("{name} {}", self.describe(id))).collect()
    }

    pub(crate) fn describe(&self, id: TaskId) -> String {
        let task = self.task(id);
        let verb = if task.spin.is_some() { "spins on" } else { "is at" };
        match (task.state, task.pending()) {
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

impl Computer {
    /// What one of its processes sleeps on, if that is asleep.
    pub fn sleep_of(&self, id: TaskId) -> Option<Reason> {
        let TaskState::Asleep(reason) = self.kernel().task(id).state else { return None };
        Some(reason)
    }
}
