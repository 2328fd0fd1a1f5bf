//! Signals. None is real: a handler is called by setting a thread's registers, at the end of a system call.

use std::collections::BTreeMap;

use pgcurve_sim::Time;

use super::descriptors::Object;
use super::futex::Sleep;
use super::system::Process;
use super::thread::Thread;
use super::{Outcome, fail};
use crate::guest::Registers;
use crate::subject::Fault;

const IGNORED_BY_DEFAULT: [i32; 4] = [libc::SIGCHLD, libc::SIGURG, libc::SIGWINCH, libc::SIGCONT];
/// Of a `siginfo_t`, and of what a signalfd gives.
const INFO_BYTES: usize = 128;

/// The handler, its flags, the code that it returns to, and the signals that it blocks.
type Action = [u64; 4];

#[derive(Default)]
pub struct Signals {
    actions: BTreeMap<i32, Action>,
    blocked: u64,
    pub pending: u64,
    pub alarm: Option<Time>,
    /// What each running handler has interrupted, by the stack pointer that it returns with.
    frames: BTreeMap<u64, (Registers, u64)>,
}

fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

fn first_of(signals: u64) -> Option<i32> {
    (signals != 0).then(|| signals.trailing_zeros() as i32 + 1)
}

impl Signals {
    /// Up to release 15 the postmaster forks within its handlers, and no child returns from those.
    pub fn inherited(&self) -> Signals {
        Signals { actions: self.actions.clone(), blocked: self.blocked, ..Signals::default() }
    }

    fn action(&self, signal: i32) -> Action {
        self.actions.get(&signal).copied().unwrap_or_default()
    }

    fn ignores(&self, signal: i32) -> bool {
        let handler = self.action(signal)[0] as usize;
        handler == libc::SIG_IGN || handler == libc::SIG_DFL && IGNORED_BY_DEFAULT.contains(&signal)
    }

    /// The first that must be acted on.
    fn next(&mut self, now: Time) -> Option<i32> {
        if self.alarm.take_if(|due| *due <= now).is_some() {
            self.pending |= bit(libc::SIGALRM);
        }
        while let Some(signal) = first_of(self.pending & !self.blocked) {
            if !self.ignores(signal) {
                return Some(signal);
            }
            self.pending &= !bit(signal);
        }
        None
    }
}

impl Thread {
    pub fn has_signal(&self) -> bool {
        self.process.signals.borrow_mut().next(self.cpu.now()).is_some()
    }

    /// Until the deadline or the process's alarm, whichever is first.
    pub fn time_left(&self, deadline: Option<Time>) -> Option<Time> {
        let end = deadline.into_iter().chain(self.process.signals.borrow().alarm).min()?;
        Some(end.since(self.cpu.now()))
    }

    pub async fn take_signal(&mut self) -> Result<(), Fault> {
        let process = self.process.clone();
        let next = process.signals.borrow_mut().next(self.cpu.now());
        let Some(signal) = next.filter(|_| !self.has_ended) else { return Ok(()) };
        let [handler, flags, way_back, mask] = process.signals.borrow().action(signal);
        if handler as usize == libc::SIG_DFL {
            return self.exit(signal).await.map(drop);
        }
        let (signals, stack) =
            (&mut *process.signals.borrow_mut(), self.registers.stack_for_call(INFO_BYTES as u64));
        signals.frames.insert(stack + 8, (self.registers.clone(), signals.blocked));
        signals.pending &= !bit(signal);
        signals.blocked |=
            mask | if flags as i32 & libc::SA_NODEFER == 0 { bit(signal) } else { 0 };
        self.channel().poke(stack, &[&way_back.to_le_bytes()[..], &info_of(signal)].concat());
        self.registers.set_stack(stack);
        self.registers.set_arguments(&[signal as u64, stack + 8, 0]);
        self.registers.jump_to(handler);
        Ok(())
    }

    pub fn return_from_handler(&mut self) -> Outcome {
        let signals = &mut *self.process.signals.borrow_mut();
        let frame = signals.frames.remove(&self.registers.stack());
        (self.registers, signals.blocked) =
            frame.ok_or(Fault::new("returned from a handler that never began"))?;
        Ok(self.registers.accumulator())
    }

    pub fn set_action(&self, signal: u64, new: u64, old: u64) -> Outcome {
        let (signal, signals) = (signal as i32, &mut *self.process.signals.borrow_mut());
        let before = signals.action(signal);
        if new != 0 {
            signals.actions.insert(signal, self.channel().peek_words(new)?);
        }
        self.channel().poke_words(old, &before);
        Ok(0)
    }

    pub fn set_mask(&self, how: u64, new: u64, old: u64) -> Outcome {
        let blocked = &mut self.process.signals.borrow_mut().blocked;
        let before = *blocked;
        if new != 0 {
            let [mask] = self.channel().peek_words(new)?;
            *blocked = match how as i32 {
                libc::SIG_BLOCK => before | mask,
                libc::SIG_UNBLOCK => before & !mask,
                _ => mask,
            } & !bit(libc::SIGKILL);
        }
        self.channel().poke_words(old, &[before]);
        Ok(0)
    }

    pub fn signal_descriptor(&self, mask: u64, flags: u64) -> Outcome {
        let [mask] = self.channel().peek_words(mask)?;
        self.install(Object::Signals(mask), flags)
    }

    pub fn read_signal(&self, mask: u64) -> Result<Vec<u8>, i32> {
        let pending = &mut self.process.signals.borrow_mut().pending;
        let signal = first_of(*pending & mask).ok_or(libc::EAGAIN)?;
        *pending &= !bit(signal);
        Ok(info_of(signal).into())
    }

    /// Each process is a group of its own.
    pub async fn kill(&self, id: u64, signal: u64) -> Outcome {
        self.cpu.prepare_signal().await;
        let target = self.system.processes.borrow().get(&(id as i32).unsigned_abs()).cloned();
        match (target, signal as i32) {
            (None, _) => return fail(libc::ESRCH),
            (Some(target), signal @ 1..=64) => self.signal(&target, signal),
            (_, 0) => {}
            _ => return fail(libc::EINVAL),
        }
        Ok(0)
    }

    pub fn signal(&self, target: &Process, signal: i32) {
        target.signals.borrow_mut().pending |= bit(signal);
        let interrupts = target.signals.borrow_mut().next(self.cpu.now()).is_some();
        match (target.sleeper.sleep.get(), target.sleeper.task.get()) {
            // It may be watching a signalfd.
            (Sleep::Dozing, Some(task)) => self.cpu.rouse(task),
            (Sleep::On(_), _) if interrupts => {
                target.sleeper.sleep.set(Sleep::Awake);
                self.cpu.interrupt_wait(target.sleeper.semaphore);
            }
            _ => {}
        }
    }
}

fn info_of(signal: i32) -> [u8; INFO_BYTES] {
    std::array::from_fn(|place| if place == 0 { signal as u8 } else { 0 })
}
