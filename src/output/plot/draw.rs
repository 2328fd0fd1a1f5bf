//! Draws a chart on any plotters backend. Positions are in the pixels of the SVG.

use std::io;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Chart, Dot, Guide, SIZE, Series};
use crate::scenario::Role;

type Point = (f64, f64);

const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const GREY: RGBColor = RGBColor(0x66, 0x66, 0x66);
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

const MARGIN: f64 = 36.0;
const PLOT_LEFT: f64 = 150.0;
const PLOT_TOP: f64 = 142.0;
const LABEL_SIZE: f64 = 22.0;
const FOOTNOTE_SIZE: f64 = 18.0;
const FOOTNOTE_LINES_MAX: usize = 5;
const LEGEND_WIDTH_MAX: f64 = 330.0;
const MARKER_RADIUS: f64 = 7.0;

pub(super) fn draw<B: DrawingBackend>(
    chart: &Chart,
    area: DrawingArea<B, Shift>,
    scale: f64,
) -> io::Result<()> {
    static FONT: Once = Once::new();
    FONT.call_once(|| {
        let registered = plotters::style::register_font(
            "sans-serif",
            FontStyle::Normal,
            dejavu::sans::regular(),
        );
        assert!(registered.is_ok(), "the embedded font is valid");
    });
    let names = chart.series.iter().map(|series| text_width(&series.name, LABEL_SIZE));
    let legend_width = names
        .fold(if chart.is_panel { LEGEND_WIDTH_MAX } else { 170.0 }, f64::max)
        .min(LEGEND_WIDTH_MAX)
        + 70.0;
    let footnotes = footnote_lines(&chart.footnotes);
    let right = f64::from(SIZE.0) - MARGIN - legend_width;
    let bottom = f64::from(SIZE.1) - 92.0 - footnotes.len() as f64 * FOOTNOTE_SIZE * 1.15;
    let canvas = Canvas { area, scale, chart, right, bottom };
    canvas.area.fill(&WHITE).map_err(failure)?;
    canvas.headings(&footnotes)?;
    canvas.axes()?;
    chart.guides.iter().try_for_each(|guide| canvas.guide(guide))?;
    if chart.is_scatter { canvas.scatter() } else { canvas.curves() }?;
    canvas.legend(legend_width)?;
    canvas.area.present().map_err(failure)
}

fn failure(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot draw the plot: {error}"))
}

fn text_width(text: &str, size: f64) -> f64 {
    // Browsers draw plotters' text a little wider than it measures.
    ("sans-serif", size)
        .into_font()
        .box_size(text)
        .map_or(0.0, |(width, _)| f64::from(width) * 1.02)
}

fn footnote_lines(notes: &[String]) -> Vec<String> {
    let mut lines: Vec<String> = notes.iter().flat_map(|note| wrapped(note)).collect();
    if lines.len() > FOOTNOTE_LINES_MAX {
        lines.truncate(FOOTNOTE_LINES_MAX - 1);
        lines.push("… The report has the rest.".to_owned());
    }
    lines
}

