//! What a validation must show.

use super::gains::Outcome;
use super::score::{Row, blind_quantile, blind_share, typical};
use super::tables::percent;
use super::{Replay, Validation};

/// Nine in ten blind points should lie this near.
pub const NEAR: f64 = 0.35;

pub struct Target {
    pub what: &'static str,
    pub bound: String,
    pub found: String,
    pub is_met: bool,
}

fn share(of: impl Iterator<Item = bool>) -> Option<f64> {
    let all: Vec<bool> = of.collect();
    (!all.is_empty()).then(|| all.iter().filter(|&&holds| holds).count() as f64 / all.len() as f64)
}

impl Target {
    fn within(what: &'static str, low: f64, high: f64, found: Option<f64>) -> Target {
        let bound = match (low * 100.0, high * 100.0) {
            (0.0, high) => format!("at most {high:.0}%"),
            (low, 100.0) => format!("at least {low:.0}%"),
            (low, high) => format!("{low:.0}% to {high:.0}%"),
        };
        Target {
            what,
            bound,
            found: percent(found),
            is_met: found.is_none_or(|found| (low..=high).contains(&found)),
        }
    }

    pub fn all(validation: &Validation) -> Vec<Target> {
        let of_incidents = |what: &'static str, least: f64, holds: fn(&Replay) -> bool| {
            Some(Target::within(
                what,
                least,
                1.0,
                Some(share(validation.incidents.iter().map(holds))?),
            ))
        };
        let mut targets =
            if validation.studies.is_empty() { Vec::new() } else { Target::of_studies(validation) };
        targets
            .extend(of_incidents("Incidents in the right direction", 1.0, |it| it.has_direction()));
        targets.extend(of_incidents("Incidents within a third of their ratio", 2.0 / 3.0, |it| {
            it.is_near()
        }));
        targets
    }

    fn of_studies(validation: &Validation) -> Vec<Target> {
        let rows = validation.leading_rows();
        let predicted = typical(rows.iter().filter_map(Row::predicted_error));
        let predicted = Target::within("Median error of the predicted points", 0.0, 0.1, predicted);
        // A few points cannot be held to shares.
        if !validation.is_whole {
            return vec![predicted];
        }
        let (pairs, width) = (validation.pairs(), blind_quantile(&rows, 0.5, Row::range_width));
        let gains = pairs.iter().filter(|pair| pair.outcome() == Outcome::Gain);
        vec![
            Target::within(
                "Blind: median error",
                0.0,
                0.12,
                blind_quantile(&rows, 0.5, Row::blind_error),
            ),
            Target::within(
                "Blind: points within 35%",
                0.9,
                1.0,
                blind_share(&rows, |row| Some(row.blind_error()? <= NEAR)),
            ),
            Target::within(
                "Blind: median error past the bend",
                0.0,
                0.15,
                blind_quantile(&rows, 0.5, Row::blind_error_past_bend),
            ),
            Target::within(
                "Blind: points that the range holds",
                0.85,
                0.95,
                blind_share(&rows, Row::range_holds),
            ),
            Target {
                what: "Blind: median width of the range",
                bound: "at most 2 times".to_owned(),
                found: width.map_or("-".to_owned(), |width| format!("{width:.2} times")),
                is_met: width.is_some_and(|width| width <= 2.0),
            },
            Target::within(
                "Gains within a third of their size",
                2.0 / 3.0,
                1.0,
                share(gains.map(|pair| pair.is_matched())),
            ),
            Target::within(
                "Points that were fitted",
                0.0,
                0.25,
                share(rows.iter().map(|row| row.predicted_error().is_none())),
            ),
            predicted,
        ]
    }
}
