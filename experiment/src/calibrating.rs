//! Gauss-Newton steps on the logarithms of the costs, each held back by how much is known of it
//! beforehand. A cost that the measurements say nothing about thus stays where it was.

mod choosing;

use std::collections::BTreeMap;

use choosing::DOUBT_LEFT_MAX;
use pgcurve_sim::{Cost, REACH};

use crate::base::linear::{Matrix, dot, unit};
use crate::costs;
use crate::input::InputError;
use crate::scenario::range::NOISE_MIN;
use crate::scenario::{Calibration, Measured, Role, Scenario, Variant};
use crate::solving::{self, Prior, Row};
use crate::sweep::{Point, Runner, SweepError, in_parallel};

/// The factor by which a number that has no plausible interval may be off.
const USUAL_DOUBT: f64 = 3.0;
/// Wide enough to stand out from the simulation's noise.
const PROBE: f64 = 0.2;
const STEP_MAX: f64 = 1.5;
/// The slopes are noisy and the curves bend, so a step that does harm is tried again shorter. Each
/// try costs a run of every point, hence only three.
const STEP_SHARES: [f64; 3] = [1.0, 0.4, 0.15];
/// A round that leaves more than this share of the squared errors is the last: the next would
/// gain still less.
const PROGRESS_MIN: f64 = 0.9;
/// Errors are counted in standard deviations, and a change of one point by half of one is noise.
const NOISE_IN_SQUARES: f64 = 0.3;
const ROUNDS_MAX: usize = 8;
const RUNS: u32 = 2;

type Factors = BTreeMap<String, f64>;

/// A cost to fit.
pub struct Unknown {
    pub key: String,
    pub start: f64,
    /// The measurements cannot tell it from the others, so it stays at its start.
    pub is_kept: bool,
    range: (f64, f64),
    /// The standard deviation of its logarithm, beforehand.
    doubt: f64,
}

impl Unknown {
    fn new(key: &str, variant: &Variant) -> Result<Unknown, InputError> {
        let (start, range) = variant.number(key)?;
        if start == 0.0 {
            return Err(InputError::new(format!("`{key}` is 0, and a fit only scales it"))
                .help("give it a start with --set"));
        }
        let doubt = costs::named(key).and_then(Cost::doubt).unwrap_or(libm::log(USUAL_DOUBT));
        Ok(Unknown { key: key.to_owned(), start, is_kept: false, range, doubt })
    }

    /// Each of those named, once.
    pub fn chosen(keys: &[String], variant: &Variant) -> Result<Vec<Unknown>, InputError> {
        let keys: Vec<&str> = keys.iter().map(|key| key.trim()).collect();
        let distinct = keys.iter().enumerate().filter(|(place, key)| !keys[..*place].contains(key));
        distinct
            .map(|(_, key)| Unknown::new(key, variant))
            .collect::<Result<_, _>>()
            .map_err(|error| error.within("--fit"))
    }
}

pub struct Fit<'a> {
    runner: &'a Runner,
    scenario: &'a Scenario,
    pub unknowns: Vec<Unknown>,
    /// The logarithm of the factor on each.
    shifts: Vec<f64>,
    /// Independent directions in which the shifts may err, each one standard deviation long.
    directions: Matrix,
    /// At each measured point, in the scenario's order: the logarithm of simulated over measured.
    pub residuals: Vec<f64>,
}

pub fn fitted_points(scenario: &Scenario) -> Vec<(&Variant, &Measured)> {
    let all = scenario.variants.iter().flat_map(|v| v.measured.iter().map(move |point| (v, point)));
    all.filter(|(_, point)| point.role == Role::Fitted).collect()
}

/// The standard deviation of each fitted point's logarithm.
fn noise_of(scenario: &Scenario) -> Vec<f64> {
    let scatter = |point: &Measured| {
        point.tps_low.zip(point.tps_high).map_or(0.0, |(low, high)| libm::log(high / low) / 4.0)
    };
    fitted_points(scenario).iter().map(|(_, point)| scatter(point).max(NOISE_MIN)).collect()
}

/// A row for each point. `slopes` has those of all points for each cost.
fn rows(constants: &[f64], slopes: &Matrix, noise: &[f64]) -> Vec<Row> {
    let row = |(point, &noise): (usize, &f64)| {
        Row::plain(constants[point], slopes.iter().map(|slope| slope[point]).collect(), noise)
    };
    noise.iter().enumerate().map(row).collect()
}

