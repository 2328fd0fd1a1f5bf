//! Gives a run's database an OID of its own.
//!
//! Which relations share a partition of the lock table hangs on that OID, and can halve the
//! throughput. On a real server it is luck, so each run draws it anew, as in the written model.

use std::fs::{self, File};
use std::path::Path;

use super::{HERE, Scratch, user};
use crate::subject::{Build, Fault};

/// All have as many digits, and so cost the same instructions.
const OIDS: std::ops::Range<u64> = 1_000_000..10_000_000;

pub fn renumber(build: &Build, scratch: &Scratch, data: &Path, draw: u64) -> Result<(), Fault> {
    let new = OIDS.start + draw % (OIDS.end - OIDS.start);
    let own = "pg_database WHERE datname = 'postgres'";
    // Before release 12 an OID is no column, and only COPY can set it.
    let change = match build.release() < (12, 0) {
        true => format!(
            "COPY (SELECT {new}, * FROM {own}) TO '{HERE}/../row'; DELETE FROM {own}; \
             COPY pg_database FROM '{HERE}/../row' WITH OIDS"
        ),
        false => format!("UPDATE pg_database SET oid = {new} WHERE datname = 'postgres'"),
    };
    let script = format!(
        "COPY (SELECT oid FROM {own}) TO '{HERE}/../oid'; \
         UPDATE pg_db_role_setting SET setdatabase = {new} WHERE setdatabase = (SELECT oid FROM {own}); \
         {change}\n"
    );
    let path = scratch.path.join("renumbering.sql");
    fs::write(&path, script)?;
    let mut server = user::command(build.program("postgres"));
    server.current_dir(data).stdin(File::open(path)?).stdout(scratch.hold()?);
    user::output_of(server.args([
        "--single",
        "-F",
        "-D",
        HERE,
        "--exit_on_error=on",
        "template1",
    ]))?;
    let (old, databases) = (fs::read_to_string(scratch.path.join("oid"))?, data.join("base"));
    Ok(fs::rename(databases.join(old.trim()), databases.join(new.to_string()))?)
}
