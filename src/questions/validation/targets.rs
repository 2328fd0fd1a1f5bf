//! What a validation must show.

use super::gains::{Outcome, Pair};
use super::score::{Row, blind_quantile, blind_share, typical};
use super::tables::percent;
use super::{Replay, Validation};

/// Nine in ten blind points should lie this near.
pub const NEAR: f64 = 0.35;
const PREDICTED: &str = "Median error of the predicted points";

pub(super) struct Target {
    pub what: &'static str,
    pub bounds: (f64, f64),
    pub found: Option<f64>,
}

fn share(of: impl Iterator<Item = bool>) -> Option<f64> {
    let all: Vec<bool> = of.collect();
    (!all.is_empty()).then(|| all.iter().filter(|&&holds| holds).count() as f64 / all.len() as f64)
}

impl Target {
    pub fn all(validation: &Validation) -> Vec<Target> {
        let (rows, pairs) = (&validation.leading_rows(), validation.pairs());
        let gains = pairs.iter().filter(|pair| pair.outcome() == Outcome::Gain);
        let near = blind_share(rows, |row| Some(row.blind_error()? <= NEAR));
        let past_bend = blind_quantile(rows, 0.5, Row::blind_error_past_bend);
        let width = blind_quantile(rows, 0.5, Row::range_width);
        let fitted = share(rows.iter().map(|row| row.predicted_error().is_none()));
        let incidents = |holds: fn(&Replay) -> bool| share(validation.incidents.iter().map(holds));
        let error_if_anchored =
            |is_so: bool| blind_quantile(rows, 0.5, |row| row.error_if_anchored(is_so));
        let of_pairs = |holds: fn(&Pair) -> Option<bool>| share(pairs.iter().filter_map(holds));
        let targets = [
            ("Blind: median error", (0.0, 0.12), error_if_anchored(false)),
            ("Anchored: median error", (0.0, 0.09), error_if_anchored(true)),
            ("Blind and anchored: points within 35%", (0.9, 1.0), near),
            ("Blind and anchored: median error past the bend", (0.0, 0.15), past_bend),
            (
                "Blind and anchored: points that the range holds",
                (0.85, 0.95),
                blind_share(rows, Row::range_holds),
            ),
            ("Blind and anchored: median width of the range", (1.0, 2.0), width),
            (
                "Blind gains within a third of their size",
                (2.0 / 3.0, 1.0),
                share(gains.map(Pair::is_matched)),
            ),
            (
                "Gains of 20% or more whose range excludes zero",
                (0.85, 1.0),
                of_pairs(Pair::excludes_zero),
            ),
            ("Pairs that their range holds", (0.85, 0.95), of_pairs(Pair::range_holds)),
            (
                "Width of a gain's range where nothing changes",
                (0.0, 0.08),
                typical(pairs.iter().filter_map(Pair::width_at_no_change)),
            ),
            (
                "Points off by more than a factor of two",
                (0.0, 0.01),
                share(rows.iter().map(Row::is_far_off)),
            ),
            ("Points that were fitted", (0.0, 0.25), fitted),
            (PREDICTED, (0.0, 0.1), typical(rows.iter().filter_map(Row::predicted_error))),
            ("Incidents in the right direction", (1.0, 1.0), incidents(|it| it.has_direction())),
            (
                "Incidents within a third of their ratio",
                (2.0 / 3.0, 1.0),
                incidents(|it| it.is_near()),
            ),
        ];
        targets.map(|(what, bounds, found)| Target { what, bounds, found }).into()
    }

    pub fn in_force(validation: &Validation) -> Vec<Target> {
        let mut targets = Target::all(validation);
        // A few points cannot be held to shares.
        targets.retain(|target| match validation.studies.is_empty() {
            true => target.found.is_some(),
            false => validation.is_whole || target.what == PREDICTED,
        });
        targets
    }

    pub fn is_met(&self) -> bool {
        self.found.is_none_or(|found| (self.bounds.0..=self.bounds.1).contains(&found))
    }

    pub fn cells(&self) -> Vec<String> {
        let found = percent(self.found);
        let (bound, found) = match (self.bounds.0 * 100.0, self.bounds.1 * 100.0) {
            (0.0, high) => (format!("at most {high:.0}%"), found),
            (low, 100.0) => (format!("at least {low:.0}%"), found),
            (low, high @ ..100.0) => (format!("{low:.0}% to {high:.0}%"), found),
            _ => (
                format!("at most {} times", self.bounds.1),
                self.found.map_or(found, |factor| format!("{factor:.2} times")),
            ),
        };
        vec![
            self.what.to_owned(),
            bound,
            found,
            if self.is_met() { "met" } else { "MISSED" }.to_owned(),
        ]
    }
}
