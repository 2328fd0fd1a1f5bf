//! A study's points as they come out for a processor family that the fit has never seen.

use std::collections::BTreeSet;

use pgcurve_experiment::machines::fitted::FITTED;
use pgcurve_experiment::results::comparison::Gain;
use pgcurve_experiment::results::{PointResult, ScenarioRecord};
use pgcurve_experiment::scenario::{Options, Scenario, Variant};
use pgcurve_experiment::sweep::{Point, QuestionError, Runner};
use pgcurve_experiment::verdicts::ranges;

use super::gains::Pair;
use super::score::is_anchor;

/// Its measured points, and if it `has_pairs` each build over the one before it.
pub(super) fn run(
    options: &Options,
    scenario: &Scenario,
    has_pairs: bool,
    runner: &Runner,
) -> Result<(Vec<PointResult>, Vec<Pair>), QuestionError> {
    let (mut results, mut pairs) = (Vec::new(), Vec::new());
    for family in scenario.variants.iter().map(Variant::family).collect::<BTreeSet<Option<&str>>>()
    {
        let mut blind = Scenario::load_with(options, FITTED.without(family))?;
        let builds = (0..blind.variants.len()).filter(|_| has_pairs);
        let builds = Vec::from_iter(builds.filter_map(|it| Some([it, blind.earlier_build(it)?])));
        blind.draws_costs = !builds.is_empty();
        let is_wanted = |point: &Point| {
            let mut loads = point.variant.measured.iter().map(|it| (it.clients, it.idle_clients));
            point.variant.family() == family
                && loads.any(|load| load == (point.clients, point.idle_clients))
        };
        let points: Vec<Point> = blind.points().into_iter().filter(is_wanted).collect();
        let (record, mut points) = (ScenarioRecord::new(&blind), runner.measure(&blind, &points)?);
        points.iter_mut().for_each(|point| ranges::give_range(&record, point));
        for [later, earlier] in builds.into_iter().map(|pair| pair.map(|it| &blind.variants[it])) {
            let pair = |own: &PointResult| {
                let load = |point: &PointResult| (point.clients, point.idle_clients);
                let base =
                    points.iter().find(|it| it.variant == earlier.name && load(it) == load(own))?;
                let measured = own.measured.as_ref()?;
                // Such a gain went in, and is no prediction.
                (!is_anchor(options.scenario.as_deref()?, later, measured)).then_some(())?;
                let gain = measured.tps / base.measured.as_ref()?.tps - 1.0;
                Some(Pair::new(Some(&blind.name), gain, &Gain::new(&record, own, base)))
            };
            pairs.extend(points.iter().filter(|it| it.variant == later.name).filter_map(pair));
        }
        results.extend(points);
    }
    Ok((results, pairs))
}
