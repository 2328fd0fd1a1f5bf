//! How wide the ranges must be, from the blind errors at all points of the headline studies.

use std::collections::BTreeMap;

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::base::statistics::{equal_shares, weighted_quantile};
use pgcurve_experiment::machines::fitted::{Conditions, Difference, Widths};
use pgcurve_experiment::machines::gain_widths::GainWidths;
use pgcurve_sim::REACH;

use super::library::{Library, Spot};
use super::runs::Outcome;

const COVERAGE: f64 = 0.9;
const MEDIAN_DEVIATIONS: f64 = 0.6745;

/// Errors are the logarithms of simulated over measured.
pub struct BlindError {
    pub spot: Spot,
    pub family: String,
    machine: String,
    pub conditions: Conditions,
    pub error: f64,
    /// Less that of the curve's lowest point, unless it is that one.
    calibrated: Option<f64>,
    /// The logarithms of its simulated and its measured gain over the earlier build.
    gains: Option<(Difference, (f64, f64))>,
    /// Its study judges throughputs, and not gains alone.
    pub is_headline: bool,
}

impl BlindError {
    pub fn at(
        spot: Spot,
        is_headline: bool,
        library: &Library,
        outcomes: &BTreeMap<Spot, Outcome>,
    ) -> BlindError {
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
        let earlier = library.earlier(spot).map(|it| it.0);
        let gains = |earlier: Spot| {
            let simulated = libm::log(outcomes[&spot].tps / outcomes[&earlier].tps);
            let releases = [&library.variant(earlier.curve).postgres, &variant.postgres];
            let difference = Difference::between(releases.map(String::as_str));
            (difference, (simulated, simulated - error + error_at(earlier)))
        };
        BlindError {
            spot,
            family: variant.family().unwrap_or_default().to_owned(),
            machine: variant.sheet.name.clone(),
            conditions: outcomes[&spot].conditions,
            error,
            calibrated: (spot != lowest).then(|| error - error_at(lowest)),
            gains: earlier.map(gains),
            is_headline,
        }
    }
}

/// The size that a share of the errors stay within, where each machine weighs the same.
pub fn size_within(
    errors: &[&BlindError],
    share: f64,
    size: impl Fn(&BlindError) -> Option<f64>,
) -> Option<f64> {
    let errors = Vec::from_iter(errors.iter().filter(|error| error.is_headline));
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
    let pairs = |kinds: &[Difference]| {
        let all = errors.iter().filter_map(|error| error.gains);
        Vec::from_iter(all.filter(|(kind, _)| kinds.contains(kind)).map(|(_, gains)| gains))
    };
    let of_releases = |kinds: &[Difference]| {
        let pairs = pairs(kinds);
        Some(gain_widths_of(&pairs, unchanged_within(&pairs, COVERAGE)))
    };
    let patches = pairs(&[Difference::Patch]);
    // A patch that changes nothing shows only the noise of single measurements, so half of those
    // errors set the floor, as if they were normal. Two releases really differ.
    let patch_floor = unchanged_within(&patches, 0.5) * REACH / MEDIAN_DEVIATIONS;
    Widths {
        blind: by_conditions(|error| Some(error.error)),
        calibrated: by_conditions(|error| error.calibrated),
        gain: gain_widths_of(&patches, patch_floor),
        gain_of_release: of_releases(&[Difference::Release]),
        // Only two machines have pairs of old releases, which is too few by themselves.
        gain_of_old_release: of_releases(&[Difference::Release, Difference::OldRelease]),
    }
}

/// The error that a share of the pairs stay within, of those in which the model sees next to no change.
fn unchanged_within(pairs: &[(f64, f64)], share: f64) -> f64 {
    const NO_CHANGE: f64 = 0.03;
    let unchanged = pairs.iter().filter(|pair| pair.0.abs() < NO_CHANGE);
    weighted_quantile(unchanged.map(|pair| ((pair.1 - pair.0).abs(), 1.0)), share)
        .unwrap_or(NO_CHANGE)
}

/// With the floor, its factors hold nine in ten of the larger gains.
fn gain_widths_of(pairs: &[(f64, f64)], floor: f64) -> GainWidths {
    const LARGE: f64 = 0.1;
    let factor = |share: f64, slack: f64| {
        let large = pairs.iter().filter(|pair| pair.0.abs() >= LARGE);
        let needed = large.map(|(own, real)| ((real * own.signum() + slack) / own.abs(), 1.0));
        weighted_quantile(needed, share).unwrap_or(1.0)
    };
    let tail = (1.0 - COVERAGE) / 2.0;
    let (least, most) = (factor(tail, floor).min(1.0), factor(1.0 - tail, -floor).max(1.0));
    let [floor, least, most] = [floor, least, most].map(|it| rounded(it, 2));
    GainWidths { floor, least, most }
}
