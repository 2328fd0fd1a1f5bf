//! Where the real server should lie: the blind errors in like conditions, and the guessed inputs.

use pgcurve_models::{CLIENT_READ, DISK_WAITS, FLUSH_WAITS};

use super::caveats::ADVICE;
use crate::base::numbers::significant;
use crate::results::{PointResult, ScenarioRecord, VariantRecord};
use crate::scenario::{Calibration, Role};

/// Nine in ten real flush times, read times and network delays lie within this factor of a guess. Assumed, from
/// the shipped studies' own values.
const GUESS_DOUBT: f64 = 3.0;
/// A guess decides the answer if it accounts for this share of a transaction's time.
const DECIDES_FROM: f64 = 0.3;
/// Disks that are so busy set the pace, whatever the sessions queue for behind them.
const DISKS_FULL: f64 = 0.95;

/// An input that the user could measure.
struct Guess {
    key: &'static str,
    what: &'static str,
    how: &'static str,
    /// The share of a transaction's time that it accounts for.
    share: fn(&PointResult, &VariantRecord) -> f64,
}

static GUESSES: [Guess; 3] = [
    Guess {
        key: "log_flush_us",
        what: "flush time",
        how: "pg_test_fsync measures it",
        share: |point, variant| match is_throttled(point, variant) {
            true => 0.0,
            false => flush_share(point),
        },
    },
    Guess {
        key: "disk_read_us",
        what: "read time of the data disks",
        how: "fio measures it, and disk_depth is how many reads they serve at once",
        share: |point, _| match point.utilisation["data_disks"] >= DISKS_FULL {
            true => 1.0 - point.share_of(|activity| FLUSH_WAITS.contains(&activity)),
            false => point.share_of(|activity| DISK_WAITS.contains(&activity)),
        },
    },
    Guess {
        key: "network_us",
        what: "network delay",
        how: "it is half of what ping reports",
        share: |point, variant| match variant.has_remote_clients() {
            true => point.share_of(|activity| activity == CLIENT_READ),
            false => 0.0,
        },
    },
];

fn unqueued_share(point: &PointResult) -> f64 {
    1.0 - point.share_of(|activity| activity.starts_with("Lock:"))
}

/// A hot row is held for only a part of the transaction, but for all of its flush. So behind one, the
/// flush counts for as much as it keeps the device busy.
fn flush_share(point: &PointResult) -> f64 {
    let (own, unqueued) = (point.share_of(|it| FLUSH_WAITS.contains(&it)), unqueued_share(point));
    let is_behind_a_row = own.min(1.0 - unqueued) > DECIDES_FROM * unqueued;
    if is_behind_a_row { own.max(unqueued * point.utilisation["log_device"]) } else { own }
}

/// The log device's limit on flushes sets the pace, and not their time.
fn is_throttled(point: &PointResult, variant: &VariantRecord) -> bool {
    let iops = variant.machine.costs.get("log_iops").map_or(0.0, |cost| cost.value);
    let flushing = iops * variant.machine.value("log_flush_us") / 1e6;
    iops > 0.0 && point.utilisation["log_device"] > flushing
}

/// No error in the costs can raise the throughput above this.
fn ceiling(point: &PointResult, variant: &VariantRecord) -> Option<f64> {
    variant.offered_rate().filter(|&rate| !point.catches_up(rate))
}

/// The clients set the throughput, and not the server.
fn is_paced(point: &PointResult, variant: &VariantRecord) -> bool {
    point.notpm.is_some() || ceiling(point, variant).is_some_and(|rate| point.holds(rate))
}

/// The logarithms of the factors by which the slowest and the fastest of a cloud's processors
/// change the throughput. Waits for the disk and the network stay as they are.
fn mix_widths(point: &PointResult, variant: &VariantRecord) -> (f64, f64) {
    let waiting: f64 = GUESSES.iter().map(|guess| guess.weight(point, variant)).sum();
    let working = if is_paced(point, variant) { 0.0 } else { (1.0 - waiting).max(0.0) };
    let width = |speed: f64| libm::log1p(working * (1.0 / speed - 1.0)).abs();
    let (slowest, fastest) = variant.machine.speed_span();
    (width(slowest), width(fastest))
}

