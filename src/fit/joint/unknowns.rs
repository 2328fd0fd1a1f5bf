//! The costs that the joint fit adjusts, and the sets of costs that its shifts stand for.

use std::collections::BTreeSet;

use pgcurve_models::all_settings;

use super::solving::Prior;
use super::targets::Target;
use crate::base::numbers::rounded;
use crate::fit::plan::Plan;
use crate::input::InputError;
use crate::machines::fitted::{CostSet, REFERENCE_SCORE, REFERENCE_SCORE_PRIOR};
use crate::machines::machine_file::cost_info;
use crate::scenario::range::REACH;

pub const DIGITS: usize = 3;

pub struct Unknowns {
    /// Each shared cost's key, and its value beforehand.
    pub shared: Vec<(String, f64)>,
    pub priors: Vec<Prior>,
    /// Each correction's family and key.
    pub corrections: Vec<(String, String)>,
    pub correction_doubts: Vec<f64>,
}

fn default_of(key: &str) -> Result<f64, InputError> {
    let settings = all_settings().into_iter().map(|(_, setting)| setting);
    let of_model = || settings.clone().find(|setting| setting.key == key)?.default.parse().ok();
    let known = (key == REFERENCE_SCORE)
        .then_some(REFERENCE_SCORE_PRIOR)
        .or(cost_info(key).map(|cost| cost.default));
    known
        .or_else(of_model)
        .ok_or_else(|| InputError::unknown("cost", key, settings.map(|setting| setting.key)))
}

impl Unknowns {
    pub fn new(plan: &Plan, targets: &[Target]) -> Result<Unknowns, InputError> {
        let mut unknowns = Unknowns {
            shared: Vec::new(),
            priors: Vec::new(),
            corrections: Vec::new(),
            correction_doubts: Vec::new(),
        };
        for (key, low, high) in &plan.unknowns {
            let start = default_of(key)?;
            let bounds = (libm::log(low / start), libm::log(high / start));
            unknowns.shared.push((key.clone(), start));
            unknowns.priors.push(Prior { doubt: (bounds.1 - bounds.0) / (2.0 * REACH), bounds });
        }
        let alone = targets.iter().filter(|target| target.is_of_one_client());
        for family in alone.map(|target| &target.family).collect::<BTreeSet<&String>>() {
            for (key, factor) in &plan.of_families {
                unknowns.corrections.push((family.clone(), key.clone()));
                unknowns.correction_doubts.push(libm::log(*factor));
            }
        }
        Ok(unknowns)
    }

    pub fn count(&self) -> usize {
        self.shared.len() + self.corrections.len()
    }

    /// The installations' own values stay those of `earlier`.
    pub fn costs(&self, shifts: &[f64], earlier: &CostSet) -> CostSet {
        let (shared, corrections) = shifts.split_at(self.shared.len());
        let value = |((key, start), shift): (&(String, f64), &f64)| {
            (key.clone(), rounded(start * libm::exp(*shift), DIGITS))
        };
        let mut costs = CostSet {
            shared: self.shared.iter().zip(shared).map(value).collect(),
            families: Default::default(),
            ..earlier.clone()
        };
        for ((family, key), shift) in self.corrections.iter().zip(corrections) {
            let factor = rounded(libm::exp(*shift), DIGITS);
            if factor != 1.0 {
                costs.families.entry(family.clone()).or_default().insert(key.clone(), factor);
            }
        }
        costs
    }

    pub fn shifts_of(&self, costs: &CostSet) -> Vec<f64> {
        let shared =
            self.shared.iter().map(|(key, start)| costs.shared.get(key).map(|value| value / start));
        let corrections = self
            .corrections
            .iter()
            .map(|(family, key)| costs.families.get(family)?.get(key).copied());
        shared.chain(corrections).map(|factor| factor.map_or(0.0, libm::log)).collect()
    }
}
