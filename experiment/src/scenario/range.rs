//! How far a figure may be off because its calibrated costs are uncertain.

use pgcurve_sim::REACH;

use super::Calibration;

/// Real runs of one point differ by about this much.
pub const NOISE_MIN: f64 = 0.03;

const FOR_WORKLOAD: &str = " of ";

/// The key of a factor that holds only for the variants with this workload.
pub fn key_for_workload(cost: &str, workload: &str) -> String {
    format!("{cost}{FOR_WORKLOAD}{workload}")
}

/// The cost that a factor's key names, and its workload if it has one.
pub(super) fn parts_of_key(key: &str) -> (&str, Option<&str>) {
    key.split_once(FOR_WORKLOAD).map_or((key, None), |(cost, workload)| (cost, Some(workload)))
}

impl Calibration {
    /// The logarithm of the factor within which a fitted point is right.
    pub fn width(&self) -> f64 {
        REACH * self.misfit.max(NOISE_MIN)
    }

    /// `shifts` holds each alternative's throughput over that of the fitted costs.
    pub fn range(&self, tps: f64, shifts: impl Iterator<Item = f64>) -> (f64, f64) {
        let model = self.width();
        let (mut down, mut up) = (model * model, model * model);
        for shift in shifts.map(libm::log) {
            *(if shift < 0.0 { &mut down } else { &mut up }) += shift * shift;
        }
        (tps * libm::exp(-down.sqrt()), tps * libm::exp(up.sqrt()))
    }
}
