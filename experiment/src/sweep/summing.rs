//! A point's result, from the measurements of its runs.

use std::collections::BTreeMap;

use pgcurve_models::{LockCounts, Measurement, Responses};
use pgcurve_sim::LineTraffic;

use super::Point;
use crate::base::statistics::median;
use crate::results::{HotLine, Latency, LockRates, PointResult, RunRecord, TransactionResult};
use crate::scenario::{Calibration, Measured, Scenario};

const LINES_KEPT: usize = 12;
const USERS_KEPT: usize = 3;

impl PointResult {
    pub fn new(scenario: &Scenario, point: Point, runs: &[Measurement]) -> PointResult {
        let Point { variant, clients, idle_clients } = point;
        let (runs, draws) =
            runs.split_at(runs.len().min(scenario.simulations_of_a_point() as usize));
        let (runs, alternatives) = runs.split_at(scenario.runs as usize);
        let transactions = runs.iter().map(|run| run.responses.count).sum::<u64>() as f64;
        let mut locks: BTreeMap<String, LockRates> = BTreeMap::new();
        for (name, counts) in runs.iter().flat_map(|run| &run.locks) {
            locks.entry(name.clone()).or_default().add(counts, transactions);
        }
        let us_each = |part: fn(&Measurement) -> &Vec<(String, f64)>| {
            summed(runs.iter().flat_map(part).map(|it| (&it.0, it.1 * 1e6 / transactions)))
        };
        let sessions =
            runs.iter().flat_map(|run| &run.sessions).map(|it| (&it.0, it.1 / runs.len() as f64));
        let counts =
            runs.iter().flat_map(|run| &run.counts).map(|it| (&it.0, it.1 as f64 / transactions));
        let record = |(run, measurement): (u32, &Measurement)| RunRecord {
            seed: scenario.seed_of_run(run).to_string(),
            fingerprint: format!("{:016x}", measurement.fingerprint),
            seconds: measurement.seconds,
            transactions: measurement.responses.count,
            tps: measurement.tps(),
            precision: measurement.precision,
            stages: measurement.stages.clone(),
        };
        let typical_use = |(index, (resource, _)): (usize, &(String, f64))| {
            (resource.clone(), median(runs.iter().map(|run| run.utilisation[index].1)))
        };
        let broken_law = runs.iter().find_map(|run| run.broken_law);
        let rates = || runs.iter().map(Measurement::tps);
        let is_here = |m: &&Measured| (m.clients, m.idle_clients) == (clients, idle_clients);
        let measured = variant.measured.iter().find(is_here).cloned();
        let range = |calibration: &Calibration| {
            let shifts = alternatives.iter().map(|other| other.tps() / runs[0].tps());
            calibration.range(median(rates()), shifts)
        };
        PointResult {
            range: scenario.calibration.as_ref().map(range),
            drawn_tps: draws.iter().map(Measurement::tps).collect(),
            swept: variant.swept.clone(),
            variant: variant.name.clone(),
            clients,
            idle_clients,
            tps: median(rates()),
            tps_low: rates().fold(f64::INFINITY, f64::min),
            tps_high: rates().fold(0.0, f64::max),
            precision: runs.iter().map(|run| run.precision).fold(0.0, f64::max),
            settled: runs.iter().all(Measurement::is_steady),
            broken_law: broken_law.map(|law| law.to_string()),
            other_length: runs.iter().find_map(|run| run.other_length).map(|why| why.to_string()),
            latency: Latency::of(runs.iter().map(|run| &run.responses)),
            notpm: variant.workload.notpm_of.as_ref().map(|name| {
                let per_minute = |run: &Measurement| {
                    let counts = run
                        .transactions
                        .iter()
                        .filter(|kind| &kind.0 == name)
                        .map(|(_, kind)| kind.count - kind.rollbacks);
                    counts.sum::<u64>() as f64 / run.seconds * 60.0
                };
                median(runs.iter().map(per_minute))
            }),
            utilisation: runs[0].utilisation.iter().enumerate().map(typical_use).collect(),
            transactions: (0..runs[0].transactions.len())
                .map(|kind| TransactionResult::new(runs, kind))
                .collect(),
            measured,
            locks,
            backend_us: us_each(|run| &run.backend_seconds),
            sessions: summed(sessions),
            counts: summed(counts),
            functions_us: us_each(|run| &run.functions),
            hot_lines: HotLine::hottest(runs, transactions),
            traffic: traffic_between(runs, transactions),
            runs: (0..).zip(runs).map(record).collect(),
        }
    }
}

