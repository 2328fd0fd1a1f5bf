//! pgbench: threads that each keep some connections busy.

use std::rc::Rc;

use pgcurve_sim::Cpu;

use crate::connection::Connection;
use crate::meter::Meter;
use crate::settings::SettingKind::{Choice, Number, Whole};
use crate::settings::{Setting, settings};
use crate::terminals::Terminals;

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
    pub terminals: Rc<Terminals>,
    pub meter: Rc<Meter>,
    /// Connections with neighbouring numbers.
    pub connections: Vec<Rc<Connection>>,
    pub work_ns: f64,
}

impl ClientThread {
    pub async fn run(self) {
        let (cpu, waiting) = (&self.cpu, self.cpu.computer().reason("Server"));
        let (inbox, first) = (self.connections[0].to_client, self.connections[0].number);
        for connection in &self.connections {
            if self.terminals.assign_to(connection) {
                cpu.send(connection.to_backend, 0).await;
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
            cpu.send(connection.to_backend, 0).await;
        }
    }
}
