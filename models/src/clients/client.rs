//! pgbench: threads that each keep some connections busy.

use std::rc::Rc;

use pgcurve_sim::{Cpu, Socket};

use super::meter::Meter;
use super::terminals::Terminals;
use crate::base::mechanism::{Change, Condition, Mechanism, Need, Remedy, Suspect};
use crate::base::settings::SettingKind::{Choice, Whole};
use crate::base::settings::{Setting, settings};
use crate::workload::connection::{CLIENT_READ, Connection};

settings! {
    THREADS = Setting::new("threads", Whole(0, 100_000), "0", "pgbench's `-j`. 0 is one thread for each client.");
    CLIENT_LOCATION = Setting::new(
        "client_location",
        Choice(&["local", "remote"]),
        "local",
        "Whether the clients share the server's CPUs or come over the network.",
    );
    CLIENT_TRANSPORT = Setting::new(
        "client_transport",
        Choice(&["unix", "tcp"]),
        "unix",
        "How local clients connect. Remote ones use TCP.",
    );
    CLIENT_CPUS = Setting::new(
        "client_cpus",
        Whole(0, 100_000),
        "0",
        "The CPUs of the machine that remote clients run on. 0 is one for each thread.",
    );
    EPOLL = Setting::switch("epoll", "A backend waits for its client with epoll.");
    CLIENT_US = Setting::counted(
        "client_us",
        "The client's own work for one round trip, on the reference core.",
    );
}

static SHARED_THREADS: &[Condition] = &[Condition::IsNot(&THREADS, "0")];
static THREAD_EACH: &[Change] = &[Change::Set(&THREADS, "0")];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Clients and statements", SETTINGS)
    .needs(&[(Need::Value(&CLIENT_LOCATION, "remote"), &[&CLIENT_CPUS])])
    .history(&[("2016-03-21", &EPOLL, "on")]) // The day is from memory.
    .suspects(&[
        Suspect::contention(
            "client-threads",
            Remedy::new("too few client threads", THREAD_EACH)
                .given(SHARED_THREADS)
                .on_events(&[CLIENT_READ]),
        ),
        Suspect::contention(
            "client-cpus",
            Remedy::new("the CPUs of the clients' machine", &[Change::Set(&CLIENT_CPUS, "0")])
                .given(&[
                    Condition::IsNot(&CLIENT_CPUS, "0"),
                    Condition::Is(&CLIENT_LOCATION, "remote"),
                ])
                .on_events(&[CLIENT_READ]),
        ),
        Suspect::overhead(
            "network",
            Remedy::new("the network", &[Change::Cost("network_us", |_| 0.0)])
                .given(&[Condition::Is(&CLIENT_LOCATION, "remote")])
                .on_events(&[CLIENT_READ]),
        ),
    ])
    .remedies(&[Remedy::new("give each client a thread", THREAD_EACH).given(SHARED_THREADS)]);

pub(crate) struct ClientThread {
    pub cpu: Cpu,
    pub terminals: Rc<Terminals>,
    pub meter: Rc<Meter>,
    /// Connections with neighbouring numbers.
    pub connections: Vec<Rc<Connection>>,
    pub work_ns: f64,
    /// Where each transaction's first message goes, if it comes on a new connection.
    pub postmaster: Option<Socket>,
}

impl ClientThread {
    pub async fn run(self) {
        let (cpu, waiting) = (&self.cpu, self.cpu.computer().reason("Server"));
        let (inbox, first) = (self.connections[0].replies.inbox, self.connections[0].number);
        for connection in &self.connections {
            if self.terminals.assign_to(connection) {
                self.send(connection).await;
            }
        }
        loop {
            let connection =
                &self.connections[(cpu.receive(inbox, waiting).await - first) as usize];
            if let Some(ending) = connection.ending.take() {
                let job = connection.job.get();
                self.meter.record(cpu.computer(), job, ending);
                self.terminals.prepare_next(job.terminal, Some(job.transaction));
                if !self.terminals.assign_to(connection) {
                    continue;
                }
            }
            cpu.compute(self.work_ns);
            self.send(connection).await;
        }
    }

    fn send(&self, connection: &Connection) -> impl Future<Output = ()> {
        let postmaster = self.postmaster.filter(|_| connection.is_fresh.take());
        self.cpu.send(postmaster.unwrap_or(connection.requests.entry), connection.number)
    }
}
