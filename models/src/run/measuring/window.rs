//! The measured part of a run: what the counters show at its end, less what they showed at its start.

use pgcurve_sim::{BusySeconds, Computer};

use super::Measurement;
use crate::base::settings::Settings;
use crate::clients::meter::Meter;
use crate::clients::pooler::{POOLER_IDLE, POOLER_KIND};
use crate::run::bench::Bench;
use crate::run::host::Host;
use crate::run::wait_events::sessions;
use crate::run::wiring::CLIENT;

/// The sums that tell whether the devices keep up.
#[derive(Clone, Copy)]
pub struct Totals {
    pub(in crate::run) seconds: f64,
    pub(in crate::run) transactions: f64,
    pub(in crate::run) wal_bytes: f64,
    /// The work that the primary's data disks have been given.
    pub(in crate::run) disk_seconds: f64,
}

impl Totals {
    /// So far, on a computer whose log has reached this length.
    pub fn new(computer: &Computer, meter: &Meter, wal_bytes: u64) -> Totals {
        Totals {
            seconds: computer.now().as_seconds(),
            transactions: meter.count() as f64,
            wal_bytes: wal_bytes as f64,
            disk_seconds: computer.busy_seconds().data_disks_booked,
        }
    }

    pub(in crate::run) fn of(bench: &Bench) -> Totals {
        let Host { computer, server, .. } = &bench.primary;
        let own = Totals::new(computer, &bench.meter, server.database.wal.peek_end(computer));
        Totals { seconds: bench.measured().computer.now().as_seconds(), ..own }
    }

    /// What has been added since.
    pub fn since(self, start: Totals) -> Totals {
        Totals {
            seconds: self.seconds - start.seconds,
            transactions: self.transactions - start.transactions,
            wal_bytes: self.wal_bytes - start.wal_bytes,
            disk_seconds: self.disk_seconds - start.disk_seconds,
        }
    }

    pub(in crate::run) fn tps(self) -> f64 {
        self.transactions / self.seconds
    }
}

/// The counters of the computer and the meter, which are the same for any subject.
pub struct Stopwatch {
    computer: Computer,
    backend_kind: &'static str,
    start_s: f64,
    busy: BusySeconds,
    spent: Vec<(String, f64)>,
    spent_by_clients: Vec<(String, f64)>,
    resuming: Vec<(String, f64)>,
}

impl Stopwatch {
    /// `backend_kind` is what the backends' time is added up under.
    pub fn start(computer: &Computer, meter: &Meter, backend_kind: &'static str) -> Stopwatch {
        meter.restart(computer.now());
        computer.take_traffic();
        Stopwatch {
            computer: computer.clone(),
            backend_kind,
            start_s: computer.now().as_seconds(),
            busy: computer.busy_seconds(),
            spent: computer.time_spent(backend_kind),
            spent_by_clients: computer.time_spent(CLIENT),
            resuming: computer.time_resuming(backend_kind),
        }
    }

    /// Since the start.
    pub fn seconds(&self) -> f64 {
        self.computer.now().as_seconds() - self.start_s
    }

    /// `names` are those of the meter's kinds. What only the subject knows is left empty.
    pub fn stop(
        self,
        meter: &Meter,
        names: impl Iterator<Item = String>,
        settings: &Settings,
        idle: u64,
    ) -> Measurement {
        let Stopwatch { computer, backend_kind, .. } = &self;
        let (seconds, busy, mut kinds) =
            (self.seconds(), computer.busy_seconds(), meter.responses());
        let responses = kinds.pop().expect("the last is for all");
        let backend_seconds = since(computer.time_spent(backend_kind), &self.spent);
        let resuming = since(computer.time_resuming(backend_kind), &self.resuming);
        Measurement {
            seconds,
            responses,
            transactions: names.zip(kinds).collect(),
            sessions: sessions(settings, &backend_seconds, &resuming, seconds, idle),
            backend_seconds,
            client_seconds: since(computer.time_spent(CLIENT), &self.spent_by_clients),
            traffic: computer.take_traffic(),
            utilisation: named([
                ("cpus", (busy.cpus - self.busy.cpus) / seconds),
                ("data_disks", (busy.data_disks - self.busy.data_disks) / seconds),
                ("log_device", ((busy.log_device - self.busy.log_device) / seconds).min(1.0)),
            ]),
            precision: meter.precision(),
            ..Measurement::default()
        }
    }
}

pub(super) struct Window {
    stopwatch: Stopwatch,
    totals: Totals,
    counts: Vec<(&'static str, u64)>,
    spent_by_pooler: Vec<(String, f64)>,
}

fn spent_by_pooler(bench: &Bench) -> Vec<(String, f64)> {
    bench.measured().pooler.iter().flat_map(|computer| computer.time_spent(POOLER_KIND)).collect()
}

impl Window {
    pub fn open(bench: &Bench) -> Window {
        let Host { computer, server, backend_kind, .. } = bench.measured();
        server.lwlocks.take_counts();
        _ = (server.timings.take(), server.timings.take_gap());
        let stopwatch = Stopwatch::start(computer, &bench.meter, backend_kind);
        let (totals, spent_by_pooler) = (Totals::of(bench), spent_by_pooler(bench));
        Window { stopwatch, totals, counts: bench.counts(), spent_by_pooler }
    }

    pub fn so_far(&self, bench: &Bench) -> Totals {
        Totals::of(bench).since(self.totals)
    }

    /// It is for the caller to say how far the run has settled.
    pub fn close(self, bench: &Bench, settings: &Settings) -> Measurement {
        let server = &bench.measured().server;
        let names = server.database.workload.transaction_names();
        let counts = bench.counts().into_iter().zip(self.counts);
        let mut measurement = Measurement {
            locks: named(server.lwlocks.take_counts()),
            gap_seconds: server.timings.take_gap(),
            statement_seconds: server.timings.take(),
            counts: named(counts.map(|((name, count), before)| (name, count - before.1))),
            fingerprint: bench.simulation.fingerprint(),
            ..self.stopwatch.stop(&bench.meter, names, settings, bench.idle)
        };
        let of_pooler = since(spent_by_pooler(bench), &self.spent_by_pooler);
        if let Some(all) = of_pooler.iter().map(|it| it.1).reduce(|one, other| one + other) {
            let busy: f64 = of_pooler.iter().filter(|it| it.0 != POOLER_IDLE).map(|it| it.1).sum();
            measurement.utilisation.push((POOLER_KIND.to_owned(), busy / all));
        }
        measurement
    }
}

fn named<T>(values: impl IntoIterator<Item = (&'static str, T)>) -> Vec<(String, T)> {
    values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Reasons are only ever added at the end.
fn since(mut seconds: Vec<(String, f64)>, before: &[(String, f64)]) -> Vec<(String, f64)> {
    seconds.iter_mut().zip(before).for_each(|(now, before)| now.1 -= before.1);
    seconds.retain(|spent| spent.1 > 0.0);
    seconds
}
