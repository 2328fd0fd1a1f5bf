//! A validation as tables: for the terminal, for the manual, and as CSV.

use std::collections::BTreeSet;
use std::io;

use pgcurve_experiment::base::numbers::significant;
use pgcurve_experiment::base::sheets::{as_text, csv_of};
use pgcurve_experiment::base::text_table::TextTable;

use super::gains::{Outcome, Pair};
use super::score::{Row, blind_quantile, blind_share, typical};
use super::targets::{NEAR, Target};
use super::{Replay, Study, Untabled, Validation};

struct Table {
    title: &'static str,
    about: &'static str,
    content: TextTable,
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{:.1}%", share * 100.0))
}

fn tally(all: impl Iterator<Item = bool>) -> String {
    let all: Vec<bool> = all.collect();
    match all.iter().filter(|&&is_right| is_right).count() {
        _ if all.is_empty() => "-".to_owned(),
        right => format!("{right} of {}", all.len()),
    }
}

fn blind_cells(name: &str, rows: &[Row]) -> Vec<String> {
    let shares = [
        blind_quantile(rows, 0.5, Row::blind_error),
        blind_quantile(rows, 0.5, Row::blind_error_past_bend),
        blind_share(rows, |row| Some(row.blind_error()? <= NEAR)),
        blind_share(rows, Row::range_holds),
        blind_quantile(rows, 0.5, |row| Some(row.against_usl()?.0)),
        blind_quantile(rows, 0.5, |row| Some(row.against_usl()?.1)),
    ];
    let count = rows.iter().filter(|row| !row.is_anchor).count();
    [name.to_owned(), count.to_string()].into_iter().chain(shares.map(percent)).collect()
}

fn study_cells(name: &str, rows: &[Row]) -> Vec<String> {
    let errors: Vec<f64> = rows.iter().filter_map(Row::predicted_error).collect();
    let counts = [rows.len() - errors.len(), errors.len()].map(|count| count.to_string());
    let blind = typical(rows.iter().filter(|row| !row.is_anchor).filter_map(Row::blind_error));
    let shares = [typical(errors.iter().copied()), errors.iter().copied().reduce(f64::max), blind];
    [name.to_owned()].into_iter().chain(counts).chain(shares.map(percent)).collect()
}

fn pair_cells(name: &str, pairs: &[&Pair]) -> Vec<String> {
    let matched = |outcome: Outcome| {
        tally(pairs.iter().filter(|pair| pair.outcome() == outcome).map(|pair| pair.is_matched()))
    };
    let winners = tally(pairs.iter().filter_map(|pair| pair.has_right_winner()));
    [name.to_owned()]
        .into_iter()
        .chain([Outcome::Gain, Outcome::Tie, Outcome::Loss].map(matched))
        .chain([winners, tally(pairs.iter().filter_map(|pair| pair.range_holds()))])
        .collect()
}

/// A line for each group of the items, and with several groups one for all of them.
fn grouped<T: Clone>(
    items: &[T],
    group: impl Fn(&T) -> String,
    cells: fn(&str, &[T]) -> Vec<String>,
) -> Vec<Vec<String>> {
    let names: BTreeSet<String> = items.iter().map(&group).collect();
    let line = |name: &String| {
        cells(name, &items.iter().filter(|item| group(item) == *name).cloned().collect::<Vec<T>>())
    };
    names.iter().map(line).chain((names.len() > 1).then(|| cells("all", items))).collect()
}

fn gain_row(gain: &Untabled) -> Vec<String> {
    let ratio = gain.ratio;
    let measured = ratio
        .up_to
        .map_or(ratio.measured.to_string(), |top| format!("{} to {top}", ratio.measured));
    vec![
        ratio.change.clone(),
        gain.simulated.clients.to_string(),
        measured,
        format!("{:.2}", 1.0 + gain.simulated.gain),
        gain.simulated.range.map_or_else(String::new, |(low, high)| {
            format!("{:.2} to {:.2}", 1.0 + low, 1.0 + high)
        }),
        ratio.assumed.clone(),
        ratio.source.clone(),
    ]
}

fn incident_row(replay: &Replay) -> Vec<String> {
    let [measured, simulated] =
        [replay.measured, replay.simulated].map(|ratio| significant(ratio, 3));
    let is_near = if replay.is_near() { "yes" } else { "no" }.to_owned();
    vec![replay.incident.study.clone(), measured, simulated, is_near, replay.incident.what.clone()]
}

