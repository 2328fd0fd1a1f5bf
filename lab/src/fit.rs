//! One fit of the costs that all machines share, to all studies at once. docs/accuracy.md has the method.

mod design;
mod library;
mod own;
mod problem;
mod runs;
mod slopes;
mod summary;
mod targets;
mod unknowns;
mod widths;

use std::collections::{BTreeMap, BTreeSet};

use pgcurve_experiment::base::linear::{Matrix, dot};
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::machines::fitted::{CostSet, Fitted, Values};
use pgcurve_experiment::plan::Plan;
use pgcurve_experiment::solving::{Row, Solution};

pub use runs::Runs;
pub use summary::{Summary, file_text};

use crate::Failure;
use library::{Library, Spot};
use own::OwnValue;
use problem::Problem;
use slopes::Probed;
use targets::{Reading, Target};
use unknowns::Unknowns;

/// The steps that are tried with one set of slopes, and how far the first may go, in doubts.
const STEPS: usize = 3;
const FIRST_REACH: f64 = 1.0;
/// A residual of so many doubts counts half. A missing mechanism must not bend every cost.
const OUTLIER_DOUBTS: f64 = 2.0;
/// A residual is the mean of so many runs.
const RUNS: u32 = 3;

struct Joint<'a> {
    plan: &'a Plan,
    /// Under the costs at the start. Only what no cost changes is taken from it.
    library: Library,
    own: Vec<OwnValue>,
    targets: Vec<Target>,
    unknowns: Unknowns,
    runs: Runs<'a>,
}

/// A set of costs that has been simulated.
struct State {
    shifts: Vec<f64>,
    costs: CostSet,
    /// Of the targets.
    residuals: Vec<f64>,
}

/// Finds the slopes `rounds` times, and steps along them.
pub fn fit(plan: &Plan, start: &CostSet, rounds: u32, runs: Runs) -> Result<Summary, Failure> {
    let (is_cold, mut probed) = (start.shared.is_empty(), Probed::default());
    let start = &CostSet { machines: BTreeMap::new(), curves: BTreeMap::new(), ..start.clone() };
    let joint = Joint::new(plan, start, runs)?;
    let mut state = joint.simulate(joint.unknowns.shifts_of(start), start)?;
    let mut slopes = vec![vec![0.0; joint.unknowns.count()]; joint.targets.len()];
    let loss = joint.problem(&state, &slopes, None).loss();
    terminal::tell(&format!("the loss at the start is {loss:.1}"));
    for round in 1..=rounds {
        terminal::tell(&format!("round {round} of {rounds}: finding the slopes"));
        slopes = joint.slopes(&state, &mut probed)?;
        // The defaults lie far from where the fit ends. Later slopes differ mostly by their noise.
        if is_cold && round == 1 {
            probed = Probed::default();
        }
        let mut reach = FIRST_REACH;
        for _ in 0..STEPS {
            let next =
                joint.simulate(joint.solve(&state, &slopes, None, reach)?.shifts, &state.costs)?;
            let [before, after] =
                [&state, &next].map(|state| joint.problem(state, &slopes, None).loss());
            terminal::tell(&format!("  a step takes the loss from {before:.1} to {after:.1}"));
            if after < before {
                state = next;
            } else {
                reach /= 3.0;
            }
        }
    }
    joint.sum_up(state, &slopes)
}

/// Keeps the shared costs. It finds anew the own values of these studies, and then how wide the
/// ranges must be, unless those depend on none of them.
pub fn refit_studies(
    plan: &Plan,
    studies: &[String],
    last: &Fitted,
    runs: Runs,
) -> Result<Fitted, Failure> {
    let (joint, mut fitted) = (Joint::new(plan, &last.all, runs)?, last.clone());
    for study in studies {
        let place = joint.library.place_of(study)?;
        let is_its = |own: &&OwnValue| own.anchor.curve.scenario == place;
        if !joint.own.iter().any(|own| is_its(&own)) {
            return Err(format!("{study} has no value to itself").into());
        }
        if joint.own_in_use().any(|own| is_its(&own)) {
            terminal::tell(&format!("warning: shared costs depend on {study}, and are kept"));
        }
        for own in joint.own.iter().filter(is_its) {
            let family = joint.library.variant(own.anchor.curve).family();
            let blind = family.and_then(|family| fitted.blind.get_mut(family));
            for costs in blind.into_iter().chain([&mut fitted.all]) {
                joint.calibrate([own].into_iter(), costs)?;
            }
        }
    }
    if studies.is_empty() || studies.iter().any(|study| !plan.others.contains(study)) {
        joint.give_widths(&mut fitted.all, &mut fitted.blind)?;
    }
    Ok(fitted)
}

