//! The search for those workloads of the library in which a patch makes the largest difference.
//!
//! Every workload gets one pair of short runs at each of its trials. The largest of so many noisy
//! gains is partly luck, so the leading trials get enough pairs for a verdict before any is kept.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use pgcurve_experiment::base::terminal;
use pgcurve_experiment::estimate::{Estimator, PAIRS_MIN};
use pgcurve_experiment::results::comparison::Verdict;
use pgcurve_experiment::results::map::{Cell, Trial};
use pgcurve_experiment::scenario::{Options, Variant};
use pgcurve_experiment::sweep::{QuestionError, Runner, SweepError, in_parallel};
use pgcurve_models::day_of;

use super::Mapper;
use super::grid::{Grid, Plan, has_one_workload, has_real_build};
use super::length::Effort;
use super::library::{self, Entry};

/// A quick map tries the others only with a workload that has not reached the change on these.
const LARGEST_MACHINES: usize = 2;
/// So many gains and so many losses get more pairs, in a thorough search and in a quick one. So
/// many of those are kept. Real builds are too slow for that round, and leave the verdict to the grid.
const FINALISTS: [[usize; 2]; 2] = [[6, 4], [3, 2]];
const KEPT: [usize; 2] = [2, 1];
/// Of the first round and of the second. Some runs would take minutes to settle, but both sides of
/// a pair start alike, so their gain shows sooner.
const EFFORTS: [Effort; 2] = [
    Effort { is_quick: true, stretch_max: 2.0, steps_max: 150.0 },
    Effort { is_quick: true, stretch_max: 8.0, steps_max: 600.0 },
];
/// Far beyond the runs of any grid.
const FIRST_RUNS: [u32; 2] = [1 << 20, 2 << 20];
/// A larger difference deserves the grid's longer runs, even if the short ones leave it unsure.
const DIFFERENCE_MIN: f64 = 0.05;

#[derive(Clone, Copy)]
struct Candidate<'a> {
    plan: &'a Plan,
    clients: u32,
}

type Tried<'a> = (Candidate<'a>, Cell);

/// The grid, with the workloads that the search has kept.
pub fn widened(runner: &Runner, grid: Grid, options: &Options) -> Result<Grid, QuestionError> {
    if has_one_workload(options, &grid.scenario.variants[0]) {
        return Ok(grid);
    }
    let (is_real, is_thorough) = (has_real_build(&grid.scenario), !grid.basis.is_quick);
    let library = library::tried(is_real, is_thorough);
    let (plans, untried) = plans_of(&library, &grid, options);
    let (mut first, mut later): (Vec<Candidate>, Vec<Candidate>) = Default::default();
    for of_workload in plans.chunk_by(|a, b| a.workload == b.workload) {
        for (rank, plan) in of_workload.iter().enumerate() {
            let list = if is_thorough || rank < LARGEST_MACHINES { &mut first } else { &mut later };
            list.extend(candidates(plan, is_thorough));
        }
    }
    let [screen, judge] = [0, 1].map(|round| Mapper {
        runner,
        grid: &grid,
        estimator: Estimator::among(1),
        effort: EFFORTS[round],
        first_run: FIRST_RUNS[round],
    });
    terminal::tell("Looking for the workloads in which the patch matters, before the map itself.");
    let mut tried = try_out(&screen, &first, &[])?;
    later.retain(|it| !is_reached(&tried, &it.plan.workload));
    tried.extend(try_out(&screen, &later, &[])?);
    let counts = if is_real { [0, 0] } else { FINALISTS[usize::from(!is_thorough)] };
    let confirmed = try_out(&judge, &finalists(&tried, counts), &[PAIRS_MIN as u32])?;
    let mut kept = match is_real {
        true => leading(tried.iter(), KEPT),
        false => leading(confirmed.iter().filter(|it| matters(&it.1)), KEPT),
    };
    // The map must have a workload that reaches the change, if any does.
    let reaching = tried.iter().filter(|it| !it.1.is_same);
    let largest = reaching.max_by(|a, b| a.1.gain.abs().total_cmp(&b.1.gain.abs()));
    kept.extend(largest.filter(|_| kept.is_empty()));

    let (kept, others): (Vec<&Entry>, Vec<&Entry>) =
        library.iter().partition(|entry| kept.iter().any(|it| it.0.plan.workload == entry.name));
    let mut wide = Grid::new(options, grid.basis.is_quick, &kept)?;
    let was_tried = |entry: &&Entry| plans.iter().any(|plan| plan.workload == entry.name);
    let trial = |entry: &Entry| Trial {
        workload: entry.name.to_owned(),
        is_reached: is_reached(&tried, entry.name),
        loss: confirmed
            .iter()
            .filter(|it| it.0.plan.workload == entry.name && it.1.verdict == Verdict::Slower)
            .map(|it| it.1.gain)
            .next(),
    };
    wide.basis.only_tried = others.into_iter().filter(was_tried).map(trial).collect();
    wide.basis.untried = untried;
    Ok(wide)
}

