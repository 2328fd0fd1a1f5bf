//! Each variant against its base, run by run on paired seeds.

use super::ranges;
use crate::estimate::{Estimate, Estimator};
use crate::results::comparison::{Comparison, Gain, Verdict};
use crate::results::{PointResult, RunRecord, ScenarioRecord};

/// A variant that names no base is compared with the first.
pub fn of(scenario: &ScenarioRecord, points: &[PointResult]) -> Vec<Comparison> {
    let compare = |variant: &str, base: &str| {
        let [own, bases] =
            [variant, base].map(|name| points.iter().filter(move |p| p.variant == name));
        Comparison::new(
            variant,
            base,
            own.zip(bases).map(|(own, base)| Gain::new(scenario, own, base)).collect(),
        )
    };
    let (first, others) = (&scenario.variants[0].name, &scenario.variants[1..]);
    others
        .iter()
        .map(|variant| compare(&variant.name, variant.base.as_ref().unwrap_or(first)))
        .collect()
}

impl Comparison {
    fn new(variant: &str, base: &str, gains: Vec<Gain>) -> Comparison {
        let any = |alone: bool, verdict: Verdict| {
            gains.iter().any(|g| (g.clients == 1) == alone && g.verdict == verdict)
        };
        Comparison {
            variant: variant.to_owned(),
            base: base.to_owned(),
            loses_at_one_client: any(true, Verdict::Slower) && any(false, Verdict::Faster),
            gains,
        }
    }
}

impl Gain {
    pub fn new(scenario: &ScenarioRecord, own: &PointResult, base: &PointResult) -> Gain {
        // A run that had to go on was not to be trusted at the length where its twin stopped.
        let ratio =
            |(own_run, base_run): (&RunRecord, &RunRecord)| match own.settled && base.settled {
                true => own_run.tps / base_run.tps,
                false => own_run.tps_over(base_run),
            };
        let ratios: Vec<f64> = own.runs.iter().zip(&base.runs).map(ratio).collect();
        let Estimate { gain, interval, verdict, .. } = Estimator::ALONE.of(&ratios);
        let is_lawful = own.broken_law.is_none() && base.broken_law.is_none();
        let verdict = if is_lawful { verdict } else { Verdict::NoSteadyState };
        let noise = interval.or_else(|| noise_within_runs(gain, own, base));
        let range = ranges::of_gain(scenario, gain, noise, own, base);
        Gain {
            clients: own.clients,
            idle_clients: own.idle_clients,
            gain,
            interval,
            verdict,
            range,
        }
    }
}

/// Too few runs show no scatter among them, but each knows its own precision.
fn noise_within_runs(gain: f64, own: &PointResult, base: &PointResult) -> Option<(f64, f64)> {
    let pairs = own.runs.iter().zip(&base.runs);
    let differing = pairs.clone().filter(|(own, base)| own.fingerprint != base.fingerprint);
    let precisions = differing.flat_map(|(own, base)| [own.precision, base.precision]);
    let width = precisions.fold(0.0, libm::hypot) / pairs.count() as f64;
    let end = |side: f64| (1.0 + gain) * libm::exp(side * width) - 1.0;
    width.is_finite().then(|| (end(-1.0), end(1.0)))
}
