//! The cache lines that moved in a point's runs, for each transaction.

use std::collections::BTreeMap;

use pgcurve_models::Measurement;
use pgcurve_sim::LineTraffic;
use serde::{Deserialize, Serialize};

const LINES_KEPT: usize = 12;

/// All the lines that hold the same kinds of field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HotLine {
    pub fields: Vec<String>,
    /// The most that moved in one run.
    pub lines: u64,
    pub transfers: f64,
    /// Both are shares of the transfers.
    pub across_sockets: f64,
    pub false_sharing: f64,
    /// From request to arrival, added up. A core may do other work meanwhile.
    pub us: f64,
}

impl HotLine {
    pub(super) fn hottest(runs: &[Measurement], transactions: f64) -> Vec<HotLine> {
        let mut kinds: BTreeMap<&[&str], Vec<&LineTraffic>> = BTreeMap::new();
        for line in runs.iter().flat_map(|run| &run.traffic.lines) {
            kinds.entry(&line.fields).or_default().push(line);
        }
        let summed = |(fields, runs): (&[&str], Vec<&LineTraffic>)| {
            let total = |count: fn(&LineTraffic) -> u64| {
                runs.iter().map(|line| count(line)).sum::<u64>() as f64
            };
            let transfers = total(|line| line.transfers);
            HotLine {
                fields: fields.iter().map(|&field| field.to_owned()).collect(),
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

pub(super) fn between(runs: &[Measurement], transactions: f64) -> Vec<Vec<f64>> {
    let groups = 0..runs[0].traffic.between.len();
    let total = |from: usize, to: usize| {
        runs.iter().map(|run| run.traffic.between[from][to]).sum::<u64>() as f64
    };
    groups
        .clone()
        .map(|from| groups.clone().map(|to| total(from, to) / transactions).collect())
        .collect()
}
