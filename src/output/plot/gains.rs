//! The panel under two curves: the gain of one over the other, with its own range.

use pgcurve_experiment::base::numbers::signed_percent;
use pgcurve_experiment::results::{PointResult, Results};

use super::across::Across;
use super::axis::Axis;
use super::{Chart, Dot, Series};

impl Chart {
    /// Its series stand in the order of this chart's, and so have their colours.
    pub(super) fn gains(&self, results: &Results, across: &Across) -> Option<Chart> {
        let [_, _] = &self.series[..] else { return None };
        let dot = |point: &PointResult| {
            let comparison = results.comparisons.iter().find(|it| it.variant == point.variant)?;
            let load = (point.clients, point.idle_clients);
            let gain = comparison.gains.iter().find(|it| (it.clients, it.idle_clients) == load)?;
            let (low, high) = gain.range.or(gain.interval).unwrap_or((gain.gain, gain.gain));
            let [size, least, most] = [gain.gain, low, high].map(signed_percent);
            let whole = Dot::new(point, across.x_of(point));
            let label = format!("{}\n{size} ({least} to {most})", whole.label);
            Some(Dot { label, tps: gain.gain, low, high, measured: None, ..whole })
        };
        let of_curve = |curve: &Series| {
            let is_own = |it: &&PointResult| across.curve_of(it, &results.scenario) == curve.name;
            let mut points = Vec::from_iter(results.points.iter().filter(is_own).filter_map(dot));
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            for dot in &mut points {
                let published =
                    |curve: &Series| curve.points.iter().find(|it| it.x == dot.x)?.measured.clone();
                let base = self.series.iter().find(|it| it.name != curve.name).and_then(published);
                dot.measured = published(curve).zip(base).map(|(mut own, base)| {
                    (own.tps, own.tps_low, own.tps_high) = (own.tps / base.tps - 1.0, None, None);
                    own
                });
            }
            Series { name: curve.name.clone(), points }
        };
        let series = Vec::from_iter(self.series.iter().map(of_curve));
        let changed = series.iter().position(|it| !it.points.is_empty())?;
        if !series[1 - changed].points.is_empty() {
            return None;
        }
        let dots = || series[changed].points.iter();
        let low = dots().map(Dot::bottom).fold(0.0, f64::min);
        let high = dots().map(Dot::top).fold(0.0, f64::max);
        let label = format!("Gain over {}", series[1 - changed].name);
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
