//! The scaling plot: what it shows. How it is drawn is in `draw`.

mod across;
mod axis;
mod draw;
mod figure;
mod gains;
mod heat;
mod latency;
mod over_time;
mod pen;

use pgcurve_experiment::base::numbers::counted;
use pgcurve_experiment::results::{PointResult, Results, ScenarioRecord, VariantRecord};
use pgcurve_experiment::scenario::{Measured, is_run_length};
use pgcurve_experiment::verdicts::caveats::{NOTE, SETTINGS, without_advice};
use pgcurve_models::{PROTOCOL, SCALE, Setting};

pub use figure::{Figure, Mark};
pub use heat::HeatMap;
pub use over_time::{over_time, stacked};
pub use pen::Picture;

use super::summary::accuracy;
use across::Across;
use axis::Axis;

/// 16 by 9, for a slide.
const SIZE: (u32, u32) = (1280, 720);

pub struct Chart {
    title: String,
    pub subtitle: String,
    /// Those that shape all its curves.
    settings: String,
    footnotes: Vec<String>,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    guides: Vec<Guide>,
    /// A panel under it.
    gains: Option<Box<Chart>>,
    /// Points around a diagonal, not curves.
    is_scatter: bool,
    /// One of several, whose x axes must line up.
    is_panel: bool,
}

/// A line across the plot.
struct Guide {
    text: String,
    /// It marks a value of the y axis, and else one of the x axis.
    is_level: bool,
    at: f64,
}

struct Series {
    name: String,
    points: Vec<Dot>,
}

struct Dot {
    /// Which point it is.
    label: String,
    x: f64,
    tps: f64,
    low: f64,
    high: f64,
    /// The 95% interval of a gain, which gives its verdict.
    noise: Option<(f64, f64)>,
    measured: Option<Measured>,
}

impl Chart {
    pub fn new(results: &Results) -> Chart {
        if let Some(found) = &results.capacities {
            return Chart::of_latency(results, found);
        }
        let scenario = &results.scenario;
        let across = Across::of(results);
        let mut series: Vec<Series> = Vec::new();
        for point in &results.points {
            let (name, dot) =
                (across.curve_of(point, scenario), Dot::new(point, across.x_of(point)));
            match series.iter_mut().find(|known| known.name == name) {
                Some(known) => known.points.push(dot),
                None => series.push(Series { name, points: vec![dot] }),
            }
        }
        series.iter_mut().for_each(|series| series.points.sort_by(|a, b| a.x.total_cmp(&b.x)));
        let y = throughput_axis(&series);
        let x = across.axis(results, &y);
        let source = scenario.source.iter().map(|source| format!("Measured by {source}."));
        let credit: Vec<String> = source
            .chain(accuracy(results))
            .chain(["A real server usually lies within the shaded band.".to_owned()])
            .collect();
        // Where room runs out, a warning matters more than a note.
        let mut caveats = Vec::from_iter(results.caveats.iter().map(|it| without_advice(it)));
        caveats.sort_by_key(|caveat| caveat.starts_with(NOTE) || caveat.starts_with(SETTINGS));
        let footnotes = [
            credit.join(" "),
            over_time::events(scenario),
            caveats.join(" "),
            own_settings(scenario),
        ];
        let chart = Chart {
            title: scenario.title.clone(),
            subtitle: subtitle(results),
            settings: shared_settings(scenario, &[]),
            footnotes: footnotes.into_iter().filter(|note| !note.is_empty()).collect(),
            x,
            y,
            series,
            guides: Vec::new(),
            gains: None,
            is_scatter: false,
            is_panel: scenario.is_over_time(),
        };
        let gains = chart.gains(results, &across).filter(|_| !chart.is_panel);
        Chart { gains: gains.map(Box::new), ..chart }
    }

    fn dots(&self) -> impl Iterator<Item = &Dot> {
        self.series.iter().flat_map(|series| &series.points)
    }

    /// Each series has pairs of measured and simulated throughput.
    pub fn scatter(
        title: &str,
        subtitle: &str,
        series: Vec<(String, Vec<(Measured, f64)>)>,
    ) -> Chart {
        let dot = |(measured, tps): (Measured, f64)| Dot {
            label: String::new(),
            x: measured.tps,
            tps,
            low: tps,
            high: tps,
            noise: None,
            measured: Some(measured),
        };
        let series: Vec<Series> = series
            .into_iter()
            .map(|(name, pairs)| Series { name, points: pairs.into_iter().map(dot).collect() })
            .collect();
        let values =
            || series.iter().flat_map(|series| &series.points).flat_map(|dot| [dot.x, dot.tps]);
        let (low, high) = (values().fold(f64::INFINITY, f64::min), values().fold(0.0, f64::max));
        Chart {
            title: title.to_owned(),
            subtitle: subtitle.to_owned(),
            settings: String::new(),
            footnotes: vec![
                "The dashed lines are 25% off. Hollow points had some cost fitted to them."
                    .to_owned(),
            ],
            x: Axis::logarithmic("Measured transactions a second", low, high),
            y: Axis::logarithmic("Simulated transactions a second", low, high),
            series,
            guides: Vec::new(),
            gains: None,
            is_scatter: true,
            is_panel: false,
        }
    }
}

