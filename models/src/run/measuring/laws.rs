//! What every real measurement obeys. A run that does not shows no steady state.

use pgcurve_sim::Costs;

use super::window::Totals;
use crate::backend::options::{CPU_FACTOR, CPU_JITTER};
use crate::clients::meter::{Meter, Responses};
use crate::clients::terminals::THINK_TIME;
use crate::run::bench::Bench;
use crate::run::experiment::Experiment;
use crate::wal::{FSYNC, SYNCHRONOUS_COMMIT};
use crate::workload::scale::SCALE;
use crate::workload::{Transaction, Workload};

/// What the transactions that are under way at either end of a run can account for.
const SLACK: f64 = 1.15;
const LOG_SLACK: f64 = 1.1;

/// A law that a run has broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Law {
    /// Throughput times latency is the number of clients that wait for an answer.
    Little,
    /// The statements take no more CPU time than the CPUs have.
    CpuTime,
    /// No more WAL is made than the log device can write.
    LogBytes,
    /// No more pages are written than the data disks can take.
    DiskWrites,
}

impl std::fmt::Display for Law {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Law::Little => "its throughput times its latency is not its number of clients",
            Law::CpuTime => "its statements need more CPU time than the machine has",
            Law::LogBytes => "it makes more WAL than the log device can write",
            Law::DiskWrites => "it dirties pages faster than the data disks can write them",
        })
    }
}

impl Experiment<'_> {
    /// The first that the meter's transactions break, with the factor by which they do.
    pub(super) fn broken_law(&self, bench: &Bench, run: Totals) -> Option<(Law, f64)> {
        let database = &bench.measured().server.database;
        let of_cpus = self.least_cpu_s(&bench.meter.responses(), &database.workload) / run.seconds;
        let between_stalls = bench.primary.server.database.wal.bytes_between_stalls();
        self.broken_law_of_devices(run, between_stalls as f64)
            .or((of_cpus > SLACK).then_some((Law::CpuTime, of_cpus)))
            .or(self.broken_littles_law(&bench.meter, run, &database.workload))
    }

    /// `between_stalls` is the WAL that commits can make before they must wait for its device.
    pub fn broken_law_of_devices(&self, run: Totals, between_stalls: f64) -> Option<(Law, f64)> {
        let of_log = run.wal_bytes / run.seconds / self.log_bytes_per_s(between_stalls);
        let of_disks = run.disk_seconds / run.seconds;
        (of_log > LOG_SLACK)
            .then_some((Law::LogBytes, of_log))
            .or((of_disks > SLACK).then_some((Law::DiskWrites, of_disks)))
    }

    /// The most that the log device takes.
    pub(super) fn log_bytes_per_s(&self, between_stalls: f64) -> f64 {
        let Costs { log_flush_us, log_mb_per_s, .. } = *self.machine.costs();
        match (self.settings.on(&FSYNC), self.settings.on(&SYNCHRONOUS_COMMIT)) {
            (false, _) => f64::INFINITY,
            (true, true) => 1e6 * log_mb_per_s,
            (true, false) => 1e6 * between_stalls / (log_flush_us + between_stalls / log_mb_per_s),
        }
    }

    /// What each CPU must have spent on the statements.
    fn least_cpu_s(&self, kinds: &[Responses], workload: &Workload) -> f64 {
        let settings = self.settings;
        // A waived lock stops the clock of its holder.
        let is_timed = |kind: &(&Transaction, _)| {
            kind.0.clients.is_none() && !kind.0.on_standby && settings.waived.is_empty()
        };
        let least_us =
            workload.transactions.iter().zip(kinds).filter(is_timed).map(|(kind, done)| {
                done.count as f64
                    * kind
                        .statements
                        .iter()
                        .map(|it| it.times.floor() * it.execute_us.unwrap_or_default())
                        .sum::<f64>()
            });
        let factor = settings.number(&CPU_FACTOR) * (1.0 - settings.number(&CPU_JITTER))
            / self.machine.costs().core_speed;
        let cpus =
            settings.confine(self.machine).map_or(1, |machine| machine.topology().online_cpus());
        least_us.sum::<f64>() / 1e6 * factor / cpus as f64
    }

    /// With the factor between the clients and those that seem to wait.
    pub fn broken_littles_law(
        &self,
        meter: &Meter,
        run: Totals,
        workload: &Workload,
    ) -> Option<(Law, f64)> {
        let (tps, responses) = (run.tps(), meter.responses().pop()?);
        let thinks = self.settings.on(&THINK_TIME);
        let terminals =
            workload.terminals_at(self.settings.whole(&SCALE)).ok().flatten().filter(|_| thinks);
        let share = tps * responses.mean_ms / 1e3 / terminals.unwrap_or(self.clients.into()) as f64;
        let are_all_waiting = !(thinks && workload.sets_its_own_pace()) && responses.failures == 0;
        let factor = if are_all_waiting { share.max(1.0 / share) } else { share };
        // Under a rate, a backlog of any length waits too.
        (factor > SLACK && !workload.has_rate()).then_some((Law::Little, factor))
    }
}
