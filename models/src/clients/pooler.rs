//! PgBouncer in transaction mode: one event loop that passes every message on.

use std::collections::VecDeque;
use std::rc::Rc;

use pgcurve_sim::{Cpu, Reason, Socket};

use crate::base::bugs::Bug;
use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, Mechanism, Remedy, Suspect};
use crate::base::settings::SettingKind::{Choice, Whole};
use crate::base::settings::{Setting, Settings, cost, settings};
use crate::features::connections::RECONNECT;
use crate::process::Observer;
use crate::workload::connection::{CLIENT_READ, Connection};

settings! {
    POOLER = Setting::new(
        "pooler",
        Choice(&["none", "pgbouncer"]),
        "none",
        "What shares `pool_size` connections, by default 20, among the clients. With `none` a pool \
         costs nothing, as one inside the application does.",
    );
    POOLER_LOCATION = Setting::new(
        "pooler_location",
        Choice(&["local", "remote"]),
        "local",
        "Whether the pooler shares the server's CPUs, or has a machine like it.",
    );
    POOLER_THREADS = Setting::new(
        "pooler_threads",
        Whole(1, 1024),
        "1",
        "Its processes. Each has its share of the clients and of the pool.",
    );
    POOLER_MESSAGE_NS = cost!(pooler_message_ns = 500.0 in 150.0..=2000.0 for AllMachines,
        "Its own work on a message, apart from the system calls, on the reference core.",
        Assumed(""));
    POOLER_QUEUE_NS = cost!(pooler_queue_ns = 1200.0 in 400.0..=4000.0 for AllMachines,
        "Taking a waiting client's socket out of the event set and putting it back, on the \
         reference core.",
        Assumed("two calls of epoll_ctl"));
    POOLER_LOGIN_US = cost!(pooler_login_us = 30.0 in 10.0..=150.0 for AllMachines,
        "Accepting, greeting and closing a client's connection, on the reference core.",
        Assumed(""));
}

static POOLED: &[Condition] = &[Condition::Is(&POOLER, "pgbouncer")];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Connections and poolers", SETTINGS)
    .needs(&[(Need::Value(&POOLER, "pgbouncer"), &[&POOLER_LOCATION, &POOLER_THREADS])])
    .suspects(&[Suspect::contention(
        "pooler",
        Remedy::new("the pooler's CPU", &[Change::Set(&POOLER, "none")])
            .given(POOLED)
            .on_events(&[CLIENT_READ]),
    )])
    .remedies(&[
        Remedy::new("run four pooler processes", &[Change::Set(&POOLER_THREADS, "4")])
            .given(&[Condition::Is(&POOLER, "pgbouncer"), Condition::IsNot(&POOLER_THREADS, "4")]),
        Remedy::new("connect through PgBouncer", &[Change::Set(&POOLER, "pgbouncer")])
            .given(&[Condition::Is(&POOLER, "none"), Condition::Is(&RECONNECT, "on")]),
    ]);

/// What the time of its processes is added up under, and its name among the utilisations.
pub const POOLER_KIND: &str = "pooler";
/// What they do between two messages.
pub(crate) const POOLER_IDLE: &str = "Pooler";
pub(crate) const DEFAULT_POOL_SIZE: u32 = 20;
/// Set in the number of a connection to the server, whose rest is its place in one thread's pool.
pub(crate) const TO_SERVER: u32 = 1 << 30;

/// For the checker: this backend has a new client.
pub(crate) struct Linked(pub usize);

pub(crate) struct PoolerThread {
    pub inbox: Socket,
    /// Those of all threads, by number.
    pub clients: Rc<[Rc<Connection>]>,
    /// Each with its backend's number.
    pub servers: Vec<(usize, Rc<Connection>)>,
    pub observer: Option<Rc<dyn Observer>>,
    pub bug: Option<Bug>,
}

impl PoolerThread {
    pub fn run(self, cpu: Cpu, settings: &Settings) -> impl Future<Output = ()> + use<> {
        let [message_ns, queue_ns] =
            [&POOLER_MESSAGE_NS, &POOLER_QUEUE_NS].map(|it| settings.number(it));
        let login_ns = f64::from(settings.on(&RECONNECT)) * settings.number(&POOLER_LOGIN_US) * 1e3;
        async move {
            let waiting = cpu.computer().reason(POOLER_IDLE);
            let mut server_of: Vec<Option<usize>> = vec![None; self.clients.len()];
            let mut client_of = vec![0; self.servers.len()];
            // The connection that was used last is used next.
            let (mut idle, mut queue) =
                (Vec::from_iter((0..self.servers.len()).rev()), VecDeque::new());
            loop {
                let number = cpu.receive(self.inbox, waiting).await;
                cpu.compute(message_ns);
                if number & TO_SERVER != 0 {
                    let server = (number & !TO_SERVER) as usize;
                    if self.pass_reply(&cpu, server, client_of[server]).await {
                        server_of[client_of[server]] = None;
                        idle.push(server);
                    }
                } else if let Some(server) = server_of[number as usize] {
                    self.pass_request(&cpu, server).await;
                } else {
                    cpu.compute_in_kernel(
                        Reason::KERNEL,
                        login_ns + if idle.is_empty() { queue_ns } else { 0.0 },
                    );
                    queue.push_back(number as usize);
                }
                while let Some((&server, &client)) = idle.last().zip(queue.front()) {
                    _ = (idle.pop(), queue.pop_front());
                    (server_of[client], client_of[server]) = (Some(server), client);
                    self.link(server, client);
                    self.pass_request(&cpu, server).await;
                }
            }
        }
    }

    fn link(&self, server: usize, client: usize) {
        let (backend, connection) = &self.servers[server];
        connection.job.set(self.clients[client].job.get());
        if let Some(observer) = &self.observer {
            observer.see(*backend, &Linked(*backend));
        }
    }

    async fn pass_request(&self, cpu: &Cpu, server: usize) {
        let connection = &self.servers[server].1;
        cpu.send(connection.requests.entry, connection.number).await;
    }

    /// Returns whether the server connection is free again.
    async fn pass_reply(&self, cpu: &Cpu, server: usize, client: usize) -> bool {
        let (ending, client) = (self.servers[server].1.ending.take(), &self.clients[client]);
        client.ending.set(ending);
        cpu.send(client.replies.entry, client.number).await;
        ending.is_some() || self.bug == Some(Bug::PoolerFreesServerEarly)
    }
}
