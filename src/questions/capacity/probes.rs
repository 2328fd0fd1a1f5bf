//! What the runs at some rates say of the promise.

use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::scenario::Variant;
use pgcurve_models::Measurement;

/// Of the normal distribution, for nine times in ten.
const DEVIATIONS: f64 = 1.645;

/// The variant at one rate, and what it did.
#[derive(Clone)]
pub(super) struct Probed {
    pub variant: Variant,
    pub point: PointResult,
    /// In the median of its runs.
    pub keeps: bool,
    /// So many of its runs agree that it is no chance.
    pub is_sure: bool,
}

impl Probed {
    pub fn new(
        variant: Variant,
        point: PointResult,
        runs: &[Measurement],
        promise_ms: f64,
    ) -> Probed {
        let is_held = point.holds(variant.offered_rate().unwrap_or_default());
        let keeps = is_held && point.latency.p99_ms <= promise_ms;
        let in_time = runs.iter().filter(|run| run.responses.p99_ms <= promise_ms).count();
        Probed { variant, point, keeps, is_sure: !is_held || is_one_sided(in_time, runs.len()) }
    }

    pub fn rate(&self) -> f64 {
        self.variant.offered_rate().unwrap_or_default()
    }

    pub fn surely_keeps(&self) -> bool {
        self.keeps && self.is_sure
    }

    pub fn may_keep(&self) -> bool {
        self.keeps || !self.is_sure
    }
}

/// A sign test. Runs that all agree pass it, however few they are.
fn is_one_sided(yes: usize, all: usize) -> bool {
    let lead = yes.abs_diff(all - yes);
    lead == all || lead as f64 >= DEVIATIONS * (all as f64).sqrt()
}

pub(super) struct Found {
    /// Without the transactions that fail.
    pub rate: f64,
    /// The factors by which other runs could lower and raise it.
    pub noise: (f64, f64),
    /// In the order of their rates.
    pub probes: Vec<Probed>,
    /// The place of the one at that rate, or else of the lightest.
    pub shown: usize,
}

impl Found {
    pub fn among(probes: Vec<Probed>) -> Found {
        let done = |it: &Probed| it.rate() * (1.0 - it.point.failure_share());
        let kept = probes.iter().enumerate().filter(|it| it.1.keeps);
        let Some((shown, best)) = kept.max_by(|a, b| done(a.1).total_cmp(&done(b.1))) else {
            return Found { rate: 0.0, noise: (1.0, 1.0), shown: 0, probes };
        };
        let (below, above) = (&probes[..=shown], &probes[shown..]);
        let low = below.iter().rfind(|it| it.surely_keeps()).unwrap_or(&below[0]);
        let high = above.iter().find(|it| !it.may_keep()).unwrap_or(&above[above.len() - 1]);
        let noise = (low.rate() / best.rate(), high.rate() / best.rate());
        Found { rate: done(best), noise, shown, probes }
    }

    /// They draw the curve where no full run has.
    pub fn with_sketches(mut self, sketches: Vec<Probed>) -> Found {
        let shown = self.probes[self.shown].rate();
        let span = self.probes[0].rate()..=self.probes[self.probes.len() - 1].rate();
        self.probes.extend(sketches.into_iter().filter(|it| !span.contains(&it.rate())));
        self.probes.sort_by(|a, b| a.rate().total_cmp(&b.rate()));
        Found { shown: self.probes.partition_point(|it| it.rate() < shown), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_majority_counts_if_a_coin_would_give_it_about_once_in_sixteen_times() {
        let sure = |all: usize| Vec::from_iter((0..=all).filter(|&yes| is_one_sided(yes, all)));
        assert_eq!(sure(4), [0, 4]);
        assert_eq!(sure(10), [0, 1, 2, 8, 9, 10]);
    }
}
