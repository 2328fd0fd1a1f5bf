//! One benchmark run: start the server and its clients, warm up, measure.

use pgcurve_sim::{Stuck, Time, Timeline, TopologyError, Traffic};

use super::bench::Bench;
use super::experiment::Experiment;
use crate::base::mechanism::Mechanism;
use crate::base::settings::SettingKind::{Number, Whole};
use crate::base::settings::{Setting, settings};
use crate::clients::meter::{DAYS_MAX, Responses, is_too_late};
use crate::process::roster::BACKEND;
use crate::sync::lwlock::LockCounts;
use crate::workload::WorkloadError;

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
    PRECISION = Setting::new(
        "precision",
        Number(0.0, 0.9),
        "0",
        "A run doubles its length until it knows its throughput to this share, with 95% \
         confidence. 0 is 0.05.",
    );
    STRETCH_MAX = Setting::new(
        "stretch_max",
        Whole(0, 1024),
        "0",
        "The most that a run may grow to, in planned lengths. 0 is 8, or 1 if `transactions` or \
         `seconds` is given and `precision` is not.",
    );
    STEP_BY_STEP = Setting::switch(
        "step_by_step",
        "The simulator takes no shortcuts: every access is made by itself, in the order of its \
         time. It is slower, and should change no result beyond its noise.",
    );
    WARM_UP = Setting::new(
        "warm_up",
        Number(0.01, 10.0),
        "0.3",
        "The unmeasured start of a run, as a share of the measured part.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Run", SETTINGS);

/// Steps without a finished transaction after which a run is stuck, and more for each client.
const PATIENCE: u64 = 200_000_000;
const PATIENCE_PER_CLIENT: u64 = 100_000;

