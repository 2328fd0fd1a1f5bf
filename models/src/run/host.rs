//! One server on one computer, and the processes that have been started for it.

use std::rc::Rc;

use pgcurve_sim::{Computer, Cpu, Machine, Placement, Simulation, TaskId, Time};

use crate::base::settings::Settings;
use crate::process::memory::HUGE_PAGES;
use crate::process::placement::place_memory;
use crate::process::{Observer, Process};
use crate::server::Server;

pub(crate) struct Host {
    pub computer: Computer,
    pub server: Rc<Server>,
    pub observer: Option<Rc<dyn Observer>>,
    /// By number, the task of each server process that was started.
    pub tasks: Vec<Option<TaskId>>,
    /// What its backends' time is added up under.
    pub backend_kind: &'static str,
    /// The computer of the pooler in front of it.
    pub pooler: Option<Computer>,
    backends_started: usize,
}

impl Host {
    pub fn new(computer: &Computer, server: Server, backend_kind: &'static str) -> Host {
        Host {
            computer: computer.clone(),
            tasks: vec![None; server.procs.all.len()],
            server: Rc::new(server),
            observer: None,
            backend_kind,
            pooler: None,
            backends_started: 0,
        }
    }

    pub fn watch(&mut self, observer: Rc<dyn Observer>) {
        self.server.procs.is_watched.set(true);
        self.observer = Some(observer);
    }

    /// Sets so many numbers of backends aside, and returns the first.
    pub fn reserve_backends(&mut self, count: usize) -> usize {
        self.backends_started += count;
        self.backends_started - count
    }

    pub fn spawn<F: Future<Output = ()> + 'static>(
        &mut self,
        simulation: &mut Simulation,
        kind: &'static str,
        number: usize,
        body: impl FnOnce(Process, Rc<Server>) -> F,
    ) -> TaskId {
        let (server, observer) = (self.server.clone(), self.observer.clone());
        let start = |cpu: Cpu| {
            let mut me = Process::new(cpu, number, server.procs.clone(), observer, server.clone());
            me.hooks = server.hooks.clone();
            body(me, server)
        };
        *self.tasks[number].insert(simulation.spawn_on(
            &self.computer,
            kind,
            Placement::Spread,
            start,
        ))
    }
}

/// Gives a computer what the settings say of its memory, and of what is made free.
pub fn prepare(computer: &Computer, settings: &Settings) {
    settings.waived.iter().for_each(|name| computer.waive(name));
    place_memory(computer, settings);
    if settings.choose(&HUGE_PAGES, [false, true, false]) {
        computer.use_huge_pages();
    }
}

/// A message between computers takes some time, however fast the network is said to be.
pub(super) fn network_delay(machine: &Machine) -> Time {
    Time::us(machine.costs().network_us.max(1.0))
}
