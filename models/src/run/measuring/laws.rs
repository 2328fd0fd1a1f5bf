//! What every real measurement obeys. A run that does not shows no steady state.

use super::window::Totals;
use crate::backend::options::{CPU_FACTOR, CPU_JITTER};
use crate::clients::meter::{Meter, Responses};
use crate::clients::terminals::THINK_TIME;
use crate::run::bench::Bench;
use crate::run::experiment::Experiment;
use crate::wal::FSYNC;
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
        let (costs, workload) = (self.machine.costs(), &bench.measured().server.database.workload);
        let mut kinds = bench.meter.responses();
        let all = kinds.pop().expect("the last is for all");
        let device =
            if self.settings.on(&FSYNC) { 1e6 * costs.log_mb_per_s } else { f64::INFINITY };
        let of_log = run.wal_bytes / run.seconds / device.min(self.log_bytes_per_s(bench));
        let of_cpus = self.least_cpu_s(&kinds, workload) / run.seconds;
        let of_disks = run.disk_seconds / run.seconds;
        let of_clients = self.breach_of_littles_law(run.tps(), &all, workload);
        let mut broken = [
            (Law::LogBytes, of_log, LOG_SLACK),
            (Law::CpuTime, of_cpus, SLACK),
            (Law::DiskWrites, of_disks, SLACK),
        ]
        .into_iter()
        .filter(|law| law.1 > law.2);
        broken.next().map(|law| (law.0, law.1)).or(of_clients.map(|factor| (Law::Little, factor)))
    }

    /// The one law that needs only the meter, for clients that each wait for an answer all the time.
    pub fn broken_littles_law(&self, meter: &Meter, seconds: f64) -> Option<(Law, f64)> {
        let (tps, all) = (meter.count() as f64 / seconds, meter.responses().pop()?);
        Some((Law::Little, self.breach_of_littles_law(tps, &all, self.workload)?))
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
                    * kind.statements.iter().map(|it| it.times.floor() * it.execute_us).sum::<f64>()
            });
        let factor = settings.number(&CPU_FACTOR) * (1.0 - settings.number(&CPU_JITTER))
            / self.machine.costs().core_speed;
        let cpus =
            settings.confine(self.machine).map_or(1, |machine| machine.topology().online_cpus());
        least_us.sum::<f64>() / 1e6 * factor / cpus as f64
    }

    /// The factor between the clients and those that seem to wait, if it is too large.
    fn breach_of_littles_law(
        &self,
        tps: f64,
        responses: &Responses,
        workload: &Workload,
    ) -> Option<f64> {
        let thinks = self.settings.on(&THINK_TIME);
        let terminals =
            workload.terminals_at(self.settings.whole(&SCALE)).ok().flatten().filter(|_| thinks);
        let share = tps * responses.mean_ms / 1e3 / terminals.unwrap_or(self.clients.into()) as f64;
        let are_all_waiting = !(thinks && workload.sets_its_own_pace()) && responses.failures == 0;
        let factor = if are_all_waiting { share.max(1.0 / share) } else { share };
        // Under a rate, a backlog of any length waits too.
        (factor > SLACK && !workload.has_rate()).then_some(factor)
    }
}
