//! Draws a chart.

use std::io;

use pgcurve_experiment::scenario::Role;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::pen::{
    FOOTNOTE_SIZE, GREY, INK, LABEL_SIZE, MARGIN, Pen, Picture, Point, footnote_lines, text_width,
};
use super::{Chart, Dot, Guide, SIZE, Series};

const GUIDE: RGBColor = RGBColor(0xbb, 0xbb, 0xbb);
const GRID: RGBColor = RGBColor(0xe2, 0xe2, 0xe2);
/// Okabe and Ito's colours, which the colour-blind can tell apart, less their yellow.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x33, 0x33, 0x33),
];
/// Corners of the markers: a square, a diamond, two triangles and an octagon.
const SHAPES: [&[Point]; 5] = [
    &[(-0.85, -0.85), (0.85, -0.85), (0.85, 0.85), (-0.85, 0.85)],
    &[(0.0, -1.2), (1.2, 0.0), (0.0, 1.2), (-1.2, 0.0)],
    &[(0.0, -1.25), (1.15, 0.8), (-1.15, 0.8)],
    &[(0.0, 1.25), (1.15, -0.8), (-1.15, -0.8)],
    &[
        (-0.4, -1.0),
        (0.4, -1.0),
        (1.0, -0.4),
        (1.0, 0.4),
        (0.4, 1.0),
        (-0.4, 1.0),
        (-1.0, 0.4),
        (-1.0, -0.4),
    ],
];
const PLOT_LEFT: f64 = 150.0;
const PLOT_TOP: f64 = 152.0;
const LEGEND_WIDTH_MAX: f64 = 330.0;
const LABEL_GAP: f64 = 8.0;
/// How far a label may reach past the end of the x axis.
pub(super) const LABEL_OVERHANG: f64 = 30.0;
const GUIDE_LABEL_HEIGHT: f64 = 26.0;
const MARKER_RADIUS: f64 = 7.0;
const CAP_RADIUS: f64 = 6.0;
/// Of all bands together, so that those which overlap do not hide the lines.
const BANDS_OPACITY: f64 = 0.3;

/// What a panel of gains adds to the height, and its own.
const PANEL: (f64, f64) = (250.0, 170.0);

impl Picture for Chart {
    fn size(&self) -> (u32, u32) {
        (SIZE.0, SIZE.1 + self.panel_height() as u32)
    }

    fn draw<B: DrawingBackend>(&self, pen: &Pen<B>) -> io::Result<()> {
        let chart = self;
        let names = chart.series.iter().map(|series| text_width(&series.name, LABEL_SIZE));
        let legend_width = names
            .fold(if chart.is_panel { LEGEND_WIDTH_MAX } else { 170.0 }, f64::max)
            .min(LEGEND_WIDTH_MAX)
            + 70.0;
        let footnotes = footnote_lines(&chart.footnotes);
        let right = f64::from(SIZE.0) - MARGIN - legend_width;
        let bottom = f64::from(SIZE.1) - 92.0 - footnotes.len() as f64 * FOOTNOTE_SIZE * 1.15;
        let frame = Frame { left: PLOT_LEFT, top: PLOT_TOP, right, bottom };
        let canvas = Canvas { pen, chart, frame };
        pen.headings(
            &chart.title,
            &chart.subtitle,
            &footnotes,
            bottom + 82.0 + chart.panel_height(),
        )?;
        let width = f64::from(SIZE.0) - 2.0 * MARGIN;
        pen.fitted_text(&chart.settings, (MARGIN, 99.0), FOOTNOTE_SIZE, GREY, width)?;
        canvas.plot()?;
        let spacing = ((bottom - PLOT_TOP) / chart.legend_rows()).min(32.0);
        canvas.legend((right + 20.0, PLOT_TOP), spacing, legend_width)
    }
}

impl Chart {
    pub(super) fn panel_height(&self) -> f64 {
        if self.gains.is_some() { PANEL.0 } else { 0.0 }
    }

    /// What the marks of measured points mean, if it has such points.
    fn keys(&self) -> Vec<(Role, &str)> {
        let has = |role: Role| self.dots().flat_map(|dot| &dot.measured).any(|it| it.role == role);
        let keys = [(Role::Predicted, "measured"), (Role::Fitted, "measured, fitted to")];
        keys.into_iter().filter(|key| has(key.0) && !self.is_scatter).collect()
    }

    pub(super) fn legend_rows(&self) -> f64 {
        let keys = self.keys().len();
        (self.series.len() + keys + usize::from(keys > 0)) as f64
    }
}

/// Colour, shape and dashes all differ, so that curves can be told apart where they overlap.
#[derive(Clone, Copy)]
struct Look {
    colour: RGBColor,
    shape: &'static [Point],
    dash: Option<f64>,
}

impl Look {
    fn of(index: usize) -> Look {
        let dash = [None, Some(14.0), Some(6.0)][index % 3];
        Look { colour: COLOURS[index % COLOURS.len()], shape: SHAPES[index % SHAPES.len()], dash }
    }
}

