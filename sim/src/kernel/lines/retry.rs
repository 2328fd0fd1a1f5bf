//! Short sequences on one variable, such as the compare-and-exchange loop of a lock word. The kernel
//! takes them from one access to the next, which is the same as the process doing so and much
//! quicker to simulate.

use std::convert::identity;

use super::access::{Request, Stage, apply};
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::cpu::Cpu;
use crate::kernel::os::task::TaskId;
use crate::memory::layout::Word;
use crate::memory::operation::{Kind, Operation};

/// What follows a process's access. Its result decides the next one.
#[derive(Clone, Copy)]
pub(crate) struct Sequel {
    /// The kind of the write that follows a load. `Load` stands for none.
    kind: Kind,
    amount: i64,
    unless: u64,
}

impl Sequel {
    pub const NONE: Sequel = Sequel { kind: Kind::Load, amount: 0, unless: 0 };

    #[inline(always)]
    fn after(self, last: Operation, seen: u64) -> Option<Operation> {
        let new = seen.wrapping_add_signed(if seen & self.unless == 0 { self.amount } else { 0 });
        let has_lost_a_race = last.kind == Kind::CompareExchange && last.keep != seen;
        match self.kind {
            Kind::CompareExchange if last.kind == Kind::Load || has_lost_a_race => {
                Some(Operation::compare_exchange(seen, new))
            }
            Kind::Store if last.kind == Kind::Load => Some(Operation::replacing(Kind::Store, new)),
            _ => None,
        }
    }
}

impl Cpu {
    /// An [`update`](Cpu::update) that adds `amount`, or nothing while a bit of `unless` is set.
    #[inline]
    pub fn add_unless(&self, word: Word, amount: i64, unless: u64) -> impl Future<Output = u64> {
        self.add_unless_after(0.0, word, amount, unless)
    }

    /// [`Cpu::run_cycles`] and then [`Cpu::add_unless`], as one step: the taking of a lock or a pin.
    #[inline(always)]
    pub fn add_unless_after(
        &self,
        cycles: f64,
        word: Word,
        amount: i64,
        unless: u64,
    ) -> impl Future<Output = u64> + Unpin {
        self.step(move |cpu| cpu.start_add_unless(cycles, word.packed(), amount, unless), identity)
    }

    /// [`Cpu::run_cycles`] and then [`Cpu::fetch_add`], as one step: the release of a lock.
    #[inline(always)]
    pub fn fetch_add_after(
        &self,
        cycles: f64,
        word: Word,
        amount: i64,
    ) -> impl Future<Output = u64> + Unpin {
        self.step(move |cpu| cpu.start_fetch_add(cycles, word.packed(), amount), identity)
    }

    /// Changes a count or a link whose new value the code does not look at.
    #[inline(always)]
    pub fn modify(&self, word: Word) -> impl Future<Output = ()> {
        self.step(move |cpu| cpu.start_modify(word.packed()), drop)
    }

    #[inline(never)]
    fn start_add_unless(&self, cycles: f64, word: u64, amount: i64, unless: u64) -> Option<u64> {
        let kernel = &mut *self.kernel();
        kernel.run_cycles(self.id, cycles);
        kernel.load_and(
            self.id,
            Word::unpacked(word),
            Sequel { kind: Kind::CompareExchange, amount, unless },
        )
    }

    #[inline(never)]
    fn start_fetch_add(&self, cycles: f64, word: u64, amount: i64) -> Option<u64> {
        let kernel = &mut *self.kernel();
        kernel.run_cycles(self.id, cycles);
        kernel.start(self.id, Word::unpacked(word), Operation::adding(Kind::Atomic, amount))
    }

    #[inline(never)]
    fn start_modify(&self, word: u64) -> Option<u64> {
        let (kernel, word) = (&mut *self.kernel(), Word::unpacked(word));
        if kernel.prices.run_ahead > Time::ZERO {
            kernel.start(self.id, word, Operation::adding(Kind::Touch, 1))
        } else {
            kernel.load_and(self.id, word, Sequel { kind: Kind::Store, amount: 1, unless: 0 })
        }
    }
}

impl Kernel {
    #[inline(always)]
    fn load_and(&mut self, id: TaskId, word: Word, sequel: Sequel) -> Option<u64> {
        let task = &mut self.tasks[id.index()];
        let (line, is_owned) = self.directory.look_up(word.line, task.leading_core, true);
        line.excludes |= sequel.amount as u64 & sequel.unless != 0;
        let is_atomic = sequel.kind == Kind::CompareExchange;
        let loaded = task.clock + self.prices.hit;
        let at = if is_atomic { loaded.max(task.stores_done_at) } else { loaded };
        // Two hits with nobody in between.
        if is_owned && self.lead.allows_hit(line, self.now, at) {
            task.advance_to(Reason::CPU, loaded);
            task.advance_to(Reason::STALL, at);
            task.advance_to(Reason::CPU, at + self.prices.of_hit(is_atomic));
            let seen = self.values[word.slot as usize];
            apply(
                Request { word, operation: sequel.after(Operation::LOAD, seen)? },
                &mut self.values,
                line,
            );
            self.fingerprint.record(at, id, seen);
            return Some(seen);
        }
        let request = Request { word, operation: Operation::LOAD };
        (task.request, task.sequel) = (request, sequel);
        let seen = self.pursue(id, request, Stage::Made)?;
        self.continue_sequence(id, seen)
    }

    /// Goes on from an access that found `seen`. Returns the last value seen once nothing follows.
    #[inline(always)]
    pub(crate) fn continue_sequence(&mut self, id: TaskId, mut seen: u64) -> Option<u64> {
        loop {
            let task = self.task_mut(id);
            let Some(next) = task.sequel.after(task.request.operation, seen) else {
                task.sequel.kind = Kind::Load;
                return Some(seen);
            };
            task.request.operation = next;
            let request = task.request;
            seen = self.pursue(id, request, Stage::Made)?;
        }
    }
}
