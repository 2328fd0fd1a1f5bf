//! A chart for the page: narrow enough for a phone, and with the values of its points to point at.

use std::io;

use pgcurve_experiment::base::numbers::{grouped, signed_percent};
use plotters::prelude::DrawingBackend;

use super::draw::{Canvas, Frame, LABEL_OVERHANG};
use super::pen::{Pen, Picture};
use super::{Chart, Dot};

const WIDTH: u32 = 680;
const FRAME: Frame =
    Frame { left: 118.0, top: 50.0, right: WIDTH as f64 - LABEL_OVERHANG, bottom: 390.0 };
const LEGEND_TOP: f64 = 480.0;
const LEGEND_SPACING: f64 = 28.0;

pub struct Figure<'a>(pub &'a Chart);

/// Its place is in percent of the figure.
pub struct Mark {
    pub left: f64,
    pub top: f64,
    pub tip: String,
}

impl Picture for Figure<'_> {
    fn size(&self) -> (u32, u32) {
        (WIDTH, (LEGEND_TOP + self.0.panel_height() + LEGEND_SPACING * self.0.legend_rows()) as u32)
    }

    fn draw<B: DrawingBackend>(&self, pen: &Pen<B>) -> io::Result<()> {
        let canvas = Canvas { pen, chart: self.0, frame: FRAME };
        canvas.plot()?;
        canvas.legend(
            (FRAME.left, LEGEND_TOP + self.0.panel_height()),
            LEGEND_SPACING,
            FRAME.right - FRAME.left,
        )
    }
}

impl Figure<'_> {
    pub fn marks(&self) -> Vec<Mark> {
        let (width, height) = self.size();
        let marks_of = |dot: &Dot| {
            let heights = dot.measured.iter().map(|measured| measured.tps).chain([dot.tps]);
            let mark = |(x, y): (f64, f64)| Mark {
                left: 100.0 * x / f64::from(width),
                top: 100.0 * y / f64::from(height),
                tip: self.tip(dot),
            };
            heights.map(|tps| mark(FRAME.at(self.0, dot.x, tps))).collect::<Vec<Mark>>()
        };
        self.0.dots().flat_map(marks_of).collect()
    }

    /// A point's two marks may hide each other, so each tells of both.
    fn tip(&self, dot: &Dot) -> String {
        // Beside a guide the height is no throughput, and the label has it.
        if !self.0.guides.is_empty() {
            return dot.label.clone();
        }
        let [tps, low, high] = [dot.tps, dot.low, dot.high].map(grouped);
        let measured = dot.measured.as_ref().map(|it| {
            let error = signed_percent(dot.tps / it.tps - 1.0);
            format!("\nmeasured {}\n{}, {error} off", grouped(it.tps), it.role)
        });
        format!(
            "{}\nsimulated {tps} tps\n({low} to {high}){}",
            dot.label,
            measured.unwrap_or_default()
        )
    }
}