/// The edges of the area within the axes.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Frame {
    pub fn of_panel(self) -> Frame {
        let bottom = self.bottom + PANEL.0;
        Frame { top: bottom - PANEL.1, bottom, ..self }
    }

    pub fn at(self, chart: &Chart, x: f64, y: f64) -> Point {
        let across = chart.x.share(x) * (self.right - self.left);
        (self.left + across, self.bottom - chart.y.share(y) * (self.bottom - self.top))
    }
}

pub(super) struct Canvas<'a, B: DrawingBackend> {
    pub pen: &'a Pen<B>,
    pub chart: &'a Chart,
    pub frame: Frame,
}

impl<B: DrawingBackend> Canvas<'_, B> {
    pub fn plot(&self) -> io::Result<()> {
        self.axes()?;
        if let Some(chart) = &self.chart.gains {
            Canvas { pen: self.pen, chart, frame: self.frame.of_panel() }.plot()?;
        }
        (0..).zip(&self.chart.guides).try_for_each(|(place, guide)| self.guide(guide, place))?;
        if self.chart.is_scatter { self.scatter() } else { self.curves() }
    }

    fn at(&self, x: f64, y: f64) -> Point {
        self.frame.at(self.chart, x, y)
    }

    fn axes(&self) -> io::Result<()> {
        let (Chart { x, y, .. }, Frame { left, top, right, bottom }) = (self.chart, self.frame);
        for (tick, label) in &y.ticks {
            let (height, colour) = (self.at(1.0, *tick).1, if *tick == 0.0 { GREY } else { GRID });
            self.pen.line(&[(left, height), (right, height)], colour, 1.0)?;
            self.pen.text(label, (left - 10.0, height), LABEL_SIZE, INK, HPos::Right)?;
        }
        let mut last_label = (f64::INFINITY, 0.0);
        for (tick, label) in &x.ticks {
            let (across, width) = (self.at(*tick, 0.0).0, text_width(label, LABEL_SIZE));
            self.pen.line(&[(across, bottom), (across, bottom + 6.0)], GREY, 1.0)?;
            let across = across.min(right + LABEL_OVERHANG - width / 2.0);
            if (across - last_label.0).abs() > (width + last_label.1) / 2.0 + LABEL_GAP {
                self.pen.text(label, (across, bottom + 22.0), LABEL_SIZE, INK, HPos::Center)?;
                last_label = (across, width);
            }
        }
        self.pen.text(&y.label, (MARGIN, top - 27.0), LABEL_SIZE, INK, HPos::Left)?;
        if self.chart.gains.is_some() {
            return Ok(());
        }
        let middle = (left + right) / 2.0;
        self.pen.text(&x.label, (middle, bottom + 50.0), LABEL_SIZE, INK, HPos::Center)
    }

    /// Each upright one has its label at a height of its own.
    fn guide(&self, Guide { text, is_level, at }: &Guide, place: u32) -> io::Result<()> {
        let ((across, down), Frame { left, top, right, bottom }) = (self.at(*at, *at), self.frame);
        let height = top + GUIDE_LABEL_HEIGHT * (f64::from(place) + 0.5);
        // It leaves the labels above its own alone.
        let top = height - GUIDE_LABEL_HEIGHT / 2.0;
        let (ends, label, side) = match is_level {
            true => ([(left, down), (right, down)], (right - 8.0, down + 14.0), HPos::Right),
            false if across > (left + right) / 2.0 => {
                ([(across, top), (across, bottom)], (across - 8.0, height), HPos::Right)
            }
            false => ([(across, top), (across, bottom)], (across + 8.0, height), HPos::Left),
        };
        self.stroke(&ends, Look { colour: GUIDE, dash: Some(6.0), ..Look::of(0) })?;
        self.pen.text(text, label, FOOTNOTE_SIZE, GREY, side)
    }

    fn styled(&self) -> impl Iterator<Item = (&Series, Look)> {
        self.chart.series.iter().enumerate().map(|(index, series)| (series, Look::of(index)))
    }

    fn curves(&self) -> io::Result<()> {
        let drawn = Vec::from_iter(self.styled().filter(|it| !it.0.points.is_empty()));
        let opacity = BANDS_OPACITY / drawn.len().clamp(2, 6) as f64;
        drawn.iter().try_for_each(|(series, look)| self.band(series, look.colour.mix(opacity)))?;
        drawn.iter().try_for_each(|&(series, look)| self.curve(series, look))?;
        self.styled().try_for_each(|(series, look)| {
            series.points.iter().try_for_each(|dot| self.measured(dot, look))
        })
    }

    fn scatter(&self) -> io::Result<()> {
        let (start, end) = self.chart.x.ends();
        for (factor, dash) in [(1.0, None), (1.25, Some(6.0)), (0.75, Some(6.0))] {
            let ends =
                [start.max(start / factor), end.min(end / factor)].map(|x| self.at(x, x * factor));
            self.stroke(&ends, Look { colour: GUIDE, dash, ..Look::of(0) })?;
        }
        for (series, look) in self.styled() {
            for (dot, measured) in
                series.points.iter().filter_map(|dot| Some((dot, dot.measured.as_ref()?)))
            {
                self.marker(self.at(dot.x, dot.tps), look, measured.role)?;
            }
        }
        Ok(())
    }

    fn band(&self, series: &Series, colour: RGBAColor) -> io::Result<()> {
        let along = |height: fn(&Dot) -> f64| {
            series.points.iter().map(move |dot| self.at(dot.x, height(dot)))
        };
        let mut band: Vec<Point> =
            along(|dot| dot.low).chain(along(|dot| dot.high).rev()).collect();
        // The band of a lone point would have no width.
        if let [(x, low), (_, high)] = band[..] {
            let [left, right] = [x - 2.0 * MARKER_RADIUS, x + 2.0 * MARKER_RADIUS];
            band = vec![(left, low), (right, low), (right, high), (left, high)];
        }
        self.pen.fill(&band, colour)
    }

    fn curve(&self, series: &Series, look: Look) -> io::Result<()> {
        let medians = Vec::from_iter(series.points.iter().map(|dot| self.at(dot.x, dot.tps)));
        self.stroke(&medians, look)?;
        for dot in &series.points {
            let Some((low, high)) = dot.noise else { continue };
            let [(x, low), (_, high)] = [low, high].map(|end| self.at(dot.x, end));
            let caps = [low, high].map(|y| [(x - CAP_RADIUS, y), (x + CAP_RADIUS, y)]);
            for line in caps.iter().chain([&[(x, low), (x, high)]]) {
                self.pen.line(line, look.colour, 2.0)?;
            }
        }
        medians.iter().try_for_each(|&centre| self.pen.dot(centre, 4.0, look.colour))
    }

    fn measured(&self, dot: &Dot, look: Look) -> io::Result<()> {
        let Some(measured) = &dot.measured else { return Ok(()) };
        let at = |tps: f64| self.at(dot.x, tps);
        if let Some((low, high)) = measured.tps_low.zip(measured.tps_high) {
            self.pen.line(&[at(low), at(high)], look.colour, 2.0)?;
        }
        self.marker(at(measured.tps), look, measured.role)
    }

    pub fn legend(&self, (left, mut y): Point, spacing: f64, width: f64) -> io::Result<()> {
        let (series, keys, size) = (&self.chart.series, self.chart.keys(), LABEL_SIZE.min(spacing));
        for (index, one) in series.iter().enumerate() {
            if !self.chart.is_scatter {
                self.stroke(&[(left, y), (left + 42.0, y)], Look::of(index))?;
            }
            if one.points.iter().any(|dot| dot.measured.is_some()) {
                self.marker((left + 21.0, y), Look::of(index), Role::Predicted)?;
            }
            self.pen.fitted_text(&one.name, (left + 50.0, y), size, INK, width - 69.0)?;
            y += spacing;
        }
        if keys.is_empty() {
            return Ok(());
        }
        let plain = Look { colour: GREY, ..Look::of(0) };
        y += spacing / 2.0;
        self.stroke(&[(left, y), (left + 42.0, y)], plain)?;
        self.pen.text("simulated", (left + 50.0, y), size * 0.9, GREY, HPos::Left)?;
        for (role, meaning) in keys {
            y += spacing;
            self.marker((left + 21.0, y), plain, role)?;
            self.pen.text(meaning, (left + 50.0, y), size * 0.9, GREY, HPos::Left)?;
        }
        Ok(())
    }

    fn stroke(&self, points: &[Point], look: Look) -> io::Result<()> {
        const GAP: f64 = 5.0;
        let Some(dash) = look.dash else { return self.pen.line(points, look.colour, 3.0) };
        for pair in points.windows(2) {
            let (across, down) = (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1);
            let length = (across * across + down * down).sqrt();
            let after = |distance: f64| {
                (pair[0].0 + across * distance / length, pair[0].1 + down * distance / length)
            };
            for start in (0..length as u32).step_by((dash + GAP) as usize).map(f64::from) {
                self.pen.line(
                    &[after(start), after((start + dash).min(length))],
                    look.colour,
                    3.0,
                )?;
            }
        }
        Ok(())
    }

    /// Solid for a point that was predicted, hollow for one that was fitted to.
    fn marker(&self, (x, y): Point, look: Look, role: Role) -> io::Result<()> {
        let mut layers = vec![(MARKER_RADIUS + 1.5, WHITE), (MARKER_RADIUS, look.colour)];
        layers.extend((role == Role::Fitted).then_some((MARKER_RADIUS - 2.8, WHITE)));
        for (radius, colour) in layers {
            let corners: Vec<Point> =
                look.shape.iter().map(|c| (x + c.0 * radius, y + c.1 * radius)).collect();
            self.pen.fill(&corners, colour)?;
        }
        Ok(())
    }
}
