//! What piles up over minutes, worked out from a few short runs instead of simulated.
//!
//! Each short run gives the rates at which xids are used, rows die and arrivals fall behind. Those
//! carry the state on to the next one.

use super::bench::Bench;
use super::experiment::Experiment;
use super::measuring::RunError;
use crate::access::vacuum_options::Autovacuum;
use crate::base::mechanism::Mechanism;
use crate::base::settings::{ELAPSED_S, Settings};
use crate::storage::growth::Changes;
use crate::workload::Workload;
use crate::workload::past::{Past, TablePast};

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Run", &[&ELAPSED_S]);

/// The time between two events is crossed in so many steps, each twice as long as the one before,
/// because throughput changes fastest at first.
const STEPS: u32 = 8;
/// Runs that find the dead rows of a steady state.
const SETTLING_RUNS: usize = 4;
/// A short run, in transactions and for each client.
const PILOT: u64 = 400;
const PILOT_PER_CLIENT: u64 = 10;
/// A short run that falls no further short of the offered rate than this holds it.
const DEVIATIONS: f64 = 3.0;

/// Counts a second.
#[derive(Clone)]
struct Rates {
    xids: f64,
    /// Arrivals beyond what the server does.
    shortfall: f64,
    tables: Vec<TableRates>,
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

impl Experiment<'_> {
    /// What has piled up by the moment that the settings name.
    pub(super) fn past(&self) -> Result<Past, RunError> {
        let mut past = Past::default();
        let elapsed_s = self.settings.elapsed_s();
        if elapsed_s == 0.0
            && !self.workload.under(self.settings)?.tables.iter().any(|table| table.is_queue)
        {
            return Ok(past);
        }
        past.tables = vec![TablePast::default(); self.workload.tables.len()];
        self.era(&self.settings.clone().with_events_of(&Settings::default()), &past)?
            .settle(&mut past)?;
        let moments = self.settings.moments().into_iter().filter(|&at| 0.0 < at && at < elapsed_s);
        let bounds: Vec<f64> = [0.0].into_iter().chain(moments).chain([elapsed_s]).collect();
        for span in bounds.windows(2) {
            self.era(&self.settings.at(span[0]), &past)?.cross(&mut past, span[1] - span[0])?;
        }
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
    fn has_queue(&self) -> bool {
        self.workload.tables.iter().any(|table| table.is_queue)
    }

    /// Halfway between two rounds of vacuum, which is the mean over time.
    fn usual_dead_rows(&self, table: usize, past: &Past, rates: &Rates) -> f64 {
        let live = self.rows[table] + past.tables[table].growth;
        let between_rounds =
            |it: Autovacuum| (rates.tables[table].deletes * it.naptime_s).max(it.due_above(live));
        self.autovacuum.map_or(f64::INFINITY, between_rounds) / 2.0
    }

    /// The dead rows slow the deletes that make them.
    fn settle(&self, past: &mut Past) -> Result<(), RunError> {
        let settles = self.has_queue()
            && self.autovacuum.is_some()
            && self.workload.long_transaction_xids.is_none();
        for _ in 0..if settles { SETTLING_RUNS } else { 0 } {
            let rates = self.pilot(past)?;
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
        if seconds == 0.0 || !(self.is_held || self.has_queue() || self.workload.has_rate()) {
            return Ok(());
        }
        let (mut done_s, mut last): (f64, Option<(Past, Rates, f64)>) = (0.0, None);
        for halvings in (0..STEPS).rev() {
            let rates = self.pilot(past)?;
            if let Some((start, earlier, step_s)) = last {
                *past = start;
                self.advance(past, &earlier, step_s / 2.0, done_s - step_s / 2.0);
                self.advance(past, &rates, step_s / 2.0, done_s);
            }
            let step_s = seconds / f64::from(1 << halvings) - done_s;
            done_s += step_s;
            last = Some((past.clone(), rates.clone(), step_s));
            self.advance(past, &rates, step_s, done_s);
        }
        Ok(())
    }

    /// `until_s` counts from the era's start.
    fn advance(&self, past: &mut Past, rates: &Rates, step_s: f64, until_s: f64) {
        past.late_arrivals = (past.late_arrivals + rates.shortfall * step_s).max(0.0);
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

    fn pilot(&self, past: &Past) -> Result<Rates, RunError> {
        let count = PILOT + PILOT_PER_CLIENT * u64::from(self.experiment.clients);
        let mut bench = self.experiment.start(past)?;
        bench.run_transactions(count / 2, 0.5)?;
        let (start, xid, changes) = readings(&bench);
        bench.meter.restart(start);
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
        let done = bench.meter.count() as f64;
        let shortfall = self.workload.rate.map_or(0.0, |rate| rate - done / seconds);
        let is_noise = past.late_arrivals == 0.0 && shortfall * seconds < DEVIATIONS * done.sqrt();
        Ok(Rates {
            xids: (later_xid - xid) as f64 / seconds,
            shortfall: if is_noise { 0.0 } else { shortfall },
            tables: changes.iter().zip(&later_changes).map(table).collect(),
        })
    }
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
