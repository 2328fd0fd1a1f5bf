//! A server with its background processes, its standby and its clients, ready to run.

use std::rc::Rc;

use pgcurve_sim::{Computer, Placement, Simulation, Time, Transport};

use super::experiment::Experiment;
use super::footprint::memory_on;
use super::host::{Host, network_delay, prepare};
use super::wiring::{self, Wiring};
use crate::access::options::ISOLATION;
use crate::access::state::Accessor;
use crate::base::bugs::Bug;
use crate::base::settings::Settings;
use crate::clients::meter::Meter;
use crate::clients::terminals::THINK_TIME;
use crate::clients::terminals::Terminals;
use crate::features::notify::{IDLE_LISTEN, LISTENERS};
use crate::features::replication::{
    Ends, HOT_STANDBY, RECEIVER, Replication, SENDER, STANDBY_DELAY_MS, STANDBY_LOCATION,
    WAL_LEVEL, has_standby,
};
use crate::process::Observer;
use crate::process::roster::{BACKEND, Roster};
use crate::process::shmem::Setup;
use crate::server::{self, Server};
use crate::storage::buffers::writer::BackgroundWriter;
use crate::wal::UNLOGGED_TABLES;
use crate::wal::stream::Stream;
use crate::workload::groups::Group;
use crate::workload::past::{Backlog, Past};
use crate::workload::scale::SCALE;
use crate::workload::{Step, Workload, WorkloadError};

/// One for the primary, and one for a standby.
type ObserversOf<'a> = &'a dyn Fn(&Computer, &Rc<Server>) -> [Rc<dyn Observer>; 2];

/// What makes a run a checked one.
pub(crate) struct Checking<'a> {
    pub bug: Option<Bug>,
    /// For each group of clients.
    pub transactions: u64,
    pub observers_of: ObserversOf<'a>,
}

pub(crate) struct Bench {
    pub simulation: Simulation,
    pub primary: Host,
    pub standby: Option<(Host, Rc<Replication>)>,
    pub meter: Rc<Meter>,
    /// By group. The measured clients come first.
    pub terminals: Vec<Rc<Terminals>>,
    /// Connections to the measured server that are no processes here.
    pub idle: u64,
    /// The last phase ran out of steps before it had its transactions.
    pub is_cut_short: bool,
    measures_standby: bool,
}

impl Workload {
    /// Checks that a server with these settings can run it.
    pub fn check_under(&self, settings: &Settings) -> Result<(), WorkloadError> {
        let workload = self.under(settings)?;
        if settings.on(&THINK_TIME) && workload.rate.is_none() {
            workload.terminals_at(settings.whole(&SCALE))?;
        }
        let (has_standby, reads_there) = (
            has_standby(settings, &workload),
            workload.transactions.iter().any(|it| it.on_standby),
        );
        let is_unlogged =
            |step: &Step| step.rows().is_some_and(|rows| !workload.tables[rows.table_index].logged);
        let reads_unlogged_there = reads_there && settings.on(&UNLOGGED_TABLES)
            || workload.transactions.iter().any(|it| it.on_standby && it.has_step(is_unlogged));
        let faults = [
            (has_standby && !settings.on(&HOT_STANDBY), "a standby needs release 9.0 or later"),
            (
                has_standby && settings.is(&WAL_LEVEL, "minimal"),
                "a standby needs a `wal_level` above minimal",
            ),
            (reads_unlogged_there, "a standby cannot read unlogged tables"),
            (
                reads_there && settings.is(&ISOLATION, "serializable"),
                "a standby cannot read under serializable",
            ),
        ];
        faults
            .into_iter()
            .find(|fault| fault.0)
            .map_or(Ok(()), |fault| Err(WorkloadError::Impossible(fault.1)))
    }
}

