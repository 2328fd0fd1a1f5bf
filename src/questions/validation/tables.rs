//! A validation as tables: for the terminal, for the manual, and as CSV.

use std::io;

use super::score::{Score, curve, usl_of};
use super::{Gain, Study, Validation};
use crate::base::text_table::TextTable;
use crate::output::tables::{as_text, csv_of};

pub struct Table {
    title: &'static str,
    about: &'static str,
    content: TextTable,
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{:.1}%", share * 100.0))
}

fn winners(score: &Score) -> String {
    let right = score.winners.iter().filter(|&&right| right).count();
    if score.winners.is_empty() {
        "-".to_owned()
    } else {
        format!("{right} of {}", score.winners.len())
    }
}

/// A row for each study, and one for all of them.
fn rows_of(studies: &[Study], cells: impl Fn(&Score) -> Vec<String>) -> Vec<Vec<String>> {
    let scores: Vec<Score> = studies.iter().map(Score::of).collect();
    let all = (studies.len() > 1).then(|| Score::pooled(&scores));
    let named = studies
        .iter()
        .map(|study| study.scenario.name.as_str())
        .zip(&scores)
        .chain(all.iter().map(|all| ("all", all)));
    named.map(|(name, score)| [vec![name.to_owned()], cells(score)].concat()).collect()
}

fn errors(title: &'static str, about: &'static str, studies: &[Study]) -> Table {
    let cells = |score: &Score| {
        let (ours, law) = score.medians_against_usl().unzip();
        let worst = score.errors.iter().copied().reduce(f64::max);
        let mut cells = vec![score.fitted.to_string(), score.errors.len().to_string()];
        cells.extend([score.median(), worst, score.share_near(), ours, law].map(percent));
        cells.push(winners(score));
        cells
    };
    let header = vec![
        "study",
        "fitted",
        "predicted",
        "median",
        "worst",
        "within 25%",
        "pgcurve",
        "USL",
        "winners",
    ];
    Table {
        title,
        about,
        content: TextTable { header, rows: rows_of(studies, cells), numeric: 1..9 },
    }
}

fn gain_row(gain: &Gain) -> Vec<String> {
    let ratio = gain.ratio;
    let measured = ratio
        .up_to
        .map_or(ratio.measured.to_string(), |top| format!("{} to {top}", ratio.measured));
    vec![
        ratio.change.clone(),
        gain.clients.to_string(),
        measured,
        format!("{:.2}", gain.simulated),
        ratio.assumed.clone(),
        ratio.source.clone(),
    ]
}

impl Validation<'_> {
    pub fn tables(&self) -> Vec<Table> {
        let targets = self.targets().into_iter().map(|target| {
            vec![
                target.what.to_owned(),
                target.bound,
                target.found,
                if target.is_met { "met" } else { "MISSED" }.to_owned(),
            ]
        });
        let unfitted = |score: &Score| {
            let mut cells = vec![score.errors.len().to_string()];
            cells.extend([score.median(), score.share_near(), score.shape_median()].map(percent));
            cells.push(winners(score));
            cells
        };
        let mut tables = vec![
            Table {
                title: "Targets",
                about: "Errors count only the points that no cost was fitted to.",
                content: TextTable::new(&["", "target", "found", ""], targets, 1..3),
            },
            errors(
                "The headline set",
                "`pgcurve` and `USL` are the median errors at the points that neither was fitted to. The Universal\n\
                 Scalability Law is fitted to each curve: to its fitted points, or to its three lowest where that is\n\
                 more. `winners` counts the pairs of builds that were measured over 5% apart and come out in that order.",
                &self.headline,
            ),
            errors(
                "Other studies",
                "These rest on more assumptions, and stay out of the headline figures.",
                &self.others,
            ),
            Table {
                title: "On a machine imported from lscpu alone",
                about: "Each machine in turn is left out: it is imported from its counts, its clock and its caches, and gets\n\
                        no cost that was fitted on it. One run a point. `shape` is the median error once each curve is\n\
                        scaled to the measured one's height.",
                content: TextTable::new(
                    &["study", "points", "median", "within 25%", "shape", "winners"],
                    rows_of(&self.unfitted, unfitted),
                    1..6,
                ),
            },
            Table {
                title: "Gains published without a table",
                about: "Throughput after the change, over that before. Nothing was fitted to these.",
                content: TextTable::new(
                    &["change", "clients", "measured", "simulated", "assumed", "source"],
                    self.gains.iter().map(gain_row),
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
        let credits: String = self.headline.iter().chain(&self.others).map(credit).collect();
        format!(
            "# Validation\n\n`pgcurve validate` wrote this page.\n\n![Simulated against measured throughput](validation.svg)\n\n\
             {tables}## Sources and assumptions\n\n{credits}"
        )
    }

    pub(super) fn csv(&self) -> io::Result<Vec<u8>> {
        let mut rows = Vec::new();
        for (set, studies) in [("headline", &self.headline), ("other", &self.others)] {
            for (study, variant) in studies
                .iter()
                .flat_map(|study| study.scenario.variants.iter().map(move |v| (study, v)))
            {
                let curve = curve(study, variant);
                rows.extend(curve.iter().zip(usl_of(&curve)).map(|((point, measured), usl)| {
                    vec![
                        as_text(&study.scenario.name),
                        as_text(&variant.name),
                        point.clients.to_string(),
                        point.idle_clients.to_string(),
                        measured.tps.to_string(),
                        format!("{:.2}", point.tps),
                        measured.role.to_string(),
                        set.to_owned(),
                        usl.map(|(tps, _)| format!("{tps:.2}")).unwrap_or_default(),
                        usl.map_or("", |(_, fitted)| if fitted { "fitted" } else { "predicted" })
                            .to_owned(),
                    ]
                }));
            }
        }
        csv_of("study,variant,clients,idle_clients,measured,simulated,role,set,usl,usl_role", rows)
    }
}

impl Table {
    /// The columns of prose are left to the page.
    pub fn text(&self) -> String {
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
