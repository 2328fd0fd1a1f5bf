//! Starting a build's programs. PostgreSQL refuses to run as root, and should not be trusted to.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::subject::Fault;

const NOBODY: u32 = 65_534;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Nothing in the caller's environment can point it at another server, and Ctrl-C does not reach it.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs([("PATH", "/usr/bin:/bin"), ("LC_ALL", "C"), ("TZ", "UTC0")]);
    command.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    command.current_dir("/").stdin(Stdio::null()).process_group(0);
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Gives a file to the user that those programs run as.
pub fn hand_over(path: &Path) -> io::Result<()> {
    let owner = is_root().then_some(NOBODY);
    std::os::unix::fs::lchown(path, owner, owner)
}

/// What it prints, if it succeeds.
pub fn output_of(command: &mut Command) -> Result<String, Fault> {
    let name = Path::new(command.get_program()).display().to_string();
    let folder = command
        .get_current_dir()
        .filter(|it| it.parent().is_some())
        .map(|it| format!(" and the folder {}, which PGCURVE_CACHE moves", it.display()));
    let output = command.output().map_err(|error| {
        let is_hidden = is_root() && error.kind() == io::ErrorKind::PermissionDenied;
        let hint = is_hidden.then(|| {
            let folder = folder.unwrap_or_default();
            format!(". Under root it runs as the user nobody, who must be able to reach it{folder}")
        });
        Fault::new(format!("cannot run {name}: {error}{}", hint.unwrap_or_default()))
    })?;
    let [printed, complaint] =
        [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    match output.status.success() {
        true => Ok(printed.into_owned()),
        false => Err(Fault::new(format!("{name} failed:\n{}", complaint.trim_end()))),
    }
}
