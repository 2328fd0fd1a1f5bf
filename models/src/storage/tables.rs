//! Where a table's rows and index keys lie, page by page.

use std::ops::Range;

use crate::base::ids::{PAGE_BYTES, PageId};
use crate::base::settings::Settings;
use crate::wal::UNLOGGED_TABLES;
use crate::workload::{Key, Skew, Table};

/// For [`crate::Settings::waive`]: waits for rows. Small tables grow, and skew goes.
pub const ROW_LOCKS: &str = "row-locks";

/// Among so many rows, two transactions seldom want the same.
const UNCONTENDED_ROWS: u64 = 100_000;
/// An index on ascending keys is as deep as these need, however few rows its table starts with.
const QUEUE_KEYS_MIN: u64 = 10_000;
const GROWING_KEYS_MIN: u64 = 1_000_000;
/// A page's header, and a row's header with its pointer.
const PAGE_HEADER_BYTES: u64 = 24;
const ROW_HEADER_BYTES: u64 = 28;
const FIRST_USER_OID: u32 = 16384;
/// As on a real server: a table also takes OIDs for two types, and a primary key for its constraint.
const OIDS_PER_TABLE: u32 = 3;
const OIDS_PER_PRIMARY_KEY: u32 = 2;
/// For a four-byte key, at the default fill factor.
const KEYS_PER_INNER_PAGE: u64 = 285;
/// Keeps the blocks of one level of an index apart from the next level's.
const LEVEL_SHIFT: u32 = 56;

pub(crate) struct TableLayout {
    /// The table's OID. Those of its partitions follow it, and then those of each index in turn.
    pub relation: u32,
    /// The table and its partitions.
    relations: u32,
    pub indexes: u32,
    pub is_logged: bool,
    pub rows: u64,
    pub rows_per_page: u64,
    /// The rows of one unit of scale, such as a warehouse.
    pub rows_per_home: u64,
    /// It lies on one page, and is read without its index.
    pub scanned: bool,
    /// The rows of one partition, if it has partitions.
    partition_rows: Option<u64>,
    skew: Option<Skew>,
    /// No row is favoured, because waits for rows are waived.
    spreads: bool,
    pub keys_per_leaf: u64,
    /// Keys under one page of each level, from the root down.
    keys_under_page: Vec<u64>,
}

/// For each of a table's relations.
fn oids_before_index(index: u32) -> u32 {
    OIDS_PER_TABLE + if index == 0 { 0 } else { OIDS_PER_PRIMARY_KEY + index - 1 }
}

impl TableLayout {
    pub fn of_all(tables: &[Table], settings: &Settings) -> Vec<TableLayout> {
        let mut next_oid = FIRST_USER_OID;
        let layout = |table: &Table| {
            let relation = next_oid;
            let relations = 1 + table.partitions;
            next_oid += relations * oids_before_index(table.indexes);
            let rows = table.rows_under(settings).max(1);
            let spreads = settings.waived.contains(ROW_LOCKS) && table.rows > 0;
            let growth = if spreads { UNCONTENDED_ROWS.div_ceil(rows) } else { 1 };
            let rows = rows * growth;
            let partition_rows =
                (table.partitions > 0).then(|| rows.div_ceil(table.partitions.into()));
            let keys_so_far = match table.key {
                Key::Random => 0,
                Key::Ascending if table.is_queue => QUEUE_KEYS_MIN,
                Key::Ascending => GROWING_KEYS_MIN,
            };
            let keys_in_index = rows.max(keys_so_far).div_ceil(table.partitions.max(1).into());
            let scanned = rows <= table.scan_up_to_rows;
            let grow = |&keys: &u64| {
                (keys < keys_in_index).then(|| keys.saturating_mul(KEYS_PER_INNER_PAGE))
            };
            let mut keys_under_page: Vec<u64> =
                std::iter::successors(Some(table.keys_per_leaf), grow).collect();
            keys_under_page.reverse();
            TableLayout {
                relation,
                relations,
                indexes: table.indexes,
                is_logged: table.logged && !settings.on(&UNLOGGED_TABLES),
                rows,
                rows_per_page: if scanned { rows } else { table.rows_per_page },
                rows_per_home: table.rows.max(1) * growth,
                scanned,
                partition_rows,
                skew: table.skew.filter(|_| !spreads),
                spreads,
                keys_per_leaf: table.keys_per_leaf,
                keys_under_page,
            }
        };
        tables.iter().map(layout).collect()
    }

    pub fn is_partitioned(&self) -> bool {
        self.partition_rows.is_some()
    }

    /// The keys of each partition.
    pub fn partition_ranges(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let (rows, step) = (self.rows, self.partition_rows.unwrap_or(self.rows));
        (0..rows.div_ceil(step)).map(move |number| number * step..rows.min((number + 1) * step))
    }

