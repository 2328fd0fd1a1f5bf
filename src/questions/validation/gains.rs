//! What each build gained over the one before it, measured and simulated.

use super::Validation;
use super::score::Row;

/// A smaller change counts as a tie.
const TIE: f64 = 0.1;
/// A gain or a loss is matched if it is off by no more than this share of its size.
const TOLERANCE: f64 = 1.0 / 3.0;
/// Two builds have a winner if they were measured this far apart.
const LEAD_MIN: f64 = 0.05;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Gain,
    Tie,
    Loss,
}

/// 0.1 is 10% faster.
pub(super) struct Pair<'a> {
    /// None for a gain that was published without a table.
    pub study: Option<&'a str>,
    measured: f64,
    simulated: f64,
}

/// Whether a simulated gain or loss has about the measured size. Nothing, for a measured tie.
pub fn is_gain_matched(measured: f64, simulated: f64) -> Option<bool> {
    (measured.abs() > TIE).then(|| (simulated - measured).abs() <= TOLERANCE * measured.abs())
}

impl Pair<'_> {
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
    /// A pair with a point that gave an own value is left out: that gain went in.
    pub(super) fn pairs(&self) -> Vec<Pair<'_>> {
        let mut pairs = Vec::new();
        for study in &self.studies {
            let (rows, variants) = (Row::all_of(study), &study.scenario.variants);
            let builds = (0..variants.len()).filter_map(|place| {
                Some((&variants[place], &variants[study.scenario.earlier_build(place)?]))
            });
            for (later, earlier) in builds {
                let load = |row: &Row| (row.measured.clients, row.measured.idle_clients);
                for row in
                    rows.iter().filter(|row| row.variant.name == later.name && !row.is_anchor)
                {
                    let base = rows
                        .iter()
                        .find(|base| base.variant.name == earlier.name && load(base) == load(row));
                    pairs.extend(base.map(|base| Pair {
                        study: Some(&study.scenario.name),
                        measured: row.measured.tps / base.measured.tps - 1.0,
                        simulated: row.simulated.tps / base.simulated.tps - 1.0,
                    }));
                }
            }
        }
        let untabled = self.gains.iter().map(|gain| Pair {
            study: None,
            measured: gain.ratio.typical() - 1.0,
            simulated: gain.simulated - 1.0,
        });
        pairs.into_iter().chain(untabled).collect()
    }
}
