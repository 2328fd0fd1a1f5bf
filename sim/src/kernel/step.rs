//! The future behind a system call, a retry loop or a wait for one's turn.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::cpu::Cpu;

/// Hands something to the kernel. If that cannot finish it at once, the kernel finishes it later
/// and only then runs the process again.
pub(crate) struct Step<'a, Start, Finish> {
    cpu: &'a Cpu,
    start: Start,
    /// Makes the output from the kernel's result.
    finish: Finish,
    started: bool,
}

impl Cpu {
    #[inline(always)]
    pub(crate) fn step<Start, Finish>(
        &self,
        start: Start,
        finish: Finish,
    ) -> Step<'_, Start, Finish>
    where
        Start: Fn(&Cpu) -> Option<u64>,
    {
        Step { cpu: self, start, finish, started: false }
    }
}

impl<Start, Finish, T> Future for Step<'_, Start, Finish>
where
    Start: Fn(&Cpu) -> Option<u64> + Unpin,
    Finish: Fn(u64) -> T + Unpin,
{
    type Output = T;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<T> {
        let cpu = self.cpu;
        let result = match std::mem::replace(&mut self.started, true) {
            true => Some(cpu.computer.result()),
            false => (self.start)(cpu),
        };
        result.map_or(Poll::Pending, |result| Poll::Ready((self.finish)(result)))
    }
}