impl<'a> Joint<'a> {
    fn new(plan: &'a Plan, start: &CostSet, runs: Runs<'a>) -> Result<Joint<'a>, Failure> {
        let library = Library::load(plan, start, &Values::new())?;
        let own = OwnValue::all(plan, &library)?;
        let targets = Target::all(plan, &library, &own)?;
        Ok(Joint { plan, unknowns: Unknowns::new(plan, &targets)?, library, own, targets, runs })
    }

    /// Those that some target depends on.
    fn own_in_use(&self) -> impl Iterator<Item = &OwnValue> {
        let is_in_use = |own: &&OwnValue| {
            self.targets.iter().any(|target| own.curves.contains(&target.above.spot.curve))
        };
        self.own.iter().filter(is_in_use)
    }

    fn readings(&self) -> BTreeSet<Reading> {
        let of_targets =
            self.targets.iter().flat_map(|target| target.below.iter().chain([&target.above]));
        of_targets
            .cloned()
            .chain(self.own_in_use().map(|own| Reading::throughput(own.anchor)))
            .collect()
    }

    fn read(&self, library: &Library, run: u32) -> Result<BTreeMap<Reading, f64>, Failure> {
        let readings = self.readings();
        let spots =
            Vec::from_iter(readings.iter().map(|reading| reading.spot).collect::<BTreeSet<Spot>>());
        let outcomes = self.runs.of(library, &spots, run)?;
        Ok(readings
            .into_iter()
            .map(|it| (it.logarithm_in(&outcomes[&it.spot]), it))
            .map(|(value, it)| (it, value))
            .collect())
    }

    /// `earlier` gives the start for the installations' own values.
    fn simulate(&self, shifts: Vec<f64>, earlier: &CostSet) -> Result<State, Failure> {
        self.runs.runner.expect(self.readings().len() * RUNS as usize);
        let mut costs = self.unknowns.costs(&shifts, earlier);
        self.calibrate(self.own_in_use(), &mut costs)?;
        let library = Library::load(self.plan, &costs, &Values::new())?;
        let mut values: BTreeMap<Reading, Vec<f64>> = BTreeMap::new();
        for run in 0..RUNS {
            for (reading, value) in self.read(&library, run)? {
                values.entry(reading).or_default().push(value);
            }
        }
        let residual = |target: &Target| {
            target.combined(&values).iter().sum::<f64>() / f64::from(RUNS) - target.measured
        };
        Ok(State { residuals: self.targets.iter().map(residual).collect(), shifts, costs })
    }

    fn problem<'b>(
        &'b self,
        state: &'b State,
        slopes: &'b Matrix,
        left_out: Option<&str>,
    ) -> Problem<'b> {
        let all = self.targets.iter().zip(&state.residuals).zip(slopes);
        let rows = all.filter(|((target, _), _)| Some(target.family.as_str()) != left_out).map(
            |((target, &residual), slopes)| {
                let row = Row {
                    constant: residual - dot(slopes, &state.shifts),
                    slopes: slopes.clone(),
                    doubt: target.doubt,
                    weight: target.weight,
                    outlier_doubts: OUTLIER_DOUBTS,
                };
                (row, target.is_of_one_client())
            },
        );
        let Unknowns { priors: shared, correction_priors: corrections, .. } = &self.unknowns;
        Problem { shared, corrections, rows: rows.collect(), shifts: &state.shifts }
    }

    fn solve(
        &self,
        state: &State,
        slopes: &Matrix,
        left_out: Option<&str>,
        reach: f64,
    ) -> Result<Solution, Failure> {
        self.problem(state, slopes, left_out)
            .solve(reach)
            .ok_or("the targets do not settle the costs".into())
    }
}

#[cfg(test)]
mod tests {
    use pgcurve_experiment::sweep::Runner;

