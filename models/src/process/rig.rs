//! A few processes and no server, so that a mechanism can be tested by itself.

use std::rc::Rc;

use pgcurve_sim::{Computer, Costs, Machine, Placement, Simulation, Topology};

use super::Process;
use super::memory::{Demand, Memory};
use super::pgproc::Procs;
use super::roster::Roster;
use super::shmem::Setup;
use crate::base::settings::{Setting, Settings};
use crate::workload::past::Past;

pub(crate) struct Rig {
    simulation: Simulation,
    machine: Machine,
    settings: Settings,
    roster: Roster,
    past: Past,
}

impl Rig {
    /// The settings are those of 8.2, with these changes.
    pub fn new(processes: usize, changes: &[(&Setting, &str)]) -> Rig {
        let machine = Machine::new(Topology::flat(1, processes), Costs::default()).unwrap();
        let mut settings = Settings::default();
        changes.iter().for_each(|(setting, value)| settings.set(setting, value).unwrap());
        let roster = Roster::new(processes, &[]);
        Rig {
            simulation: Simulation::new(&machine, 1),
            machine,
            settings,
            roster,
            past: Past::default(),
        }
    }

    pub fn setup(&self) -> Setup<'_> {
        let Rig { simulation, machine, settings, roster, past } = self;
        let computer = simulation.computer();
        Setup {
            computer,
            machine,
            settings,
            roster,
            idle: 0,
            memory: Memory::new(machine, settings, Demand::default()),
            long_transaction: None,
            past,
            is_standby: false,
            shrunk: false,
        }
    }

    pub fn procs(&self) -> Rc<Procs> {
        Rc::new(Procs::new(&self.setup(), None))
    }

    /// Runs every process to its end.
    pub fn run(mut self, procs: Rc<Procs>, body: impl AsyncFn(&Process) + 'static) -> Computer {
        let body = Rc::new(body);
        for number in 0..self.roster.len() {
            let (procs, body) = (procs.clone(), body.clone());
            self.simulation.spawn("process", Placement::Spread, |cpu| async move {
                body(&Process::new(cpu, number, procs, None, Rc::new(()))).await
            });
        }
        self.simulation.run().unwrap();
        self.simulation.computer().clone()
    }
}
