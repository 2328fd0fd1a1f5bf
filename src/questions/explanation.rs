//! Why a curve bends, found by experiment: make one thing free, run again, and see what is gained.

mod advice;
mod causes;
mod latency;
mod rounds;

use pgcurve_experiment::estimate::Estimator;
use pgcurve_experiment::input::Scalar;
use pgcurve_experiment::results::Results;
use pgcurve_experiment::results::explanation::{Explanation, Round, Trial};
use pgcurve_experiment::scenario::{Scenario, Variant};
use pgcurve_experiment::sweep::{Point, Runner, SweepError, in_parallel};
use pgcurve_models::{Measurement, RUN_LENGTH, SECONDS, SHARED_BUFFERS, STRETCH_MAX, TRANSACTIONS};

pub use causes::check_names;

use crate::output::wording;
use causes::Cause;

const ROUNDS_MAX: usize = 3;
/// About how many a variant takes.
const EXPERIMENTS: usize = 32;
/// Less than this is lost in the noise of so few runs.
const HELP_MIN: f64 = 0.05;
/// There are dozens of experiments, so they follow a point only so far in its stretching.
const STRETCH_FOLLOWED: u64 = 8;
const TRANSACTIONS_MIN: f64 = 1500.0;
const TRANSACTIONS_PER_CLIENT: f64 = 20.0;

/// One difference from a variant.
#[derive(Clone, Default)]
struct Change {
    key: String,
    description: String,
    waived: Vec<String>,
    /// By the key of a setting or a cost.
    set: Vec<(&'static str, String)>,
    release: Option<&'static str>,
}

impl Change {
    /// What a mechanism's descriptor asks for, worked out for one variant.
    fn of(
        key: &str,
        description: &str,
        changes: &[pgcurve_models::Change],
        variant: &Variant,
    ) -> Change {
        let mut whole = Change {
            key: key.to_owned(),
            description: description.to_owned(),
            ..Change::default()
        };
        for change in changes {
            match *change {
                pgcurve_models::Change::Set(setting, value) => {
                    whole.set.push((setting.key, value.to_owned()))
                }
                pgcurve_models::Change::Times(setting, factor) => {
                    whole.set.push((setting.key, variant.settings.times(setting, factor)))
                }
                pgcurve_models::Change::Cost(key, new) => {
                    let (old, (min, max)) =
                        variant.number(key).expect("a cost's key is never given up");
                    whole.set.push((key, new(old).clamp(min, max).to_string()));
                }
                pgcurve_models::Change::Waive(name) => whole.waived.push(name.to_owned()),
            }
        }
        whole
    }

    /// A real build has none of the written model's switches, and only its own locks.
    fn is_possible_in(&self, variant: &Variant) -> bool {
        let Some(build) = &variant.build else { return true };
        let is_taken = |(key, value): &(&str, String)| {
            // Unless it is given, its size is not the model's.
            let is_known = *key != SHARED_BUFFERS.key || build.settings.contains_key(*key);
            is_known && variant.clone().set(key, &Scalar::new(value)).is_ok()
        };
        self.release.is_none() && self.set.iter().all(is_taken)
    }

    fn applied_to(&self, variant: &Variant) -> Variant {
        let mut changed =
            self.release.map_or_else(|| variant.clone(), |release| variant.on_release(release));
        self.waived.iter().for_each(|name| changed.settings.waive(name));
        for (key, value) in &self.set {
            changed.set(key, &Scalar::new(value)).expect("an experiment's values are in range");
        }
        changed
    }
}

/// A variant at the load that is being explained, and what its runs measured.
struct Outcome {
    variant: Variant,
    runs: Vec<Measurement>,
}

impl Outcome {
    fn latency_ms(&self) -> f64 {
        self.runs.iter().map(|run| run.responses.mean_ms).sum::<f64>() / self.runs.len() as f64
    }

    /// How far the mean throughput may be off. The runs of a trial share its seeds, and so much of that.
    fn noise(&self) -> f64 {
        self.runs.iter().map(|run| run.precision * run.precision).sum::<f64>().sqrt()
            / self.runs.len() as f64
    }

    fn tps(&self) -> f64 {
        self.runs.iter().map(Measurement::tps).sum::<f64>() / self.runs.len() as f64
    }
}

pub struct Explainer<'a> {
    pub runner: &'a Runner,
    pub scenario: &'a Scenario,
    /// For each experiment.
    pub runs: u32,
    /// The user has chosen how long a run is.
    pub keeps_length: bool,
    /// Names that the user wants to see made free together.
    pub asked: &'a [String],
}

