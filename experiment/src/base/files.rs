//! How every command writes its files.
//!
//! pgcurve replaces or removes only what it wrote and nobody has changed since. Any other file is
//! the user's: if it is in the way, it is kept as `NAME.N.old`, and the user is told. A [`Folder`]
//! knows pgcurve's files by their receipts, and a file on its own carries a seal.

mod folder;
mod keeping;
pub mod sealed;

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use pgcurve_sim::mix;
use ron::extensions::Extensions;
use ron::ser::PrettyConfig;
use serde::Serialize;

pub use folder::Folder;
pub use keeping::{Keeping, is_kept_copy};

/// A value as it is written in a RON file.
pub fn ron_text(value: &(impl Serialize + ?Sized)) -> String {
    ron::to_string(value).expect("plain data can be written")
}

/// A whole RON file of one `kind`, under some comments. What lies deeper than `depth` stays on one line.
pub fn ron_file(comments: &[&str], kind: &str, value: &impl Serialize, depth: usize) -> String {
    let layout = PrettyConfig::new().depth_limit(depth).new_line("\n");
    let text = ron_options().to_string_pretty(value, layout).expect("plain data can be written");
    let comments: String = comments.iter().map(|comment| format!("// {comment}\n")).collect();
    format!("{comments}{kind}{text}\n")
}

pub fn ron_options() -> ron::Options {
    let extensions = Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES;
    ron::Options::default().with_default_extension(extensions)
}

/// Stored files carry it, so it must stay the same in every release.
pub fn checksum(bytes: &[u8]) -> String {
    format!("{:016x}", bytes.iter().fold(0, |sum, &byte| mix(sum, byte.into())))
}

/// A file that is complete on disk, and takes its name on `commit`.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<AtomicWriteFile> {
    refuse_what_is_no_file(path)?;
    let mut options = AtomicWriteFile::options();
    #[cfg(unix)]
    atomic_write_file::unix::OpenOptionsExt::preserve_mode(&mut options, is_plain(path));
    let mut file = options.open(path)?;
    file.write_all(bytes)?;
    Ok(file)
}

/// Refuses a name that is taken.
pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let written = std::fs::File::create_new(path)?.write_all(bytes);
    written.inspect_err(|_| _ = std::fs::remove_file(path))
}

/// Really writes, since permissions do not tell of a full disk or a read-only mount. Leaves nothing.
fn try_writing(path: &Path) -> io::Result<()> {
    stage(path, b"\n")?.discard()
}

fn refuse_what_is_no_file(path: &Path) -> io::Result<()> {
    let fault = match path.metadata() {
        Ok(found) if found.is_dir() => "is a folder",
        Ok(found) if !found.is_file() => "is not an ordinary file",
        Err(error) if error.kind() != ErrorKind::NotFound && !path.is_symlink() => {
            return Err(error);
        }
        _ => return Ok(()),
    };
    Err(io::Error::other(format!("{} {fault}", path.display())))
}

/// A link counts, even if it leads nowhere.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// pgcurve makes no links and no read-only files, so those are the user's whatever they hold.
fn is_plain(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file() && !found.permissions().readonly())
}

fn plain_contents(path: &Path) -> Option<Vec<u8>> {
    is_plain(path).then(|| std::fs::read(path).ok())?
}

/// Another command may have got there first.
fn unless_gone(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
