//! What `make fit` has found: the content of scenarios/fitted.ron.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use pgcurve_models::{OLDEST_COUNTED, day_of};
use pgcurve_sim::Cost;
use serde::{Deserialize, Serialize};

use super::gain_widths::GainWidths;
use crate::costs::REFERENCE_SCORE;
use crate::input::Source;

pub static FITTED: LazyLock<Fitted> = LazyLock::new(|| {
    let source = Source::built_in("fitted", include_str!("../../scenarios/fitted.ron"));
    source.parse().expect("`make fit` writes a valid file")
});

pub type Values = BTreeMap<String, f64>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Fitted {
    pub format: u32,
    pub evidence: BTreeMap<String, Evidence>,
    pub all: CostSet,
    /// By the processor family that was left out.
    pub blind: BTreeMap<String, CostSet>,
    /// The curves whose lowest point gave an installation's own value, by `curve_key`.
    pub anchors: BTreeSet<String>,
    /// By machine, the studies that were measured on it.
    pub studies: BTreeMap<String, BTreeSet<String>>,
}

/// How well a shared cost is known.
#[derive(Clone, Serialize, Deserialize)]
pub struct Evidence {
    pub value: f64,
    /// It lies here nine times in ten.
    pub interval: (f64, f64),
    pub pinned_by: String,
}

/// The default one holds nothing, which leaves every cost as it was known beforehand.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CostSet {
    pub shared: Values,
    /// Factors, by processor family.
    pub families: BTreeMap<String, Values>,
    /// An installation's own values: by built-in machine, and by `curve_key`.
    pub machines: BTreeMap<String, Values>,
    pub curves: BTreeMap<String, Values>,
    pub widths: Widths,
}

/// The kinds of point whose blind errors are alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Conditions {
    /// Most CPUs are idle, and the clients are local.
    Light,
    /// The same with remote clients.
    Network,
    Busy,
    /// The backends wait much for each other.
    Contended,
}

/// The logarithm of the factor within which nine in ten blind errors lay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Widths {
    pub blind: BTreeMap<Conditions, f64>,
    /// The same once each curve is scaled to its lowest point.
    pub calibrated: BTreeMap<Conditions, f64>,
    pub gain: GainWidths,
    /// Two releases differ in much that the model lacks. Without it, they have those of a patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gain_of_release: Option<GainWidths>,
    /// The model knows least of a release whose costs were not counted. Without it, that is like any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gain_of_old_release: Option<GainWidths>,
}

/// What lies between two variants, as far as that tells how far to trust their gain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Patch,
    Release,
    OldRelease,
}

impl Difference {
    pub fn between(releases: [&str; 2]) -> Difference {
        let is_old =
            |name: &str| day_of(name).is_some_and(|day| Some(day) < day_of(OLDEST_COUNTED));
        match releases {
            [one, other] if one == other => Difference::Patch,
            _ if releases.into_iter().any(is_old) => Difference::OldRelease,
            _ => Difference::Release,
        }
    }
}

impl Widths {
    /// Between two variants with these releases.
    pub fn of_gain(&self, releases: [&str; 2]) -> GainWidths {
        let own = match Difference::between(releases) {
            Difference::Patch => None,
            Difference::Release => self.gain_of_release,
            Difference::OldRelease => self.gain_of_old_release.or(self.gain_of_release),
        };
        own.unwrap_or(self.gain)
    }
}

pub fn curve_key(study: &str, variant: &str) -> String {
    format!("{study}: {variant}")
}

impl Fitted {
    /// The costs that owe nothing to runs on this processor family.
    pub fn without(&self, family: Option<&str>) -> &CostSet {
        family.and_then(|family| self.blind.get(family)).unwrap_or(&self.all)
    }
}

impl CostSet {
    pub fn reference_score(&self) -> f64 {
        self.value_of(&REFERENCE_SCORE)
    }

    pub fn value_of(&self, cost: &Cost) -> f64 {
        self.shared.get(cost.key).copied().unwrap_or(cost.prior)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_takes_the_widths_of_what_lies_between_its_variants() {
        let with_floor = |floor| GainWidths { floor, least: 1.0, most: 1.0 };
        let mut widths = Widths {
            gain: with_floor(1.0),
            gain_of_release: Some(with_floor(2.0)),
            gain_of_old_release: Some(with_floor(3.0)),
            ..Widths::default()
        };
        let pairs = [
            ["9.1", "9.1"],
            ["9.5", "18"],
            ["2016-03-01", "master"],
            ["18", "9.4"],
            ["9.1", "9.2dev"],
        ];
        assert_eq!(pairs.map(|pair| widths.of_gain(pair).floor), [1.0, 2.0, 2.0, 3.0, 3.0]);
        widths.gain_of_old_release = None;
        assert_eq!(widths.of_gain(["18", "9.4"]).floor, 2.0);
    }
}
