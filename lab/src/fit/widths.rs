//! How wide the ranges must be, from the blind errors at all points of the headline studies.

use std::collections::BTreeMap;

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::base::statistics::{equal_shares, weighted_quantile};
use pgcurve_experiment::machines::fitted::{Conditions, Widths, gain_scale};

use super::library::{Library, Spot};
use super::runs::Outcome;

const COVERAGE: f64 = 0.9;

/// Errors are the logarithms of simulated over measured.
pub struct BlindError {
    pub spot: Spot,
    pub family: String,
    machine: String,
    pub conditions: Conditions,
    pub error: f64,
    /// Less that of the curve's lowest point, unless it is that one.
    calibrated: Option<f64>,
    /// That of its gain over the earlier build, over the gain's scale.
    of_gain: Option<f64>,
}

impl BlindError {
    pub fn at(spot: Spot, library: &Library, outcomes: &BTreeMap<Spot, Outcome>) -> BlindError {
        let variant = library.variant(spot.curve);
        let error_at = |spot: Spot| {
            let measured = library
                .variant(spot.curve)
                .measured
                .iter()
                .find(|point| spot.curve.at(point) == spot);
            libm::log(outcomes[&spot].tps / measured.expect("only measured points are run").tps)
        };
        let (error, lowest) = (error_at(spot), spot.curve.at(&variant.measured[0]));
        let of_gain = |(earlier, _)| {
            (error - error_at(earlier)) / gain_scale(outcomes[&spot].tps / outcomes[&earlier].tps)
        };
        BlindError {
            spot,
            family: variant.family().unwrap_or_default().to_owned(),
            machine: variant.sheet.name.clone(),
            conditions: outcomes[&spot].conditions,
            error,
            calibrated: (spot != lowest).then(|| error - error_at(lowest)),
            of_gain: library.earlier(spot).map(of_gain),
        }
    }
}

/// The size that a share of the errors stay within, where each machine weighs the same.
pub fn size_within(
    errors: &[&BlindError],
    share: f64,
    size: impl Fn(&BlindError) -> Option<f64>,
) -> Option<f64> {
    let weights = equal_shares(errors.iter().map(|error| &error.machine));
    weighted_quantile(
        errors.iter().zip(weights).filter_map(|(error, weight)| Some((size(error)?.abs(), weight))),
        share,
    )
}

pub fn widths_of(errors: &[&BlindError]) -> Widths {
    let width = |size: &dyn Fn(&BlindError) -> Option<f64>| {
        size_within(errors, COVERAGE, size).map(|width| rounded(width, 2))
    };
    let by_conditions = |size: fn(&BlindError) -> Option<f64>| {
        let all = [Conditions::Light, Conditions::Network, Conditions::Busy, Conditions::Contended];
        let under = |kind: Conditions| {
            Some((kind, width(&|error| size(error).filter(|_| error.conditions == kind))?))
        };
        all.into_iter().filter_map(under).collect()
    };
    Widths {
        blind: by_conditions(|error| Some(error.error)),
        calibrated: by_conditions(|error| error.calibrated),
        gain: width(&|error| error.of_gain).unwrap_or_default(),
    }
}
