//! A chart in percent of its own size, for a page that lays it out at any width.

use pgcurve_experiment::base::numbers::{grouped, signed_percent};
use pgcurve_experiment::scenario::Role;

use super::axis::Axis;
use super::draw::Look;
use super::{Chart, Dot, Guide, Series};

/// On a narrow page, ticks need this share of the axis between them.
const ROOMY_GAP: f64 = 0.14;

pub struct Sketch {
    pub subtitle: String,
    pub x_label: String,
    pub y_label: String,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
    pub curves: Vec<Curve>,
    pub has_measured: bool,
    /// Each is level or upright.
    pub guides: Vec<(bool, Tick)>,
}

pub struct Tick {
    pub percent: String,
    pub text: String,
    /// It is dropped on a narrow page.
    pub is_crowded: bool,
}

pub struct Curve {
    pub name: String,
    pub colour: String,
    pub dashes: String,
    /// The corners of its marker.
    pub shape: String,
    pub line: String,
    pub band: String,
    pub marks: Vec<Mark>,
}

pub struct Mark {
    pub left: f64,
    pub top: f64,
    pub kind: &'static str,
    pub tip: String,
}

fn ticks(axis: &Axis) -> Vec<Tick> {
    let mut last_kept = f64::INFINITY;
    let tick = |(value, text): &(f64, String)| {
        let share = axis.share(*value);
        let is_crowded = (last_kept - share).abs() < ROOMY_GAP;
        last_kept = if is_crowded { last_kept } else { share };
        Tick { percent: format!("{:.2}", share * 100.0), text: text.clone(), is_crowded }
    };
    axis.ticks.iter().map(tick).collect()
}

fn listed(points: impl Iterator<Item = (f64, f64)>) -> String {
    points.map(|(x, y)| format!("{x:.2},{y:.2}")).collect::<Vec<String>>().join(" ")
}

impl Chart {
    pub fn sketch(&self) -> Sketch {
        let guide = |Guide { text, is_level, at }: &Guide| {
            let percent = format!(
                "{:.2}",
                100.0 * if *is_level { self.y.share(*at) } else { self.x.share(*at) }
            );
            (*is_level, Tick { percent, text: text.clone(), is_crowded: false })
        };
        Sketch {
            guides: self.guides.iter().map(guide).collect(),
            subtitle: self.subtitle.clone(),
            x_label: self.x.label.clone(),
            y_label: self.y.label.clone(),
            x_ticks: ticks(&self.x),
            y_ticks: ticks(&self.y),
            curves: self
                .series
                .iter()
                .enumerate()
                .map(|(index, series)| self.curve(series, Look::of(index)))
                .collect(),
            has_measured: self
                .series
                .iter()
                .flat_map(|series| &series.points)
                .any(|dot| dot.measured.is_some()),
        }
    }

    fn curve(&self, series: &Series, look: Look) -> Curve {
        let at = |x: f64, tps: f64| (self.x.share(x) * 100.0, 100.0 - self.y.share(tps) * 100.0);
        let along =
            |height: fn(&Dot) -> f64| series.points.iter().map(move |dot| at(dot.x, height(dot)));
        let mut marks = Vec::new();
        for dot in &series.points {
            let mut mark = |tps: f64, kind: &'static str, values: String| {
                let (left, top) = at(dot.x, tps);
                marks.push(Mark { left, top, kind, tip: format!("{}\n{values}", dot.label) });
            };
            let mut values = format!(
                "simulated {} tps\n({} to {})",
                grouped(dot.tps),
                grouped(dot.low),
                grouped(dot.high)
            );
            // The two marks may hide each other, so each tells of both.
            if let Some(measured) = &dot.measured {
                values += &format!(
                    "\nmeasured {}\n{}, {} off",
                    grouped(measured.tps),
                    measured.role,
                    signed_percent(dot.tps / measured.tps - 1.0)
                );
                mark(
                    measured.tps,
                    if measured.role == Role::Fitted { "fitted" } else { "measured" },
                    values.clone(),
                );
            }
            // Beside a guide the height is no throughput, and the label has it.
            mark(dot.tps, "simulated", if self.guides.is_empty() { values } else { String::new() });
        }
        Curve {
            name: series.name.clone(),
            colour: format!("#{:02x}{:02x}{:02x}", look.colour.0, look.colour.1, look.colour.2),
            dashes: look.dash.map_or("none".to_owned(), |dash| format!("{} 4", dash * 0.7)),
            shape: listed(look.shape.iter().copied()),
            line: listed(along(|dot| dot.tps)),
            band: listed(along(|dot| dot.low).chain(along(|dot| dot.high).rev())),
            marks,
        }
    }
}
