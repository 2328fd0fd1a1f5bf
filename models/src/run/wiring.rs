//! Connects clients to their backends: directly, through the postmaster, or through a pooler.

use std::rc::Rc;

use pgcurve_sim::{Computer, Placement, Simulation, Socket, TaskId, Time, Transport};

use super::host::{Host, network_delay, prepare};
use crate::backend::options::Options;
use crate::backend::session::{self, Duty};
use crate::base::settings::Settings;
use crate::clients::client::{
    CLIENT_CPUS, CLIENT_LOCATION, CLIENT_TRANSPORT, CLIENT_US, ClientThread, EPOLL, THREADS,
};
use crate::clients::meter::Meter;
use crate::clients::pooler::{
    DEFAULT_POOL_SIZE, POOLER, POOLER_KIND, POOLER_LOCATION, POOLER_THREADS, PoolerThread,
    TO_SERVER,
};
use crate::clients::terminals::Terminals;
use crate::features::connections::RECONNECT;
use crate::process::placement::place_backend;
use crate::process::shmem::Setup;
use crate::workload::Workload;
use crate::workload::connection::{Connection, Route};
use crate::workload::groups::Group;

/// What the time of the client threads is added up under.
pub const CLIENT: &str = "client";

fn is_pooled(group: &Group, settings: &Settings) -> bool {
    group.is_measured() && settings.choose(&POOLER, [false, true])
}

/// Whether each of its transactions comes to a new backend.
pub(super) fn reconnects(group: &Group, settings: &Settings) -> bool {
    settings.on(&RECONNECT) && group.is_measured() && !is_pooled(group, settings)
}

/// Only the measured clients share a pool.
pub(super) fn backends_of(group: &Group, workload: &Workload, settings: &Settings) -> usize {
    let default = is_pooled(group, settings).then_some(DEFAULT_POOL_SIZE);
    let pool = workload.pool_size.or(default).filter(|_| group.is_measured());
    pool.unwrap_or(u32::MAX).min(group.clients) as usize
}

/// The connections that the measured clients share, if they share any.
pub fn pool_size_of(workload: &Workload, settings: &Settings) -> Option<u32> {
    let workload = workload.under(settings).ok()?;
    let backends = backends_of(&workload.groups(u32::MAX)[0], &workload, settings) as u32;
    (backends < u32::MAX).then_some(backends)
}

/// The way from one computer to an inbox on the same or another.
pub(super) fn route(
    simulation: &mut Simulation,
    from: &Computer,
    to: &Computer,
    inbox: Socket,
    delay: Time,
) -> Route {
    Route {
        entry: if from.is(to) { inbox } else { simulation.link(from, to, inbox, delay) },
        inbox,
    }
}

fn on_one_computer(inbox: Socket) -> Route {
    Route { entry: inbox, inbox }
}

pub(super) struct Wiring<'a> {
    simulation: &'a mut Simulation,
    host: &'a mut Host,
    setup: &'a Setup<'a>,
    options: Options,
    /// Between processes on the server's computer, and from the clients to it.
    local: Transport,
    of_clients: Transport,
}

