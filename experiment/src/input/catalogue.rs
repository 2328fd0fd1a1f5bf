//! The built-in files, and finding a file by its name or its path.

use std::path::Path;

use include_dir::{Dir, File, include_dir};

use super::{InputError, Source};

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios/studies");
static MACHINES: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios/machines");
static WORKLOADS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios/workloads");

/// The pgbench script of a built-in workload that has one, and the SQL that makes its tables.
pub fn sql_of_workload(name: &str) -> Option<[&'static str; 2]> {
    let text = |ending: &str| WORKLOADS.get_file(format!("sql/{name}{ending}"))?.contents_utf8();
    Some([text(".sql")?, text(".tables.sql")?])
}

/// What a file describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scenario,
    Machine,
    Workload,
}

impl Kind {
    /// Names and texts.
    pub fn built_in(self) -> Vec<(&'static str, &'static str)> {
        let folder = match self {
            Kind::Scenario => &SCENARIOS,
            Kind::Machine => &MACHINES,
            Kind::Workload => &WORKLOADS,
        };
        let named = |file: &'static File| {
            Some((file.path().to_str()?.strip_suffix(".ron")?, file.contents_utf8()?))
        };
        let mut files: Vec<(&str, &str)> = folder.files().filter_map(named).collect();
        files.sort_by_key(|file| file.0);
        files
    }

    fn noun(self) -> &'static str {
        match self {
            Kind::Scenario => "scenario",
            Kind::Machine => "machine",
            Kind::Workload => "workload",
        }
    }

    /// A built-in file, or else a file whose path starts from `folder`.
    pub fn open(self, name: &str, folder: Option<&Path>) -> Result<Source, InputError> {
        if let Some((name, text)) = self.built_in().iter().find(|(known, _)| *known == name) {
            return Ok(Source::built_in(name, text));
        }
        let path = folder.unwrap_or(Path::new("")).join(name);
        if path.is_file() || name.ends_with(".ron") || name.contains(std::path::is_separator) {
            return Source::read(&path);
        }
        let has_it = |kind: &Kind| kind.built_in().iter().any(|(known, _)| *known == name);
        if let Some(kind) = [Kind::Machine, Kind::Workload].into_iter().find(has_it) {
            let error =
                InputError::new(format!("`{name}` is a {}, not a {}", kind.noun(), self.noun()));
            return Err(error.help(format!("give it with --{}", kind.noun())));
        }
        if path.is_dir() {
            let error = InputError::new(format!("`{name}` is a folder, not a {}", self.noun()));
            return Err(error.help("`pgcurve import` makes a scenario of a capture"));
        }
        let names = self.built_in().into_iter().map(|(name, _)| name);
        Err(InputError::unknown(self.noun(), name, names).help("or give the path of a .ron file"))
    }
}
