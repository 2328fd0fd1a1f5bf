//! What piles up over minutes, worked out from a few short runs instead of simulated.
//!
//! Each short run gives the rates at which xids are used, rows die and arrivals fall behind. Those
//! carry the state on to the next one.

use super::bench::Bench;
use super::experiment::Experiment;
use super::measuring::RunError;
use super::measuring::window::Totals;
use crate::access::vacuum_options::Autovacuum;
use crate::base::mechanism::Mechanism;
use crate::base::settings::{ELAPSED_S, Settings};
use crate::storage::growth::Changes;
use crate::workload::Workload;
use crate::workload::past::{Backlog, Past, TablePast};

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Run", &[&ELAPSED_S]);

/// Each step after an event ends twice as late as the one before, because throughput changes fastest at
/// first. They do not depend on the moment that is asked for, so all moments share one history.
const FIRST_STEP_S: f64 = 1.0;
/// Runs that find the dead rows of a steady state.
const SETTLING_RUNS: usize = 4;
/// A short run, in transactions and for each client.
const PILOT: u64 = 400;
const PILOT_PER_CLIENT: u64 = 10;
/// Of `steps_max`.
const PILOT_SHARE: f64 = 0.15;

/// Counts a second.
struct Rates {
    xids: f64,
    transactions: f64,
    tables: Vec<TableRates>,
}

/// How the server goes on from some state.
struct Pace {
    /// While work is waiting.
    flat_out: Rates,
    /// Once none is, if it can hold the offered rate.
    caught_up: Option<Rates>,
}

#[derive(Clone, Copy)]
struct TableRates {
    inserts: f64,
    updates: f64,
    deletes: f64,
}

/// One stretch of time in which no setting changes.
struct Era<'a> {
    experiment: Experiment<'a>,
    workload: Workload,
    autovacuum: Option<Autovacuum>,
    is_held: bool,
    /// What each table starts the scenario with.
    rows: Vec<f64>,
}

/// Whether dead rows or a queue can grow, so that a later moment differs from an earlier one.
pub fn piles_up(workload: &Workload, settings: &Settings) -> bool {
    workload.under(settings).is_ok_and(|workload| {
        workload.has_queue() || Past::default().long_transaction(settings, &workload).is_some()
    })
}

impl Experiment<'_> {
    /// What has piled up by the moment that the settings name.
    pub(super) fn past(&self) -> Result<Past, RunError> {
        let mut past = Past::default();
        let elapsed_s = self.settings.elapsed_s();
        if elapsed_s == 0.0 && !self.workload.under(self.settings)?.has_queue() {
            return Ok(past);
        }
        past.tables = vec![TablePast::default(); self.workload.tables.len()];
        self.era(&self.settings.clone().with_events_of(&Settings::default()), &past)?
            .settle(&mut past)?;
        let moments = self.settings.moments().into_iter().filter(|&at| 0.0 < at && at < elapsed_s);
        let bounds: Vec<f64> = [0.0].into_iter().chain(moments).chain([elapsed_s]).collect();
        let mut offered: Vec<(f64, f64)> = Vec::new();
        for span in bounds.windows(2) {
            let (settings, seconds) = (self.settings.at(span[0]), span[1] - span[0]);
            let era = self.era(&settings, &past)?;
            era.cross(&mut past, seconds)?;
            offered.extend(era.workload.rate.map(|rate| (rate, seconds)));
        }
        past.backlog.oldest_s = age_of_oldest(past.backlog.count, &offered);
        self.era(self.settings, &past)?.begin(&mut past);
        Ok(past)
    }

    fn era<'a>(&'a self, settings: &'a Settings, past: &Past) -> Result<Era<'a>, RunError> {
        let workload = self.workload.under(settings)?;
        Ok(Era {
            experiment: Experiment { settings, ..*self },
            autovacuum: Autovacuum::new(settings),
            is_held: past.long_transaction(settings, &workload).is_some(),
            rows: workload.tables.iter().map(|table| table.rows_under(settings) as f64).collect(),
            workload,
        })
    }
}

