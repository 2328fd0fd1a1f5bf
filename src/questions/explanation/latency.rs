//! What the latency comes from when a rate is offered, and in which statement a cost is paid.

use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::results::explanation::{DEMAND, Pace, Place};
use pgcurve_experiment::sweep::SweepError;
use pgcurve_models::{CLIENT_READ, Measurement, RUNNING};

use super::causes;
use super::{Change, Explainer, Outcome};

impl Explainer<'_> {
    /// With the runs in which the largest part of the latency is free, if the rate is held.
    pub(super) fn pace(
        &self,
        start: &Outcome,
        point: &PointResult,
    ) -> Result<Option<(Pace, Option<Outcome>)>, SweepError> {
        let Some(rate) = start.variant.offered_rate() else { return Ok(None) };
        let mut pace = Pace {
            rate,
            is_held: point.holds(rate),
            mean_ms: start.latency_ms(),
            trials: Vec::new(),
        };
        if !pace.is_held {
            return Ok(Some((pace, None)));
        }
        // The time between two transactions is no part of either.
        let mut busy = Outcome { variant: start.variant.clone(), runs: start.runs.clone() };
        let run = &mut busy.runs[0];
        let others: f64 =
            run.backend_seconds.iter().filter(|it| it.0 != CLIENT_READ).map(|it| it.1).sum();
        let inside = run.responses.mean_ms / 1e3 * run.responses.count as f64;
        run.backend_seconds
            .iter_mut()
            .filter(|it| it.0 == CLIENT_READ)
            .for_each(|it| it.1 = (inside - others).clamp(0.0, it.1));
        let causes = causes::suspects(&busy);
        let changes: Vec<&Change> =
            causes.iter().map(|cause| &cause.change).filter(|it| it.key != DEMAND).collect();
        let mut tried = self.try_each(start, &changes)?;
        tried.sort_by(|a, b| a.1.latency_ms().total_cmp(&b.1.latency_ms()));
        pace.trials = tried.iter().map(|it| it.0.clone()).collect();
        Ok(Some((pace, tried.into_iter().next().map(|it| it.1))))
    }
}

/// The wait event and the statement that lose the most time when the cost is `freed`.
pub(super) fn place(start: &Outcome, freed: Option<&Outcome>) -> Option<Place> {
    let (before, after) = (&start.runs[0], freed.map(|it| &it.runs[0]));
    let saved = |seconds: &dyn Fn(&Measurement) -> f64| {
        let each = |run: &Measurement| seconds(run) / run.responses.count as f64;
        each(before) - after.map_or(0.0, each)
    };
    let on = |event: &String| {
        saved(&|run| {
            run.sessions.iter().find(|it| it.0 == *event).map_or(0.0, |it| it.1 * run.seconds)
        })
    };
    let events = before.sessions.iter().map(|it| &it.0).filter(|event| *event != CLIENT_READ);
    let event = events
        .max_by(|a, b| on(a).total_cmp(&on(b)))
        .filter(|event| *event != RUNNING && after.is_some());
    let seconds = (0..before.statement_seconds.len())
        .map(|place| saved(&|run| run.statement_seconds.get(place).copied().unwrap_or(0.0)));
    start.variant.place_of_most(seconds, event.cloned())
}
