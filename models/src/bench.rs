//! A server with its background processes and its clients, ready to run.

use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::{Computer, Placement, Simulation, TaskId};

use crate::check::{Bug, Checker};
use crate::client::{CLIENT_LOCATION, CLIENT_US, ClientThread, THREADS};
use crate::connection::Connection;
use crate::experiment::Experiment;
use crate::meter::Meter;
use crate::process::Process;
use crate::server::Server;
use crate::session::{self, options::Options};
use crate::settings::Settings;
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
    pub terminals: Rc<Terminals>,
    /// By number, the name and the task of each server process that was started.
    pub processes: Vec<Option<(String, TaskId)>>,
    cpus: usize,
}

impl Bench {
    pub fn start(
        experiment: &Experiment,
        checking: Option<Checking>,
    ) -> Result<Bench, WorkloadError> {
        let Experiment { machine, settings, idle_clients, seed, .. } = *experiment;
        let workload = &experiment.workload.under(settings)?;
        let clients = workload.pool_size.unwrap_or(u32::MAX).min(experiment.clients);
        let simulation = Simulation::new(machine, seed);
        let computer = simulation.computer().clone();
        settings.waived.iter().for_each(|name| computer.waive(name));
        let setup = Setup {
            computer: &computer,
            machine,
            settings,
            processes: clients as usize + BACKGROUND_PROCESSES,
            idle: idle_clients.into(),
            long_transaction_xids: workload.long_transaction_xids.filter(|_| checking.is_none()),
            shrunk: checking.is_some(),
        };
        let checker = checking.as_ref().map(|_| Checker::new(&setup));
        let bug = checking.as_ref().and_then(|checking| checking.bug);
        let server = Rc::new(Server::new(&setup, workload.clone(), checker, bug));
        let jobs = checking.map_or(u64::MAX, |checking| checking.transactions);
        let terminals = Rc::new(Terminals::new(
            &computer,
            settings,
            workload,
            experiment.clients.into(),
            jobs,
        )?);
        let mut bench = Bench {
            simulation,
            processes: vec![None; server.procs.len()],
            terminals: terminals.clone(),
            server,
            meter: Rc::new(Meter::new(workload.transactions.len())),
            cpus: machine.topology().online_counts()[2],
        };
        bench.connect(settings, clients.into());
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
        let task = self.simulation.spawn(kind, Placement::Spread, |cpu| {
            body(Process::new(cpu, self.server.clone(), number))
        });
        let name = if kind == BACKEND { format!("{kind} {number}") } else { kind.to_owned() };
        self.processes[number] = Some((name, task));
        task
    }

    /// Starts the backends, and deals them out to client threads as pgbench does.
    fn connect(&mut self, settings: &Settings, clients: u64) {
        let computer = self.simulation.computer().clone();
        let options = Options::new(settings);
        let remote = settings.choose(&CLIENT_LOCATION, [false, true]);
        let threads = Some(settings.whole(&THREADS))
            .filter(|&given| given > 0)
            .unwrap_or(clients)
            .min(clients);
        for thread in starting_order(&computer, threads, self.cpus) {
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
            let (terminals, meter) = (self.terminals.clone(), self.meter.clone());
            let work_ns = settings.number(&CLIENT_US) * 1e3;
            self.simulation.spawn("client", placement, |cpu| {
                ClientThread { cpu, terminals, meter, connections, work_ns }.run()
            });
        }
    }
}

/// Threads that share a CPU start in random order. Otherwise the backends that run at one time
/// would stay neighbours in the process array, which they are not after a while on a real server.
fn starting_order(computer: &Computer, threads: u64, cpus: usize) -> Vec<u64> {
    let (mut order, mut random): (Vec<u64>, _) =
        ((0..threads).collect(), computer.stream("starting order", 0));
    for place in cpus..order.len() {
        let rounds_back = random.below((place / cpus) as u64 + 1) as usize;
        order.swap(place, place - rounds_back * cpus);
    }
    order
}
