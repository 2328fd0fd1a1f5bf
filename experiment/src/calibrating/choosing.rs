//! Which costs a user's measurements can tell apart. Only those are fitted.
//!
//! The plain explanations come first: a core's speed, each workload's own CPU time, the flush time
//! and the network's delay. Any other cost moves only if it bends the measured curves in a way
//! that those cannot.

use pgcurve_models::{CLIENT_LOCATION, CPU_FACTOR, FSYNC};
use pgcurve_sim::Scope;

use super::{Fit, RUNS, USUAL_DOUBT, Unknown, fitted_points, noise_of, rows};
use crate::base::linear::{Matrix, unit};
use crate::costs;
use crate::input::InputError;
use crate::scenario::range::{NOISE_MIN, key_for_workload};
use crate::scenario::{Scenario, Variant};
use crate::solving::{self, Prior};
use crate::sweep::{QuestionError, Runner, SweepError};

type Applies = fn(&Variant) -> bool;

/// Each with where it acts.
const PLAIN: [(&str, Applies); 3] = [
    ("core_speed", |_| true),
    ("log_flush_us", |_| true),
    ("network_us", |variant| variant.settings.is(&CLIENT_LOCATION, "remote")),
];
const SUBTLE: [(&str, Applies); 7] = [
    ("light_idle_exit_us", |variant| !is_guest(variant)),
    ("guest_wake_us", is_guest),
    ("guest_kernel_factor", is_guest),
    ("crowding", |_| true),
    ("far_occupancy", |_| true),
    ("page_walk_ns", |_| true),
    ("io_call_us", |_| true),
];
/// About how often a calibration simulates its points.
const TRIALS: usize = 32;
const CPU_TIME_DOUBT: f64 = 2.0;
/// Of a flush time or a network delay that the user has measured.
const KNOWN_DELAY_DOUBT: f64 = 1.2;
/// The points tell a cost if they leave less than this share of the doubt about it.
pub(super) const DOUBT_LEFT_MAX: f64 = 0.5;

fn is_guest(variant: &Variant) -> bool {
    variant.sheet.value("guest") > 0.0
}

/// How each point moves with the logarithm of a cost, over a change as large as the doubt about it.
/// Over a smaller one, the simulation's noise would pass for a shape.
struct Effect {
    slopes: Vec<f64>,
    doubt: f64,
}

impl Effect {
    /// Whether the points show it, however the rivals move within their own doubts.
    fn stands_out<'a>(&'a self, rivals: impl Iterator<Item = &'a Effect>, noise: &[f64]) -> bool {
        let with_prior = |it: &Effect| (it.slopes.clone(), Prior::unbounded(it.doubt));
        let (slopes, priors): (Matrix, Vec<Prior>) = rivals.chain([self]).map(with_prior).unzip();
        let solution = solving::solve(&rows(&self.slopes, &slopes, noise), &priors);
        let doubt_left = solution.map(|it| solving::deviation(&it.directions, priors.len() - 1));
        doubt_left.is_none_or(|left| left < DOUBT_LEFT_MAX * self.doubt)
    }
}

