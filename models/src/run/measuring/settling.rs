//! How long a run goes on. The rule is the same for the written model and for a real build.

use super::laws::Law;
use super::{Measurement, RunError};
use crate::clients::meter::Meter;
use crate::run::experiment::Experiment;

const DOUBT_MAX: f64 = 100.0;

/// Where a run stands after a further stretch.
pub struct Standing {
    tps: f64,
    precision: f64,
    is_drifting: bool,
    breach: Option<(Law, f64)>,
    pub(super) must_end: bool,
}

impl Standing {
    /// `breach` is a law that the meter's transactions break, with the factor by which they do.
    pub fn of(meter: &Meter, seconds: f64, breach: Option<(Law, f64)>) -> Standing {
        let (tps, precision) = (meter.count() as f64 / seconds, meter.precision());
        Standing { tps, precision, is_drifting: meter.is_drifting(), breach, must_end: false }
    }
}

/// How far a run has settled.
pub struct Settling {
    has_settled: bool,
    breach: Option<(Law, f64)>,
    stages: Vec<(u64, f64)>,
}

impl Settling {
    /// The measurement, with that written into it.
    pub fn noted_in(self, measurement: Measurement) -> Measurement {
        let doubt = self.breach.map_or(0.0, |(_, factor)| (factor - 1.0).min(DOUBT_MAX));
        Measurement {
            precision: measurement.precision.max(doubt),
            has_settled: self.has_settled,
            broken_law: self.breach.map(|(law, _)| law),
            stages: self.stages,
            ..measurement
        }
    }
}

impl Experiment<'_> {
    /// Doubles a run until its throughput is known well enough and keeps the laws. `go_on` runs so
    /// many more times `length`, after it has restarted its measuring if it is told to.
    pub fn settle<E>(
        &self,
        length: u64,
        mut go_on: impl FnMut(f64, bool) -> Result<Standing, E>,
    ) -> Result<Settling, E> {
        let stretch_max = self.stretch_max(length);
        let (mut stretch, mut stages, mut restarts) = (0, Vec::new(), false);
        loop {
            let further = stretch.clamp(1, stretch_max - stretch);
            let Standing { tps, precision, is_drifting, breach, must_end } =
                go_on(further as f64, restarts)?;
            stretch += further;
            stages.push((stretch, tps));
            let has_settled =
                precision <= self.precision_wanted(stretch, is_drifting) && breach.is_none();
            if has_settled || stretch == stretch_max || must_end {
                return Ok(Settling { has_settled, breach, stages });
            }
            // What still drifts was a warm-up. Left in, it would take many doublings to dilute.
            restarts = self.is_free_to_settle() && is_drifting;
        }
    }

    /// An error in place of a run that measured nothing, or was free to settle and broke a law.
    pub fn accept(&self, measurement: Measurement) -> Result<Measurement, RunError> {
        if measurement.responses.count == 0 || measurement.seconds == 0.0 {
            return Err(RunError::TooShort);
        }
        let had_all_it_needs = self.is_free_to_settle() && self.budget(1.0) == u64::MAX;
        match measurement.broken_law {
            Some(law) if had_all_it_needs => Err(RunError::NoSteadyState(law)),
            _ => Ok(measurement),
        }
    }
}