    use super::*;
    use pgcurve_experiment::machines::fitted::{FITTED, curve_key};
    use pgcurve_experiment::scenario::{Options, Role, Scenario};

    fn shipped() -> (Plan, Library, Vec<OwnValue>) {
        let plan = Plan::built_in().unwrap();
        let library = Library::load(&plan, &FITTED.all, &Values::new()).unwrap();
        let own = OwnValue::all(&plan, &library).unwrap();
        (plan, library, own)
    }

    #[test]
    fn the_shipped_costs_are_those_of_the_plan_and_every_family_was_left_out_once() {
        let (plan, library, own) = shipped();
        for costs in FITTED.blind.values().chain([&FITTED.all]) {
            assert_eq!(costs.shared.len(), plan.unknowns.len());
            for key in &plan.unknowns {
                let (low, high) = unknowns::shared_cost(key).unwrap().plausible;
                assert!((low..=high).contains(&costs.shared[key]), "{key}");
            }
        }
        let targets = Target::all(&plan, &library, &own).unwrap();
        assert!(targets.iter().all(|target| FITTED.blind.contains_key(&target.family)));
        assert!(
            FITTED
                .blind
                .values()
                .all(|costs| costs.families.is_empty() && costs.shared != FITTED.all.shared)
        );
        assert!(FITTED.all.machines.values().all(|values| values.len() <= 4));
    }

    #[test]
    fn a_point_is_marked_as_fitted_exactly_if_a_cost_was_adjusted_to_it() {
        let (plan, library, own) = shipped();
        let targets = Target::all(&plan, &library, &own).unwrap();
        for curve in library.curves() {
            let (study, variant) =
                (&library.scenarios[curve.scenario].name, library.variant(curve));
            for point in &variant.measured {
                let is_anchor = own.iter().any(|own| own.anchor == curve.at(point));
                let is_used =
                    is_anchor || targets.iter().any(|target| target.above.spot == curve.at(point));
                assert_eq!(
                    point.role == Role::Fitted,
                    is_used,
                    "{study} {} {}",
                    variant.name,
                    point.clients
                );
                assert!(!is_anchor || FITTED.anchors.contains(&curve_key(study, &variant.name)));
            }
        }
    }

    #[test]
    fn a_study_that_is_fitted_alone_gets_its_own_value_back_and_changes_no_other() {
        let (plan, folder) = (Plan::built_in().unwrap(), tempfile::tempdir().unwrap());
        let (study, mut spoilt) = ("2026-idle-connections".to_owned(), FITTED.clone());
        let scenario = Scenario::load(&Options::of(&study)).unwrap();
        let machine = &scenario.variants[0].sheet.name;
        *spoilt.all.machines.get_mut(machine).unwrap().get_mut("core_speed").unwrap() *= 1.3;
        let runs = Runs { runner: &Runner::within(folder.path()), shard: None };
        let mut found = refit_studies(&plan, &[study], &spoilt, runs).unwrap().all;
        let speed = found.machines.remove(machine).unwrap()["core_speed"];
        assert!((speed / FITTED.all.machines[machine]["core_speed"] - 1.0).abs() < 0.05);
        spoilt.all.machines.remove(machine);
        assert_eq!((found.shared, found.machines), (spoilt.all.shared, spoilt.all.machines));
    }

    #[test]
    fn a_shard_and_a_later_start_take_the_runs_that_are_done() {
        let ((_, library, own), folder) = (shipped(), tempfile::tempdir().unwrap());
        let spots: Vec<Spot> =
            own.iter().map(|own| own.anchor).filter(|spot| spot.clients == 1).take(3).collect();
        let rates = |shard: Option<&str>| {
            let (runner, shard) =
                (&Runner::within(folder.path()), shard.map(|it| it.parse().unwrap()));
            let outcomes = Runs { runner, shard }.of(&library, &spots, 0).unwrap();
            outcomes.values().map(|outcome| outcome.tps).collect::<Vec<f64>>()
        };
        assert_eq!([rates(Some("2/2")), rates(Some("1/2"))], [rates(None), rates(None)]);
        assert_eq!(folder.path().join(".unfinished").read_dir().unwrap().count(), spots.len());
    }
}