impl<'a> Fit<'a> {
    /// Fits the costs that are named, or else those that the points can tell apart.
    pub fn calibrated(
        runner: &'a Runner,
        scenario: &'a Scenario,
        keys: &[String],
        on_round: impl Fn(f64),
    ) -> Result<Fit<'a>, QuestionError> {
        runner.expect(TRIALS * RUNS as usize * fitted_points(scenario).len());
        if keys.is_empty() {
            return Ok(Fit::of_usual_costs(runner, scenario, on_round)?);
        }
        let mut fit =
            Fit::at_start(runner, scenario, Unknown::chosen(keys, &scenario.variants[0])?)?;
        // A cost that starts far too small shows its effect only once it has been fitted.
        let at_start = fit.check_told_apart();
        fit.descend(on_round)?;
        at_start.or_else(|_| fit.check_told_apart())?;
        Ok(fit)
    }

    fn of_usual_costs(
        runner: &'a Runner,
        scenario: &'a Scenario,
        on_round: impl Fn(f64),
    ) -> Result<Fit<'a>, SweepError> {
        let noise = noise_of(scenario);
        let mut fit = Fit::at_start(runner, scenario, Vec::new())?;
        let mut kept = Vec::new();
        for unknown in usual(&PLAIN, scenario).chain(cpu_times(scenario)) {
            let effect = fit.effect(&unknown.key, unknown.doubt)?;
            match fit.unknowns.is_empty() || effect.stands_out([].into_iter(), &noise) {
                true => fit.add(unknown),
                false => kept.push(unknown),
            }
        }
        let mut slopes = fit.descend(&on_round)?;
        while let Some(untold) = fit.take_back_least_told()? {
            kept.push(untold);
            slopes = fit.descend(&on_round)?;
        }

        let (rivals, plain_count) = (fit.plain_effects()?, fit.unknowns.len());
        let mut unseen = Vec::new();
        for unknown in kept.into_iter().chain(usual(&SUBTLE, scenario)) {
            let effect = fit.effect(&unknown.key, unknown.doubt)?;
            match effect.stands_out(rivals.iter(), &noise) {
                true => fit.add(unknown),
                false => unseen.push((unknown, effect)),
            }
        }
        if fit.unknowns.len() > plain_count {
            slopes = fit.descend(&on_round)?;
        }
        fit.keep(unseen, &slopes, &noise);
        Ok(fit)
    }

    fn add(&mut self, unknown: Unknown) {
        self.unknowns.push(unknown);
        self.shifts.push(0.0);
    }

    /// A cost can show by itself and yet hide behind another, as a writer's CPU time does behind
    /// its flush. The model's own errors would then move it, so it returns to its start.
    fn take_back_least_told(&mut self) -> Result<Option<Unknown>, SweepError> {
        let doubts = (0..self.unknowns.len()).map(|place| (place, self.doubt_left(place)));
        let untold = doubts.filter(|it| it.1 >= DOUBT_LEFT_MAX && self.unknowns.len() > 1);
        let Some((place, _)) = untold.max_by(|a, b| a.1.total_cmp(&b.1)) else { return Ok(None) };
        self.shifts.remove(place);
        let unknown = self.unknowns.remove(place);
        self.residuals = self.residuals_with(&self.factors())?;
        Ok(Some(unknown))
    }

    fn effect(&self, key: &str, doubt: f64) -> Result<Effect, SweepError> {
        let mut factors = self.factors();
        *factors.entry(key.to_owned()).or_insert(1.0) *= libm::exp(doubt);
        Ok(Effect { slopes: self.slopes_towards(&factors, doubt)?, doubt })
    }

    /// Those of the costs fitted so far, and of each curve's own CPU time: a release or a protocol
    /// that is slower than its model says nothing about the machine either.
    fn plain_effects(&self) -> Result<Vec<Effect>, SweepError> {
        let of_all = self.effect(CPU_FACTOR.key, libm::log(CPU_TIME_DOUBT))?;
        let points = fitted_points(self.scenario);
        let of_curve = |curve: &Variant| {
            let slopes = points.iter().zip(&of_all.slopes);
            let own =
                slopes.map(|(point, &slope)| if point.0.name == curve.name { slope } else { 0.0 });
            Ok(Effect { slopes: own.collect(), doubt: of_all.doubt })
        };
        let of_costs = self.unknowns.iter().map(|it| self.effect(&it.key, it.doubt));
        of_costs.chain(self.scenario.variants.iter().map(of_curve)).collect()
    }

    /// Adds costs that stay as they are. Each may be off by all of its doubt, and the fitted costs,
    /// whose `slopes` these are, would then make up for it at the measured points.
    fn keep(&mut self, unseen: Vec<(Unknown, Effect)>, slopes: &Matrix, noise: &[f64]) {
        let priors = self.priors();
        let count = self.unknowns.len() + unseen.len();
        self.directions.iter_mut().for_each(|direction| direction.resize(count, 0.0));
        for (unknown, effect) in unseen {
            let errors: Vec<f64> = effect.slopes.iter().map(|slope| slope * effect.doubt).collect();
            let amends = solving::solve(&rows(&errors, slopes, noise), &priors);
            let mut direction = unit(count, self.unknowns.len(), unknown.doubt);
            let amends = amends.into_iter().flat_map(|it| it.shifts);
            direction.iter_mut().zip(amends).for_each(|(part, amend)| *part = amend);
            self.directions.push(direction);
            self.add(Unknown { is_kept: true, ..unknown });
        }
    }

    /// The user has a reason to doubt each of these costs, and scatter is no reason to refuse them.
    fn check_told_apart(&self) -> Result<(), QuestionError> {
        let noise = vec![NOISE_MIN; self.residuals.len()];
        let effect = |it: &Unknown| self.effect(&it.key, it.doubt.max(libm::log(USUAL_DOUBT)));
        let effects = self.unknowns.iter().map(effect).collect::<Result<Vec<Effect>, _>>()?;
        let refusal = |message: String, advice: &str| {
            Err(InputError::new(message).help(advice).within("--fit").into())
        };
        let named = || self.unknowns.iter().map(|unknown| unknown.key.as_str()).zip(&effects);
        if let Some((key, _)) = named().find(|it| !it.1.stands_out([].into_iter(), &noise)) {
            return refusal(
                format!("`{key}` has next to no effect on the measured points"),
                "leave it out, give it a nearer start with --set, or measure a load that depends on it",
            );
        }
        for (key, effect) in named() {
            let others = || named().filter(|other| other.0 != key);
            if !effect.stands_out(others().map(|other| other.1), &noise) {
                let others = others().map(|other| other.0).collect::<Vec<&str>>().join(", ");
                return refusal(
                    format!("the measured points cannot tell `{key}` from {others}"),
                    "fit fewer costs, or measure more client counts, up to several for each CPU",
                );
            }
        }
        Ok(())
    }
}

