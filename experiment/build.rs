//! Gives the program hashes of its sources, by which the journal and `merge` tell two builds apart.

use std::path::Path;

/// Each covers those before it too. A package lacks the other crates, but has their version.
const SOURCES: [(&str, &[&str]); 2] = [
    ("MODEL_SOURCES", &["../sim/src", "../models/src", "../builds/src", "../builds/shim"]),
    ("RESULT_SOURCES", &["src", "scenarios", "../src/questions/map.rs", "../src/questions/map"]),
];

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
                .is_some_and(|it| ["rs", "ron", "csv", "c", "h"].iter().any(|known| it == *known))
    });
    inner.sort();
    inner.iter().try_fold(sum, |sum, path| hash(sum, path))
}

fn main() -> std::io::Result<()> {
    let mut sum = 0;
    for (name, paths) in SOURCES {
        for path in paths.iter().map(Path::new).filter(|path| path.exists()) {
            println!("cargo::rerun-if-changed={}", path.display());
            sum = hash(sum, path)?;
        }
        println!("cargo::rustc-env={name}={}-{sum:016x}", env!("CARGO_PKG_VERSION"));
    }
    Ok(())
}
