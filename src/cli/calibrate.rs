//! `pgcurve calibrate`.

use std::path::{Path, PathBuf};

use pgcurve_experiment::base::files::sealed;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::calibrating::Fit;
use pgcurve_experiment::input::{InputError, Source};
use pgcurve_experiment::scenario::Options;
use pgcurve_experiment::sweep::Jobs;
use pgcurve_observe::measurements;
use pgcurve_observe::measurements::Sample;

use super::out::{cannot_write, prepare_file};
use super::{Failure, with_runner};
use crate::questions::calibration;

#[derive(clap::Args)]
#[command(mut_args(super::hide_if_for_builds))]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
    /// pgbench's output, or a CSV file with the columns `clients` and `tps`
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    measured: Vec<PathBuf>,
    /// More of the same, which the scenario shows beside its prediction but is not fitted to
    #[arg(long, value_name = "FILE", num_args = 1..)]
    held_out: Vec<PathBuf>,
    /// The costs to fit [default: those that the measurements can tell apart]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    fit: Vec<String>,
    /// The scenario to write
    #[arg(long, value_name = "FILE.ron")]
    out: PathBuf,
}

pub fn calibrate(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { options, measured, held_out, fit: keys, out, .. } = arguments;
    let mut samples = read_all(measured, "--measured")?;
    samples.extend(
        read_all(held_out, "--held-out")?
            .into_iter()
            .map(|sample| Sample { is_held_out: true, ..sample }),
    );
    if !options.script.is_empty() {
        let error = InputError::new("`calibrate` writes a scenario, which needs a workload");
        return Err(error.within("--script").help("make one of the script with `import`").into());
    } else if !options.patch.is_empty() {
        let error = InputError::new("`calibrate` fits the server that was measured");
        return Err(error
            .within("--patch")
            .help("give --patch to `run`, with what it writes")
            .into());
    }
    let (scenario, remarks) =
        calibration::with_measurements(&options.for_model_only("calibrate"), &samples)?;
    let files =
        scenario.variants.iter().flat_map(|v| [&v.machine_path, &v.workload_path]).flatten();
    let folder = prepare_file(
        out,
        measured
            .iter()
            .chain(held_out)
            .chain(&options.config)
            .chain(files)
            .map(PathBuf::as_path)
            .chain(options.scenario.iter().map(Path::new)),
    )?;
    remarks.iter().for_each(|remark| terminal::tell(remark));
    if options.machine.is_none() && options.scenario.is_none() {
        let name = &scenario.variants[0].sheet.name;
        terminal::tell(&format!(
            "warning: the runs are taken to be from {name}. Describe your own machine with `pgcurve machine import`, and give it with --machine."
        ));
    }
    let on_round = |misfit: f64| {
        terminal::tell(&format!(
            "fitting: the typical residual is {}",
            calibration::residual_in_words(misfit)
        ))
    };
    with_runner(&arguments.jobs, folder.path(), |runner| {
        let fit = Fit::calibrated(runner, &scenario, keys, on_round)?;
        let written =
            sealed::write(out, &calibration::scenario_text(&scenario, &fit, folder.path()));
        terminal::print(&calibration::report(&scenario, &fit))?;
        Ok(written.map_err(cannot_write(out))?)
    })?;
    terminal::tell(&format!("\nWrote {0}. To predict from it: pgcurve run {0}", out.display()));
    Ok(())
}

fn read_all(paths: &[PathBuf], option: &str) -> Result<Vec<Sample>, InputError> {
    let mut samples = Vec::new();
    for path in paths {
        let found = measurements::read(&Source::read(path)?)?;
        found
            .skipped
            .iter()
            .for_each(|reason| terminal::tell(&format!("warning: left out {reason}")));
        found.doubts.iter().for_each(|doubt| terminal::tell(&format!("warning: {doubt}")));
        samples.extend(found.samples);
    }
    if samples.is_empty() && !paths.is_empty() {
        return Err(InputError::new("no complete run was found").within(option));
    }
    Ok(samples)
}
