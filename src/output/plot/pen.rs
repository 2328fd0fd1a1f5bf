//! Lines, shapes and text on any plotters backend. Positions are in the pixels of the SVG.

use std::io;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::SIZE;

pub(super) type Point = (f64, f64);

pub(super) const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
pub(super) const GREY: RGBColor = RGBColor(0x66, 0x66, 0x66);
pub(super) const MARGIN: f64 = 36.0;
pub(super) const LABEL_SIZE: f64 = 22.0;
pub(super) const FOOTNOTE_SIZE: f64 = 18.0;
const FOOTNOTE_LINES_MAX: usize = 5;
/// The bitmap is drawn larger and halved, which smooths its lines.
const PNG_SCALE: u32 = 3;

pub trait Picture: Sized {
    fn draw<B: DrawingBackend>(&self, pen: &Pen<B>) -> io::Result<()>;

    fn size(&self) -> (u32, u32) {
        SIZE
    }

    fn svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        paint(self, SVGBackend::with_string(&mut svg, self.size()).into_drawing_area(), 1.0)?;
        // The text was measured in DejaVu Sans. These fonts are no wider.
        Ok(svg.replace(
            "font-family=\"sans-serif\"",
            "font-family=\"DejaVu Sans,Verdana,sans-serif\"",
        ))
    }

    fn png(&self) -> io::Result<Vec<u8>> {
        let (width, height) = (self.size().0 * PNG_SCALE, self.size().1 * PNG_SCALE);
        let mut pixels = vec![0; (width * height * 3) as usize];
        let area = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
        paint(self, area, PNG_SCALE.into())?;
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, width / 2, height / 2);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&reduced(&pixels, width as usize))?;
        Ok(bytes)
    }
}

fn paint<B: DrawingBackend>(
    picture: &impl Picture,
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
    let pen = Pen { area, scale };
    pen.area.fill(&WHITE).map_err(failure)?;
    picture.draw(&pen)?;
    pen.area.present().map_err(failure)
}

/// Averages square blocks of RGB pixels.
fn reduced(pixels: &[u8], width: usize) -> Vec<u8> {
    let mut small = Vec::with_capacity(pixels.len() / 4);
    for band in pixels.chunks_exact(width * 3 * 2) {
        let (upper, lower) = band.split_at(width * 3);
        for (a, b) in upper.as_chunks::<6>().0.iter().zip(lower.as_chunks::<6>().0) {
            let mean = |left: usize| {
                ((a[left] as u16 + a[left + 3] as u16 + b[left] as u16 + b[left + 3] as u16) / 4)
                    as u8
            };
            small.extend_from_slice(&[mean(0), mean(1), mean(2)]);
        }
    }
    small
}

fn failure(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot draw the plot: {error}"))
}

pub(super) fn text_width(text: &str, size: f64) -> f64 {
    // Browsers draw plotters' text a little wider than it measures.
    ("sans-serif", size)
        .into_font()
        .box_size(text)
        .map_or(0.0, |(width, _)| f64::from(width) * 1.02)
}

pub(super) fn footnote_lines(notes: &[String]) -> Vec<String> {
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

pub struct Pen<B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    scale: f64,
}

impl<B: DrawingBackend> Pen<B> {
    /// The footnotes start at the height `foot`.
    pub(super) fn headings(
        &self,
        title: &str,
        subtitle: &str,
        footnotes: &[String],
        foot: f64,
    ) -> io::Result<()> {
        let width = f64::from(SIZE.0) - 2.0 * MARGIN;
        self.fitted_text(title, (MARGIN, 40.0), 38.0, INK, width)?;
        self.fitted_text(subtitle, (MARGIN, 77.0), LABEL_SIZE, GREY, width)?;
        for (note, row) in footnotes.iter().zip(0u8..) {
            let y = foot + f64::from(row) * FOOTNOTE_SIZE * 1.15;
            self.fitted_text(note, (MARGIN, y), FOOTNOTE_SIZE, GREY, width)?;
        }
        Ok(())
    }

    pub(super) fn fill(&self, corners: &[Point], colour: impl Color) -> io::Result<()> {
        self.area.draw(&Polygon::new(self.pixels(corners), colour)).map_err(failure)
    }

    pub(super) fn dot(&self, centre: Point, radius: f64, colour: RGBColor) -> io::Result<()> {
        let circle = Circle::new(self.pixels(&[centre])[0], radius * self.scale, colour.filled());
        self.area.draw(&circle).map_err(failure)
    }

    fn pixels(&self, points: &[Point]) -> Vec<(i32, i32)> {
        points
            .iter()
            .map(|(x, y)| ((x * self.scale).round() as i32, (y * self.scale).round() as i32))
            .collect()
    }

    pub(super) fn line(&self, points: &[Point], colour: RGBColor, width: f64) -> io::Result<()> {
        let style = colour.stroke_width((width * self.scale) as u32);
        points.windows(2).try_for_each(|pair| {
            self.area.draw(&PathElement::new(self.pixels(pair), style)).map_err(failure)
        })
    }

    pub(super) fn text(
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
    pub(super) fn fitted_text(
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
            .map(|c| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c })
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
