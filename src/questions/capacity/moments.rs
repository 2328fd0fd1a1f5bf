//! The one moment that decides the capacity of a scenario over time.

use pgcurve_experiment::scenario::Variant;
use pgcurve_experiment::sweep::{SweepError, in_parallel};
use pgcurve_experiment::verdicts::caveats::NOTE;

use super::Question;
use super::search::Search;

impl Question<'_> {
    /// For each curve, the moment at which the server does least flat out, and a note that says so.
    pub(super) fn at_worst_moments(&self) -> Result<(Vec<Variant>, String), SweepError> {
        let all = &self.scenario.variants;
        self.runner.expect(all.len());
        let curve_of = |variant: &Variant| variant.swept.as_ref().map(|it| it.curve.clone());
        let mut worst = Vec::new();
        for moments in all.chunk_by(|a, b| curve_of(a) == curve_of(b)) {
            // The search sets the rate, so events that change nothing else leave one server.
            let first = Search::new(self, &moments[0]).unpaced();
            let is_steady = first.settings.moments().is_empty() && !first.piles_up();
            let moments = if is_steady { &moments[..1] } else { moments };
            let rates = in_parallel(moments, |moment| {
                Ok(Search::new(self, moment).roughly_flat_out()?.0.tps)
            })?;
            let slowest = moments.iter().zip(rates).min_by(|a, b| a.1.total_cmp(&b.1));
            worst.extend(slowest.map(|(moment, _)| moment.clone()));
        }
        let note = format!(
            "{NOTE} over time, the capacity is that of the worst moment. Choose another with --set elapsed_s=N."
        );
        Ok((worst, note))
    }
}
