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
        row.push(format!("{:.2}", point.precision * 100.0));
        row.push(if point.settled { "yes" } else { "no" }.to_owned());
        row
    };
    csv_of(header, results.points.iter().map(row))
}

pub fn locks_csv(results: &Results) -> io::Result<Vec<u8>> {
    let header =
        "variant,clients,idle_clients,lock,shacq,exacq,blk,spindelay,dequeue_self,conditional";
    let row = |point: &PointResult, name: &str, rates: &LockRates| {
        let LockRates { shacq, exacq, blk, spindelay, dequeue_self, conditional } = *rates;
        let mut row = key(&point.variant, point.clients, point.idle_clients);
        row.push(as_text(name));
        row.extend(
            [shacq, exacq, blk, spindelay, dequeue_self, conditional]
                .map(|rate| format!("{rate:.6}")),
        );
        row
    };
    let rows = results
        .points
        .iter()
        .flat_map(|p| p.locks.iter().map(move |(name, rates)| row(p, name, rates)));
    csv_of(header, rows)
}

pub fn transactions_csv(results: &Results) -> io::Result<Vec<u8>> {
    let header = "variant,clients,idle_clients,transaction,percent,response_mean_s,response_p90_s,\
                  rollback_percent,failure_percent";
    let row = |point: &PointResult, kind: &TransactionResult| {
        let mut row = key(&point.variant, point.clients, point.idle_clients);
        row.extend([as_text(&kind.name), format!("{:.2}", kind.share * 100.0)]);
        row.extend(
            [kind.latency.mean_ms, kind.latency.p90_ms].map(|ms| format!("{:.6}", ms / 1e3)),
        );
        row.extend(
            [kind.rollback_share, kind.failure_share].map(|share| format!("{:.2}", share * 100.0)),
        );
        row
    };
    csv_of(
        header,
        results
            .points
            .iter()
            .flat_map(|point| point.transactions.iter().map(move |kind| row(point, kind))),
    )
}

pub fn time_csv(results: &Results) -> io::Result<Vec<u8>> {
    let mut rows = Vec::new();
    for point in &results.points {
        rows.extend(point.time_shares().map(|(activity, us, share)| {
            let own = vec![as_text(activity), format!("{us:.4}"), format!("{:.3}", share * 100.0)];
            [key(&point.variant, point.clients, point.idle_clients), own].concat()
        }));
    }
    csv_of("variant,clients,idle_clients,activity,us,percent", rows)
}

pub fn waits_csv(results: &Results) -> io::Result<Vec<u8>> {
    let mut rows = Vec::new();
    for point in &results.points {
        rows.extend(point.sessions.iter().map(|(state, sessions)| {
            let (kind, event) = state.split_once(':').unwrap_or_default();
            let own = vec![as_text(kind), as_text(event), format!("{sessions:.4}")];
            [key(&point.variant, point.clients, point.idle_clients), own].concat()
        }));
    }
    csv_of("variant,clients,idle_clients,wait_event_type,wait_event,sessions", rows)
}

pub fn counts_csv(results: &Results) -> io::Result<Vec<u8>> {
    let mut rows = Vec::new();
    for point in &results.points {
        rows.extend(point.counts.iter().map(|(name, count)| {
            [
                key(&point.variant, point.clients, point.idle_clients),
                vec![as_text(name), format!("{count:.6}")],
            ]
            .concat()
        }));
    }
    csv_of("variant,clients,idle_clients,counter,per_transaction", rows)
}

pub fn lines_csv(results: &Results) -> io::Result<Vec<u8>> {
    let mut rows = Vec::new();
    for point in &results.points {
        rows.extend(point.hot_lines.iter().map(|line| {
            let mut row = key(&point.variant, point.clients, point.idle_clients);
            row.extend([
                as_text(&line.fields.join(" + ")),
                line.lines.to_string(),
                format!("{:.4}", line.transfers),
            ]);
            row.extend(
                [line.across_sockets, line.false_sharing]
                    .map(|share| format!("{:.1}", share * 100.0)),
            );
            row.extend([format!("{:.4}", line.us), as_text(&line.functions.join(" + "))]);
            row
        }));
    }
    csv_of(
        "variant,clients,idle_clients,fields,lines,transfers,across_sockets_percent,false_sharing_percent,us,functions",
        rows,
    )
}

pub fn comparison_csv(results: &Results) -> io::Result<Vec<u8>> {
    let mut rows = Vec::new();
    for comparison in &results.comparisons {
        for gain in &comparison.gains {
            let mut row = key(&comparison.variant, gain.clients, gain.idle_clients);
            row.push(as_text(&comparison.base));
            let shares = [Some(gain.gain), gain.interval.map(|i| i.0), gain.interval.map(|i| i.1)];
            row.extend(
                shares.map(|share| share.map(|s| format!("{:.3}", s * 100.0)).unwrap_or_default()),
            );
            row.push(gain.verdict.to_string());
            row.extend(gain.range.map_or_else(Default::default, |(low, high)| {
                [low, high].map(|end| format!("{:.3}", end * 100.0))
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

pub(super) fn key(variant: &str, clients: u32, idle_clients: u32) -> Vec<String> {
    vec![as_text(variant), clients.to_string(), idle_clients.to_string()]
}
