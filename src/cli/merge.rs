//! `pgcurve merge`.

use std::path::PathBuf;

use pgcurve_experiment::results::Results;
use pgcurve_experiment::sweep::shards::{self, Part};

use super::Failure;
use super::out::prepare_folder;
use super::run::{publish, tell_of_report};
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folders that `run --shard` or `map --shard` wrote to, or the shards' files
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The folder for tables and plots
    #[arg(long, value_name = "DIR", default_value = "results")]
    out: PathBuf,
}

pub fn merge(Arguments { folders, out }: &Arguments) -> Result<(), Failure> {
    if shards::are_of_a_map(folders)? {
        let folder = prepare_folder(out, &output::MAP_FILES)?;
        let Part { command, basis, points, .. } = shards::merge(folders)?;
        return Ok(super::map::publish(basis, points, &command, &folder)?);
    }
    let folder = prepare_folder(out, &output::RESULT_FILES)?;
    let Part { command, basis, points, .. } = shards::merge(folders)?;
    publish(&Results::new(basis, points), &command, None, &folder)?;
    tell_of_report(out);
    Ok(())
}
