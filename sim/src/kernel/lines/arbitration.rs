//! The queue at a busy line.
//!
//! A request first queues at its own shared cache, and only one from each cache travels on to the
//! line's holder. So the cores beside the holder are served in a batch before the line moves away,
//! and the longer the queue, the larger the share of quick transfers.

use std::collections::VecDeque;

use super::access::Stage;
use crate::base::events::EventQueue;
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::os::task::{TaskId, TaskState};
use crate::kernel::{Event, Kernel};
use crate::memory::directory::Line;
use crate::memory::layout::LineId;

#[derive(Clone, Copy)]
pub(super) struct Waiter {
    pub id: TaskId,
    pub cache: u16,
}

#[derive(Default)]
pub(crate) struct LineQueue {
    /// Processes that have missed the line while it was busy.
    waiters: VecDeque<Waiter>,
    /// When the line last came from another shared cache.
    came_at: Time,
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
        waiter: Waiter,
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
        let LineQueue { waiters, came_at, .. } = &mut self.line_queues[line.queue as usize];
        if line.has_come_far {
            *came_at = self.now;
        }
        let Some(Waiter { id: waiter, .. }) =
            (waiters.len() == 1).then(|| waiters.pop_front()).flatten()
        else {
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

    #[inline(always)]
    fn choose_waiter(&mut self, queue: usize, holder: u16) -> TaskId {
        let place = self.next_of_batch(queue, holder).unwrap_or_else(|| self.next_of_all(queue));
        self.line_queues[queue].waiters.remove(place).expect("it was found among them").id
    }

    /// The first waiter beside the holder, if its request is there before any other has travelled.
    #[inline(always)]
    fn next_of_batch(&mut self, queue: usize, holder: u16) -> Option<usize> {
        if self.prices.broadcast || !self.arbiter.chance(self.machine.costs.near_preference) {
            return None;
        }
        let LineQueue { waiters, came_at, .. } = &self.line_queues[queue];
        let far = waiters.iter().find(|waiter| waiter.cache != holder)?;
        let near = waiters.iter().position(|waiter| waiter.cache == holder)?;
        let one_way = Time(self.prices.route(holder.into(), far.cache.into()).write.latency.0 / 2);
        let overtaken_at = self.task(far.id).clock.max(*came_at) + one_way;
        (self.task(waiters[near].id).clock < overtaken_at).then_some(near)
    }

    /// Hardware keeps some requests in order, and retries the others. Of two random waiters a
    /// writer then beats a reader.
    #[inline(always)]
    fn next_of_all(&mut self, queue: usize) -> usize {
        if self.arbiter.chance(self.machine.costs.age_preference) {
            return 0;
        }
        let waiters = &self.line_queues[queue].waiters;
        let [first, second] = [(); 2].map(|()| self.arbiter.below(waiters.len() as u64) as usize);
        let writes = |place: usize| self.task(waiters[place].id).request.operation.writes();
        if writes(second) && !writes(first) { second } else { first }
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
                self.queue_of(line).waiters.retain(|waiter| waiter.id != sibling);
                self.task_mut(sibling).advance_unless_spinning(Reason::STALL, arrival);
                self.schedule(sibling);
            }
        }
    }
}
