//! What a long run would have left behind, worked out from the workload instead of simulated.
//!
//! Visits to a page are taken to be independent. The time since a page's last visit or update is
//! then exponential, and an LRU cache holds the pages visited within one characteristic time
//! (Che's approximation). Times here are counted in transactions.

use super::tables::TableLayout;
use super::usage::{Class, Usage};
use crate::process::shmem::{BUFFERS_FILLED, Setup};
use crate::workload::{Key, Pick, Step, Workload};
use crate::xact::xids::LAZY_XID;

/// What the average transaction does to a table, not counting returns to a row just used.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub visits: f64,
    /// Inserts at random keys visit the index, but not the old heap pages.
    pub leaf_visits: f64,
    pub updates: f64,
    pub inserts: f64,
    pub deletes: f64,
    pub locks: f64,
    /// Updates, deletes and locks, apart from those on the page of the one before.
    pub changes: f64,
    /// Its rows are updated, deleted or locked.
    pub has_versions: bool,
}

/// How one page is changed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rhythm {
    /// The mean time between two changes.
    pub interval: f64,
    /// Where they lie further apart than this, the page has left shared buffers between them.
    pub evicted_after: f64,
}

pub(crate) struct Aging {
    pub traffic: Vec<Traffic>,
    /// By table, the dead versions that the long transaction keeps.
    pub held_versions: Vec<f64>,
    pub writes: bool,
    pub xids_per_transaction: f64,
    /// How long an unvisited page stays in shared buffers, and in any memory at all.
    pub stay_in_buffers: f64,
    pub stay_in_memory: f64,
    pub pool: Pool,
}

/// Shared buffers as the run finds them.
pub(crate) struct Pool {
    pub usage: Usage,
    /// Buffers that have never held a page.
    pub unused: u64,
}

impl Aging {
    pub fn new(setup: &Setup, workload: &Workload, tables: &[TableLayout]) -> Aging {
        let total_weight: f64 = workload.transactions.iter().map(|t| t.weight).sum();
        let mut traffic = vec![Traffic::default(); tables.len()];
        let (mut xids, mut writes) = (0.0, false);
        for transaction in &workload.transactions {
            let share = transaction.weight / total_weight;
            let mut has_changed_pick = vec![false; tables.len()];
            transaction.for_each_step(|step, times| {
                if let Some(table) = table_of_new_change(step, &mut has_changed_pick) {
                    traffic[table].changes += times * share;
                }
                xids += if step.is_savepoint() { times * share } else { 0.0 };
                add_traffic(&mut traffic, workload, step, times * share);
            });
            for (part, _) in transaction.parts() {
                let needs_xid = |step: &Step| step.writes() || *step == Step::Notify;
                let writing = transaction.statements[part].iter().any(|it| it.has_step(needs_xid));
                writes |= writing;
                xids += if writing || !setup.settings.on(&LAZY_XID) { share } else { 0.0 };
            }
        }
        let mut classes = Vec::new();
        for (table, traffic) in tables.iter().zip(&traffic) {
            for (rows, visits) in table.classes() {
                let changes = (traffic.updates + traffic.deletes + traffic.locks) * visits;
                classes.push(Class {
                    pages: table.heap_pages() as f64 * rows,
                    visits: traffic.visits * visits,
                    changes,
                });
                let changes = (traffic.leaf_visits - traffic.visits).max(0.0) * visits;
                let leaves = Class {
                    pages: table.leaf_pages() as f64 * rows,
                    visits: traffic.leaf_visits * visits,
                    changes,
                };
                classes.extend((table.indexes > 0).then_some(leaves));
            }
        }
        classes.retain(|class| class.visits > 0.0);
        let all_buffers = setup.buffers() as f64;
        let buffers = (all_buffers * setup.settings.number(&BUFFERS_FILLED)).ceil();
        let used = buffers.min(classes.iter().map(|class| class.pages).sum());
        // A checked run has few pages, and should still evict them.
        let is_tiny = setup.shrunk && all_buffers < 256.0;
        let pool = Pool {
            usage: Usage::of(&classes, buffers),
            unused: if is_tiny { 0 } else { (all_buffers - used) as u64 },
        };
        let classes: Vec<(f64, f64)> =
            classes.iter().map(|class| (class.pages, class.visits)).collect();
        let uncounted_xids = setup.long_transaction.map_or(0, |long| long.uncounted_age) as f64;
        let uncounted = if xids > 0.0 { uncounted_xids / xids } else { 0.0 };
        let held = |(table, it): (usize, &Traffic)| {
            setup.past.of_table(table).held + uncounted * (it.updates + it.deletes)
        };
        Aging {
            held_versions: traffic.iter().enumerate().map(held).collect(),
            traffic,
            writes,
            xids_per_transaction: xids,
            stay_in_buffers: characteristic_time(&classes, buffers),
            // The kernel's cache holds a second copy of what is in shared buffers.
            stay_in_memory: characteristic_time(
                &classes,
                buffers.max(setup.memory.caches - buffers),
            ),
            pool,
        }
    }

