//! One benchmark run: start the server and its clients, warm up, and measure until it has settled.

pub(crate) mod laws;
pub(crate) mod length;
pub(crate) mod settling;
mod warming;
pub(crate) mod window;

use pgcurve_sim::{Stuck, Timeline, TopologyError, Traffic};
use serde::{Deserialize, Serialize};

use super::bench::Bench;
use super::experiment::Experiment;
use super::footprint::memory_of;
use crate::clients::meter::{DAYS_MAX, Responses};
use crate::sync::lwlock::LockCounts;
use crate::workload::WorkloadError;
use crate::workload::past::Past;
use laws::Law;
use length::{SECONDS, STEP_BY_STEP, WARM_UP};
use settling::Standing;
use window::Window;

/// Steps without a finished transaction after which a run is stuck, and more for each client.
const PATIENCE: u64 = 200_000_000;
const PATIENCE_PER_CLIENT: u64 = 100_000;

/// With so many for each client, those under way at either end of a run hardly count.
const LAWFUL_TRANSACTIONS_PER_CLIENT: u64 = 30;

const TIMELINE_TRANSACTIONS_MIN: u64 = 100;

/// How the name ends that a real build gives to code without a symbol.
pub const NO_SYMBOL: &str = "with no symbol)";

/// What a run measured after its warm-up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// Simulated time.
    pub seconds: f64,
    /// All transactions together.
    pub responses: Responses,
    /// Each kind of transaction, by name.
    pub transactions: Vec<(String, Responses)>,
    /// The LWLocks that were used, by name.
    pub locks: Vec<(String, LockCounts)>,
    /// Seconds of all backends together, by what they were doing.
    pub backend_seconds: Vec<(String, f64)>,
    /// The same for the client threads on the server's computer.
    pub client_seconds: Vec<(String, f64)>,
    /// The mean number of backends in each state, named as `type:event` by the release's
    /// `pg_stat_activity`. `CPU:CPU` is for those that wait for nothing.
    pub sessions: Vec<(String, f64)>,
    /// Seconds in each statement of the workload, and after each transaction's in its end.
    pub statement_seconds: Vec<f64>,
    /// The mean time from a reply to the next statement, in a transaction block.
    pub gap_seconds: Option<f64>,
    /// WAL records and bytes, SLRU reads and the like, by name.
    pub counts: Vec<(String, u64)>,
    /// The cache lines that moved between cores.
    pub traffic: Traffic,
    /// Of a real build: the backends' seconds on a CPU in each function.
    pub functions: Vec<(String, f64)>,
    /// Of a real build: a field, a function, and the seconds for which that waited for the field's lines.
    pub line_users: Vec<(String, String, f64)>,
    /// The share of the time that the CPUs, the data disks, the log device and any pooler were busy.
    pub utilisation: Vec<(String, f64)>,
    /// How far the throughput of a far longer run may lie from this one's, with 95% confidence.
    pub precision: f64,
    /// Whether that is within the `precision` setting.
    pub has_settled: bool,
    /// A run that breaks one has not settled.
    pub broken_law: Option<Law>,
    /// Why it was not as long as its settings say, if it was not.
    pub other_length: Option<OtherLength>,
    /// Each length that it reached, in planned lengths, with the throughput that it had measured by then.
    pub stages: Vec<(u64, f64)>,
    /// A hash of every step of the run.
    pub fingerprint: u64,
}

/// Why a run was not as long as its settings say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

    /// Whether it used up its steps.
    pub fn was_cut_short(&self) -> bool {
        self.other_length == Some(OtherLength::CutShort)
    }

    /// Settled, and not only in its first moments, which can have a pace that does not last.
    pub fn is_steady(&self) -> bool {
        self.has_settled && !self.was_cut_short()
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
    /// A real build crashed, hung, or did what cannot be simulated.
    #[error("{0}")]
    Build(String),
    /// The measured part was too short to give a rate.
    #[error("too few transactions finished to give a rate; raise `seconds` or `transactions`")]
    TooShort,
    /// The run came near the end of the simulated clock.
    #[error(
        "the run would last over {DAYS_MAX} simulated days; lower `transactions` or set `seconds`"
    )]
    TooLong,
    /// The machine's memory cannot hold the connections.
    #[error("the connections do not fit in the machine's memory")]
    OutOfMemory,
    /// The run went on for as long as it may, and its throughput is still an impossible one.
    #[error("the server reaches no steady state, so there is no figure: {0}")]
    NoSteadyState(Law),
}

impl Experiment<'_> {
    /// Simulates it.
    pub fn run(&self) -> Result<Measurement, RunError> {
        if !memory_of(self)?.holds_connections() {
            return Err(RunError::OutOfMemory);
        }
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
        let unmeasured = self.budget(self.settings.number(&WARM_UP));
        bench.meter.set_budget(unmeasured);
        let length = self.warm_up(bench)?.unwrap_or(self.planned());
        bench.meter.set_budget(self.budget(1.0));
        let mut measurement = self.measure_until_settled(bench, length)?;
        if let Some(length) = self.lawful_length(&measurement).filter(|_| bench.meter.can_double())
        {
            measurement = self.measure_until_settled(bench, length)?;
            measurement.other_length.get_or_insert(OtherLength::Lengthened);
        }
        // A few backends can be stuck while the rest carry on. They show once the rest are done.
        bench.drain(unmeasured)?;
        self.accept(measurement)
    }

    /// A planned length that mends a law which was broken for lack of transactions.
    fn lawful_length(&self, run: &Measurement) -> Option<u64> {
        let least = LAWFUL_TRANSACTIONS_PER_CLIENT * u64::from(self.clients);
        let is_mendable = run.broken_law.is_some()
            && run.other_length.is_none()
            && run.responses.count < least
            && self.settings.number(&SECONDS) == 0.0;
        is_mendable.then(|| self.plan_for(least as f64))
    }

    fn measure_until_settled(
        &self,
        bench: &mut Bench,
        length: u64,
    ) -> Result<Measurement, RunError> {
        let mut window = Window::open(bench);
        let settling = self.settle(length, |further, restarts| {
            if restarts {
                window = Window::open(bench);
            }
            self.run_phase(bench, length, further)?;
            let totals = window.so_far(bench);
            let mut standing =
                Standing::of(&bench.meter, totals.seconds, self.broken_law(bench, totals));
            let days = bench.measured().computer.now().as_seconds() / 86_400.0;
            standing.must_end =
                bench.is_cut_short || !bench.meter.can_double() || days > DAYS_MAX / 3.0;
            Ok::<Standing, RunError>(standing)
        })?;
        let other_length = bench.is_cut_short.then_some(OtherLength::CutShort);
        Ok(settling.noted_in(Measurement { other_length, ..window.close(bench, self.settings) }))
    }

    /// Records the first few transactions of each client after the warm-up.
    pub fn timeline(&self) -> Result<Timeline, RunError> {
        let mut bench = self.start(&self.past()?)?;
        self.warm_up(&mut bench)?;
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
}
