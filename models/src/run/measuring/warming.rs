//! The unmeasured start of a run. It lasts until the devices hold the server back as they will for good.

use pgcurve_sim::Time;

use super::RunError;
use super::length::WARM_UP;
use super::window::Totals;
use crate::run::bench::Bench;
use crate::run::experiment::Experiment;
use crate::wal::SYNCHRONOUS_COMMIT;

/// Asynchronous commits that write this share of what the log device can take meet it in long stalls.
/// The warm-up then lasts so many of those, and the run so many, within a limit of transactions.
const LOG_SHARE_STALLING: f64 = 0.7;
const STALLS_IN_WARM_UP: f64 = 2.0;
const STALLS_IN_RUN: f64 = 4.0;
const STALLING_TRANSACTIONS_MAX: f64 = 1e6;

/// Writers that wait for the data disks change fewer pages between two checkpoints, and so a larger
/// share of their changes needs a write. That takes some rounds to balance.
const DISK_ROUND_TRANSACTIONS: u64 = 2000;
const DISK_ROUNDS_MAX: usize = 12;
/// Two rounds agree, and the disks keep up, within this factor.
const DISK_SLACK: f64 = 1.03;

impl Experiment<'_> {
    /// Returns the planned length that the run needs, if that is more than its own.
    pub(super) fn warm_up(&self, bench: &mut Bench) -> Result<Option<u64>, RunError> {
        let start = Totals::of(bench);
        self.run_phase(bench, self.planned(), self.settings.number(&WARM_UP))?;
        let length = self.warm_up_log(bench)?;
        bench.warm_up_disks(start)?;
        Ok(length)
    }

    /// If the log device will stall the run, goes on until it does. Returns the length for such a run.
    fn warm_up_log(&self, bench: &mut Bench) -> Result<Option<u64>, RunError> {
        let Totals { wal_bytes: bytes, seconds, .. } = Totals::of(bench);
        let between_stalls = bench.primary.server.database.wal.bytes_between_stalls() as f64;
        if self.is_length_given()
            || self.settings.on(&SYNCHRONOUS_COMMIT)
            || bytes <= LOG_SHARE_STALLING * self.log_bytes_per_s(between_stalls) * seconds
        {
            return Ok(None);
        }
        let each = between_stalls / bytes * bench.meter.count() as f64;
        let for_stalls = |stalls: f64| (stalls * each).min(STALLING_TRANSACTIONS_MAX) as u64 + 1;
        bench.run_transactions(for_stalls(STALLS_IN_WARM_UP), 0.0)?;
        let needed = self.plan_for(for_stalls(STALLS_IN_RUN) as f64);
        Ok((needed > self.planned()).then_some(needed))
    }
}

impl Bench {
    /// If more pages have been dirtied since `start` than the data disks can write, goes on until the
    /// writers' waits have made up for that.
    pub(in crate::run) fn warm_up_disks(&mut self, start: Totals) -> Result<(), RunError> {
        let computer = self.primary.computer.clone();
        let is_behind = |span: Totals| span.disk_seconds > DISK_SLACK * span.seconds;
        let mut last = Totals::of(self).since(start);
        let are_writers_held = is_behind(last) || computer.write_pause() > Time::ZERO;
        if !(are_writers_held && self.primary.server.database.aging.writes) {
            return Ok(());
        }
        for _ in 0..DISK_ROUNDS_MAX {
            let start = Totals::of(self);
            self.run_transactions(DISK_ROUND_TRANSACTIONS, 0.0)?;
            let round = Totals::of(self).since(start);
            if self.is_cut_short || !is_behind(round) && DISK_SLACK * round.tps() > last.tps() {
                break;
            }
            last = round;
        }
        Ok(())
    }
}
