//! The `pgcurve` command, as users run it.

mod bad_input;
mod calibrating;
mod capacities;
mod checking;
mod clouds;
mod commands;
mod connection_memory;
mod conserving;
mod data_disks;
mod determinism;
mod explaining;
mod fingerprints;
mod importing;
mod incidents;
mod layers;
mod limits;
mod lock_counts;
mod long;
mod manual;
mod maps;
mod memory;
mod misreadings;
mod no_silence;
mod on_a_server;
mod over_time;
mod own_server;
mod pasting;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod real_builds;
mod released_files;
mod released_programs;
mod reporting;
mod resuming;
mod reviewing;
mod right_defaults;
mod settling;
mod sharding;
mod shortcuts;
mod studies_2011;
mod studies_of_writes;
mod studies_validated;
mod upstream;
mod users_files;
mod workloads;
mod write_path;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

type Row = BTreeMap<String, String>;

/// An empty folder to run commands in.
struct Desk(TempDir);

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Desk {
        Desk(TempDir::new().unwrap())
    }

    /// A desk on which `pgcurve run` has succeeded with these arguments.
    fn after(arguments: &str) -> Desk {
        let desk = Desk::new();
        desk.succeed(&format!("run {arguments}"));
        desk
    }

    /// A desk with all that lies in a folder of the repository.
    fn with_copy_of(folder: &str) -> Desk {
        let desk = Desk::new();
        let mut copy = Command::new("cp");
        copy.arg("-R").arg(in_repository(folder).join(".")).arg(desk.0.path());
        assert!(copy.status().unwrap().success());
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn pgcurve(&self, arguments: &str) -> Outcome {
        self.outcome_of(Command::new(program()), arguments)
    }

    /// Runs it in a shell, after a line such as `ulimit -t 5`.
    fn pgcurve_after(&self, line: &str, arguments: &str) -> Outcome {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{line}; exec \"$0\" \"$@\""), &program()]);
        self.outcome_of(shell, arguments)
    }

    fn outcome_of(&self, mut command: Command, arguments: &str) -> Outcome {
        let output =
            command.args(arguments.split_whitespace()).current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn succeed(&self, arguments: &str) -> String {
        let outcome = self.pgcurve(arguments);
        assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    }

    fn table(&self, name: &str) -> Vec<Row> {
        rows(self.path("results").join(name))
    }

    /// Every file of a folder, by name.
    fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = self.path(folder).read_dir().unwrap().flatten();
        entries
            .filter(|entry| entry.path().is_file())
            .map(|entry| {
                (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap())
            })
            .collect()
    }

    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.read("results/results.json")).unwrap()
    }

    /// The first row of a result table for this variant and client count.
    fn row(&self, table: &str, variant: &str, clients: u32) -> Row {
        let matches =
            |row: &Row| row["variant"] == variant && row["clients"] == clients.to_string();
        self.table(table).into_iter().find(matches).unwrap()
    }

    fn lock(&self, variant: &str, clients: u32, lock: &str) -> Row {
        let matches = |row: &Row| {
            [variant, &clients.to_string(), lock]
                == ["variant", "clients", "lock"].map(|key| &*row[key])
        };
        self.table("locks.csv").into_iter().find(matches).unwrap()
    }

    /// The first word of each line of `pgcurve list`.
    fn names(&self, topic: &str) -> Vec<String> {
        let listing = self.succeed(&format!("list {topic}"));
        listing.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
    }

    fn tps(&self, variant: &str, clients: u32) -> f64 {
        number(&self.row("results.csv", variant, clients), "tps")
    }
}

/// `make pins` and `make test-long` name the release build instead.
fn program() -> String {
    std::env::var("PGCURVE_UNDER_TEST").unwrap_or_else(|_| env!("CARGO_BIN_EXE_pgcurve").to_owned())
}

fn in_repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
fn rows(path: PathBuf) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

/// A published table. A test that reads one is marked `#[ignore]`, and `make test` includes it
/// where the tables are at hand.
#[track_caller]
fn reference(name: &str) -> Vec<Row> {
    rows(in_repository("../shared/measurements").join(name))
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[track_caller]
fn assert_within(what: &str, value: f64, range: std::ops::RangeInclusive<f64>) {
    println!("{what}: {value:.4}");
    assert!(range.contains(&value), "{what} is {value}, outside {range:?}");
}