    /// The table or the partition that holds a row.
    pub fn relation_of(&self, row: u64) -> u32 {
        self.relation + self.place_of(row) * OIDS_PER_TABLE
    }

    pub fn indexes_of(&self, row: u64) -> impl Iterator<Item = u32> + use<> {
        let (first, relations, place) = (self.relation, self.relations, self.place_of(row));
        (0..self.indexes).map(move |index| {
            let stride = if index == 0 { OIDS_PER_PRIMARY_KEY } else { 1 };
            first + relations * oids_before_index(index) + place * stride
        })
    }

    /// Among the table and its partitions.
    fn place_of(&self, row: u64) -> u32 {
        self.partition_rows.map_or(0, |rows| 1 + (row / rows) as u32)
    }

    /// The row for a draw from 0 to 1.
    pub fn row_at(&self, draw: f64) -> u64 {
        let share = match self.skew {
            None => draw,
            Some(Skew { rows, visits }) if draw < visits => draw / visits * rows,
            Some(Skew { rows, visits }) => rows + (draw - visits) / (1.0 - visits) * (1.0 - rows),
        };
        ((share * self.rows as f64) as u64).min(self.rows - 1)
    }

    /// The same among the first so many rows, if a step says so.
    pub fn row_among(&self, among: Option<u64>, draw: f64) -> u64 {
        match among.filter(|_| !self.spreads) {
            Some(among) => (draw * among.min(self.rows) as f64) as u64,
            None => self.row_at(draw),
        }
    }

    /// Shares of the rows, each with its share of the visits.
    pub fn classes(&self) -> Vec<(f64, f64)> {
        let halves = |Skew { rows, visits }: Skew| vec![(rows, visits), (1.0 - rows, 1.0 - visits)];
        self.skew.map_or_else(|| vec![(1.0, 1.0)], halves)
    }

    /// How many times as often as the average a row is picked.
    pub fn heat(&self, row: u64) -> f64 {
        match self.skew {
            None => 1.0,
            Some(Skew { rows, visits }) if (row as f64) < rows * self.rows as f64 => visits / rows,
            Some(Skew { rows, visits }) => (1.0 - visits) / (1.0 - rows),
        }
    }

    /// The data of a row that fills its share of a page.
    pub fn row_bytes(&self) -> u64 {
        ((PAGE_BYTES - PAGE_HEADER_BYTES) / self.rows_per_page).saturating_sub(ROW_HEADER_BYTES)
    }

    pub fn index_levels(&self) -> usize {
        self.keys_under_page.len()
    }

    pub fn heap_pages(&self) -> u64 {
        self.rows.div_ceil(self.rows_per_page)
    }

    pub fn leaf_pages(&self) -> u64 {
        self.rows.div_ceil(self.keys_per_leaf)
    }

    /// A page of the visibility map (0) or of a level of the free space map (1 to 3).
    pub fn map_page(&self, map: u64, row: u64) -> PageId {
        const HEAP_PAGES_PER_MAP_PAGE: u64 = 4000;
        let block = row / self.rows_per_page / HEAP_PAGES_PER_MAP_PAGE.pow(map.max(1) as u32);
        PageId { relation: self.relation, block: (1 + map) << LEVEL_SHIFT | block }
    }

    pub fn heap_page(&self, row: u64) -> PageId {
        PageId { relation: self.relation_of(row), block: row / self.rows_per_page }
    }

    /// The pages of a descent, root first. The metapage is cached by each backend.
    pub fn index_path(&self, index: u32, row: u64) -> impl Iterator<Item = PageId> + '_ {
        let row = self.partition_rows.map_or(row, |rows| row % rows);
        // Ascending keys outgrow the root, and then come round again.
        let row = if row < self.keys_under_page[0] { row } else { row % self.keys_under_page[0] };
        let levels = self.keys_under_page.iter().zip(0u64..);
        levels.map(move |(keys, level)| PageId {
            relation: index,
            block: level << LEVEL_SHIFT | (row / keys),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oids_are_spaced_as_on_a_real_server() {
        let table: Table =
            ron::from_str(r#"(name: "t", rows: 4, indexes: 2, partitions: 4, fixed: true)"#)
                .unwrap();
        let layout = &TableLayout::of_all(&[table], &Settings::default())[0];
        let oids = |row| [layout.relation_of(row)].into_iter().chain(layout.indexes_of(row));
        // After pgbench's --partitions and a CREATE INDEX on release 15.
        let steps: Vec<u32> = oids(2).zip(oids(1)).map(|(next, last)| next - last).collect();
        assert_eq!(steps, [3, 2, 1]);
        let all: std::collections::BTreeSet<u32> = (0..4).flat_map(oids).collect();
        assert_eq!(all.len(), 12);
    }
}
