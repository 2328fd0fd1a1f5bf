//! Sockets: queues of small messages with one reader each.

use std::collections::VecDeque;

use super::call::Call;
use super::paths::KernelLine;
use super::placement::Waker;
use super::task::{TaskId, TaskState};
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;
use crate::kernel::{Event, Kernel};
use crate::machine::Transport;

/// Before this, epoll dropped the hint that a sender is about to sleep.
const EPOLL_HINTS_FROM_YEAR: f64 = 2025.0;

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
    /// Its messages go on to this one, each with the transport that it came by.
    shared_inbox: Option<Socket>,
    messages: VecDeque<(u32, Transport)>,
    transport: Transport,
    drops_hint: bool,
    buffer: KernelLine,
    /// An interrupt has woken the reader, whose CPU has yet to pay for that.
    owes_wake_up: bool,
    sleeping_reader: Option<TaskId>,
}

impl Computer {
    /// Makes a socket.
    pub fn socket(&self, transport: Transport) -> Socket {
        let sockets = &mut self.kernel().sockets;
        sockets.push(SocketState { transport, ..SocketState::default() });
        Socket(sockets.len() as u32 - 1)
    }

    /// Makes a socket whose messages are read from `inbox`, as a process that polls several reads them.
    pub fn socket_into(&self, inbox: Socket, transport: Transport) -> Socket {
        let socket = self.socket(transport);
        self.kernel().sockets[socket.0 as usize].shared_inbox = Some(inbox);
        socket
    }

    /// Whether a receive would return at once.
    pub fn has_message(&self, socket: Socket) -> bool {
        !self.kernel().sockets[socket.0 as usize].messages.is_empty()
    }

    /// Has a socket's reader wait with epoll, which changes where older kernels wake it.
    pub fn watch_with_epoll(&self, socket: Socket) {
        let mut kernel = self.kernel();
        let drops_hint = kernel.machine.costs.kernel_year < EPOLL_HINTS_FROM_YEAR;
        kernel.sockets[socket.0 as usize].drops_hint = drops_hint;
    }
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
        let transport = self.sockets[socket.0 as usize].transport;
        self.start_call(
            id,
            Call::Send(socket, message),
            self.prices.system.send_ns[transport as usize],
        )
    }

    #[inline(never)]
    fn start_receive(&mut self, id: TaskId, socket: Socket, reason: Reason) -> Option<u64> {
        let cost_ns = if self.is_timer(id, socket) { 0.0 } else { self.prices.system.poll_ns };
        self.start_call(id, Call::Receive(socket, reason), cost_ns)
    }

    /// A remote process has no other use for a socket that does not cross the network.
    fn is_timer(&self, reader: TaskId, socket: Socket) -> bool {
        self.task(reader).remote && self.sockets[socket.0 as usize].transport != Transport::Network
    }

    pub(super) fn send(&mut self, sender: TaskId, socket: Socket, message: u32) {
        let (state, is_remote) = (&self.sockets[socket.0 as usize], self.task(sender).remote);
        if let Some(far_end) = state.far_end {
            return self.outbox.push((far_end, self.now, message));
        }
        if state.transport == Transport::Network {
            let wait =
                if is_remote { self.wait_to_reach_server(sender, socket) } else { Time::ZERO };
            let arrival = self.now + wait + Time::us(self.machine.costs.network_us);
            return self.deliver_at(arrival, socket, message);
        }
        if is_remote {
            return self.deliver(socket, message, Waker::Interrupt);
        }
        let waker = if state.drops_hint { Waker::Process(sender) } else { Waker::Leaving(sender) };
        self.visit_buffer(sender, socket);
        self.deliver(socket, message, waker);
    }

    #[inline(always)]
    fn visit_buffer(&mut self, id: TaskId, socket: Socket) {
        let (task, lines) = (&mut self.tasks[id.index()], self.machine.costs.message_lines);
        let stall =
            self.sockets[socket.0 as usize].buffer.visit(task.seat, self.now, lines, &self.prices);
        task.spend(Reason::KERNEL, stall);
    }

    pub(crate) fn deliver_at(&mut self, arrival: Time, socket: Socket, message: u32) {
        self.events.push(arrival, Event::Deliver(socket, message));
    }

    pub(crate) fn deliver(&mut self, socket: Socket, message: u32, waker: Waker) {
        let SocketState { shared_inbox, transport, .. } = self.sockets[socket.0 as usize];
        let state = &mut self.sockets[shared_inbox.unwrap_or(socket).0 as usize];
        state.messages.push_back((message, transport));
        // Another of the sockets that it waits for may have woken it already.
        let is_asleep = |id: &TaskId| matches!(self.tasks[id.index()].state, TaskState::Asleep(_));
        if let Some(reader) = state.sleeping_reader.take().filter(is_asleep) {
            state.owes_wake_up = transport == Transport::Network;
            self.wake(reader, waker);
        }
    }

    pub(super) fn watch(&mut self, sockets: &[Socket], reader: Option<TaskId>) {
        sockets.iter().for_each(|socket| self.sockets[socket.0 as usize].sleeping_reader = reader);
    }

    /// A reader that has to sleep makes the call again when it next runs. Its CPU is taken to be the
    /// one that the network interrupts.
    pub(super) fn receive(&mut self, id: TaskId, socket: Socket, reason: Reason) -> Option<u32> {
        let state = &mut self.sockets[socket.0 as usize];
        let message = state.messages.pop_front();
        state.sleeping_reader = message.is_none().then_some(id);
        let Some((message, transport)) = message else {
            self.task_mut(id).call = Some(Call::Receive(socket, reason));
            self.block(id, reason);
            return None;
        };
        let (prices, is_remote) = (&self.prices.system, self.tasks[id.index()].remote);
        let mut cost_ns = prices.receive_ns[transport as usize];
        if std::mem::take(&mut state.owes_wake_up) {
            cost_ns += prices.wake_ns
                + if is_remote { prices.switch_ns + prices.process_change_ns } else { 0.0 };
        }
        if !is_remote {
            self.visit_buffer(id, socket);
        }
        if !self.is_timer(id, socket) {
            self.work_in_kernel(id, cost_ns);
        }
        Some(message)
    }
}
