//! pg_stat_statements: one snapshot, and what ran between two.

use std::collections::BTreeMap;

use pgcurve_experiment::input::psql::{Column, Listing, is_true};
use pgcurve_experiment::input::table::Row;
use pgcurve_experiment::input::{InputError, Source};

use super::counters::time_of;
use crate::sql::{Asked, Kind, Meaning, scrubbed, shape};

/// A reset sets back nearly all entries, and an eviction only rare ones.
const SET_BACK_SHARE_MAX: f64 = 0.1;
const PAGE_BYTES: f64 = 8192.0;
/// A record that names a page has at least so many.
const RECORD_BYTES_MIN: f64 = 46.0;

/// Counts over some time. All but the first two may be missing from a file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub calls: f64,
    pub exec_ms: f64,
    /// The calls that were still to come at a few moments on the way, or else 0.
    pub calls_to_come: [f64; 4],
    pub plans: Option<f64>,
    pub plan_ms: Option<f64>,
    pub rows: Option<f64>,
    pub blocks: Option<f64>,
    pub read_ms: Option<f64>,
    pub wal_records: Option<f64>,
    pub wal_bytes: Option<f64>,
    pub wal_images: Option<f64>,
}

#[derive(Clone, Debug)]
struct Line {
    id: String,
    /// Scrubbed.
    sql: String,
    role: String,
    database: String,
    is_nested: Option<bool>,
    counts: Counts,
}

pub(super) struct Snapshot {
    pub file: String,
    pub at_s: Option<f64>,
    lines: Vec<Line>,
    columns: usize,
    /// The database that `capture` was connected to.
    captured: Option<String>,
}

/// All entries of one shape.
#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub ids: Vec<String>,
    pub sql: String,
    pub meaning: Meaning,
    pub is_nested: bool,
    pub counts: Counts,
}

pub(super) struct Ran {
    pub entries: Vec<Entry>,
    /// The number of the database, if the files give it.
    pub database: String,
    /// Those of the other databases.
    pub elsewhere: Vec<Entry>,
    /// What the busiest role's sessions have set for themselves, and how often since the reset.
    pub asked_by_sessions: BTreeMap<Asked, f64>,
}

impl Counts {
    pub fn plus(self, other: Counts, factor: f64) -> Counts {
        let both = |a: Option<f64>, b: Option<f64>| Some((a? + factor * b?).max(0.0));
        Counts {
            calls: self.calls + factor * other.calls,
            exec_ms: (self.exec_ms + factor * other.exec_ms).max(0.0),
            calls_to_come: std::array::from_fn(|at| {
                self.calls_to_come[at] + factor * other.calls_to_come[at]
            }),
            plans: both(self.plans, other.plans),
            plan_ms: both(self.plan_ms, other.plan_ms),
            rows: both(self.rows, other.rows),
            blocks: both(self.blocks, other.blocks),
            read_ms: both(self.read_ms, other.read_ms),
            wal_records: both(self.wal_records, other.wal_records),
            wal_bytes: both(self.wal_bytes, other.wal_bytes),
            wal_images: both(self.wal_images, other.wal_images),
        }
    }

    /// Those of its records alone. How many images it writes hangs on the checkpoints, which the model
    /// has. An image can be smaller than its page, so where images are most of the WAL nothing is known.
    pub fn record_bytes(&self) -> Option<f64> {
        let bytes = self.wal_bytes? - PAGE_BYTES * self.wal_images.unwrap_or(0.0);
        (bytes >= RECORD_BYTES_MIN * self.wal_records?).then_some(bytes)
    }

    pub fn time_ms(&self) -> f64 {
        self.exec_ms + self.plan_ms.unwrap_or(0.0)
    }
}

impl Entry {
    /// It is a statement of the workload. BEGIN and COMMIT come with their block.
    pub fn is_sent(&self) -> bool {
        !matches!(self.meaning.kind, Kind::Begin | Kind::End | Kind::Maintenance)
    }
}

/// The total, unless the mean beside it shows that somebody has turned that into seconds or minutes.
fn time_column<'a>(listing: &'a Listing, calls: Column) -> Result<Column<'a>, InputError> {
    const RATIO_MAX: f64 = 10.0;
    let names =
        ["total_exec_time", "total_time", "exec_time", "mean_exec_time", "mean_time", "avg_time"];
    let (total, mean) = (listing.required(&names)?, listing.column(&names[3..]));
    let Some(mean) = mean.filter(|it| it.name() != total.name()) else { return Ok(total) };
    let (mut by_total, mut by_mean) = (0.0, 0.0);
    for row in &listing.rows {
        by_total += total.filled(row)?;
        by_mean += mean.amount(row)?.unwrap_or(0.0) * calls.filled(row)?;
    }
    Ok(if by_mean > RATIO_MAX * by_total { mean } else { total })
}

