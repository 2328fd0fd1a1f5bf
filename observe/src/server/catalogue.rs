//! What is known of the tables, from the catalogue, a schema dump or `pg_stat_user_tables`.

use std::collections::BTreeMap;

use pgcurve_experiment::input::InputError;
use pgcurve_experiment::input::psql::{Listing, is_true};
use pgcurve_experiment::input::table::Row;

use crate::sql::schema::{Dump, Fact, Trigger};
use crate::sql::{Meaning, Name, Use, Verb};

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
    deletes: f64,
}

impl Activity {
    fn writes(&self) -> [f64; 3] {
        [self.inserts, self.updates, self.deletes]
    }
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
    /// The columns of each index, if all of them are known.
    indexed: Option<Vec<Vec<String>>>,
    /// The rows that each INSERT of a dump puts in, if it tells.
    fillings: Vec<Option<u64>>,
    parent: Option<String>,
    /// Of the first of several snapshots.
    earlier: Option<Activity>,
    view: Option<Meaning>,
    triggers: Vec<Trigger>,
}

/// By the tables' short names.
#[derive(Default)]
pub(super) struct Catalogue {
    tables: BTreeMap<String, Table>,
    routines: Vec<(Name, Meaning)>,
}

fn name_in(listing: &Listing, row: &Row, [schema, table]: [&str; 2]) -> String {
    Name::new(listing.text(row, schema), listing.text(row, table)).short()
}

impl Catalogue {
    fn entry(&mut self, listing: &Listing, row: &Row) -> &mut Table {
        self.tables.entry(name_in(listing, row, ["schemaname", "relname"])).or_default()
    }