impl Guess {
    /// The logarithm of the factor by which a transaction takes longer, if the truth is so many times the guess.
    fn slowing(&self, point: &PointResult, variant: &VariantRecord, factor: f64) -> f64 {
        libm::log1p(self.weight(point, variant) * (factor - 1.0))
    }

    /// How much of the throughput hangs on it. Busy CPUs set the pace whatever the waits.
    fn weight(&self, point: &PointResult, variant: &VariantRecord) -> f64 {
        let is_guessed = variant.machine.costs[self.key].is_guess();
        let slack = 1.0 - libm::pow(point.utilisation["cpus"].min(1.0), 2.0);
        if is_guessed && !is_paced(point, variant) {
            // Those who queue for a row wait for whatever its holder waits for.
            let unqueued = unqueued_share(point).max(f64::EPSILON);
            ((self.share)(point, variant) / unqueued).min(1.0) * slack
        } else {
            0.0
        }
    }
}

/// The logarithm of the factor within which the model is right.
fn model_width(
    scenario: &ScenarioRecord,
    point: &PointResult,
    variant: &VariantRecord,
) -> Option<f64> {
    let widths = scenario.widths.as_ref()?;
    let is_calibrated = scenario.calibration.as_ref().is_some_and(|fit| !fit.on_another_machine);
    if is_calibrated
        && point.measured.as_ref().is_some_and(|measured| measured.role == Role::Fitted)
    {
        return Some(0.0);
    }
    let widths = if is_calibrated { &widths.calibrated } else { &widths.blind };
    let own = widths.get(&point.conditions(variant.has_remote_clients()));
    own.copied().or_else(|| widths.values().copied().reduce(f64::max))
}

/// The factor, above 1, that independent errors of these factors come to. They add in squares.
pub fn joined(factors: impl IntoIterator<Item = f64>) -> f64 {
    libm::exp(factors.into_iter().map(libm::log).fold(0.0, libm::hypot))
}

/// Widens a range that a calibration has given the point.
pub fn give_range(scenario: &ScenarioRecord, point: &mut PointResult) {
    let Some(variant) = scenario.variant_of(point) else { return };
    let Some(width) = model_width(scenario, point, variant) else { return };
    let tps = point.tps;
    let (low, high) = point.range.unwrap_or((tps, tps));
    let reach = |known: f64, factor: f64, mix: f64| {
        let guessed = GUESSES.iter().map(|guess| guess.slowing(point, variant, factor));
        let parts = guessed.chain([width, mix, libm::log(known / tps)]);
        libm::exp(parts.map(|part| part * part).sum::<f64>().sqrt())
    };
    let (slower, faster) = mix_widths(point, variant);
    let low = tps / reach(low, GUESS_DOUBT, slower);
    let high = tps * reach(high, 1.0 / GUESS_DOUBT, faster);
    let high = ceiling(point, variant).map_or(high, |rate| high.min(rate));
    point.range = Some((low.min(point.tps_low), high.max(point.tps_high)));
}

/// The logarithms of the factors by which wrong guesses could lower and raise the gain of the first
/// over the second. A guess that both share cancels as far as both wait for it alike.
fn guess_widths(pair: [(&PointResult, &VariantRecord); 2]) -> (f64, f64) {
    let widths = GUESSES.iter().map(|guess| {
        let slowing =
            |factor: f64| pair.map(|(point, variant)| guess.slowing(point, variant, factor));
        let [[own_worse, base_worse], [own_better, base_better]] =
            [GUESS_DOUBT, 1.0 / GUESS_DOUBT].map(slowing);
        if pair[0].1.machine.value(guess.key) != pair[1].1.machine.value(guess.key) {
            return (libm::hypot(own_worse, base_better), libm::hypot(own_better, base_worse));
        }
        let (worse, better) = (base_worse - own_worse, base_better - own_better);
        (worse.min(better).min(0.0), worse.max(better).max(0.0))
    });
    widths.fold((0.0, 0.0), |sum, it| (libm::hypot(sum.0, it.0), libm::hypot(sum.1, it.1)))
}

