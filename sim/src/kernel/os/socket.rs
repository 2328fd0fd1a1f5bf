//! Sockets: queues of small messages with one reader each.

use std::collections::VecDeque;

use super::call::Call;
use super::placement::Waker;
use super::task::TaskId;
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::cpu::Cpu;
use crate::kernel::{Event, Kernel};

/// The receiving end of a socket, made by [`crate::Computer::socket`].
#[derive(Clone, Copy, Debug)]
pub struct Socket(pub(crate) u32);

/// Where the messages of a socket go that leads to another computer.
#[derive(Clone, Copy)]
pub(crate) struct FarEnd {
    pub computer: usize,
    pub inbox: Socket,
    pub latency: Time,
}

#[derive(Default)]
pub(crate) struct SocketState {
    pub far_end: Option<FarEnd>,
    messages: VecDeque<u32>,
    /// Messages cross the network to reach it.
    pub networked: bool,
    reader: Option<TaskId>,
    reader_asleep: bool,
}

impl Cpu {
    /// Sends a message. It never blocks.
    pub fn send(&self, socket: Socket, message: u32) -> impl Future<Output = ()> {
        self.step(move |cpu| cpu.kernel().start_send(cpu.id, socket, message), drop)
    }

    /// Takes the oldest message, sleeping until there is one.
    pub fn receive(&self, socket: Socket, reason: Reason) -> impl Future<Output = u32> {
        self.step(
            move |cpu| cpu.kernel().start_receive(cpu.id, socket, reason),
            |message| message as u32,
        )
    }
}

impl Kernel {
    #[inline(never)]
    fn start_send(&mut self, id: TaskId, socket: Socket, message: u32) -> Option<u64> {
        self.start_call(id, Call::Send(socket, message), self.machine.costs.socket_ns)
    }

    #[inline(never)]
    fn start_receive(&mut self, id: TaskId, socket: Socket, reason: Reason) -> Option<u64> {
        self.start_call(id, Call::Receive(socket, reason), 0.0)
    }

    pub(super) fn send(&mut self, sender: TaskId, socket: Socket, message: u32) {
        let state = &self.sockets[socket.0 as usize];
        if let Some(far_end) = state.far_end {
            return self.outbox.push((far_end, self.now, message));
        }
        if state.networked {
            let arrival = self.now + Time::us(self.machine.costs.network_us);
            return self.deliver_at(arrival, socket, message);
        }
        let waker = match state.reader {
            Some(reader) => self.waker_of(sender, reader),
            None => Waker::Interrupt,
        };
        if self.deliver(socket, message, waker) {
            self.work_in_kernel(sender, self.machine.costs.wake_call_ns);
        }
    }

    pub(crate) fn deliver_at(&mut self, arrival: Time, socket: Socket, message: u32) {
        self.events.push(arrival, Event::Deliver(socket, message));
    }

    /// Only a pair that talks to nobody else is drawn together.
    fn waker_of(&mut self, sender: TaskId, reader: TaskId) -> Waker {
        let task = self.task_mut(sender);
        task.has_many_correspondents |=
            task.correspondent.replace(reader).is_some_and(|c| c != reader);
        let aloof = task.remote || task.has_many_correspondents;
        if aloof || self.task(reader).has_many_correspondents {
            Waker::Interrupt
        } else {
            Waker::Partner(sender)
        }
    }

    /// Returns whether the message woke its reader.
    pub(crate) fn deliver(&mut self, socket: Socket, message: u32, waker: Waker) -> bool {
        let state = &mut self.sockets[socket.0 as usize];
        state.messages.push_back(message);
        let sleeper = state.reader.filter(|_| std::mem::take(&mut state.reader_asleep));
        if let Some(reader) = sleeper {
            self.wake(reader, waker);
        }
        sleeper.is_some()
    }

    /// A reader that has to sleep makes the call again when it next runs.
    pub(super) fn receive(&mut self, id: TaskId, socket: Socket, reason: Reason) -> Option<u32> {
        let state = &mut self.sockets[socket.0 as usize];
        let message = state.messages.pop_front();
        (state.reader, state.reader_asleep) = (Some(id), message.is_none());
        match message {
            Some(_) => self.work_in_kernel(id, self.machine.costs.socket_ns),
            None => {
                self.task_mut(id).call = Some(Call::Receive(socket, reason));
                self.block(id, reason);
            }
        }
        message
    }
}