/// By workload, and the largest machine first. With the names of those that cannot be run.
fn plans_of(library: &[&Entry], grid: &Grid, options: &Options) -> (Vec<Plan>, Vec<String>) {
    let (mut all, mut untried): (Vec<Plan>, Vec<String>) = Default::default();
    for &entry in library {
        // A real build or a small machine cannot run each of them.
        let mut plans = Grid::new(options, true, &[entry]).map_or(Vec::new(), |it| it.plans);
        let can_run =
            |it: &Variant| it.build.is_none() || day_of(&it.postgres) >= day_of(entry.since);
        plans.retain(|plan| plan.workload == entry.name && plan.builds.iter().all(can_run));
        untried.extend(plans.is_empty().then(|| entry.name.to_owned()));
        plans.retain(|plan| !grid.plans.iter().chain(&all).any(|it| plan.repeats(it)));
        plans.sort_by_key(|plan| Reverse(plan.cpus()));
        all.extend(plans);
    }
    (all, untried)
}

/// All loads in a thorough search, and else the nearest to a client for each CPU. A lone client
/// shows no contention, and so comes last.
fn candidates(plan: &Plan, is_thorough: bool) -> impl Iterator<Item = Candidate<'_>> {
    let loads = plan.clients.iter().rev().copied();
    let nearest = loads.clone().min_by_key(|&it| (it == 1, it.abs_diff(plan.cpus()))).unwrap_or(1);
    let is_tried = move |&clients: &u32| is_thorough || clients == nearest;
    loads.filter(is_tried).map(move |clients| Candidate { plan, clients })
}

fn try_out<'a>(
    mapper: &Mapper,
    candidates: &[Candidate<'a>],
    looks: &[u32],
) -> Result<Vec<Tried<'a>>, SweepError> {
    let pairs = looks.last().copied().unwrap_or(1);
    mapper.runner.expect(2 * pairs as usize * candidates.len());
    in_parallel(candidates, |candidate @ &Candidate { plan, clients }| {
        Ok((*candidate, mapper.cell(plan, clients, looks)?))
    })
}

/// The leading trials. The noise of those that did not settle would otherwise win them every place.
fn finalists<'a>(tried: &[Tried<'a>], counts: [usize; 2]) -> Vec<Candidate<'a>> {
    let unsteady =
        leading(tried.iter().filter(|it| !it.1.is_steady), counts.map(|it| it.div_ceil(2)));
    let admitted = tried.iter().filter(|it| it.1.is_steady).chain(unsteady);
    leading(admitted, counts).into_iter().map(|it| it.0).collect()
}

fn matters(cell: &Cell) -> bool {
    let has_one_sign = cell.interval.0 * cell.interval.1 > 0.0;
    cell.verdict.is_clear() || cell.gain.abs() >= DIFFERENCE_MIN && (cell.is_steady || has_one_sign)
}

fn is_reached(tried: &[Tried], workload: &str) -> bool {
    tried.iter().any(|it| it.0.plan.workload == workload && !it.1.is_same)
}

/// So many of the largest gains and so many of the largest losses, each from another workload.
fn leading<'a, 'b>(
    tried: impl Iterator<Item = &'b Tried<'a>> + Clone,
    counts: [usize; 2],
) -> Vec<&'b Tried<'a>> {
    let of_sign = |(sign, count): (f64, usize)| {
        let mut sorted = Vec::from_iter(tried.clone().filter(|it| sign * it.1.gain > 0.0));
        sorted.sort_by(|a, b| b.1.gain.abs().total_cmp(&a.1.gain.abs()));
        let mut seen = BTreeSet::new();
        sorted.into_iter().filter(move |it| seen.insert(&it.0.plan.workload)).take(count)
    };
    [1.0, -1.0].into_iter().zip(counts).flat_map(of_sign).collect()
}
