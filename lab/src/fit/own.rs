//! The values that an installation has to itself. `calibrate` finds each from one point.

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::calibrating::{Fit, Unknown};
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::machines::fitted::{CostSet, Values, curve_key};
use pgcurve_experiment::plan::{Own, Owner, Plan};
use pgcurve_experiment::scenario::{Measured, Options, Role, Scenario, Variant};
use pgcurve_experiment::sweep::{Runner, in_parallel};

use super::Joint;
use super::library::{Curve, Library, Spot};
use super::unknowns::DIGITS;
use crate::Failure;

pub struct OwnValue {
    pub key: String,
    /// The point that gives it.
    pub anchor: Spot,
    /// Those that have it.
    pub curves: Vec<Curve>,
    is_of_machine: bool,
}

impl OwnValue {
    pub fn all(plan: &Plan, library: &Library) -> Result<Vec<OwnValue>, InputError> {
        let each = plan.own.iter().map(|own| OwnValue::declared_by(own, library));
        Ok(each
            .collect::<Result<Vec<Vec<OwnValue>>, InputError>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn declared_by(own: &Own, library: &Library) -> Result<Vec<OwnValue>, InputError> {
        let in_study: Vec<Curve> = library.curves_of(library.place_of(&own.study)?).collect();
        let named = |name: &str| {
            let names = in_study.iter().map(|&curve| library.variant(curve).name.as_str());
            let place = names.clone().position(|known| known == name);
            place
                .map(|place| in_study[place])
                .ok_or_else(|| InputError::unknown("variant", name, names))
        };
        let like = |first: Curve, among: &[Curve], is_alike: fn(&Variant, &Variant) -> bool| {
            let alike = among
                .iter()
                .filter(|&&curve| is_alike(library.variant(first), library.variant(curve)));
            (first, alike.copied().collect::<Vec<Curve>>())
        };
        let mut groups = match &own.of {
            Owner::Machine(name) => {
                let all: Vec<Curve> = library.curves().collect();
                vec![like(named(name)?, &all, |a, b| a.sheet.name == b.sheet.name)]
            }
            Owner::Study(name) => vec![(named(name)?, in_study.clone())],
            Owner::EachWork => in_study
                .iter()
                .map(|&curve| like(curve, &in_study, Variant::does_same_work))
                .collect(),
            Owner::EachCurve => in_study.iter().map(|&curve| (curve, vec![curve])).collect(),
        };
        groups.retain(|(first, curves)| !matches!(own.of, Owner::EachWork) || *first == curves[0]);
        let value = |(first, curves): (Curve, Vec<Curve>)| {
            let variant = library.variant(first);
            let lowest = variant.measured.first().filter(|point| point.role == Role::Fitted);
            let lowest = lowest.ok_or_else(|| {
                InputError::new(format!("the first point of `{}` must be fitted", variant.name))
            })?;
            let is_of_machine = matches!(own.of, Owner::Machine(_));
            Ok(OwnValue { key: own.key.clone(), anchor: first.at(lowest), curves, is_of_machine })
        };
        groups.into_iter().map(value).collect()
    }

    fn calibrated(&self, runner: &Runner, library: &Library) -> Result<f64, Failure> {
        let curve = self.anchor.curve;
        let mut variant = library.variant(curve).clone();
        // Its scatter is no reason to stay near a guess.
        variant.measured =
            vec![Measured { tps_low: None, tps_high: None, ..variant.measured[0].clone() }];
        let unknowns = Unknown::chosen(std::slice::from_ref(&self.key), &variant)?;
        let scenario =
            Scenario { variants: vec![variant], ..library.scenarios[curve.scenario].clone() };
        let fit = Fit::new(runner, &scenario, unknowns)?;
        Ok(rounded(scenario.variants[0].scaled(&fit.factors()).number(&self.key)?.0, DIGITS))
    }

    fn keep(&self, value: f64, library: &Library, costs: &mut CostSet) {
        for &curve in &self.curves {
            let variant = library.variant(curve);
            let values = match self.is_of_machine {
                true => costs.machines.entry(variant.sheet.name.clone()),
                false => costs
                    .curves
                    .entry(curve_key(&library.scenarios[curve.scenario].name, &variant.name)),
            };
            values.or_default().insert(self.key.clone(), value);
        }
    }
}

impl Joint<'_> {
    /// Values of one key do not bear on each other, so they are found side by side.
    pub(super) fn calibrate<'a>(
        &self,
        values: impl Iterator<Item = &'a OwnValue>,
        costs: &mut CostSet,
    ) -> Result<(), Failure> {
        for alike in values.collect::<Vec<&OwnValue>>().chunk_by(|a, b| a.key == b.key) {
            let library = Library::load(self.plan, costs, &Values::new())?;
            let found = in_parallel(alike, |own| own.calibrated(self.runs.runner, &library))?;
            for (own, value) in alike.iter().zip(found) {
                own.keep(value, &library, costs);
            }
        }
        Ok(())
    }

    /// Calibrates some machines on all the fitted points of a study.
    pub(super) fn refine(&self, costs: &mut CostSet) -> Result<(), Failure> {
        for (study, keys) in &self.plan.refined {
            let scenario = Scenario::load_with(&Options::of(study), costs)?;
            let fit = Fit::new(
                self.runs.runner,
                &scenario,
                Unknown::chosen(keys, &scenario.variants[0])?,
            )?;
            let variant = scenario.variants[0].scaled(&fit.factors());
            let values = costs.machines.entry(variant.sheet.name.clone()).or_default();
            values.extend(
                keys.iter().map(|key| (key.clone(), rounded(variant.sheet.value(key), DIGITS))),
            );
        }
        Ok(())
    }
}