fn summed<'a>(parts: impl Iterator<Item = (&'a String, f64)>) -> BTreeMap<String, f64> {
    let mut sums: BTreeMap<String, f64> = BTreeMap::new();
    parts.for_each(|(name, part)| *sums.entry(name.clone()).or_default() += part);
    sums
}

impl TransactionResult {
    fn new(runs: &[Measurement], kind: usize) -> TransactionResult {
        let own = || runs.iter().map(|run| &run.transactions[kind].1);
        let total = |count: fn(&Responses) -> u64| own().map(count).sum::<u64>() as f64;
        let begun = total(|kind| kind.count + kind.failures);
        let all_begun: u64 =
            runs.iter().map(|run| run.responses.count + run.responses.failures).sum();
        TransactionResult {
            name: runs[0].transactions[kind].0.clone(),
            share: begun / all_begun as f64,
            rollback_share: total(|kind| kind.rollbacks) / begun.max(1.0),
            failure_share: total(|kind| kind.failures) / begun.max(1.0),
            latency: Latency::of(own()),
        }
    }
}

impl Latency {
    fn of<'a>(runs: impl Iterator<Item = &'a Responses> + Clone) -> Latency {
        let typical = |figure: fn(&Responses) -> f64| median(runs.clone().map(figure));
        Latency {
            mean_ms: typical(|run| run.mean_ms),
            p50_ms: typical(|run| run.p50_ms),
            p90_ms: typical(|run| run.p90_ms),
            p99_ms: typical(|run| run.p99_ms),
        }
    }
}

impl LockRates {
    fn add(&mut self, counts: &LockCounts, transactions: f64) {
        self.shacq += counts.shacq as f64 / transactions;
        self.exacq += counts.exacq as f64 / transactions;
        self.blk += counts.blk as f64 / transactions;
        self.spindelay += counts.spindelay as f64 / transactions;
        self.dequeue_self += counts.dequeue_self as f64 / transactions;
        self.conditional += counts.conditional as f64 / transactions;
    }
}

impl HotLine {
    fn hottest(runs: &[Measurement], transactions: f64) -> Vec<HotLine> {
        let mut kinds: BTreeMap<&[String], Vec<&LineTraffic>> = BTreeMap::new();
        for line in runs.iter().flat_map(|run| &run.traffic.lines) {
            kinds.entry(&line.fields).or_default().push(line);
        }
        let users = |fields: &[String]| {
            let all =
                runs.iter().flat_map(|run| &run.line_users).filter(|it| fields.contains(&it.0));
            let mut users = Vec::from_iter(summed(all.map(|it| (&it.1, it.2))));
            users.sort_by(|a, b| b.1.total_cmp(&a.1));
            users.into_iter().take(USERS_KEPT).map(|it| it.0).collect()
        };
        let summed = |(fields, runs): (&[String], Vec<&LineTraffic>)| {
            let total = |count: fn(&LineTraffic) -> u64| {
                runs.iter().map(|line| count(line)).sum::<u64>() as f64
            };
            let transfers = total(|line| line.transfers);
            HotLine {
                fields: fields.to_vec(),
                functions: users(fields),
                lines: runs.iter().map(|line| line.lines).max().unwrap_or_default(),
                transfers: transfers / transactions,
                across_sockets: total(|line| line.across_sockets) / transfers,
                false_sharing: total(|line| line.false_sharing) / transfers,
                us: runs.iter().map(|line| line.seconds).sum::<f64>() * 1e6 / transactions,
            }
        };
        let mut lines: Vec<HotLine> = kinds.into_iter().map(summed).collect();
        lines.sort_by(|a, b| b.us.total_cmp(&a.us));
        lines.truncate(LINES_KEPT);
        lines
    }
}

fn traffic_between(runs: &[Measurement], transactions: f64) -> Vec<Vec<f64>> {
    let groups = 0..runs[0].traffic.between.len();
    let total = |from: usize, to: usize| {
        runs.iter().map(|run| run.traffic.between[from][to]).sum::<u64>() as f64
    };
    groups
        .clone()
        .map(|from| groups.clone().map(|to| total(from, to) / transactions).collect())
        .collect()
}
