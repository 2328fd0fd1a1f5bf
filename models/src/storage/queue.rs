//! The index of a table whose oldest rows are taken: first its dead entries, and then the others.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use super::heap::{Stamp, Version};
use super::tables::TableLayout;
use crate::base::ids::{PageId, Xid};

/// Its version's `row` is its key.
#[derive(Clone)]
pub(crate) struct Entry {
    pub page: PageId,
    pub version: Rc<Version>,
}

pub(crate) struct Queue {
    /// Entries that are marked dead. A scan passes them without a look at the heap.
    pub marked: u64,
    /// Deleted rows that the long transaction can see.
    pub held: u64,
    /// The deleters of those that some other snapshot may see.
    pub recently_dead: VecDeque<Xid>,
    entries: BTreeMap<u64, Entry>,
    /// Rows from before the run that no scan has reached.
    backlog: Range<u64>,
}

impl Queue {
    pub fn new(marked: u64, held: u64, live: u64) -> Queue {
        let backlog = marked + held..marked + held + live;
        Queue { marked, held, recently_dead: VecDeque::new(), entries: BTreeMap::new(), backlog }
    }

    pub fn end_of_backlog(&self) -> u64 {
        self.backlog.end
    }

    pub fn live(&self) -> u64 {
        self.entries.len() as u64 + (self.backlog.end - self.backlog.start)
    }

    /// The dead rows that a scan has to look at.
    pub fn unmarked(&self) -> u64 {
        self.held + self.recently_dead.len() as u64
    }

    pub fn add(&mut self, entry: Entry) {
        self.entries.insert(entry.version.row, entry);
    }

    /// The first entry from `key` on that is not known to be dead.
    pub fn first_from(&mut self, key: u64, table: &TableLayout) -> Option<Entry> {
        if self.entries.range(key..self.backlog.start.max(key)).next().is_none()
            && let Some(row) = self.backlog.next()
        {
            let version = Rc::new(Version::new(row, Stamp::FROZEN));
            self.add(Entry { page: table.heap_page(row), version });
        }
        self.entries.range(key..).next().map(|(_, entry)| entry.clone())
    }

    /// Returns false if another scan was first.
    pub fn take_out(&mut self, key: u64) -> bool {
        self.entries.remove(&key).is_some()
    }
}
