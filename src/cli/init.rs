//! `pgcurve init`.

use std::io::ErrorKind;
use std::path::PathBuf;

use pgcurve_experiment::base::{files, terminal};
use pgcurve_experiment::input::{InputError, Kind};

use super::Failure;

const STARTER: &str = include_str!("../../scenarios/starter.ron");

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write; it must not exist yet
    #[arg(default_value = "scenario.ron")]
    file: PathBuf,
    /// Start from a copy of this scenario
    #[arg(long, value_name = "SCENARIO")]
    from: Option<String>,
}

pub fn init(arguments: &Arguments) -> Result<(), Failure> {
    let text = match &arguments.from {
        Some(name) => Kind::Scenario.open(name, None).map_err(|error| error.within("--from"))?.text,
        None => STARTER.to_owned(),
    };
    let path = arguments.file.display();
    files::write_new(&arguments.file, text.as_bytes()).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            InputError::new(format!("{path} already exists")).help("give another name")
        }
        _ => InputError::new(format!("cannot write {path}: {error}")),
    })?;
    if arguments.from.as_ref().is_some_and(|name| name.ends_with(".ron")) && text.contains(".ron\"")
    {
        terminal::tell("The copy names other files. Their paths now start from the copy's folder.");
    }
    terminal::tell(&format!("Wrote {path}. Edit it, then: pgcurve run {path}"));
    Ok(())
}
