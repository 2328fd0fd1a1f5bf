//! When a cell has had enough runs, and what they say.
//!
//! A map makes hundreds of tests: each cell at each look. They share one risk of 5% (Bonferroni),
//! so that a patch which changes nothing gets a verdict nowhere in 19 maps of 20.

use crate::base::statistics::gain_within;
use crate::results::comparison::Verdict;

const RISK: f64 = 0.05;
/// No benchmark of a real server would confirm less.
const VERDICT_FROM: f64 = 0.01;
/// An interval within so much of zero needs no more runs.
const MATTERS_FROM: f64 = 0.02;
/// A gain hints at a verdict if it would get one at this risk.
const HINT_RISK: f64 = 0.3;

pub(super) struct Judge {
    risk: f64,
}

pub(super) struct Judgement {
    pub gain: f64,
    pub interval: (f64, f64),
    pub verdict: Verdict,
    /// More runs may yet give a verdict.
    pub is_open: bool,
}

impl Judge {
    pub fn new(cells: usize, looks: &[u32]) -> Judge {
        Judge { risk: RISK / (cells * looks.len()) as f64 }
    }

    pub fn judgement(&self, ratios: &[f64]) -> Judgement {
        let (gain, interval) = gain_within(ratios, self.risk);
        let verdict = match ratios {
            [1.0] => Verdict::NoDetectableDifference,
            _ => match Verdict::of(gain, interval) {
                Verdict::Faster | Verdict::Slower if gain.abs() < VERDICT_FROM => {
                    Verdict::Negligible
                }
                verdict => verdict,
            },
        };
        let (low, high) = interval.unwrap_or((gain, gain));
        let hints =
            gain_within(ratios, HINT_RISK).1.is_some_and(|(low, high)| low > 0.0 || high < 0.0);
        let is_open =
            verdict == Verdict::NoDetectableDifference && hints && high.max(-low) > MATTERS_FROM;
        Judgement { gain, interval: (low, high), verdict, is_open }
    }
}

#[cfg(test)]
mod tests {
    use pgcurve_sim::mix;

    use super::*;

    const LOOKS: [u32; 3] = [5, 10, 20];
    const CELLS: u64 = 90;

    /// The verdict and the pairs that it took, where a ratio has a deviation of 3%.
    fn judged(seed: u64, gain: f64) -> (Verdict, usize) {
        let judge = Judge::new(CELLS as usize, &LOOKS);
        let normal = |run: u64| {
            (0..12).map(|i| mix(mix(seed, run), i) as f64 / u64::MAX as f64).sum::<f64>() - 6.0
        };
        let ratios: Vec<f64> =
            (0..20).map(|run| (1.0 + gain) * libm::exp(0.03 * normal(run))).collect();
        let last = LOOKS
            .iter()
            .map(|&it| it as usize)
            .find(|&it| !judge.judgement(&ratios[..it]).is_open)
            .unwrap_or(20);
        (judge.judgement(&ratios[..last]).verdict, last)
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