impl Explainer<'_> {
    pub fn explain_each(&self, results: &Results) -> Result<Vec<Explanation>, SweepError> {
        let variants = &self.scenario.variants;
        self.runner.expect(variants.len() * EXPERIMENTS * self.runs as usize);
        variants.iter().map(|variant| self.explain(variant, results)).collect()
    }

    fn explain(&self, variant: &Variant, results: &Results) -> Result<Explanation, SweepError> {
        let start = self.outcome(self.shortened(variant, results))?;
        let (mut rounds, mut freed, mut place) = (Vec::new(), None, None);
        while rounds.len() < ROUNDS_MAX {
            let base: &Outcome = freed.as_ref().unwrap_or(&start);
            let mut causes = causes::suspects(base);
            let is_new = |cause: &Cause| {
                rounds
                    .iter()
                    .all(|round: &Round| round.trials[round.bottleneck].key != cause.change.key)
            };
            causes.retain(is_new);
            causes.extend(causes::asked(self.asked).filter(|_| rounds.is_empty()));
            let (round, outcome) = self.round(base, causes)?;
            place = place.or_else(|| latency::place(&start, outcome.as_ref()));
            rounds.push(round);
            freed = outcome;
            if freed.is_none() {
                break;
            }
        }
        let changes = advice::changes(&start, self.load());
        let mut advice: Vec<Trial> = self
            .try_each(&start, &changes.iter().collect::<Vec<&Change>>())?
            .into_iter()
            .map(|tried| tried.0)
            .collect();
        advice.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        let point = results.points.iter().rfind(|point| point.variant == variant.name);
        let paced = self.pace(&start, point.expect("every variant has points"))?;
        if let Some((pace, Some(quickest))) = &paced {
            advice.retain(|trial| trial.latency_ms <= (1.0 - HELP_MIN) * pace.mean_ms);
            advice.sort_by(|a, b| a.latency_ms.total_cmp(&b.latency_ms));
            place = latency::place(&start, Some(quickest));
        } else {
            advice.retain(|trial| trial.gain >= HELP_MIN.max(start.noise()));
        }
        let (clients, idle_clients) = self.load();
        let mut explanation = Explanation {
            variant: variant.name.clone(),
            clients,
            idle_clients,
            sentences: Vec::new(),
            rounds,
            advice,
            place,
            pace: paced.map(|it| it.0),
        };
        explanation.sentences = wording::sentences(&explanation, results);
        Ok(explanation)
    }

    /// An experiment looks for large gains, which a short run shows. A run that is given in
    /// seconds has slow things to wait for, and keeps its count of transactions. In as many seconds
    /// an experiment might do a hundred times the work.
    fn shortened(&self, variant: &Variant, results: &Results) -> Variant {
        let last = results.points.iter().rfind(|point| point.variant == variant.name);
        let run = &last.expect("every variant has points").runs[0];
        let is_timed = !variant.settings.is(&SECONDS, "0");
        let enough = TRANSACTIONS_MIN + TRANSACTIONS_PER_CLIENT * f64::from(self.load().0);
        // A point that had to be stretched is noisy, so its experiments are stretched alike.
        let stretched = enough as u64 * run.stretch().min(STRETCH_FOLLOWED);
        let most = if self.keeps_length || is_timed { u64::MAX } else { stretched };
        let length =
            [(&TRANSACTIONS, run.transactions.min(most)), (&RUN_LENGTH, 1), (&STRETCH_MAX, 1)];
        let set = length.map(|(setting, value)| (setting.key, value.to_string())).to_vec();
        Change { set, ..Change::default() }.applied_to(variant)
    }

    fn load(&self) -> (u32, u32) {
        self.scenario.highest_load()
    }

    fn outcome(&self, variant: Variant) -> Result<Outcome, SweepError> {
        let (clients, idle_clients) = self.load();
        let point = Point { variant: &variant, clients, idle_clients };
        Ok(Outcome { runs: self.runner.runs(self.scenario, point, 0..self.runs)?, variant })
    }

    fn try_each(
        &self,
        base: &Outcome,
        changes: &[&Change],
    ) -> Result<Vec<(Trial, Outcome)>, SweepError> {
        let try_one = |change: &&Change| {
            let outcome = self.outcome(change.applied_to(&base.variant))?;
            let (key, description, tps) =
                (change.key.clone(), change.description.clone(), outcome.tps());
            let gain = Estimator::ALONE.of_runs(&outcome.runs, &base.runs).gain;
            Ok((
                Trial {
                    key,
                    description,
                    tps,
                    gain,
                    latency_ms: outcome.latency_ms(),
                    gain_of_first_alone: None,
                },
                outcome,
            ))
        };
        in_parallel(changes, try_one)
    }
}
