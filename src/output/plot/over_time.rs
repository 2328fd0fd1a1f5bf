//! Throughput, latency and waits over time, as three plots one above the other.

use std::collections::BTreeSet;
use std::io;

use pgcurve_experiment::results::{PointResult, Results, ScenarioRecord};

use super::Picture;
use super::across::Across;
use super::axis::Axis;
use super::{Chart, Dot, SIZE, Series};

const WAITS_SHOWN: usize = 6;
/// Latencies that differ by more than this factor get a logarithmic axis.
const LINEAR_RATIO_MAX: f64 = 30.0;

/// Each as SVG.
pub fn over_time(results: &Results) -> io::Result<Vec<String>> {
    let charts = [Chart::new(results), latency(results), waits(results)];
    charts.iter().map(Chart::svg).collect()
}

/// A footnote, which is empty if there are none.
pub(super) fn events(scenario: &ScenarioRecord) -> String {
    let mut events: Vec<&str> = Vec::new();
    for event in scenario.variants.iter().flat_map(|variant| &variant.events) {
        if !events.contains(&event.as_str()) {
            events.push(event);
        }
    }
    if events.is_empty() { String::new() } else { format!("Events: {}.", events.join("; ")) }
}

pub fn stacked(panels: &[String]) -> String {
    let (width, height) = (SIZE.0, SIZE.1 as usize * panels.len());
    let placed = |(panel, row): (&String, u32)| {
        format!("<g transform=\"translate(0 {})\">{panel}</g>", row * SIZE.1)
    };
    let content: String = panels.iter().zip(0..).map(placed).collect();
    format!(
        "<svg width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         xmlns=\"http://www.w3.org/2000/svg\">{content}</svg>\n"
    )
}

/// A series for each curve, with `suffix` after its name.
fn series_of(results: &Results, suffix: &str, height: impl Fn(&PointResult) -> f64) -> Vec<Series> {
    let across = Across::of(results);
    let mut all: Vec<Series> = Vec::new();
    for point in &results.points {
        let (name, y) = (across.curve_of(point, &results.scenario), height(point));
        let dot = Dot {
            label: String::new(),
            x: across.x_of(point),
            tps: y,
            low: y,
            high: y,
            noise: None,
            measured: None,
        };
        match all.iter_mut().find(|known| known.name == name) {
            Some(known) => known.points.push(dot),
            None => all.push(Series { name, points: vec![dot] }),
        }
    }
    let is_alone = all.len() == 1;
    for series in &mut all {
        series.points.sort_by(|a, b| a.x.total_cmp(&b.x));
        series.name =
            if is_alone { suffix.to_owned() } else { format!("{}: {suffix}", series.name) };
    }
    all
}

fn peak(series: &Series) -> f64 {
    series.points.iter().map(|dot| dot.tps).fold(0.0, f64::max)
}

fn panel(results: &Results, title: &str, series: Vec<Series>, y: Axis) -> Chart {
    Chart {
        title: title.to_owned(),
        footnotes: Vec::new(),
        series,
        y,
        gains: None,
        ..Chart::new(results)
    }
}

fn latency(results: &Results) -> Chart {
    const LABEL: &str = "Milliseconds";
    let mut series = series_of(results, "mean", |point| point.latency.mean_ms);
    series.extend(series_of(results, "99th percentile", |point| point.latency.p99_ms));
    let top = series.iter().map(peak).fold(f64::MIN_POSITIVE, f64::max);
    let bottom = series.iter().flat_map(|it| &it.points).map(|dot| dot.tps).fold(top, f64::min);
    let is_wide = bottom > 0.0 && top > LINEAR_RATIO_MAX * bottom;
    panel(
        results,
        "Latency",
        series,
        if is_wide { Axis::logarithmic(LABEL, bottom, top) } else { Axis::from_zero(LABEL, top) },
    )
}

fn waits(results: &Results) -> Chart {
    let states: BTreeSet<&String> =
        results.points.iter().flat_map(|point| point.sessions.keys()).collect();
    let of_state = |state: &String| {
        let name = if state == "CPU:CPU" { "CPU" } else { state };
        series_of(results, name, |point| point.sessions.get(state).copied().unwrap_or_default())
    };
    let mut series: Vec<Series> = states.into_iter().flat_map(of_state).collect();
    series.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
    series.truncate(WAITS_SHOWN);
    let top = series.first().map_or(1.0, peak);
    panel(results, "Waits", series, Axis::from_zero("Backends", top))
}
