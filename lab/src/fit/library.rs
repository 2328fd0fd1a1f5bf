//! Every scenario that the fit looks at, under one set of costs.

use pgcurve_experiment::input::{InputError, Scalar};
use pgcurve_experiment::machines::fitted::{CostSet, Values};
use pgcurve_experiment::plan::Plan;
use pgcurve_experiment::scenario::{Measured, Options, Scenario, Variant};
use pgcurve_experiment::sweep::in_parallel;
use pgcurve_models::STRETCH_MAX;

/// A variant of a scenario, by their places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Curve {
    pub scenario: usize,
    pub variant: usize,
}

/// A curve at one load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub curve: Curve,
    pub clients: u32,
    pub idle_clients: u32,
}

impl Curve {
    pub fn at(self, point: &Measured) -> Spot {
        Spot { curve: self, clients: point.clients, idle_clients: point.idle_clients }
    }
}

/// The headline studies come first, then those of pairs, and the gains without a table last.
pub struct Library {
    pub scenarios: Vec<Scenario>,
    unpaired: Vec<String>,
}

impl Library {
    /// `factors` scale some costs of every variant.
    pub fn load(plan: &Plan, costs: &CostSet, factors: &Values) -> Result<Library, InputError> {
        let mut names: Vec<&String> =
            plan.studies().chain(plan.counters.iter().map(|counter| &counter.study)).collect();
        names.dedup();
        let mut scenarios =
            in_parallel(&names, |name| Scenario::load_with(&Options::of(name), costs))?;
        scenarios.extend(in_parallel(&plan.ratios, |ratio| ratio.scenario(costs))?);
        for scenario in &mut scenarios {
            scenario.runs = 1;
            for variant in &mut scenario.variants {
                *variant = variant.scaled(factors);
                variant.set(STRETCH_MAX.key, &Scalar::new("1"))?;
            }
        }
        Ok(Library { scenarios, unpaired: plan.unpaired.clone() })
    }

    pub fn variant(&self, curve: Curve) -> &Variant {
        &self.scenarios[curve.scenario].variants[curve.variant]
    }

    pub fn curves_of(&self, scenario: usize) -> impl Iterator<Item = Curve> + Clone + use<> {
        (0..self.scenarios[scenario].variants.len()).map(move |variant| Curve { scenario, variant })
    }

    pub fn curves(&self) -> impl Iterator<Item = Curve> + Clone {
        (0..self.scenarios.len()).flat_map(|scenario| self.curves_of(scenario))
    }

    pub fn place_of(&self, study: &str) -> Result<usize, InputError> {
        let names = self.scenarios.iter().map(|scenario| scenario.name.as_str());
        names
            .clone()
            .position(|name| name == study)
            .ok_or_else(|| InputError::unknown("study", study, names))
    }

    /// A published point of the curve's earlier build at the same load.
    pub fn earlier(&self, spot: Spot) -> Option<(Spot, &Measured)> {
        let scenario = Some(&self.scenarios[spot.curve.scenario]);
        let scenario = scenario.filter(|it| !self.unpaired.contains(&it.name))?;
        let variant = scenario.earlier_build(spot.curve.variant)?;
        let curve = Curve { variant, ..spot.curve };
        let same_load = Spot { curve, ..spot };
        Some((
            same_load,
            self.variant(curve).measured.iter().find(|point| curve.at(point) == same_load)?,
        ))
    }
}
