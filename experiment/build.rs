//! Gives the program a hash of its sources, by which `merge` tells two builds apart.

use std::path::Path;

/// All that a shard's figures depend on. A package lacks the other crates, but their published
/// versions never change.
const SOURCES: [&str; 5] =
    ["src", "scenarios", "../models/src", "../sim/src", "../src/questions/map.rs"];

/// FNV-1a, which no toolchain changes.
fn hash(sum: u64, path: &Path) -> std::io::Result<u64> {
    if path.is_file() {
        let bytes = std::fs::read(path)?.into_iter().filter(|&byte| byte != b'\r');
        return Ok(
            bytes.fold(sum, |sum, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
        );
    }
    let mut inner: Vec<_> = path.read_dir()?.flatten().map(|entry| entry.path()).collect();
    inner.retain(|path| {
        path.is_dir()
            || path
                .extension()
                .is_some_and(|it| ["rs", "ron", "csv"].iter().any(|known| it == *known))
    });
    inner.sort();
    inner.iter().try_fold(sum, |sum, path| hash(sum, path))
}

fn main() -> std::io::Result<()> {
    let mut sum = 0;
    for folder in SOURCES.iter().map(Path::new).filter(|folder| folder.exists()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        sum = hash(sum, folder)?;
    }
    println!("cargo::rustc-env=PGCURVE_SOURCES={sum:016x}");
    Ok(())
}
