//! Each variant against its base, run by run on paired seeds.

use super::ranges;
use crate::base::statistics::paired_gain;
use crate::results::comparison::{Comparison, Gain, Verdict};
use crate::results::{PointResult, RunRecord, ScenarioRecord};

/// Code layout alone moves a real server by more than this.
const RESOLUTION: f64 = 0.001;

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
    fn new(scenario: &ScenarioRecord, own: &PointResult, base: &PointResult) -> Gain {
        // A run that had to go on was not to be trusted at the length where its twin stopped.
        let ratio =
            |(own_run, base_run): (&RunRecord, &RunRecord)| match own.settled && base.settled {
                true => own_run.tps / base_run.tps,
                false => own_run.tps_over(base_run),
            };
        let ratios: Vec<f64> = own.runs.iter().zip(&base.runs).map(ratio).collect();
        let (gain, interval) = paired_gain(&ratios);
        let is_lawful = own.broken_law.is_none() && base.broken_law.is_none();
        let verdict = if is_lawful { Verdict::of(gain, interval) } else { Verdict::NoSteadyState };
        let gain = Gain {
            clients: own.clients,
            idle_clients: own.idle_clients,
            gain,
            interval,
            verdict,
            range: None,
        };
        Gain { range: ranges::of_gain(scenario, &gain, own, base), ..gain }
    }
}

impl Verdict {
    pub fn of(gain: f64, interval: Option<(f64, f64)>) -> Verdict {
        match interval {
            None => Verdict::TooFewRuns,
            Some((low, high)) if low <= 0.0 && high >= 0.0 => Verdict::NoDetectableDifference,
            Some((low, high)) if low.abs().max(high.abs()) < RESOLUTION => Verdict::Negligible,
            Some(_) if gain > 0.0 => Verdict::Faster,
            Some(_) => Verdict::Slower,
        }
    }
}
