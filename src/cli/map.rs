//! `pgcurve map`.

use std::io;
use std::path::PathBuf;

use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::results::map::{Map, MapBasis, Row};
use pgcurve_experiment::scenario::Options;
use pgcurve_experiment::sweep::Jobs;
use pgcurve_experiment::sweep::shards::{Part, Shard};

use super::out::{cannot_write, prepare_folder};
use super::run::tell_of_shard;
use super::{Failure, with_runner};
use crate::output;
use crate::questions::map::{self, Grid};

#[derive(clap::Args)]
#[command(
    mut_arg("machine", |it| it.help("The machines [default: 1, 2 and 8 sockets, chiplets and ARM; for real builds, 2 sockets]")),
    mut_arg("postgres", |it| it.help("The base's release, or the two releases to compare [default: the latest release]")),
    mut_arg("workload", |it| it.help("Only this workload [default: reads, writes, hot rows, the scenario's own, and any other in which the patch matters; for real builds, the writes and the hot rows only if it matters there]")),
    mut_arg("clients", |it| it.help("Client counts, to which 1 is added [default: a quarter, one and four for each CPU; for real builds, one for each CPU]")),
    mut_arg("idle", |it| it.value_name("N").help("Idle connections")),
    mut_arg("runs", |it| it.help("The most pairs of runs in a cell [default: 20, and 10 for real builds; half that with --quick]")),
    mut_arg("sweep", |it| it.hide(true)),
)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
    /// Fewer workloads, and shorter and fewer runs, which miss smaller differences
    #[arg(long)]
    quick: bool,
    /// Only every N-th row, from the I-th, for `pgcurve merge` to put together
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// The folder for the table and the heat map; a stopped map resumes from it
    #[arg(long, value_name = "DIR", default_value = "results")]
    out: PathBuf,
}

pub fn map(Arguments { options, jobs, quick, shard, out }: &Arguments) -> Result<(), Failure> {
    let grid = Grid::standard(options, *quick)?;
    if grid.basis.scenario.idle_clients.len() > 1 {
        terminal::tell("warning: only the highest count of idle connections is used");
    }
    let folder = match shard {
        Some(shard) => prepare_folder(out, &[&shard.map_file_name()])?,
        None => prepare_folder(out, &output::MAP_FILES)?,
    };
    let command = options.command("map") + if *quick { " --quick" } else { "" };
    with_runner(jobs, out, |runner| {
        let grid = map::widened(runner, grid, options)?;
        let plans = shard.unwrap_or(Shard::WHOLE).share_of(grid.plans.iter().collect());
        let workloads = Vec::from_iter(grid.basis.workloads.iter().map(|it| it.name.as_str()));
        terminal::tell(&format!("Mapping {}.", workloads.join(", ")));
        let rows = map::rows(runner, &grid, &plans)?;
        let Some(shard) = *shard else { return Ok(publish(grid.basis, rows, &command, &folder)?) };
        let (name, part) = (shard.map_file_name(), Part::new(shard, command, grid.basis, rows));
        folder.write(&[(&name, part.to_json()?)]).map_err(cannot_write(out))?;
        tell_of_shard(shard, &out.join(name));
        Ok(())
    })
}

/// The table is printed even if the files cannot be written.
pub fn publish(basis: MapBasis, rows: Vec<Row>, command: &str, out: &Folder) -> io::Result<()> {
    let map = Map { format: 1, basis, rows };
    let written = output::write_map(&map, command, out).map_err(cannot_write(out.path()));
    terminal::print(output::map_text(&map, command).trim_end())?;
    written?;
    terminal::tell(&format!(
        "\nThe heat map is {}, beside this text in map.txt.",
        out.path().join("map.png").display()
    ));
    Ok(())
}
