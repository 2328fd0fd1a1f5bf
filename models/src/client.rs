//! pgbench: threads that each keep some connections busy.

use std::rc::Rc;

use pgcurve_sim::{Cpu, Stream};

use crate::connection::{Connection, Draws, Job};
use crate::meter::Meter;
use crate::server::Server;
use crate::settings::SettingKind::{Choice, Number, Whole};
use crate::settings::{Setting, settings};

settings! {
    THREADS = Setting::new("threads", Whole(0, 100_000), "0", "pgbench's `-j`. 0 is one thread for each client.");
    CLIENT_LOCATION = Setting::new(
        "client_location",
        Choice(&["local", "remote"]),
        "local",
        "Whether the clients share the server's CPUs or come over the network.",
    );
    CLIENT_US = Setting::new(
        "client_us",
        Number(0.0, 1e6),
        "1.5",
        "The client's own work for one round trip, on the reference core. Measured on release 15.",
    );
}

pub(crate) struct ClientThread {
    pub cpu: Cpu,
    pub server: Rc<Server>,
    pub meter: Rc<Meter>,
    /// Neighbouring connections, each with the random stream of its terminal.
    pub connections: Vec<(Rc<Connection>, Stream)>,
    pub work_ns: f64,
}

impl ClientThread {
    pub async fn run(mut self) {
        let waiting = self.cpu.computer().reason("Server");
        let (inbox, first) = (self.connections[0].0.to_client, self.connections[0].0.number);
        for index in 0..self.connections.len() {
            self.start_job(index);
            self.cpu.send(self.connections[index].0.to_backend, 0).await;
        }
        loop {
            let index = (self.cpu.receive(inbox, waiting).await - first) as usize;
            let connection = &self.connections[index].0;
            if connection.finished.take() {
                self.meter.record(self.cpu.computer(), connection.job.get());
                self.start_job(index);
            }
            self.cpu.compute(self.work_ns);
            self.cpu.send(self.connections[index].0.to_backend, 0).await;
        }
    }

    fn start_job(&mut self, index: usize) {
        let (connection, random) = &mut self.connections[index];
        let transactions = &self.server.workload.transactions;
        let mut left = random.uniform() * transactions.iter().map(|t| t.weight).sum::<f64>();
        let transaction = transactions.iter().position(|transaction| {
            left -= transaction.weight;
            left < 0.0
        });
        connection.job.set(Job {
            transaction: transaction.unwrap_or(0),
            draws: Draws::new(random.bits()),
            requested_at: self.cpu.computer().now(),
        });
    }
}
