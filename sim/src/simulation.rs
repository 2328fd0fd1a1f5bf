//! The executor: it starts processes and runs them in the order that their kernel gives.
//!
//! Each computer has a kernel and a queue of its own, and only messages cross between them. The one
//! that is furthest behind runs up to the first instant at which a message could reach it.

mod watchdog;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Waker};

pub use watchdog::on_endless_loop;

use crate::base::random::mix;
use crate::base::time::Time;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;
use crate::kernel::lines::lead::Lead;
use crate::kernel::os::placement::Placement;
use crate::kernel::os::socket::{FarEnd, Socket};
use crate::kernel::os::task::TaskId;
use crate::kernel::probes::disturbance::Disturbance;
use crate::machine::Machine;

/// However slow the links are, no computer gets further ahead of the others than twice this.
const STRIDE_MAX_US: f64 = 100.0;

/// One run of some processes on one machine, or on several.
pub struct Simulation {
    hosts: Vec<Host>,
    /// No message between computers is quicker.
    least_latency: Time,
}

struct Host {
    computer: Computer,
    processes: Vec<Pin<Box<dyn Future<Output = ()>>>>,
}

/// A run that cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Stuck {
    /// Whether processes were still running, to no end, or all were asleep.
    pub livelock: bool,
    /// When it was found.
    pub time: Time,
    /// What each unfinished process was doing.
    pub processes: Vec<String>,
}

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED_MAX: usize = 12;
        write!(f, "{} at {}", if self.livelock { "no progress" } else { "deadlock" }, self.time)?;
        for process in self.processes.iter().take(LISTED_MAX) {
            write!(f, "\n  {process}")?;
        }
        match self.processes.len().saturating_sub(LISTED_MAX) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

impl Simulation {
    /// An empty computer. The same machine, seed and processes always give the same run.
    pub fn new(machine: &Machine, seed: u64) -> Simulation {
        let first = Host { computer: Computer::new(machine, seed), processes: Vec::new() };
        Simulation { hosts: vec![first], least_latency: Time::us(STRIDE_MAX_US) }
    }

    /// The first computer, for setting up and looking into.
    pub fn computer(&self) -> &Computer {
        &self.hosts[0].computer
    }

    /// Adds an empty computer, with a seed that derives from the first one's.
    pub fn add_computer(&mut self, machine: &Machine) -> Computer {
        let computer = Computer::new(machine, mix(self.computer().seed(), self.hosts.len() as u64));
        computer.kernel().now = self.computer().now();
        computer.set_patience(self.computer().kernel().patience_max);
        self.hosts.push(Host { computer: computer.clone(), processes: Vec::new() });
        computer
    }

    /// Makes a socket on `from` whose messages reach `inbox` on `to` after `latency`, which must be
    /// above zero.
    pub fn link(&mut self, from: &Computer, to: &Computer, inbox: Socket, latency: Time) -> Socket {
        assert!(latency > Time::ZERO, "a message between computers takes time");
        self.least_latency = self.least_latency.min(latency);
        from.socket_to(FarEnd { computer: self.number_of(to), inbox, latency })
    }

    fn number_of(&self, computer: &Computer) -> usize {
        let number = self.hosts.iter().position(|host| host.computer.is(computer));
        number.expect("the computer belongs to this simulation")
    }

    /// Starts a process on the first computer. Time is added up by `kind`.
    pub fn spawn<F>(
        &mut self,
        kind: &'static str,
        placement: Placement,
        body: impl FnOnce(Cpu) -> F,
    ) -> TaskId
    where
        F: Future<Output = ()> + 'static,
    {
        self.spawn_on(&self.computer().clone(), kind, placement, body)
    }

    /// The same on any computer. Its id, like a word or a socket, means something only there.
    pub fn spawn_on<F>(
        &mut self,
        computer: &Computer,
        kind: &'static str,
        placement: Placement,
        body: impl FnOnce(Cpu) -> F,
    ) -> TaskId
    where
        F: Future<Output = ()> + 'static,
    {
        let (number, id) = (self.number_of(computer), computer.kernel().add_task(kind, placement));
        self.hosts[number].processes.push(Box::pin(body(Cpu { computer: computer.clone(), id })));
        id
    }

