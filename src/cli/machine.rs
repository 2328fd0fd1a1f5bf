//! `pgcurve machine`.

use std::path::PathBuf;

use pgcurve_experiment::base::files::sealed;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::input::Source;
use pgcurve_experiment::machines;
use pgcurve_experiment::machines::machine_file::{Counts, MachineSheet, OtherProcessor};
use pgcurve_observe::machine;
use pgcurve_observe::machine::Facts;
use serde::Serialize;

use super::out::{cannot_write, prepare_file};
use super::{Failure, examples};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a machine file from lscpu, numactl --hardware or a core-to-core latency CSV
    #[command(after_help = examples::MACHINE)]
    Import {
        /// Files about one machine [default: this computer]
        files: Vec<PathBuf>,
        /// The machine file to write
        #[arg(long, value_name = "FILE.ron")]
        out: PathBuf,
    },
    /// Print a machine's shape, and each cost with its origin
    #[command(after_help = examples::MACHINE)]
    Show {
        /// A machine file, or a name from `pgcurve list machines` or `pgcurve list instances`
        #[arg(value_name = "NAME|FILE")]
        machine: String,
        /// As JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    counts: Counts,
    /// Last-level caches.
    caches: usize,
    #[serde(flatten)]
    sheet: &'a MachineSheet,
}

pub fn run(command: &Command) -> Result<(), Failure> {
    match command {
        Command::Import { files, out } => {
            let _folder = prepare_file(out, files.iter().map(PathBuf::as_path))?;
            let sources: Vec<Source> =
                files.iter().map(|path| Source::read(path)).collect::<Result<_, _>>()?;
            let facts =
                if files.is_empty() { Facts::of_this_computer() } else { Facts::read(&sources)? };
            let imported = machine::import(&facts)?;
            sealed::write(out, &imported.text).map_err(cannot_write(out))?;
            terminal::print(&format!(
                "{}\n\n{}",
                shape(&imported.sheet),
                imported.remarks.join("\n")
            ))?;
            terminal::tell(&format!(
                "\nWrote {0}. To simulate it: pgcurve run --machine {0}",
                out.display()
            ));
        }
        Command::Show { machine, json } => {
            let sheet = &MachineSheet::read(&machines::open(machine, None)?)?;
            let shown = Shown { counts: sheet.counts(), caches: sheet.topology.caches(), sheet };
            let costs = sheet
                .costs
                .iter()
                .map(|(key, cost)| vec![key.clone(), cost.value.to_string(), cost.origin.clone()]);
            terminal::print(&match json {
                true => serde_json::to_string_pretty(&shown).map_err(std::io::Error::from)?,
                false => format!(
                    "{}{}\n\n{}",
                    shape(sheet),
                    mix(sheet),
                    TextTable::new(&["cost", "value", "origin"], costs, 1..2)
                ),
            })?;
        }
    }
    Ok(())
}

fn shape(sheet: &MachineSheet) -> String {
    let Counts { sockets, nodes, cores, cpus } = sheet.counts();
    let (description, caches) =
        (sheet.description.replace(char::is_control, " "), sheet.topology.caches());
    format!(
        "{description}\nsockets {sockets}, nodes {nodes}, last-level caches {caches}, cores {cores}, cpus {cpus}"
    )
}

fn mix(sheet: &MachineSheet) -> String {
    if sheet.also_runs_on.is_empty() {
        return String::new();
    }
    let line = |other: &OtherProcessor| {
        let name = other.name.replace(char::is_control, " ");
        format!("\n  {name}, with {} times the speed", other.speed)
    };
    let others: String = sheet.also_runs_on.iter().map(line).collect();
    format!("\nIt runs on a mix of processors. A result's range also covers:{others}")
}
