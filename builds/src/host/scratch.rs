//! A folder and its processes, which go when pgcurve does, however it ends.
//!
//! A janitor waits for a pipe to close, and then removes the folder. pgcurve holds that pipe, and so
//! does every process that works in the folder.

use std::ffi::OsStr;
use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{self, Pid, Resource, Signal, WaitOptions};

use super::{cache, user};
use crate::subject::Fault;

/// Each simulated process has a socket here, and pgbench one file for each client.
const FILES_WANTED: u64 = 1 << 16;

pub struct Scratch {
    pub path: PathBuf,
    pipe: Option<PipeWriter>,
    janitor: Child,
    groups: Vec<Pid>,
}

impl Scratch {
    /// Only its owner can enter it.
    pub fn new() -> Result<Scratch, Fault> {
        let mut files = process::getrlimit(Resource::Nofile);
        files.current = Some(files.maximum.unwrap_or(FILES_WANTED).min(FILES_WANTED));
        process::setrlimit(Resource::Nofile, files).map_err(io::Error::from)?;
        // A server's children are then ours to wait for, once it has gone.
        process::set_child_subreaper(Some(process::getpid())).map_err(io::Error::from)?;
        let mut builder = tempfile::Builder::new();
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let path = builder.prefix("run").tempdir_in(cache::folder("running")?)?.keep();
        let (end, pipe) = io::pipe()?;
        let mut janitor = Command::new("sh");
        janitor.args(["-c", r#"cat >/dev/null; rm -rf -- "$0""#]).arg(&path).process_group(0);
        let janitor = janitor.stdin(end).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Scratch { path, pipe: Some(pipe), janitor, groups: Vec::new() })
    }

    /// Keeps the folder for as long as it is open.
    pub fn hold(&self) -> io::Result<PipeWriter> {
        self.pipe.as_ref().expect("it is there until the end").try_clone()
    }

    /// The folder stays for as long as it runs.
    pub fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> io::Result<Command> {
        let mut command = user::command(program);
        command.current_dir(folder).stdin(self.hold()?);
        Ok(command)
    }

    /// Starts one such command, which is ended with all its children when the folder goes.
    pub fn spawn(&mut self, mut command: Command) -> io::Result<Child> {
        let child = command.spawn()?;
        self.groups.push(Pid::from_child(&child));
        Ok(child)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        for &group in &self.groups {
            _ = process::kill_process_group(group, Signal::KILL);
            while process::waitpgid(group, WaitOptions::empty()).is_ok() {}
        }
        self.pipe = None;
        _ = self.janitor.wait();
    }
}