/// Logarithmic where some curves would otherwise lie flat on the floor.
fn throughput_axis(series: &[Series]) -> Axis {
    const PEAK_RATIO_MAX: f64 = 25.0;
    const LABEL: &str = "Transactions a second";
    let peaks =
        || series.iter().map(|series| series.points.iter().map(Dot::top).fold(0.0, f64::max));
    let top = peaks().fold(0.0, f64::max);
    if peaks().all(|peak| peak * PEAK_RATIO_MAX > top) {
        return Axis::from_zero(LABEL, top);
    }
    Axis::logarithmic(
        LABEL,
        series.iter().flat_map(|series| &series.points).map(Dot::bottom).fold(top, f64::min),
        top,
    )
}

/// What a variant changes, but for what the subtitle or an axis says.
fn shaping(scenario: &ScenarioRecord, variant: &VariantRecord) -> Vec<String> {
    let is_shown = |key: &String| !is_run_length(key) && Some(key) != scenario.sweep.as_ref();
    variant
        .changes
        .iter()
        .filter(|it| is_shown(it.0))
        .map(|(key, value)| format!("{key}={value}"))
        .collect()
}

fn is_shared(scenario: &ScenarioRecord, change: &String) -> bool {
    scenario.variants.iter().all(|variant| shaping(scenario, variant).contains(change))
}

/// Without those in the subtitle, and those that are on an axis.
fn shared_settings(scenario: &ScenarioRecord, on_axes: &[&Setting]) -> String {
    let is_shown_elsewhere = |change: &String| {
        [&PROTOCOL, &SCALE]
            .iter()
            .chain(on_axes)
            .any(|it| change.starts_with(&format!("{}=", it.key)))
    };
    let mut shared = shaping(scenario, &scenario.variants[0]);
    shared.retain(|change| is_shared(scenario, change) && !is_shown_elsewhere(change));
    shared.join(", ")
}

fn own_settings(scenario: &ScenarioRecord) -> String {
    let own = |variant: &VariantRecord| {
        let mut own = shaping(scenario, variant);
        own.retain(|change| !is_shared(scenario, change));
        // In a sweep, a variant's name ends with its value.
        let curve = scenario
            .sweep
            .as_ref()
            .and_then(|key| variant.name.rsplit_once(&format!(" {key}=")))
            .map_or(&*variant.name, |it| it.0);
        (!own.is_empty()).then(|| format!("{curve}: {}.", own.join(", ")))
    };
    let mut sentences: Vec<String> = scenario.variants.iter().filter_map(own).collect();
    sentences.dedup();
    sentences.join(" ")
}

/// What all variants have in common.
fn subtitle(results: &Results) -> String {
    let facts = results.scenario.variants.iter().map(|variant| {
        let [sockets, cores, cpus] = variant.machine.topology.online_counts().map(|it| it as u32);
        let is_fixed = !pgcurve_models::grows_with_scale(&variant.workload);
        let counts = [counted(sockets, "socket"), counted(cores, "core"), counted(cpus, "CPU")];
        [
            format!("{} ({})", variant.machine.name, counts.join(", ")),
            format!("PostgreSQL {}", variant.postgres),
            variant.workload_name.clone(),
            format!("{} protocol", variant.settings[PROTOCOL.key]),
            if is_fixed { String::new() } else { format!("scale {}", variant.settings[SCALE.key]) },
        ]
    });
    let shared = facts.map(Vec::from).reduce(|mut shared, facts| {
        shared.retain(|fact| facts.contains(fact));
        shared
    });
    format!(
        "Simulated: {}",
        shared
            .into_iter()
            .flatten()
            .filter(|fact| !fact.is_empty())
            .collect::<Vec<String>>()
            .join(", ")
    )
}

impl Dot {
    fn new(point: &PointResult, x: f64) -> Dot {
        let (low, high) = point.band();
        let idle = if point.idle_clients > 0 {
            format!(", {} idle", point.idle_clients)
        } else {
            String::new()
        };
        let label = format!("{}, {}{idle}", point.variant, across::clients(point.clients, ""));
        Dot { label, x, tps: point.tps, low, high, noise: None, measured: point.measured.clone() }
    }

    fn bottom(&self) -> f64 {
        self.measured.as_ref().map_or(self.low, |m| m.tps_low.unwrap_or(m.tps).min(self.low))
    }

    fn top(&self) -> f64 {
        self.measured.as_ref().map_or(0.0, |m| m.tps.max(m.tps_high.unwrap_or(0.0))).max(self.high)
    }
}
