//! The end of the joint fit: the sets that leave a family out, the ranges, and the file.

use std::collections::{BTreeMap, BTreeSet};

use pgcurve_experiment::base::files::ron_file;
use pgcurve_experiment::base::linear::Matrix;
use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::machines::fitted::{CostSet, Evidence, Fitted, Values, curve_key};
use pgcurve_experiment::solving::{self, Solution};
use pgcurve_sim::REACH;

use super::library::{Library, Spot};
use super::unknowns::{DIGITS, shared_cost};
use super::widths::{BlindError, size_within, widths_of};
use super::{Joint, State};
use crate::Failure;

/// A cost whose doubt has shrunk less than this is hardly pinned at all.
const PINNED_BELOW: f64 = 0.8;
const STUDIES_NAMED: usize = 2;

pub struct Summary {
    pub fitted: Fitted,
    /// The set, the study and the name of each target and each blind point, with simulated over measured.
    pub residuals: Vec<Vec<String>>,
    /// Of the fit's own short runs.
    pub blind_median: f64,
}

pub fn file_text(fitted: &Fitted) -> String {
    ron_file(&["Written by `make fit`. docs/accuracy.md explains it."], "", fitted, 3)
}

impl Joint<'_> {
    pub(super) fn sum_up(&self, state: State, slopes: &Matrix) -> Result<Summary, Failure> {
        let mut all = state.costs.clone();

        self.calibrate(
            self.own.iter().filter(|own| self.own_in_use().all(|used| !std::ptr::eq(used, *own))),
            &mut all,
        )?;
        let measured = self
            .library
            .curves()
            .map(|curve| self.library.variant(curve))
            .filter(|it| !it.measured.is_empty());
        let families: BTreeSet<String> =
            measured.filter_map(|variant| variant.sheet.processor.clone()).collect();
        let mut blind = BTreeMap::new();
        let with_all = self.solve(&state, slopes, None, f64::INFINITY)?;
        for family in families {
            if self.targets.iter().any(|target| target.family == family) {
                terminal::tell(&format!("leaving out {family}"));
                let without = self.solve(&state, slopes, Some(&family), f64::INFINITY)?.shifts;
                let shifts = self.unknowns.moved(&state.shifts, &with_all.shifts, &without);
                let costs = self.for_family(&family, self.unknowns.costs(&shifts, &all))?;
                blind.insert(family, costs);
            }
        }
        self.refine(&mut all)?;
        let errors = self.give_widths(&mut all, &mut blind)?;
        let errors: Vec<&BlindError> = errors.iter().collect();
        let evidence = self.evidence(&all, &with_all);
        let anchors = self.own.iter().map(|own| self.key_of(own.anchor)).collect();
        Ok(Summary {
            residuals: self.residuals(&state, &errors),
            blind_median: size_within(&errors, 0.5, |it| Some(libm::expm1(it.error)))
                .unwrap_or_default(),
            fitted: Fitted {
                format: 1,
                evidence,
                all,
                blind,
                anchors,
                studies: self.studies_by_machine(),
            },
        })
    }

    /// A blind set's widths come from the other families' errors. Returns all the errors.
    pub(super) fn give_widths(
        &self,
        all: &mut CostSet,
        blind: &mut BTreeMap<String, CostSet>,
    ) -> Result<Vec<BlindError>, Failure> {
        let mut errors = Vec::new();
        for (family, costs) in &*blind {
            errors.extend(self.blind_errors(family, costs)?);
        }
        all.widths = widths_of(&Vec::from_iter(&errors));
        for (family, costs) in blind {
            costs.widths =
                widths_of(&Vec::from_iter(errors.iter().filter(|it| it.family != *family)));
        }
        Ok(errors)
    }

    fn key_of(&self, spot: Spot) -> String {
        curve_key(
            &self.library.scenarios[spot.curve.scenario].name,
            &self.library.variant(spot.curve).name,
        )
    }

    /// The set with the own values of this family's machines found anew, and nothing of any other's.
    fn for_family(&self, family: &str, mut costs: CostSet) -> Result<CostSet, Failure> {
        let of_family = || {
            self.library
                .curves()
                .filter(|&curve| self.library.variant(curve).family() == Some(family))
        };
        costs.families.remove(family);
        let own =
            self.own.iter().filter(|own| of_family().any(|curve| own.curves.contains(&curve)));
        self.calibrate(own, &mut costs)?;
        let machines: BTreeSet<&String> =
            of_family().map(|curve| &self.library.variant(curve).sheet.name).collect();
        let curves: BTreeSet<String> = of_family()
            .map(|curve| self.key_of(Spot { curve, clients: 0, idle_clients: 0 }))
            .collect();
        costs.machines.retain(|name, _| machines.contains(name));
        costs.curves.retain(|key, _| curves.contains(key));
        costs.families.clear();
        Ok(costs)
    }

    fn blind_errors(&self, family: &str, costs: &CostSet) -> Result<Vec<BlindError>, Failure> {
        let library = Library::load(self.plan, costs, &Values::new())?;
        let curves = library.curves().filter(|&curve| {
            curve.scenario < self.plan.headline.len() + self.plan.pairs.len()
                && library.variant(curve).family() == Some(family)
        });
        let spots: Vec<Spot> = curves
            .flat_map(|curve| {
                library.variant(curve).measured.iter().map(move |point| curve.at(point))
            })
            .collect();
        self.runs.runner.expect(spots.len());
        let outcomes = self.runs.of(&library, &spots, 0)?;
        let blind = spots.into_iter().filter(|spot| self.own.iter().all(|own| own.anchor != *spot));
        let is_headline = |spot: Spot| spot.curve.scenario < self.plan.headline.len();
        Ok(blind.map(|spot| BlindError::at(spot, is_headline(spot), &library, &outcomes)).collect())
    }

    fn evidence(&self, costs: &CostSet, solution: &Solution) -> BTreeMap<String, Evidence> {
        let evidence = |(place, key): (usize, &String)| {
            let (lowest, highest) = shared_cost(key).expect("it has been fitted").plausible;
            let (value, deviation) =
                (costs.shared[key], solving::deviation(&solution.directions, place));
            let mut by_study: BTreeMap<&str, f64> = BTreeMap::new();
            for (target, information) in self.targets.iter().zip(&solution.information) {
                *by_study.entry(&target.study).or_default() += information[place];
            }
            let mut studies = Vec::from_iter(by_study);
            studies.sort_by(|a, b| b.1.total_cmp(&a.1));
            let mut pinned_by = match deviation < PINNED_BELOW * self.unknowns.priors[place].doubt {
                true => studies
                    .iter()
                    .take(STUDIES_NAMED)
                    .map(|(study, _)| *study)
                    .collect::<Vec<&str>>()
                    .join(" and "),
                false => "little but its plausible interval".to_owned(),
            };
            if value <= lowest || value >= highest {
                pinned_by = format!("the end of its plausible interval, against {pinned_by}");
            }
            let end = |sign: f64| {
                rounded(
                    (value * libm::exp(sign * REACH * deviation)).clamp(lowest, highest),
                    DIGITS,
                )
            };
            (key.clone(), Evidence { value, interval: (end(-1.0), end(1.0)), pinned_by })
        };
        self.plan.unknowns.iter().enumerate().map(evidence).collect()
    }

    fn studies_by_machine(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut studies: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for curve in
            self.library.curves().filter(|&curve| !self.library.variant(curve).measured.is_empty())
        {
            let on_machine =
                studies.entry(self.library.variant(curve).sheet.name.clone()).or_default();
            on_machine.insert(self.library.scenarios[curve.scenario].name.clone());
        }
        studies
    }

    fn residuals(&self, state: &State, errors: &[&BlindError]) -> Vec<Vec<String>> {
        let row = |set: &str, study: &str, name: String, error: f64| {
            vec![set.to_owned(), study.to_owned(), name, format!("{:.3}", libm::exp(error))]
        };
        let of_targets = self
            .targets
            .iter()
            .zip(&state.residuals)
            .map(|(it, &error)| row("fitted", &it.study, it.name.clone(), error));
        let of_points = errors.iter().map(|BlindError { spot, conditions, error, .. }| {
            let name = format!(
                "{} at {}: {conditions:?}",
                self.library.variant(spot.curve).name,
                spot.clients
            );
            row("blind", &self.library.scenarios[spot.curve.scenario].name, name, *error)
        });
        of_targets.chain(of_points).collect()
    }
}
