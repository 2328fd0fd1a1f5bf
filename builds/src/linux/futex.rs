//! Sleeping on an address, which is what POSIX semaphores do.

use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::{Computer, Semaphore, TaskId, Time};

use super::thread::Thread;
use super::{Outcome, fail};
use crate::guest::is_shared;
use crate::subject::Fault;

/// What a thread sleeps on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Shared(u64),
    /// An address in one process.
    Private(u32, u64),
    /// A set of System V semaphores, and one of them.
    Semaphore(usize, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sleep {
    Awake,
    Dozing,
    On(Key),
}

/// What others need to wake a thread.
pub struct Sleeper {
    pub task: Cell<Option<TaskId>>,
    pub sleep: Cell<Sleep>,
    pub semaphore: Semaphore,
}

impl Sleeper {
    pub fn new(computer: &Computer) -> Rc<Sleeper> {
        Rc::new(Sleeper {
            task: Cell::default(),
            sleep: Cell::new(Sleep::Awake),
            semaphore: computer.semaphore(0),
        })
    }
}

impl Thread {
    pub async fn futex(&self, address: u64, operation: u64, value: u64, timeout: u64) -> Outcome {
        let key = if is_shared(address) {
            Key::Shared(address)
        } else {
            Key::Private(self.process.id, address)
        };
        self.cpu.turn().await;
        let deadline = match operation as i32 & libc::FUTEX_CMD_MASK {
            libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET => {
                return Ok(self.wake(key, value as u32).await);
            }
            libc::FUTEX_WAIT => self.deadline(self.span_at(timeout, 1.0)?),
            libc::FUTEX_WAIT_BITSET => self.instant_at(timeout)?,
            other => {
                return Err(Fault::new(format!(
                    "made futex operation {other}, which cannot be simulated"
                )));
            }
        };
        if self.channel().peek(address, 4)? != (value as u32).to_le_bytes() {
            self.cpu.enter_kernel().await;
            return fail(libc::EAGAIN);
        }
        self.sleep_on(key, deadline).await
    }

    /// It must be the thread's turn. It may also end for no reason, as a futex may.
    pub async fn sleep_on(&self, key: Key, deadline: Option<Time>) -> Outcome {
        if self.has_signal() {
            return fail(libc::EINTR);
        }
        if let Some(lock) = self.wait.and_then(|wait| wait.lock) {
            self.system.setup.replay.note_sleep_on(lock.name, &self.trail);
        }
        let (Sleeper { sleep, semaphore, .. }, reason) =
            (&*self.sleeper, self.reason_or("IPC:Semaphore"));
        self.system.sleepers.borrow_mut().entry(key).or_default().push_back(self.sleeper.clone());
        sleep.set(Sleep::On(key));
        match self.time_left(deadline) {
            Some(span) => self.cpu.wait_at_most(*semaphore, span, reason).await,
            None => self.cpu.wait(*semaphore, reason).await,
        }
        sleep.set(Sleep::Awake);
        let mut all = self.system.sleepers.borrow_mut();
        let sleepers = all.entry(key).or_default();
        let place = sleepers.iter().position(|it| Rc::ptr_eq(it, &self.sleeper));
        match place.and_then(|place| sleepers.remove(place)) {
            None => Ok(0),
            Some(_) if deadline.is_some_and(|it| it <= self.cpu.now()) => fail(libc::ETIMEDOUT),
            Some(_) => fail(libc::EINTR),
        }
    }

    /// Returns how many it has woken.
    pub async fn wake(&self, key: Key, most: u32) -> i64 {
        let next = || self.system.sleepers.borrow_mut().get_mut(&key)?.pop_front();
        let woken: Vec<Rc<Sleeper>> = std::iter::from_fn(next).take(most as usize).collect();
        // A signal may have woken one already.
        let is_asleep =
            |sleeper: &&Rc<Sleeper>| sleeper.sleep.replace(Sleep::Awake) != Sleep::Awake;
        let asleep = Vec::from_iter(woken.iter().filter(is_asleep));
        if asleep.is_empty() {
            self.cpu.enter_kernel().await;
        }
        for sleeper in asleep {
            self.cpu.post(sleeper.semaphore).await;
        }
        woken.len() as i64
    }
}
