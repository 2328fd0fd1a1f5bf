//! The search for those workloads of the library in which a patch makes the largest difference.
//!
//! Every workload gets one pair of short runs at each of its trials. The largest of so many noisy
//! gains is partly luck, so the leading trials get enough pairs for a verdict before any is kept.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use pgcurve_experiment::base::terminal;
use pgcurve_experiment::estimate::{Estimate, Estimator, NEGLIGIBLE, PAIRS_MIN};
use pgcurve_experiment::results::comparison::Verdict;
use pgcurve_experiment::results::map::Trial;
use pgcurve_experiment::scenario::{Options, Variant};
use pgcurve_experiment::sweep::{QuestionError, Runner, SweepError, in_parallel};
use pgcurve_models::day_of;

use super::Mapper;
use super::grid::{Grid, Plan, has_one_workload};
use super::length::{Effort, Length, Piloted};
use super::library::{self, Entry};

/// A quick map tries the others only with a workload that has not reached the change on these.
const LARGEST_MACHINES: usize = 2;
/// So many gains and so many losses get more pairs, in a thorough search and in a quick one. So
/// many of those are kept.
const FINALISTS: [[usize; 2]; 2] = [[6, 4], [3, 2]];
const KEPT: [usize; 2] = [2, 1];
/// Of the first round and of the second. Some runs would take minutes to settle, but both sides of
/// a pair start alike, so their gain shows sooner.
const SCREENING: Effort = Effort { length: Length::Quick, stretch_max: 2.0, steps_max: 150.0 };
const JUDGING: Effort = Effort { length: Length::Quick, stretch_max: 8.0, steps_max: 600.0 };
/// Far beyond the runs of any grid.
const FIRST_RUNS: [u32; 2] = [1 << 20, 2 << 20];
/// A larger difference deserves the grid's longer runs, even if the short ones leave it unsure.
const DIFFERENCE_MIN: f64 = 0.05;
/// What a patch changes in a workload that it reaches, as a standard deviation.
const USUAL_DIFFERENCE: f64 = 0.05;

#[derive(Clone, Copy)]
struct Candidate<'a> {
    row: Piloted<'a>,
    clients: u32,
}

struct Tried<'a> {
    candidate: Candidate<'a>,
    estimate: Estimate,
    is_same: bool,
    looks_steady: bool,
    /// The standard error of the first pair's gain, by what its runs know of their own noise.
    noise: f64,
}

impl<'a> Tried<'a> {
    fn workload(&self) -> &'a str {
        &self.candidate.row.plan.workload
    }

    fn gain(&self) -> f64 {
        self.estimate.gain
    }

    /// What is likely to remain of one pair's gain without its luck.
    fn discounted_gain(&self) -> f64 {
        let share = self.noise / USUAL_DIFFERENCE;
        self.gain() / (1.0 + share * share)
    }

    fn matters(&self) -> bool {
        let ((low, high), is_large) = (self.estimate.noise(), self.gain().abs() >= DIFFERENCE_MIN);
        match self.looks_steady {
            true => is_large || self.estimate.verdict.is_clear(),
            false => is_large && low * high > 0.0,
        }
    }

    fn is_sure_loss(&self) -> bool {
        self.looks_steady && self.estimate.verdict == Verdict::Slower
    }
}

/// The grid, with the workloads that the search has kept.
pub fn widened(runner: &Runner, grid: Grid, options: &Options) -> Result<Grid, QuestionError> {
    if has_one_workload(options, &grid.scenario.variants[0]) {
        return Ok(grid);
    }
    let library = library::tried(grid.is_real(), !grid.basis.is_quick);
    let (plans, untried) = plans_of(&library, &grid, options);
    let length = if grid.is_real() { Length::Brief } else { SCREENING.length };
    let efforts = [Effort { length, ..SCREENING }, JUDGING];
    let [screen, judge] = [0, 1].map(|round| Mapper {
        runner,
        grid: &grid,
        estimator: Estimator::among(1),
        effort: efforts[round],
        first_run: FIRST_RUNS[round],
    });
    terminal::tell("Looking for the workloads in which the patch matters, before the map itself.");
    let tried = screened(&screen, &plans)?;
    let (mut kept, confirmed) = chosen(&judge, &tried)?;
    // The map must have a workload that reaches the change, if any does.
    let reaching = tried.iter().filter(|it| !it.is_same);
    let largest = reaching.max_by(|a, b| a.gain().abs().total_cmp(&b.gain().abs()));
    kept.extend(largest.filter(|_| kept.is_empty()).map(Tried::workload));

    let (kept, others): (Vec<&Entry>, Vec<&Entry>) =
        library.iter().partition(|entry| kept.contains(&entry.name));
    let mut wide = Grid::new(options, grid.basis.is_quick, &kept)?;
    let was_tried = |entry: &&Entry| plans.iter().any(|plan| plan.workload == entry.name);
    let trial = |entry: &Entry| Trial {
        workload: entry.name.to_owned(),
        is_reached: is_reached(&tried, entry.name),
        loss: confirmed
            .iter()
            .find(|it| it.workload() == entry.name && it.is_sure_loss())
            .map(Tried::gain),
    };
    wide.basis.only_tried = others.into_iter().filter(was_tried).map(trial).collect();
    wide.basis.untried = untried;
    let steady = confirmed.iter().filter(|it| it.looks_steady);
    wide.gain_to_beat = steady.map(|it| it.estimate.noise().0).fold(0.0, f64::max);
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

/// The first round.
fn screened<'a>(screen: &Mapper, plans: &'a [Plan]) -> Result<Vec<Tried<'a>>, SweepError> {
    let (mut first, mut later): (Vec<&Plan>, Vec<&Plan>) = Default::default();
    for of_workload in plans.chunk_by(|a, b| a.workload == b.workload) {
        for (rank, plan) in of_workload.iter().enumerate() {
            let is_first = screen.grid.is_lavish() || rank < LARGEST_MACHINES;
            if is_first { first.push(plan) } else { later.push(plan) }
        }
    }
    let mut tried = try_out(screen, &candidates(screen, &first)?, &[])?;
    later.retain(|plan| !is_reached(&tried, &plan.workload));
    tried.extend(try_out(screen, &candidates(screen, &later)?, &[])?);
    Ok(tried)
}

