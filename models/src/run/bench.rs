//! A server with its background processes and its clients, ready to run.

use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::{Computer, Cpu, Placement, Simulation, TaskId, Transport};

use super::experiment::Experiment;
use crate::backend::options::Options;
use crate::backend::session;
use crate::base::bugs::Bug;
use crate::base::settings::Settings;
use crate::clients::client::{
    CLIENT_CPUS, CLIENT_LOCATION, CLIENT_TRANSPORT, CLIENT_US, ClientThread, EPOLL, THREADS,
};
use crate::clients::meter::Meter;
use crate::clients::terminals::Terminals;
use crate::process::roster::{BACKEND, Roster};
use crate::process::shmem::{HUGE_PAGES, Setup};
use crate::process::{Observer, Process};
use crate::server;
use crate::server::Server;
use crate::workload::WorkloadError;
use crate::workload::connection::Connection;

type ObserverOf<'a> = &'a dyn Fn(&Computer, &Rc<Server>) -> Rc<dyn Observer>;

/// What makes a run a checked one.
pub(crate) struct Checking<'a> {
    pub bug: Option<Bug>,
    pub transactions: u64,
    pub observer_of: ObserverOf<'a>,
}

pub(crate) struct Bench {
    pub simulation: Simulation,
    pub server: Rc<Server>,
    pub meter: Rc<Meter>,
    pub terminals: Rc<Terminals>,
    /// By number, the task of each server process that was started.
    pub tasks: Vec<Option<TaskId>>,
    observer: Option<Rc<dyn Observer>>,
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
        if settings.choose(&HUGE_PAGES, [false, true, false]) {
            computer.use_huge_pages();
        }
        let setup = Setup {
            computer: &computer,
            machine,
            settings,
            roster: &Roster::new(clients as usize, &server::mechanisms()),
            idle: idle_clients.into(),
            long_transaction_xids: workload.long_transaction_xids.filter(|_| checking.is_none()),
            shrunk: checking.is_some(),
        };
        let bug = checking.as_ref().and_then(|checking| checking.bug);
        let server = Rc::new(Server::new(&setup, workload.clone(), bug));
        let observer = checking.as_ref().map(|checking| (checking.observer_of)(&computer, &server));
        server.procs.is_watched.update(|is_watched| is_watched || observer.is_some());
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
            tasks: vec![None; setup.roster.len()],
            observer,
            terminals: terminals.clone(),
            server,
            meter: Rc::new(Meter::new(workload.transactions.len())),
            cpus: machine.topology().online_cpus(),
        };
        bench.connect(settings, clients.into());
        bench.simulation.spawn("terminals", Placement::Remote, |cpu| terminals.dispatch(cpu));
        for (worker, life) in bench.server.workers() {
            bench.spawn(worker.name, setup.roster.number_of(worker), life);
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
        let (server, observer) = (self.server.clone(), self.observer.clone());
        let start =
            |cpu: Cpu| body(Process::new(cpu, number, server.procs.clone(), observer, server));
        *self.tasks[number].insert(self.simulation.spawn(kind, Placement::Spread, start))
    }

    /// Starts the backends, and deals them out to client threads as pgbench does.
    fn connect(&mut self, settings: &Settings, clients: u64) {
        let computer = self.simulation.computer().clone();
        let options = Options::new(settings);
        let remote = settings.choose(&CLIENT_LOCATION, [false, true]);
        let local = settings.choose(&CLIENT_TRANSPORT, [Transport::Unix, Transport::Loopback]);
        let transport = if remote { Transport::Network } else { local };
        computer.limit_remote_cpus(settings.whole(&CLIENT_CPUS) as usize);
        let threads =
            settings.unless_zero(&THREADS).map_or(clients, |given| clients.min(given as u64));
        for thread in starting_order(&computer, threads, self.cpus) {
            let to_client = computer.socket_over(transport);
            let connect = |number: u64| {
                let (to_backend, job, ending) =
                    (computer.socket_over(transport), Cell::default(), Cell::default());
                if settings.on(&EPOLL) {
                    computer.watch_with_epoll(to_backend);
                }
                Rc::new(Connection { number: number as u32, to_backend, to_client, job, ending })
            };
            let connections: Vec<Rc<Connection>> = (thread * clients / threads
                ..(thread + 1) * clients / threads)
                .map(connect)
                .collect();
            let serve = |connection: &Rc<Connection>| {
                let server = self.server.clone();
                self.spawn(BACKEND, connection.number as usize, |me| {
                    session::serve(me, server, connection.clone(), options)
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
