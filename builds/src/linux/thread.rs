//! One thread's life: it runs for real up to a stop, and is then charged and served in simulated time.

use std::cell::RefMut;
use std::rc::Rc;

use pgcurve_sim::{Cpu, Reason};

use super::Outcome;
use super::futex::Sleeper;
use super::system::{Newborn, Process, Role, System};
use crate::guest::{Channel, Kind, Registers};
use crate::replay::{Trail, Wait};
use crate::subject::Fault;

/// Some seconds of one CPU. With no transaction finished meanwhile, it is an endless loop.
const INSTRUCTIONS_WITHOUT_PROGRESS_MAX: u64 = 20_000_000_000;

pub(super) struct Thread {
    pub cpu: Cpu,
    pub system: Rc<System>,
    pub process: Rc<Process>,
    pub sleeper: Rc<Sleeper>,
    /// As they were at its latest system call.
    pub registers: Registers,
    /// What the server says that it waits for there.
    pub wait: Option<Wait>,
    pub trail: Trail,
    pub has_ended: bool,
}

impl Thread {
    pub fn new(
        cpu: Cpu,
        system: Rc<System>,
        Newborn { process, sleeper, registers }: Newborn,
    ) -> Thread {
        sleeper.task.set(Some(cpu.id()));
        let trail = Trail::of(process.id, process.role == Role::Backend);
        Thread { cpu, system, process, sleeper, registers, wait: None, trail, has_ended: false }
    }

    pub async fn live(mut self) {
        if self.process.parent.is_some() {
            self.cpu.compute_in_kernel(Reason::KERNEL, self.system.setup.fork_ns.1);
        }
        while !self.has_ended {
            if let Err(fault) = self.step().await {
                let Process { id, role, .. } = &*self.process;
                let told = Fault::new(format!("{} {id} {fault}", role.name()));
                self.system.fault.borrow_mut().get_or_insert(told);
                return self.cpu.computer().halt();
            }
        }
    }

    async fn step(&mut self) -> Result<(), Fault> {
        self.run_to_system_call().await?;
        let result = self.serve().await?;
        self.registers.set_accumulator(result);
        self.cpu.turn().await;
        self.take_signal().await
    }

    async fn run_to_system_call(&mut self) -> Result<(), Fault> {
        let replay = &self.system.setup.replay;
        let mut stop = self.timed_channel().resume(&self.registers)?;
        loop {
            replay.charge(&self.cpu, &mut self.trail, &self.process.channel, &stop).await?;
            if let Some(registers) = stop.registers {
                self.registers = registers;
                break;
            }
            if replay.instructions.get() - self.system.progress.get().1
                > INSTRUCTIONS_WITHOUT_PROGRESS_MAX
            {
                return Err(Fault::new("hung: it runs on and on, and no transaction ends"));
            }
            match stop.records.last().map(|record| record.kind) {
                // The threads of a guest can change places only at a system call.
                _ if self.process.has_threads.get() => {}
                Some(Kind::Load | Kind::Store | Kind::Atomic) if replay.is_watched() => {}
                Some(Kind::Pause) if !replay.is_watched() => {
                    self.cpu.pause();
                    self.cpu.turn().await;
                }
                _ if replay.is_watched() => self.cpu.turn().await,
                _ => {}
            }
            stop = self.timed_channel().go()?;
        }
        if !self.process.role.is_client() {
            let mut channel = self.process.channel.borrow_mut();
            self.wait = replay.waits.borrow_mut().at_call(
                stop.wait_event,
                &mut channel,
                &self.registers,
            )?;
        }
        Ok(())
    }

    pub fn channel(&self) -> RefMut<'_, Channel> {
        self.process.channel.borrow_mut()
    }

    /// What a sleep is booked under: the server's own wait event, or else this.
    pub fn reason_or(&self, name: &str) -> Reason {
        self.wait.map_or_else(|| self.cpu.computer().reason(name), |wait| wait.reason)
    }

    /// Has the real kernel make a call. It takes no simulated time.
    pub fn really(&self, number: i64, arguments: &[u64]) -> Outcome {
        let mut registers = self.registers.clone();
        registers.set_accumulator(number);
        registers.set_arguments(arguments);
        self.channel().call(&registers)
    }

    /// The same for the call that it has stopped at.
    pub fn pass_on(&self) -> Outcome {
        self.channel().call(&self.registers)
    }
}
