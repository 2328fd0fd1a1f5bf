//! The scaling plot: what it shows. How it is drawn is in `draw`.

mod axis;
mod draw;

use std::io;

use plotters::prelude::{BitMapBackend, IntoDrawingArea, SVGBackend};

use super::summary::accuracy;
use crate::results::{PointResult, Results};
use crate::scenario::Measured;
use axis::Axis;

/// 16 by 9, for a slide. The bitmap is drawn larger and reduced, which smooths its lines.
const SIZE: (u32, u32) = (1280, 720);
const PNG_SCALE: u32 = 3;
const PNG_REDUCTION: u32 = 2;

pub struct Chart {
    title: String,
    subtitle: String,
    footnotes: Vec<String>,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
}

struct Series {
    name: String,
    points: Vec<Dot>,
}

struct Dot {
    x: f64,
    tps: f64,
    low: f64,
    high: f64,
    measured: Option<Measured>,
}

impl Chart {
    pub fn new(results: &Results) -> Chart {
        let scenario = &results.scenario;
        let by_idle = scenario.clients.len() == 1 && scenario.idle_clients.len() > 1;
        let mut series: Vec<Series> = Vec::new();
        for point in &results.points {
            let name = match point.idle_clients {
                idle if !by_idle && scenario.idle_clients != [0] => {
                    format!("{}, {idle} idle", point.variant)
                }
                _ => point.variant.clone(),
            };
            match series.last_mut().filter(|last| last.name == name) {
                Some(last) => last.points.push(Dot::new(point, by_idle)),
                None => series.push(Series { name, points: vec![Dot::new(point, by_idle)] }),
            }
        }
        let top = series.iter().flat_map(|series| &series.points).map(Dot::top).fold(0.0, f64::max);
        let x = match scenario.clients[0] {
            _ if !by_idle => Axis::of_counts("Clients", &scenario.clients),
            1 => {
                Axis::of_counts("Idle connections, beside 1 active client", &scenario.idle_clients)
            }
            n => Axis::of_counts(
                &format!("Idle connections, beside {n} active clients"),
                &scenario.idle_clients,
            ),
        };
        let source = scenario.source.iter().map(|source| format!("Measured by {source}."));
        let credit: Vec<String> = source.chain(accuracy(results)).collect();
        let footnotes = [credit.join(" "), results.caveats.join(" ")];
        Chart {
            title: scenario.title.clone(),
            subtitle: subtitle(results),
            footnotes: footnotes.into_iter().filter(|note| !note.is_empty()).collect(),
            x,
            y: Axis::from_zero("Transactions a second", top),
            series,
        }
    }

    pub fn svg(&self) -> io::Result<Vec<u8>> {
        let mut svg = String::new();
        draw::draw(self, SVGBackend::with_string(&mut svg, SIZE).into_drawing_area(), 1.0)?;
        // The text was measured in DejaVu Sans. These fonts are no wider.
        Ok(svg
            .replace("font-family=\"sans-serif\"", "font-family=\"DejaVu Sans,Verdana,sans-serif\"")
            .into_bytes())
    }

    pub fn png(&self) -> io::Result<Vec<u8>> {
        let (width, height) = (SIZE.0 * PNG_SCALE, SIZE.1 * PNG_SCALE);
        let mut pixels = vec![0; (width * height * 3) as usize];
        let area = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
        draw::draw(self, area, PNG_SCALE.into())?;
        let mut bytes = Vec::new();
        let mut encoder =
            png::Encoder::new(&mut bytes, width / PNG_REDUCTION, height / PNG_REDUCTION);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&reduced(&pixels, width as usize))?;
        Ok(bytes)
    }
}

/// Averages square blocks of RGB pixels.
fn reduced(pixels: &[u8], width: usize) -> Vec<u8> {
    const SIDE: usize = PNG_REDUCTION as usize;
    let mut small = Vec::with_capacity(pixels.len() / (SIDE * SIDE));
    for band in pixels.chunks_exact(width * 3 * SIDE) {
        for first in (0..width).step_by(SIDE).flat_map(|x| x * 3..x * 3 + 3) {
            let block = (0..SIDE * SIDE)
                .map(|i| usize::from(band[first + (i / SIDE * width + i % SIDE) * 3]));
            small.push((block.sum::<usize>() / (SIDE * SIDE)) as u8);
        }
    }
    small
}

/// What all variants have in common.
fn subtitle(results: &Results) -> String {
    let facts = results.scenario.variants.iter().map(|variant| {
        let topology = &variant.machine.topology;
        let sockets = if topology.sockets == 1 { "socket" } else { "sockets" };
        [
            format!(
                "{} ({} {sockets}, {} cores)",
                variant.machine.name,
                topology.sockets,
                topology.cores()
            ),
            format!("PostgreSQL {}", variant.postgres),
            variant.workload_name.clone(),
            format!("{} protocol", variant.settings["protocol"]),
            format!("scale {}", variant.settings["scale"]),
        ]
    });
    let shared = facts.map(Vec::from).reduce(|mut shared, facts| {
        shared.retain(|fact| facts.contains(fact));
        shared
    });
    format!("Simulated: {}", shared.unwrap_or_default().join(", "))
}

impl Dot {
    fn new(point: &PointResult, by_idle: bool) -> Dot {
        let x = if by_idle { point.idle_clients } else { point.clients };
        Dot {
            x: x.into(),
            tps: point.tps,
            low: point.tps_low,
            high: point.tps_high,
            measured: point.measured.clone(),
        }
    }

    fn top(&self) -> f64 {
        self.measured.as_ref().map_or(0.0, |m| m.tps.max(m.tps_high.unwrap_or(0.0))).max(self.high)
    }
}