/// One for each shape and level.
fn entries_of(lines: Vec<Line>) -> Vec<Entry> {
    let mut entries: BTreeMap<(String, bool), Entry> = BTreeMap::new();
    for line in lines.into_iter().filter(|line| line.counts.calls > 0.0) {
        let known = entries.entry((shape(&line.sql), line.is_nested == Some(true)));
        let entry = known
            .and_modify(|it| it.counts = it.counts.plus(line.counts, 1.0))
            .or_insert_with(|| {
                let meaning = Meaning::of(&line.sql);
                let is_nested = line.is_nested.unwrap_or(meaning.kind == Kind::KeyCheck);
                Entry { ids: Vec::new(), sql: line.sql, meaning, is_nested, counts: line.counts }
            });
        entry.ids.push(line.id);
    }
    entries.into_values().collect()
}

impl Snapshot {
    pub fn read(listing: &Listing) -> Result<Snapshot, InputError> {
        let calls = listing.counts(&["calls", "ncalls"])?;
        let time = time_column(listing, calls)?;
        let columns = [
            &["plans"][..],
            &["total_plan_time"],
            &["rows"],
            &["shared_blks_hit"],
            &["shared_blks_read"],
            &["shared_blk_read_time", "blk_read_time"],
            &["wal_records"],
            &["wal_bytes"],
            &["wal_fpi"],
        ]
        .map(|names| listing.column(names));
        let line = |row: &Row| {
            let amounts: Vec<Option<f64>> = columns
                .iter()
                .map(|it| it.map_or(Ok(None), |it| it.amount(row)))
                .collect::<Result<_, _>>()?;
            let [plans, plan_ms, rows, hits, reads, read_ms, wal_records, wal_bytes, wal_images] =
                amounts[..]
            else {
                unreachable!("there is one for each column")
            };
            let (calls, level) = (calls.filled(row)?, listing.text(row, "toplevel"));
            let exec_ms = time.filled(row)?
                * if time.name().starts_with("mean") || time.name().starts_with("avg") {
                    calls
                } else {
                    1.0
                };
            let blocks = hits.map(|hits| hits + reads.unwrap_or(0.0));
            let mut on_the_way = listing
                .text(row, "calls_on_the_way")
                .split(' ')
                .filter_map(|it| it.parse::<u64>().ok());
            let calls_to_come =
                [(); 4].map(|()| on_the_way.next().map_or(0.0, |so_far| calls - so_far as f64));
            Ok(Line {
                id: listing.text(row, "queryid").to_owned(),
                // A page that it was copied from may have made its spaces unbreakable.
                sql: scrubbed(&listing.text(row, "query").replace('\u{a0}', " ")),
                role: listing.text(row, "userid").to_owned(),
                database: [listing.text(row, "dbid"), listing.text(row, "datname")]
                    .into_iter()
                    .find(|it| !it.is_empty())
                    .unwrap_or_default()
                    .to_owned(),
                is_nested: (!level.is_empty()).then(|| !is_true(level)),
                counts: Counts {
                    calls_to_come,
                    calls,
                    exec_ms,
                    plans,
                    plan_ms,
                    rows,
                    blocks,
                    read_ms,
                    wal_records,
                    wal_bytes,
                    wal_images,
                },
            })
        };
        let lines: Vec<Line> = listing.rows.iter().map(line).collect::<Result<_, InputError>>()?;
        let is_hidden = |row: &&Row| listing.text(row, "query") == "<insufficient privilege>";
        if let Some(hidden) = listing.rows.iter().find(is_hidden) {
            let error = InputError::new("the server has hidden this statement")
                .help("save the view as a member of pg_monitor");
            return Err(listing.source.blame_line(hidden.line, error));
        }
        if let Some(first) =
            listing.rows.first().filter(|_| lines.iter().all(|it| it.sql.is_empty()))
        {
            let error = InputError::new("no statement has its text in the column `query`")
                .help("save the view pg_stat_statements, and not pg_stat_statements(false)");
            return Err(listing.source.blame_line(first.line, error));
        }
        let own = listing.rows.iter().find(|row| is_true(listing.text(row, "is_captured")));
        let Source { name, .. } = listing.source;
        Ok(Snapshot {
            file: name.clone(),
            at_s: listing.rows.first().and_then(|row| time_of(listing, row)),
            captured: own.map(|row| listing.text(row, "dbid").to_owned()),
            columns: listing.columns.len(),
            lines,
        })
    }

    pub fn calls(&self) -> f64 {
        self.lines.iter().map(|line| line.counts.calls).sum()
    }

    pub fn entries(&self) -> usize {
        self.lines.len()
    }

    /// A spreadsheet rounds an id.
    fn has_ids(&self) -> bool {
        self.lines.iter().all(|line| line.id.parse::<i64>().is_ok())
    }

