//! Sockets: queues of small messages with one reader each.

use std::collections::VecDeque;

use super::{TaskId, Waker};
use crate::cpu::Cpu;
use crate::kernel::{Event, Kernel};
use crate::ledger::Reason;
use crate::time::Time;

/// The receiving end of a socket, made by [`crate::Computer::socket`].
#[derive(Clone, Copy, Debug)]
pub struct Socket(pub(crate) u32);

#[derive(Default)]
pub(crate) struct SocketState {
    messages: VecDeque<u32>,
    /// Messages cross the network to reach it.
    pub networked: bool,
    reader: Option<TaskId>,
    reader_asleep: bool,
}

impl Cpu {
    /// Sends a message. It never blocks.
    pub async fn send(&self, socket: Socket, message: u32) {
        self.system_call(|costs| costs.socket_ns).await;
        self.kernel().send(self.id, socket, message);
    }

    /// Takes the oldest message, sleeping until there is one.
    pub async fn receive(&self, socket: Socket, reason: Reason) -> u32 {
        loop {
            self.turn().await;
            if let Some(message) = self.kernel().receive_or_block(self.id, socket, reason) {
                return message;
            }
            self.suspend().await;
        }
    }
}

impl Kernel {
    fn send(&mut self, sender: TaskId, socket: Socket, message: u32) {
        let state = &self.sockets[socket.0 as usize];
        if state.networked {
            let arrival = self.now + Time::us(self.machine.costs.network_us);
            return self.events.push(arrival, Event::Deliver(socket, message));
        }
        let waker = match state.reader {
            Some(reader) => self.waker_of(sender, reader),
            None => Waker::Interrupt,
        };
        if self.deliver(socket, message, waker) {
            self.work(sender, Reason::KERNEL, self.machine.costs.wake_call_ns);
        }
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

    fn receive_or_block(&mut self, id: TaskId, socket: Socket, reason: Reason) -> Option<u32> {
        let state = &mut self.sockets[socket.0 as usize];
        let message = state.messages.pop_front();
        (state.reader, state.reader_asleep) = (Some(id), message.is_none());
        match message {
            Some(_) => self.work(id, Reason::KERNEL, self.machine.costs.socket_ns),
            None => self.block(id, reason),
        }
        message
    }
}
