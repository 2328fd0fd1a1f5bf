//! Waiting for any of several things, in the separate calls that a real program makes.

use super::placement::Waker;
use super::socket::Socket;
use super::task::{TaskId, TaskState};
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;

impl Computer {
    /// Ends a process's [`Cpu::doze`], as an interrupt would.
    pub fn rouse(&self, sleeper: TaskId) {
        self.kernel().rouse(sleeper, Waker::Interrupt);
    }
}

impl Kernel {
    fn rouse(&mut self, sleeper: TaskId, waker: Waker) {
        if matches!(self.task(sleeper).state, TaskState::Asleep(_)) {
            self.wake(sleeper, waker);
        }
    }
}

impl Cpu {
    /// [`Cpu::enter_kernel`] for a call such as `poll`.
    pub async fn enter_poll(&self) {
        let cost_ns = self.kernel().prices.system.poll_ns;
        self.kernel().work_in_kernel(self.id, cost_ns);
        self.turn().await;
    }

    /// The kernel's work on a signal, beyond the call and any wake-up. It ends on the process's turn.
    pub async fn prepare_signal(&self) {
        let cost_ns = self.kernel().prices.system.futex_ns;
        self.kernel().work_in_kernel(self.id, cost_ns);
        self.turn().await;
    }

    /// Sleeps until a message reaches one of the sockets, the time is up, or it is
    /// [roused](Cpu::rouse). It must be the process's turn.
    pub async fn doze(&self, sockets: &[Socket], timeout: Option<Time>, reason: Reason) {
        self.kernel().watch(sockets, Some(self.id));
        self.kernel().block(self.id, reason);
        timeout.into_iter().for_each(|span| self.kernel().set_alarm(self.id, span));
        self.suspend().await;
        self.kernel().watch(sockets, None);
    }

    /// Ends another process's [`Cpu::doze`], unless that has been woken already.
    pub fn rouse(&self, sleeper: TaskId) {
        let kernel = &mut *self.kernel();
        let is_remote = kernel.task(self.id).remote;
        kernel.rouse(sleeper, if is_remote { Waker::Interrupt } else { Waker::Process(self.id) });
    }

    /// Takes the oldest message, if there is one. It must be the process's turn.
    pub fn take_message(&self, socket: Socket) -> Option<u32> {
        let has_one = self.computer.has_message(socket);
        has_one.then(|| self.kernel().receive(self.id, socket, Reason::KERNEL)).flatten()
    }
}