/// The workloads to keep, and the second round's trials. Real builds are too slow for that round,
/// and leave the verdict to the grid.
fn chosen<'a>(
    judge: &Mapper,
    tried: &[Tried<'a>],
) -> Result<(Vec<&'a str>, Vec<Tried<'a>>), SweepError> {
    let names = |kept: Vec<&Tried<'a>>| kept.into_iter().map(Tried::workload).collect();
    if judge.grid.is_real() {
        let telling = tried.iter().filter(|it| it.discounted_gain().abs() >= NEGLIGIBLE);
        return Ok((names(leading(telling, KEPT, Tried::discounted_gain)), Vec::new()));
    }
    let counts = FINALISTS[usize::from(judge.grid.basis.is_quick)];
    let confirmed = try_out(judge, &finalists(tried, counts), &[PAIRS_MIN as u32])?;
    let kept = leading(confirmed.iter().filter(|it| it.matters()), KEPT, Tried::gain);
    Ok((names(kept), confirmed))
}

/// All loads if the map can afford it, and else the nearest to a client for each CPU. A lone client
/// shows no contention, and so comes last.
fn candidates<'a>(mapper: &Mapper, plans: &[&'a Plan]) -> Result<Vec<Candidate<'a>>, SweepError> {
    mapper.runner.expect(2 * plans.len());
    let of_row = |row: Piloted<'a>| {
        let (loads, cpus) = (row.plan.clients.iter().rev().copied(), row.plan.cpus());
        let nearest = loads.clone().min_by_key(|&it| (it == 1, it.abs_diff(cpus))).unwrap_or(1);
        let is_tried = move |&clients: &u32| mapper.grid.is_lavish() || clients == nearest;
        loads.filter(is_tried).map(move |clients| Candidate { row, clients })
    };
    Ok(in_parallel(plans, |plan| mapper.piloted(plan))?.into_iter().flat_map(of_row).collect())
}

fn try_out<'a>(
    mapper: &Mapper,
    candidates: &[Candidate<'a>],
    looks: &[u32],
) -> Result<Vec<Tried<'a>>, SweepError> {
    let pairs = looks.last().copied().unwrap_or(1);
    mapper.runner.expect(2 * pairs as usize * candidates.len());
    in_parallel(candidates, |&candidate| {
        let pairs = mapper.pairs(&candidate.row, candidate.clients, looks)?;
        // A precision is about two standard errors.
        let noise = libm::hypot(pairs.base[0].precision, pairs.patch[0].precision) / 2.0;
        let (estimate, looks_steady) = (mapper.estimate(&pairs), mapper.look_steady(&pairs));
        Ok(Tried { candidate, estimate, is_same: pairs.is_same, looks_steady, noise })
    })
}

/// The leading trials. The noise of those that did not settle would otherwise win them every place.
fn finalists<'a>(tried: &[Tried<'a>], counts: [usize; 2]) -> Vec<Candidate<'a>> {
    let halves = counts.map(|it| it.div_ceil(2));
    let unsteady = leading(tried.iter().filter(|it| !it.looks_steady), halves, Tried::gain);
    let admitted = tried.iter().filter(|it| it.looks_steady).chain(unsteady);
    leading(admitted, counts, Tried::gain).into_iter().map(|it| it.candidate).collect()
}

fn is_reached(tried: &[Tried], workload: &str) -> bool {
    tried.iter().any(|it| it.workload() == workload && !it.is_same)
}

/// So many of the largest gains and so many of the largest losses, each from another workload.
fn leading<'a, 'b>(
    tried: impl Iterator<Item = &'b Tried<'a>> + Clone,
    counts: [usize; 2],
    gain: fn(&Tried<'a>) -> f64,
) -> Vec<&'b Tried<'a>> {
    let of_sign = |(sign, count): (f64, usize)| {
        let mut sorted = Vec::from_iter(tried.clone().filter(|it| sign * gain(it) > 0.0));
        sorted.sort_by(|a, b| gain(b).abs().total_cmp(&gain(a).abs()));
        let mut seen = BTreeSet::new();
        sorted.into_iter().filter(move |it| seen.insert(it.workload())).take(count)
    };
    [1.0, -1.0].into_iter().zip(counts).flat_map(of_sign).collect()
}
