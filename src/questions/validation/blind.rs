//! A study's points as they come out for a processor family that the fit has never seen.

use std::collections::BTreeSet;

use pgcurve_experiment::machines::fitted::FITTED;
use pgcurve_experiment::results::{PointResult, ScenarioRecord};
use pgcurve_experiment::scenario::{Options, Scenario, Variant};
use pgcurve_experiment::sweep::{Point, QuestionError, Runner};
use pgcurve_experiment::verdicts::ranges;

impl super::Study {
    pub fn blind_points(
        options: &Options,
        scenario: &Scenario,
        runner: &Runner,
    ) -> Result<Vec<PointResult>, QuestionError> {
        let mut results = Vec::new();
        for family in
            scenario.variants.iter().map(Variant::family).collect::<BTreeSet<Option<&str>>>()
        {
            let blind = Scenario::load_with(options, FITTED.without(family))?;
            let is_wanted = |point: &Point| {
                let mut loads =
                    point.variant.measured.iter().map(|it| (it.clients, it.idle_clients));
                point.variant.family() == family
                    && loads.any(|load| load == (point.clients, point.idle_clients))
            };
            let points: Vec<Point> = blind.points().into_iter().filter(is_wanted).collect();
            let record = ScenarioRecord::new(&blind);
            for mut point in runner.measure(&blind, &points)? {
                ranges::give_range(&record, &mut point);
                results.push(point);
            }
        }
        Ok(results)
    }
}