impl<'a> Fit<'a> {
    /// Moves all of the unknowns, whether or not the points can tell them apart.
    pub fn new(
        runner: &'a Runner,
        scenario: &'a Scenario,
        unknowns: Vec<Unknown>,
    ) -> Result<Fit<'a>, SweepError> {
        let mut fit = Fit::at_start(runner, scenario, unknowns)?;
        fit.descend(drop)?;
        Ok(fit)
    }

    fn at_start(
        runner: &'a Runner,
        scenario: &'a Scenario,
        unknowns: Vec<Unknown>,
    ) -> Result<Fit<'a>, SweepError> {
        let (shifts, directions) = (vec![0.0; unknowns.len()], Vec::new());
        let mut fit = Fit { runner, scenario, shifts, unknowns, directions, residuals: Vec::new() };
        fit.residuals = fit.residuals_with(&fit.factors())?;
        Ok(fit)
    }

    /// `on_round` is told the misfit after each round. Returns the last slopes.
    fn descend(&mut self, on_round: impl Fn(f64)) -> Result<Matrix, SweepError> {
        let (mut noise, mut slopes) = (noise_of(self.scenario), Vec::new());
        for _ in 0..ROUNDS_MAX {
            slopes = self.slopes()?;
            let is_moving = self.step(&slopes, &noise)?;
            on_round(self.misfit());
            if !is_moving {
                break;
            }
        }
        // Where the model misses by more than the noise, the costs are that much less certain.
        noise.iter_mut().for_each(|noise| *noise = noise.max(self.misfit()));
        let solution = solving::solve(&rows(&self.residuals, &slopes, &noise), &self.priors());
        self.directions = solution.map(|it| it.directions).unwrap_or_default();
        Ok(slopes)
    }

    fn residuals_with(&self, factors: &Factors) -> Result<Vec<f64>, SweepError> {
        in_parallel(&fitted_points(self.scenario), |&(variant, measured)| {
            let Measured { clients, idle_clients, tps, .. } = *measured;
            let point = Point { variant: &variant.scaled(factors), clients, idle_clients };
            let runs = self.runner.runs(self.scenario, point, 0..RUNS)?;
            Ok(runs.iter().map(|run| libm::log(run.tps() / tps) / f64::from(RUNS)).sum())
        })
    }

    /// For each cost, how each residual moves with it.
    fn slopes(&self) -> Result<Matrix, SweepError> {
        let slope = |place: usize| {
            let probed = self.moved(&unit(self.shifts.len(), place, PROBE), 1.0);
            self.slopes_towards(&self.factors_of(&probed), PROBE)
        };
        (0..self.shifts.len()).map(slope).collect()
    }

    /// `factors` differ from the fit's own by `shift` in the logarithm of one cost.
    fn slopes_towards(&self, factors: &Factors, shift: f64) -> Result<Vec<f64>, SweepError> {
        let pairs = self.residuals_with(factors)?.into_iter().zip(&self.residuals);
        Ok(pairs.map(|(after, before)| (after - before) / shift).collect())
    }

    fn priors(&self) -> Vec<Prior> {
        self.unknowns.iter().map(|unknown| Prior::unbounded(unknown.doubt)).collect()
    }

    /// Returns whether another round is worth its time.
    fn step(&mut self, slopes: &Matrix, noise: &[f64]) -> Result<bool, SweepError> {
        let mut rows = rows(&self.residuals, slopes, noise);
        rows.iter_mut().for_each(|row| row.constant -= dot(&row.slopes, &self.shifts));
        let Some(goal) = solving::solve(&rows, &self.priors()) else { return Ok(false) };
        let step: Vec<f64> = goal.shifts.iter().zip(&self.shifts).map(|(to, at)| to - at).collect();
        let longest = step.iter().fold(STEP_MAX, |longest, part| longest.max(part.abs()));
        let priors = self.priors();
        let loss = |residuals: &[f64], shifts: &[f64]| {
            solving::loss(rows.iter().zip(residuals.iter().copied()), priors.iter(), shifts)
        };
        let before = loss(&self.residuals, &self.shifts);
        for share in STEP_SHARES {
            let shifts = self.moved(&step, share * STEP_MAX / longest);
            let residuals = self.residuals_with(&self.factors_of(&shifts))?;
            let after = loss(&residuals, &shifts);
            if after < before {
                (self.shifts, self.residuals) = (shifts, residuals);
                return Ok(after < PROGRESS_MIN * before - NOISE_IN_SQUARES);
            }
        }
        Ok(false)
    }

    fn moved(&self, direction: &[f64], times: f64) -> Vec<f64> {
        self.shifts.iter().zip(direction).map(|(shift, part)| shift + times * part).collect()
    }

    fn factors_of(&self, shifts: &[f64]) -> Factors {
        self.unknowns
            .iter()
            .zip(shifts)
            .map(|(unknown, shift)| (unknown.key.clone(), libm::exp(*shift)))
            .collect()
    }

    /// On the costs that were fitted.
    pub fn factors(&self) -> Factors {
        let mut factors = self.factors_of(&self.shifts);
        for kept in self.unknowns.iter().filter(|unknown| unknown.is_kept) {
            factors.remove(&kept.key);
        }
        factors
    }

    pub fn value(&self, place: usize) -> f64 {
        let Unknown { start, range: (min, max), .. } = self.unknowns[place];
        (start * libm::exp(self.shifts[place])).clamp(min, max)
    }

    /// The root mean square of the residuals.
    pub fn misfit(&self) -> f64 {
        (dot(&self.residuals, &self.residuals) / self.residuals.len() as f64).sqrt()
    }

    /// The factor within which a cost is now known, and whether the measurements have at least
    /// halved the doubt about it.
    pub fn certainty(&self, place: usize) -> (f64, bool) {
        let deviation = solving::deviation(&self.directions, place);
        (libm::exp(REACH * deviation), self.doubt_left(place) < DOUBT_LEFT_MAX)
    }

    /// As a share of the doubt beforehand.
    fn doubt_left(&self, place: usize) -> f64 {
        solving::deviation(&self.directions, place) / self.unknowns[place].doubt
    }

    pub fn calibration(&self) -> Calibration {
        let ends = |direction: &Vec<f64>| {
            [-REACH, REACH].map(|reach| {
                let mut factors = self
                    .factors_of(&direction.iter().map(|part| part * reach).collect::<Vec<f64>>());
                factors.retain(|_, factor| (*factor - 1.0).abs() > 0.001);
                factors
            })
        };
        Calibration {
            misfit: self.misfit(),
            alternatives: self.directions.iter().flat_map(ends).collect(),
            on_another_machine: false,
        }
    }
}
