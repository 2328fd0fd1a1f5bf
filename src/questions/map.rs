//! Where a patch wins and where it loses.

mod grid;
mod judging;

use pgcurve_models::tool::{PRECISION, STRETCH_MAX, TRANSACTIONS, statements_per_transaction};

pub use grid::Grid;
use grid::{Builds, Plan};
use judging::Judge;

use crate::base::interruption::{self, Finished};
use crate::base::statistics::median;
use crate::machines::fitted::gain_scale;
use crate::results::VariantRecord;
use crate::results::comparison::Verdict;
use crate::results::map::{Cell, Row};
use crate::scenario::Variant;
use crate::sweep::{Journal, Point, Progress, SweepError, in_parallel};
use crate::verdicts::ranges::around_gain;

/// A quick map's run has so many statements, and so many more for each client.
const STATEMENTS: (f64, f64) = (7000.0, 50.0);
const FULL_LENGTH: f64 = 3.0;
/// A run goes on until it knows its throughput to this share.
const QUICK_PRECISION: f64 = 0.1;
const FULL_PRECISION: f64 = 0.05;
/// On either side of a row's lowest gain.
const PROBES: usize = 2;

struct Mapper<'a> {
    grid: &'a Grid,
    journal: &'a Journal,
    judge: Judge,
    progress: Progress,
}

/// The same run of both builds.
struct Pair {
    base_tps: f64,
    p99_ms: f64,
    ratio: f64,
    is_same: bool,
    is_steady: bool,
}

/// Those of the grid's rows that are given, on the threads of the current rayon pool.
pub fn rows(grid: &Grid, plans: &[&Plan], journal: &Journal) -> Result<Vec<Row>, SweepError> {
    let each_row = grid.basis.loads.len() + PROBES;
    let mapper = Mapper {
        grid,
        journal,
        judge: Judge::new(grid.plans.len() * each_row, &grid.basis.looks),
        progress: Progress::of(plans.len() * each_row, "steps"),
    };
    in_parallel(plans, |plan| mapper.row(plan))
}

impl Mapper<'_> {
    fn row(&self, plan: &Plan) -> Result<Row, SweepError> {
        let cells = in_parallel(&plan.clients, |&clients| self.cell(plan, clients))?;
        let counts = around_the_worst(&cells);
        (counts.len()..PROBES).for_each(|_| self.progress.step());
        let probes = in_parallel(&counts, |&clients| self.cell(plan, clients))?;
        Ok(Row { machine: plan.machine.clone(), workload: plan.workload.clone(), cells, probes })
    }

    fn cell(&self, plan: &Plan, clients: u32) -> Result<Cell, SweepError> {
        let basis = &self.grid.basis;
        let inputs = (plan.builds.each_ref().map(VariantRecord::new), clients, basis);
        let cell = self.journal.recall(&inputs, || self.measure(plan, clients));
        self.progress.step();
        cell
    }

    fn measure(&self, plan: &Plan, clients: u32) -> Result<Cell, SweepError> {
        let builds = plan.builds.each_ref().map(|build| self.shortened(build, clients));
        let mut pairs = vec![self.pair(&builds, clients, 0)?];
        let ratios = |pairs: &[Pair]| pairs.iter().map(|pair| pair.ratio).collect::<Vec<f64>>();
        // Code that thousands of statements never reach is too rare to show in a few runs more.
        let looks = if pairs[0].is_same { &[] } else { &self.grid.basis.looks[..] };
        for &look in looks {
            let runs: Vec<u32> = (pairs.len() as u32..look).collect();
            pairs.extend(in_parallel(&runs, |&run| self.pair(&builds, clients, run))?);
            if !self.judge.judgement(&ratios(&pairs)).is_open {
                break;
            }
        }
        let judged = self.judge.judgement(&ratios(&pairs));
        let is_steady = pairs.iter().all(|pair| pair.is_steady);
        let ratio = 1.0 + judged.gain;
        let width = self.grid.scenario.widths.gain * gain_scale(ratio);
        let base_tps = median(pairs.iter().map(|pair| pair.base_tps));
        let variant = format!("{}, {}, {}", builds[1].name, plan.machine, plan.workload);
        interruption::keep(Finished {
            variant,
            clients,
            tps: base_tps * ratio,
            p99_ms: pairs[0].p99_ms,
        });
        Ok(Cell {
            clients,
            base_tps,
            gain: judged.gain,
            interval: judged.interval,
            range: around_gain(ratio, width, judged.interval),
            verdict: if is_steady { judged.verdict } else { Verdict::NoSteadyState },
            pairs: pairs.len() as u32,
            is_same: pairs[0].is_same,
            is_steady,
        })
    }

    fn shortened(&self, build: &Variant, clients: u32) -> Variant {
        if self.grid.keeps_length {
            return build.clone();
        }
        let (length, precision) = match self.grid.basis.is_quick {
            true => (1.0, QUICK_PRECISION),
            false => (FULL_LENGTH, FULL_PRECISION),
        };
        let statements = length * (STATEMENTS.0 + STATEMENTS.1 * f64::from(clients));
        let transactions = (statements / statements_per_transaction(&build.workload))
            .max(4.0 * length * f64::from(clients));
        build.with(&[
            (&TRANSACTIONS, transactions.ceil()),
            (&PRECISION, precision),
            (&STRETCH_MAX, 0.0),
        ])
    }

    fn pair(&self, builds: &Builds, clients: u32, run: u32) -> Result<Pair, SweepError> {
        let scenario = &self.grid.scenario;
        let idle_clients = scenario.highest_load().1;
        let runs = in_parallel(builds, |variant| {
            Point { variant, clients, idle_clients }.run(scenario, run)
        })?;
        Ok(Pair {
            base_tps: runs[0].tps(),
            p99_ms: runs[1].responses.p99_ms,
            ratio: runs[1].tps() / runs[0].tps(),
            is_same: runs[0].fingerprint == runs[1].fingerprint && runs[0].tps() == runs[1].tps(),
            is_steady: runs
                .iter()
                .all(|run| run.has_settled || self.grid.keeps_length && run.broken_law.is_none()),
        })
    }
}

/// Client counts halfway to the neighbours of the lowest gain, if that may be a loss.
fn around_the_worst(cells: &[Cell]) -> Vec<u32> {
    const SUSPECT: f64 = -0.01;
    let lowest = cells.iter().enumerate().min_by(|a, b| a.1.gain.total_cmp(&b.1.gain));
    let Some((place, worst)) =
        lowest.filter(|(_, cell)| cell.gain < SUSPECT || cell.interval.1 < 0.0)
    else {
        return Vec::new();
    };
    let neighbours = [place.checked_sub(1), Some(place + 1)]
        .into_iter()
        .flatten()
        .filter_map(|at| cells.get(at));
    let halfway = neighbours
        .map(|cell| (f64::from(cell.clients) * f64::from(worst.clients)).sqrt().round() as u32);
    halfway.filter(|&clients| cells.iter().all(|cell| cell.clients != clients)).collect()
}