impl Era<'_> {
    /// Halfway between two rounds of vacuum, which is the mean over time.
    fn usual_dead_rows(&self, table: usize, past: &Past, rates: &Rates) -> f64 {
        let live = self.rows[table] + past.tables[table].growth;
        let between_rounds =
            |it: Autovacuum| (rates.tables[table].deletes * it.naptime_s).max(it.due_above(live));
        self.autovacuum.map_or(f64::INFINITY, between_rounds) / 2.0
    }

    /// The dead rows slow the deletes that make them.
    fn settle(&self, past: &mut Past) -> Result<(), RunError> {
        let settles = self.workload.has_queue()
            && self.autovacuum.is_some()
            && self.workload.long_transaction_xids.is_none();
        for _ in 0..if settles { SETTLING_RUNS } else { 0 } {
            let rates = self.pilot(past, Backlog::default())?;
            for table in (0..past.tables.len()).filter(|&table| rates.tables[table].deletes > 0.0) {
                let (usual, guess) =
                    (self.usual_dead_rows(table, past, &rates), past.tables[table].removable);
                past.tables[table].removable =
                    if guess > 0.0 { (usual * guess).sqrt() } else { usual };
            }
        }
        Ok(())
    }

    /// Without a long transaction, all that it kept is there for vacuum to remove.
    fn begin(&self, past: &mut Past) {
        if self.workload.rate.is_none() {
            past.backlog = Backlog::default();
        }
        if !self.is_held {
            past.held_xids = 0.0;
            for (table, declared) in past.tables.iter_mut().zip(&self.workload.tables) {
                table.removable += std::mem::take(&mut table.held) * f64::from(declared.is_queue);
            }
        }
    }

    /// By the trapezoid rule: each step is made with its first rates, and mended by the next.
    fn cross(&self, past: &mut Past, seconds: f64) -> Result<(), RunError> {
        self.begin(past);
        if seconds == 0.0
            || !(self.is_held || self.workload.has_queue() || self.workload.has_rate())
        {
            return Ok(());
        }
        let (mut done_s, mut last): (f64, Option<(Past, Pace, f64)>) = (0.0, None);
        loop {
            let pace = self.pace(past)?;
            if let Some((start, earlier, step_s)) = last {
                *past = start;
                self.advance(past, &earlier, step_s / 2.0, done_s - step_s / 2.0);
                self.advance(past, &pace, step_s / 2.0, done_s);
            }
            if done_s == seconds {
                return Ok(());
            }
            let end_s = (2.0 * done_s).max(FIRST_STEP_S).min(seconds);
            let start = past.clone();
            self.advance(past, &pace, end_s - done_s, end_s);
            (last, done_s) = (Some((start, pace, end_s - done_s)), end_s);
        }
    }

    fn pace(&self, past: &Past) -> Result<Pace, RunError> {
        let Some(rate) = self.workload.rate else {
            return Ok(Pace { flat_out: self.pilot(past, Backlog::default())?, caught_up: None });
        };
        let count = 2.0 * self.pilot_length() as f64;
        let flat_out = self.pilot(past, Backlog { count, oldest_s: count / rate })?;
        let caught_up = (flat_out.transactions > rate)
            .then(|| self.pilot(past, Backlog::default()))
            .transpose()?;
        Ok(Pace { flat_out, caught_up })
    }

    /// `until_s` counts from the era's start.
    fn advance(&self, past: &mut Past, pace: &Pace, step_s: f64, until_s: f64) {
        let shortfall = self.workload.rate.map_or(0.0, |rate| rate - pace.flat_out.transactions);
        let busy_s =
            if shortfall < 0.0 { step_s.min(past.backlog.count / -shortfall) } else { step_s };
        past.backlog.count = (past.backlog.count + shortfall * step_s).max(0.0);
        self.pile_up(past, &pace.flat_out, busy_s, until_s);
        if let Some(rates) = pace.caught_up.as_ref().filter(|_| busy_s < step_s) {
            self.pile_up(past, rates, step_s - busy_s, until_s);
        }
    }

    fn pile_up(&self, past: &mut Past, rates: &Rates, step_s: f64, until_s: f64) {
        past.held_xids += if self.is_held { rates.xids * step_s } else { 0.0 };
        let has_vacuumed = self.autovacuum.is_some_and(|it| until_s >= it.naptime_s / 2.0);
        for (place, rate) in rates.tables.iter().enumerate() {
            let usual = self.usual_dead_rows(place, past, rates);
            let (table, inserts) = (&mut past.tables[place], rate.inserts * step_s);
            let mut deletes = rate.deletes * step_s;
            if self.workload.tables[place].is_queue {
                deletes = deletes.min(self.rows[place] + table.growth + inserts);
                table.growth += inserts - deletes;
            }
            let most = if self.is_held { 0.0 } else { usual };
            match self.is_held {
                true => table.held += deletes + rate.updates * step_s,
                false => {
                    table.removable = (table.removable + deletes).min(most.max(table.removable))
                }
            }
            if has_vacuumed {
                table.removable = table.removable.min(most);
            }
        }
    }

    fn pilot_length(&self) -> u64 {
        PILOT + PILOT_PER_CLIENT * u64::from(self.experiment.clients)
    }

    fn pilot(&self, past: &Past, backlog: Backlog) -> Result<Rates, RunError> {
        let count = self.pilot_length();
        let mut bench = self.experiment.start(&Past { backlog, ..past.clone() })?;
        let start = Totals::of(&bench);
        bench.meter.set_budget(self.experiment.budget(PILOT_SHARE / 2.0));
        bench.run_transactions(count / 2, 0.5)?;
        bench.warm_up_disks(start)?;
        let (start, xid, changes) = readings(&bench);
        bench.meter.restart(start);
        bench.meter.set_budget(self.experiment.budget(PILOT_SHARE));
        bench.run_transactions(count, 1.0)?;
        let (end, later_xid, later_changes) = readings(&bench);
        let seconds = (end - start).as_seconds().max(f64::MIN_POSITIVE);
        let table = |(before, after): (&Changes, &Changes)| {
            let rate = |count: fn(&Changes) -> u64| (count(after) - count(before)) as f64 / seconds;
            TableRates {
                inserts: rate(|it| it.inserts),
                updates: rate(|it| it.updates),
                deletes: rate(|it| it.deletes),
            }
        };
        Ok(Rates {
            xids: (later_xid - xid) as f64 / seconds,
            transactions: bench.meter.count() as f64 / seconds,
            tables: changes.iter().zip(&later_changes).map(table).collect(),
        })
    }
}

/// Arrivals are served in order. `offered` has each rate with its seconds, from the first on.
fn age_of_oldest(mut late: f64, offered: &[(f64, f64)]) -> f64 {
    let mut age_s = 0.0;
    for &(rate, seconds) in offered.iter().rev() {
        let span_s = seconds.min(late / rate);
        (age_s, late) = (age_s + span_s, (late - rate * span_s).max(0.0));
    }
    age_s
}

fn readings(bench: &Bench) -> (pgcurve_sim::Time, u64, Vec<Changes>) {
    let database = &bench.primary.server.database;
    let next_xid = bench.primary.computer.peek(database.proc_array.next_xid);
    (
        bench.measured().computer.now(),
        next_xid,
        database.growth.iter().map(|it| it.changes()).collect(),
    )
}
