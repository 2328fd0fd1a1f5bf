//! A server with its background processes and its clients, ready to run.

use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::{Placement, Simulation, TaskId};

use crate::check::{Bug, Checker};
use crate::client::{CLIENT_LOCATION, CLIENT_US, ClientThread, THREADS};
use crate::connection::Connection;
use crate::experiment::Experiment;
use crate::meter::Meter;
use crate::process::Process;
use crate::server::Server;
use crate::session::{self, options::Options};
use crate::shmem::Setup;
use crate::terminals::Terminals;
use crate::workload::WorkloadError;
use crate::{checkpoints, wal};

pub(crate) const BACKEND: &str = "backend";
/// The WAL writer and the checkpointer. Snapshots do not scan them.
pub(crate) const BACKGROUND_PROCESSES: usize = 2;

/// What makes a run a checked one.
pub(crate) struct Checking {
    pub bug: Option<Bug>,
    pub transactions: u64,
}

pub(crate) struct Bench {
    pub simulation: Simulation,
    pub server: Rc<Server>,
    pub meter: Rc<Meter>,
}

impl Bench {
    pub fn start(
        experiment: &Experiment,
        checking: Option<Checking>,
    ) -> Result<Bench, WorkloadError> {
        let Experiment { machine, settings, workload, clients, idle_clients, seed } = *experiment;
        let simulation = Simulation::new(machine, seed);
        let computer = simulation.computer().clone();
        let setup = Setup {
            computer: &computer,
            settings,
            processes: clients as usize + BACKGROUND_PROCESSES,
            idle: idle_clients.into(),
            ram_gb: machine.costs().ram_gb,
            shrunk: checking.is_some(),
        };
        let checker = checking.as_ref().map(|_| Checker::new(&setup));
        let bug = checking.as_ref().and_then(|checking| checking.bug);
        let server = Rc::new(Server::new(&setup, workload.linked()?, checker, bug));
        let jobs = checking.map_or(u64::MAX, |checking| checking.transactions);
        let terminals =
            Rc::new(Terminals::new(&computer, settings, workload, clients.into(), jobs)?);
        let mut bench =
            Bench { simulation, server, meter: Rc::new(Meter::new(workload.transactions.len())) };
        bench.connect(experiment, &terminals);
        bench.simulation.spawn("terminals", Placement::Remote, |cpu| terminals.dispatch(cpu));
        if bench.server.aging.writes {
            bench.spawn("walwriter", clients as usize, wal::write_in_background);
            bench.spawn("checkpointer", clients as usize + 1, checkpoints::write_checkpoints);
        }
        Ok(bench)
    }

    fn spawn<F>(
        &mut self,
        kind: &'static str,
        number: usize,
        body: impl FnOnce(Process) -> F,
    ) -> TaskId
    where
        F: Future<Output = ()> + 'static,
    {
        self.simulation.spawn(kind, Placement::Spread, |cpu| {
            body(Process::new(cpu, self.server.clone(), number))
        })
    }

    /// Starts the backends, and deals them out to client threads as pgbench does.
    fn connect(&mut self, experiment: &Experiment, terminals: &Rc<Terminals>) {
        let (computer, settings) = (self.simulation.computer().clone(), experiment.settings);
        let options = Options::new(settings);
        let remote = settings.choose(&CLIENT_LOCATION, [false, true]);
        let clients = u64::from(experiment.clients);
        let threads = Some(settings.whole(&THREADS))
            .filter(|&given| given > 0)
            .unwrap_or(clients)
            .min(clients);
        for thread in 0..threads {
            let to_client = computer.socket(remote);
            let connect = |number: u64| {
                let (to_backend, job, ending) =
                    (computer.socket(remote), Cell::default(), Cell::default());
                Rc::new(Connection { number: number as u32, to_backend, to_client, job, ending })
            };
            let connections: Vec<Rc<Connection>> = (thread * clients / threads
                ..(thread + 1) * clients / threads)
                .map(connect)
                .collect();
            let serve = |connection: &Rc<Connection>| {
                self.spawn(BACKEND, connection.number as usize, |me| {
                    session::serve(me, connection.clone(), options)
                })
            };
            let backends: Vec<TaskId> = connections.iter().map(serve).collect();
            let placement = if remote { Placement::Remote } else { Placement::Beside(backends[0]) };
            let (terminals, meter) = (terminals.clone(), self.meter.clone());
            let work_ns = settings.number(&CLIENT_US) * 1e3;
            self.simulation.spawn("client", placement, |cpu| {
                ClientThread { cpu, terminals, meter, connections, work_ns }.run()
            });
        }
    }
}
