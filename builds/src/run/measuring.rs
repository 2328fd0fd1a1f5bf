//! How long a build runs, and what is read off it. The rules are those of the written model.

use pgcurve_models::{BACKEND, Experiment, Measurement, RUN_LENGTH, SECONDS, Stopwatch, WARM_UP};
use pgcurve_sim::Time;

use super::stage::Stage;
use crate::subject::Fault;

/// Of the written model's planned length. A real transaction takes a hundred times as long to simulate.
const PLANNED_SHARE: f64 = 0.25;
/// A new backend fills its caches, and settles on its plans.
const WARM_UP_PER_CLIENT_MIN: u64 = 10;

impl Stage {
    pub fn measure(&mut self, experiment: &Experiment) -> Result<Measurement, Fault> {
        let (system, clients) = (self.system.clone(), u64::from(experiment.clients));
        let (meter, profile) = (&system.setup.report.meter, &system.setup.replay.profile);
        self.run_transactions(WARM_UP_PER_CLIENT_MIN * clients)?;
        self.run_phase(experiment, experiment.settings.number(&WARM_UP))?;
        let restart = || {
            profile.borrow_mut().restart();
            Stopwatch::start(&system.setup.computer, meter, BACKEND)
        };
        let (mut stopwatch, stretch_max) =
            (restart(), experiment.stretch_max(experiment.planned()));
        let (mut stretch, mut stages) = (0, Vec::new());
        let has_settled = loop {
            let further = stretch.clamp(1, stretch_max - stretch);
            self.run_phase(experiment, further as f64)?;
            stretch += further;
            stages.push((stretch, meter.count() as f64 / stopwatch.seconds()));
            let has_settled =
                meter.precision() <= experiment.precision_wanted(stretch, meter.is_drifting());
            if has_settled || stretch == stretch_max {
                break has_settled;
            } else if experiment.is_free_to_settle() && meter.is_drifting() {
                stopwatch = restart();
            }
        };
        let names = experiment.workload.transaction_names();
        let measurement =
            stopwatch.stop(meter, names, experiment.settings, experiment.idle_clients.into());
        let fingerprint = self.simulation.fingerprint();
        Ok(profile.borrow().add_to(Measurement { has_settled, stages, fingerprint, ..measurement }))
    }

    /// For a share of the planned length.
    fn run_phase(&mut self, experiment: &Experiment, share: f64) -> Result<(), Fault> {
        let share = share * experiment.settings.number(&RUN_LENGTH);
        let planned = experiment.planned() as f64
            * if experiment.is_length_given() { 1.0 } else { PLANNED_SHARE };
        match experiment.settings.number(&SECONDS) {
            0.0 => self.run_transactions((planned * share).ceil() as u64),
            seconds => self.run_for(Time::seconds(seconds * share)),
        }
    }

    fn run_transactions(&mut self, count: u64) -> Result<(), Fault> {
        let report = &self.system.setup.report;
        let end = report.ended.get() + count;
        report.meter.halt_after(count);
        self.run_until(|system| system.setup.report.ended.get() >= end)
    }
}
