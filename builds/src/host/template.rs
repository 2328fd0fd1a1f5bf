//! A cluster with its data loaded. It is made once, natively, and each run takes a copy.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::{Scratch, Tools, cache, user};
use crate::subject::{Build, Fault, Script, Subject};

/// Every program works in the data folder, so this short path names it, and is the same in each run.
pub const HERE: &str = "/proc/self/cwd";
/// The launcher of logical replication takes the one worker's slot. A parallel worker would fill a
/// table in another order each time.
const LOADING: &str = "listen_addresses= fsync=off autovacuum=off wal_level=minimal max_wal_senders=0 \
    full_page_writes=off max_wal_size=100GB checkpoint_timeout=1h maintenance_work_mem=256MB \
    max_worker_processes=1";
/// It stops the server when its input ends, as that does if pgcurve is killed.
const GUARD: &str =
    r#""$@" & server=$!; { cat <&3 >/dev/null; kill -INT $server; } & wait $server"#;
const AGEING: &str = include_str!("ageing.sql");
const AGEING_BY_WRITES: &str = include_str!("ageing_by_writes.sql");
const TIDYING: &str = include_str!("tidying.sql");
pub const SEGMENT_BYTES: u64 = 16 << 20;
const SPARE_SEGMENTS: u64 = 256;

pub struct Template {
    data: PathBuf,
}

/// All that decides what is loaded.
#[derive(Hash)]
struct Recipe<'a> {
    has_pgbench_tables: bool,
    sql: String,
    stamps: Vec<(u64, i64, i64)>,
    scale: u64,
    partitions: u64,
    libraries: Option<&'a String>,
}

impl Template {
    pub fn get(subject: &Subject, scale: u64, partitions: u64) -> Result<Template, Fault> {
        let (Subject { build, load, settings, .. }, all) = (subject, cache::folder("data")?);
        let (init, libraries) = (load.init.as_ref(), settings.get("shared_preload_libraries"));
        let sql = match init {
            Some(init) => format!("{}\n;\n{TIDYING}", init.text),
            None if load.is_known_to_write() => [AGEING, AGEING_BY_WRITES].concat(),
            None => AGEING.to_owned(),
        };
        let (has_pgbench_tables, stamps) = (init.is_none(), stamps_of_files_in(&sql));
        let recipe = Recipe { has_pgbench_tables, sql, stamps, scale, partitions, libraries };
        let of_build = format!("{:016x}-", cache::hash_of(&build.folder));
        let current = format!("{of_build}{:016x}-", build.stamp);
        let folder = all.join(format!("{current}{:016x}", cache::hash_of(&recipe)));
        let _lock = cache::lock(&folder)?;
        if !folder.is_dir() {
            // What an earlier compilation in the same place has loaded is of no more use.
            for entry in all.read_dir()?.flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.starts_with(&of_build) && !name.starts_with(&current) {
                    _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
                }
            }
            let scratch = Scratch::new()?;
            Loader { build, recipe, scratch: &scratch, data: scratch.path.join("data") }
                .load(init)?;
            fs::rename(&scratch.path, &folder)?;
        }
        Ok(Template { data: folder.join("data") })
    }

    /// Into the folder `data`, which it returns.
    pub fn copy_to(&self, scratch: &Scratch) -> Result<PathBuf, Fault> {
        let mut copy = scratch.command("cp", &scratch.path)?;
        user::output_of(copy.args(["-a", "--reflink=auto"]).arg(&self.data).arg("data"))?;
        Ok(scratch.path.join("data"))
    }

    /// Of the tables and indexes of every database.
    pub fn bytes(&self) -> io::Result<u64> {
        let databases = self.data.join("base").read_dir()?.flatten();
        let files = databases.flat_map(|it| it.path().read_dir()).flatten().flatten();
        Ok(files.flat_map(|file| file.metadata()).map(|it| it.len()).sum())
    }
}

/// Of the files that SQL names by an absolute path, as it must to include or to copy them.
fn stamps_of_files_in(sql: &str) -> Vec<(u64, i64, i64)> {
    let is_separator = |c: char| c.is_whitespace() || c == ';';
    let words = sql.split(is_separator).chain(sql.split('\''));
    let files = words.filter(|word| word.starts_with('/')).flat_map(fs::metadata);
    files.filter(Metadata::is_file).map(|it| (it.len(), it.mtime(), it.mtime_nsec())).collect()
}

struct Loader<'a> {
    build: &'a Build,
    recipe: Recipe<'a>,
    scratch: &'a Scratch,
    data: PathBuf,
}

