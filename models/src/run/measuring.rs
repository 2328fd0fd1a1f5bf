//! One benchmark run: start the server and its clients, warm up, measure.

pub(crate) mod laws;

use laws::Law;

use pgcurve_sim::{Stuck, Time, Timeline, TopologyError, Traffic};

use super::bench::Bench;
use super::experiment::Experiment;
use super::host::Host;
use super::wait_events::sessions;
use crate::base::mechanism::Mechanism;
use crate::base::settings::SettingKind::{Number, Whole};
use crate::base::settings::{Setting, settings};
use crate::clients::meter::{DAYS_MAX, Responses, is_too_late};
use crate::sync::lwlock::LockCounts;
use crate::wal::{FSYNC, SYNCHRONOUS_COMMIT};
use crate::workload::WorkloadError;
use crate::workload::past::Past;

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

/// Steps that a phase of a run may take, and more for each of its transactions. An ordinary one takes
/// some hundreds, so this only ends runs whose costs are far out of the ordinary.
const STEPS: u64 = 50_000_000;
const STEPS_PER_TRANSACTION: u64 = 200_000;
/// With so many for each client, those under way at either end of a run hardly count.
const LAWFUL_TRANSACTIONS_PER_CLIENT: u64 = 30;

const DOUBT_MAX: f64 = 100.0;
const DEFAULT_PRECISION: f64 = 0.05;
const DEFAULT_STRETCH_MAX: u64 = 8;
const TIMELINE_TRANSACTIONS_MIN: u64 = 100;
/// A planned length lasts until each group of clients beside the measured ones has run so many
/// transactions, or until it is so many times as long.
const BESIDE_MIN: f64 = 100.0;
const BESIDE_ROUNDS_MAX: u32 = 30;
/// Asynchronous commits that write this share of what the log device can take meet it in long stalls.
/// The warm-up then lasts so many of those, and the run so many, within a limit of transactions.
const LOG_SHARE_STALLING: f64 = 0.7;
const STALLS_IN_WARM_UP: f64 = 2.0;
const STALLS_IN_RUN: f64 = 4.0;
const STALLING_TRANSACTIONS_MAX: f64 = 1e6;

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
    /// The mean number of backends in each state, named as `type:event` by the release's
    /// `pg_stat_activity`. `CPU:CPU` is for those that wait for nothing.
    pub sessions: Vec<(String, f64)>,
    /// Seconds in each statement of the workload, and after each transaction's in its end.
    #[doc(hidden)]
    pub statement_seconds: Vec<f64>,
    /// The mean time from a reply to the next statement, in a transaction block.
    #[doc(hidden)]
    pub gap_seconds: Option<f64>,
    /// WAL records and bytes, SLRU reads and the like, by name.
    pub counts: Vec<(&'static str, u64)>,
    /// The cache lines that moved between cores.
    pub traffic: Traffic,
    /// The share of the time that the CPUs, the data disks and the log device were busy.
    pub utilisation: Vec<(&'static str, f64)>,
    /// How far the throughput of a far longer run may lie from this one's, with 95% confidence.
    pub precision: f64,
    /// Whether that is within the `precision` setting.
    pub has_settled: bool,
    /// A run that breaks one has not settled.
    pub broken_law: Option<Law>,
    /// Why it was not as long as its settings say, if it was not.
    pub other_length: Option<OtherLength>,
    /// Each length that it reached, in planned lengths, with the throughput up to there.
    pub stages: Vec<(u64, f64)>,
    /// A hash of every step of the run.
    pub fingerprint: u64,
}

/// Why a run was not as long as its settings say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OtherLength {
    /// It broke a law, and was measured again at a greater length.
    Lengthened,
    /// It used up the steps that the simulator allows.
    CutShort,
}

