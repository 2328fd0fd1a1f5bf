//! Each measured point beside what pgcurve and the Universal Scalability Law make of it.

use pgcurve_experiment::base::statistics::{equal_shares, median, weighted_quantile};
use pgcurve_experiment::machines::fitted::{FITTED, curve_key};
use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::scenario::{Measured, Role, Variant};

use super::Study;
use super::usl::Usl;

/// A curve bends at its first point that reaches this share of its highest.
const BEND: f64 = 0.8;
const USL_POINTS_MIN: usize = 3;

#[derive(Clone)]
pub(super) struct Row<'a> {
    pub study: &'a Study,
    pub variant: &'a Variant,
    pub measured: &'a Measured,
    pub simulated: &'a PointResult,
    pub blind: &'a PointResult,
    /// It gave its installation a value, so it is no blind prediction.
    pub is_anchor: bool,
    /// Some point has given its installation a value.
    pub is_anchored: bool,
    pub is_past_bend: bool,
    /// The law's throughput, and whether it was fitted to this point.
    pub usl: Option<(f64, bool)>,
}

pub(super) fn is_anchor(study: &str, variant: &Variant, point: &Measured) -> bool {
    let load = |point: &Measured| (point.idle_clients, point.clients);
    FITTED.anchors.contains(&curve_key(study, &variant.name))
        && variant.measured.iter().all(|other| load(other) >= load(point))
}

impl Row<'_> {
    pub fn all_of(study: &Study) -> Vec<Row<'_>> {
        study.scenario.variants.iter().flat_map(|variant| Row::of_curve(study, variant)).collect()
    }

    fn of_curve<'a>(study: &'a Study, variant: &'a Variant) -> Vec<Row<'a>> {
        let own = |points: &'a [PointResult]| {
            points
                .iter()
                .filter(move |point| point.variant == variant.name && point.measured.is_some())
        };
        let measured: Vec<&Measured> =
            own(&study.results.points).flat_map(|point| &point.measured).collect();
        let highest = measured.iter().map(|point| point.tps).fold(0.0, f64::max);
        let bend =
            measured.iter().position(|point| point.tps >= BEND * highest).unwrap_or_default();
        let given = (bend + 1).max(USL_POINTS_MIN);
        let points: Vec<(f64, f64)> =
            measured.iter().take(given).map(|point| (point.clients.into(), point.tps)).collect();
        let applies = points.len() == given && measured.iter().all(|point| point.idle_clients == 0);
        let law = Usl::fitted(&points).filter(|_| applies);
        let costs = FITTED.without(variant.family());
        let is_anchored = costs.machines.contains_key(&variant.sheet.name)
            || costs.curves.contains_key(&curve_key(&study.given_as, &variant.name));
        let row = |(place, (simulated, blind)): (usize, (&'a PointResult, &'a PointResult))| Row {
            study,
            variant,
            measured: measured[place],
            simulated,
            blind,
            is_anchor: is_anchor(&study.given_as, variant, measured[place]),
            is_anchored,
            is_past_bend: place > bend,
            usl: law.as_ref().map(|law| (law.tps(simulated.clients.into()), place < given)),
        };
        own(&study.results.points).zip(own(&study.blind)).enumerate().map(row).collect()
    }

    fn error_of(&self, tps: f64) -> f64 {
        (tps / self.measured.tps - 1.0).abs()
    }

    pub fn predicted_error(&self) -> Option<f64> {
        (self.measured.role == Role::Predicted).then(|| self.error_of(self.simulated.tps))
    }

    pub fn blind_error(&self) -> Option<f64> {
        Some(self.error_of(self.blind.tps))
    }

    pub fn error_if_anchored(&self, is_anchored: bool) -> Option<f64> {
        self.blind_error().filter(|_| self.is_anchored == is_anchored)
    }

    /// With the shipped costs.
    pub fn is_far_off(&self) -> bool {
        !(0.5..=2.0).contains(&(self.simulated.tps / self.measured.tps))
    }

    pub fn blind_error_past_bend(&self) -> Option<f64> {
        self.blind_error().filter(|_| self.is_past_bend)
    }

    /// At a point that the law was not given: the blind error, and the law's.
    pub fn against_usl(&self) -> Option<(f64, f64)> {
        let (tps, _) = self.usl.filter(|(_, was_given)| !was_given)?;
        Some((self.error_of(self.blind.tps), self.error_of(tps)))
    }

    pub fn range_holds(&self) -> Option<bool> {
        self.blind.range.map(|(low, high)| (low..=high).contains(&self.measured.tps))
    }

    pub fn range_width(&self) -> Option<f64> {
        self.blind.range.map(|(low, high)| high / low)
    }
}

pub(super) fn typical(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<f64> = values.into_iter().collect();
    (!values.is_empty()).then(|| median(values))
}

/// What `figure` gives for the blind points, weighted so that each machine counts the same.
fn by_machine<'a, T>(rows: &[Row<'a>], figure: impl Fn(&Row<'a>) -> Option<T>) -> Vec<(T, f64)> {
    let blind = rows.iter().filter(|row| !row.is_anchor);
    let (machines, figures): (Vec<&String>, Vec<T>) =
        blind.filter_map(|row| Some((&row.variant.sheet.name, figure(row)?))).unzip();
    figures.into_iter().zip(equal_shares(machines.iter())).collect()
}

pub(super) fn blind_quantile<'a>(
    rows: &[Row<'a>],
    share: f64,
    figure: impl Fn(&Row<'a>) -> Option<f64>,
) -> Option<f64> {
    weighted_quantile(by_machine(rows, figure), share)
}

pub(super) fn blind_share<'a>(
    rows: &[Row<'a>],
    holds: impl Fn(&Row<'a>) -> Option<bool>,
) -> Option<f64> {
    let weighted = by_machine(rows, holds);
    let total = |only_true: bool| {
        weighted.iter().filter(|it| it.0 || !only_true).map(|it| it.1).sum::<f64>()
    };
    (!weighted.is_empty()).then(|| total(true) / total(false))
}