impl Loader<'_> {
    fn load(&self, init: Option<&Script>) -> Result<(), Fault> {
        fs::write(self.scratch.path.join("init.sql"), &self.recipe.sql)?;
        user::hand_over(&self.scratch.path.join("init.sql"))?;
        Tools::get()?.copy_module("seeding.so", &self.scratch.path)?;
        let log = File::create(self.scratch.path.join("log"))?;
        user::hand_over(&self.scratch.path)?;
        let mut initdb = self.scratch.command(self.build.program("initdb"), &self.scratch.path)?;
        user::output_of(initdb.args([
            "-U",
            "postgres",
            "-A",
            "trust",
            "-N",
            "-E",
            "UTF8",
            "--locale=C",
            "data",
        ]))?;
        let mut guard = self.start_server(log)?;
        let filled = self.fill(&mut guard);
        drop(guard.stdin.take());
        let has_stopped = guard.wait()?.success();
        let name = init.map_or("init.sql", |it| &it.name);
        filled.map_err(|fault| Fault::new(fault.to_string().replace("../init.sql", name)))?;
        if !has_stopped {
            return Err(self.failure());
        }
        Ok(self.add_spare_segments()?)
    }

    fn start_server(&self, log: File) -> io::Result<Child> {
        let libraries = self.recipe.libraries.map(|it| format!("shared_preload_libraries={it}"));
        let settings = LOADING.split_whitespace().map(str::to_owned).chain(libraries);
        let mut guard = user::command("sh");
        guard
            .args(["-c", &format!("exec 3<&0; {GUARD}"), "sh"])
            .arg(self.build.program("postgres"));
        guard.args(["-D", HERE, "-k", HERE]).args(settings.map(|it| format!("--{it}")));
        guard
            .current_dir(&self.data)
            .stdin(Stdio::piped())
            .stdout(self.scratch.hold()?)
            .stderr(log)
            .spawn()
    }

    fn client(&self, name: &str) -> io::Result<Command> {
        let mut command = self.scratch.command(self.build.program(name), &self.data)?;
        command.envs([("PGHOST", HERE), ("PGUSER", "postgres")]);
        Ok(command)
    }

    fn fill(&self, guard: &mut Child) -> Result<(), Fault> {
        user::output_of(self.client("psql")?.arg("--version"))?;
        while user::output_of(self.client("psql")?.args(["-X", "-c", "SELECT"])).is_err() {
            if guard.try_wait()?.is_some() {
                return Err(self.failure());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        let Recipe { has_pgbench_tables, scale, partitions, .. } = self.recipe;
        if has_pgbench_tables {
            let mut pgbench = self.client("pgbench")?;
            pgbench.args(["-i", "-q", "-n", &format!("--scale={scale}")]);
            user::output_of(
                pgbench.args((partitions > 0).then(|| format!("--partitions={partitions}"))),
            )?;
        }
        let mut psql = self.client("psql")?;
        psql.env("PGOPTIONS", "--session_preload_libraries=../seeding.so");
        psql.args([
            "-Xq",
            "-v",
            "ON_ERROR_STOP=1",
            "-v",
            &format!("scale={scale}"),
            "-v",
            &format!("partitions={partitions}"),
            "-f",
            "../init.sql",
        ]);
        user::output_of(&mut psql).map(drop)
    }

    fn failure(&self) -> Fault {
        let log = fs::read(self.scratch.path.join("log")).unwrap_or_default();
        Fault::new(format!(
            "the server failed while its data was loaded:\n{}",
            String::from_utf8_lossy(&log).trim_end()
        ))
    }

    /// A server that has run for a while reuses its WAL files, and never stalls to fill a new one.
    fn add_spare_segments(&self) -> io::Result<()> {
        const IN_LOG: u64 = (1 << 32) / SEGMENT_BYTES;
        let folder =
            self.data.join(if self.build.release() < (10, 0) { "pg_xlog" } else { "pg_wal" });
        let number_of = |path: &Path| {
            let name = u128::from_str_radix(path.file_name()?.to_str()?, 16).ok()?;
            Some(u64::from((name >> 32) as u32) * IN_LOG + u64::from(name as u32))
        };
        let last =
            folder.read_dir()?.flatten().filter_map(|it| number_of(&it.path())).max().unwrap_or(0);
        (last + 1..=last + SPARE_SEGMENTS).try_for_each(|number| {
            let path =
                folder.join(format!("00000001{:08X}{:08X}", number / IN_LOG, number % IN_LOG));
            File::create_new(&path)?.set_len(SEGMENT_BYTES)?;
            user::hand_over(&path)
        })
    }
}
