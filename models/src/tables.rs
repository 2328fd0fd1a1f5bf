//! Where a table's rows and index keys lie, page by page.

use crate::buffers::PageId;
use crate::settings::{Setting, SettingKind::Whole, Settings, settings};
use crate::workload::Table;

settings! {
    SCALE = Setting::new("scale", Whole(1, 1_000_000), "100", "pgbench's scale, or DBT-2's warehouses.");
}

const FIRST_USER_OID: u32 = 16384;
/// For a four-byte key, at the default fill factors.
const KEYS_PER_LEAF: u64 = 366;
const KEYS_PER_INNER_PAGE: u64 = 285;
/// Keeps the blocks of one level of an index apart from the next level's.
const LEVEL_SHIFT: u32 = 56;

pub(crate) struct TableLayout {
    /// The table's OID. Those of its indexes follow it.
    pub relation: u32,
    pub indexes: u32,
    pub rows: u64,
    pub rows_per_page: u64,
    /// Keys under one page of each level, from the root down.
    keys_under_page: Vec<u64>,
}

impl TableLayout {
    pub fn of_all(tables: &[Table], settings: &Settings) -> Vec<TableLayout> {
        let mut next_oid = FIRST_USER_OID;
        let layout = |table: &Table| {
            let relation = next_oid;
            next_oid += 1 + table.indexes;
            let rows = (table.rows * settings.whole(&SCALE)).max(1);
            let grow =
                |&keys: &u64| (keys < rows).then(|| keys.saturating_mul(KEYS_PER_INNER_PAGE));
            let mut keys_under_page: Vec<u64> =
                std::iter::successors(Some(KEYS_PER_LEAF), grow).collect();
            keys_under_page.reverse();
            TableLayout {
                relation,
                indexes: table.indexes,
                rows,
                rows_per_page: table.rows_per_page,
                keys_under_page,
            }
        };
        tables.iter().map(layout).collect()
    }

    pub fn index_relations(&self) -> std::ops::Range<u32> {
        self.relation + 1..self.relation + 1 + self.indexes
    }

    pub fn heap_page(&self, row: u64) -> PageId {
        PageId { relation: self.relation, block: row / self.rows_per_page }
    }

    /// The pages of a descent, root first. The metapage is cached by each backend.
    pub fn index_path(&self, row: u64) -> impl Iterator<Item = PageId> + '_ {
        let levels = self.keys_under_page.iter().zip(0u64..).filter(|_| self.indexes > 0);
        levels.map(move |(keys, level)| PageId {
            relation: self.relation + 1,
            block: level << LEVEL_SHIFT | (row / keys),
        })
    }
}
