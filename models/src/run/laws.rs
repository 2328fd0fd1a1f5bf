//! What every real measurement obeys. A run that does not was too short to show a steady state.

use super::experiment::Experiment;
use super::measuring::Measurement;
use crate::backend::options::{CPU_FACTOR, CPU_JITTER};
use crate::clients::terminals::THINK_TIME;
use crate::wal::FSYNC;
use crate::workload::Workload;
use crate::workload::scale::SCALE;

/// What the transactions that are under way at either end of a run can account for.
const SLACK: f64 = 1.15;

/// A law that a run has broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Law {
    /// Throughput times latency is the number of clients that wait for an answer.
    Little,
    /// The statements take no more CPU time than the CPUs have.
    CpuTime,
    /// No more WAL is made than the log device can write.
    LogBytes,
}

impl std::fmt::Display for Law {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Law::Little => "its throughput times its latency is not its number of clients",
            Law::CpuTime => "its statements need more CPU time than the machine has",
            Law::LogBytes => "it makes more WAL than the log device can write",
        })
    }
}

impl Experiment<'_> {
    /// `workload` is under the settings already, and `log_bytes_per_s` is a further limit on the log.
    pub(super) fn broken_law(
        &self,
        run: &Measurement,
        workload: &Workload,
        log_bytes_per_s: f64,
    ) -> Option<Law> {
        let (costs, settings) = (self.machine.costs(), self.settings);
        let device = if settings.on(&FSYNC) { 1e6 * costs.log_mb_per_s } else { f64::INFINITY };
        let wal_bytes = run
            .counts
            .iter()
            .find(|count| count.0 == "wal_bytes")
            .map_or(0.0, |count| count.1 as f64);
        if wal_bytes / run.seconds > 1.1 * device.min(log_bytes_per_s) {
            return Some(Law::LogBytes);
        }
        let measured = workload
            .transactions
            .iter()
            .zip(&run.transactions)
            .filter(|kind| kind.0.clients.is_none());
        let least_us = measured.map(|(kind, (_, done))| {
            done.count as f64
                * kind.statements.iter().map(|it| it.times.floor() * it.execute_us).sum::<f64>()
        });
        let least_s = least_us.sum::<f64>() / 1e6
            * settings.number(&CPU_FACTOR)
            * (1.0 - settings.number(&CPU_JITTER))
            / costs.core_speed;
        let cpus =
            settings.confine(self.machine).map_or(0, |machine| machine.topology().online_cpus());
        // A waived lock stops the clock of its holder.
        if least_s > SLACK * cpus as f64 * run.seconds && settings.waived.is_empty() {
            return Some(Law::CpuTime);
        }
        // Under a rate, a backlog of any length waits too.
        let pauses = settings.on(&THINK_TIME) && workload.sets_its_own_pace();
        let terminals = workload
            .terminals_at(settings.whole(&SCALE))
            .ok()
            .flatten()
            .filter(|_| settings.on(&THINK_TIME));
        let (clients, waiting) = (
            terminals.unwrap_or(self.clients.into()) as f64,
            run.tps() * run.responses.mean_ms / 1e3,
        );
        let are_all_waiting = !pauses && run.responses.failures == 0;
        let is_kept = workload.has_rate()
            || waiting <= SLACK * clients && (!are_all_waiting || waiting * SLACK >= clients);
        (!is_kept).then_some(Law::Little)
    }
}
