//! Finished points, kept on disk until the results are written, so that a command can resume.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, PoisonError};
use std::{fs, io};

use super::Point;
use crate::base::{files, terminal};
use crate::results::{PointResult, VariantRecord};
use crate::scenario::Scenario;

pub struct Journal {
    folder: PathBuf,
    /// Has been fed this build's marks: a plug-in's author changes the code under the same version.
    hasher: DefaultHasher,
    /// Several commands may share the folder, so each clears away only its own files.
    own_files: Mutex<Vec<PathBuf>>,
    warning: Once,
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
        }
    }

    /// A file that cannot be read only means that its point is simulated again.
    pub(super) fn find(&self, scenario: &Scenario, point: Point) -> Option<PointResult> {
        let path = self.path_of(scenario, point).ok()?;
        let bytes = fs::read(&path);
        self.own_files.lock().unwrap_or_else(PoisonError::into_inner).push(path);
        serde_json::from_slice(&bytes.ok()?).ok()
    }

    pub(super) fn keep(&self, scenario: &Scenario, point: Point, result: &PointResult) {
        let kept = self.path_of(scenario, point).and_then(|path| {
            fs::create_dir_all(&self.folder)?;
            files::write_one(&path, &serde_json::to_string(result)?)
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
            _ = fs::remove_file(path);
        }
        _ = fs::remove_dir(self.folder);
    }

    /// The name covers all that a point depends on.
    fn path_of(&self, scenario: &Scenario, point: Point) -> io::Result<PathBuf> {
        let Point { variant, clients, idle_clients } = point;
        let inputs = (
            (VariantRecord::new(variant), &variant.swept),
            (clients, idle_clients, scenario.seed, scenario.runs, &scenario.calibration),
        );
        let mut hasher = self.hasher.clone();
        serde_json::to_vec(&inputs)?.hash(&mut hasher);
        Ok(self.folder.join(format!("{:016x}.json", hasher.finish())))
    }
}
