//! The CSV files. Columns are only ever added, at the end.

use std::io;

use pgcurve_experiment::base::sheets::{as_text, csv_of};
use pgcurve_experiment::results::{LockRates, PointResult, Results, TransactionResult};

pub fn results_csv(results: &Results) -> io::Result<Vec<u8>> {
    let header = "variant,clients,idle_clients,tps,tps_low,tps_high,\
                  latency_mean_ms,latency_p50_ms,latency_p90_ms,latency_p99_ms,notpm,\
                  measured_tps,role,cpus_busy,data_disks_busy,log_device_busy,\
                  range_low,range_high,swept_setting,swept_value,precision_percent,settled";
    let row = |point: &PointResult| {
        let (latency, measured) = (&point.latency, point.measured.as_ref());
        let mut row = key(&point.variant, point.clients, point.idle_clients);
        row.extend([point.tps, point.tps_low, point.tps_high].map(rate));
        row.extend(
            [latency.mean_ms, latency.p50_ms, latency.p90_ms, latency.p99_ms]
                .map(|ms| format!("{ms:.4}")),
        );
        row.push(point.notpm.map(|notpm| format!("{notpm:.2}")).unwrap_or_default());
        row.push(measured.map(|m| m.tps.to_string()).unwrap_or_default());
        row.push(measured.map(|m| m.role.to_string()).unwrap_or_default());
        row.extend(
            ["cpus", "data_disks", "log_device"]
                .map(|resource| format!("{:.4}", point.utilisation[resource])),
        );
        row.extend(point.range.map_or_else(Default::default, |(low, high)| [low, high].map(rate)));
        row.push(results.scenario.sweep.clone().unwrap_or_default());
        row.push(point.swept.as_ref().map(|swept| as_text(&swept.value)).unwrap_or_default());
        row.push(percent(point.precision, 2));
        row.push(if point.settled { "yes" } else { "no" }.to_owned());
        row
    };
    csv_of(header, results.points.iter().map(row))
}

/// A table with some rows for each point, which all begin with its variant and its load.
pub(super) fn by_point<'a, Rows: Iterator<Item = Vec<String>>>(
    results: &'a Results,
    header: &str,
    rows_of: impl Fn(&'a PointResult) -> Rows,
) -> io::Result<Vec<u8>> {
    let rows = results.points.iter().flat_map(|point| {
        rows_of(point)
            .map(|row| [key(&point.variant, point.clients, point.idle_clients), row].concat())
    });
    csv_of(&format!("variant,clients,idle_clients,{header}"), rows)
}

pub fn locks_csv(results: &Results) -> io::Result<Vec<u8>> {
    let row = |(name, rates): (&String, &LockRates)| {
        let LockRates { shacq, exacq, blk, spindelay, dequeue_self, conditional } = *rates;
        let rates = [shacq, exacq, blk, spindelay, dequeue_self, conditional];
        [&[as_text(name)][..], &rates.map(|rate| format!("{rate:.6}"))].concat()
    };
    let header = "lock,shacq,exacq,blk,spindelay,dequeue_self,conditional";
    by_point(results, header, |point| point.locks.iter().map(row))
}

pub fn transactions_csv(results: &Results) -> io::Result<Vec<u8>> {
    let row = |kind: &TransactionResult| {
        let mut row = vec![as_text(&kind.name), percent(kind.share, 2)];
        row.extend(
            [kind.latency.mean_ms, kind.latency.p90_ms].map(|ms| format!("{:.6}", ms / 1e3)),
        );
        row.extend([kind.rollback_share, kind.failure_share].map(|share| percent(share, 2)));
        row
    };
    let header =
        "transaction,percent,response_mean_s,response_p90_s,rollback_percent,failure_percent";
    by_point(results, header, |point| point.transactions.iter().map(row))
}

pub fn time_csv(results: &Results) -> io::Result<Vec<u8>> {
    by_point(results, "activity,us,percent", |point| {
        let shares = point.time_shares();
        shares.map(|(name, us, share)| vec![as_text(name), format!("{us:.4}"), percent(share, 3)])
    })
}

pub fn waits_csv(results: &Results) -> io::Result<Vec<u8>> {
    let row = |(state, sessions): (&String, &f64)| {
        let (kind, event) = state.split_once(':').unwrap_or_default();
        vec![as_text(kind), as_text(event), format!("{sessions:.4}")]
    };
    by_point(results, "wait_event_type,wait_event,sessions", |point| point.sessions.iter().map(row))
}

pub fn counts_csv(results: &Results) -> io::Result<Vec<u8>> {
    by_point(results, "counter,per_transaction", |point| {
        point.counts.iter().map(|(name, count)| vec![as_text(name), format!("{count:.6}")])
    })
}

pub fn lines_csv(results: &Results) -> io::Result<Vec<u8>> {
    let header = "fields,lines,transfers,across_sockets_percent,false_sharing_percent,us,functions";
    by_point(results, header, |point| {
        point.hot_lines.iter().map(|line| {
            vec![
                as_text(&line.fields.join(" + ")),
                line.lines.to_string(),
                format!("{:.4}", line.transfers),
                percent(line.across_sockets, 1),
                percent(line.false_sharing, 1),
                format!("{:.4}", line.us),
                as_text(&line.functions.join(" + ")),
            ]
        })
    })
}

pub fn comparison_csv(results: &Results) -> io::Result<Vec<u8>> {
    let mut rows = Vec::new();
    for comparison in &results.comparisons {
        for gain in &comparison.gains {
            let mut row = key(&comparison.variant, gain.clients, gain.idle_clients);
            row.push(as_text(&comparison.base));
            let shares = [Some(gain.gain), gain.interval.map(|i| i.0), gain.interval.map(|i| i.1)];
            row.extend(shares.map(|share| share.map(|s| percent(s, 3)).unwrap_or_default()));
            row.push(gain.verdict.to_string());
            row.extend(gain.range.map_or_else(Default::default, |(low, high)| {
                [low, high].map(|end| percent(end, 3))
            }));
            rows.push(row);
        }
    }
    csv_of(
        "variant,clients,idle_clients,base,gain_percent,gain_low_percent,gain_high_percent,verdict,\
         range_low_percent,range_high_percent",
        rows,
    )
}

fn rate(tps: f64) -> String {
    format!("{tps:.*}", if tps < 10.0 { 6 } else { 2 })
}

fn percent(share: f64, decimals: usize) -> String {
    format!("{:.decimals$}", share * 100.0)
}

fn key(variant: &str, clients: u32, idle_clients: u32) -> Vec<String> {
    vec![as_text(variant), clients.to_string(), idle_clients.to_string()]
}