/// Those of the costs that some measured variant has.
fn usual<'a>(
    costs: &'a [(&str, Applies)],
    scenario: &'a Scenario,
) -> impl Iterator<Item = Unknown> {
    costs.iter().filter_map(|&(key, applies)| {
        let (variant, _) = fitted_points(scenario).into_iter().find(|it| applies(it.0))?;
        let unknown = Unknown::new(key, variant).ok()?;
        let is_installed = costs::named(key)?.scope == Scope::Installation;
        let is_known = is_installed && variant.sheet.costs[key].is_measured();
        Some(Unknown {
            doubt: if is_known { libm::log(KNOWN_DELAY_DOUBT) } else { unknown.doubt },
            ..unknown
        })
    })
}

/// The CPU time of each workload but one, which gives the speed of a core. That is one that only
/// reads if there is any, since no flush hides in its time.
fn cpu_times(scenario: &Scenario) -> impl Iterator<Item = Unknown> {
    let writes = |variant: &Variant| variant.lack_of(&FSYNC).is_none();
    let mut workloads: Vec<&Variant> = fitted_points(scenario).iter().map(|it| it.0).collect();
    workloads.sort_by_key(|variant| (writes(variant), &variant.workload_name));
    workloads.dedup_by_key(|variant| variant.workload_name.clone());
    workloads.into_iter().skip(1).filter_map(|variant| {
        let key = key_for_workload(CPU_FACTOR.key, &variant.workload_name);
        let doubt = libm::log(CPU_TIME_DOUBT);
        Some(Unknown { key, doubt, ..Unknown::new(CPU_FACTOR.key, variant).ok()? })
    })
}
