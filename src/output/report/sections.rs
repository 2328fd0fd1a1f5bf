//! The report's tables of locks, cache lines, traffic and assumptions.

use pgcurve_experiment::base::numbers::significant;
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::results::{HotLine, LockRates, PointResult, Results};
use pgcurve_models::{Settings, all_settings};

/// Beyond this the map would be too large to read.
const MAP_SIDE_MAX: usize = 32;

/// One variant at its highest load.
pub struct Detail {
    pub heading: String,
    pub locks: TextTable,
    pub lines: TextTable,
    /// What the map's rows and columns are.
    pub unit: &'static str,
    pub map: Vec<Vec<Cell>>,
}

pub struct Cell {
    pub text: String,
    /// From 0 to 1.
    pub strength: f64,
}

impl Detail {
    pub fn of(point: &PointResult, results: &Results) -> Detail {
        let mut locks: Vec<(&String, &LockRates)> = point.locks.iter().collect();
        locks.sort_by(|a, b| b.1.blk.total_cmp(&a.1.blk));
        let lock_row = |(name, rates): (&String, &LockRates)| {
            let counts = [rates.shacq, rates.exacq, rates.blk, rates.spindelay, rates.dequeue_self]
                .map(|rate| format!("{rate:.3}"));
            [name.clone()].into_iter().chain(counts).collect()
        };
        let line_row = |line: &HotLine| {
            let [across, falsely] = [line.across_sockets, line.false_sharing]
                .map(|share| format!("{:.0}%", share * 100.0));
            let users =
                (!line.functions.is_empty()).then(|| format!(", in {}", line.functions.join(", ")));
            vec![
                line.fields.join(", ") + &users.unwrap_or_default(),
                line.lines.to_string(),
                format!("{:.2}", line.transfers),
                across,
                falsely,
                format!("{:.2}", line.us),
            ]
        };
        let most = point.traffic.iter().flatten().copied().fold(0.0, f64::max);
        let cell =
            |&transfers: &f64| Cell { text: format!("{transfers:.2}"), strength: transfers / most };
        let has_map = most > 0.0 && (2..=MAP_SIDE_MAX).contains(&point.traffic.len());
        let variant =
            results.scenario.variants.iter().find(|variant| variant.name == point.variant);
        Detail {
            heading: format!(
                "{} at {} {}",
                point.variant,
                point.clients,
                if point.clients == 1 { "client" } else { "clients" }
            ),
            locks: TextTable::new(
                &["lock", "shacq", "exacq", "blk", "spindelay", "dequeue self"],
                locks.into_iter().map(lock_row),
                1..6,
            ),
            lines: TextTable::new(
                &["fields", "lines", "transfers", "across sockets", "false sharing", "µs"],
                point.hot_lines.iter().map(line_row),
                1..6,
            ),
            unit: if variant.is_some_and(|variant| variant.machine.topology.sockets == 1) {
                "chiplet"
            } else {
                "socket"
            },
            map: point
                .traffic
                .iter()
                .filter(|_| has_map)
                .map(|row| row.iter().map(cell).collect())
                .collect(),
        }
    }
}

/// What each variant changes in its release, and the costs of each machine.
pub fn assumptions(results: &Results) -> Vec<(String, TextTable)> {
    let (variants, known) = (&results.scenario.variants, all_settings());
    let rows = variants.iter().map(|variant| {
        let release = Settings::of_release(&variant.postgres).unwrap_or_default();
        // A record from an earlier pgcurve has other settings than this one.
        let is_usual = |key: &str, value: &str| {
            known.iter().any(|(_, setting)| setting.key == key && release.is(setting, value))
        };
        let changed = variant.settings.iter().filter(|(key, value)| !is_usual(key, value));
        let changed = variant
            .changes
            .iter()
            .filter(|it| {
                !variant.settings.contains_key(it.0) && !variant.machine.costs.contains_key(it.0)
            })
            .chain(changed);
        let changes: Vec<String> = changed.map(|(key, value)| format!("{key}={value}")).collect();
        vec![
            variant.name.clone(),
            variant.release_in_words(),
            variant.machine.name.clone(),
            variant.workload_name.clone(),
            changes.join(", "),
        ]
    });
    let mut tables = vec![(
        "The variants".to_owned(),
        TextTable::new(&["variant", "release", "machine", "workload", "settings"], rows, 0..0),
    )];
    for (place, variant) in variants.iter().enumerate() {
        let machine = &variant.machine;
        if variants[..place].iter().all(|earlier| earlier.machine != *machine) {
            let costs = machine.costs.iter().map(|(key, cost)| {
                vec![key.clone(), significant(cost.value, 4), cost.origin.clone()]
            });
            let user = if place == 0 { String::new() } else { format!(", for {}", variant.name) };
            tables.push((
                format!("The costs of {}{user}: {}", machine.name, machine.description),
                TextTable::new(&["cost", "value", "origin"], costs, 1..2),
            ));
        }
    }
    tables
}
