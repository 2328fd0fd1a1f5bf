//! The published studies against the simulation: the errors, and the targets that they must meet.
//!
//! It is public for pgcurve's own scoreboard, and may change in any release.

mod blind;
mod gains;
mod incidents;
mod running;
mod score;
mod tables;
mod targets;
mod usl;

use std::collections::BTreeMap;
use std::io;

use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::plan::Ratio;
use pgcurve_experiment::results::comparison::Gain;
use pgcurve_experiment::results::{PointResult, Results};
use pgcurve_experiment::scenario::{Measured, Options, Role, Scenario};

pub use gains::is_gain_matched;
pub use running::Selection;

use crate::output;
use crate::output::plot::Chart;
use crate::output::plot::Picture;
use gains::Pair;
use incidents::Replay;
use score::Row;
use targets::Target;

pub(crate) const TABLE_FILES: [&str; 2] = ["validation.csv", "validation.md"];

/// A study that has been run.
struct Study {
    /// Its name or its path.
    given_as: String,
    is_headline: bool,
    scenario: Scenario,
    results: Results,
    /// Its measured points, with costs that owe nothing to their processor family.
    blind: Vec<PointResult>,
    /// Among those points, each build over the one before it.
    pairs: Vec<Pair>,
}

/// A gain that was published without a table, and what the simulation makes of it.
struct Untabled<'a> {
    ratio: &'a Ratio,
    /// With costs that owe nothing to its processor family.
    simulated: Gain,
}

/// The studies that have been run.
#[derive(Default)]
pub struct Validation<'a> {
    studies: Vec<Study>,
    gains: Vec<Untabled<'a>>,
    incidents: Vec<Replay<'a>>,
    /// Every study was run, so the targets for the whole set apply.
    is_whole: bool,
}

impl Validation<'_> {
    fn rows(&self) -> Vec<Row<'_>> {
        self.studies.iter().flat_map(Row::all_of).collect()
    }

    /// Those of the headline studies, if any of those was run.
    fn leading_rows(&self) -> Vec<Row<'_>> {
        let has_headline = self.studies.iter().any(|study| study.is_headline);
        self.rows().into_iter().filter(|row| row.study.is_headline == has_headline).collect()
    }

    pub(crate) fn meets_targets(&self) -> bool {
        Target::in_force(self).iter().all(Target::is_met)
    }

    /// The figure behind each target, whether or not enough was run to hold it to that.
    pub fn figures(&self) -> BTreeMap<&'static str, f64> {
        Target::all(self).into_iter().filter_map(|it| Some((it.what, it.found?))).collect()
    }

    /// The lowest and the highest figure that meet each target.
    pub fn bounds() -> BTreeMap<&'static str, (f64, f64)> {
        Target::all(&Validation::default()).into_iter().map(|it| (it.what, it.bounds)).collect()
    }

    /// The page, the plot, the points, and a folder of results for each study.
    pub fn write(&self, folder: &Folder) -> io::Result<()> {
        for study in &self.studies {
            let own = Folder::prepare(&folder.path().join(&study.scenario.name), &[])?;
            let options = Options {
                runs: Some(study.scenario.runs.to_string()),
                ..Options::of(&study.given_as)
            };
            let summary = output::summary(&study.results).trim_end().to_owned() + "\n";
            let summary = Some(("summary.txt", summary.into_bytes()));
            output::write_results_with(&study.results, &options.command("run"), summary, &own)?;
        }
        let mut files = Vec::from_iter(
            TABLE_FILES.into_iter().zip([self.csv()?, self.markdown().into_bytes()]),
        );
        if !self.studies.is_empty() {
            let chart = self.chart();
            files.extend([
                ("validation.svg", chart.svg()?.into_bytes()),
                ("validation.png", chart.png()?),
            ]);
        }
        folder.write(&files)
    }

    fn chart(&self) -> Chart {
        let rows = self.leading_rows();
        let mut series: Vec<(String, Vec<(Measured, f64)>)> = Vec::new();
        for row in &rows {
            let family = row.variant.family().unwrap_or(&row.variant.sheet.name);
            let role = if row.is_anchor { Role::Fitted } else { Role::Predicted };
            let dot = (Measured { role, ..row.measured.clone() }, row.blind.tps);
            match series.iter_mut().find(|(name, _)| name == family) {
                Some((_, dots)) => dots.push(dot),
                None => series.push((family.to_owned(), vec![dot])),
            }
        }
        let subtitle = format!(
            "Costs fitted without each processor family. Median error: {} blind, {} anchored",
            tables::percent(score::blind_quantile(&rows, 0.5, |row| row.error_if_anchored(false))),
            tables::percent(score::blind_quantile(&rows, 0.5, |row| row.error_if_anchored(true))),
        );
        Chart::scatter("Predictions against measurements", &subtitle, series)
    }
}
