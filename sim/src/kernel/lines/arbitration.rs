//! The queue at a busy line.

use crate::base::ledger::Reason;
use crate::kernel::os::task::{TaskId, TaskState};
use crate::kernel::{Event, Kernel};
use crate::memory::layout::LineId;

#[derive(Default)]
pub(crate) struct LineQueue {
    /// Processes that have missed the line while it was busy.
    waiters: Vec<TaskId>,
    /// Processes that spin on their own copy until they lose it.
    pub spinners: Vec<TaskId>,
}

impl Kernel {
    #[inline(always)]
    pub(super) fn queue_of(&mut self, line: LineId) -> &mut LineQueue {
        let queues = &mut self.line_queues;
        let index = *self.directory.line_mut(line).queue.get_or_insert_with(|| {
            queues.push(LineQueue::default());
            queues.len() as u32 - 1
        });
        &mut queues[index as usize]
    }

    #[inline(never)]
    pub(super) fn wait_for_line(&mut self, id: TaskId, line: LineId) {
        self.task_mut(id).state = TaskState::AwaitingLine;
        self.queue_of(line).waiters.push(id);
        self.arrange_arbitration(line);
    }

    #[inline(always)]
    fn arrange_arbitration(&mut self, id: LineId) {
        let line = self.directory.line_mut(id);
        if !std::mem::replace(&mut line.arbitration_due, true) {
            self.events.push(line.free_at, Event::Arbitrate(id));
        }
    }

    /// Gives a line that has become free to one of its waiters. Returns that process, and its
    /// result if its access is thereby over.
    #[inline(never)]
    pub(crate) fn arbitrate(&mut self, line: LineId) -> Option<(TaskId, Option<u64>)> {
        self.directory.line_mut(line).arbitration_due = false;
        if self.directory.line(line).free_at > self.now {
            self.arrange_arbitration(line);
            return None;
        }
        let (id, others_wait) = self.choose_waiter(line);
        self.task_mut(id).state = TaskState::Executing;
        let old = self.grant(id);
        if others_wait {
            self.share_with_siblings(id, line);
            if !self.queue_of(line).waiters.is_empty() {
                self.arrange_arbitration(line);
            }
        }
        Some((id, old))
    }

    /// Hardware retries requests instead of keeping them in order. Of two random waiters a writer
    /// beats a reader, and now and then a near core beats a far one.
    #[inline(always)]
    fn choose_waiter(&mut self, line: LineId) -> (TaskId, bool) {
        let holder = usize::from(self.directory.line(line).last_cache);
        let queue = self.directory.line(line).queue.expect("a line with waiters has a queue");
        let waiters = &mut self.line_queues[queue as usize].waiters;
        if waiters.len() == 1 {
            return (waiters.swap_remove(0), false);
        }
        let favours_near = self.arbiter.chance(self.machine.costs.near_preference);
        let rank = |index: usize| {
            let task = &self.tasks[waiters[index].index()];
            let reads = task.request.is_some_and(|request| !request.operation.writes());
            let route = self.prices.route(holder, usize::from(task.seat.cache));
            u64::from(reads) << 63 | (u64::from(favours_near) * route.write.latency.0)
        };
        let first = self.arbiter.below(waiters.len() as u64) as usize;
        let second = self.arbiter.below(waiters.len() as u64) as usize;
        let chosen = if rank(second) < rank(first) { second } else { first };
        (waiters.swap_remove(chosen), true)
    }

    /// Hardware threads of one core share a miss: the others try again when the line arrives.
    #[inline(always)]
    fn share_with_siblings(&mut self, id: TaskId, line: LineId) {
        let task = self.task(id);
        let (seat, arrival) = (task.seat, task.clock.max(task.stores_done_at));
        for cpu in self.siblings(seat.cpu) {
            let Some(sibling) = self.cpus[cpu].current else { continue };
            let task = self.task(sibling);
            if task.state == TaskState::AwaitingLine
                && task.request.is_some_and(|request| request.word.line == line)
            {
                self.queue_of(line).waiters.retain(|&waiter| waiter != sibling);
                self.task_mut(sibling).advance_unless_spinning(Reason::STALL, arrival);
                self.schedule(sibling);
            }
        }
    }
}
