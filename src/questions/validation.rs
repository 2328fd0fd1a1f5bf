//! The published studies against the simulation: the errors, and the targets that they must meet.

mod blind;
mod gains;
mod incidents;
mod score;
mod tables;
mod targets;
mod usl;

use std::io;

use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::plan::Ratio;
use pgcurve_experiment::results::{PointResult, Results};
use pgcurve_experiment::scenario::{Measured, Options, Role, Scenario};

pub use incidents::Replay;
pub use tables::Table;

use crate::output;
use crate::output::plot::Chart;
use crate::output::plot::Picture;
use score::Row;
use targets::Target;

pub const TABLE_FILES: [&str; 2] = ["validation.csv", "validation.md"];

/// A study that has been run.
pub struct Study {
    /// Its name or its path.
    pub given_as: String,
    pub is_headline: bool,
    pub scenario: Scenario,
    pub results: Results,
    /// Its measured points, with costs that owe nothing to their processor family.
    pub blind: Vec<PointResult>,
}

/// A gain that was published without a table, and what the simulation makes of it.
pub struct Gain<'a> {
    pub ratio: &'a Ratio,
    pub clients: u32,
    pub simulated: f64,
}

#[derive(Default)]
pub struct Validation<'a> {
    pub studies: Vec<Study>,
    pub gains: Vec<Gain<'a>>,
    pub incidents: Vec<Replay<'a>>,
    /// Every study was run, so the targets for the whole set apply.
    pub is_whole: bool,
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

    pub fn meets_targets(&self) -> bool {
        Target::all(self).iter().all(|target| target.is_met)
    }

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
            files.extend([("validation.svg", chart.svg()?), ("validation.png", chart.png()?)]);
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
            "Each processor family with costs that were fitted without it: median error {}",
            tables::percent(score::blind_quantile(&rows, 0.5, Row::blind_error))
        );
        Chart::scatter("Blind predictions against measurements", &subtitle, series)
    }
}
