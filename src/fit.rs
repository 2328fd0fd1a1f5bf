//! Gauss-Newton steps on the logarithms of the costs, each held back by how much is known of it
//! beforehand. A cost that the measurements say nothing about thus stays where it was.

mod choosing;
pub mod joint;
#[cfg(test)]
mod microbenchmarks;
pub mod plan;

use std::collections::BTreeMap;

use pgcurve_models::Measurement;
use rayon::prelude::*;

pub use choosing::CalibrationError;
use choosing::{DOUBT_LEFT_MAX, usual_doubt};

use crate::base::linear::{Matrix, dot, error_directions, least_squares, unit};
use crate::input::InputError;
use crate::scenario::range::{NOISE_MIN, REACH};
use crate::scenario::{Calibration, Measured, Role, Scenario, Variant};
use crate::sweep::{Point, SweepError};

/// The factor by which a cost is uncertain beforehand, unless it is a usual one.
const OTHER_DOUBT: f64 = 3.0;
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
    fn new(key: &str, doubt_factor: f64, variant: &Variant) -> Result<Unknown, InputError> {
        let (start, range) = variant.number(key)?;
        if start == 0.0 {
            return Err(InputError::new(format!("`{key}` is 0, and a fit only scales it"))
                .help("give it a start with --set"));
        }
        let doubt = libm::log(doubt_factor);
        Ok(Unknown { key: key.to_owned(), start, is_kept: false, range, doubt })
    }

    /// Each of those named, once.
    pub fn chosen(keys: &[String], variant: &Variant) -> Result<Vec<Unknown>, InputError> {
        let keys: Vec<&str> = keys.iter().map(|key| key.trim()).collect();
        let distinct = keys.iter().enumerate().filter(|(place, key)| !keys[..*place].contains(key));
        distinct
            .map(|(_, key)| Unknown::new(key, usual_doubt(key).unwrap_or(OTHER_DOUBT), variant))
            .collect::<Result<_, _>>()
            .map_err(|error| error.within("--fit"))
    }
}

pub struct Fit {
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

/// A row for each point, and one for what is known of each cost, all with errors of size 1.
fn rows(slopes: &Matrix, doubts: &[f64], noise: &[f64]) -> Matrix {
    let of_points = noise
        .iter()
        .enumerate()
        .map(|(point, noise)| slopes.iter().map(|slope| slope[point] / noise).collect());
    let of_costs =
        doubts.iter().enumerate().map(|(place, doubt)| unit(slopes.len(), place, 1.0 / doubt));
    of_points.chain(of_costs).collect()
}

impl Fit {
    /// Moves all of the unknowns, whether or not the points can tell them apart.
    pub fn new(scenario: &Scenario, unknowns: Vec<Unknown>) -> Result<Fit, SweepError> {
        let mut fit = Fit::at_start(scenario, unknowns)?;
        fit.descend(scenario, drop)?;
        Ok(fit)
    }

    fn at_start(scenario: &Scenario, unknowns: Vec<Unknown>) -> Result<Fit, SweepError> {
        let shifts = vec![0.0; unknowns.len()];
        let mut fit = Fit { shifts, unknowns, directions: Vec::new(), residuals: Vec::new() };
        fit.residuals = Fit::residuals_with(scenario, &fit.factors())?;
        Ok(fit)
    }

    /// `on_round` is told the misfit after each round. Returns the last slopes.
    fn descend(
        &mut self,
        scenario: &Scenario,
        on_round: impl Fn(f64),
    ) -> Result<Matrix, SweepError> {
        let (mut noise, mut slopes) = (noise_of(scenario), Vec::new());
        for _ in 0..ROUNDS_MAX {
            slopes = self.slopes(scenario)?;
            let is_moving = self.step(scenario, &slopes, &noise)?;
            on_round(self.misfit());
            if !is_moving {
                break;
            }
        }
        // Where the model misses by more than the noise, the costs are that much less certain.
        noise.iter_mut().for_each(|noise| *noise = noise.max(self.misfit()));
        self.directions = error_directions(&self.rows(&slopes, &noise)).unwrap_or_default();
        Ok(slopes)
    }

    fn residuals_with(scenario: &Scenario, factors: &Factors) -> Result<Vec<f64>, SweepError> {
        let residual = |(variant, measured): (&Variant, &Measured)| {
            let Measured { clients, idle_clients, tps, .. } = *measured;
            let point = Point { variant: &variant.scaled(factors), clients, idle_clients };
            let runs: Vec<_> =
                (0..RUNS).into_par_iter().map(|run| point.run(scenario, run)).collect();
            let log_tps = |run: Result<Measurement, SweepError>| {
                Ok(libm::log(run?.tps() / tps) / f64::from(RUNS))
            };
            runs.into_iter().map(log_tps).sum::<Result<f64, SweepError>>()
        };
        fitted_points(scenario)
            .into_par_iter()
            .map(residual)
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }

    /// For each cost, how each residual moves with it.
    fn slopes(&self, scenario: &Scenario) -> Result<Matrix, SweepError> {
        let slope = |place: usize| {
            let probed = self.moved(&unit(self.shifts.len(), place, PROBE), 1.0);
            self.slopes_towards(scenario, &self.factors_of(&probed), PROBE)
        };
        (0..self.shifts.len()).map(slope).collect()
    }

    /// `factors` differ from the fit's own by `shift` in the logarithm of one cost.
    fn slopes_towards(
        &self,
        scenario: &Scenario,
        factors: &Factors,
        shift: f64,
    ) -> Result<Vec<f64>, SweepError> {
        let probed = Fit::residuals_with(scenario, factors)?;
        let pairs = probed.iter().zip(&self.residuals);
        Ok(pairs.map(|(after, before)| (after - before) / shift).collect())
    }

    fn rows(&self, slopes: &Matrix, noise: &[f64]) -> Matrix {
        let doubts: Vec<f64> = self.unknowns.iter().map(|unknown| unknown.doubt).collect();
        rows(slopes, &doubts, noise)
    }

    /// What each of those rows should make up for.
    fn lacks(&self, residuals: &[f64], shifts: &[f64], noise: &[f64]) -> Vec<f64> {
        let doubts = self.unknowns.iter().map(|unknown| &unknown.doubt);
        residuals
            .iter()
            .zip(noise)
            .chain(shifts.iter().zip(doubts))
            .map(|(error, size)| -error / size)
            .collect()
    }

    /// Returns whether another round is worth its time.
    fn step(
        &mut self,
        scenario: &Scenario,
        slopes: &Matrix,
        noise: &[f64],
    ) -> Result<bool, SweepError> {
        let lacks = self.lacks(&self.residuals, &self.shifts, noise);
        let Some(step) = least_squares(&self.rows(slopes, noise), &lacks) else { return Ok(false) };
        let longest = step.iter().fold(STEP_MAX, |longest, part| longest.max(part.abs()));
        let before = dot(&lacks, &lacks);
        for share in STEP_SHARES {
            let shifts = self.moved(&step, share * STEP_MAX / longest);
            let residuals = Fit::residuals_with(scenario, &self.factors_of(&shifts))?;
            let lacks = self.lacks(&residuals, &shifts, noise);
            let after = dot(&lacks, &lacks);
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
        let deviation = self.directions.iter().map(|d| d[place] * d[place]).sum::<f64>().sqrt();
        (libm::exp(REACH * deviation), deviation < DOUBT_LEFT_MAX * self.unknowns[place].doubt)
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
