//! Building the shim against the installed Valgrind, on first use.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::{cache, user};
use crate::subject::Fault;

const SHIM: [(&str, &str); 7] = [
    ("shim.h", include_str!("../../shim/shim.h")),
    ("tool.c", include_str!("../../shim/tool.c")),
    ("channel.c", include_str!("../../shim/channel.c")),
    ("reports.c", include_str!("../../shim/reports.c")),
    ("spans.c", include_str!("../../shim/spans.c")),
    ("code_lines.c", include_str!("../../shim/code_lines.c")),
    ("instrument.c", include_str!("../../shim/instrument.c")),
];
const MAGIC: (&str, &str) = ("magic.h", include_str!("magic.h"));
/// What a server loads.
const MODULES: [(&str, &str); 2] =
    [("prewarm.c", include_str!("prewarm.c")), ("seeding.c", include_str!("seeding.c"))];
/// As Valgrind builds its own tools.
const SHIM_OPTIONS: &str = "-O2 -fno-stack-protector -fno-builtin -fno-strict-aliasing -fno-pie -no-pie \
    -DVGA_amd64=1 -DVGO_linux=1 -DVGP_amd64_linux=1 -static -nodefaultlibs -nostartfiles -u _start \
    -Wl,-Ttext-segment=0x58000000 -o shim tool.c channel.c reports.c spans.c code_lines.c instrument.c";
const CORE: &str = "libcoregrind-amd64-linux.a";
const LIBRARIES: [&str; 3] = [CORE, "libvex-amd64-linux.a", "libgcc-sup-amd64-linux.a"];

/// Without these, glibc copies with one instruction that Valgrind would count once for each byte.
pub const GLIBC_TUNABLES: &str =
    "glibc.cpu.x86_rep_movsb_threshold=1000000000:glibc.cpu.x86_rep_stosb_threshold=1000000000";

pub struct Tools {
    valgrind: PathBuf,
    folder: PathBuf,
}

fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

impl Tools {
    pub fn get() -> Result<Tools, Fault> {
        let missing = |what: &str, package: &str| {
            Fault::new(format!("a real build needs {what}: install the package {package}"))
        };
        let valgrind =
            on_path("valgrind").ok_or_else(|| missing("Valgrind", "valgrind"))?.canonicalize()?;
        let prefix = valgrind.ancestors().nth(2).unwrap_or(Path::new("/"));
        let places =
            ["lib/x86_64-linux-gnu", "lib64", "lib"].map(|it| prefix.join(it).join("valgrind"));
        let libraries = places.into_iter().find(|place| place.join(CORE).is_file());
        let libraries =
            libraries.ok_or_else(|| missing("Valgrind's libraries", "valgrind-tools-devel"))?;
        let core = libraries.join(CORE).metadata()?;
        let name = cache::hash_of((
            SHIM,
            MAGIC,
            MODULES,
            SHIM_OPTIONS,
            &libraries,
            core.len(),
            core.mtime(),
        ));
        let folder = cache::folder("shim")?.join(format!("{name:016x}"));
        let _lock = cache::lock(&folder)?;
        if !folder.is_dir() {
            let compiler = on_path("cc").ok_or_else(|| missing("a C compiler", "gcc"))?;
            compile(&compiler, &prefix.join("include/valgrind"), &libraries, &folder)?;
        }
        Ok(Tools { valgrind, folder })
    }

    /// Puts one of the modules where a server can reach it.
    pub fn copy_module(&self, name: &str, folder: &Path) -> io::Result<()> {
        fs::copy(self.folder.join(name), folder.join(name)).map(drop)
    }

    pub fn shim(&self) -> PathBuf {
        self.folder.join("shim")
    }

    /// Makes a command of [`Tools::shim`] run this program. Valgrind's launcher is left out, because
    /// it adds to the environment what differs from run to run.
    pub fn run_under_shim(&self, command: &mut Command, program: &Path) {
        command.env("VALGRIND_LAUNCHER", &self.valgrind).env("GLIBC_TUNABLES", GLIBC_TUNABLES);
        command
            .args(["--tool=pgcurve", "--command-line-only=yes", "--quiet", "--vgdb=no"])
            .arg(program);
    }
}

fn compile(compiler: &Path, headers: &Path, libraries: &Path, folder: &Path) -> Result<(), Fault> {
    let work = tempfile::tempdir_in(folder.parent().unwrap_or(folder))?;
    SHIM.iter()
        .chain([&MAGIC])
        .chain(&MODULES)
        .try_for_each(|(name, text)| fs::write(work.path().join(name), text))?;
    let libraries =
        LIBRARIES.map(|name| libraries.join(name)).into_iter().filter(|it| it.is_file());
    let mut shim = Command::new(compiler);
    shim.args(SHIM_OPTIONS.split_whitespace()).arg("-I").arg(headers).args(libraries).arg("-lgcc");
    user::output_of(shim.current_dir(work.path()))?;
    let modules = MODULES.map(|(source, _)| source.replace(".c", ".so"));
    for (module, (source, _)) in modules.iter().zip(MODULES) {
        let arguments = ["-O2", "-shared", "-fPIC", "-o", module, source];
        user::output_of(Command::new(compiler).args(arguments).current_dir(work.path()))?;
    }
    for name in modules.iter().map(String::as_str).chain([".", "shim"]) {
        fs::set_permissions(work.path().join(name), fs::Permissions::from_mode(0o755))?;
    }
    Ok(fs::rename(work.keep(), folder)?)
}
