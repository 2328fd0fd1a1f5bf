//! The search for one variant and one pool.
//!
//! No rate above what the server does flat out counts. A server that falls behind ends up flat
//! out, and so stays behind, even where a short run at that rate looks well.

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::scenario::{Scenario, Variant};
use pgcurve_experiment::sweep::{Point, SweepError, in_parallel};
use pgcurve_models::{
    Measurement, PRECISION, RATE, STRETCH_MAX, TRANSACTIONS, statements_per_transaction,
};

use super::Question;

/// Shares of the throughput flat out.
const CURVE: [f64; 8] = [0.02, 0.2, 0.4, 0.6, 0.75, 0.85, 0.93, 0.98];
const FEW: [f64; 2] = [0.85, 0.98];
const HALVINGS_MAX: usize = 5;
/// The search ends when it knows the rate to this share.
const RESOLUTION: f64 = 0.025;
/// A run's length. A hundredth of it lies beyond the 99th percentile.
const STATEMENTS: f64 = 24_000.0;
const TRANSACTIONS_MIN: f64 = 4000.0;
const TRANSACTIONS_PER_CONNECTION: f64 = 15.0;
/// A queue needs time to grow: so many promises, within so many of those lengths.
const PROMISES: f64 = 10.0;
const LENGTHS_MAX: f64 = 2.0;
/// The throughput flat out is known to this share. Choosing among moments takes less.
const PRECISE: f64 = 0.05;
const ROUGH: f64 = 0.15;
const ENDLESS_RATE: f64 = 1e9;

pub(super) struct Search<'a> {
    pub question: &'a Question<'a>,
    pub variant: Variant,
    pub clients: u32,
    pub idle_clients: u32,
}

pub(super) struct Found {
    /// Without the transactions that fail.
    pub rate: f64,
    /// In the order of their rates.
    pub probes: Vec<(Variant, PointResult)>,
    /// The place of the one at that rate, or else of the lightest.
    pub shown: usize,
}

impl<'a> Search<'a> {
    pub fn new(question: &'a Question, variant: &Variant) -> Search<'a> {
        let (clients, idle_clients) = question.scenario.highest_load();
        Search { question, variant: variant.clone(), clients, idle_clients }
    }

    pub fn connections(&self) -> u32 {
        self.variant.connections_at((self.clients, 0))
    }

    pub fn fits_in_memory(&self) -> bool {
        self.variant.check_memory((self.clients, self.idle_clients)).is_ok()
    }

    fn length(&self) -> f64 {
        let even = STATEMENTS / statements_per_transaction(&self.variant.workload);
        (even.max(TRANSACTIONS_MIN) + TRANSACTIONS_PER_CONNECTION * f64::from(self.connections()))
            .round()
    }

    /// With a `precision` of 0 the run does not grow.
    fn paced(&self, rate: f64, transactions: f64, precision: f64) -> Variant {
        let length =
            [(&TRANSACTIONS, transactions.round()), (&PRECISION, precision), (&STRETCH_MAX, 0.0)];
        self.variant.with(&[(&RATE, rate)]).with(if self.question.keeps_length {
            &[]
        } else {
            &length
        })
    }

    pub fn unpaced(&self) -> Variant {
        self.paced(ENDLESS_RATE, self.length() / 2.0, PRECISE)
    }

    fn run(
        &self,
        variant: &Variant,
        scenario: &Scenario,
    ) -> Result<(PointResult, Measurement), SweepError> {
        let Search { clients, idle_clients, question, .. } = *self;
        question.runner.probe(scenario, Point { variant, clients, idle_clients })
    }

    pub fn flat_out(&self) -> Result<(PointResult, Measurement), SweepError> {
        self.run(&self.unpaced(), self.question.scenario)
    }

    pub fn roughly_flat_out(&self) -> Result<(PointResult, Measurement), SweepError> {
        self.run(&self.paced(ENDLESS_RATE, self.length() / 4.0, ROUGH), self.question.scenario)
    }

    fn at(&self, rate: f64) -> Result<(Variant, PointResult), SweepError> {
        let (rate, length) = (rounded(rate, 4).max(1e-3), self.length());
        let variant = self.paced(
            rate,
            (rate * PROMISES * self.question.promise_ms / 1e3).clamp(length, LENGTHS_MAX * length),
            0.0,
        );
        let point = self
            .run(
                &variant,
                &Scenario {
                    calibration: None,
                    variants: Vec::new(),
                    ..self.question.scenario.clone()
                },
            )?
            .0;
        Ok((variant, point))
    }

    pub fn below(&self, flat_out: f64, draws_curve: bool) -> Result<Found, SweepError> {
        let shares: &[f64] = if draws_curve { &CURVE } else { &FEW };
        let mut probes = in_parallel(shares, |share| self.at(share * flat_out))?;
        let rate_of = |probe: &(Variant, PointResult)| probe.0.offered_rate().unwrap_or_default();
        let keeps = |probe: &(Variant, PointResult)| {
            probe.1.holds(rate_of(probe)) && probe.1.latency.p99_ms <= self.question.promise_ms
        };
        // A light load can be the slower one, on CPUs that have gone to sleep.
        let last_kept = |probes: &[(Variant, PointResult)]| probes.iter().rposition(keeps);
        for _ in 0..HALVINGS_MAX {
            let kept = last_kept(&probes);
            let (low, next) = kept.map_or((0.0, 0), |place| (rate_of(&probes[place]), place + 1));
            match probes.get(next).map(rate_of) {
                Some(high)
                    if high - low > RESOLUTION * high && (kept.is_some() || !draws_curve) =>
                {
                    probes.insert(next, self.at((low + high) / 2.0)?);
                }
                _ => break,
            }
        }
        let done = |place: usize| rate_of(&probes[place]) * (1.0 - probes[place].1.failure_share());
        let kept = (0..probes.len()).filter(|&place| keeps(&probes[place]));
        let best = kept.max_by(|&a, &b| done(a).total_cmp(&done(b)));
        Ok(Found { rate: best.map_or(0.0, done), shown: best.unwrap_or(0), probes })
    }
}
