//! Axes with their own ticks. Those of plotters use the platform's logarithm, which varies.

use pgcurve_experiment::base::numbers::grouped;

/// In shares of the axis: the least gap between ticks, and the room that a label's character needs.
const TICK_GAP_MIN: f64 = 0.055;
const CHARACTER_WIDTH: f64 = 0.016;
/// A sweep whose second count is below this share of its last is crowded on a linear axis.
const LINEAR_SHARE_MIN: f64 = 0.03;

#[derive(Clone)]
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

    /// In percent, between round numbers, and with zero among them. 0.1 is 10%.
    pub fn of_gains(label: &str, low: f64, high: f64) -> Axis {
        const STEPS_MAX: f64 = 4.0;
        let (low, high) = (low.min(-0.01), high.max(0.01));
        let steps =
            (-2..).flat_map(|power| [1.0, 2.0, 5.0].map(|it| it * libm::exp10(power.into())));
        let step = steps.take(60).find(|step| (high - low) / step <= STEPS_MAX).unwrap_or(1.0);
        // A band that reaches well below zero gets a tick there.
        let first = (low / step).round() as i32;
        let tick = |count: i32| match step * f64::from(count) {
            0.0 => (0.0, "0".to_owned()),
            gain => (gain, format!("{:+.0}%", 100.0 * gain)),
        };
        let margin = 0.06 * (high - low);
        Axis {
            label: label.to_owned(),
            ticks: (first..=(high / step).ceil() as i32).map(tick).collect(),
            logarithmic: false,
            start: (low - margin).min(step * f64::from(first)),
            end: (high + margin).max(step * (high / step).ceil()),
        }
    }

    /// From a round number below `low` to one above `high`.
    pub fn logarithmic(label: &str, low: f64, high: f64) -> Axis {
        let factors: &[f64] = if high / low > 300.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let (start, end) = (low / 1.3, high * 1.3);
        let powers = libm::log10(start).floor() as i32..=libm::log10(end).ceil() as i32;
        let rounds = powers
            .flat_map(|power| factors.iter().map(move |factor| factor * libm::exp10(power.into())));
        Axis {
            label: format!("{label} (logarithmic)"),
            ticks: rounds
                .filter(|tick| (start..=end).contains(tick))
                .map(|tick| (tick, grouped(tick)))
                .collect(),
            logarithmic: true,
            start,
            end,
        }
    }

    /// Evenly spaced, at 0, 1, 2 and so on.
    pub fn of_words(label: &str, words: &[String]) -> Axis {
        let ticks = (0u32..).map(f64::from).zip(words.iter().cloned());
        let every = words.len().div_ceil(10);
        Axis {
            label: label.to_owned(),
            ticks: ticks.step_by(every).collect(),
            logarithmic: false,
            start: -0.3,
            end: words.len() as f64 - 0.7,
        }
    }

    pub fn ends(&self) -> (f64, f64) {
        (self.start, self.end)
    }

    /// With a tick at each of the rising `counts` that has room for one.
    pub fn of_counts(label: &str, counts: &[f64], beside: &Axis) -> Axis {
        let (first, last) = (counts[0], counts[counts.len() - 1]);
        let logarithmic = first > 0.0
            && counts.len() > 3
            && (beside.logarithmic || counts[2] / last < LINEAR_SHARE_MIN);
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
        for count in counts.iter().rev().copied() {
            let width = axis.ticks.last().map_or(0, |tick| tick.1.len()) as f64 * CHARACTER_WIDTH;
            if last_tick - axis.share(count) >= TICK_GAP_MIN.max(width) {
                last_tick = axis.share(count);
                axis.ticks.push((count, grouped(count)));
            }
        }
        // The first count, which is mostly a lone client, goes before its neighbour.
        if let [_, .., lowest] = &mut axis.ticks[..] {
            *lowest = (first, grouped(first));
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
