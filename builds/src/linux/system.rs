//! What all processes of a run share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::process::Child;
use std::rc::Rc;

use pgcurve_sim::{Computer, Placement, Simulation, Stream, TaskId, Time, Transport};

use super::descriptors::{Caller, Descriptors, Listener, Object};
use super::files::FileCosts;
use super::futex::{Key, Sleeper};
use super::memory::Mappings;
use super::report::Report;
use super::signals::Signals;
use super::thread::Thread;
use crate::guest::{Channel, Door, Registers};
use crate::replay::Replay;
use crate::subject::Fault;

const FIRST_PID: u32 = 1000;

/// What a process is there for. Time is added up by it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Postmaster,
    Worker,
    /// A backend of the measured clients, and one of any other.
    Backend,
    OtherBackend,
    Client,
    OtherClient,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Postmaster => "postmaster",
            Role::Worker => "background process",
            Role::Backend => pgcurve_models::BACKEND,
            Role::OtherBackend => "other backend",
            Role::Client => pgcurve_models::CLIENT,
            Role::OtherClient => "pgbench",
        }
    }

    pub(super) fn is_client(self) -> bool {
        matches!(self, Role::Client | Role::OtherClient)
    }
}

pub(super) struct Process {
    pub id: u32,
    pub parent: Option<u32>,
    pub role: Role,
    pub channel: RefCell<Channel>,
    pub descriptors: RefCell<Descriptors>,
    pub signals: RefCell<Signals>,
    /// Its first thread, which takes the signals.
    pub sleeper: Rc<Sleeper>,
    pub has_threads: Cell<bool>,
    /// Children that have ended, each with its status.
    pub zombies: RefCell<VecDeque<(u32, i32)>>,
}

impl Process {
    /// Who has made the connection that it holds.
    pub fn caller(&self) -> Option<Caller> {
        self.descriptors.borrow().values().find_map(|it| match &it.object {
            Object::End(end) => end.caller,
            _ => None,
        })
    }
}

/// A thread that the simulation has yet to be given.
pub(super) struct Newborn {
    pub process: Rc<Process>,
    pub sleeper: Rc<Sleeper>,
    pub registers: Registers,
}

pub struct Setup {
    pub computer: Computer,
    pub door: Door,
    pub replay: Replay,
    pub report: Report,
    pub files: FileCosts,
    /// From the clients to the server.
    pub transport: Transport,
    /// The kernel's work on a fork, in the parent and in the child.
    pub fork_ns: (f64, f64),
}

pub struct System {
    pub setup: Setup,
    /// The first thing that went wrong.
    pub fault: RefCell<Option<Fault>>,
    /// Connections so far, and the processes that have ended.
    pub accepted: Cell<u32>,
    pub ended: RefCell<Vec<Role>>,
    /// When the run last got anywhere, and the count of instructions then.
    pub progress: Cell<(Time, u64)>,
    pub(super) processes: RefCell<BTreeMap<u32, Rc<Process>>>,
    pub(super) newborn: RefCell<Vec<Newborn>>,
    pub(super) random: RefCell<Stream>,
    pub(super) listener: RefCell<Option<Rc<Listener>>>,
    pub(super) sleepers: RefCell<BTreeMap<Key, VecDeque<Rc<Sleeper>>>>,
    pub(super) semaphores: RefCell<Vec<Vec<i64>>>,
    pub(super) mappings: RefCell<Mappings>,
    pub(super) unflushed_bytes: Cell<u64>,
    /// Code that a backend has run. The postmaster translates it, so that no later backend has to.
    pub(super) blocks: RefCell<Vec<u64>>,
    last_id: Cell<u32>,
}

impl System {
    pub fn new(setup: Setup) -> Rc<System> {
        Rc::new(System {
            random: RefCell::new(setup.computer.stream("guests", 0)),
            setup,
            fault: RefCell::default(),
            accepted: Cell::default(),
            ended: RefCell::default(),
            progress: Cell::default(),
            processes: RefCell::default(),
            newborn: RefCell::default(),
            listener: RefCell::default(),
            sleepers: RefCell::default(),
            semaphores: RefCell::default(),
            mappings: RefCell::default(),
            unflushed_bytes: Cell::default(),
            blocks: RefCell::default(),
            last_id: Cell::new(FIRST_PID),
        })
    }

