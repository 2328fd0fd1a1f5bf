//! What a process's file descriptors stand for.
//!
//! A simulated one has a real one behind it that is never used, so that the real kernel still chooses the numbers.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use pgcurve_sim::{Computer, Cpu, Socket, TaskId};

use super::files::File;
use super::polling::Interest;
use super::system::Role;
use super::thread::Thread;
use super::{Outcome, fail};

pub type Descriptors = BTreeMap<u64, Descriptor>;

#[derive(Clone)]
pub struct Descriptor {
    pub object: Object,
    pub is_nonblocking: bool,
}

#[derive(Clone)]
pub enum Object {
    File(Rc<File>),
    Unconnected,
    Listener(Rc<Listener>),
    /// Of a connection or a pipe.
    End(Rc<End>),
    Epoll(Rc<RefCell<Vec<Interest>>>),
    /// A signalfd, with its mask.
    Signals(u64),
}

/// The threads that sleep until something changes.
#[derive(Default)]
pub struct Watchers(pub RefCell<Vec<TaskId>>);

impl Watchers {
    pub fn rouse(&self, waker: &Cpu) {
        self.0.borrow().iter().for_each(|&sleeper| waker.rouse(sleeper));
    }
}

#[derive(Default)]
pub struct Listener {
    pub pending: RefCell<VecDeque<Rc<End>>>,
    pub watchers: Watchers,
}

#[derive(Default)]
pub struct End {
    pub incoming: Rc<Stream>,
    pub outgoing: Rc<Stream>,
    /// On the server's side of a connection.
    pub caller: Option<Caller>,
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: TaskId,
    pub role_of_backend: Role,
}

/// One direction.
#[derive(Default)]
pub struct Stream {
    pub messages: RefCell<VecDeque<Vec<u8>>>,
    /// How many of them the reader can have.
    pub arrived: Cell<usize>,
    /// What carries word of each message, at a socket's price. A pipe has none.
    pub carrier: Option<Socket>,
    pub is_of_datagrams: bool,
    pub is_closed: Cell<bool>,
    pub watchers: Watchers,
}

impl Stream {
    pub fn has_data(&self, computer: &Computer) -> bool {
        self.arrived.get() > 0 || self.carrier.is_some_and(|it| computer.has_message(it))
    }

    pub fn is_at_end(&self) -> bool {
        self.is_closed.get() && self.messages.borrow().is_empty()
    }
}

impl Thread {
    pub fn descriptor(&self, number: u64) -> Option<Descriptor> {
        self.process.descriptors.borrow().get(&u64::from(number as u32)).cloned()
    }

    pub fn object(&self, number: u64) -> Option<Object> {
        self.descriptor(number).map(|it| it.object)
    }

    pub fn put(&self, number: u64, object: Object, is_nonblocking: bool) {
        let descriptor = Descriptor { object, is_nonblocking };
        let old =
            self.process.descriptors.borrow_mut().insert(u64::from(number as u32), descriptor);
        old.into_iter().for_each(|old| self.release(old));
    }

    /// `flags` are those of `open`.
    pub fn install(&self, object: Object, flags: u64) -> Outcome {
        let number = self.really(libc::SYS_dup, &[0])?;
        if let Ok(number) = u64::try_from(number) {
            self.put(number, object, flags as i32 & libc::O_NONBLOCK != 0);
        }
        Ok(number)
    }

    /// The last descriptor of an end closes it.
    pub fn release(&self, descriptor: Descriptor) {
        let Object::End(end) = descriptor.object else { return };
        for stream in Rc::into_inner(end).into_iter().flat_map(|end| [end.incoming, end.outgoing]) {
            stream.is_closed.set(true);
            stream.watchers.rouse(&self.cpu);
        }
    }

    pub fn close(&self, number: u64) -> Outcome {
        let old = self.process.descriptors.borrow_mut().remove(&u64::from(number as u32));
        old.into_iter().for_each(|old| self.release(old));
        self.pass_on()
    }

    pub fn duplicate(&self, number: u64) -> Outcome {
        let new = self.pass_on()?;
        if let (Ok(new), Some(old)) = (u64::try_from(new), self.descriptor(number)) {
            self.put(new, old.object, old.is_nonblocking);
        }
        Ok(new)
    }

    pub fn control(&self, number: u64, command: u64, argument: u64) -> Outcome {
        let simulated = self.descriptor(number).filter(|it| !matches!(it.object, Object::File(_)));
        match (command as i32, simulated) {
            (libc::F_DUPFD | libc::F_DUPFD_CLOEXEC, _) => self.duplicate(number),
            (libc::F_GETFL, Some(it)) => {
                Ok((libc::O_RDWR | if it.is_nonblocking { libc::O_NONBLOCK } else { 0 }).into())
            }
            (libc::F_SETFL, Some(it)) => {
                self.put(number, it.object, argument as i32 & libc::O_NONBLOCK != 0);
                Ok(0)
            }
            _ => self.pass_on(),
        }
    }

    pub fn pipe(&self, result: u64, flags: u64) -> Outcome {
        let stream: Rc<Stream> = Rc::default();
        let ends = [
            End { incoming: stream.clone(), ..End::default() },
            End { outgoing: stream, ..End::default() },
        ];
        let mut numbers = Vec::new();
        for end in ends {
            match self.install(Object::End(Rc::new(end)), flags)? {
                ..0 => return fail(libc::EMFILE),
                number => numbers.extend((number as i32).to_le_bytes()),
            }
        }
        self.channel().poke(result, &numbers);
        Ok(0)
    }
}
