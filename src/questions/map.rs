//! Where a patch wins and where it loses: paired runs over machines, workloads and loads.

mod cell;
mod changes;
mod grid;
mod length;
mod library;
mod reach;
mod second_look;
mod widening;

use pgcurve_experiment::estimate::{Estimate, Estimator, NEGLIGIBLE, PAIRS_MIN};
use pgcurve_experiment::results::map::Row;
use pgcurve_experiment::scenario::Scenario;
use pgcurve_experiment::sweep::{Runner, SweepError, in_parallel};
use pgcurve_experiment::verdicts::caveats;

use cell::Pairs;
pub use grid::Grid;
use grid::Plan;
use length::{Effort, Length};
pub use widening::widened;

/// As [`Effort::steps_max`], in the grid.
const STEPS_MAX: f64 = 2500.0;
/// A real build counts no steps, and one that never settles would go on for days.
const STRETCH_MAX_OF_BUILDS: f64 = 8.0;
/// On either side of a row's lowest gain.
const PROBES: usize = 2;

#[derive(Clone, Copy)]
struct Mapper<'a> {
    runner: &'a Runner,
    grid: &'a Grid,
    estimator: Estimator,
    effort: Effort,
    /// Each stage has seeds of its own, so that the luck for which a workload was chosen is not reported.
    first_run: u32,
}

/// Those of the grid's rows that are given.
pub fn rows(runner: &Runner, grid: &Grid, plans: &[&Plan]) -> Result<Vec<Row>, SweepError> {
    let loads = grid.basis.loads.len();
    let pilots = usize::from(!grid.keeps_length());
    runner.expect(plans.len() * 2 * (pilots + loads * PAIRS_MIN));
    let estimator = Estimator::among(grid.plans.len() * (loads + PROBES) * grid.basis.looks.len());
    let length = if grid.is_lavish() { Length::Full } else { Length::Quick };
    let stretch_max = if grid.is_real() { STRETCH_MAX_OF_BUILDS } else { 0.0 };
    let effort = Effort { length, stretch_max, steps_max: STEPS_MAX };
    let mapper = Mapper { runner, grid, estimator, effort, first_run: 0 };
    in_parallel(plans, |plan| mapper.row(plan))
}

impl Mapper<'_> {
    fn row(&self, plan: &Plan) -> Result<Row, SweepError> {
        let piloted = &self.piloted(plan)?;
        let pairs = |&clients: &u32| self.pairs(piloted, clients, &self.grid.basis.looks);
        let mut all = in_parallel(&plan.clients, pairs)?;
        let between = self.around_the_worst(&all);
        self.expect_cells(between.len(), &self.grid.basis.looks);
        all.extend(in_parallel(&between, pairs)?);
        self.look_again(piloted, &mut all)?;
        let mut cells = Vec::from_iter(all.iter().map(|it| self.cell(plan, it)));
        let probes = cells.split_off(plan.clients.len());
        let [machine, workload, command] =
            [&plan.machine, &plan.workload, &plan.command].map(String::clone);
        let mut doubts = caveats::of(&self.scenario_of(plan));
        doubts.retain(|it| it.starts_with(caveats::PREDICTION));
        Ok(Row { machine, workload, cells, probes, command, doubts })
    }

    fn scenario_of(&self, plan: &Plan) -> Scenario {
        Scenario {
            variants: plan.builds.to_vec(),
            calibration: plan.calibration.clone(),
            clients: plan.clients.clone(),
            idle_clients: vec![plan.idle_clients],
            ..self.grid.scenario.clone()
        }
    }

    /// Client counts halfway to the neighbours of the lowest gain, if that may be a loss.
    fn around_the_worst(&self, cells: &[Pairs]) -> Vec<u32> {
        let estimates = cells.iter().map(|it| self.estimate(it)).enumerate();
        let lowest = estimates.min_by(|a, b| a.1.gain.total_cmp(&b.1.gain));
        let may_be_loss = |it: &Estimate| it.gain < -NEGLIGIBLE || it.noise().1 < 0.0;
        let Some((place, _)) = lowest.filter(|(_, it)| may_be_loss(it)) else { return Vec::new() };
        let worst = f64::from(cells[place].clients);
        let neighbours = [place.checked_sub(1), Some(place + 1)]
            .into_iter()
            .flatten()
            .filter_map(|at| cells.get(at));
        let halfway = neighbours.map(|it| (f64::from(it.clients) * worst).sqrt().round() as u32);
        halfway.filter(|&clients| cells.iter().all(|it| it.clients != clients)).collect()
    }
}
