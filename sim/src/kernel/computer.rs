//! Setting a computer up and looking into it. Nothing here takes simulated time.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;

use super::os::numa::MemoryPolicy;
use super::os::semaphore::{Semaphore, SemaphoreState};
use super::os::socket::{FarEnd, Socket};
use super::os::task::{TaskId, TaskState};
use super::{Event, Kernel};
use crate::base::ledger::Reason;
use crate::base::random::Stream;
use crate::base::time::Time;
use crate::machine::{Machine, Transport};
use crate::memory::layout::{LINE_BYTES, Region, Word};

/// A shared handle on the simulated computer.
#[derive(Clone)]
pub struct Computer(Rc<Shared>);

/// What a process reads at nearly every step lies beside the kernel, where it takes no borrowing.
struct Shared {
    result: Cell<u64>,

    kernel: RefCell<Kernel>,
}

impl Computer {
    pub(crate) fn new(machine: &Machine, seed: u64) -> Computer {
        Computer(Rc::new(Shared {
            result: Cell::new(0),
            kernel: RefCell::new(Kernel::new(machine, seed)),
        }))
    }

    #[inline(always)]
    pub(crate) fn kernel(&self) -> RefMut<'_, Kernel> {
        self.0.kernel.borrow_mut()
    }

    /// Of the step that the executing process waited for.
    #[inline(always)]
    pub(crate) fn result(&self) -> u64 {
        self.0.result.get()
    }

    /// Handles events until some process has code to run.
    #[inline(always)]
    pub(crate) fn next_to_execute(&self) -> Option<TaskId> {
        let (id, result) = self.kernel().next_to_execute()?;
        self.0.result.set(result);
        Some(id)
    }

    /// Whether both handles are of one computer.
    pub fn is(&self, other: &Computer) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// The present instant.
    pub fn now(&self) -> Time {
        self.kernel().now
    }

    /// The run's seed.
    pub fn seed(&self) -> u64 {
        self.kernel().seed
    }

    /// The random stream of the `index`-th user of `purpose`.
    pub fn stream(&self, purpose: &str, index: u64) -> Stream {
        Stream::new(self.seed(), purpose, index)
    }

    /// Reserves shared memory right after the last reservation.
    pub fn allocate(&self, bytes: u64, alignment: u64) -> Region {
        self.kernel().layout.allocate(bytes, alignment)
    }

    /// Declares a variable at the start of `place`. It holds zero.
    pub fn word(&self, place: Region, field: &'static str) -> Word {
        let Kernel { layout, directory, values, seed, traffic, waived, memory_policy, .. } =
            &mut *self.kernel();
        values.push(0);
        let word = layout.declare(place, field, || {
            traffic.add_line();
            directory.add_line(place.address, *seed, *memory_policy != MemoryPolicy::Interleave)
        });
        directory.line_mut(word.line).is_waived |= waived.iter().any(|name| name == field);
        word
    }

    /// Declares a variable with a cache line to itself.
    pub fn padded_word(&self, field: &'static str) -> Word {
        self.word(self.allocate(LINE_BYTES, LINE_BYTES), field)
    }

    /// Declares a variable on the cache line of another.
    pub fn word_beside(&self, other: Word, field: &'static str) -> Word {
        let Kernel { layout, directory, values, waived, .. } = &mut *self.kernel();
        values.push(0);
        directory.line_mut(other.line).is_waived |= waived.iter().any(|name| name == field);
        layout.declare_on(other.line, field)
    }

    /// The name that a variable was declared with.
    pub fn field_of(&self, word: Word) -> &'static str {
        self.kernel().layout.field_of(word)
    }

    /// Reads a variable from outside the simulation.
    #[inline]
    pub fn peek(&self, word: Word) -> u64 {
        self.kernel().values[word.slot as usize]
    }

    /// Writes a variable from outside the simulation. No cache or spinner notices.
    #[inline]
    pub fn poke(&self, word: Word, value: u64) {
        self.kernel().values[word.slot as usize] = value;
    }

    /// Brings what the simulator knows of a variable into the host's caches. It changes nothing.
    #[inline]
    pub fn prefetch(&self, word: Word) {
        let kernel = self.kernel();
        std::hint::black_box(
            kernel.values[word.slot as usize] ^ kernel.directory.line(word.line).free_at.0,
        );
    }

    /// Drops a variable's line from every cache, as long disuse would.
    pub fn evict(&self, word: Word) {
        self.kernel().directory.evict(word.line);
    }

    /// Makes a semaphore that already holds `count` posts.
    pub fn semaphore(&self, count: u64) -> Semaphore {
        let semaphores = &mut self.kernel().semaphores;
        let mut state = SemaphoreState::default();
        state.count = count;
        semaphores.push(state);
        Semaphore(semaphores.len() as u32 - 1)
    }

    /// The posts that nobody has taken.
    pub fn semaphore_count(&self, semaphore: Semaphore) -> u64 {
        self.kernel().semaphores[semaphore.0 as usize].count
    }

    pub(crate) fn socket_to(&self, far_end: FarEnd) -> Socket {
        let socket = self.socket(Transport::Network);
        self.kernel().sockets[socket.0 as usize].far_end = Some(far_end);
        socket
    }

    /// Has a message arrive after a time, as from a timer.
    pub fn deliver_after(&self, span: Time, socket: Socket, message: u32) {
        let due = self.now() + span;
        self.kernel().deliver_at(due, socket, message);
    }

    /// The reason of this name, under which waits can be booked.
    pub fn reason(&self, name: &str) -> Reason {
        self.kernel().ledger.reason(name)
    }

    /// Seconds spent so far by all processes of one kind, by the name of the reason.
    pub fn time_spent(&self, kind: &'static str) -> Vec<(String, f64)> {
        let kernel = self.kernel();
        // A process's clock is ahead of the present while it works, and behind while it waits.
        let mut ledger = kernel.ledger.clone();
        let (now, group) = (kernel.now, ledger.group(kind));
        for task in kernel.tasks.iter().filter(|task| task.group == group) {
            ledger.add(group, &task.spent);
            let (since, reason) = match task.state {
                TaskState::Finished => continue,
                TaskState::Asleep(reason) => (task.clock, reason),
                TaskState::Runnable { queued_at } => (queued_at, Reason::RUN_QUEUE),
                TaskState::Spinning => (task.clock, Reason::SPIN),
                TaskState::AwaitingLine => (task.clock, Reason::STALL),
                TaskState::Busy | TaskState::Executing => (now, Reason::CPU),
            };
            ledger.book(group, Reason::CPU, task.clock, since);
            ledger.book(group, reason, since, now);
        }
        ledger.seconds(group)
    }

    /// Of that time, the seconds between being woken and running again, by the reason of the sleep.
    pub fn time_resuming(&self, kind: &'static str) -> Vec<(String, f64)> {
        let ledger = &mut self.kernel().ledger;
        let group = ledger.group(kind);
        ledger.seconds_resuming(group)
    }

    /// Tells the watchdog that the run is getting somewhere.
    pub fn note_progress(&self) {
        let mut kernel = self.kernel();
        (kernel.patience, kernel.has_progressed) = (kernel.patience_max, true);
    }

    /// How much the simulator has worked since progress was last noted.
    pub fn steps_since_progress(&self) -> u64 {
        let kernel = self.kernel();
        kernel.patience_max - kernel.patience
    }

    pub(crate) fn set_patience(&self, steps: u64) {
        self.kernel().patience_max = steps;
        self.note_progress();
    }

    /// Ends the run at the present instant.
    pub fn halt(&self) {
        self.halt_at(self.now());
    }

    /// Ends the run at a later instant.
    pub fn halt_at(&self, time: Time) {
        self.kernel().events.push(time, Event::Halt);
    }
}
