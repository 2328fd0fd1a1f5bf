//! Gauss-Newton steps on the logarithms of the costs, each held back by how much is known of it
//! beforehand. A cost that the measurements say nothing about thus stays where it was.

pub mod joint;
#[cfg(test)]
mod microbenchmarks;
pub mod plan;

use std::collections::BTreeMap;

use pgcurve_models::Measurement;
use pgcurve_models::tool::CLIENT_LOCATION;
use rayon::prelude::*;

use crate::base::linear::{Matrix, dot, error_directions, least_squares, unit};
use crate::input::InputError;
use crate::scenario::range::{NOISE_MIN, REACH};
use crate::scenario::{Calibration, Measured, Role, Scenario, Variant};
use crate::sweep::{Point, SweepError};

type Applies = fn(&Variant) -> bool;

/// The costs fitted by default: the factor by which each is uncertain beforehand, and where it acts.
const USUAL: [(&str, f64, Applies); 10] = [
    ("core_speed", 2.0, |_| true),
    ("light_idle_exit_us", 6.0, |variant| !is_guest(variant)),
    ("guest_wake_us", 4.0, is_guest),
    ("guest_kernel_factor", 1.6, is_guest),
    ("network_us", 3.0, |variant| variant.settings.is(&CLIENT_LOCATION, "remote")),
    ("crowding", 1.6, |_| true),
    ("far_occupancy", 1.5, |_| true),
    ("page_walk_ns", 3.0, |_| true),
    ("io_call_us", 2.5, |_| true),
    ("log_flush_us", 8.0, |_| true),
];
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

fn is_guest(variant: &Variant) -> bool {
    variant.sheet.value("guest") > 0.0
}

/// A cost to fit.
pub struct Unknown {
    pub key: String,
    pub start: f64,
    /// The standard deviation of its logarithm, beforehand.
    doubt: f64,
}

impl Unknown {
    /// Those named, or else the usual ones.
    pub fn chosen(keys: &[String], variant: &Variant) -> Result<Vec<Unknown>, InputError> {
        let unknown = |key: &str| {
            let doubt =
                USUAL.iter().find(|usual| usual.0 == key).map_or(OTHER_DOUBT, |usual| usual.1);
            match variant.number(key)?.0 {
                0.0 => Err(InputError::new(format!("`{key}` is 0, and a fit only scales it"))
                    .help("give it a start with --set")),
                start => Ok(Unknown { key: key.to_owned(), start, doubt: libm::log(doubt) }),
            }
        };
        if keys.is_empty() {
            let acting = USUAL.iter().filter(|(.., applies)| applies(variant));
            return Ok(acting.flat_map(|(key, ..)| unknown(key)).collect());
        }
        let distinct = keys.iter().enumerate().filter(|(place, key)| !keys[..*place].contains(key));
        distinct
            .map(|(_, key)| unknown(key.trim()).map_err(|error| error.within("--fit")))
            .collect()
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

impl Fit {
    /// `on_round` is told the misfit after each round.
    pub fn new(
        scenario: &Scenario,
        unknowns: Vec<Unknown>,
        on_round: impl Fn(f64),
    ) -> Result<Fit, SweepError> {
        let scatter = |point: &Measured| {
            point.tps_low.zip(point.tps_high).map_or(0.0, |(low, high)| libm::log(high / low) / 4.0)
        };
        let mut noise: Vec<f64> = fitted_points(scenario)
            .iter()
            .map(|(_, point)| scatter(point).max(NOISE_MIN))
            .collect();
        let mut fit = Fit {
            shifts: vec![0.0; unknowns.len()],
            unknowns,
            directions: Vec::new(),
            residuals: Vec::new(),
        };
        fit.residuals = fit.residuals_at(scenario, &fit.shifts)?;
        let mut slopes = Vec::new();
        for _ in 0..ROUNDS_MAX {
            slopes = fit.slopes(scenario)?;
            let is_moving = fit.step(scenario, &slopes, &noise)?;
            on_round(fit.misfit());
            if !is_moving {
                break;
            }
        }
        // Where the model misses by more than the noise, the costs are that much less certain.
        noise.iter_mut().for_each(|noise| *noise = noise.max(fit.misfit()));
        fit.directions = error_directions(&fit.rows(&slopes, &noise)).unwrap_or_default();
        Ok(fit)
    }

    fn residuals_at(&self, scenario: &Scenario, shifts: &[f64]) -> Result<Vec<f64>, SweepError> {
        let factors = self.factors_of(shifts);
        let residual = |(variant, measured): (&Variant, &Measured)| {
            let Measured { clients, idle_clients, tps, .. } = *measured;
            let point = Point { variant: &variant.scaled(&factors), clients, idle_clients };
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
            let probed = self
                .residuals_at(scenario, &self.moved(&unit(self.shifts.len(), place, PROBE), 1.0))?;
            Ok(probed
                .iter()
                .zip(&self.residuals)
                .map(|(after, before)| (after - before) / PROBE)
                .collect())
        };
        (0..self.shifts.len()).map(slope).collect()
    }

    /// A row for each point, and one for what is known of each cost, all with errors of size 1.
    fn rows(&self, slopes: &Matrix, noise: &[f64]) -> Matrix {
        let of_points = noise
            .iter()
            .enumerate()
            .map(|(point, noise)| slopes.iter().map(|slope| slope[point] / noise).collect());
        let of_costs = self
            .unknowns
            .iter()
            .enumerate()
            .map(|(place, unknown)| unit(slopes.len(), place, 1.0 / unknown.doubt));
        of_points.chain(of_costs).collect()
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
            let residuals = self.residuals_at(scenario, &shifts)?;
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

    fn factors_of(&self, shifts: &[f64]) -> BTreeMap<String, f64> {
        self.unknowns
            .iter()
            .zip(shifts)
            .map(|(unknown, shift)| (unknown.key.clone(), libm::exp(*shift)))
            .collect()
    }

    pub fn factors(&self) -> BTreeMap<String, f64> {
        self.factors_of(&self.shifts)
    }

    /// The root mean square of the residuals.
    pub fn misfit(&self) -> f64 {
        (dot(&self.residuals, &self.residuals) / self.residuals.len() as f64).sqrt()
    }

    /// The factor within which a cost is now known, and whether the measurements have at least
    /// halved the doubt about it.
    pub fn certainty(&self, place: usize) -> (f64, bool) {
        let deviation = self.directions.iter().map(|d| d[place] * d[place]).sum::<f64>().sqrt();
        (libm::exp(REACH * deviation), deviation < 0.5 * self.unknowns[place].doubt)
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
