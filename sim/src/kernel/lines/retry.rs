//! The compare-and-exchange loop of lock words and pin counts. The kernel takes it from one access
//! to the next, which is the same as the process doing so and much quicker to simulate.

use super::access::Request;
use crate::kernel::Kernel;
use crate::kernel::cpu::Cpu;
use crate::kernel::os::task::TaskId;
use crate::memory::layout::Word;
use crate::memory::operation::Operation;

#[derive(Clone, Copy)]
pub(crate) struct Retry {
    word: Word,
    amount: i64,
    unless: u64,
    /// What the exchange in progress expects, once the load is over.
    expected: Option<u64>,
}

impl Cpu {
    /// An [`update`](Cpu::update) that adds `amount`, or nothing while a bit of `unless` is set.
    #[inline]
    pub fn add_unless(&self, word: Word, amount: i64, unless: u64) -> impl Future<Output = u64> {
        self.step(
            move |kernel, id| kernel.start_retry(id, word.packed(), amount, unless),
            std::convert::identity,
        )
    }
}

impl Kernel {
    #[inline(never)]
    fn start_retry(&mut self, id: TaskId, word: u64, amount: i64, unless: u64) -> Option<u64> {
        let word = Word::unpacked(word);
        self.task_mut(id).retry = Some(Retry { word, amount, unless, expected: None });
        let seen = self.access(id, Request { word, operation: Operation::LOAD })?;
        self.continue_retry(id, seen)
    }

    /// Goes on from an access that found `seen`. Returns the final value once there is no loop.
    #[inline(always)]
    pub(crate) fn continue_retry(&mut self, id: TaskId, mut seen: u64) -> Option<u64> {
        while let Some(retry) = &mut self.task_mut(id).retry {
            if retry.expected.replace(seen) == Some(seen) {
                self.task_mut(id).retry = None;
                break;
            }
            let amount = if seen & retry.unless == 0 { retry.amount } else { 0 };
            let operation = Operation::compare_exchange(seen, seen.wrapping_add_signed(amount));
            let word = retry.word;
            seen = self.access(id, Request { word, operation })?;
        }
        Some(seen)
    }
}
