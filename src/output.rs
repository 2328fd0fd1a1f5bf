//! The files and the text that results become.

mod mail;
pub mod numbers;
pub mod plot;
mod report;
mod summary;
pub mod tables;
mod text_table;
mod trace;

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

pub use summary::{explanations, summary, throughput_table};
pub use text_table::TextTable;
pub use trace::trace;

use crate::results::Results;

/// `command` is what gives the same results again.
pub fn write_results(results: &Results, command: &str, folder: &Path) -> io::Result<()> {
    let chart = plot::Chart::new(results);
    let files = [
        ("results.csv", tables::results_csv(results)?),
        ("locks.csv", tables::locks_csv(results)?),
        ("transactions.csv", tables::transactions_csv(results)?),
        ("comparison.csv", tables::comparison_csv(results)?),
        ("time.csv", tables::time_csv(results)?),
        ("lines.csv", tables::lines_csv(results)?),
        ("mail.txt", mail::mail(results, command).into_bytes()),
        ("report.html", report::report(results, &chart, command)?),
        ("results.json", serde_json::to_vec_pretty(results)?),
        ("scaling.svg", chart.svg()?),
        ("scaling.png", chart.png()?),
    ];
    write_all(&files, folder)?;
    // An earlier timeline would pass for one of these results.
    match std::fs::remove_file(folder.join("trace.json")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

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
