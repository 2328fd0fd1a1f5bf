//! The one estimator: from pairs of runs on the same seeds to a gain, its noise and a verdict, and
//! whether there are enough of them.

use distrs::StudentsT;
use pgcurve_models::Measurement;

use crate::results::comparison::Verdict;

/// An interval needs this many pairs of runs.
pub const PAIRS_MIN: usize = 5;
/// In a search, a smaller gain gets no verdict. No benchmark of a real server would confirm it.
pub const NEGLIGIBLE: f64 = 0.01;
const RISK: f64 = 0.05;
/// Code layout alone moves a real server by more than this.
const RESOLUTION: f64 = 0.001;
/// A smaller difference is not worth more runs, or longer ones.
pub const MATTERS_FROM: f64 = 0.02;
/// A gain hints at a verdict if it would get one at this risk.
const HINT_RISK: f64 = 0.3;

#[derive(Clone, Copy)]
pub struct Estimator {
    /// That an interval misses the truth.
    risk: f64,
    /// A smaller gain is negligible, however sure.
    gain_min: f64,
}

/// A gain of 0.1 is 10% faster.
pub struct Estimate {
    pub gain: f64,
    pub interval: Option<(f64, f64)>,
    pub verdict: Verdict,
    /// More runs may yet give a verdict.
    pub is_open: bool,
}

impl Estimate {
    /// The interval, which is the gain alone if there are too few runs for one.
    pub fn noise(&self) -> (f64, f64) {
        self.interval.unwrap_or((self.gain, self.gain))
    }
}

impl Estimator {
    /// For a comparison that was asked for by itself.
    pub const ALONE: Estimator = Estimator { risk: RISK, gain_min: RESOLUTION };

    /// For a search through so many comparisons. They share one risk (Bonferroni), so that a change
    /// which does nothing gets a verdict nowhere in 19 searches of 20.
    pub fn among(tests: usize) -> Estimator {
        Estimator { risk: RISK / tests as f64, gain_min: NEGLIGIBLE }
    }

    /// The runs of both have the same seeds, in the same order.
    pub fn of_runs(&self, own: &[Measurement], base: &[Measurement]) -> Estimate {
        self.of(&Vec::from_iter(own.iter().zip(base).map(|(own, base)| own.tps() / base.tps())))
    }

    /// Each ratio is of two throughputs on one seed.
    pub fn of(&self, ratios: &[f64]) -> Estimate {
        let (gain, interval) = gain_within(ratios, self.risk);
        let verdict = match interval {
            None => Verdict::TooFewRuns,
            Some((low, high)) if low <= 0.0 && high >= 0.0 => Verdict::NoDetectableDifference,
            Some(_) if gain.abs() < self.gain_min => Verdict::Negligible,
            Some(_) if gain > 0.0 => Verdict::Faster,
            Some(_) => Verdict::Slower,
        };
        let matters = interval.is_some_and(|(low, high)| high.max(-low) > MATTERS_FROM);
        let (_, hinted) = gain_within(ratios, HINT_RISK);
        let hints = hinted.is_some_and(|(low, high)| low > 0.0 || high < 0.0);
        let is_open = verdict == Verdict::NoDetectableDifference && hints && matters;
        Estimate { gain, interval, verdict, is_open }
    }
}

/// The mean, and how far from it the true one lies at most, but for the risk (Student's t).
pub fn mean_within(values: &[f64], risk: f64) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|it| (it - mean) * (it - mean)).sum::<f64>() / (count - 1.0);
    (mean, StudentsT::ppf(1.0 - risk / 2.0, (count - 1.0).max(1.0)) * (variance / count).sqrt())
}

fn gain_within(ratios: &[f64], risk: f64) -> (f64, Option<(f64, f64)>) {
    let (mean, reach) = mean_within(&Vec::from_iter(ratios.iter().copied().map(libm::log)), risk);
    let interval = (libm::expm1(mean - reach), libm::expm1(mean + reach));
    (libm::expm1(mean), (ratios.len() >= PAIRS_MIN).then_some(interval))
}

#[cfg(test)]
mod tests {
    use pgcurve_sim::mix;

    use super::*;

    const LOOKS: [u32; 3] = [5, 10, 20];
    const CELLS: u64 = 90;

    /// The verdict and the pairs that it took, where a ratio has a deviation of 3%.
    fn judged(seed: u64, gain: f64) -> (Verdict, usize) {
        let estimator = Estimator::among(CELLS as usize * LOOKS.len());
        let normal = |run: u64| {
            (0..12).map(|i| mix(mix(seed, run), i) as f64 / u64::MAX as f64).sum::<f64>() - 6.0
        };
        let ratios: Vec<f64> =
            (0..20).map(|run| (1.0 + gain) * libm::exp(0.03 * normal(run))).collect();
        let last = LOOKS
            .iter()
            .map(|&it| it as usize)
            .find(|&it| !estimator.of(&ratios[..it]).is_open)
            .unwrap_or(20);
        (estimator.of(&ratios[..last]).verdict, last)
    }

    #[test]
    fn a_gain_has_the_interval_worked_out_by_hand() {
        let ratios = [0.08, 0.09, 0.10, 0.11, 0.12].map(libm::exp);
        let Estimate { gain, interval, .. } = Estimator::ALONE.of(&ratios);
        let (low, high) = interval.unwrap();
        // The standard error is 0.00707, which t stretches to 0.01963.
        for (found, log) in [(gain, 0.1), (low, 0.08037), (high, 0.11963)] {
            assert!((found - libm::expm1(log)).abs() < 1e-4);
        }
        assert_eq!(Estimator::ALONE.of(&ratios[..4]).interval, None);
    }

    #[test]
    fn noise_alone_gets_a_verdict_in_at_most_one_map_of_twenty() {
        let has_verdict = |map: &u64| {
            (0..CELLS).any(|cell| judged(mix(*map, cell), 0.0).0 != Verdict::NoDetectableDifference)
        };
        assert!((0..200).filter(has_verdict).count() <= 10);
    }

    #[test]
    fn runs_go_to_the_cells_whose_verdict_is_open() {
        let pairs = |gain: f64| (0..100).map(|seed| judged(seed, gain).1).sum::<usize>();
        assert!(pairs(0.04) > pairs(0.0) && pairs(0.04) > 2 * pairs(0.5));
        assert!((0..100).all(|seed| judged(seed, -0.15).0 == Verdict::Slower));
    }
}
