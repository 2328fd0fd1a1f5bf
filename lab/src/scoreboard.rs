//! Every figure of the model's accuracy beside its target: lab/scoreboard.ron, and the page that is
//! made from it.

mod hardware;
mod page;
mod taking;
mod twins;

use std::fs;
use std::path::{Path, PathBuf};

use pgcurve_experiment::base::numbers::rounded;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::estimate::mean_within;
use pgcurve_experiment::input::Source;
use pgcurve_experiment::sweep::{Jobs, Runner};
use serde::{Deserialize, Serialize};

use crate::Failure;
use taking::{How, Taker};

const BOARD: &str = "lab/scoreboard.ron";
const PAGE: &str = "docs/scoreboard.md";
/// A quick figure's noise is found from so many seeds.
const SEEDS: u64 = 5;
/// That a change of the model which leaves a figure as good as it was is taken to have spoilt it.
const RISK: f64 = 0.005;
const DIGITS: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Recompute only the quick figures, write nothing, and fail if one has got worse
    #[arg(long)]
    check: bool,
    /// Recompute only the sections whose titles contain one of these
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    #[command(flatten)]
    jobs: Jobs,
    /// The folder for the finished runs, and for all that `pgcurve validate` would write
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Board {
    format: u32,
    sections: Vec<Section>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    title: String,
    about: String,
    /// Its figures are checked in CI.
    #[serde(default)]
    is_quick: bool,
    figures: Vec<Figure>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Figure {
    name: String,
    /// What a perfect model would give.
    ideal: f64,
    /// The lowest and the highest value that meet it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    target: Option<(f64, f64)>,
    value: f64,
    /// How far a change of the model can move it by chance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    noise: Option<f64>,
    how: How,
}

impl Figure {
    fn is_worse_at(&self, value: f64) -> bool {
        let (before, now) = ((self.value - self.ideal).abs(), (value - self.ideal).abs());
        value.is_nan()
            || rounded(now, DIGITS) > rounded(before, DIGITS) + self.noise.unwrap_or_default()
    }
}

pub fn scoreboard(arguments: &Arguments) -> Result<(), Failure> {
    let mut board: Board = Source::read(Path::new(BOARD))?.parse()?;
    let runner = Runner::within(&arguments.out);
    let mut taker = Taker::new(&runner, &arguments.out)?;
    let is_wanted = |section: &Section| {
        let is_named = arguments.only.iter().any(|text| section.title.contains(text));
        (is_named || arguments.only.is_empty()) && (section.is_quick || !arguments.check)
    };
    if arguments.check {
        let figures = board.sections.iter().filter(|it| is_wanted(it)).flat_map(|it| &it.figures);
        return arguments.jobs.run(|| check(figures, &mut taker));
    }
    // A section that fails must not cost those before it.
    for place in 0..board.sections.len() {
        if is_wanted(&board.sections[place]) {
            arguments.jobs.run(|| recompute(&mut board.sections[place], &mut taker))?;
            fs::write(BOARD, page::file_text(&board))?;
            fs::write(PAGE, page::markdown(&board))?;
        }
    }
    Ok(())
}

fn check<'a>(figures: impl Iterator<Item = &'a Figure>, taker: &mut Taker) -> Result<(), Failure> {
    let mut worse = Vec::new();
    for figure in figures {
        let value = rounded(taker.take(&figure.how, 1)?.unwrap_or(f64::NAN), DIGITS);
        terminal::print(&format!("{value:7} was {:7}  {}", figure.value, figure.name))?;
        worse.extend(figure.is_worse_at(value).then_some(figure.name.as_str()));
    }
    match worse.is_empty() {
        true => Ok(()),
        false => Err(format!("worse than {BOARD} by more than noise: {}", worse.join("; ")).into()),
    }
}

fn recompute(section: &mut Section, taker: &mut Taker) -> Result<(), Failure> {
    terminal::tell(&section.title);
    for figure in &mut section.figures {
        let seeds = if section.is_quick { 1..=SEEDS } else { 1..=1 };
        let values = seeds.map(|seed| taker.take(&figure.how, seed));
        let Some(values) = values.collect::<Result<Option<Vec<f64>>, Failure>>()? else {
            terminal::tell(&format!("warning: nothing gives `{}`, so it stays", figure.name));
            continue;
        };
        figure.value = rounded(values[0], DIGITS);
        figure.noise = section.is_quick.then(|| rounded(noise_of(&values), 2));
    }
    Ok(())
}

/// The difference that two such values exceed only at the risk.
fn noise_of(values: &[f64]) -> f64 {
    mean_within(values, 2.0 * RISK).1 * (2.0 * values.len() as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn committed() -> Board {
        Source::built_in("scoreboard", include_str!("../scoreboard.ron")).parse().unwrap()
    }

    #[test]
    fn the_page_is_made_from_the_board() {
        assert_eq!(page::markdown(&committed()), include_str!("../../docs/scoreboard.md"));
    }

    #[test]
    fn the_board_has_every_target_of_the_validation_with_the_same_bounds() {
        let figures = committed().sections.into_iter().flat_map(|section| section.figures);
        let on_board = figures.filter_map(|figure| match figure.how {
            How::Validation(name) => Some((name, figure.target?)),
            _ => None,
        });
        let bounds = pgcurve::validation::Validation::bounds().into_iter();
        let bounds = bounds.map(|(name, (low, high))| (name.to_owned(), (rounded(low, 3), high)));
        assert_eq!(BTreeMap::from_iter(on_board), BTreeMap::from_iter(bounds));
    }

    #[test]
    fn a_figure_may_improve_by_any_amount_but_worsen_only_by_its_noise() {
        let figure = committed().sections.remove(0).figures.remove(0);
        let figure = Figure { ideal: 1.0, value: 1.3, noise: Some(0.05), ..figure };
        let is_worse = [1.0, 0.8, 1.34, 1.36, 0.6, f64::NAN].map(|it| figure.is_worse_at(it));
        assert_eq!(is_worse, [false, false, false, true, true, true]);
    }
}
