//! Axes with their own ticks. Those of plotters use the platform's logarithm, which varies.

use crate::output::numbers::grouped;

/// Ticks closer than this share of the axis would have their labels collide.
const TICK_GAP_MIN: f64 = 0.055;
/// A sweep whose second count is below this share of its last is crowded on a linear axis.
const LINEAR_SHARE_MIN: f64 = 0.03;

pub struct Axis {
    pub label: String,
    pub ticks: Vec<(f64, String)>,
    logarithmic: bool,
    start: f64,
    end: f64,
}

impl Axis {
    /// From zero to a round number above `top`.
    pub fn from_zero(label: &str, top: f64) -> Axis {
        let magnitude = libm::exp10(libm::log10(top / 5.0).floor());
        let mut steps = [1.0, 2.0, 2.5, 5.0, 10.0].into_iter().map(|factor| factor * magnitude);
        let step = steps.find(|step| top / step <= 6.0).unwrap_or(magnitude);
        let count = (top * 1.02 / step).ceil() as u32;
        let ticks =
            (0..=count).map(|index| step * f64::from(index)).map(|tick| (tick, grouped(tick)));
        Axis {
            label: label.to_owned(),
            ticks: ticks.collect(),
            logarithmic: false,
            start: 0.0,
            end: step * f64::from(count),
        }
    }

    /// With a tick at each of the rising `counts` that has room for one.
    pub fn of_counts(label: &str, counts: &[u32]) -> Axis {
        let (first, last) = (f64::from(counts[0]), f64::from(counts[counts.len() - 1]));
        let logarithmic =
            first > 0.0 && counts.len() > 3 && f64::from(counts[2]) / last < LINEAR_SHARE_MIN;
        let mut axis = Axis {
            label: if logarithmic { format!("{label} (logarithmic)") } else { label.to_owned() },
            ticks: Vec::new(),
            logarithmic,
            start: if logarithmic { first / 1.2 } else { -0.03 * last },
            end: last * if logarithmic { 1.2 } else { 1.04 },
        };
        if counts.len() == 1 {
            (axis.start, axis.end) = (first - 1.0, first + 1.0);
        }
        let mut last_tick = f64::INFINITY;
        for count in counts.iter().rev().map(|&count| f64::from(count)) {
            if last_tick - axis.share(count) >= TICK_GAP_MIN {
                last_tick = axis.share(count);
                axis.ticks.push((count, grouped(count)));
            }
        }
        axis
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        if self.logarithmic {
            libm::log(value / self.start) / libm::log(self.end / self.start)
        } else {
            (value - self.start) / (self.end - self.start)
        }
    }
}
