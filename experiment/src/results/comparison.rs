//! How a variant did against its base.

use serde::{Deserialize, Serialize};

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
    /// Where the real gain should lie nine times in ten, given the model's errors too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<(f64, f64)>,
}

impl Gain {
    /// The simulation is sure of it, but its range includes zero.
    pub fn may_vanish(&self) -> bool {
        self.verdict.is_clear() && self.range.is_some_and(|(low, high)| low < 0.0 && high > 0.0)
    }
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
    /// A run broke a law.
    NoSteadyState,
}

impl Comparison {
    /// The largest change of those with that verdict.
    pub fn largest(&self, verdict: Verdict) -> Option<&Gain> {
        let judged = self.gains.iter().filter(|it| it.verdict == verdict);
        judged.max_by(|a, b| a.gain.abs().total_cmp(&b.gain.abs()))
    }
}

impl Verdict {
    /// Whether one variant wins.
    pub fn is_clear(self) -> bool {
        matches!(self, Verdict::Faster | Verdict::Slower)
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
            Verdict::NoSteadyState => "no steady state",
        })
    }
}
