//! Moving the user's files out of the way.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{is_taken, unless_gone};
use crate::base::terminal;

/// Files that are kept together, and so get the same number.
pub struct Keeping {
    paths: Vec<PathBuf>,
    ending: String,
}

impl Keeping {
    /// Of those among `paths` that exist.
    pub fn of(mut paths: Vec<PathBuf>) -> Keeping {
        let is_free =
            |ending: &String| paths.iter().all(|path| !is_taken(&with_ending(path, ending)));
        let mut endings = (1..).map(|number| format!(".{number}.old"));
        let ending = endings.find(is_free).expect("some number is free");
        paths.retain(|path| is_taken(path));
        Keeping { paths, ending }
    }

    pub fn new_name_of(&self, path: &Path) -> PathBuf {
        with_ending(path, &self.ending)
    }

    /// Renames the files, and tells the user.
    pub fn carry_out(&self) -> io::Result<()> {
        for path in &self.paths {
            let kept = self.new_name_of(path);
            // A rename alone would replace what another command has just kept under this name.
            match File::create_new(&kept) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    Keeping::of(vec![path.clone()]).carry_out()?;
                    continue;
                }
                reserved => drop(reserved?),
            }
            match fs::rename(path, &kept) {
                Ok(()) => terminal::tell(&format!(
                    "The earlier {} is kept as {}.",
                    path.display(),
                    kept.display()
                )),
                failed => fs::remove_file(&kept).and(unless_gone(failed))?,
            }
        }
        Ok(())
    }
}

/// Such a file is out of date, and no input to whoever reads its folder.
pub fn is_kept_copy(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let number = name.strip_suffix(".old").and_then(|rest| rest.rsplit_once('.'));
    number.is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
