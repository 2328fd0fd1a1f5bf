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
}

impl Progress {
    pub fn new(total: usize) -> Progress {
        let style = ProgressStyle::with_template("{bar:40} {pos}/{len} runs, {elapsed}");
        let bar = ProgressBar::with_draw_target(Some(total as u64), ProgressDrawTarget::stderr())
            .with_style(style.expect("the template is valid"));
        Progress { bar, logs: !std::io::stderr().is_terminal(), done: AtomicUsize::new(0), total }
    }

    pub fn step(&self) {
        self.bar.inc(1);
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        if self.logs && done * 4 / self.total > (done - 1) * 4 / self.total {
            terminal::tell(&format!("{done} of {} runs done", self.total));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