impl Validation<'_> {
    pub(crate) fn text(&self) -> String {
        self.tables().iter().map(Table::text).collect::<Vec<String>>().join("\n\n")
    }

    fn tables(&self) -> Vec<Table> {
        let targets = Target::in_force(self).into_iter().map(|target| target.cells());
        let (all, leading, pairs) = (self.rows(), self.leading_rows(), self.pairs());
        let mut machines = grouped(&leading, |row| row.variant.sheet.name.clone(), blind_cells);
        machines.extend(
            (all.len() > leading.len()).then(|| blind_cells("with the other studies", &all)),
        );
        let study_of = |row: &Row| {
            format!(
                "{}{}",
                row.study.scenario.name,
                if row.study.is_headline { "" } else { " (other)" }
            )
        };
        let source_of =
            |pair: &&Pair| pair.study.as_deref().unwrap_or("without a table").to_owned();
        let mut tables = vec![
            Table {
                title: "Targets",
                about: "[Accuracy](accuracy.md) explains the words. In the blind and the anchored figures each machine of the\n\
                        headline studies weighs the same.",
                content: TextTable::new(&["", "target", "found", ""], targets, 1..3),
            },
            Table {
                title: "Blind and anchored errors",
                about: "Each machine is simulated with costs that were fitted without its whole processor family. A curve\n\
                        bends at its first point within 20% of its highest. The Universal Scalability Law is given each curve's\n\
                        points up to there, and three at least. `pgcurve` and `USL` are the median errors at the later points.",
                content: TextTable::new(
                    &[
                        "machine",
                        "points",
                        "median",
                        "past the bend",
                        "within 35%",
                        "range holds",
                        "pgcurve",
                        "USL",
                    ],
                    machines,
                    1..8,
                ),
            },
            Table {
                title: "Studies",
                about: "With the costs that pgcurve ships. `median` and `worst` are the errors at the points that no cost was\n\
                        fitted to. The other studies have no scaling curve of short statements, and stay out of the targets.",
                content: TextTable::new(
                    &["study", "fitted", "predicted", "median", "worst", "blind median"],
                    grouped(&all, study_of, study_cells),
                    1..6,
                ),
            },
            Table {
                title: "Each build against the one before it",
                about: "With costs that owe nothing to their processor family. A gain or a loss of over 10% is matched within a\n\
                        third of its size, and a tie by any change below 10%. `winners` counts the pairs measured over 5% apart that come out in that order.",
                content: TextTable::new(
                    &["study", "gains", "ties", "losses", "winners", "range holds"],
                    grouped(&pairs.iter().collect::<Vec<&Pair>>(), source_of, pair_cells),
                    1..6,
                ),
            },
            Table {
                title: "Gains published without a table",
                about: "Throughput after the change over that before, with the same blind costs.",
                content: TextTable::new(
                    &["change", "clients", "measured", "simulated", "range", "assumed", "source"],
                    self.gains.iter().map(gain_row),
                    1..5,
                ),
            },
            Table {
                title: "Incidents",
                about: "One point of a study over another. No cost was fitted to these studies.",
                content: TextTable::new(
                    &["study", "measured", "simulated", "within a third", "what"],
                    self.incidents.iter().map(incident_row),
                    1..4,
                ),
            },
        ];
        tables.retain(|table| !table.content.rows.is_empty());
        tables
    }

    pub(super) fn markdown(&self) -> String {
        let credit = |study: &Study| {
            let source =
                study.scenario.source.iter().map(|source| format!("Measured by {source}."));
            let remarks: Vec<String> = source.chain(study.scenario.notes.iter().cloned()).collect();
            format!("- **{}**: {}\n", study.scenario.name, remarks.join(" ").replace('<', "&lt;"))
        };
        let tables: String = self.tables().iter().map(Table::markdown).collect();
        let credits: String = self.studies.iter().map(credit).collect();
        format!(
            "# Validation\n\n`pgcurve validate` wrote this page.\n\n![Predictions against measurements](validation.svg)\n\n\
             {tables}## Sources and assumptions\n\n{credits}"
        )
    }

    pub(super) fn csv(&self) -> io::Result<Vec<u8>> {
        let rate = |tps: Option<f64>| tps.map(|tps| format!("{tps:.2}")).unwrap_or_default();
        let cells = |row: Row| {
            let (low, high) = row.blind.range.unzip();
            vec![
                as_text(&row.study.scenario.name),
                as_text(&row.variant.name),
                row.measured.clients.to_string(),
                row.measured.idle_clients.to_string(),
                row.measured.tps.to_string(),
                rate(Some(row.simulated.tps)),
                row.measured.role.to_string(),
                if row.study.is_headline { "headline" } else { "other" }.to_owned(),
                rate(row.usl.map(|(tps, _)| tps)),
                row.usl
                    .map_or("", |(_, fitted)| if fitted { "fitted" } else { "predicted" })
                    .to_owned(),
                rate(Some(row.blind.tps)),
                rate(low),
                rate(high),
                match (row.is_anchor, row.is_anchored) {
                    (true, _) => "fitted",
                    (_, true) => "anchored",
                    _ => "blind",
                }
                .to_owned(),
                as_text(&row.variant.sheet.name),
                row.variant.family().unwrap_or_default().to_owned(),
                if row.is_past_bend { "yes" } else { "no" }.to_owned(),
            ]
        };
        csv_of(
            "study,variant,clients,idle_clients,measured,simulated,role,set,usl,usl_role,\
             blind,blind_low,blind_high,blind_role,machine,processor,past_bend",
            self.rows().into_iter().map(cells),
        )
    }
}

impl Table {
    /// The columns of prose are left to the page.
    fn text(&self) -> String {
        let width = if self.content.header.len() > 4 {
            self.content.numeric.end
        } else {
            self.content.header.len()
        };
        format!("{}\n{}", self.title, self.content.narrowed(width))
    }

    fn markdown(&self) -> String {
        format!("## {}\n\n{}\n\n{}\n", self.title, self.about, self.content.markdown())
    }
}
