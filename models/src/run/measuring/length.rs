//! How long a run is: its plan, and how far it may grow to settle.

use pgcurve_sim::Time;

use super::RunError;
use crate::base::mechanism::{Mechanism, Need};
use crate::base::settings::SettingKind::{Number, Whole};
use crate::base::settings::{Setting, settings};
use crate::clients::meter::is_too_late;
use crate::run::bench::Bench;
use crate::run::experiment::Experiment;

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
         confidence. 0 is 0.05, and 0.1 from 32 planned lengths on.",
    );
    STRETCH_MAX = Setting::new(
        "stretch_max",
        Whole(0, 1024),
        "0",
        "The most that a run may grow to, in planned lengths. 0 is 256, or 1 if `transactions` or \
         `seconds` is given and `precision` is not.",
    );
    STEPS_MAX = Setting::new(
        "steps_max",
        Whole(0, 1_000_000_000_000),
        "0",
        "The simulator's steps after which a run ends, settled or not. A statement takes some \
         hundreds. 0 sets no limit.",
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

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Run", SETTINGS).needs(&[(Need::Value(&SECONDS, "0"), &[&STEPS_MAX])]);

const DEFAULT_PRECISION: f64 = 0.05;
/// Halving the noise takes four times as long, so a run that is still noisy at this length may stop
/// at this precision. The five runs of a point together still reach the default one.
const NOISY: (u64, f64) = (32, 0.1);
const DEFAULT_STRETCH_MAX: u64 = 256;
/// Steps that a phase of a run may take, and more for each of its transactions. An ordinary one takes
/// some hundreds, so this only ends runs whose costs are far out of the ordinary.
const STEPS: u64 = 50_000_000;
const STEPS_PER_TRANSACTION: u64 = 200_000;
/// A planned length lasts until each group of clients beside the measured ones has run so many
/// transactions, or until it is so many times as long.
const BESIDE_MIN: f64 = 100.0;
const BESIDE_ROUNDS_MAX: u32 = 30;

impl Experiment<'_> {
    /// Whether it is given in transactions or in seconds.
    pub fn is_length_given(&self) -> bool {
        self.settings.whole(&TRANSACTIONS) > 0 || self.settings.number(&SECONDS) > 0.0
    }

    /// In transactions, before `run_length` scales it.
    pub fn planned(&self) -> u64 {
        self.settings
            .unless_zero(&TRANSACTIONS)
            .map_or(2000 + 150 * u64::from(self.clients), |given| given as u64)
    }

    /// The planned length that comes to so many transactions.
    pub(super) fn plan_for(&self, transactions: f64) -> u64 {
        (transactions / self.settings.number(&RUN_LENGTH)).ceil() as u64
    }

    /// The steps that a `share` of the run may take.
    pub(in crate::run) fn budget(&self, share: f64) -> u64 {
        let most = self.settings.unless_zero(&STEPS_MAX);
        most.filter(|_| self.settings.number(&SECONDS) == 0.0)
            .map_or(u64::MAX, |it| (it * share) as u64)
    }

    /// Of a run that has lasted so many planned lengths.
    pub(super) fn precision_wanted(&self, stretch: u64, is_drifting: bool) -> f64 {
        let is_noisy = stretch >= NOISY.0 && !is_drifting;
        let default = if is_noisy { NOISY.1 } else { DEFAULT_PRECISION };
        self.settings.unless_zero(&PRECISION).unwrap_or(default)
    }

    /// Whether nothing that the user has set keeps the run from going on until it settles.
    pub(super) fn is_free_to_settle(&self) -> bool {
        let asks_for_precision = self.settings.unless_zero(&PRECISION).is_some();
        self.settings.whole(&STRETCH_MAX) == 0 && (asks_for_precision || !self.is_length_given())
    }

    /// How many times `length` the run may last.
    pub(super) fn stretch_max(&self, length: u64) -> u64 {
        match self.is_free_to_settle() {
            true => (DEFAULT_STRETCH_MAX * self.planned()).div_ceil(length),
            false => self.settings.whole(&STRETCH_MAX).max(1),
        }
    }

    /// Runs for a share of the planned length, which does not depend on the variant.
    pub(super) fn run_phase(
        &self,
        bench: &mut Bench,
        planned: u64,
        share: f64,
    ) -> Result<(), RunError> {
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
    pub(in crate::run) fn run_transactions(
        &mut self,
        count: u64,
        share: f64,
    ) -> Result<(), RunError> {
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

    /// Lets the transactions that are under way end within the budget, and starts no more.
    pub(super) fn drain(&mut self, budget: u64) -> Result<(), RunError> {
        if let running @ 1.. = self.terminals[0].close() {
            self.meter.halt_after(running);
            self.meter.allow_steps(steps_for(running));
            self.meter.set_budget(budget);
            self.simulation.run()?;
        }
        Ok(())
    }
}

fn steps_for(transactions: u64) -> u64 {
    STEPS_PER_TRANSACTION.saturating_mul(transactions).saturating_add(STEPS)
}
