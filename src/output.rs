//! The files and the text that results become.

pub mod numbers;
mod plot;
mod summary;
mod tables;

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

pub use summary::summary;

use crate::results::Results;

/// Writes every result file. All are complete on disk before the first replaces an older one.
pub fn write_results(results: &Results, folder: &Path) -> io::Result<()> {
    let chart = plot::Chart::new(results);
    let files = [
        ("results.csv", tables::results_csv(results)?),
        ("locks.csv", tables::locks_csv(results)?),
        ("transactions.csv", tables::transactions_csv(results)?),
        ("comparison.csv", tables::comparison_csv(results)?),
        ("results.json", serde_json::to_vec_pretty(results)?),
        ("scaling.svg", chart.svg()?),
        ("scaling.png", chart.png()?),
    ];
    let staged: io::Result<Vec<_>> =
        files.iter().map(|(name, bytes)| stage(&folder.join(name), bytes)).collect();
    staged?.into_iter().try_for_each(AtomicWriteFile::commit)
}

fn stage(path: &Path, bytes: &[u8]) -> io::Result<AtomicWriteFile> {
    if path.is_dir() {
        return Err(io::Error::other(format!("{} is a folder", path.display())));
    }
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(bytes)?;
    Ok(file)
}
