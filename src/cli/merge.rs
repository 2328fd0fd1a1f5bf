//! `pgcurve merge`.

use std::path::PathBuf;

use super::Failure;
use super::run::{make_folder, publish, tell_of_report};
use crate::sweep::shards;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folders that `run --shard` wrote to, or the shards' files
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The folder for tables and plots
    #[arg(long, value_name = "DIR", default_value = "results")]
    out: PathBuf,
}

pub fn merge(Arguments { folders, out }: &Arguments) -> Result<(), Failure> {
    let (results, command) = shards::merge(folders)?;
    make_folder(out)?;
    publish(&results, &command, out)?;
    tell_of_report(out);
    Ok(())
}
