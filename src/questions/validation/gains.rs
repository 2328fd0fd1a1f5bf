//! What each build gained over the one before it, measured and simulated.

use pgcurve_experiment::results::comparison::Gain;

use super::{Untabled, Validation};

/// A smaller change counts as a tie.
const TIE: f64 = 0.1;
/// A gain or a loss is matched if it is off by no more than this share of its size.
const TOLERANCE: f64 = 1.0 / 3.0;
/// Two builds have a winner if they were measured this far apart.
const LEAD_MIN: f64 = 0.05;
const LARGE: f64 = 0.2;
const NO_CHANGE: f64 = 0.005;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Gain,
    Tie,
    Loss,
}

/// 0.1 is 10% faster.
#[derive(Clone)]
pub(super) struct Pair {
    /// None for a gain that was published without a table.
    pub study: Option<String>,
    measured: f64,
    simulated: f64,
    range: Option<(f64, f64)>,
}

/// Whether a simulated gain or loss has about the measured size. Nothing, for a measured tie.
pub fn is_gain_matched(measured: f64, simulated: f64) -> Option<bool> {
    (measured.abs() > TIE).then(|| (simulated - measured).abs() <= TOLERANCE * measured.abs())
}

impl Pair {
    pub fn new(study: Option<&str>, measured: f64, simulated: &Gain) -> Pair {
        let study = study.map(str::to_owned);
        Pair { study, measured, simulated: simulated.gain, range: simulated.range }
    }

    pub fn range_holds(&self) -> Option<bool> {
        self.range.map(|(low, high)| (low..=high).contains(&self.measured))
    }

    /// For a large gain: whether its range says that there is one.
    pub fn excludes_zero(&self) -> Option<bool> {
        self.range.filter(|_| self.measured >= LARGE).map(|(low, _)| low > 0.0)
    }

    /// Where the model sees next to no change.
    pub fn width_at_no_change(&self) -> Option<f64> {
        self.range.filter(|_| self.simulated.abs() < NO_CHANGE).map(|(low, high)| high - low)
    }

    pub fn outcome(&self) -> Outcome {
        match self.measured {
            gain if gain > TIE => Outcome::Gain,
            loss if loss < -TIE => Outcome::Loss,
            _ => Outcome::Tie,
        }
    }

    pub fn is_matched(&self) -> bool {
        is_gain_matched(self.measured, self.simulated).unwrap_or(self.simulated.abs() <= TIE)
    }

    pub fn has_right_winner(&self) -> Option<bool> {
        (self.measured.abs() > LEAD_MIN).then_some(self.measured * self.simulated > 0.0)
    }
}

impl Validation<'_> {
    pub(super) fn pairs(&self) -> Vec<Pair> {
        let untabled = |it: &Untabled| Pair::new(None, it.ratio.typical() - 1.0, &it.simulated);
        let tabled = self.studies.iter().flat_map(|study| study.pairs.clone());
        tabled.chain(self.gains.iter().map(untabled)).collect()
    }
}