fn wrapped(note: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in note.split(' ') {
        let fits = |line: &&mut String| {
            text_width(&format!("{line} {word}"), FOOTNOTE_SIZE) < f64::from(SIZE.0) - 2.0 * MARGIN
        };
        match lines.last_mut().filter(fits) {
            Some(line) => *line = format!("{line} {word}"),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Colour, shape and dashes all differ, so that curves can be told apart where they overlap.
#[derive(Clone, Copy)]
pub(super) struct Look {
    pub colour: RGBColor,
    pub shape: &'static [Point],
    pub dash: Option<f64>,
}

impl Look {
    pub fn of(index: usize) -> Look {
        let dash = [None, Some(14.0), Some(6.0)][index % 3];
        Look { colour: COLOURS[index % COLOURS.len()], shape: SHAPES[index % SHAPES.len()], dash }
    }
}

struct Canvas<'a, B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    scale: f64,
    chart: &'a Chart,
    right: f64,
    bottom: f64,
}

impl<B: DrawingBackend> Canvas<'_, B> {
    fn at(&self, x: f64, y: f64) -> Point {
        let across = self.chart.x.share(x) * (self.right - PLOT_LEFT);
        (PLOT_LEFT + across, self.bottom - self.chart.y.share(y) * (self.bottom - PLOT_TOP))
    }

    fn headings(&self, footnotes: &[String]) -> io::Result<()> {
        let width = f64::from(SIZE.0) - 2.0 * MARGIN;
        self.fitted_text(&self.chart.title, (MARGIN, 40.0), 38.0, INK, width)?;
        self.fitted_text(&self.chart.subtitle, (MARGIN, 77.0), LABEL_SIZE, GREY, width)?;
        for (note, row) in footnotes.iter().zip(0u8..) {
            let y = self.bottom + 82.0 + f64::from(row) * FOOTNOTE_SIZE * 1.15;
            self.fitted_text(note, (MARGIN, y), FOOTNOTE_SIZE, GREY, width)?;
        }
        Ok(())
    }

    fn axes(&self) -> io::Result<()> {
        let Chart { x, y, .. } = self.chart;
        for (tick, label) in &y.ticks {
            let height = self.at(1.0, *tick).1;
            self.line(
                &[(PLOT_LEFT, height), (self.right, height)],
                if *tick == 0.0 { GREY } else { GRID },
                1.0,
            )?;
            self.text(label, (PLOT_LEFT - 10.0, height), LABEL_SIZE, INK, HPos::Right)?;
        }
        for (tick, label) in &x.ticks {
            let across = self.at(*tick, 0.0).0;
            self.line(&[(across, self.bottom), (across, self.bottom + 6.0)], GREY, 1.0)?;
            self.text(label, (across, self.bottom + 22.0), LABEL_SIZE, INK, HPos::Center)?;
        }
        self.text(&y.label, (MARGIN, PLOT_TOP - 27.0), LABEL_SIZE, INK, HPos::Left)?;
        let middle = (PLOT_LEFT + self.right) / 2.0;
        self.text(&x.label, (middle, self.bottom + 50.0), LABEL_SIZE, INK, HPos::Center)
    }

    fn guide(&self, Guide { text, is_level, at }: &Guide) -> io::Result<()> {
        let (across, down) = self.at(*at, *at);
        let (ends, label) = match is_level {
            true => ([(PLOT_LEFT, down), (self.right, down)], (self.right, down - 14.0)),
            false => {
                ([(across, PLOT_TOP), (across, self.bottom)], (across + 8.0, self.bottom - 14.0))
            }
        };
        self.stroke(&ends, Look { colour: GUIDE, dash: Some(6.0), ..Look::of(0) })?;
        self.text(
            text,
            label,
            FOOTNOTE_SIZE,
            GREY,
            if *is_level { HPos::Right } else { HPos::Left },
        )
    }

    fn styled(&self) -> impl Iterator<Item = (&Series, Look)> {
        self.chart.series.iter().enumerate().map(|(index, series)| (series, Look::of(index)))
    }

    fn curves(&self) -> io::Result<()> {
        self.styled().try_for_each(|(series, look)| self.curve(series, look))?;
        // Published points stand side by side, or equal ones would hide each other. Many would stray too far.
        let published = || {
            self.styled()
                .filter(|(series, _)| series.points.iter().any(|dot| dot.measured.is_some()))
        };
        let count = published().count() as f64;
        let spacing = if count > 6.0 { 0.0 } else { (50.0 / count).min(9.0) };
        for ((series, look), place) in published().zip(0u32..) {
            let shift = (f64::from(place) - (count - 1.0) / 2.0) * spacing;
            series.points.iter().try_for_each(|dot| self.measured(dot, look, shift))?;
        }
        Ok(())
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

    /// The median as a line, over the band of its range.
    fn curve(&self, series: &Series, look: Look) -> io::Result<()> {
        let along = |height: fn(&Dot) -> f64| {
            series.points.iter().map(move |dot| self.at(dot.x, height(dot)))
        };
        let band: Vec<Point> = along(|dot| dot.low).chain(along(|dot| dot.high).rev()).collect();
        self.area
            .draw(&Polygon::new(self.pixels(&band), look.colour.mix(0.18)))
            .map_err(failure)?;
        let medians: Vec<Point> = along(|dot| dot.tps).collect();
        self.stroke(&medians, look)?;
        for centre in self.pixels(&medians) {
            self.area
                .draw(&Circle::new(centre, 4.0 * self.scale, look.colour.filled()))
                .map_err(failure)?;
        }
        Ok(())
    }

    fn measured(&self, dot: &Dot, look: Look, shift: f64) -> io::Result<()> {
        let Some(measured) = &dot.measured else { return Ok(()) };
        let at = |tps: f64| (self.at(dot.x, tps).0 + shift, self.at(dot.x, tps).1);
        if let Some((low, high)) = measured.tps_low.zip(measured.tps_high) {
            self.line(&[at(low), at(high)], look.colour, 2.0)?;
        }
        self.marker(at(measured.tps), look, measured.role)
    }

    fn legend(&self, width: f64) -> io::Result<()> {
        let series = &self.chart.series;
        let roles = |role: Role| {
            series.iter().flat_map(|s| &s.points).flat_map(|d| &d.measured).any(|m| m.role == role)
        };
        let keys = [(Role::Predicted, "measured"), (Role::Fitted, "measured, fitted to")];
        let keys: Vec<(Role, &str)> =
            keys.into_iter().filter(|key| roles(key.0) && !self.chart.is_scatter).collect();
        let spacing = ((self.bottom - PLOT_TOP) / (series.len() + keys.len() + 1) as f64).min(32.0);
        let (left, size) = (self.right + 20.0, LABEL_SIZE.min(spacing));
        let mut y = PLOT_TOP;
        for (index, one) in series.iter().enumerate() {
            if !self.chart.is_scatter {
                self.stroke(&[(left, y), (left + 42.0, y)], Look::of(index))?;
            }
            if one.points.iter().any(|dot| dot.measured.is_some()) {
                self.marker((left + 21.0, y), Look::of(index), Role::Predicted)?;
            }
            self.fitted_text(&one.name, (left + 50.0, y), size, INK, width - 69.0)?;
            y += spacing;
        }
        if keys.is_empty() {
            return Ok(());
        }
        let plain = Look { colour: GREY, ..Look::of(0) };
        y += spacing / 2.0;
        self.stroke(&[(left, y), (left + 42.0, y)], plain)?;
        self.text("simulated", (left + 50.0, y), size * 0.9, GREY, HPos::Left)?;
        for (role, meaning) in keys {
            y += spacing;
            self.marker((left + 21.0, y), plain, role)?;
            self.text(meaning, (left + 50.0, y), size * 0.9, GREY, HPos::Left)?;
        }
        Ok(())
    }

    fn pixels(&self, points: &[Point]) -> Vec<(i32, i32)> {
        points
            .iter()
            .map(|(x, y)| ((x * self.scale).round() as i32, (y * self.scale).round() as i32))
            .collect()
    }

    fn line(&self, points: &[Point], colour: RGBColor, width: f64) -> io::Result<()> {
        let style = colour.stroke_width((width * self.scale) as u32);
        points.windows(2).try_for_each(|pair| {
            self.area.draw(&PathElement::new(self.pixels(pair), style)).map_err(failure)
        })
    }

    fn stroke(&self, points: &[Point], look: Look) -> io::Result<()> {
        const GAP: f64 = 5.0;
        let Some(dash) = look.dash else { return self.line(points, look.colour, 3.0) };
        for pair in points.windows(2) {
            let (across, down) = (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1);
            let length = (across * across + down * down).sqrt();
            let after = |distance: f64| {
                (pair[0].0 + across * distance / length, pair[0].1 + down * distance / length)
            };
            for start in (0..length as u32).step_by((dash + GAP) as usize).map(f64::from) {
                self.line(&[after(start), after((start + dash).min(length))], look.colour, 3.0)?;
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
            self.area.draw(&Polygon::new(self.pixels(&corners), colour)).map_err(failure)?;
        }
        Ok(())
    }

    fn text(
        &self,
        text: &str,
        at: Point,
        size: f64,
        colour: RGBColor,
        side: HPos,
    ) -> io::Result<()> {
        let font = ("sans-serif", size * self.scale)
            .into_font()
            .color(&colour)
            .pos(Pos::new(side, VPos::Center));
        // The bitmap backend sets text higher than browsers do.
        let drop = if self.scale > 1.0 { size * 0.15 } else { 0.0 };
        self.area.draw_text(text, &font, self.pixels(&[(at.0, at.1 + drop)])[0]).map_err(failure)
    }

    /// Shrinks text by up to a third to fit `width`, and then cuts out its middle.
    fn fitted_text(
        &self,
        text: &str,
        at: Point,
        size: f64,
        colour: RGBColor,
        width: f64,
    ) -> io::Result<()> {
        const CHARACTERS_MAX: usize = 300;
        let mut text: String = text
            .chars()
            .take(CHARACTERS_MAX)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let size = (size * width / text_width(&text, size)).floor().clamp(size * 0.67, size);
        while text_width(&text, size) > width && text.chars().count() > 2 {
            let mut characters: Vec<char> = text.chars().collect();
            let middle = characters.len() / 2;
            characters.splice(middle - 1..=middle, ['…']);
            text = characters.into_iter().collect();
        }
        self.text(&text, at, size, colour, HPos::Left)
    }
}
