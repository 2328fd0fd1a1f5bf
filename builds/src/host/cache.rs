//! The folder in which the shim and loaded data are kept for later runs.

use std::env::var_os;
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};

use super::user::is_root;
use crate::subject::Fault;

/// Root's home is closed to the user that the server runs as.
const OF_ROOT: &str = "/var/cache/pgcurve";

/// One of its parts, made if need be.
pub fn folder(part: &str) -> Result<PathBuf, Fault> {
    let in_home = || {
        let caches = var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        Some(caches.or(var_os("HOME").map(|home| Path::new(&home).join(".cache")))?.join("pgcurve"))
    };
    let usual = || if is_root() { Some(OF_ROOT.into()) } else { in_home() };
    let whole = var_os("PGCURVE_CACHE").map(PathBuf::from).or_else(usual);
    let folder =
        whole.ok_or(Fault::new("set PGCURVE_CACHE to a folder for loaded data"))?.join(part);
    fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).map_err(|error| {
        Fault::new(format!(
            "cannot use {}: {error}. Set PGCURVE_CACHE to another folder",
            folder.display()
        ))
    })
}

/// Waits until no other thread or command holds a lock of this path. It ends with the file.
pub fn lock(path: &Path) -> Result<File, Fault> {
    let file = File::create(path.with_extension("lock"))?;
    flock(&file, FlockOperation::LockExclusive).map_err(std::io::Error::from)?;
    Ok(file)
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
