//! The server's counters at one instant, and what they gained between two.

use std::collections::BTreeMap;

use pgcurve_experiment::base::terminal;

use super::CaptureError;
use super::queries::{self, DATABASE, STATEMENTS, STATEMENTS_INFO};
use super::session::Session;
use super::sheet::{Row, Sheet};
use crate::server::is_nearly_full;
use crate::sql::{Kind, Meaning, scrubbed};

/// By the names of their files.
pub(super) struct Snapshot(pub BTreeMap<&'static str, Sheet>);

/// What one entry of pg_stat_statements has gained.
pub(super) struct Gain<'a> {
    pub entry: Row<'a>,
    pub calls: f64,
    pub wal_records: f64,
}

impl Gain<'_> {
    /// A pooler's or a driver's chatter is none.
    pub fn is_work(&self) -> bool {
        let kind = || Meaning::of(self.entry.text("query")).kind;
        self.entry.is("is_captured") && matches!(kind(), Kind::Query | Kind::Unreadable)
    }
}

impl Snapshot {
    pub fn take(session: &mut Session) -> Result<Snapshot, CaptureError> {
        let (mut sheets, release) = (BTreeMap::new(), session.release);
        for query in queries::COUNTERS.iter().filter(|it| it.releases.contains(&release)) {
            let answer = match query.is_optional {
                true => session.try_read(query.statements)?,
                false => Ok(session.read(query.statements)?),
            };
            match answer {
                Ok(sheet) => _ = sheets.insert(query.file, sheet),
                // Some managed services lack a view, or keep it to themselves.
                Err(cause) => {
                    terminal::tell(&format!("warning: going on without {}: {cause}", query.file))
                }
            }
        }
        let mut snapshot = Snapshot(sheets);
        keep_what_is_safe(snapshot.statements_mut());
        Ok(snapshot)
    }

    pub fn statements(&self) -> &Sheet {
        &self.0[STATEMENTS]
    }

    pub fn statements_mut(&mut self) -> &mut Sheet {
        self.0.get_mut(STATEMENTS).expect("it is not optional")
    }

    /// The view whose counters started again since `earlier`, if any did.
    pub fn reset_since(&self, earlier: &Snapshot, entries_max: f64) -> Option<&'static str> {
        let both = |file: &str| self.0.get(file).zip(earlier.0.get(file));
        let has_fallen = |file: &str, column: &str| {
            both(file).is_some_and(|(now, then)| now.sum(column) < then.sum(column))
        };
        // An entry that is evicted takes its calls with it.
        let has_evicted = match both(STATEMENTS_INFO) {
            Some((now, then)) => now.sum("dealloc") > then.sum("dealloc"),
            None => is_nearly_full(self.statements().rows.len(), entries_max),
        };
        let says_so = |file: &&str| {
            both(file).is_some_and(|(now, then)| {
                // Up to release 14, a database gets its time of reset with its first counts.
                let is_first = *file == DATABASE && then.sum("xact_commit") == 0.0;
                now.text("stats_reset") != then.text("stats_reset") && !is_first
            })
        };
        let told = self.0.keys().copied().find(says_so).map(|file| file.trim_end_matches("_info"));
        told.or(has_fallen(DATABASE, "xact_commit").then_some(DATABASE))
            .or((has_fallen(STATEMENTS, "calls") && !has_evicted).then_some(STATEMENTS))
    }

    /// Of the entries that were called.
    pub fn gains_since<'a>(&'a self, earlier: &Snapshot) -> Vec<Gain<'a>> {
        let key =
            |row: &Row| ["userid", "dbid", "queryid", "toplevel"].map(|it| row.text(it)).join(" ");
        let then: BTreeMap<String, Row> =
            earlier.statements().iter().map(|row| (key(&row), row)).collect();
        let gain = |entry: Row<'a>| {
            let old =
                then.get(&key(&entry)).filter(|it| it.number("calls") <= entry.number("calls"));
            let gained = |column: &str| {
                entry.number(column).unwrap_or(0.0)
                    - old.and_then(|it| it.number(column)).unwrap_or(0.0)
            };
            Gain { entry, calls: gained("calls"), wal_records: gained("wal_records") }
        };
        self.statements().iter().map(gain).filter(|it| it.calls > 0.0).collect()
    }
}

/// Statements lose their literals here, before anything else sees them. Those of other databases
/// lose their whole text.
fn keep_what_is_safe(statements: &mut Sheet) {
    statements.retain(|row| !row.text("query").contains(queries::MARK));
    statements.put("query", |row| match row.is("is_captured") {
        true => scrubbed(row.text("query")),
        false => String::new(),
    });
}