impl std::fmt::Display for OtherLength {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            OtherLength::Lengthened => write!(
                f,
                "was too short for its clients, and was measured again with {LAWFUL_TRANSACTIONS_PER_CLIENT} transactions for each"
            ),
            OtherLength::CutShort => write!(
                f,
                "was ended early, because its transactions take so long to simulate. A length in `seconds` is never cut"
            ),
        }
    }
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
        let past = &self.past()?;
        let mut bench = self.start(past)?;
        match self.measure(&mut bench) {
            Err(RunError::Stuck(stuck)) => {
                // Following the locks' holders is slow, so only a replay does it.
                bench = self.start(past)?;
                bench.primary.server.procs.is_watched.set(true);
                _ = self.measure(&mut bench);
                Err(Stuck { processes: bench.who_waits_for_whom(), ..stuck }.into())
            }
            outcome => outcome,
        }
    }

    fn measure(&self, bench: &mut Bench) -> Result<Measurement, RunError> {
        self.run_phase(bench, self.planned(), self.settings.number(&WARM_UP))?;
        let stalling = self.warm_up_log(bench)?;
        let mut measurement = self.measure_from_now(bench, stalling)?;
        if let Some(length) = self.lawful_length(&measurement) {
            measurement = self.measure_from_now(bench, Some(length))?;
            measurement.other_length.get_or_insert(OtherLength::Lengthened);
        }
        // A few backends can be stuck while the rest carry on. They show once the rest are done.
        if let running @ 1.. = bench.terminals[0].close() {
            bench.meter.halt_after(running);
            bench.meter.allow_steps(steps_for(running));
            bench.simulation.run()?;
        }
        let has_rate = measurement.responses.count > 0 && measurement.seconds > 0.0;
        if has_rate { Ok(measurement) } else { Err(RunError::TooShort) }
    }

    /// A planned length that mends a law which was broken for lack of transactions.
    fn lawful_length(&self, run: &Measurement) -> Option<u64> {
        let least = LAWFUL_TRANSACTIONS_PER_CLIENT * u64::from(self.clients);
        let is_mendable = run.broken_law.is_some()
            && run.other_length.is_none()
            && run.responses.count < least
            && self.settings.number(&SECONDS) == 0.0;
        is_mendable.then(|| (least as f64 / self.settings.number(&RUN_LENGTH)).ceil() as u64)
    }

    /// `length` replaces the planned one.
    fn measure_from_now(
        &self,
        bench: &mut Bench,
        length: Option<u64>,
    ) -> Result<Measurement, RunError> {
        let Host { computer, server, backend_kind, .. } = bench.measured();
        let (computer, server, kind, meter) =
            (computer.clone(), server.clone(), *backend_kind, bench.meter.clone());
        meter.restart(computer.now());
        computer.take_traffic();
        server.lwlocks.take_counts();
        _ = (server.timings.take(), server.timings.take_gap());
        let (start, busy_before, counts_before) =
            (computer.now(), computer.busy_seconds(), bench.counts());
        let (spent_before, resuming_before) =
            (computer.time_spent(kind), computer.time_resuming(kind));
        let (stages, has_settled) = self.run_until_settled(bench, length)?;

        let mut kinds = meter.responses();
        let responses = kinds.pop().expect("the last is for all");
        let backend_seconds = since(computer.time_spent(kind), &spent_before);
        let resuming = since(computer.time_resuming(kind), &resuming_before);
        let counts = bench.counts().into_iter().zip(counts_before);
        let (seconds, busy) = ((computer.now() - start).as_seconds(), computer.busy_seconds());
        let mut measurement = Measurement {
            seconds,
            sessions: sessions(self.settings, &backend_seconds, &resuming, seconds, bench.idle),
            counts: counts.map(|((name, count), before)| (name, count - before.1)).collect(),
            utilisation: vec![
                ("cpus", (busy.cpus - busy_before.cpus) / seconds),
                ("data_disks", (busy.data_disks - busy_before.data_disks) / seconds),
                ("log_device", ((busy.log_device - busy_before.log_device) / seconds).min(1.0)),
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
            gap_seconds: server.timings.take_gap(),
            statement_seconds: server.timings.take(),
            traffic: computer.take_traffic(),
            precision: meter.precision(),
            has_settled,
            broken_law: None,
            other_length: bench.is_cut_short.then_some(OtherLength::CutShort),
            stages,
            fingerprint: bench.simulation.fingerprint(),
        };
        let of_disks = (busy.data_disks_booked - busy_before.data_disks_booked) / seconds;
        let log_bytes_per_s = self.log_bytes_per_s(bench);
        if let Some((law, factor)) =
            self.broken_law(&measurement, &server.database.workload, log_bytes_per_s, of_disks)
        {
            measurement.precision = measurement.precision.max((factor - 1.0).min(DOUBT_MAX));
            (measurement.broken_law, measurement.has_settled) = (Some(law), false);
        }
        Ok(measurement)
    }

    /// The most that commits which do not wait can write. Others cannot outrun the device.
    fn log_bytes_per_s(&self, bench: &Bench) -> f64 {
        let (costs, settings) = (self.machine.costs(), self.settings);
        if settings.on(&SYNCHRONOUS_COMMIT) || !settings.on(&FSYNC) {
            return f64::INFINITY;
        }
        let bytes = bench.primary.server.database.wal.bytes_between_stalls() as f64;
        1e6 * bytes / (costs.log_flush_us + bytes / costs.log_mb_per_s)
    }

    /// If the log device will stall the run, goes on until it does. Returns the length for such a run.
    fn warm_up_log(&self, bench: &mut Bench) -> Result<Option<u64>, RunError> {
        let (bytes, seconds) = (bench.wal_bytes(), bench.measured().computer.now().as_seconds());
        if self.is_length_given()
            || bytes <= LOG_SHARE_STALLING * self.log_bytes_per_s(bench) * seconds
        {
            return Ok(None);
        }
        let between_stalls = bench.primary.server.database.wal.bytes_between_stalls() as f64;
        let each = between_stalls / bytes * bench.meter.count() as f64;
        let for_stalls = |stalls: f64| (stalls * each).min(STALLING_TRANSACTIONS_MAX) as u64 + 1;
        bench.run_transactions(for_stalls(STALLS_IN_WARM_UP), 0.0)?;
        let planned = self.planned() as f64 * self.settings.number(&RUN_LENGTH);
        let needed = for_stalls(STALLS_IN_RUN) as f64;
        Ok((needed > planned).then(|| (needed / self.settings.number(&RUN_LENGTH)) as u64))
    }

    fn is_length_given(&self) -> bool {
        self.settings.whole(&TRANSACTIONS) > 0 || self.settings.number(&SECONDS) > 0.0
    }

    fn planned(&self) -> u64 {
        self.settings
            .unless_zero(&TRANSACTIONS)
            .map_or(2000 + 150 * u64::from(self.clients), |given| given as u64)
    }

    /// Returns the stages, and whether the last was enough.
    fn run_until_settled(
        &self,
        bench: &mut Bench,
        length: Option<u64>,
    ) -> Result<(Vec<(u64, f64)>, bool), RunError> {
        let settings = self.settings;
        let precision = settings.unless_zero(&PRECISION);
        let is_length_given = self.is_length_given() || length.is_some();
        let stretch_max = match settings.whole(&STRETCH_MAX) {
            0 if precision.is_some() || !is_length_given => DEFAULT_STRETCH_MAX,
            given => given.max(1),
        };
        let computer = bench.measured().computer.clone();
        let (start, mut stretch, mut stages) = (computer.now(), 0, Vec::new());
        loop {
            let further = stretch.clamp(1, stretch_max - stretch);
            self.run_phase(bench, length.unwrap_or(self.planned()), further as f64)?;
            stretch += further;
            let tps = bench.meter.count() as f64 / (computer.now() - start).as_seconds();
            stages.push((stretch, tps));
            let responses = bench.meter.responses().pop().expect("the last is for all");
            let workload = &bench.measured().server.database.workload;
            let has_settled = bench.meter.precision() <= precision.unwrap_or(DEFAULT_PRECISION)
                && self.breach_of_littles_law(tps, &responses, workload).is_none();
            let days = computer.now().as_seconds() / 86_400.0;
            if has_settled || stretch == stretch_max || bench.is_cut_short || days > DAYS_MAX / 3.0
            {
                return Ok((stages, has_settled));
            }
        }
    }

    /// Records the first few transactions of each client after the warm-up.
    pub fn timeline(&self) -> Result<Timeline, RunError> {
        let mut bench = self.start(&self.past()?)?;
        self.run_phase(&mut bench, self.planned(), self.settings.number(&WARM_UP))?;
        let computer = bench.measured().computer.clone();
        computer.start_timeline();
        bench.measured().server.procs.is_watched.set(true);
        bench.run_transactions(TIMELINE_TRANSACTIONS_MIN.max(2 * u64::from(self.clients)), 0.0)?;
        Ok(computer.take_timeline())
    }

    pub(super) fn start(&self, past: &Past) -> Result<Bench, RunError> {
        let machine = &self.settings.confine(self.machine)?;
        let mut bench = Bench::start(&Experiment { machine, ..*self }, past, None)?;
        if !self.settings.on(&STEP_BY_STEP) {
            bench.primary.computer.allow_shortcuts();
            bench.standby.iter().for_each(|(standby, _)| standby.computer.allow_shortcuts());
        }
        bench.simulation.set_patience(PATIENCE + PATIENCE_PER_CLIENT * u64::from(self.clients));
        Ok(bench)
    }

    /// Runs for a share of the planned length, which does not depend on the variant.
    fn run_phase(&self, bench: &mut Bench, planned: u64, share: f64) -> Result<(), RunError> {
        let (seconds, share) =
            (self.settings.number(&SECONDS), share * self.settings.number(&RUN_LENGTH));
        if seconds == 0.0 {
            let beside = if self.is_length_given() { 0.0 } else { share };
            return bench.run_transactions((planned as f64 * share).ceil() as u64, beside);
        }
        let computer = &bench.measured().computer;
        computer.halt_at(computer.now() + Time::seconds(seconds * share));
        bench.run_transactions(0, 0.0)
    }
}

