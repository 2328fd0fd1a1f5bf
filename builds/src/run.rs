//! One run of a build: start its server, fill the buffers, start pgbench, warm up and measure.

mod measuring;
mod options;
mod stage;

use pgcurve_models::{
    Experiment, Measurement, PARTITIONS, RECONNECT, RunError, SCALE, STEP_BY_STEP,
};
use pgcurve_sim::Time;

use crate::guest::Mode;
use crate::host::{Pin, Reservation, Template};
use crate::linux::Role;
use crate::subject::{Fault, Subject};
use options::Options;
use stage::Stage;

/// For the postmaster to take note that a process has finished, or for clients to come to rest.
const SETTLING_MS: f64 = 10.0;
/// Under `reconnect` the connections may never all be open at once.
const CONNECTING_S_MAX: f64 = 2.0;

impl Subject {
    /// The experiment's workload gives only the names of the kinds of transaction.
    pub fn run(&self, experiment: &Experiment) -> Result<Measurement, RunError> {
        let machine = &experiment.settings.confine(experiment.machine)?;
        let experiment = &Experiment { machine, ..*experiment };
        let failed = |fault: Fault| RunError::Build(fault.to_string());
        let [scale, partitions] =
            [&SCALE, &PARTITIONS].map(|it| experiment.settings.number(it) as u64);
        self.build.check_unchanged().map_err(failed)?;
        let template = Template::get(self, scale, partitions).map_err(failed)?;
        let options = Options::new(self, experiment, &template).map_err(failed)?;
        let connections = experiment.clients + experiment.idle_clients;
        let _memory = Reservation::of(connections, options.buffered_gb()).map_err(failed)?;
        let _pin = Pin::to_a_free_cpu();
        let mut stage = Stage::new(&options, &template).map_err(failed)?;
        let outcome = stage.start(&options).and_then(|()| stage.measure(experiment));
        self.build.check_unchanged().map_err(failed)?;
        experiment.accept(outcome.map_err(|fault| failed(stage.with_log(&fault)))?)
    }
}

impl Stage {
    fn start(&mut self, options: &Options) -> Result<(), Fault> {
        let Experiment { machine, settings, clients, idle_clients, .. } = *options.experiment;
        self.launch(Role::Postmaster, "postgres", options.of_server())?;
        // The first of its children to end is the startup process.
        self.run_until_ended(Role::Worker, 1)?;
        // The first client fills the buffers. The second shows which code the backends will need.
        for (count, arguments) in (1..).zip([options.of_prewarming(), options.of_pilot()]) {
            self.launch(Role::OtherClient, "pgbench", arguments)?;
            self.run_until_ended(Role::OtherClient, count)?;
        }
        if idle_clients > 0 {
            self.connect(Role::OtherClient, options.of_idle_clients(), idle_clients, false)?;
        }
        self.connect(Role::Client, options.of_clients(), clients, settings.is(&RECONNECT, "on"))?;
        let mode = if settings.is(&STEP_BY_STEP, "on") { Mode::StepByStep } else { Mode::Watched };
        let (costs, mut orders) = (machine.costs(), self.system.setup.replay.orders.borrow_mut());
        orders.set_mode(mode, costs.instruction_ns / costs.core_speed)?;
        self.system.pair_up();
        Ok(())
    }

    fn run_until_ended(&mut self, role: Role, count: usize) -> Result<(), Fault> {
        self.run_until(|system| {
            system.ended.borrow().iter().filter(|&&it| it == role).count() >= count
        })?;
        self.run_for(Time::ms(SETTLING_MS))
    }

    fn connect(
        &mut self,
        role: Role,
        arguments: Vec<String>,
        count: u32,
        reconnects: bool,
    ) -> Result<(), Fault> {
        // pgbench makes one connection of its own first.
        let wanted = self.system.accepted.get() + 1 + count;
        let latest = self.system.setup.computer.now() + Time::seconds(CONNECTING_S_MAX);
        self.launch(role, "pgbench", arguments)?;
        self.run_until(|system| {
            system.accepted.get() >= wanted || reconnects && system.setup.computer.now() > latest
        })?;
        self.run_for(Time::ms(SETTLING_MS))
    }
}
