//! How far a long command has got, and how long the rest will take.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressStyle};

use super::terminal::{self, BAR};

const SILENCE_MAX: Duration = Duration::from_secs(30);

/// A bar on a terminal. In a log, a line for each quarter and after a long silence.
pub struct Progress {
    unit: &'static str,
    /// The steps that are done, and all that are expected.
    counts: Mutex<(u64, u64)>,
    last_line: Mutex<Instant>,
}

impl Progress {
    pub fn of(total: usize, unit: &'static str) -> Progress {
        let template = format!("{{bar:40}} {{pos}}/{{len}} {unit}, {{eta}} left");
        BAR.set_style(ProgressStyle::with_template(&template).expect("the template is valid"));
        let progress =
            Progress { unit, counts: Mutex::default(), last_line: Mutex::new(Instant::now()) };
        progress.restart(total);
        progress
    }

    pub fn restart(&self, total: usize) {
        *self.counts.lock().unwrap_or_else(PoisonError::into_inner) = (0, total as u64);
        BAR.set_length(total as u64);
        if total > 0 {
            BAR.reset();
        }
    }

    pub fn step(&self) {
        self.change(|done, total| (done + 1, total));
    }

    /// One of the expected steps turns out to have been done before.
    pub fn skip(&self) {
        self.expect_more(-1);
    }

    pub fn expect_more(&self, steps: i64) {
        self.change(|done, total| (done, total.saturating_add_signed(steps).max(done)));
    }

    pub fn reach(&self, steps: usize) {
        self.change(|done, total| (total.min(steps as u64).max(done), total));
    }

    fn change(&self, new: impl Fn(u64, u64) -> (u64, u64)) {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let (before, (done, total)) = (counts.0, new(counts.0, counts.1));
        // A search can take more steps than were expected.
        let total = if done > total { done + done / 2 } else { total };
        *counts = (done, total);
        BAR.set_length(total);
        BAR.set_position(done);
        let mut last_line = self.last_line.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = || done * 4 / total > before * 4 / total || last_line.elapsed() > SILENCE_MAX;
        if !io::stderr().is_terminal() && done > before && is_due() {
            *last_line = Instant::now();
            let left = BAR.elapsed().mul_f64((total - done) as f64 / done as f64);
            let left = (done < total).then(|| format!(", about {} left", HumanDuration(left)));
            let left = left.unwrap_or_default();
            terminal::tell(&format!("{done} of {total} {} done{left}", self.unit));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        BAR.finish_and_clear();
    }
}