    /// For a page with so many visits and changes a transaction.
    pub fn rhythm(&self, visits: f64, changes: f64) -> Rhythm {
        let interval = 1.0 / changes.max(f64::MIN_POSITIVE.sqrt());
        if self.stay_in_buffers == f64::INFINITY {
            return Rhythm { interval, evicted_after: f64::INFINITY };
        }
        // From one visit to the next, the page is evicted, changed or merely read.
        let visits = visits.max(1.0 / interval);
        let evicted = libm::exp(-visits * self.stay_in_buffers);
        let changed = (1.0 - evicted) / (visits * interval);
        Rhythm { interval, evicted_after: interval * libm::log1p(changed / evicted) }
    }
}

/// The table of a step that changes another heap page than the last such step did.
fn table_of_new_change(step: &Step, has_changed_pick: &mut [bool]) -> Option<usize> {
    let rows = step.rows().filter(|rows| rows.row != Pick::Next)?;
    let changes = matches!(step, Step::Update(_) | Step::Delete(_) | Step::Lock(_));
    let was_changed = has_changed_pick[rows.table_index] && rows.row == Pick::Same;
    has_changed_pick[rows.table_index] = was_changed || changes;
    (changes && !was_changed).then_some(rows.table_index)
}

fn add_traffic(traffic: &mut [Traffic], workload: &Workload, step: &Step, times: f64) {
    let Some(rows) = step.rows() else { return };
    let declared = &workload.tables[rows.table_index];
    let inserts = matches!(step, Step::Insert(_));
    for &parent in declared.parents.iter().filter(|_| inserts) {
        let parent = &mut traffic[parent];
        (parent.visits, parent.leaf_visits) = (parent.visits + times, parent.leaf_visits + times);
        (parent.locks, parent.changes) = (parent.locks + times, parent.changes + times);
        parent.has_versions = true;
    }
    let table = &mut traffic[rows.table_index];
    let appends = inserts && declared.key == Key::Ascending;
    let is_scattered =
        matches!(rows.row, Pick::Random | Pick::Home) && !appends && rows.among.is_none();
    table.leaf_visits += if is_scattered { times } else { 0.0 };
    table.has_versions |= step.writes() && !inserts;
    match step {
        Step::Insert(_) => return table.inserts += times,
        Step::Update(_) if rows.row != Pick::Next => table.updates += times,
        Step::Delete(_) => table.deletes += times,
        Step::Lock(_) => table.locks += times,
        _ => {}
    }
    if is_scattered {
        table.visits += times;
    }
}

/// The time within which `capacity` different pages are visited. Each class is a count of pages
/// and their visits in a transaction.
fn characteristic_time(classes: &[(f64, f64)], capacity: f64) -> f64 {
    if classes.iter().map(|class| class.0).sum::<f64>() <= capacity {
        return f64::INFINITY;
    }
    let cached = |time: f64| -> f64 {
        classes.iter().map(|(pages, visits)| -pages * libm::expm1(-visits / pages * time)).sum()
    };
    let (mut short, mut long) = (1e-6_f64, 1e30_f64);
    for _ in 0..64 {
        let middle = (short * long).sqrt();
        (short, long) = if cached(middle) < capacity { (middle, long) } else { (short, middle) };
    }
    long
}

#[cfg(test)]
mod tests {
    use super::*;
    use pgcurve_sim::Stream;

    #[test]
    fn the_characteristic_time_predicts_the_hits_of_a_real_lru_cache() {
        let (classes, capacity) = ([(100.0, 1.0), (1000.0, 1.0)], 300);
        let mut random = Stream::new(1, "test", 0);
        let (mut cache, mut hits) = (Vec::new(), [0.0; 2]);
        for _ in 0..50_000 {
            for (class, (pages, _)) in classes.iter().enumerate() {
                let page = (class, random.below(*pages as u64));
                hits[class] += f64::from(cache.contains(&page)) / 50_000.0;
                cache.retain(|other| *other != page);
                cache.insert(0, page);
                cache.truncate(capacity);
            }
        }
        let time = characteristic_time(&classes, capacity as f64);
        for ((pages, visits), hits) in classes.into_iter().zip(hits) {
            assert!((1.0 - libm::exp(-visits / pages * time) - hits).abs() < 0.01);
        }
        assert_eq!(characteristic_time(&classes, 1100.0), f64::INFINITY);
    }
}
