//! The search for one variant and one pool.
//!
//! No rate above what the server does flat out counts. A server that falls behind ends up flat
//! out, and so stays behind, even where a short run at that rate looks well.
//!
//! Short runs sketch the curve of the latency, and say where to look. Only a full run shows that
//! the promise is kept.

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::machines::fitted::Values;
use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::scenario::{Scenario, Variant};
use pgcurve_experiment::solving::bisect;
use pgcurve_experiment::sweep::{ENDLESS_RATE, Point, SweepError, in_parallel};
use pgcurve_models::{
    Measurement, PRECISION, RATE, STRETCH_MAX, TRANSACTIONS, statements_per_transaction,
};

use super::Question;
use super::probes::{Found, Probed};

/// The rates that are tried first, as shares of the throughput flat out.
const LADDER: [f64; 8] = [0.02, 0.2, 0.4, 0.6, 0.75, 0.85, 0.93, 0.98];
/// A sketch's part of a run's least length.
const SKETCH: f64 = 0.25;
/// A queue only grows in a longer run, so a sketch that takes so many promises needs no full run.
const CLEARLY_BROKEN: f64 = 1.5;
/// The search ends when it knows the rate to this share.
const RESOLUTION: f64 = 0.025;
const RESOLUTION_OF_NOISE: f64 = 0.1;
/// Just above a rung of the ladder.
const STEEP_FROM: f64 = 0.86;
/// The runs of a rate below that, and those that it gets if they disagree.
const REPEATS: [u32; 2] = [4, 10];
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
/// The costs that no faster core shortens.
const WAITS: [&str; 3] = ["log_flush_us", "disk_read_us", "network_us"];

