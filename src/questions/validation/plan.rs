//! Which studies and gains there are to validate against.

use serde::Deserialize;

use crate::import::machine;
use crate::import::machine::Facts;
use crate::input::{InputError, Source};
use crate::scenario::{Options, Role, Scenario, ScenarioFile};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    #[serde(rename = "format")]
    _format: u32,
    pub headline: Vec<String>,
    pub others: Vec<String>,
    pub quick: Vec<String>,
    /// Built-in machines, and what `lscpu` would print on each.
    lscpu: Vec<(String, String)>,
    pub ratios: Vec<Ratio>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ratio {
    pub change: String,
    pub source: String,
    pub measured: f64,
    /// The top of a quoted range.
    pub up_to: Option<f64>,
    pub assumed: String,
    /// Two variants at one load: before the change, and after.
    pub scenario: ScenarioFile,
}

impl Plan {
    pub fn source() -> Source {
        Source::built_in("validation", include_str!("../../../scenarios/validation.ron"))
    }

    /// The study on its machine as `machine import` would build it if that machine's own studies
    /// had never been seen. No point is fitted then.
    pub fn unfitted(&self, name: &str) -> Result<Option<Scenario>, InputError> {
        let mut scenario = Scenario::load(&Options::of(name))?;
        let machine = scenario.variants[0].sheet.name.clone();
        let Some((_, lscpu)) = self.lscpu.iter().find(|(known, _)| *known == machine) else {
            return Ok(None);
        };
        let mut sheet =
            machine::import(&Facts::read(&[Source::built_in("lscpu", lscpu)])?, Some(&machine))?
                .sheet;
        (sheet.name, scenario.runs) = (machine, 1);
        for variant in &mut scenario.variants {
            (variant.machine, variant.sheet) = (sheet.machine()?, sheet.clone());
            variant.measured.iter_mut().for_each(|point| point.role = Role::Predicted);
        }
        Ok(Some(scenario))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_of_the_plan_resolves() {
        let source = Plan::source();
        let plan: Plan = source.parse().unwrap();
        for ratio in &plan.ratios {
            let scenario =
                Scenario::resolve(&ratio.scenario, &source, &Options::default()).unwrap();
            assert_eq!(scenario.points().len(), 2, "{}", ratio.change);
            assert!(!scenario.variants[0].is_same_model(&scenario.variants[1]), "{}", ratio.change);
        }
        assert!(plan.quick.iter().all(|name| plan.headline.contains(name)));
    }

    #[test]
    fn a_machine_that_is_left_out_keeps_its_shape_and_lends_no_fitted_cost() {
        let plan: Plan = Plan::source().parse().unwrap();
        let unfitted: Vec<Scenario> =
            plan.headline.iter().filter_map(|name| plan.unfitted(name).unwrap()).collect();
        assert_eq!(unfitted.len(), 7);
        for scenario in unfitted {
            let ours = &scenario.variants[0].sheet;
            let fitted = crate::machines::machine_file::built_in(&ours.name).unwrap();
            assert_eq!(ours.topology, fitted.topology);
            for (key, cost) in
                fitted.costs.iter().filter(|(_, cost)| cost.origin.starts_with("fitted"))
            {
                assert_ne!(&ours.costs[key], cost, "{key}");
            }
        }
    }
}
