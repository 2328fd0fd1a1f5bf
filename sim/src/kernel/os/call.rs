//! System calls. The kernel makes one when the present reaches the caller, and runs the caller's
//! code again only once the call is over.

use super::semaphore::Semaphore;
use super::socket::Socket;
use super::task::{TaskId, TaskState};
use crate::base::ledger::Reason;
use crate::kernel::Kernel;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Call {
    Wait(Semaphore, Reason),
    Post(Semaphore),
    Send(Socket, u32),
    Receive(Socket, Reason),
    Exit,
}

impl Kernel {
    #[inline(always)]
    pub(super) fn start_call(&mut self, id: TaskId, call: Call, cost_ns: f64) -> Option<u64> {
        self.work_in_kernel(id, cost_ns);
        if self.take_turn(id) {
            return self.make_call(id, call);
        }
        self.task_mut(id).call = Some(call);
        self.schedule(id);
        None
    }

    /// Returns its result, unless the caller has to sleep.
    #[inline(always)]
    pub(crate) fn make_call(&mut self, id: TaskId, call: Call) -> Option<u64> {
        match call {
            Call::Wait(semaphore, reason) => {
                return self.take_post(id, semaphore, reason).then_some(0);
            }
            Call::Receive(socket, reason) => {
                return self.receive(id, socket, reason).map(u64::from);
            }
            Call::Exit => {
                self.task_mut(id).state = TaskState::Finished;
                self.leave_cpu(id);
                return None;
            }
            Call::Post(semaphore) => self.post(id, semaphore),
            Call::Send(socket, message) => self.send(id, socket, message),
        }
        Some(0)
    }

    #[inline(always)]
    pub(crate) fn work_in_kernel(&mut self, id: TaskId, reference_ns: f64) {
        if reference_ns > 0.0 {
            let factor = if self.task(id).remote { self.prices.system.remote_factor } else { 1.0 };
            self.work(id, Reason::KERNEL, reference_ns * factor);
        }
    }
}