impl Bench {
    pub fn start(
        experiment: &Experiment,
        past: &Past,
        checking: Option<Checking>,
    ) -> Result<Bench, WorkloadError> {
        let Experiment { machine, settings, idle_clients, seed, .. } = *experiment;
        experiment.workload.check_under(settings)?;
        let workload = &experiment.workload.under(settings)?;
        let groups = workload.groups(experiment.clients);
        let backends_on = |standby: bool| -> usize {
            let there = groups.iter().filter(|group| group.on_standby == standby);
            there.map(|group| wiring::backends_of(group, workload, settings)).sum()
        };
        let measures_standby = groups[0].on_standby;
        let idle_listen = settings.on(&IDLE_LISTEN) && !measures_standby;
        let idle = if idle_listen { 0 } else { u64::from(idle_clients) };
        let listeners = [settings.whole(&LISTENERS), u64::from(idle_clients) - idle]
            .map(|count| if checking.is_some() { count.min(2) } else { count } as usize);
        let simulation = Simulation::new(machine, seed);
        let computer = simulation.computer().clone();
        prepare(&computer, settings);
        let setup = Setup {
            computer: &computer,
            machine,
            settings,
            roster: &Roster::new(
                backends_on(false) + listeners[0] + listeners[1],
                &server::mechanisms(),
            ),
            idle: if measures_standby { 0 } else { idle },
            memory: memory_on(false, experiment, workload),
            long_transaction: past
                .long_transaction(settings, workload)
                .filter(|_| checking.is_none()),
            past,
            is_standby: false,
            shrunk: checking.is_some(),
        };
        let bug = checking.as_ref().and_then(|checking| checking.bug);
        let is_measured =
            workload.transactions.iter().map(|it| it.clients.is_none() || checking.is_some());
        let mut bench = Bench {
            simulation,
            primary: Host::new(&computer, Server::new(&setup, workload.clone(), bug), BACKEND),
            standby: None,
            meter: Rc::new(Meter::new(is_measured.collect())),
            terminals: Vec::new(),
            idle,
            is_cut_short: false,
            measures_standby,
        };
        let observers =
            checking.as_ref().map(|it| (it.observers_of)(&computer, &bench.primary.server));
        observers.iter().for_each(|[own, _]| bench.primary.watch(own.clone()));
        if has_standby(settings, workload) {
            // The startup process takes the number after the backends'.
            let roster = &Roster::new(backends_on(true) + 1, &server::mechanisms());
            let idle = if measures_standby { idle } else { 0 };
            let memory = memory_on(true, experiment, workload);
            let own = Setup { roster, idle, memory, is_standby: true, ..setup };
            bench.add_standby(&setup, own, observers.map(|[_, standbys]| standbys));
        }
        let jobs = checking.map_or(u64::MAX, |checking| checking.transactions);
        for group in &groups {
            bench.add_clients(&setup, group, jobs)?;
        }
        let mut wiring = Wiring::new(&mut bench.simulation, &mut bench.primary, &setup);
        wiring.add_listeners(listeners[0], true);
        wiring.add_listeners(listeners[1], false);
        for (worker, life) in bench.primary.server.workers() {
            bench.primary.spawn(
                &mut bench.simulation,
                worker.name,
                setup.roster.number_of(worker),
                |me, _| life(me),
            );
        }
        let database = &bench.primary.server.database;
        if let Some(writer) =
            BackgroundWriter::new(settings, &database.buffers).filter(|_| database.aging.writes)
        {
            bench.simulation.spawn("bgwriter", Placement::Spread, |cpu| writer.run(cpu));
        }
        Ok(bench)
    }

    /// The server of the measured clients.
    pub fn measured(&self) -> &Host {
        self.standby
            .as_ref()
            .filter(|_| self.measures_standby)
            .map_or(&self.primary, |standby| &standby.0)
    }

    fn add_clients(
        &mut self,
        setup: &Setup,
        group: &Group,
        jobs: u64,
    ) -> Result<(), WorkloadError> {
        let host = match &mut self.standby {
            Some((standby, _)) if group.on_standby => standby,
            _ => &mut self.primary,
        };
        let late = if group.is_measured() { setup.past.backlog } else { Backlog::default() };
        let workload = &host.server.database.workload;
        let terminals =
            Rc::new(Terminals::new(&host.computer, setup.settings, workload, group, late, jobs)?);
        Wiring::new(&mut self.simulation, host, setup).add_group(group, &terminals, &self.meter);
        self.terminals.push(terminals);
        Ok(())
    }

    fn add_standby(&mut self, primary: &Setup, own: Setup, observer: Option<Rc<dyn Observer>>) {
        let (simulation, settings) = (&mut self.simulation, primary.settings);
        let is_local = settings.choose(&STANDBY_LOCATION, [false, true]);
        let computer = if is_local {
            primary.computer.clone()
        } else {
            simulation.add_computer(primary.machine)
        };
        prepare(&computer, settings);
        let (setup, roster) = (Setup { computer: &computer, ..own }, own.roster);
        let Server { database, procs, .. } = &*self.primary.server;
        let mut host = Host::new(
            &computer,
            Server::new(&setup, database.workload.clone(), procs.bug),
            "standby backend",
        );
        observer.into_iter().for_each(|observer| host.watch(observer));

        let delay = settings
            .unless_zero(&STANDBY_DELAY_MS)
            .map_or(network_delay(primary.machine), Time::ms);
        let [to_sender, to_receiver] =
            [(&computer, primary.computer), (primary.computer, &computer)].map(|(from, to)| {
                wiring::route(simulation, from, to, to.socket(Transport::Loopback), delay)
            });
        database.wal.stream.get_or_init(|| Stream::new(primary, to_sender.inbox));
        let sender = Ends { inbox: to_sender.inbox, to_peer: to_receiver.entry };
        let receiver = Ends { inbox: to_receiver.inbox, to_peer: to_sender.entry };
        let replication = Rc::new(Replication::new(&setup, database.wal.clone(), sender, receiver));

        let [sending, receiving, replaying] = [(); 3].map(|()| replication.clone());
        self.primary.spawn(
            simulation,
            SENDER.name,
            primary.roster.number_of(&SENDER),
            |me, server| async move { sending.send_forever(&me, server.sync_rep.as_ref()).await },
        );
        host.spawn(simulation, RECEIVER.name, roster.number_of(&RECEIVER), |me, _| async move {
            receiving.receive_forever(&me).await
        });
        host.spawn(simulation, "startup", roster.backends() - 1, |me, server| async move {
            let known = server.known_xids.as_ref().expect("a standby lists the primary's xids");
            replaying.replay_forever(Accessor::new(&me, &server.database), known).await
        });
        self.standby = Some((host, replication));
    }
}
