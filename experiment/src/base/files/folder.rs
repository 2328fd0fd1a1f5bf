//! A folder that pgcurve writes to, and that may hold the user's files as well.
//!
//! Each file that pgcurve wrote has a receipt: an empty file `.pgcurve/NAME.CHECKSUM`. It is made
//! before the file appears and removed after the file has gone, so a crash leaves no file without
//! one. Commands that share the folder need no lock, and the receipts move with the folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{Keeping, checksum, is_taken, plain_contents, stage, try_writing, unless_gone};
use crate::base::terminal;

/// A name that nothing of the user's has. Nothing is ever left under it.
const PROBE: &str = ".pgcurve-probe";

const RECEIPTS: &str = ".pgcurve";

/// Has been found to take files. If it is new and nothing gets written, it goes again when dropped.
pub struct Folder {
    path: PathBuf,
    /// The folders that did not exist, the innermost first.
    made: Vec<PathBuf>,
}

impl Folder {
    /// Makes the folder, and tries whether files of these names can be written in it.
    pub fn prepare(path: &Path, names: &[&str]) -> io::Result<Folder> {
        let made = path.ancestors().take_while(|it| !is_taken(it)).map(Path::to_owned).collect();
        let folder = Folder { path: path.to_owned(), made };
        fs::create_dir_all(path)?;
        try_writing(&path.join(PROBE))?;
        if is_taken(&folder.receipts()) {
            try_writing(&folder.receipts().join(PROBE))?;
        }
        names.iter().try_for_each(|name| try_writing(&path.join(name)))?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// All are complete on disk before the first replaces an older one.
    pub fn write(&self, files: &[(&str, Vec<u8>)]) -> io::Result<()> {
        self.replace(files, &[])
    }

    /// The same, and no other file of the `set` stays, as it would pass for one of these. Those
    /// that are not known to be pgcurve's are kept under another name.
    pub fn replace(&self, files: &[(&str, Vec<u8>)], set: &[&str]) -> io::Result<()> {
        fs::create_dir_all(&self.path)?;
        let staged = files.iter().map(|(name, bytes)| stage(&self.path.join(name), bytes));
        let staged: Vec<_> = staged.collect::<Result<_, _>>()?;
        fs::create_dir_all(self.receipts())?;
        for (name, bytes) in files {
            File::options().create(true).append(true).open(self.receipt(name, bytes))?;
        }
        let names = || files.iter().map(|file| file.0);
        let stale = || set.iter().copied().filter(|name| names().all(|new| new != *name));
        let of_the_user = names().chain(stale()).filter(|name| self.is_the_users(name));
        Keeping::of(of_the_user.map(|name| self.path.join(name)).collect()).carry_out()?;
        for (file, (name, bytes)) in staged.into_iter().zip(files) {
            let replaced = self.receipt_of_what_is_at(name);
            file.commit()?;
            if let Some(receipt) = replaced.filter(|it| *it != self.receipt(name, bytes)) {
                unless_gone(fs::remove_file(receipt))?;
            }
        }
        stale().try_for_each(|name| self.remove(name))
    }

    /// Removes a file of pgcurve's. One of the user's stays where it is.
    pub fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        if let Some(receipt) = self.receipt_of_what_is_at(name) {
            unless_gone(fs::remove_file(path))?;
            unless_gone(fs::remove_file(receipt))?;
        } else if is_taken(&path) {
            terminal::tell(&format!(
                "{} is not from this command. It may be yours, so it is left as it is.",
                path.display()
            ));
        }
        Ok(())
    }

    /// Something has this name, and it is not just as pgcurve wrote it.
    pub fn is_the_users(&self, name: &str) -> bool {
        is_taken(&self.path.join(name)) && self.receipt_of_what_is_at(name).is_none()
    }

    fn receipts(&self) -> PathBuf {
        self.path.join(RECEIPTS)
    }

    fn receipt(&self, name: &str, bytes: &[u8]) -> PathBuf {
        self.receipts().join(format!("{name}.{}", checksum(bytes)))
    }

    fn receipt_of_what_is_at(&self, name: &str) -> Option<PathBuf> {
        let bytes = plain_contents(&self.path.join(name))?;
        Some(self.receipt(name, &bytes)).filter(|receipt| receipt.exists())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Only an empty folder can be removed so.
        _ = self.made.iter().try_for_each(fs::remove_dir);
    }
}
