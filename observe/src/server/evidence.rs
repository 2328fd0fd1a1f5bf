//! The files about one server, each known by what is in it.

use std::path::{Path, PathBuf};

use pgcurve_experiment::input::conf::{self, AUTO_CONF, Conf, is_settings};
use pgcurve_experiment::input::psql::{Listing, listings};
use pgcurve_experiment::input::{InputError, Source};

use super::catalogue::Catalogue;
use super::counters::Reading;
use super::samples::Samples;
use super::statements::Snapshot;
use crate::measurements::{self, Sample};
use crate::sql::schema::{Dump, is_dump};
use crate::sql::script::Script;

const FILE_BYTES_MAX: u64 = 256 << 20;
const FOLDER_DEPTH_MAX: usize = 3;

#[derive(Clone, Copy)]
enum View {
    Statements,
    StatementsInfo,
    Database,
    Wal,
    TableCounts,
    Tables,
    ForeignKeys,
    Connections,
    Activity,
    Settings,
}

impl View {
    fn of(listing: &Listing) -> Option<View> {
        let marks: [(&[&str], View); 13] = [
            (&["query", "calls"], View::Statements),
            (&["query", "ncalls"], View::Statements),
            (&["parameter", "value"], View::Settings),
            (&["dealloc"], View::StatementsInfo),
            (&["xact_commit"], View::Database),
            (&["wal_records", "wal_buffers_full"], View::Wal),
            (&["wal_sync"], View::Wal),
            (&["relname", "n_live_tup"], View::TableCounts),
            (&["relname", "reltuples"], View::Tables),
            (&["relname", "referenced"], View::ForeignKeys),
            (&["connections", "connections_used"], View::Connections),
            (&["wait_event_type", "wait_event"], View::Activity),
            (&["name", "setting"], View::Settings),
        ];
        marks
            .into_iter()
            .find(|mark| mark.0.iter().all(|column| listing.has(column)))
            .map(|mark| mark.1)
    }
}

#[derive(Default)]
pub struct Evidence {
    pub conf: Conf,
    /// Every file that was looked at.
    pub files: Vec<PathBuf>,
    pub(super) snapshots: Vec<Snapshot>,
    pub(super) statements_info: Vec<Reading>,
    pub(super) databases: Vec<Reading>,
    pub(super) wal: Vec<Reading>,
    pub(super) connections: Option<Reading>,
    pub(super) catalogue: Catalogue,
    pub(super) samples: Option<Samples>,
    pub(super) scripts: Vec<Script>,
    /// Those of the scripts, and their `:scale`, where the command line gives them.
    pub(super) weights: Option<Vec<f64>>,
    pub(super) given_scale: Option<u64>,
    pub(super) runs: Vec<Sample>,
    pub(super) remarks: Vec<String>,
}

