//! How long a build runs, and what is read off it.

use pgcurve_models::{
    BACKEND, Experiment, Measurement, RATE, RECONNECT, RUN_LENGTH, SECONDS, Standing, Stopwatch,
    Totals, WARM_UP,
};
use pgcurve_sim::Time;

use super::SETTLING_MS;
use super::stage::Stage;
use crate::host::SEGMENT_BYTES;
use crate::replay::Replay;
use crate::subject::Fault;

/// Of the written model's planned length. A real transaction takes a hundred times as long to simulate.
const PLANNED_SHARE: f64 = 0.25;
/// A new backend fills its caches, and settles on its plans.
const WARM_UP_PER_CLIENT_MIN: u64 = 10;

impl Stage {
    pub fn measure(&mut self, experiment: &Experiment) -> Result<Measurement, Fault> {
        let (system, clients) = (self.system.clone(), u64::from(experiment.clients));
        let (meter, Replay { profile, spans, .. }) =
            (&system.setup.report.meter, &system.setup.replay);
        self.run_transactions(WARM_UP_PER_CLIENT_MIN * clients)?;
        let settings = experiment.settings;
        // Otherwise a client spends time between its transactions, or a backlog waits too.
        let are_all_waiting = settings.number(&RATE) == 0.0 && !settings.is(&RECONNECT, "on");
        if are_all_waiting {
            self.pair_up_again()?;
        }
        self.run_phase(experiment, settings.number(&WARM_UP))?;
        let computer = &system.setup.computer;
        let restart = || {
            profile.borrow_mut().restart();
            spans.borrow_mut().restart();
            let (stopwatch, wal) = (Stopwatch::start(computer, meter, BACKEND), system.wal()?.0);
            Ok::<_, Fault>((stopwatch, Totals::new(computer, meter, wal)))
        };
        let (mut stopwatch, mut start) = restart()?;
        let settling = experiment.settle(experiment.planned(), |further, restarts| {
            if restarts {
                (stopwatch, start) = restart()?;
            }
            self.run_phase(experiment, further)?;
            let (wal, wal_buffers) = system.wal()?;
            let run = Totals::new(computer, meter, wal).since(start);
            let of_clients = experiment.broken_littles_law(meter, run, experiment.workload);
            let breach =
                experiment.broken_law_of_devices(run, wal_buffers.max(SEGMENT_BYTES) as f64);
            let breach = breach.or(of_clients.filter(|_| are_all_waiting));
            Ok::<Standing, Fault>(Standing::of(meter, stopwatch.seconds(), breach))
        })?;
        let names = experiment.workload.transaction_names();
        let measurement =
            stopwatch.stop(meter, names, experiment.settings, experiment.idle_clients.into());
        let fingerprint = self.simulation.fingerprint();
        let measurement = settling.noted_in(Measurement { fingerprint, ..measurement });
        let mut measurement = profile.borrow().add_to(measurement);
        measurement.counts.extend(spans.borrow().counts());
        Ok(measurement)
    }

    /// The waits of the new backends have left some CPUs with two clients and others with none.
    fn pair_up_again(&mut self) -> Result<(), Fault> {
        self.system.setup.report.hold_clients();
        self.run_for(Time::ms(SETTLING_MS))?;
        self.system.pair_up();
        Ok(())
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
