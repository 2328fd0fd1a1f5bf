//! The published studies against the simulation: the errors, and the targets that they must meet.

mod plan;
mod score;
mod tables;
mod usl;

use std::io;
use std::path::Path;

pub use plan::{Plan, Ratio};
pub use tables::Table;

use crate::base::files;
use crate::output;
use crate::output::plot::Chart;
use crate::results::Results;
use crate::scenario::{Options, Scenario};
use score::{Score, Target};

/// A study that has been run.
pub struct Study {
    /// Its name or its path.
    pub given_as: String,
    pub scenario: Scenario,
    pub results: Results,
}

/// A gain that was published without a table, and what the simulation makes of it.
pub struct Gain<'a> {
    pub ratio: &'a Ratio,
    pub clients: u32,
    pub simulated: f64,
}

#[derive(Default)]
pub struct Validation<'a> {
    pub headline: Vec<Study>,
    pub others: Vec<Study>,
    /// The headline studies again, each on a machine imported from `lscpu` alone.
    pub unfitted: Vec<Study>,
    pub gains: Vec<Gain<'a>>,
    /// Every headline study was run, so the targets for the whole set apply.
    pub is_whole: bool,
}

impl Validation<'_> {
    fn targets(&self) -> Vec<Target> {
        let studies = if self.headline.is_empty() { &self.others } else { &self.headline };
        let scores: Vec<Score> = studies.iter().map(Score::of).collect();
        if self.is_whole { Target::of_whole_set(&scores) } else { Target::of_part(&scores) }
    }

    pub fn meets_targets(&self) -> bool {
        self.targets().iter().all(|target| target.is_met)
    }

    pub fn write(&self, folder: &Path) -> io::Result<()> {
        for study in self.headline.iter().chain(&self.others) {
            let own = folder.join(&study.scenario.name);
            std::fs::create_dir_all(&own)?;
            let options = Options {
                runs: Some(study.scenario.runs.to_string()),
                ..Options::of(&study.given_as)
            };
            output::write_results(&study.results, &options.command("run"), &own)?;
            files::write_one(
                &own.join("summary.txt"),
                &(output::summary(&study.results).trim_end().to_owned() + "\n"),
            )?;
        }
        let chart = self.chart();
        let files = [
            ("validation.csv", self.csv()?),
            ("validation.md", self.markdown().into_bytes()),
            ("validation.svg", chart.svg()?),
            ("validation.png", chart.png()?),
        ];
        files::write_all(&files, folder)
    }

    fn chart(&self) -> Chart {
        let studies = if self.headline.is_empty() { &self.others } else { &self.headline };
        let series = studies.iter().map(|study| {
            let pairs = study
                .results
                .points
                .iter()
                .filter_map(|point| Some((point.measured.clone()?, point.tps)));
            (study.scenario.name.clone(), pairs.collect())
        });
        let all = Score::pooled(&studies.iter().map(Score::of).collect::<Vec<Score>>());
        let subtitle = format!(
            "{} predicted points: median error {}, and {} within 25%",
            all.errors.len(),
            tables::percent(all.median()),
            tables::percent(all.share_near())
        );
        Chart::scatter("Simulated against measured", &subtitle, series.collect())
    }
}