fn files_in(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, InputError> {
    let unreadable = |error: std::io::Error| {
        InputError::new(format!("cannot read {}: {error}", folder.display()))
    };
    let entries = folder.read_dir().map_err(unreadable)?.flatten();
    let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let (mut paths, mut files): (Vec<PathBuf>, Vec<PathBuf>) =
        (shown.map(|entry| entry.path()).collect(), Vec::new());
    paths.retain(|path| !pgcurve_experiment::base::files::is_kept_copy(path));
    paths.sort();
    for path in paths {
        match path.is_dir() {
            true if depth < FOLDER_DEPTH_MAX => files.extend(files_in(&path, depth + 1)?),
            _ => files.push(path),
        }
    }
    Ok(files)
}

impl Evidence {
    /// In a folder, a file of no known kind is named and passed over. One that is given is refused.
    pub fn read(paths: &[PathBuf]) -> Result<Evidence, InputError> {
        let (mut evidence, mut files) = (Evidence::default(), Vec::new());
        for path in paths {
            match path.is_dir() {
                true => files.extend(files_in(path, 0)?.into_iter().map(|file| (file, false))),
                false => files.push((path.clone(), true)),
            }
        }
        // The main file comes before those that it includes. What the server itself reports counts last.
        let is_conf =
            |path: &Path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("conf"));
        files.sort_by_key(|(path, _)| {
            (!is_conf(path), !path.ends_with("postgresql.conf"), path.ends_with(AUTO_CONF))
        });
        let mut unused = Vec::new();
        for (path, is_named) in files {
            let source = Source::read_at_most(&path, FILE_BYTES_MAX);
            let is_used = match source {
                _ if evidence.conf.has_read(&path) => true,
                Ok(source) if is_conf(&path) && !is_for_access(&path) => {
                    evidence.conf.add(&source).map(|()| true)?
                }
                Ok(source) => evidence.take(&source)?,
                Err(error) if is_named || path.extension().is_some_and(|it| it == "csv") => {
                    return Err(error);
                }
                Err(_) => false,
            };
            if !is_used && is_named {
                return Err(InputError::new("this is none of the files that `import` reads")
                    .within(&path.display().to_string())
                    .help("it takes psql's output of the statistics views with their header, a schema dump, \
                           postgresql.conf, and pgbench's scripts and reports"));
            }
            unused.extend(
                (!is_used)
                    .then(|| path.file_name().unwrap_or_default().to_string_lossy().into_owned()),
            );
            evidence.files.push(path);
        }
        if !unused.is_empty() {
            evidence
                .remarks
                .push(format!("These files are of no kind that is read: {}.", unused.join(", ")));
        }
        if evidence.snapshots.is_empty() && evidence.scripts.is_empty() {
            return Err(InputError::new("no file says which statements run")
                .help("give pg_stat_statements with its columns `query`, `calls` and `total_exec_time`, or pgbench scripts"));
        }
        Ok(evidence)
    }

    /// pgbench's own is 1.
    pub(super) fn scale(&self) -> u64 {
        self.known_scale().unwrap_or(1)
    }

    pub(super) fn known_scale(&self) -> Option<u64> {
        self.given_scale.or(self.runs.iter().find_map(|run| run.conditions.scale))
    }

    /// Returns whether it is of a known kind.
    pub fn take(&mut self, source: &Source) -> Result<bool, InputError> {
        let found = listings(source, |listing| View::of(listing).is_some())?;
        let mut polls = Vec::new();
        for listing in &found {
            match View::of(listing).expect("only known listings are read") {
                View::Statements => self.snapshots.push(Snapshot::read(listing)?),
                View::StatementsInfo => self.statements_info.extend(Reading::all(listing)?),
                View::Database => self.databases.extend(Reading::all(listing)?),
                View::Wal => self.wal.extend(Reading::all(listing)?),
                View::Connections if self.connections.is_some() => {
                    let error = InputError::new("this is part of a second capture");
                    return Err(error.within(&source.name).help("import one capture at a time"));
                }
                View::Connections => self.connections = Reading::all(listing)?.pop(),
                View::TableCounts => self.catalogue.add_counts(listing)?,
                View::Tables => self.catalogue.add_tables(listing)?,
                View::ForeignKeys => self.catalogue.add_keys(listing),
                View::Activity => polls.push(listing),
                View::Settings => self.conf.add_listing(listing)?,
            }
        }
        if !polls.is_empty() {
            self.keep_better(Samples::read(&polls)?);
        }
        Ok(found.iter().any(|it| !it.rows.is_empty() || !is_settings(it))
            || self.take_text(source)?)
    }

    fn take_text(&mut self, source: &Source) -> Result<bool, InputError> {
        let extension =
            Path::new(&source.name).extension().unwrap_or_default().to_ascii_lowercase();
        if measurements::is_pgbench_report(source) {
            self.runs.extend(measurements::read_runs_at_any_pace(source)?);
        } else if conf::is_alter_system(source) {
            self.conf.add(source)?;
        } else if is_dump(source) {
            let dump = Dump::read(source)?;
            self.remarks.extend(
                dump.unread
                    .iter()
                    .map(|start| format!("`{start}` in the schema could not be read.")),
            );
            self.catalogue.add_dump(dump);
        } else if let Some(script) = Script::read(source)
            .ok()
            .filter(|_| !["md", "json", "ron"].iter().any(|it| extension == *it))
        {
            self.scripts.push(script);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Two files of samples may be of two times, so they are not added up.
    fn keep_better(&mut self, samples: Samples) {
        let mut both: Vec<Samples> = self.samples.take().into_iter().chain([samples]).collect();
        both.sort_by(|a, b| {
            (a.names_statements(), a.polls)
                .partial_cmp(&(b.names_statements(), b.polls))
                .expect("counts are numbers")
        });
        self.samples = both.pop();
        self.remarks.extend(both.iter().map(|it| {
            format!("{} is not used, because another file has better samples.", it.file)
        }));
    }
}

fn is_for_access(path: &Path) -> bool {
    ["pg_hba.conf", "pg_ident.conf", "pg_ctl.conf", "start.conf"]
        .iter()
        .any(|name| path.ends_with(name))
}
