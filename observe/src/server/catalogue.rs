//! What is known of the tables, from the catalogue, a schema dump or `pg_stat_user_tables`.

use std::collections::BTreeMap;

use pgcurve_experiment::input::InputError;
use pgcurve_experiment::input::psql::{Listing, is_true};
use pgcurve_experiment::input::table::Row;

use crate::sql::Name;
use crate::sql::schema::{Dump, Fact};

/// PostgreSQL has no limit, but a circle in a damaged file must end.
const LEVELS_MAX: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Activity {
    pub live: f64,
    pub sequential_scans: f64,
    pub index_scans: f64,
    pub inserts: f64,
    pub updates: f64,
    pub hot_updates: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    /// As the planner knows them.
    pub rows: Option<f64>,
    pub pages: f64,
    pub activity: Option<Activity>,
    pub indexes: Option<u32>,
    pub has_sequence: bool,
    pub is_unlogged: bool,
    pub references: Vec<String>,
    pub partition_key: Vec<String>,
    pub partitions: u32,
    parent: Option<String>,
}

/// By the tables' short names.
#[derive(Default)]
pub(super) struct Catalogue(BTreeMap<String, Table>);

fn name_in(listing: &Listing, row: &Row, [schema, table]: [&str; 2]) -> String {
    Name::new(listing.text(row, schema), listing.text(row, table)).short()
}

impl Catalogue {
    fn entry(&mut self, listing: &Listing, row: &Row) -> &mut Table {
        self.0.entry(name_in(listing, row, ["schemaname", "relname"])).or_default()
    }

    /// Of several snapshots, that with the higher counts is kept.
    pub fn add_counts(&mut self, listing: &Listing) -> Result<(), InputError> {
        let columns =
            ["n_live_tup", "seq_scan", "idx_scan", "n_tup_ins", "n_tup_upd", "n_tup_hot_upd"]
                .map(|it| listing.column(&[it]));
        for row in &listing.rows {
            let count = |place: usize| {
                Ok::<f64, InputError>(
                    columns[place].map_or(Ok(None), |it| it.amount(row))?.unwrap_or(0.0),
                )
            };
            let new = Activity {
                live: count(0)?,
                sequential_scans: count(1)?,
                index_scans: count(2)?,
                inserts: count(3)?,
                updates: count(4)?,
                hot_updates: count(5)?,
            };
            let known = &mut self.entry(listing, row).activity;
            *known = known
                .filter(|old| old.inserts + old.updates > new.inserts + new.updates)
                .or(Some(new));
        }
        Ok(())
    }

    pub fn add_tables(&mut self, listing: &Listing) -> Result<(), InputError> {
        let (rows, [pages, indexes]) = (
            listing.required(&["reltuples"])?,
            ["relpages", "indexes"].map(|it| listing.column(&[it])),
        );
        for row in &listing.rows {
            let table = self.entry(listing, row);
            // -1 stands for a table that was never analysed.
            table.rows = if rows.text(row).starts_with('-') { None } else { rows.amount(row)? };
            table.pages = pages
                .filter(|it| !it.text(row).starts_with('-'))
                .map_or(Ok(None), |it| it.amount(row))?
                .unwrap_or(0.0);
            table.indexes = indexes
                .map_or(Ok(None), |it| it.amount(row))?
                .map(|count| count as u32)
                .or(table.indexes);
            table.has_sequence |= is_true(listing.text(row, "has_sequence"));
            table.is_unlogged |= listing.text(row, "relpersistence") == "u";
            table.partition_key.extend(
                Some(listing.text(row, "partition_key").to_owned()).filter(|it| !it.is_empty()),
            );
            let parent = Some(name_in(listing, row, ["parent_schema", "parent"]))
                .filter(|it| !it.is_empty());
            table.parent = parent.or(table.parent.take());
        }
        Ok(())
    }

    pub fn add_keys(&mut self, listing: &Listing) {
        self.0.values_mut().for_each(|table| table.references.clear());
        for row in &listing.rows {
            let referenced = name_in(listing, row, ["referenced_schema", "referenced"]);
            self.entry(listing, row).references.push(referenced);
        }
    }

    /// A table that is known already is not counted twice.
    pub fn add_dump(&mut self, dump: Dump) {
        for (name, _) in dump.facts.iter().filter(|it| it.1 == Fact::Exists) {
            let table = self.0.entry(name.short()).or_default();
            (table.indexes, table.references) = (Some(0), Vec::new());
        }
        for (name, fact) in dump.facts {
            let table = self.0.entry(name.short()).or_default();
            match fact {
                Fact::Exists => {}
                Fact::Index => *table.indexes.get_or_insert(0) += 1,
                Fact::Sequence => table.has_sequence = true,
                Fact::Unlogged => table.is_unlogged = true,
                Fact::References(other) => table.references.push(other.short()),
                Fact::PartitionOf(parent) => table.parent = Some(parent.short()),
                Fact::PartitionKey(column) => table.partition_key.push(column),
            }
        }
    }

    /// A name without a schema may be found through the search path.
    pub fn key_of(&self, name: &Name) -> String {
        let (short, ending) = (name.short(), format!(".{}", name.table));
        let elsewhere =
            || self.0.keys().find(|key| name.schema.is_none() && key.ends_with(&ending)).cloned();
        if self.0.contains_key(&short) { short } else { elsewhere().unwrap_or(short) }
    }

    /// With its partitions added up.
    pub fn table(&self, key: &str) -> Table {
        let mut whole = self.0.get(key).cloned().unwrap_or_default();
        let is_below = |table: &&Table| {
            let parent = |it: &&Table| self.0.get(it.parent.as_ref()?);
            std::iter::successors(Some(*table), parent)
                .take(LEVELS_MAX)
                .any(|it| it.parent.as_deref() == Some(key))
        };
        for part in self.0.values().filter(|it| it.partition_key.is_empty()).filter(is_below) {
            // The planner's count of a partitioned table is the sum already.
            let is_first = whole.partitions == 0;
            whole.rows = part
                .rows
                .map(|rows| rows + whole.rows.filter(|_| !is_first).unwrap_or(0.0))
                .or(whole.rows);
            (whole.partitions, whole.pages) = (whole.partitions + 1, whole.pages + part.pages);
            whole.is_unlogged = part.is_unlogged && (is_first || whole.is_unlogged);
            whole.indexes = whole.indexes.max(part.indexes);
            if let Some(own) = part.activity {
                let sum = whole.activity.get_or_insert_default();
                (sum.live, sum.inserts) = (sum.live + own.live, sum.inserts + own.inserts);
                (sum.updates, sum.hot_updates) =
                    (sum.updates + own.updates, sum.hot_updates + own.hot_updates);
            }
        }
        whole
    }

    pub fn knows_indexes(&self) -> bool {
        self.0.values().any(|table| table.indexes.is_some())
    }
}

impl Table {
    /// The counter of live rows starts again at a reset, and the planner's count is only as new as the last ANALYZE.
    pub fn size(&self) -> Option<f64> {
        self.rows.filter(|&rows| rows > 0.0).or(self.activity.map(|it| it.live)).or(self.rows)
    }
}
