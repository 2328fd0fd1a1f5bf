//! Longer runs for a cell that did not settle, if it may be the worst of its row or the best of all.

use pgcurve_experiment::estimate::{Estimator, MATTERS_FROM};
use pgcurve_experiment::sweep::{SweepError, in_parallel};
use pgcurve_models::STEPS_MAX;

use super::Mapper;
use super::cell::Pairs;
use super::length::{Effort, Length, Piloted};

const EFFORT: Effort = Effort { length: Length::OfRun, stretch_max: 0.0, steps_max: 40_000.0 };
/// Each of these runs can take as long as a whole row, so a cell gets no third look.
const LOOKS: usize = 2;

impl Mapper<'_> {
    /// Replaces at most one gain and one loss among a row's `cells`.
    pub(super) fn look_again(&self, row: &Piloted, cells: &mut [Pairs]) -> Result<(), SweepError> {
        let grid = self.grid;
        if !grid.is_lavish() || grid.keeps_length() || grid.is_given(&STEPS_MAX) {
            return Ok(());
        }
        // A reviewer asks about every loss, but a lesser gain is not worth an hour.
        let doubted = [(1.0, grid.gain_to_beat), (-1.0, 0.0)]
            .map(|(sign, least)| self.doubted(cells, sign, MATTERS_FROM.max(least)));
        let places = Vec::from_iter(doubted.into_iter().flatten());
        let patient = Mapper { effort: EFFORT, ..*self };
        let settled = in_parallel(&places, |&at| patient.settled(row, cells[at].clients))?;
        for (at, pairs) in places.into_iter().zip(settled) {
            if let Some(pairs) = pairs {
                cells[at] = pairs;
            }
        }
        Ok(())
    }

    /// The place of the largest difference of one sign that `run` would believe, if it is unsteady.
    fn doubted(&self, cells: &[Pairs], sign: f64, least: f64) -> Option<usize> {
        let size = |(at, pairs): (usize, &Pairs)| {
            let estimate = Estimator::ALONE.of_runs(&pairs.patch, &pairs.base);
            estimate.verdict.is_clear().then_some((at, sign * estimate.gain))
        };
        let sizes = cells.iter().enumerate().filter_map(size);
        let (at, size) = sizes.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (size >= least && !self.are_steady(&cells[at])).then_some(at)
    }

    /// Nothing, if even the first pair does not settle.
    fn settled(&self, row: &Piloted, clients: u32) -> Result<Option<Pairs>, SweepError> {
        self.expect_cells(1, &[]);
        if !self.are_steady(&self.pairs(row, clients, &[])?) {
            return Ok(None);
        }
        let looks = &self.grid.basis.looks;
        self.expect_cells(1, looks);
        self.pairs(row, clients, &looks[..LOOKS.min(looks.len())]).map(Some)
    }
}
