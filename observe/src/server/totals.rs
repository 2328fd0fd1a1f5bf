//! What the server has reported for each transaction, beside what the workload does.

use super::catalogue::Catalogue;
use super::counters::Period;
use super::hidden;
use super::mix::Transaction;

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
}

impl Total {
    pub fn disagrees(&self) -> bool {
        (self.modelled - self.reported).abs() > (TOLERANCE * self.reported).max(self.slack)
    }
}

/// Those that the statistics give, and that need no run to find.
pub(super) fn of(period: &Period, catalogue: &Catalogue, mix: &[Transaction]) -> Vec<Total> {
    let sent = || {
        mix.iter()
            .flat_map(|it| it.statements.iter().map(|sent| (&sent.job, it.count * sent.times)))
    };
    let entries = || period.top_level().chain(&period.elsewhere).filter(|it| it.is_sent());
    let executing_ms =
        sent().map(|(job, calls)| calls * job.per_call(|it| Some(it.exec_ms)).unwrap_or(0.0));
    let mut totals = vec![
        (
            "statements",
            Some(entries().map(|it| it.counts.calls).sum()),
            sent().map(|it| it.1).sum(),
        ),
        ("ms of execution", Some(entries().map(|it| it.counts.exec_ms).sum()), executing_ms.sum()),
    ];
    if period.elsewhere.is_empty() {
        totals.push((
            "transactions",
            period.commits,
            mix.iter().map(|it| it.count * it.commits()).sum(),
        ));
        let (counted, written) =
            (catalogue.rows_written(), hidden::rows_written(sent(), catalogue));
        for (place, what) in
            ["rows inserted", "rows updated", "rows deleted"].into_iter().enumerate()
        {
            let reported =
                (!counted.is_empty()).then(|| counted.values().map(|it| it[place]).sum());
            totals.push((what, reported, written.values().map(|it| it[place]).sum()));
        }
    }
    let statements: f64 = sent().map(|it| it.1).sum();
    let lagging = period.seconds.map_or(0.0, |seconds| LAG_S / seconds);
    let total = |(what, reported, modelled): (&'static str, Option<f64>, f64)| {
        let slack = match what {
            "statements" | "ms of execution" => 0.0,
            _ => (SLACK * statements).max(lagging * modelled),
        };
        Some(Total { what, reported: reported.filter(|&it| it > 0.0)?, modelled, slack })
    };
    totals.into_iter().filter_map(total).collect()
}