impl Bench {
    /// Runs so many of the measured clients' transactions, or with 0 until it is halted. It does that
    /// again until the other clients have had a `share` of a planned length too.
    pub(super) fn run_transactions(&mut self, count: u64, share: f64) -> Result<(), RunError> {
        let wanted = self.meter.fewest_beside().map(|done| done + (BESIDE_MIN * share) as u64);
        let (before, steps) =
            (self.meter.attempts(), if count == 0 { u64::MAX } else { steps_for(count) });
        self.meter.allow_steps(steps);
        for _ in 0..BESIDE_ROUNDS_MAX {
            self.meter.halt_after(count);
            self.simulation.run()?;
            if is_too_late(&self.measured().computer) {
                return Err(RunError::TooLong);
            }
            if self.meter.fewest_beside() >= wanted || self.meter.is_out_of_steps() {
                break;
            }
        }
        self.is_cut_short = self.meter.attempts() - before < count;
        Ok(())
    }

    fn wal_bytes(&self) -> f64 {
        self.primary.server.database.wal.peek_end(&self.primary.computer) as f64
    }
}

fn steps_for(transactions: u64) -> u64 {
    STEPS_PER_TRANSACTION.saturating_mul(transactions).saturating_add(STEPS)
}

/// Reasons are only ever added at the end.
fn since(mut seconds: Vec<(String, f64)>, before: &[(String, f64)]) -> Vec<(String, f64)> {
    seconds.iter_mut().zip(before).for_each(|(now, before)| now.1 -= before.1);
    seconds.retain(|spent| spent.1 > 0.0);
    seconds
}
