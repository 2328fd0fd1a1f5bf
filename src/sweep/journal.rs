//! Finished points, kept on disk until the results are written, so that a command can resume.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, PoisonError};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::files::sealed;
use crate::base::terminal;

pub struct Journal {
    folder: PathBuf,
    /// Has been fed this build's marks: a plug-in's author changes the code under the same version.
    hasher: DefaultHasher,
    /// Several commands may share the folder, so each clears away only its own files.
    own_files: Mutex<Vec<PathBuf>>,
    warning: Once,
    resuming: Once,
}

impl Journal {
    pub fn within(out: &Path) -> Journal {
        let mut hasher = DefaultHasher::new();
        let program = std::env::current_exe().and_then(fs::metadata).ok();
        let marks = program.map(|program| (program.len(), program.modified().ok()));
        (env!("CARGO_PKG_VERSION"), marks).hash(&mut hasher);
        Journal {
            hasher,
            folder: out.join(".unfinished"),
            own_files: Mutex::default(),
            warning: Once::new(),
            resuming: Once::new(),
        }
    }

    /// What `work` gave for the same inputs before, or else what it gives now.
    pub fn recall<T: Serialize + DeserializeOwned, E>(
        &self,
        inputs: &impl Serialize,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let found = self.find(inputs).inspect(|_| {
            self.resuming.call_once(|| terminal::tell("resuming: some cells had finished"))
        });
        found.map_or_else(|| work().inspect(|result| self.keep(inputs, result)), Ok)
    }

    /// A file that cannot be read, or was changed, only means that its point is simulated again.
    pub(super) fn find<T: DeserializeOwned>(&self, inputs: &impl Serialize) -> Option<T> {
        let path = self.path_of(inputs).ok()?;
        let text = sealed::read(&path);
        self.own_files.lock().unwrap_or_else(PoisonError::into_inner).push(path);
        serde_json::from_str(&text?).ok()
    }

    pub(super) fn keep(&self, inputs: &impl Serialize, result: &impl Serialize) {
        let kept = self.path_of(inputs).and_then(|path| {
            fs::create_dir_all(&self.folder)?;
            sealed::write(&path, &serde_json::to_string(result)?)
        });
        if let Err(error) = kept {
            let folder = self.folder.display();
            self.warning.call_once(|| {
                terminal::tell(&format!(
                    "warning: cannot save finished points in {folder}: {error}"
                ))
            });
        }
    }

    /// Call it once the results are safe. What cannot be removed does no harm.
    pub fn clear(self) {
        for path in self.own_files.into_inner().unwrap_or_else(PoisonError::into_inner) {
            _ = sealed::remove(&path);
        }
        _ = fs::remove_dir(self.folder);
    }

    fn path_of(&self, inputs: &impl Serialize) -> io::Result<PathBuf> {
        let mut hasher = self.hasher.clone();
        serde_json::to_vec(inputs)?.hash(&mut hasher);
        Ok(self.folder.join(format!("{:016x}.json", hasher.finish())))
    }
}