    /// Calls the run stuck after this many steps without [`Computer::note_progress`].
    pub fn set_patience(&mut self, steps: u64) {
        self.computers().for_each(|computer| computer.set_patience(steps));
    }

    /// Stalls each access with the given probability, for up to `longest`, and makes every shortcut
    /// go step by step.
    pub fn disturb(&mut self, probability: f64, longest: Time) {
        for computer in self.computers() {
            let random = computer.stream("disturbance", 0);
            let mut kernel = computer.kernel();
            kernel.disturbance = Some(Box::new(Disturbance { random, probability, longest }));
            kernel.lead = Lead::NONE;
        }
    }

    fn computers(&self) -> impl Iterator<Item = &Computer> {
        self.hosts.iter().map(|host| &host.computer)
    }

    /// Runs until it is halted or every process has finished. A halted run can be run further.
    /// When one computer halts, the others stop within a message's latency after it.
    pub fn run(&mut self) -> Result<(), Stuck> {
        let was_halted = match &mut self.hosts[..] {
            [only] => only.run(),
            _ => self.run_in_turns(),
        };
        let processes = if was_halted { Vec::new() } else { self.describe_all() };
        if processes.is_empty() {
            return Ok(());
        }
        let time = self.computers().map(Computer::now).fold(Time::ZERO, Time::max);
        Err(Stuck { livelock: self.has_lost_patience(), time, processes })
    }

    /// Returns whether a computer was halted.
    fn run_in_turns(&mut self) -> bool {
        let mut halted_at = Time::NEVER;
        while !self.has_lost_patience() {
            let next =
                |number: usize| (self.hosts[number].computer.kernel().events.next_time(), number);
            let (start, behind) =
                (0..self.hosts.len()).map(next).min().expect("there is a computer");
            if start >= halted_at {
                break;
            }
            // Even a computer with nothing to do can answer this one's next message.
            let others = (0..self.hosts.len()).filter(|&other| other != behind);
            let first_sending =
                others.map(|other| next(other).0).fold(start + self.least_latency, Time::min);
            let host = &mut self.hosts[behind];
            host.computer.kernel().pause_at(halted_at.min(first_sending + self.least_latency));
            if host.run() {
                halted_at = halted_at.min(host.computer.now());
            }
            self.spread_news_of(behind);
        }
        halted_at != Time::NEVER
    }

    fn spread_news_of(&self, number: usize) {
        let sender = &self.hosts[number].computer;
        let sent = std::mem::take(&mut sender.kernel().outbox);
        for (far_end, sent_at, message) in sent {
            self.hosts[far_end.computer].computer.kernel().deliver_at(
                sent_at + far_end.latency,
                far_end.inbox,
                message,
            );
        }
        if sender.kernel().has_progressed {
            self.computers().for_each(Computer::note_progress);
            self.computers().for_each(|computer| computer.kernel().has_progressed = false);
        }
    }

    fn has_lost_patience(&self) -> bool {
        self.computers().any(|computer| computer.kernel().patience == 0)
    }

    fn describe_all(&self) -> Vec<String> {
        self.computers().flat_map(|computer| computer.kernel().describe_all()).collect()
    }

    /// What a process of the first computer is doing, such as `sleeps on Client:ClientRead`.
    pub fn activity_of(&self, id: TaskId) -> String {
        self.computer().kernel().describe(id)
    }

    /// A hash of every step so far: its time, its process and the value it saw.
    pub fn fingerprint(&self) -> u64 {
        let each = self.computers().map(|computer| computer.kernel().fingerprint.0);
        each.reduce(mix).expect("there is a computer")
    }
}

impl Host {
    /// Runs until its kernel stops. Returns whether that was halted.
    #[inline(never)]
    fn run(&mut self) -> bool {
        let mut context = Context::from_waker(Waker::noop());
        let pulse = watchdog::Pulse::start();
        while let Some(id) = self.computer.next_to_execute() {
            pulse.beat();
            if self.processes[id.index()].as_mut().poll(&mut context).is_ready() {
                self.computer.kernel().schedule_exit(id);
            }
        }
        std::mem::take(&mut self.computer.kernel().halted)
    }
}
