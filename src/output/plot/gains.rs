//! The panel under a few curves: the gain of each over its base, with its own range.

use std::collections::BTreeSet;

use pgcurve_experiment::base::numbers::signed_percent;
use pgcurve_experiment::results::{PointResult, Results};

use super::across::Across;
use super::axis::Axis;
use super::{Chart, Dot, Series};

/// More would hide each other in so low a panel.
const GAINS_MAX: usize = 3;

impl Chart {
    /// Its series stand in the order of this chart's, and so have their colours.
    pub(super) fn gains(&self, results: &Results, across: &Across) -> Option<Chart> {
        let workload =
            |point: &PointResult| results.scenario.variant_of(point).map(|it| &it.workload_name);
        let is_alike = |point: &PointResult, base: &PointResult| workload(point) == workload(base);
        // Beside the gains of a change, one workload over another says nothing.
        let has_alike = results
            .points
            .iter()
            .any(|it| gain_at(it, results, across).is_some_and(|(_, base)| is_alike(it, base)));
        let curve_of = |point: &PointResult| across.curve_of(point, &results.scenario);
        let mut bases = BTreeSet::new();
        let mut of_curve = |curve: &Series| {
            let mut points = Vec::new();
            for point in results.points.iter().filter(|it| curve_of(it) == curve.name) {
                if let Some((dot, base)) = gain_at(point, results, across)
                    && (!has_alike || is_alike(point, base))
                {
                    points.push(dot);
                    bases.insert(curve_of(base));
                }
            }
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            Series { name: curve.name.clone(), points }
        };
        let series = Vec::from_iter(self.series.iter().map(&mut of_curve));
        if series.iter().filter(|it| !it.points.is_empty()).count() > GAINS_MAX {
            return None;
        }
        let mut label = match Vec::from_iter(bases).as_slice() {
            [] => return None,
            [base] => format!("Gain over {base}"),
            _ => "Gain of each over its base".to_owned(),
        };
        let dots = || series.iter().flat_map(|it| &it.points);
        if dots().any(|dot| dot.noise.is_some()) {
            label += ", with bars for the noise of the simulation";
        }
        let low = dots().map(Dot::bottom).fold(0.0, f64::min);
        let high = dots().map(Dot::top).fold(0.0, f64::max);
        Some(Chart {
            title: String::new(),
            subtitle: String::new(),
            settings: String::new(),
            footnotes: Vec::new(),
            x: self.x.clone(),
            y: Axis::of_gains(&label, low, high),
            series,
            guides: Vec::new(),
            gains: None,
            is_scatter: false,
            is_panel: false,
        })
    }
}

/// With the point of its base, if that stands straight above or below it.
fn gain_at<'a>(
    point: &PointResult,
    results: &'a Results,
    across: &Across,
) -> Option<(Dot, &'a PointResult)> {
    let comparison = results.comparisons.iter().find(|it| it.variant == point.variant)?;
    let (load, x) = ((point.clients, point.idle_clients), across.x_of(point));
    let gain = comparison.gains.iter().find(|it| (it.clients, it.idle_clients) == load)?;
    let base = results.points.iter().find(|it| {
        it.variant == comparison.base
            && (it.clients, it.idle_clients) == load
            && across.x_of(it) == x
    })?;
    let (low, high) = gain.range.or(gain.interval).unwrap_or((gain.gain, gain.gain));
    let [size, least, most] = [gain.gain, low, high].map(signed_percent);
    let whole = Dot::new(point, x);
    let measured = whole.measured.clone().zip(Dot::new(base, x).measured).map(|(mut own, base)| {
        (own.tps, own.tps_low, own.tps_high) = (own.tps / base.tps - 1.0, None, None);
        own
    });
    let label = format!("{}\n{size} ({least} to {most})", whole.label);
    Some((Dot { label, tps: gain.gain, low, high, noise: gain.interval, measured, ..whole }, base))
}