    /// Of several snapshots, that with the higher counts is the later.
    pub fn add_counts(&mut self, listing: &Listing) -> Result<(), InputError> {
        let columns = [
            "n_live_tup",
            "seq_scan",
            "idx_scan",
            "n_tup_ins",
            "n_tup_upd",
            "n_tup_hot_upd",
            "n_tup_del",
        ]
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
                deletes: count(6)?,
            };
            let table = self.entry(listing, row);
            let mut all =
                Vec::from_iter(table.earlier.into_iter().chain(table.activity).chain([new]));
            all.sort_by(|a, b| a.writes().iter().sum::<f64>().total_cmp(&b.writes().iter().sum()));
            (table.activity, table.earlier) = (all.pop(), all.first().copied());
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
        self.tables.values_mut().for_each(|table| table.references.clear());
        for row in &listing.rows {
            let referenced = name_in(listing, row, ["referenced_schema", "referenced"]);
            self.entry(listing, row).references.push(referenced);
        }
    }

    /// A table that is known already is not counted twice.
    pub fn add_dump(&mut self, dump: Dump) {
        for (name, _) in dump.facts.iter().filter(|it| it.1 == Fact::Exists) {
            let table = self.tables.entry(name.short()).or_default();
            (table.indexes, table.references) = (Some(0), Vec::new());
            table.indexed = (!dump.runs_code).then(Vec::new);
        }
        self.routines.extend(dump.routines);
        for (name, fact) in dump.facts {
            let table = self.tables.entry(name.short()).or_default();
            match fact {
                Fact::Exists => {}
                Fact::Unread => table.indexed = None,
                Fact::View(meaning) => table.view = Some(meaning),
                Fact::Trigger(trigger) => table.triggers.push(trigger),
                Fact::Filled(rows) => table.fillings.push(rows),
                Fact::Index(columns) => {
                    *table.indexes.get_or_insert(0) += 1;
                    table.indexed.iter_mut().for_each(|all| all.push(columns.clone()));
                }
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
        let elsewhere = || {
            self.tables.keys().find(|key| name.schema.is_none() && key.ends_with(&ending)).cloned()
        };
        if self.tables.contains_key(&short) { short } else { elsewhere().unwrap_or(short) }
    }

    /// With its partitions added up.
    pub fn table(&self, key: &str) -> Table {
        let mut whole = self.tables.get(key).cloned().unwrap_or_default();
        let is_below = |table: &&Table| {
            let parent = |it: &&Table| self.tables.get(it.parent.as_ref()?);
            std::iter::successors(Some(*table), parent)
                .take(LEVELS_MAX)
                .any(|it| it.parent.as_deref() == Some(key))
        };
        for part in self.tables.values().filter(|it| it.partition_key.is_empty()).filter(is_below) {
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

    pub fn view(&self, name: &Name) -> Option<&Meaning> {
        self.tables.get(&self.key_of(name))?.view.as_ref()
    }

    pub fn routine(&self, name: &Name) -> Option<&Meaning> {
        let is_it = |own: &Name| {
            own.table == name.table && (name.schema.is_none() || own.short() == name.short())
        };
        self.routines.iter().find(|it| is_it(&it.0)).map(|it| &it.1)
    }

    /// The bodies of those that a use fires, each with whether it does so for each row.
    pub fn triggers_of(&self, used: &Use) -> impl Iterator<Item = (&Meaning, bool)> {
        let all = self.tables.get(&self.key_of(&used.name)).into_iter().flat_map(|it| &it.triggers);
        let verb = Some(used.verb.name()).filter(|_| used.verb != Verb::Read);
        let fired = all.filter(move |it| it.verbs.iter().any(|own| Some(own.as_str()) == verb));
        fired.filter_map(|it| Some((self.routine(&it.function)?, it.is_for_each_row)))
    }

    /// The rows that each table had inserted, updated and deleted between two snapshots. A partition's
    /// count for its whole table.
    pub fn rows_written(&self) -> BTreeMap<String, [f64; 3]> {
        let mut rows: BTreeMap<String, [f64; 3]> = BTreeMap::new();
        for (key, table) in &self.tables {
            let Some((earlier, later)) = table.earlier.zip(table.activity) else { continue };
            let parent = |key: &&String| self.tables.get(*key)?.parent.as_ref();
            let top =
                std::iter::successors(Some(key), parent).take(LEVELS_MAX).last().unwrap_or(key);
            let sums = rows.entry(top.clone()).or_default();
            (0..3).for_each(|place| {
                sums[place] += (later.writes()[place] - earlier.writes()[place]).max(0.0)
            });
        }
        rows
    }

    /// The tables that `pgbench -i` makes, unless something else is known of them.
    pub fn add_those_of_pgbench(&mut self, scale: u64) {
        for (name, rows, on_a_page) in [
            ("accounts", 1e5, 61.0),
            ("tellers", 10.0, 185.0),
            ("branches", 1.0, 226.0),
            ("history", 0.0, 157.0),
        ] {
            let rows = rows * scale as f64;
            let indexes = Some(u32::from(rows > 0.0));
            let indexed = Some(vec![vec![format!("{}id", &name[..1])]]);
            let table = Table {
                rows: Some(rows),
                pages: rows / on_a_page,
                indexes,
                indexed,
                ..Table::default()
            };
            self.tables.entry(format!("pgbench_{name}")).or_insert(table);
        }
    }

    pub fn knows_indexes(&self) -> bool {
        self.tables
            .iter()
            .any(|(key, table)| table.indexes.is_some() && !key.starts_with("pgbench_"))
    }
}

impl Table {
    /// Whether it is known to have no index with any of these columns.
    pub fn lacks_index_on(&self, columns: &[String]) -> bool {
        let may_serve =
            |own: &Vec<String>| own.is_empty() || own.iter().any(|it| columns.contains(it));
        self.partitions == 0 && self.indexed.as_ref().is_some_and(|all| !all.iter().any(may_serve))
    }

    /// Its rows once the dump has run.
    pub fn filled(&self) -> Option<f64> {
        let rows: f64 = self.fillings.iter().map(|it| Some((*it)? as f64)).sum::<Option<f64>>()?;
        (rows > 0.0).then_some(rows)
    }

    /// The counter of live rows starts again at a reset, and the planner's count is only as new as the last ANALYZE.
    pub fn size(&self) -> Option<f64> {
        self.rows.filter(|&rows| rows > 0.0).or(self.activity.map(|it| it.live)).or(self.rows)
    }
}
