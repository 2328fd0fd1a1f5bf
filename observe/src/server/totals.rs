//! What the server has reported, beside what the workload does.

use super::catalogue::Catalogue;
use super::counters::Period;
use super::draft::{Draft, DraftStatement};
use super::hidden;
use super::mix::Transaction;
use super::statements::{Counts, Entry};

const TOLERANCE: f64 = 0.15;
/// For each statement.
const SLACK: f64 = 0.01;
/// A backend reports its commits and rows after the first transaction that ends a second later.
const LAG_S: f64 = 1.5;

/// Each figure is for the whole time that the statistics cover.
pub struct Total {
    pub what: &'static str,
    pub reported: f64,
    pub modelled: f64,
    /// A difference below this changes no capacity, or is only the lag of the counters.
    slack: f64,
    /// Why the workload may have less of it.
    excuse: Option<&'static str>,
}

impl Total {
    fn new(what: &'static str, reported: f64, modelled: f64) -> Total {
        Total { what, reported, modelled, slack: 0.0, excuse: None }
    }

    /// Only a run can tell how many the workload visits.
    pub fn of_buffers(reported: f64, simulated: f64) -> Total {
        let excuse = Some("the rest take their time, but no locks");
        Total { excuse, ..Total::new("buffers", reported, simulated) }
    }

    fn is_off(&self) -> bool {
        (self.modelled - self.reported).abs() > (TOLERANCE * self.reported).max(self.slack)
    }

    pub fn disagrees(&self) -> bool {
        self.is_off() && self.excuse.is_none()
    }

    pub fn excuse(&self) -> &'static str {
        self.excuse.filter(|_| self.is_off() && self.modelled < self.reported).unwrap_or("")
    }
}

fn entries(period: &Period) -> impl Iterator<Item = &Entry> {
    period.top_level().chain(&period.elsewhere).filter(|it| it.is_sent())
}

pub(super) fn reported(period: &Period, count: impl Fn(&Counts) -> Option<f64>) -> f64 {
    entries(period).filter_map(|it| count(&it.counts)).sum()
}

/// Those that the statistics give of statements, transactions and rows.
pub(super) fn of(period: &Period, catalogue: &Catalogue, mix: &[Transaction]) -> Vec<Total> {
    let sent = || {
        mix.iter()
            .flat_map(|it| it.statements.iter().map(|sent| (&sent.job, it.count * sent.times)))
    };
    let statements: f64 = sent().map(|it| it.1).sum();
    let executing_ms =
        sent().map(|(job, calls)| calls * job.per_call(|it| Some(it.exec_ms)).unwrap_or(0.0));
    let mut totals = vec![
        Total::new("statements", reported(period, |it| Some(it.calls)), statements),
        Total::new("ms of execution", reported(period, |it| Some(it.exec_ms)), executing_ms.sum()),
    ];
    let lagging = period.seconds.map_or(0.0, |seconds| LAG_S / seconds);
    let of_backends = |what: &'static str, reported: f64, modelled: f64| Total {
        slack: (SLACK * statements).max(lagging * modelled),
        ..Total::new(what, reported, modelled)
    };
    if period.elsewhere.is_empty() {
        let commits = mix.iter().map(|it| it.count * it.commits()).sum();
        totals.push(of_backends("transactions", period.commits.unwrap_or(0.0), commits));
        let by_table = [catalogue.rows_written(), hidden::rows_written(sent(), catalogue)];
        for (place, what) in
            ["rows inserted", "rows updated", "rows deleted"].into_iter().enumerate()
        {
            let [counted, written] =
                by_table.each_ref().map(|rows| rows.values().map(|it| it[place]).sum());
            totals.push(of_backends(what, counted, written));
        }
    }
    totals.retain(|it| it.reported > 0.0);
    totals
}

/// These are of the finished draft, in which the long tail has been merged.
pub(super) fn of_wal(period: &Period, draft: &Draft) -> Vec<Total> {
    let in_all = |count: fn(&DraftStatement) -> Option<f64>| {
        draft.count() * draft.mean(|it| count(it).unwrap_or(0.0))
    };
    let total = |what: &'static str, reported: f64, modelled: f64, each: f64| Total {
        slack: each * SLACK * in_all(|_| Some(1.0)),
        // The evicted statements are in the workload, and in no entry.
        excuse: period.evictions.map(|_| ""),
        ..Total::new(what, reported, modelled)
    };
    let records = reported(period, |it| it.wal_records);
    let bytes = reported(period, Counts::record_bytes);
    let is_all_known =
        reported(period, |it| it.wal_records.filter(|_| it.record_bytes().is_none()))
            <= SLACK * records;
    let of_bytes = match is_all_known {
        true => "WAL bytes, without images",
        false => "WAL bytes, where images are rare",
    };
    let mut totals = vec![
        total("WAL records", records, in_all(|it| Some(it.wal?.records)), 1.0),
        total(of_bytes, bytes, in_all(|it| it.wal?.bytes), bytes / records),
    ];
    totals.retain(|it| it.reported > 0.0);
    totals
}
