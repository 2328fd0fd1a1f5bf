//! A patch's map as a heat map: a panel for each workload, with machines down and loads across.

use std::io;

use pgcurve_experiment::results::comparison::Verdict;
use pgcurve_experiment::results::map::{Cell, Map};
use plotters::prelude::{DrawingBackend, RGBColor, WHITE};
use plotters::style::text_anchor::HPos;

use super::SIZE;
use super::pen::{FOOTNOTE_SIZE, GREY, INK, LABEL_SIZE, MARGIN, Pen, Picture, footnote_lines};
use crate::output::map::brief;

const LEFT: f64 = 200.0;
const TOP: f64 = 220.0;
/// Of all rows together, and of one.
const HEIGHT_MAX: (f64, f64) = (370.0, 74.0);
const GAP: f64 = 16.0;
const WINS: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const LOSES: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const UNDECIDED: RGBColor = RGBColor(0xf1, 0xf1, 0xf1);
/// A ratio of this logarithm gets the full colour.
const FULL_COLOUR: f64 = 0.4;
const KEY: &str = "Gain in percent. Blue wins and orange loses, the more so the darker. Grey is unsure or under 1%, and = never reaches the change. Simulated, not measured.";

pub struct HeatMap<'a> {
    pub map: &'a Map,
    pub answer: Vec<String>,
}

/// Its background and its ink.
fn colours(cell: &Cell) -> (RGBColor, RGBColor) {
    let full = match cell.verdict {
        Verdict::Faster => WINS,
        Verdict::Slower => LOSES,
        _ => return (UNDECIDED, GREY),
    };
    let strength = 0.18 + 0.82 * (libm::log1p(cell.gain).abs() / FULL_COLOUR).min(1.0);
    let tint = |part: u8| (255.0 - strength * f64::from(255 - part)) as u8;
    (RGBColor(tint(full.0), tint(full.1), tint(full.2)), if strength > 0.65 { WHITE } else { INK })
}

impl HeatMap<'_> {
    fn rows_height(&self) -> f64 {
        (self.map.basis.machines.len() as f64 * HEIGHT_MAX.1).min(HEIGHT_MAX.0)
    }
}

impl Picture for HeatMap<'_> {
    fn size(&self) -> (u32, u32) {
        (SIZE.0, SIZE.1 - (HEIGHT_MAX.0 - self.rows_height()) as u32)
    }

    fn draw<B: DrawingBackend>(&self, pen: &Pen<B>) -> io::Result<()> {
        let basis = &self.map.basis;
        let [base, patch] = &basis.builds;
        let notes: Vec<String> = self.answer.iter().cloned().chain([KEY.to_owned()]).collect();
        pen.headings(
            &basis.scenario.title,
            &format!("{patch}, against {base}"),
            &footnote_lines(&notes),
            TOP + self.rows_height() + 26.0,
        )?;
        let height = self.rows_height() / basis.machines.len() as f64;
        let panel = (f64::from(SIZE.0) - MARGIN + GAP - LEFT) / basis.workloads.len() as f64;
        let width = (panel - GAP) / basis.loads.len() as f64;
        let size = (width / 2.7).min(height * 0.8).min(26.0);
        for (machine, down) in basis.machines.iter().zip(0u32..) {
            let middle = TOP + (f64::from(down) + 0.5) * height;
            let (lift, room) =
                (if machine.detail.is_empty() { 0.0 } else { 11.0 }, LEFT - MARGIN - 8.0);
            pen.fitted_text(
                &machine.name,
                (MARGIN, middle - lift),
                LABEL_SIZE.min(height),
                INK,
                room,
            )?;
            pen.fitted_text(&machine.detail, (MARGIN, middle + lift), FOOTNOTE_SIZE, GREY, room)?;
        }
        pen.text("clients", (MARGIN, TOP - 26.0), FOOTNOTE_SIZE, GREY, HPos::Left)?;
        for ((workload, rows), place) in self.map.panels().zip(0u32..) {
            let left = |across: u32| LEFT + f64::from(place) * panel + f64::from(across) * width;
            pen.fitted_text(&workload.name, (left(0), TOP - 90.0), 26.0, INK, panel - GAP)?;
            pen.fitted_text(
                &workload.detail,
                (left(0), TOP - 66.0),
                FOOTNOTE_SIZE,
                GREY,
                panel - GAP,
            )?;
            for (load, across) in basis.loads.iter().zip(0u32..) {
                let (count, unit) = load.split_once(' ').unwrap_or((load, ""));
                let middle = left(across) + width / 2.0;
                pen.text(count, (middle, TOP - 34.0), LABEL_SIZE.min(size), INK, HPos::Center)?;
                pen.text(unit, (middle, TOP - 14.0), FOOTNOTE_SIZE.min(size), GREY, HPos::Center)?;
            }
            for (row, down) in rows.iter().zip(0u32..) {
                for (cell, across) in row.cells.iter().zip(0u32..) {
                    let ((x, y), (fill, ink)) =
                        ((left(across), TOP + f64::from(down) * height), colours(cell));
                    pen.fill(
                        &[
                            (x, y),
                            (x + width - 2.0, y),
                            (x + width - 2.0, y + height - 2.0),
                            (x, y + height - 2.0),
                        ],
                        fill,
                    )?;
                    let doubt = if cell.is_steady { "" } else { "?" };
                    let text = if cell.is_same { "=".to_owned() } else { brief(cell.gain) + doubt };
                    pen.text(&text, (x + width / 2.0, y + height / 2.0), size, ink, HPos::Center)?;
                }
            }
        }
        Ok(())
    }
}
