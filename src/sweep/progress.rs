//! How far a long command has got.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::base::terminal;

/// A bar on a terminal, and a line for each quarter in a log.
pub struct Progress {
    bar: ProgressBar,
    logs: bool,
    done: AtomicUsize,
    total: usize,
    unit: &'static str,
}

impl Progress {
    pub fn new(runs: usize) -> Progress {
        Progress::of(runs, "runs")
    }

    pub fn of(total: usize, unit: &'static str) -> Progress {
        let style = ProgressStyle::with_template(&format!(
            "{{bar:40}} {{pos}}/{{len}} {unit}, {{elapsed}}"
        ));
        let bar = ProgressBar::with_draw_target(Some(total as u64), ProgressDrawTarget::stderr())
            .with_style(style.expect("the template is valid"));
        Progress {
            bar,
            logs: !std::io::stderr().is_terminal(),
            done: AtomicUsize::new(0),
            total,
            unit,
        }
    }

    pub fn step(&self) {
        let before = self.done.fetch_add(1, Ordering::Relaxed);
        self.show(before, before + 1);
    }

    /// For work whose steps are only estimated.
    pub fn reach(&self, done: usize) {
        self.show(self.done.fetch_max(done, Ordering::Relaxed), done);
    }

    fn show(&self, before: usize, done: usize) {
        let [before, done] = [before, done].map(|count| count.min(self.total));
        self.bar.inc(done.saturating_sub(before) as u64);
        if self.logs && done > before && done * 4 / self.total > before * 4 / self.total {
            terminal::tell(&format!("{done} of {} {} done", self.total, self.unit));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
