//! What Ctrl-C does: it prints the points that are finished, or lets a capture or a check end early.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::numbers::grouped;
use super::terminal;
use super::text_table::TextTable;

/// As a shell reports an interrupt.
pub const STATUS: u8 = 130;

static FINISHED: Mutex<Vec<Finished>> = Mutex::new(Vec::new());
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static HAS_COME: AtomicBool = AtomicBool::new(false);

pub struct Finished {
    pub variant: String,
    pub clients: u32,
    pub offered_rate: Option<f64>,
    pub tps: f64,
    pub p99_ms: f64,
}

/// A program that has set a handler of its own keeps it.
pub fn handle() {
    _ = ctrlc::set_handler(|| {
        if !HAS_COME.swap(true, Ordering::Relaxed) && IS_DEFERRED.load(Ordering::Relaxed) {
            return;
        }
        let mut points = FINISHED.lock().unwrap_or_else(PoisonError::into_inner);
        points.sort_by(|a, b| {
            (&a.variant, a.clients).cmp(&(&b.variant, b.clients)).then(a.tps.total_cmp(&b.tps))
        });
        let row = |it: &Finished| {
            vec![
                it.variant.clone(),
                it.clients.to_string(),
                it.offered_rate.map_or("flat out".to_owned(), grouped),
                grouped(it.tps),
                format!("{:.3}", it.p99_ms),
            ]
        };
        terminal::tell(&format!("\ninterrupted; points that were finished: {}", points.len()));
        if !points.is_empty() {
            let table = TextTable::new(
                &["variant", "clients", "offered", "tps", "p99 ms"],
                points.iter().map(row),
                1..5,
            );
            _ = terminal::print(&table.to_string());
        }
        terminal::tell("help: the same command goes on from its finished runs");
        std::process::exit(STATUS.into());
    });
}

pub fn keep(point: Finished) {
    FINISHED.lock().unwrap_or_else(PoisonError::into_inner).push(point);
}

/// From now on a first interrupt ends nothing, and only makes [`has_come`] true.
pub fn defer() {
    IS_DEFERRED.store(true, Ordering::Relaxed);
}

pub fn has_come() -> bool {
    HAS_COME.load(Ordering::Relaxed)
}