    /// One for each instant, in the order of time. Of two formats, that with more columns is kept.
    pub fn in_order<'a>(all: &'a [Snapshot], remarks: &mut Vec<String>) -> Vec<&'a Snapshot> {
        let mut kept: Vec<&Snapshot> = Vec::new();
        for snapshot in all {
            let is_twin = |it: &&mut &Snapshot| {
                it.calls() == snapshot.calls()
                    && it.at_s.zip(snapshot.at_s).is_none_or(|(a, b)| a == b)
            };
            match kept.iter_mut().find(is_twin) {
                Some(twin) if twin.columns < snapshot.columns => *twin = snapshot,
                Some(_) => {}
                None => kept.push(snapshot),
            }
        }
        if kept.len() == 1 && all.len() > 1 {
            remarks.push("The files of pg_stat_statements have the same counts, and are taken for one snapshot.".to_owned());
        }
        if kept.iter().all(|it| it.at_s.is_some()) {
            kept.sort_by(|a, b| a.at_s.partial_cmp(&b.at_s).expect("a time is a number"));
        } else if !kept.is_sorted_by_key(|it| it.calls()) {
            kept.sort_by(|a, b| a.calls().total_cmp(&b.calls()));
            remarks.push(format!(
                "{} is taken for the earlier snapshot, because its counts are lower. If the statistics were reset before it, give it alone.",
                kept[0].file
            ));
        }
        kept
    }

    /// Since `earlier`, or else since the last reset.
    pub fn since(
        &self,
        earlier: Option<&Snapshot>,
        has_evicted: bool,
        remarks: &mut Vec<String>,
    ) -> Result<Ran, InputError> {
        let lines = match earlier {
            Some(earlier) => self.less(earlier, has_evicted, remarks)?,
            None => self.lines.clone(),
        };
        let mut by_database: BTreeMap<&str, f64> = BTreeMap::new();
        lines
            .iter()
            .for_each(|line| *by_database.entry(&line.database).or_default() += line.counts.calls);
        let busiest =
            by_database.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|it| (*it.0).to_owned());
        let database = self.captured.clone().or(busiest).unwrap_or_default();
        let (own, others): (Vec<Line>, Vec<Line>) =
            lines.into_iter().partition(|line| line.database == database);
        let asked_by_sessions = self.asked_by_sessions(&own);
        let elsewhere = entries_of(others).into_iter().filter(|it| !it.is_nested).collect();
        Ok(Ran { entries: entries_of(own), database, elsewhere, asked_by_sessions })
    }

    /// A session may have asked long before the lines that `ran` in one database.
    fn asked_by_sessions(&self, ran: &[Line]) -> BTreeMap<Asked, f64> {
        let busiest = ran.iter().max_by(|a, b| a.counts.calls.total_cmp(&b.counts.calls));
        let is_its = |line: &&Line| {
            busiest.is_some_and(|it| it.role == line.role && it.database == line.database)
        };
        let mut calls: BTreeMap<Asked, f64> = BTreeMap::new();
        for line in self.lines.iter().filter(is_its) {
            if let Some(asked) = Asked::by(&line.sql).filter(|it| it.is_for_session) {
                *calls.entry(asked).or_default() += line.counts.calls;
            }
        }
        calls
    }

    fn less(
        &self,
        earlier: &Snapshot,
        has_evicted: bool,
        remarks: &mut Vec<String>,
    ) -> Result<Vec<Line>, InputError> {
        let both = |has: fn(&Line) -> bool| self.lines.iter().chain(&earlier.lines).all(has);
        let (by_id, by_level) =
            (self.has_ids() && earlier.has_ids(), both(|line| line.is_nested.is_some()));
        let by_database = both(|line| !line.database.is_empty());
        let summed = |snapshot: &Snapshot| {
            let mut sums: BTreeMap<(String, Option<bool>, String), Line> = BTreeMap::new();
            for line in &snapshot.lines {
                let name = if by_id { line.id.clone() } else { shape(&line.sql) };
                let database = if by_database { line.database.clone() } else { String::new() };
                let known = sums.entry((name, line.is_nested.filter(|_| by_level), database));
                known
                    .and_modify(|it| it.counts = it.counts.plus(line.counts, 1.0))
                    .or_insert(line.clone());
            }
            sums
        };
        let (now, then) = (summed(self), summed(earlier));
        let is_set_back = |key: &_, old: &Line| {
            now.get(key).is_some_and(|new: &Line| new.counts.calls < old.counts.calls)
        };
        let set_back: f64 =
            then.iter().filter(|it| is_set_back(it.0, it.1)).map(|it| it.1.counts.calls).sum();
        let has_fallen =
            set_back > SET_BACK_SHARE_MAX * earlier.calls() || self.calls() < earlier.calls();
        if has_fallen && !has_evicted {
            return Err(InputError::new(format!(
                "the statistics were reset between {} and {}",
                earlier.file, self.file
            ))
            .help("give the later one alone, with the seconds since the reset as --interval"));
        }
        // In two lists of the top so many, a newcomer's earlier count is not known.
        let is_cut =
            self.lines.len() == earlier.lines.len() && self.captured.is_none() && !has_evicted;
        let (mut lines, mut unknown) = (Vec::new(), 0);
        for (key, line) in now {
            match then.get(&key).filter(|old| old.counts.calls <= line.counts.calls) {
                Some(old) => {
                    lines.push(Line { counts: line.counts.plus(old.counts, -1.0), ..line })
                }
                None if is_cut => unknown += 1,
                None => lines.push(line),
            }
        }
        if unknown > 0 {
            remarks.push(format!("{unknown} statements are only in the later snapshot, and are left out. Save the view without a LIMIT."));
        }
        Ok(lines)
    }
}
