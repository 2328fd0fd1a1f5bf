//! One round of experiments, and which of its causes is to blame.

use pgcurve_experiment::results::explanation::{Round, Trial};
use pgcurve_experiment::sweep::SweepError;

use super::causes::{Cause, Nature};
use super::{Change, Explainer, Outcome, causes};

/// Contention counts as the bottleneck from this gain on, whatever faster cores would give.
const GAIN_MIN: f64 = 0.12;
/// No smaller gain is taken for real.
const NOISE: f64 = 0.03;
/// Freeing a lock frees all that is done under it. So of the causes that give about as much as the
/// best, the one that backends wait for directly is to blame.
const NEARLY: f64 = 0.8;
/// A lock with this share of the backends' time should gain when it is freed.
const LONG_QUEUE: f64 = 0.25;
const HIDDEN_SUSPECTS_MAX: usize = 3;

struct Tried {
    cause: Cause,
    trial: Trial,
    outcome: Outcome,
}

impl Explainer<'_> {
    /// The round, and the runs with its bottleneck free, unless that is the CPU.
    pub(super) fn round(
        &self,
        base: &Outcome,
        causes: Vec<Cause>,
    ) -> Result<(Round, Option<Outcome>), SweepError> {
        let mut tried = self.ranked(base, causes)?;
        if let Some(pair) = self.with_what_it_hides(base, &tried)? {
            tried.insert(tried.partition_point(|other| other.trial.gain > pair.trial.gain), pair);
        }
        let bottleneck = bottleneck(&tried);
        let trials = tried.iter().map(|tried| tried.trial.clone()).collect();
        let Tried { cause, outcome, .. } = tried.swap_remove(bottleneck);
        Ok((Round { trials, bottleneck }, (cause.nature != Nature::Cpu).then_some(outcome)))
    }

    fn ranked(&self, base: &Outcome, causes: Vec<Cause>) -> Result<Vec<Tried>, SweepError> {
        let changes: Vec<&Change> = causes.iter().map(|cause| &cause.change).collect();
        let results = self.try_each(base, &changes)?;
        let mut tried: Vec<Tried> = causes
            .into_iter()
            .zip(results)
            .map(|(cause, (trial, outcome))| Tried { cause, trial, outcome })
            .collect();
        tried.sort_by(|a, b| b.trial.gain.total_cmp(&a.trial.gain));
        Ok(tried)
    }

    /// A lock's queue keeps backends away from whatever lies behind it. If that is as bad or worse,
    /// the lock gains little when freed alone, and only the pair shows the limit.
    fn with_what_it_hides(
        &self,
        base: &Outcome,
        tried: &[Tried],
    ) -> Result<Option<Tried>, SweepError> {
        let longest = causes::locks(&base.runs[0]).next().filter(|lock| lock.weight >= LONG_QUEUE);
        let best_alone = tried
            .iter()
            .filter(|tried| tried.cause.nature == Nature::Contention)
            .fold(GAIN_MIN, |best, tried| best.max(tried.trial.gain));
        let Some(front) = longest
            .and_then(|lock| tried.iter().find(|tried| tried.trial.key == lock.change.key))
            .filter(|front| front.trial.gain < GAIN_MIN.max(NEARLY * best_alone))
        else {
            return Ok(None);
        };
        let mut hidden = causes::locks_and_lines(&front.outcome.runs[0]);
        // What gains alone is not hidden, and the next round finds the lock behind it.
        let gains_alone = |key: &str| {
            tried.iter().any(|tried| tried.trial.key == key && tried.trial.gain >= GAIN_MIN)
        };
        hidden
            .retain(|cause| cause.change.key != front.trial.key && !gains_alone(&cause.change.key));
        let pairs =
            causes::heaviest(hidden, HIDDEN_SUSPECTS_MAX).map(|behind| front.cause.and(&behind));
        let mut pairs = self.ranked(base, pairs.collect())?;
        pairs.retain(|pair| NEARLY * pair.trial.gain > best_alone);
        Ok(most_direct(&pairs, 0..pairs.len()).map(|place| {
            let mut pair = pairs.swap_remove(place);
            pair.trial.gain_of_first_alone = Some(front.trial.gain);
            pair
        }))
    }
}

/// The place of the cause to blame, among causes that are ranked best first.
fn bottleneck(tried: &[Tried]) -> usize {
    let gain = |place: usize| tried[place].trial.gain;
    let of_nature =
        |nature: Nature| (0..tried.len()).filter(move |&place| tried[place].cause.nature == nature);
    let cpu = of_nature(Nature::Cpu).next().expect("the CPU is always tried");
    let outweighs_cpu = |place: usize| gain(place) > gain(cpu).max(NOISE);
    let contended = of_nature(Nature::Contention)
        .filter(|&place| gain(place) >= GAIN_MIN || outweighs_cpu(place));
    most_direct(tried, contended)
        .or_else(|| of_nature(Nature::Overhead).find(|&place| outweighs_cpu(place)))
        .unwrap_or(cpu)
}

/// The heaviest of the places that gain nearly as much as the first.
fn most_direct(tried: &[Tried], places: impl Iterator<Item = usize>) -> Option<usize> {
    let mut places = places.peekable();
    let enough = NEARLY * tried[*places.peek()?].trial.gain;
    let weight = |place: usize| tried[place].cause.weight;
    places
        .filter(|&place| tried[place].trial.gain >= enough)
        .reduce(|best, place| if weight(place) > weight(best) { place } else { best })
}