/// For one workload on one machine the errors of two variants mostly cancel, and else they do not.
/// The range also holds the noise of the runs, and the gain under each draw of the costs.
pub fn of_gain(
    scenario: &ScenarioRecord,
    gain: f64,
    interval: Option<(f64, f64)>,
    own: &PointResult,
    base: &PointResult,
) -> Option<(f64, f64)> {
    let (one, other) = scenario.variant_of(own).zip(scenario.variant_of(base))?;
    let ratio = 1.0 + gain;
    // Time spent waiting for the same guessed disk or network cancels in any case.
    let width_of = |point: &PointResult, variant: &VariantRecord| {
        let is_common = |it: &&Guess| one.machine.value(it.key) == other.machine.value(it.key);
        let common: f64 =
            GUESSES.iter().filter(is_common).map(|it| it.weight(point, variant)).sum();
        let of_fit = scenario.calibration.as_ref().map_or(0.0, Calibration::width);
        Some(libm::hypot(model_width(scenario, point, variant)? * (1.0 - common).max(0.0), of_fit))
    };
    let mut width = libm::hypot(width_of(own, one)?, width_of(base, other)?);
    let around = |width: f64| (ratio * libm::exp(-width) - 1.0, ratio * libm::exp(width) - 1.0);
    let mut range = around(width);
    if one.machine.processor == other.machine.processor
        && one.machine.topology == other.machine.topology
        && one.workload_name == other.workload_name
    {
        let widths = scenario.widths.as_ref()?.of_gain([&one.postgres, &other.postgres]);
        let (low, high) = widths.around(gain);
        (range, width) = ((low.max(range.0), high.min(range.1)), 0.0);
    }
    // Two instances may land on two processors, even in one series.
    if one.machine.name != other.machine.name {
        let (own, base) = (mix_widths(own, one), mix_widths(base, other));
        range = spanning(range, around(libm::hypot(width, (own.0 + base.1).max(own.1 + base.0))));
    }
    let (down, up) = guess_widths([(own, one), (base, other)]);
    let reach = |end: f64, guessed: f64| {
        libm::exp(libm::hypot(libm::log1p(end) - libm::log(ratio), guessed))
    };
    range = (ratio / reach(range.0, down) - 1.0, ratio * reach(range.1, up) - 1.0);
    let drawn = own.drawn_tps.iter().zip(&base.drawn_tps).map(|(own, base)| own / base - 1.0);
    Some(drawn.map(|gain| (gain, gain)).chain(interval).fold(range, spanning))
}

fn spanning(one: (f64, f64), other: (f64, f64)) -> (f64, f64) {
    (one.0.min(other.0), one.1.max(other.1))
}

/// A caveat for each guess that decides some point.
pub fn deciding_guesses(scenario: &ScenarioRecord, points: &[PointResult]) -> Vec<String> {
    let caveat = |guess: &Guess| {
        let with_variant =
            points.iter().filter_map(|point| Some((point, scenario.variant_of(point)?)));
        let decided: Vec<(&PointResult, &VariantRecord)> = with_variant
            .filter(|(point, variant)| guess.weight(point, variant) > DECIDES_FROM)
            .collect();
        let Guess { key, what, how, .. } = guess;
        let share = match points.len() {
            1 => "the result depends".to_owned(),
            all => format!("in {} of {all} points the result depends", decided.len()),
        };
        Some(format!(
            "Guess: the {what} is taken as {} us, and {share} mostly on it.{ADVICE}yours with --set {key}=N; {how}.",
            significant(decided.first()?.1.machine.value(key), 3),
        ))
    };
    GUESSES.iter().filter(|_| scenario.widths.is_some()).filter_map(caveat).collect()
}