const DEFAULT_PRECISION: f64 = 0.05;
const DEFAULT_STRETCH_MAX: u64 = 8;
const TIMELINE_TRANSACTIONS_MIN: u64 = 100;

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
    /// How far the throughput of a far longer run may lie from this one's, with 95% confidence.
    pub precision: f64,
    /// Whether that is within the `precision` setting.
    pub has_settled: bool,
    /// Each length that it reached, in planned lengths, with the throughput up to there.
    pub stages: Vec<(u64, f64)>,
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
        let mut bench = self.start()?;
        match self.measure(&mut bench) {
            Err(RunError::Stuck(stuck)) => {
                // Following the locks' holders is slow, so only a replay does it.
                bench = self.start()?;
                bench.server.procs.is_watched.set(true);
                _ = self.measure(&mut bench);
                Err(Stuck { processes: bench.who_waits_for_whom(), ..stuck }.into())
            }
            outcome => outcome,
        }
    }

    fn measure(&self, bench: &mut Bench) -> Result<Measurement, RunError> {
        self.run_phase(bench, self.settings.number(&WARM_UP))?;
        let (server, meter) = (bench.server.clone(), bench.meter.clone());
        let computer = bench.simulation.computer().clone();
        meter.restart(computer.now());
        computer.take_traffic();
        server.lwlocks.take_counts();
        let (start, spent_before) = (computer.now(), computer.time_spent(BACKEND));
        let busy_before = computer.busy_seconds();
        let (stages, has_settled) = self.run_until_settled(bench)?;

        let mut kinds = meter.responses();
        let responses = kinds.pop().expect("the last is for all");
        let mut backend_seconds = computer.time_spent(BACKEND);
        backend_seconds
            .iter_mut()
            .zip(spent_before)
            .for_each(|(spent, before)| spent.1 -= before.1);
        backend_seconds.retain(|spent| spent.1 > 0.0);
        let (seconds, busy) = ((computer.now() - start).as_seconds(), computer.busy_seconds());
        let measurement = Measurement {
            seconds,
            utilisation: vec![
                ("cpus", (busy.cpus - busy_before.cpus) / seconds),
                ("data_disks", (busy.data_disks - busy_before.data_disks) / seconds),
                ("log_device", (busy.log_device - busy_before.log_device) / seconds),
            ],
            responses,
            transactions: server
                .database
                .workload
                .transactions
                .iter()
                .map(|t| t.name.clone())
                .zip(kinds)
                .collect(),
            locks: server.lwlocks.take_counts(),
            backend_seconds,
            traffic: computer.take_traffic(),
            precision: meter.precision(),
            has_settled,
            stages,
            fingerprint: bench.simulation.fingerprint(),
        };
        // A few backends can be stuck while the rest carry on. They show once the rest are done.
        if let running @ 1.. = bench.terminals.close() {
            meter.halt_after(running);
            bench.simulation.run()?;
        }
        let has_rate = measurement.responses.count > 0 && seconds > 0.0;
        if has_rate { Ok(measurement) } else { Err(RunError::TooShort) }
    }

    /// Returns the stages, and whether the last was enough.
    fn run_until_settled(&self, bench: &mut Bench) -> Result<(Vec<(u64, f64)>, bool), RunError> {
        let settings = self.settings;
        let precision = settings.unless_zero(&PRECISION);
        let is_length_given = settings.whole(&TRANSACTIONS) > 0 || settings.number(&SECONDS) > 0.0;
        let stretch_max = match settings.whole(&STRETCH_MAX) {
            0 if precision.is_some() || !is_length_given => DEFAULT_STRETCH_MAX,
            given => given.max(1),
        };
        let computer = bench.simulation.computer().clone();
        let (start, mut stretch, mut stages) = (computer.now(), 0, Vec::new());
        loop {
            let further = stretch.clamp(1, stretch_max - stretch);
            self.run_phase(bench, further as f64)?;
            stretch += further;
            stages.push((
                stretch,
                bench.meter.count() as f64 / (computer.now() - start).as_seconds(),
            ));
            let has_settled = bench.meter.precision() <= precision.unwrap_or(DEFAULT_PRECISION);
            let days = computer.now().as_seconds() / 86_400.0;
            if has_settled || stretch == stretch_max || days > DAYS_MAX / 3.0 {
                return Ok((stages, has_settled));
            }
        }
    }

    /// Records the first few transactions of each client after the warm-up.
    pub fn timeline(&self) -> Result<Timeline, RunError> {
        let mut bench = self.start()?;
        self.run_phase(&mut bench, self.settings.number(&WARM_UP))?;
        let Bench { mut simulation, server, meter, .. } = bench;
        simulation.computer().start_timeline();
        server.procs.is_watched.set(true);
        meter.halt_after(TIMELINE_TRANSACTIONS_MIN.max(2 * u64::from(self.clients)));
        simulation.run()?;
        Ok(simulation.computer().take_timeline())
    }

    fn start(&self) -> Result<Bench, RunError> {
        let machine = &self.settings.confine(self.machine)?;
        let mut bench = Bench::start(&Experiment { machine, ..*self }, None)?;
        if !self.settings.on(&STEP_BY_STEP) {
            bench.simulation.computer().allow_shortcuts();
        }
        bench.simulation.set_patience(PATIENCE + PATIENCE_PER_CLIENT * u64::from(self.clients));
        Ok(bench)
    }

    /// Runs for a share of the planned length, which does not depend on the variant.
    fn run_phase(&self, bench: &mut Bench, share: f64) -> Result<(), RunError> {
        let Bench { simulation, meter, .. } = bench;
        let (seconds, share) =
            (self.settings.number(&SECONDS), share * self.settings.number(&RUN_LENGTH));
        let transactions = match self.settings.whole(&TRANSACTIONS) {
            0 => 2000 + 150 * u64::from(self.clients),
            given => given,
        };
        if seconds > 0.0 {
            meter.halt_after(0);
            let computer = simulation.computer();
            computer.halt_at(computer.now() + Time::seconds(seconds * share));
        } else {
            meter.halt_after((transactions as f64 * share).ceil() as u64);
        }
        simulation.run()?;
        if is_too_late(simulation.computer()) { Err(RunError::TooLong) } else { Ok(()) }
    }
}
