//! What to run: a build, the settings of its server, and a load.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pgcurve_models as model;

/// An installed PostgreSQL.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    /// It holds `bin/postgres`.
    pub folder: PathBuf,
    /// As the server gives it, such as `15.18` or `19devel`.
    pub version: String,
    /// The compiler and those options that bear on its speed, as far as it tells them.
    pub compiled_with: Vec<String>,
    /// Changes whenever one of its programs or modules does.
    pub(crate) stamp: u64,
}

pub(crate) const WITH_ASSERTIONS: &str = "--enable-cassert";

impl Build {
    /// Whether it checks assertions, or was hardly optimised.
    pub fn is_for_debugging(&self) -> bool {
        self.compiled_with.iter().any(|it| [WITH_ASSERTIONS, "-O0", "-Og"].contains(&it.as_str()))
    }
}

/// A build under one load.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    /// The server and its pgbench.
    pub build: Build,
    /// What the clients do.
    pub load: Load,
    /// Given to the server as they are.
    pub settings: BTreeMap<String, String>,
    /// Functions of the server whose calls and private work are to be among a run's counts.
    pub spans: Vec<String>,
}

/// A subject's settings come after these. A run is far shorter than the time between checkpoints,
/// and would otherwise log an image of nearly every page that it changes.
pub const SERVER_DEFAULTS: [(&str, &str); 2] =
    [("full_page_writes", "off"), ("max_wal_size", "1TB")];

/// How the names of a span's counts begin. The function's name follows.
pub const CALLS_OF: &str = "calls of ";
/// These are of the reference core, and leave out those within another span.
pub const NANOSECONDS_IN: &str = "nanoseconds in ";
/// The part of them in which it holds a spinlock.
pub const NANOSECONDS_LOCKED_IN: &str = "nanoseconds under a spinlock in ";
/// The different lines of shared memory in each call, added up.
pub const LINES_IN: &str = "lines in ";
/// The count of the different private lines between two system calls, within a span or not.
pub const PRIVATE_LINES: &str = "private lines";

/// What pgbench runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    /// One of its own scripts, by the option that chooses it.
    pub(crate) option: Option<&'static str>,
    /// Or else these.
    pub scripts: Vec<Script>,
    /// SQL that makes the tables, in place of pgbench's own.
    pub init: Option<Script>,
}

/// A file of SQL.
#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    /// What results and messages call it.
    pub name: String,
    /// All of it.
    pub text: String,
    /// How often it is chosen, beside the others.
    pub weight: u32,
}

impl Load {
    /// The workloads that pgbench has built in, each with its option.
    pub const BUILT_IN: [(&str, Option<&str>); 3] =
        [("select-only", Some("-S")), ("simple-update", Some("-N")), ("tpcb-like", None)];

    /// One of those.
    pub fn built_in(name: &str, init: Option<Script>) -> Option<Load> {
        let (_, option) = Load::BUILT_IN.into_iter().find(|it| it.0 == name)?;
        Some(Load { option, scripts: Vec::new(), init })
    }

    /// Whether it is one of pgbench's own that update its tables.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), expect(dead_code))]
    pub(crate) fn is_known_to_write(&self) -> bool {
        self.scripts.is_empty() && self.init.is_none() && self.option != Some("-S")
    }

    /// A mix of scripts.
    pub fn of(scripts: Vec<Script>, init: Option<Script>) -> Load {
        Load { option: None, scripts, init }
    }
}

/// Why a build cannot be opened or run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    pub(crate) fn new(message: impl Into<String>) -> Fault {
        Fault(message.into())
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Fault {
        Fault(error.to_string())
    }
}

/// Why a server is not given a setting.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It has none of that name.
    Unknown,
    /// In words.
    Because(String),
}

/// Whether a build follows this setting of the written model, as one of the run, of pgbench or of Linux.
pub fn is_honoured(key: &str) -> bool {
    let honoured = [
        &model::TRANSACTIONS,
        &model::SECONDS,
        &model::RUN_LENGTH,
        &model::WARM_UP,
        &model::PRECISION,
        &model::STRETCH_MAX,
        &model::STEP_BY_STEP,
        &model::SOCKETS,
        &model::CORES,
        &model::THREADS_PER_CORE,
        &model::SCALE,
        &model::PARTITIONS,
        &model::PROTOCOL,
        &model::ISOLATION,
        &model::THREADS,
        &model::RATE,
        &model::RECONNECT,
        &model::CLIENT_LOCATION,
        &model::CLIENT_TRANSPORT,
        &model::CLIENT_CPUS,
        &model::HUGE_PAGES,
        &model::SHARED_MEMORY_PLACEMENT,
        &model::FORK_US,
        &model::BACKEND_FAULTS_US,
        &model::PAGE_READ_US,
        &model::PAGE_WRITE_US,
        &model::WAL_WRITE_NS,
        &model::WAL_WRITE_NS_PER_BYTE,
    ];
    honoured.iter().any(|setting| setting.key == key)
}
