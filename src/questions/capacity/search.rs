//! The search for one variant and one pool.
//!
//! No rate above what the server does flat out counts. A server that falls behind ends up flat
//! out, and so stays behind, even where a short run at that rate looks well.
//!
//! Short runs sketch the curve of the latency, and say where to look. Only a full run shows that
//! the promise is kept.

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::scenario::{Scenario, Variant};
use pgcurve_experiment::solving::bisect;
use pgcurve_experiment::sweep::{ENDLESS_RATE, Point, SweepError, in_parallel};
use pgcurve_models::{
    Measurement, PRECISION, RATE, STRETCH_MAX, TRANSACTIONS, statements_per_transaction,
};

use super::Question;

/// The rates that are tried first, as shares of the throughput flat out.
const LADDER: [f64; 8] = [0.02, 0.2, 0.4, 0.6, 0.75, 0.85, 0.93, 0.98];
/// A sketch's part of a run's least length.
const SKETCH: f64 = 0.25;
/// A queue only grows in a longer run, so a sketch that takes so many promises needs no full run.
const CLEARLY_BROKEN: f64 = 1.5;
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

#[derive(Clone)]
pub(super) struct Search<'a> {
    pub question: &'a Question<'a>,
    pub variant: Variant,
    pub clients: u32,
    pub idle_clients: u32,
}

/// The variant at one rate, and what it did.
type Probed = (Variant, PointResult);

pub(super) struct Found {
    /// Without the transactions that fail.
    pub rate: f64,
    /// In the order of their rates.
    pub probes: Vec<Probed>,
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
        let even = STATEMENTS / statements_per_transaction(&self.variant.workload).max(1.0);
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

    fn probe(&self, rate: f64, transactions: f64) -> Result<Probed, SweepError> {
        let variant = self.paced(rounded(rate, 4).max(1e-3), transactions, 0.0);
        let (calibration, variants) = (None, Vec::new());
        let plain = Scenario { calibration, variants, ..self.question.scenario.clone() };
        let (point, _) = self.run(&variant, &plain)?;
        Ok((variant, point))
    }

    fn in_full(&self, rate: f64) -> Result<Probed, SweepError> {
        let (length, to_queue) = (self.length(), rate * PROMISES * self.question.promise_ms / 1e3);
        self.probe(rate, to_queue.clamp(length, LENGTHS_MAX * length))
    }

    fn keeps(&self, probed: &Probed) -> bool {
        probed.1.holds(rate_of(probed)) && probed.1.latency.p99_ms <= self.question.promise_ms
    }

    /// The answer, among probes that draw the whole curve.
    pub fn with_curve(&self, flat_out: f64) -> Result<Found, SweepError> {
        let sketch = |share: &f64| self.probe(share * flat_out, SKETCH * self.length());
        let sketches = in_parallel(&LADDER, sketch)?;
        // A light load can be the slower one, on CPUs that have gone to sleep.
        let p99 = |rung: &usize| sketches[*rung].1.latency.p99_ms;
        let quickest = (0..LADDER.len()).min_by(|a, b| p99(a).total_cmp(&p99(b)));
        let start = sketches.iter().rposition(|it| self.keeps(it)).or(quickest).unwrap_or(0);
        let is_clearly_broken =
            |it: &&Probed| it.1.latency.p99_ms > CLEARLY_BROKEN * self.question.promise_ms;
        let above = sketches.get(start + 1).filter(is_clearly_broken);
        let full = self.walk(flat_out, start, above)?;
        let mut found = self.found(full);
        let (shown, tried) = (rate_of(&found.probes[found.shown]), found.probes.len());
        let span = rate_of(&found.probes[0])..=rate_of(&found.probes[tried - 1]);
        found.probes.extend(sketches.into_iter().filter(|it| !span.contains(&rate_of(it))));
        found.probes.sort_by(|a, b| rate_of(a).total_cmp(&rate_of(b)));
        found.shown = found.probes.partition_point(|it| rate_of(it) < shown);
        Ok(found)
    }

    /// The answer alone, starting from the share of its throughput that a like server has kept.
    pub fn near(&self, flat_out: f64, share: f64) -> Result<Found, SweepError> {
        let start = LADDER.partition_point(|&rung| rung < share).min(LADDER.len() - 1);
        Ok(self.found(self.walk(flat_out, start, None)?))
    }

    /// Goes up or down the ladder until the promise is kept on one rung and broken on the next,
    /// and then halves the gap. `above` is a probe that has decided the next rung already.
    fn walk(
        &self,
        flat_out: f64,
        start: usize,
        above: Option<&Probed>,
    ) -> Result<Vec<Probed>, SweepError> {
        let mut probes = vec![self.in_full(LADDER[start] * flat_out)?];
        let goes_up = self.keeps(&probes[0]);
        let mut rungs = if goes_up { &LADDER[start + 1..] } else { &LADDER[..start] }.to_vec();
        if goes_up {
            rungs.reverse();
            probes.extend(above.cloned());
        }
        while self.keeps(&probes[probes.len() - 1]) == goes_up
            && let Some(share) = rungs.pop()
        {
            probes.push(self.in_full(share * flat_out)?);
        }
        probes.sort_by(|a, b| rate_of(a).total_cmp(&rate_of(b)));
        let kept = probes.iter().rposition(|it| self.keeps(it));
        if let Some([low, high]) = kept.and_then(|place| probes.get(place..place + 2)) {
            bisect((rate_of(low), rate_of(high)), RESOLUTION, |rate| {
                probes.push(self.in_full(rate)?);
                Ok::<bool, SweepError>(self.keeps(&probes[probes.len() - 1]))
            })?;
            probes.sort_by(|a, b| rate_of(a).total_cmp(&rate_of(b)));
        }
        Ok(probes)
    }

    fn found(&self, probes: Vec<Probed>) -> Found {
        let done = |place: usize| rate_of(&probes[place]) * (1.0 - probes[place].1.failure_share());
        let kept = (0..probes.len()).filter(|&place| self.keeps(&probes[place]));
        let best = kept.max_by(|&a, &b| done(a).total_cmp(&done(b)));
        Found { rate: best.map_or(0.0, done), shown: best.unwrap_or(0), probes }
    }
}

fn rate_of((variant, _): &Probed) -> f64 {
    variant.offered_rate().unwrap_or_default()
}