    /// Takes a program in that has just been started under the shim.
    pub fn adopt(&self, role: Role, mut child: Child) -> Result<(), Fault> {
        let mut channel = self.setup.door.admit(|| !matches!(child.try_wait(), Ok(None)))?;
        let first = channel.next_stop()?;
        let mut registers = channel.skip_to_system_call(first)?;
        registers.jump_to(registers.system_call());
        self.add_process(role, None, channel, registers);
        Ok(())
    }

    /// A child gets copies of its parent's descriptors and signal handlers.
    pub(super) fn add_process(
        &self,
        role: Role,
        parent: Option<&Process>,
        channel: Channel,
        registers: Registers,
    ) -> u32 {
        let (id, sleeper) = (self.new_id(), Sleeper::new(&self.setup.computer));
        let process = Rc::new(Process {
            id,
            parent: parent.map(|it| it.id),
            role,
            channel: RefCell::new(channel),
            descriptors: parent.map(|it| it.descriptors.clone()).unwrap_or_default(),
            signals: RefCell::new(
                parent.map(|it| it.signals.borrow().inherited()).unwrap_or_default(),
            ),
            sleeper: sleeper.clone(),
            has_threads: Cell::new(false),
            zombies: RefCell::default(),
        });
        self.processes.borrow_mut().insert(id, process.clone());
        self.add_thread(Newborn { process, sleeper, registers });
        id
    }

    pub(super) fn new_id(&self) -> u32 {
        self.last_id.replace(self.last_id.get() + 1)
    }

    /// No process can be started from within the simulation, so it stops for a moment.
    pub(super) fn add_thread(&self, newborn: Newborn) {
        self.newborn.borrow_mut().push(newborn);
        self.setup.computer.halt();
    }

    pub fn start_newborn(self: &Rc<System>, simulation: &mut Simulation) {
        for newborn in self.newborn.take() {
            let role = newborn.process.role;
            let is_remote = role.is_client() && self.setup.transport == Transport::Network;
            let placement = if is_remote { Placement::Remote } else { Placement::Spread };
            simulation.spawn(role.name(), placement, |cpu| {
                Thread::new(cpu, self.clone(), newborn).live()
            });
        }
    }

    /// Spreads the backends, puts each held thread of pgbench beside its first, and releases it. Linux
    /// comes to that over seconds, and a run lasts for milliseconds.
    pub fn pair_up(&self) {
        let mut threads: BTreeMap<TaskId, Vec<TaskId>> = BTreeMap::new();
        for process in self.processes.borrow().values().filter(|it| it.role == Role::Backend) {
            if let (Some(caller), Some(backend)) = (process.caller(), process.sleeper.task.get()) {
                threads.entry(caller.thread).or_default().push(backend);
            }
        }
        let (threads, computer) = (Vec::from_iter(threads), &self.setup.computer);
        for place in computer.starting_order(threads.len()) {
            let (thread, backends) = &threads[place];
            backends.iter().for_each(|&backend| computer.place_anew(backend, Placement::Spread));
            computer.place_anew(*thread, Placement::Beside(backends[0]));
        }
        self.setup.report.release_clients(computer);
    }

    pub fn note_progress(&self) {
        self.progress.set((self.setup.computer.now(), self.setup.replay.instructions.get()));
    }

    /// In bytes: how far the log has been filled, and the size of its buffers.
    pub fn wal(&self) -> Result<(u64, u64), Fault> {
        let postmaster = self.processes.borrow()[&FIRST_PID].clone();
        self.setup.replay.wal(&mut postmaster.channel.borrow_mut())
    }

    /// The backends, by their ids.
    pub fn backends(&self) -> Vec<(u32, TaskId)> {
        let processes = self.processes.borrow();
        let backends =
            processes.values().filter(|it| matches!(it.role, Role::Backend | Role::OtherBackend));
        backends.filter_map(|it| Some((it.id, it.sleeper.task.get()?))).collect()
    }
}
