//! What inserts and deletes change about a table: its size, its sequence and its dead rows.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use pgcurve_sim::Word;
use rustc_hash::FxHashMap;

use super::queue::Queue;
use super::tables::TableLayout;
use crate::process::shmem::Setup;
use crate::workload::{Key, Table};

/// What the run has done to a table's rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Changes {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
    pub locks: u64,
    /// Of the updates and the locks, those that needed a MultiXact.
    pub shared_updates: u64,
    pub shared_locks: u64,
}

pub(crate) struct Growth {
    changes: Cell<Changes>,
    /// The pages added to the table, to each partition and to each index.
    pub added_pages: RefCell<FxHashMap<u32, u64>>,
    /// The free space map: new pages that nobody has taken, and how many vacuum has emptied.
    pub spare_pages: RefCell<VecDeque<u64>>,
    pub emptied_pages: Cell<u64>,
    /// The next value of the sequence, if the key is ascending.
    pub sequence: Option<Word>,
    /// For each index of such a table, every entry that it has had.
    pub index_entries: Vec<Cell<u64>>,
    /// Deleted rows that vacuum has yet to remove, unless it is a queue.
    pub dead_rows: Cell<u64>,
    pub queue: RefCell<Queue>,
}

impl Growth {
    /// `held` is how many of its dead rows the long transaction keeps.
    pub fn new(
        setup: &Setup,
        place: usize,
        table: &Table,
        layout: &TableLayout,
        held: f64,
    ) -> Growth {
        let past = setup.past.of_table(place);
        let rows = if table.rows == 0 { 0 } else { layout.rows };
        let live = (rows as f64 + past.growth) as u64;
        let queue = match table.is_queue {
            true => Queue::new(past.removable as u64, held as u64, live),
            false => Queue::new(0, 0, rows),
        };
        let sequence =
            (table.key == Key::Ascending).then(|| setup.computer.padded_word("sequence"));
        sequence.inspect(|&word| setup.computer.poke(word, queue.end_of_backlog()));
        Growth {
            changes: Cell::default(),
            added_pages: RefCell::default(),
            spare_pages: RefCell::default(),
            emptied_pages: Cell::new(past.removable as u64 / layout.rows_per_page),
            sequence,
            index_entries: sequence.map_or_else(Vec::new, |_| {
                vec![Cell::new(queue.end_of_backlog()); table.indexes as usize]
            }),
            dead_rows: Cell::new(past.removable as u64),
            queue: RefCell::new(queue),
        }
    }

    pub fn changes(&self) -> Changes {
        self.changes.get()
    }

    pub fn count(&self, which: impl FnOnce(&mut Changes) -> &mut u64) {
        let mut changes = self.changes.get();
        *which(&mut changes) += 1;
        self.changes.set(changes);
    }
}
