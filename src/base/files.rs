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
