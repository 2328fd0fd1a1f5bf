//! Finding out what a build is, and which settings its server takes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Tools, cache, user};
use crate::subject::{Build, Fault, Refusal, WITH_ASSERTIONS};

const PROGRAMS: [&str; 4] = ["postgres", "initdb", "pgbench", "psql"];
/// They would lead out of the run's own folder, or to other programs and computers.
const OWN_SETTINGS: [&str; 17] = [
    "archive_command",
    "archive_mode",
    "config_file",
    "data_directory",
    "dynamic_shared_memory_type",
    "external_pid_file",
    "hba_file",
    "ident_file",
    "listen_addresses",
    "log_destination",
    "logging_collector",
    "port",
    "restart_after_crash",
    "shared_memory_type",
    "ssl",
    "stats_temp_directory",
    "unix_socket_directories",
];

impl Build {
    /// Also builds the shim, if that has not been done yet.
    pub fn open(folder: &Path) -> Result<Build, Fault> {
        if !folder.is_dir() {
            return Err(Fault::new(format!("there is no folder {}", folder.display())));
        }
        let lacks = |name: &&&str| !folder.join("bin").join(name).is_file();
        if let Some(name) = PROGRAMS.iter().find(lacks) {
            let hint = match *name {
                "postgres" => "A build is the folder that was given to configure as --prefix",
                _ => "`make install` at the top of the source tree installs it",
            };
            return Err(Fault::new(format!("{} has no bin/{name}. {hint}", folder.display())));
        }
        Tools::get()?;
        let folder = folder.canonicalize()?;
        let mut build =
            Build { folder, version: String::new(), compiled_with: Vec::new(), stamp: 0 };
        let printed = user::output_of(user::command(build.program("postgres")).arg("--version"))?;
        build.version = printed.split_whitespace().nth(2).unwrap_or_default().to_owned();
        if build.release() < (9, 5) {
            return Err(Fault::new(format!(
                "a build must be of 9.5 or later, not `{}`",
                printed.trim()
            )));
        }
        build.compiled_with = build.compilation();
        build.stamp = build.stamp_now();
        Ok(build)
    }

    /// A package may have left out pg_config. The server itself knows of its assertions.
    fn compilation(&self) -> Vec<String> {
        let printed = |program: &str, arguments: &str| {
            user::output_of(user::command(self.program(program)).args(arguments.split(' ')))
                .unwrap_or_default()
        };
        let mut words = telling_words(&printed("pg_config", "--cc --cflags"));
        let asserts = printed("postgres", "-C debug_assertions -D / -c config_file=/dev/null");
        words.extend((asserts.trim() == "on").then(|| WITH_ASSERTIONS.to_owned()));
        words
    }

    pub(crate) fn program(&self, name: &str) -> PathBuf {
        self.folder.join("bin").join(name)
    }

    /// The first two numbers of its version.
    pub(crate) fn release(&self) -> (u32, u32) {
        let mut numbers = self.version.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        let mut next = || numbers.next().and_then(Result::ok).unwrap_or(0);
        (next(), next())
    }

    /// A result must not mix two compilations.
    pub(crate) fn check_unchanged(&self) -> Result<(), Fault> {
        match self.stamp_now() == self.stamp {
            true => Ok(()),
            false => Err(Fault::new(format!(
                "{} was installed anew while it ran, so start the command again",
                self.folder.display()
            ))),
        }
    }

    fn stamp_now(&self) -> u64 {
        let modules = ["lib", "lib/postgresql"].map(|it| self.folder.join(it).read_dir());
        let modules = modules.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<PathBuf> =
            PROGRAMS.map(|it| self.program(it)).into_iter().chain(modules).collect();
        files.sort();
        let facts = files.iter().filter_map(|file| file.metadata().ok().filter(|it| it.is_file()));
        cache::hash_of(Vec::from_iter(facts.map(|it| (it.len(), it.mtime(), it.mtime_nsec()))))
    }

    /// All that its server has, without those of extensions.
    pub fn setting_names(&self) -> Vec<String> {
        let table =
            user::output_of(user::command(self.program("postgres")).arg("--describe-config"));
        let table = table.unwrap_or_default();
        table.lines().filter_map(|line| Some(line.split_once('\t')?.0.to_owned())).collect()
    }

    /// Asks the server itself, which reads its options before it looks for its data.
    pub fn check_setting(&self, key: &str, value: &str) -> Result<(), Refusal> {
        if OWN_SETTINGS.contains(&key.to_lowercase().replace('-', "_").as_str()) {
            return Err(Refusal::Because(format!(
                "pgcurve sets `{key}` itself, to keep the server in its own folder"
            )));
        }
        let mut server = user::command(self.program("postgres"));
        server.args(["-C", "port", "-D", "/nonexistent", "-c", &format!("{key}={value}")]);
        let complaint =
            user::output_of(&mut server).err().map(|it| it.to_string()).unwrap_or_default();
        match complaint
            .split_once("FATAL:")
            .map(|it| it.1.lines().next().unwrap_or_default().trim())
        {
            Some(why) if why.starts_with("unrecognized") => Err(Refusal::Unknown),
            Some(why) => Err(Refusal::Because(why.to_owned())),
            None => Ok(()),
        }
    }
}

/// Of a compiler's command line: its name, the last level of optimisation, which is the one that
/// counts, and what else changes the code throughout.
fn telling_words(command: &str) -> Vec<String> {
    const KINDS: [&str; 4] = ["-march", "-flto", "-fprofile", "-fsanitize"];
    let words = || command.split_whitespace();
    let compiler = words().find(|it| !it.ends_with("ccache")).and_then(|it| it.rsplit('/').next());
    let level = words().rfind(|it| it.starts_with("-O"));
    let others = words().filter(|word| KINDS.iter().any(|kind| word.starts_with(kind)));
    // A profile's path is nothing for a mail.
    let others =
        others.filter_map(|it| if it.contains('/') { it.split('=').next() } else { Some(it) });
    compiler.into_iter().chain(level).chain(others).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::telling_words;

    #[test]
    fn only_what_bears_on_speed_is_kept_of_a_compilers_command() {
        let command = "ccache /opt/bin/clang-18\n-Wall -O2 -g -I/home/me -fprofile-use=/home/me/p -march=native -O0";
        assert_eq!(telling_words(command), ["clang-18", "-O0", "-fprofile-use", "-march=native"]);
        assert!(telling_words("").is_empty());
    }
}
