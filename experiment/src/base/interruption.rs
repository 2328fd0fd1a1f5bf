//! What Ctrl-C does: it prints the points that are finished, or lets a capture or a check end early.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::numbers::grouped;
use super::terminal;
use super::text_table::TextTable;

/// As a shell reports an interrupt.
pub const STATUS: u8 = 130;

static FINISHED: Mutex<BTreeMap<Place, Figures>> = Mutex::new(BTreeMap::new());
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static HAS_COME: AtomicBool = AtomicBool::new(false);

/// All that can tell one point from another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Its study, machine and workload.
    pub setting: [String; 3],
    pub variant: String,
    /// As `key=value`.
    pub changes: Vec<String>,
    pub clients: u32,
    pub idle_clients: u32,
}

pub struct Figures {
    pub tps: f64,
    pub p99_ms: f64,
}

/// A program that has set a handler of its own keeps it.
pub fn handle() {
    _ = ctrlc::set_handler(|| {
        if !HAS_COME.swap(true, Ordering::Relaxed) && IS_DEFERRED.load(Ordering::Relaxed) {
            return;
        }
        let points = FINISHED.lock().unwrap_or_else(PoisonError::into_inner);
        terminal::tell(&format!("\ninterrupted; points that were finished: {}", points.len()));
        if !points.is_empty() {
            _ = terminal::print(&table(&points).to_string());
        }
        terminal::tell("help: the same command goes on from its finished runs");
        std::process::exit(STATUS.into());
    });
}

/// Beside its variant and its clients, a row has only what some other row lacks.
fn table(points: &BTreeMap<Place, Figures>) -> TextTable {
    let facts = |place: &Place| {
        let idle = format!("{} idle", place.idle_clients);
        [&place.setting[..], &place.changes, &[idle]].concat()
    };
    let common = points.keys().map(facts).reduce(|mut common, own| {
        common.retain(|it| own.contains(it));
        common
    });
    let row = |(place, Figures { tps, p99_ms }): (&Place, &Figures)| {
        let mut own = facts(place);
        own.retain(|it| {
            !place.variant.contains(it) && !common.iter().flatten().any(|all| all == it)
        });
        let (variant, clients) = (place.variant.clone(), place.clients.to_string());
        vec![variant, clients, grouped(*tps), format!("{p99_ms:.3}"), own.join(", ")]
    };
    TextTable::new(&["variant", "clients", "tps", "p99 ms", "with"], points.iter().map(row), 1..4)
}

/// It takes the place of earlier figures of the same point.
pub fn keep(place: Place, figures: Figures) {
    FINISHED.lock().unwrap_or_else(PoisonError::into_inner).insert(place, figures);
}

/// From now on a first interrupt ends nothing, and only makes [`has_come`] true.
pub fn defer() {
    IS_DEFERRED.store(true, Ordering::Relaxed);
}

pub fn has_come() -> bool {
    HAS_COME.load(Ordering::Relaxed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_name_only_what_tells_them_apart() {
        let point = |machine: &str, change: &str| {
            let setting = ["study", machine, "reads"].map(str::to_owned);
            let changes = vec!["scale=5".to_owned(), change.to_owned()];
            let place =
                Place { setting, variant: "18".into(), changes, clients: 2, idle_clients: 0 };
            (place, Figures { tps: 100.0, p99_ms: 1.0 })
        };
        let rows = table(&[point("big", "rate=9"), point("small", "rate=7")].into()).rows;
        assert_eq!([&rows[0][4], &rows[1][4]], ["big, rate=9", "small, rate=7"]);
    }
}