#[derive(Clone)]
pub(super) struct Search<'a> {
    pub question: &'a Question<'a>,
    pub variant: Variant,
    pub clients: u32,
    pub idle_clients: u32,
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

    fn run(&self, variant: &Variant) -> Result<(PointResult, Measurement), SweepError> {
        let Search { clients, idle_clients, question, .. } = *self;
        question.runner.probe(question.scenario, Point { variant, clients, idle_clients })
    }

    pub fn flat_out(&self) -> Result<(PointResult, Measurement), SweepError> {
        self.run(&self.unpaced())
    }

    pub fn roughly_flat_out(&self) -> Result<(PointResult, Measurement), SweepError> {
        self.run(&self.paced(ENDLESS_RATE, self.length() / 4.0, ROUGH))
    }

    fn probe(&self, rate: f64, transactions: f64, runs: u32) -> Result<Probed, SweepError> {
        let Search { clients, idle_clients, question, .. } = *self;
        let variant = self.paced(rounded(rate, 4).max(1e-3), transactions, 0.0);
        let (calibration, variants) = (None, Vec::new());
        let runs = runs.max(question.scenario.runs);
        let plain = Scenario { calibration, variants, runs, ..question.scenario.clone() };
        let point = Point { variant: &variant, clients, idle_clients };
        let runs = question.runner.runs(&plain, point, 0..runs)?;
        let point = PointResult::new(&plain, point, &runs);
        Ok(Probed::new(variant, point, &runs, question.promise_ms))
    }

    /// Near the limit the latency rises so steeply that one run decides. Further down a few rare
    /// events do, such as two reports that meet.
    pub fn in_full(&self, rate: f64, flat_out: f64) -> Result<Probed, SweepError> {
        let (length, to_queue) = (self.length(), rate * PROMISES * self.question.promise_ms / 1e3);
        let probe =
            |runs: u32| self.probe(rate, to_queue.clamp(length, LENGTHS_MAX * length), runs);
        if is_near_the_limit(rate, flat_out) {
            return probe(1);
        }
        let first = probe(REPEATS[0])?;
        if first.is_sure { Ok(first) } else { probe(REPEATS[1]) }
    }

    /// The answer, among probes that draw the whole curve.
    pub fn with_curve(&self, flat_out: f64) -> Result<Found, SweepError> {
        let sketch = |share: &f64| self.probe(share * flat_out, SKETCH * self.length(), 1);
        let sketches = in_parallel(&LADDER, sketch)?;
        // A light load can be the slower one, on CPUs that have gone to sleep.
        let p99 = |rung: &usize| sketches[*rung].point.latency.p99_ms;
        let quickest = (0..LADDER.len()).min_by(|a, b| p99(a).total_cmp(&p99(b)));
        let start = sketches.iter().rposition(|it| it.keeps).or(quickest).unwrap_or(0);
        let is_clearly_broken =
            |it: &&Probed| it.point.latency.p99_ms > CLEARLY_BROKEN * self.question.promise_ms;
        let next = sketches.get(start + 1).filter(|it| is_near_the_limit(it.rate(), flat_out));
        let full = self.walk(flat_out, start, next.filter(is_clearly_broken))?;
        Ok(Found::among(full).with_sketches(sketches))
    }

    /// The answer alone, starting from the share of its throughput that a like server has kept.
    pub fn near(&self, flat_out: f64, share: f64) -> Result<Found, SweepError> {
        let start = LADDER.partition_point(|&rung| rung < share).min(LADDER.len() - 1);
        Ok(Found::among(self.walk(flat_out, start, None)?))
    }

    /// The capacity of a server that takes so many `times` as long for everything, unless that is
    /// just as many times lower. Under a tight promise it is lower still, down to none.
    pub fn when_slower(
        &self,
        found: &Found,
        flat_out: f64,
        times: f64,
    ) -> Result<Option<f64>, SweepError> {
        let has_room =
            |it: &&Probed| it.keeps && times * it.point.latency.p99_ms <= self.question.promise_ms;
        let share = found.probes.iter().rfind(has_room).map_or(0.0, |it| it.rate() / flat_out);
        if found.rate == 0.0 || is_near_the_limit(share, 1.0) {
            return Ok(None);
        }
        let mut factors = Values::from([("core_speed".to_owned(), 1.0 / times)]);
        factors.extend(WAITS.map(|key| (key.to_owned(), times)));
        let slower = Search { variant: self.variant.scaled(&factors), ..*self };
        Ok(Some(slower.near(slower.flat_out()?.0.tps, share)?.rate))
    }

    /// Goes down the ladder until the promise is surely kept, and up until it is surely broken. Then
    /// it halves the gaps. `above` is a probe that has decided the next rung already.
    fn walk(
        &self,
        flat_out: f64,
        start: usize,
        above: Option<&Probed>,
    ) -> Result<Vec<Probed>, SweepError> {
        let mut probes = Vec::new();
        for share in LADDER[..=start].iter().rev() {
            probes.insert(0, self.in_full(share * flat_out, flat_out)?);
            if probes[0].surely_keeps() {
                break;
            }
        }
        probes.extend(above.filter(|_| probes[probes.len() - 1].may_keep()).cloned());
        for share in &LADDER[start + 1..] {
            if probes[probes.len() - 1].may_keep() {
                probes.push(self.in_full(share * flat_out, flat_out)?);
            }
        }
        self.narrow(&mut probes, flat_out, |it| it.keeps, RESOLUTION)?;
        self.narrow(&mut probes, flat_out, Probed::surely_keeps, RESOLUTION_OF_NOISE)?;
        self.narrow(&mut probes, flat_out, Probed::may_keep, RESOLUTION_OF_NOISE)?;
        Ok(probes)
    }

    /// Adds probes in the gap above the last that `holds`.
    fn narrow(
        &self,
        probes: &mut Vec<Probed>,
        flat_out: f64,
        holds: fn(&Probed) -> bool,
        resolution: f64,
    ) -> Result<(), SweepError> {
        let last = probes.iter().rposition(holds);
        if let Some([low, high]) = last.and_then(|place| probes.get(place..place + 2)) {
            bisect((low.rate(), high.rate()), resolution, |rate| {
                probes.push(self.in_full(rate, flat_out)?);
                Ok::<bool, SweepError>(holds(&probes[probes.len() - 1]))
            })?;
            probes.sort_by(|a, b| a.rate().total_cmp(&b.rate()));
        }
        Ok(())
    }
}

pub(super) fn is_near_the_limit(rate: f64, flat_out: f64) -> bool {
    rate > STEEP_FROM * flat_out
}
