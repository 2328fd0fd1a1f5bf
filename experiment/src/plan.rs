//! What the joint fit adjusts, and which studies, counters and gains there are to compare with.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::input::{InputError, Source};
use crate::machines::fitted::CostSet;
use crate::scenario::{Options, Scenario, ScenarioFile};

static SOURCE: LazyLock<Source> =
    LazyLock::new(|| Source::built_in("validation", include_str!("../scenarios/validation.ron")));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    #[serde(rename = "format")]
    _format: u32,
    pub headline: Vec<String>,
    pub others: Vec<String>,
    /// Studies that judge gains alone.
    pub pairs: Vec<String>,
    /// Studies whose variants differ in more than software and settings.
    pub unpaired: Vec<String>,
    pub quick: Vec<String>,
    /// The costs that all machines share.
    pub unknowns: Vec<String>,
    /// Each with the factor by which it is uncertain.
    pub of_families: Vec<(String, f64)>,
    pub own: Vec<Own>,
    /// Studies, each with its machine's costs to calibrate.
    pub refined: Vec<(String, Vec<String>)>,
    pub counters: Vec<Counter>,
    pub ratios: Vec<Ratio>,
    pub incidents: Vec<Incident>,
}

/// Two points of a study that is good for their ratio only. Nothing is fitted to it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Incident {
    pub study: String,
    pub what: String,
    /// Each is a variant, its clients and its idle connections.
    pub with: (String, u32, u32),
    pub without: (String, u32, u32),
}

/// A value that one installation has to itself.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Own {
    pub key: String,
    pub study: String,
    pub of: Owner,
}

/// Who shares such a value. A name is that of the curve which gives it.
#[derive(Deserialize)]
pub enum Owner {
    Machine(String),
    Study(String),
    /// The curves that do the same work take it from the first of them.
    EachWork,
    EachCurve,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counter {
    pub study: String,
    pub clients: u32,
    pub lock: String,
    pub count: Count,
    pub on_master: f64,
    pub with_patch: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Count {
    Exacq,
    Blk,
    DequeueSelf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ratio {
    pub change: String,
    pub source: String,
    /// It is a target of the fit.
    #[serde(default)]
    pub fitted: bool,
    pub measured: f64,
    /// The top of a quoted range.
    pub up_to: Option<f64>,
    pub assumed: String,
    /// Two variants at one load: before the change, and after.
    scenario: ScenarioFile,
}

impl Ratio {
    /// The processor family that it was measured on.
    pub fn family(&self) -> Result<Option<String>, InputError> {
        Ok(self.scenario(&CostSet::default())?.variants[0].family().map(str::to_owned))
    }

    pub fn scenario(&self, fitted: &CostSet) -> Result<Scenario, InputError> {
        Scenario::resolve(&self.scenario, &SOURCE, &Options::default(), fitted)
    }

    /// The middle of what was quoted.
    pub fn typical(&self) -> f64 {
        (self.measured * self.up_to.unwrap_or(self.measured)).sqrt()
    }
}

impl Plan {
    pub fn built_in() -> Result<Plan, InputError> {
        SOURCE.parse()
    }

    pub fn studies(&self) -> impl Iterator<Item = &String> {
        self.headline.iter().chain(&self.pairs).chain(&self.others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machines::fitted::FITTED;

    #[test]
    fn every_gain_compares_two_models_at_one_load() {
        let plan = Plan::built_in().unwrap();
        for ratio in &plan.ratios {
            let scenario = ratio.scenario(&FITTED.all).unwrap();
            assert_eq!(scenario.points().len(), 2, "{}", ratio.change);
            assert!(!scenario.variants[0].is_same_model(&scenario.variants[1]), "{}", ratio.change);
        }
        assert!(plan.quick.iter().all(|name| plan.headline.contains(name)));
    }
}
