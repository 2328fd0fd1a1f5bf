//! The queue at a busy line.

use std::collections::VecDeque;

use super::access::Stage;
use crate::base::events::EventQueue;
use crate::base::ledger::Reason;

use crate::kernel::os::task::{TaskId, TaskState};
use crate::kernel::{Event, Kernel};
use crate::memory::directory::Line;
use crate::memory::layout::LineId;

#[derive(Default)]
pub(crate) struct LineQueue {
    /// Processes that have missed the line while it was busy.
    waiters: VecDeque<TaskId>,
    /// Processes that spin on their own copy until they lose it.
    pub spinners: Vec<TaskId>,
}

impl Line {
    #[inline(always)]
    fn queue_among<'a>(&mut self, queues: &'a mut Vec<LineQueue>) -> &'a mut LineQueue {
        if self.queue as usize >= queues.len() {
            self.queue = add_queue(queues);
        }
        &mut queues[self.queue as usize]
    }

    #[inline(always)]
    pub(super) fn enqueue(
        &mut self,
        id: LineId,
        waiter: TaskId,
        queues: &mut Vec<LineQueue>,
        events: &mut EventQueue<Event>,
    ) {
        self.queue_among(queues).waiters.push_back(waiter);
        self.arrange_arbitration(id, events);
    }

    #[inline(always)]
    fn arrange_arbitration(&mut self, id: LineId, events: &mut EventQueue<Event>) {
        self.quiet_since = self.quiet_since.max(self.free_at);
        if !std::mem::replace(&mut self.arbitration_due, true) {
            events.push(self.free_at, Event::Arbitrate(id));
        }
    }
}

#[cold]
fn add_queue(queues: &mut Vec<LineQueue>) -> u32 {
    queues.push(LineQueue::default());
    queues.len() as u32 - 1
}

impl Kernel {
    pub(super) fn queue_of(&mut self, line: LineId) -> &mut LineQueue {
        self.directory.line_mut(line).queue_among(&mut self.line_queues)
    }

    /// Gives a line that has become free to one of its waiters. Returns that process, and its
    /// result if its access is thereby over.
    #[inline(always)]
    pub(crate) fn arbitrate(&mut self, id: LineId) -> Option<(TaskId, Option<u64>)> {
        let line = self.directory.line_mut(id);
        line.arbitration_due = false;
        if line.free_at > self.now {
            self.arbitrate_later(id);
            return None;
        }
        let waiters = &mut self.line_queues[line.queue as usize].waiters;
        let Some(waiter) = (waiters.len() == 1).then(|| waiters.pop_front()).flatten() else {
            return Some(self.arbitrate_among_many(id));
        };
        self.task_mut(waiter).state = TaskState::Executing;
        Some((waiter, self.pursue_pending(waiter, Stage::Chosen)))
    }

    #[inline(never)]
    fn arbitrate_later(&mut self, id: LineId) {
        self.directory.line_mut(id).arrange_arbitration(id, &mut self.events);
    }

    #[inline(never)]
    fn arbitrate_among_many(&mut self, id: LineId) -> (TaskId, Option<u64>) {
        let Line { queue, last_cache, .. } = *self.directory.line(id);
        let waiter = self.choose_waiter(queue as usize, last_cache);
        self.task_mut(waiter).state = TaskState::Executing;
        let old = self.pursue_pending(waiter, Stage::Chosen);
        self.share_with_siblings(waiter, id);
        if !self.line_queues[queue as usize].waiters.is_empty() {
            self.arbitrate_later(id);
        }
        (waiter, old)
    }

    /// Hardware keeps some requests in order, and retries the others. Of two random waiters a
    /// writer then beats a reader, and now and then a near core beats a far one.
    #[inline(always)]
    fn choose_waiter(&mut self, queue: usize, holder: u16) -> TaskId {
        let waiters = &mut self.line_queues[queue].waiters;
        if self.arbiter.chance(self.machine.costs.age_preference) {
            return waiters.pop_front().expect("a line is arbitrated for a waiter");
        }
        let favours_near = self.arbiter.chance(self.machine.costs.near_preference);
        let rank = |index: usize| {
            let task = &self.tasks[waiters[index].index()];
            let reads = !task.request.operation.writes();
            let route = self.prices.route(holder.into(), task.seat.cache.into());
            u64::from(reads) << 63 | (u64::from(favours_near) * route.write.latency.0)
        };

        let first = self.arbiter.below(waiters.len() as u64) as usize;
        let second = self.arbiter.below(waiters.len() as u64) as usize;
        let chosen = if rank(second) < rank(first) { second } else { first };
        waiters.swap_remove_back(chosen).expect("the index was drawn among them")
    }

    /// Hardware threads of one core share a miss: the others try again when the line arrives.
    #[inline(always)]
    fn share_with_siblings(&mut self, id: TaskId, line: LineId) {
        let task = self.task(id);
        let (seat, arrival) = (task.seat, task.clock.max(task.stores_done_at));
        for cpu in self.siblings(seat.cpu) {
            let Some(sibling) = self.cpus[cpu].current else { continue };
            let task = self.task(sibling);
            if task.state == TaskState::AwaitingLine && task.request.word.line == line {
                self.queue_of(line).waiters.retain(|&waiter| waiter != sibling);
                self.task_mut(sibling).advance_unless_spinning(Reason::STALL, arrival);
                self.schedule(sibling);
            }
        }
    }
}
