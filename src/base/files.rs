//! Writing files whole or not at all.

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// All are complete on disk before the first replaces an older one.
pub fn write_all(files: &[(&str, Vec<u8>)], folder: &Path) -> io::Result<()> {
    let staged: io::Result<Vec<_>> =
        files.iter().map(|(name, bytes)| stage(&folder.join(name), bytes)).collect();
    staged?.into_iter().try_for_each(AtomicWriteFile::commit)
}

/// The same, and removes those of the `optional` files that are not among them: an earlier
/// command's file would pass for one of these.
pub fn replace_all(files: &[(&str, Vec<u8>)], optional: &[&str], folder: &Path) -> io::Result<()> {
    write_all(files, folder)?;
    for stale in optional.iter().filter(|name| files.iter().all(|file| file.0 != **name)) {
        match std::fs::remove_file(folder.join(stale)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// A value as it is written in a RON file.
pub fn ron_text(value: &(impl serde::Serialize + ?Sized)) -> String {
    ron::to_string(value).expect("plain data can be written")
}

pub fn write_one(path: &Path, text: &str) -> io::Result<()> {
    stage(path, text.as_bytes())?.commit()
}

fn stage(path: &Path, bytes: &[u8]) -> io::Result<AtomicWriteFile> {
    if path.is_dir() {
        return Err(io::Error::other(format!("{} is a folder", path.display())));
    }
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(bytes)?;
    Ok(file)
}
