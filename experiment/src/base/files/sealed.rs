//! Files on their own, whose first line is a comment with the checksum of the rest.

use std::path::Path;
use std::{fs, io};

use super::{Keeping, checksum, plain_contents, stage};

const SEAL: &str =
    "// pgcurve keeps a copy before it replaces this file, if you edit it. Checksum ";

pub fn write(path: &Path, text: &str) -> io::Result<()> {
    let sealed = format!("{SEAL}{}\n{text}", checksum(text.as_bytes()));
    let staged = stage(path, sealed.as_bytes())?;
    let says_the_same = plain_contents(path).is_some_and(|old| old == text.as_bytes());
    if read(path).is_none() && !says_the_same {
        Keeping::of(vec![path.to_owned()]).carry_out()?;
    }
    staged.commit()
}

/// The text that [`write`] was given, if nobody has changed the file since.
pub fn read(path: &Path) -> Option<String> {
    let sealed = String::from_utf8(plain_contents(path)?).ok()?;
    let (sum, text) = sealed.strip_prefix(SEAL)?.split_once('\n')?;
    (sum == checksum(text.as_bytes())).then(|| text.to_owned())
}

/// A file that somebody has changed stays.
pub fn remove(path: &Path) -> io::Result<()> {
    read(path).map_or(Ok(()), |_| fs::remove_file(path))
}
