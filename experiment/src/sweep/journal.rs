//! Finished runs, kept on disk until the results are written, so that a command can resume.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use pgcurve_models::Measurement;

use super::{Point, shards};
use crate::base::files::sealed;
use crate::base::terminal;
use crate::scenario::Variant;

pub(super) struct Journal {
    folder: PathBuf,
    /// This program, as far as a run depends on it.
    program: String,
    /// Several commands may share the folder, so each clears away only the files that it has used.
    used: Mutex<BTreeSet<PathBuf>>,
    warning: Once,
}

impl Journal {
    pub fn within(out: &Path) -> Journal {
        Journal {
            folder: out.join(".unfinished"),
            program: shards::build(env!("MODEL_SOURCES")),
            used: Mutex::default(),
            warning: Once::new(),
        }
    }

    /// The file is named after all that the run depends on, and nothing else.
    pub fn entry_of(&self, point: Point, seed: u64) -> PathBuf {
        let Variant { machine, settings, workload, build, .. } = point.variant;
        let (topology, costs) = (machine.topology(), machine.costs());
        let load = (point.clients, point.idle_clients, seed);
        let subject = format!("{:?}", (&self.program, settings, workload, build));
        let mut hasher = DefaultHasher::new();
        (subject, format!("{:?}", (topology, costs, load))).hash(&mut hasher);
        self.folder.join(format!("{:016x}.json", hasher.finish()))
    }

    pub fn is_from_earlier(&self, entry: &Path) -> bool {
        !self.used().contains(entry) && entry.exists()
    }

    /// A file that cannot be read, or was changed, only means that its run is simulated again.
    pub fn find(&self, entry: &Path) -> Option<Measurement> {
        self.used().insert(entry.to_owned());
        serde_json::from_str(&sealed::read(entry)?).ok()
    }

    pub fn keep(&self, entry: &Path, measurement: &Measurement) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            sealed::write(entry, &serde_json::to_string(measurement)?)
        };
        if let Err(error) = write() {
            let folder = self.folder.display();
            let warning = format!("warning: cannot save finished runs in {folder}: {error}");
            self.warning.call_once(|| terminal::tell(&warning));
        }
    }

    /// What cannot be removed does no harm.
    pub fn clear(&self) {
        self.used().iter().for_each(|entry| _ = sealed::remove(entry));
        _ = fs::remove_dir(&self.folder);
    }

    fn used(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