impl<'a> Wiring<'a> {
    pub fn new(
        simulation: &'a mut Simulation,
        host: &'a mut Host,
        setup: &'a Setup<'a>,
    ) -> Wiring<'a> {
        let settings = setup.settings;
        let local = settings.choose(&CLIENT_TRANSPORT, [Transport::Unix, Transport::Loopback]);
        let of_clients = settings.choose(&CLIENT_LOCATION, [local, Transport::Network]);
        Wiring { simulation, host, setup, options: Options::new(settings), local, of_clients }
    }

    fn backend_inbox(&self, transport: Transport) -> Socket {
        let inbox = self.host.computer.socket(transport);
        if self.setup.settings.on(&EPOLL) {
            self.host.computer.watch_with_epoll(inbox);
        }
        inbox
    }

    fn serve(&mut self, number: usize, connection: &Rc<Connection>, duty: Duty) -> TaskId {
        let (options, kind, connection) =
            (self.options, self.host.backend_kind, connection.clone());
        let settings = self.setup.settings;
        self.host.spawn(self.simulation, kind, number, |me, server| {
            place_backend(&me, settings);
            session::serve(me, server, connection, options, duty)
        })
    }

    pub fn add_listeners(&mut self, count: usize, is_on_channel: bool) {
        let first = self.host.reserve_backends(count);
        for number in first..first + count {
            let unused = on_one_computer(self.backend_inbox(Transport::Unix));
            self.serve(
                number,
                &Connection::new(0, unused, unused),
                Duty::Listening { is_on_channel },
            );
        }
    }

    /// Deals the connections out to client threads as pgbench does.
    pub fn add_group(&mut self, group: &Group, terminals: &Rc<Terminals>, meter: &Rc<Meter>) {
        let (computer, settings) = (self.host.computer.clone(), self.setup.settings);
        let backends = backends_of(group, &self.host.server.database.workload, settings);
        let (first, is_pooled) = (self.host.reserve_backends(backends), is_pooled(group, settings));
        let clients = if is_pooled { group.clients as usize } else { backends };
        let given = settings.unless_zero(&THREADS).filter(|_| group.is_measured());
        let threads = given.map_or(clients, |given| clients.min(given as usize));
        computer.limit_remote_cpus(settings.whole(&CLIENT_CPUS) as usize);
        let inboxes: Vec<Socket> = (0..threads).map(|_| computer.socket(self.of_clients)).collect();
        let of_thread =
            |thread: usize| thread * clients / threads..(thread + 1) * clients / threads;
        let replies = (0..threads).flat_map(|thread| of_thread(thread).map(move |_| thread));
        let replies: Vec<Socket> = replies.map(|thread| inboxes[thread]).collect();
        let connections: Rc<[Rc<Connection>]> = match is_pooled {
            true => self.add_pooler(&replies, first, backends),
            false => (0..).zip(replies).map(|(number, inbox)| self.direct(number, inbox)).collect(),
        };
        let reconnects = reconnects(group, settings);
        let postmaster = reconnects.then(|| self.add_postmaster(&connections));
        let duty = if reconnects { Duty::OneTransactionEach } else { Duty::Queries };
        let work_ns = settings.number(&CLIENT_US) * 1e3;
        for thread in computer.starting_order(threads) {
            let own = of_thread(thread).filter(|_| !is_pooled);
            let backends: Vec<TaskId> =
                own.map(|it| self.serve(first + it, &connections[it], duty)).collect();
            let placement = match backends.first() {
                _ if self.of_clients == Transport::Network => Placement::Remote,
                Some(&backend) => Placement::Beside(backend),
                None => Placement::Spread,
            };
            let (terminals, meter, connections) =
                (terminals.clone(), meter.clone(), connections[of_thread(thread)].to_vec());
            self.simulation.spawn_on(&computer, CLIENT, placement, |cpu| {
                ClientThread { cpu, terminals, meter, connections, work_ns, postmaster }.run()
            });
        }
        self.simulation.spawn_on(&computer, "terminals", Placement::Remote, |cpu| {
            terminals.clone().dispatch(cpu)
        });
    }

    fn direct(&self, number: u32, replies: Socket) -> Rc<Connection> {
        Connection::new(
            number,
            on_one_computer(self.backend_inbox(self.of_clients)),
            on_one_computer(replies),
        )
    }

    fn add_postmaster(&mut self, connections: &[Rc<Connection>]) -> Socket {
        let (server, inbox) =
            (self.host.server.clone(), self.host.computer.socket(self.of_clients));
        let backends = connections.iter().map(|connection| connection.requests.inbox).collect();
        self.simulation.spawn_on(
            &self.host.computer,
            "postmaster",
            Placement::Spread,
            |cpu| async move { server.connections.accept_forever(cpu, inbox, backends).await },
        );
        inbox
    }

    /// Starts it and its backends. `replies` has each client's inbox. Returns the clients' connections.
    fn add_pooler(
        &mut self,
        replies: &[Socket],
        first: usize,
        backends: usize,
    ) -> Rc<[Rc<Connection>]> {
        let Setup { settings, machine, .. } = *self.setup;
        let (here, delay) = (self.host.computer.clone(), network_delay(machine));
        let is_remote = settings.choose(&POOLER_LOCATION, [false, true]);
        let there = if is_remote { self.simulation.add_computer(machine) } else { here.clone() };
        prepare(&there, settings);
        let (from_clients, to_server) = if is_remote {
            (Transport::Network, Transport::Network)
        } else {
            (self.of_clients, self.local)
        };
        let threads = backends.min(settings.whole(&POOLER_THREADS) as usize);
        let inboxes: Vec<Socket> = (0..threads).map(|_| there.socket(to_server)).collect();
        let connect = |(number, &inbox): (usize, &Socket)| {
            let own = there.socket_into(inboxes[number % threads], from_clients);
            let requests = route(self.simulation, &here, &there, own, delay);
            Connection::new(
                number as u32,
                requests,
                route(self.simulation, &there, &here, inbox, delay),
            )
        };
        let clients: Rc<[Rc<Connection>]> = replies.iter().enumerate().map(connect).collect();
        for (thread, &inbox) in inboxes.iter().enumerate() {
            let mut servers = Vec::new();
            for (place, number) in (0..).zip((first + thread..first + backends).step_by(threads)) {
                let requests = self.backend_inbox(to_server);
                let requests = route(self.simulation, &there, &here, requests, delay);
                let replies = route(self.simulation, &here, &there, inbox, delay);
                servers.push((number, Connection::new(TO_SERVER | place, requests, replies)));
                self.serve(number, &servers[place as usize].1, Duty::Queries);
            }
            let (observer, bug) = (self.host.observer.clone(), self.host.server.procs.bug);
            let thread = PoolerThread { inbox, clients: clients.clone(), servers, observer, bug };
            self.simulation
                .spawn_on(&there, POOLER_KIND, Placement::Spread, |cpu| thread.run(cpu, settings));
        }
        self.host.pooler = Some(there);
        clients
    }
}
