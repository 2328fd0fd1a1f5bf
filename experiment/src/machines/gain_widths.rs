//! How far a real gain may lie from a simulated one on the same machine.

use serde::{Deserialize, Serialize};

/// All three act on the logarithm of a ratio of throughputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct GainWidths {
    /// Either way, whatever the gain.
    pub floor: f64,
    /// The real gain may be so many times the simulated one, at the least and at the most.
    pub least: f64,
    pub most: f64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Whole {
        floor: f64,
        least: f64,
        most: f64,
    },
    /// The files of some releases have one factor, on the gain and on a floor of 0.1.
    Factor(f64),
}

impl From<Stored> for GainWidths {
    fn from(stored: Stored) -> GainWidths {
        match stored {
            Stored::Whole { floor, least, most } => GainWidths { floor, least, most },
            Stored::Factor(by) => GainWidths { floor: 0.1 * by, least: 1.0 - by, most: 1.0 + by },
        }
    }
}

impl GainWidths {
    /// The lowest and the highest gain, where 0.1 is 10% faster.
    pub fn around(&self, gain: f64) -> (f64, f64) {
        let [one, other] = [self.least, self.most].map(|factor| factor * libm::log1p(gain));
        (libm::expm1(one.min(other) - self.floor), libm::expm1(one.max(other) + self.floor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_has_the_range_of_the_gain_that_undoes_it() {
        let widths = GainWidths { floor: 0.03, least: 0.4, most: 2.0 };
        let (gain, loss) = (widths.around(1.0), widths.around(-0.5));
        assert!(gain.0 > 0.0 && ((1.0 + gain.0) * (1.0 + loss.1) - 1.0).abs() < 1e-12);
        assert!(((1.0 + gain.1) * (1.0 + loss.0) - 1.0).abs() < 1e-12);
    }

    #[test]
    fn a_stored_factor_gives_the_range_that_it_gave() {
        let (low, high) = serde_json::from_str::<GainWidths>("1.8").unwrap().around(0.73);
        assert_eq!([low, high].map(|it| (it * 100.0).round()), [-46.0, 456.0]);
    }
}
