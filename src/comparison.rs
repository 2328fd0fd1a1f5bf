//! Each variant against its base, run by run on paired seeds.

use serde::{Deserialize, Serialize};

use crate::results::{PointResult, ScenarioRecord};
use crate::statistics::paired_gain;

/// Code layout alone moves a real server by more than this.
const RESOLUTION: f64 = 0.001;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub variant: String,
    pub base: String,
    /// It gains at several clients, and pays for that at one.
    pub loses_at_one_client: bool,
    pub gains: Vec<Gain>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    pub clients: u32,
    pub idle_clients: u32,
    /// 0.1 is 10% faster than the base.
    pub gain: f64,
    /// The 95% confidence interval, given five runs or more.
    pub interval: Option<(f64, f64)>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Faster,
    Slower,
    NoDetectableDifference,
    /// The interval leaves out zero, but lies within what the model cannot resolve.
    Negligible,
    TooFewRuns,
}

/// A variant that names no base is compared with the first.
pub fn of(scenario: &ScenarioRecord, points: &[PointResult]) -> Vec<Comparison> {
    let compare = |variant: &str, base: &str| {
        let [own, bases] =
            [variant, base].map(|name| points.iter().filter(move |p| p.variant == name));
        Comparison::new(
            variant,
            base,
            own.zip(bases).map(|(own, base)| Gain::new(own, base)).collect(),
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
    fn new(own: &PointResult, base: &PointResult) -> Gain {
        let ratios: Vec<f64> =
            own.runs.iter().zip(&base.runs).map(|(own, base)| own.tps_over(base)).collect();
        let (gain, interval) = paired_gain(&ratios);
        let verdict = match interval {
            None => Verdict::TooFewRuns,
            Some((low, high)) if low <= 0.0 && high >= 0.0 => Verdict::NoDetectableDifference,
            Some((low, high)) if low.abs().max(high.abs()) < RESOLUTION => Verdict::Negligible,
            Some(_) if gain > 0.0 => Verdict::Faster,
            Some(_) => Verdict::Slower,
        };
        Gain { clients: own.clients, idle_clients: own.idle_clients, gain, interval, verdict }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Verdict::Faster => "faster",
            Verdict::Slower => "slower",
            Verdict::NoDetectableDifference => "no detectable difference",
            Verdict::Negligible => "negligible",
            Verdict::TooFewRuns => "a verdict needs 5 runs",
        })
    }
}
