//! The costs that the joint fit adjusts, and the sets of costs that its shifts stand for.

use std::collections::BTreeSet;

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::costs::OF_SCORES;
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::machines::fitted::CostSet;
use pgcurve_experiment::plan::Plan;
use pgcurve_experiment::solving::Prior;
use pgcurve_sim::{Cost, Costs};

use super::targets::Target;

pub const DIGITS: usize = 3;

pub struct Unknowns {
    /// Each shared cost's key, and its value beforehand.
    pub shared: Vec<(String, f64)>,
    pub priors: Vec<Prior>,
    /// Each correction's family and key.
    pub corrections: Vec<(String, String)>,
    pub correction_priors: Vec<Prior>,
}

/// A fit adjusts only what a machine file may give, and what turns a score into a speed.
pub fn shared_cost(key: &str) -> Result<&'static Cost, InputError> {
    let mut all = Costs::ALL.iter().chain(OF_SCORES);
    let keys = all.clone().map(|cost| cost.key);
    all.find(|cost| cost.key == key).ok_or_else(|| InputError::unknown("machine's cost", key, keys))
}

impl Unknowns {
    pub fn new(plan: &Plan, targets: &[Target]) -> Result<Unknowns, InputError> {
        let mut unknowns = Unknowns {
            shared: Vec::new(),
            priors: Vec::new(),
            corrections: Vec::new(),
            correction_priors: Vec::new(),
        };
        for key in &plan.unknowns {
            let cost @ &Cost { prior: start, plausible: (low, high), .. } = shared_cost(key)?;
            let doubt = cost.doubt().ok_or(InputError::new(format!("`{key}` may be 0")))?;
            let bounds = (libm::log(low / start), libm::log(high / start));
            unknowns.shared.push((key.clone(), start));
            unknowns.priors.push(Prior { doubt, bounds });
        }
        let alone = targets.iter().filter(|target| target.is_of_one_client());
        for family in alone.map(|target| &target.family).collect::<BTreeSet<&String>>() {
            for (key, factor) in &plan.of_families {
                unknowns.corrections.push((family.clone(), key.clone()));
                unknowns.correction_priors.push(Prior::unbounded(libm::log(*factor)));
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

    /// The shifts `start`, moved as far as `to` lies from `from`. The slopes hold only near the costs
    /// that were simulated, so a solution counts for how it differs from another, not for where it lies.
    pub fn moved(&self, start: &[f64], from: &[f64], to: &[f64]) -> Vec<f64> {
        let priors = self.priors.iter().chain(&self.correction_priors).enumerate();
        priors
            .map(|(at, it)| (start[at] + to[at] - from[at]).clamp(it.bounds.0, it.bounds.1))
            .collect()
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
