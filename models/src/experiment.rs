//! One benchmark run: start the server and its clients, warm up, measure.

use pgcurve_sim::{Machine, Simulation, Stuck, Time, Timeline, TopologyError, Traffic};

use crate::bench::{BACKEND, Bench};
use crate::lwlock::LockCounts;
use crate::meter::{DAYS_MAX, Meter, Responses, is_too_late};
use crate::settings::SettingKind::{Number, Whole};
use crate::settings::{Setting, Settings, settings};
use crate::workload::{Workload, WorkloadError};

settings! {
    TRANSACTIONS = Setting::new(
        "transactions",
        Whole(0, 1_000_000_000_000),
        "0",
        "Transactions measured in a run. 0 is 2,000 and 150 more for each client.",
    );
    SECONDS = Setting::new(
        "seconds",
        Number(0.0, 86_400.0),
        "0",
        "Simulated seconds measured in a run, in place of `transactions`.",
    );
    RUN_LENGTH = Setting::new(
        "run_length",
        Number(0.001, 1e4),
        "1",
        "Scales the measured part of a run, however its length is given.",
    );
    WARM_UP = Setting::new(
        "warm_up",
        Number(0.01, 10.0),
        "0.3",
        "The unmeasured start of a run, as a share of the measured part.",
    );
}

/// Steps without a finished transaction after which a run is stuck, and more for each client.
const PATIENCE: u64 = 200_000_000;
const PATIENCE_PER_CLIENT: u64 = 100_000;

const TIMELINE_TRANSACTIONS_MIN: u64 = 100;

/// A run to simulate.
#[derive(Clone, Copy, Debug)]
pub struct Experiment<'a> {
    /// The server's hardware.
    pub machine: &'a Machine,
    /// The release, its configuration and the benchmark's options.
    pub settings: &'a Settings,
    /// What the clients do.
    pub workload: &'a Workload,
    /// Connections that run transactions: at least one.
    pub clients: u32,
    /// Connections that do nothing.
    pub idle_clients: u32,
    /// The same seed gives the same run.
    pub seed: u64,
}

/// What a run measured after its warm-up.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// Simulated time.
    pub seconds: f64,
    /// All transactions together.
    pub responses: Responses,
    /// Each kind of transaction, by name.
    pub transactions: Vec<(String, Responses)>,
    /// The LWLocks that were used, by name.
    pub locks: Vec<(&'static str, LockCounts)>,
    /// Seconds of all backends together, by what they were doing.
    pub backend_seconds: Vec<(String, f64)>,
    /// The cache lines that moved between cores.
    pub traffic: Traffic,
    /// The share of the time that the CPUs, the data disks and the log device were busy.
    pub utilisation: Vec<(&'static str, f64)>,
    /// A hash of every step of the run.
    pub fingerprint: u64,
}

impl Measurement {
    /// Transactions a second.
    pub fn tps(&self) -> f64 {
        self.responses.count as f64 / self.seconds
    }
}

/// Why a run gave no measurement.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The workload is not valid.
    #[error(transparent)]
    Workload(#[from] WorkloadError),
    /// The machine lacks the sockets or cores that the settings ask for.
    #[error(transparent)]
    Machine(#[from] TopologyError),
    /// The simulated server hung.
    #[error(transparent)]
    Stuck(#[from] Stuck),
    /// The measured part was too short to give a rate.
    #[error("too few transactions finished to give a rate; raise `seconds` or `transactions`")]
    TooShort,
    /// The run came near the end of the simulated clock.
    #[error(
        "the run would last over {DAYS_MAX} simulated days; lower `transactions` or set `seconds`"
    )]
    TooLong,
}

impl Experiment<'_> {
    /// Simulates it.
    pub fn run(&self) -> Result<Measurement, RunError> {
        let Bench { mut simulation, server, meter, .. } = self.warmed_up()?;
        let computer = simulation.computer().clone();
        computer.take_traffic();
        server.lwlocks.tranches.take_counts();
        let (start, spent_before) = (computer.now(), computer.time_spent(BACKEND));
        let busy_before = computer.busy_seconds();
        self.run_phase(&mut simulation, &meter, 1.0)?;

        let mut kinds = meter.responses();
        let responses = kinds.pop().filter(|all| all.count > 0 && computer.now() > start);
        let mut backend_seconds = computer.time_spent(BACKEND);
        backend_seconds
            .iter_mut()
            .zip(spent_before)
            .for_each(|(spent, before)| spent.1 -= before.1);
        backend_seconds.retain(|spent| spent.1 > 0.0);
        let (seconds, busy) = ((computer.now() - start).as_seconds(), computer.busy_seconds());
        Ok(Measurement {
            seconds,
            utilisation: vec![
                ("cpus", (busy.cpus - busy_before.cpus) / seconds),
                ("data_disks", (busy.data_disks - busy_before.data_disks) / seconds),
                ("log_device", (busy.log_device - busy_before.log_device) / seconds),
            ],
            responses: responses.ok_or(RunError::TooShort)?,
            transactions: server
                .workload
                .transactions
                .iter()
                .map(|t| t.name.clone())
                .zip(kinds)
                .collect(),
            locks: server.lwlocks.tranches.take_counts(),
            backend_seconds,
            traffic: computer.take_traffic(),
            fingerprint: simulation.fingerprint(),
        })
    }

    /// Records the first few transactions of each client after the warm-up.
    pub fn timeline(&self) -> Result<Timeline, RunError> {
        let Bench { mut simulation, server, meter, .. } = self.warmed_up()?;
        simulation.computer().start_timeline();
        server.is_watched.set(true);
        meter.restart(TIMELINE_TRANSACTIONS_MIN.max(2 * u64::from(self.clients)));
        simulation.run()?;
        Ok(simulation.computer().take_timeline())
    }

    fn warmed_up(&self) -> Result<Bench, RunError> {
        let machine = &self.settings.confine(self.machine)?;
        let mut bench = Bench::start(&Experiment { machine, ..*self }, None)?;
        bench.simulation.set_patience(PATIENCE + PATIENCE_PER_CLIENT * u64::from(self.clients));
        self.run_phase(&mut bench.simulation, &bench.meter, self.settings.number(&WARM_UP))?;
        Ok(bench)
    }

    /// Runs for a share of the measured length, which does not depend on the variant.
    fn run_phase(
        &self,
        simulation: &mut Simulation,
        meter: &Meter,
        share: f64,
    ) -> Result<(), RunError> {
        let (seconds, share) =
            (self.settings.number(&SECONDS), share * self.settings.number(&RUN_LENGTH));
        let transactions = match self.settings.whole(&TRANSACTIONS) {
            0 => 2000 + 150 * u64::from(self.clients),
            given => given,
        };
        if seconds > 0.0 {
            meter.restart(0);
            let computer = simulation.computer();
            computer.halt_at(computer.now() + Time::seconds(seconds * share));
        } else {
            meter.restart((transactions as f64 * share).ceil() as u64);
        }
        simulation.run()?;
        if is_too_late(simulation.computer()) { Err(RunError::TooLong) } else { Ok(()) }
    }
}
