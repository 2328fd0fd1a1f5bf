//! Sockets and pipes. None is real: a run listens on no port, and reaches nothing but its own server.

use std::rc::Rc;

use libc::{AF_INET, AF_UNIX, POLLIN, SOCK_DGRAM, SOCK_STREAM};
use pgcurve_sim::Transport;

use super::descriptors::{Caller, Descriptor, End, Listener, Object, Stream};
use super::system::Role;
use super::thread::Thread;
use super::{Outcome, fail};

/// The family comes first in an address.
const PATH_PLACE: u64 = 2;
const KIND_MASK: i32 = 0xf;
/// Port 1 of 127.0.0.1.
const LOOPBACK: [u8; 16] = [AF_INET as u8, 0, 0, 1, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];
const NAMELESS: [u8; 2] = [AF_UNIX as u8, 0];

impl Thread {
    pub fn socket(&self, family: u64, kind: u64) -> Outcome {
        match (family as i32, kind as i32 & KIND_MASK) {
            (AF_UNIX, SOCK_STREAM) => self.install(Object::Unconnected, kind),
            // Up to release 14, statistics go through a socket that is connected to itself.
            (AF_INET, SOCK_DGRAM) => {
                let carrier = Some(self.cpu.computer().socket(Transport::Loopback));
                let stream =
                    Rc::new(Stream { carrier, is_of_datagrams: true, ..Stream::default() });
                let end = End { incoming: stream.clone(), outgoing: stream, caller: None };
                self.install(Object::End(Rc::new(end)), kind)
            }
            _ => fail(libc::EAFNOSUPPORT),
        }
    }

    pub fn bind(&self, number: u64, address: u64) -> Outcome {
        match self.object(number) {
            // The server goes on to set the file's permissions.
            Some(Object::Unconnected) => self
                .really(libc::SYS_mknod, &[address + PATH_PLACE, (libc::S_IFREG | 0o600).into()]),
            _ => Ok(0),
        }
    }

    pub fn listen(&self, number: u64) -> Outcome {
        let listener: Rc<Listener> = Rc::default();
        self.system.listener.replace(Some(listener.clone()));
        self.put(number, Object::Listener(listener), false);
        Ok(0)
    }

    pub fn connect(&self, number: u64, address: u64) -> Outcome {
        let Some(Descriptor { object: Object::Unconnected, is_nonblocking }) =
            self.descriptor(number)
        else {
            return Ok(0);
        };
        let is_for_server = self.channel().peek_text(address + PATH_PLACE)?.contains(".s.PGSQL.");
        let Some(listener) = self.system.listener.borrow().clone().filter(|_| is_for_server) else {
            return fail(libc::ENOENT);
        };
        let carrier = || Some(self.cpu.computer().socket(self.system.setup.transport));
        let [there, back] =
            [(); 2].map(|()| Rc::new(Stream { carrier: carrier(), ..Stream::default() }));
        let role_of_backend =
            if self.process.role == Role::Client { Role::Backend } else { Role::OtherBackend };
        let caller = Some(Caller { thread: self.cpu.id(), role_of_backend });
        let servers = End { incoming: there.clone(), outgoing: back.clone(), caller };
        listener.pending.borrow_mut().push_back(Rc::new(servers));
        listener.watchers.rouse(&self.cpu);
        self.put(
            number,
            Object::End(Rc::new(End { incoming: back, outgoing: there, caller: None })),
            is_nonblocking,
        );
        Ok(0)
    }

    pub async fn accept(&self, number: u64, address: u64, length: u64) -> Outcome {
        let Some(Object::Listener(listener)) = self.object(number) else {
            return fail(libc::EINVAL);
        };
        self.wait_for(&[(number, POLLIN)], None).await;
        let Some(end) = listener.pending.borrow_mut().pop_front() else { return fail(libc::EINTR) };
        self.system.accepted.update(|count| count + 1);
        self.give_address(&NAMELESS, address, length);
        self.install(Object::End(end), 0)
    }

    pub fn tell_address(&self, number: u64, address: u64, length: u64) -> Outcome {
        let is_udp =
            matches!(self.object(number), Some(Object::End(end)) if end.incoming.is_of_datagrams);
        self.give_address(if is_udp { &LOOPBACK } else { &NAMELESS }, address, length);
        Ok(0)
    }

    fn give_address(&self, bytes: &[u8], address: u64, length: u64) {
        self.channel().poke(address, bytes);
        self.channel().poke(length, &(bytes.len() as u32).to_le_bytes());
    }

    /// Every option is 0, and so there is never an error.
    pub fn tell_option(&self, value: u64) -> Outcome {
        self.channel().poke(value, &0i32.to_le_bytes());
        Ok(0)
    }

    /// It never waits for room.
    pub async fn send(&self, stream: &Stream, bytes: Vec<u8>) -> Outcome {
        let count = bytes.len() as i64;
        if stream.is_closed.get() {
            return fail(libc::EPIPE);
        }
        if let Some(carrier) = stream.carrier {
            self.cpu.send(carrier, 0).await;
        } else {
            self.cpu.enter_kernel().await;
            stream.arrived.update(|count| count + 1);
            stream.watchers.rouse(&self.cpu);
        }
        stream.messages.borrow_mut().push_back(bytes);
        Ok(count)
    }

    pub async fn receive(
        &self,
        number: u64,
        stream: &Stream,
        may_wait: bool,
        room: u64,
    ) -> Result<Vec<u8>, i32> {
        if may_wait && self.wait_for(&[(number, POLLIN)], None).await.is_none() {
            return Err(libc::EINTR);
        }
        let mut bytes = Vec::new();
        while bytes.len() < room as usize && (bytes.is_empty() || !stream.is_of_datagrams) {
            if stream.arrived.get() == 0 {
                let Some(_) = stream.carrier.and_then(|it| self.cpu.take_message(it)) else {
                    break;
                };
                stream.arrived.set(1);
            }
            let mut messages = stream.messages.borrow_mut();
            let part = messages[0].len().min(room as usize - bytes.len());
            bytes.extend(messages[0].drain(..part));
            if messages[0].is_empty() || stream.is_of_datagrams {
                messages.pop_front();
                stream.arrived.update(|count| count - 1);
            }
        }
        if bytes.is_empty() && !stream.is_at_end() { Err(libc::EAGAIN) } else { Ok(bytes) }
    }
}
