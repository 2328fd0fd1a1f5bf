//! `pgcurve capture`.

use std::path::PathBuf;
use std::time::Duration;

use pgcurve_experiment::base::terminal;
use pgcurve_observe::capture;

use super::Failure;
use super::out::{cannot_write, prepare_folder};

#[derive(clap::Args)]
pub struct Arguments {
    /// As psql takes it: "host=db1 dbname=shop", a URI or a database. libpq's variables fill in the rest
    conninfo: Option<String>,
    /// How long to watch. Ctrl-C ends it early
    #[arg(long, value_name = "N", default_value = "60", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    seconds: u64,
    /// The folder for the files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn capture(Arguments { conninfo, seconds, out }: &Arguments) -> Result<(), Failure> {
    let names = capture::file_names();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let folder = prepare_folder(out, &names)?;
    let conninfo = conninfo.as_deref().unwrap_or_default();
    let captured = capture::capture(conninfo, Duration::from_secs(*seconds))?;
    let files: Vec<(&str, Vec<u8>)> =
        captured.files.iter().map(|(name, bytes)| (name.as_str(), bytes.clone())).collect();
    folder.replace(&files, &names).map_err(cannot_write(out))?;
    terminal::print(&captured.summary)?;
    terminal::tell(&format!(
        "\nWrote {0}. It has the names of tables and columns, and no value from a row or a statement.\n\
         Next: pgcurve import {0} --machine NAME --out {0}.ron",
        out.display()
    ));
    Ok(())
}
