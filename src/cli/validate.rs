//! `pgcurve validate`.

use std::path::PathBuf;

use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::machines::fitted::FITTED;
use pgcurve_experiment::plan::{Plan, Ratio};
use pgcurve_experiment::scenario::{Options, Scenario};
use pgcurve_experiment::sweep::{Jobs, Runner};

use super::out::{cannot_write, prepare_folder};
use super::{Failure, with_runner};
use crate::output;
use crate::questions::validation::{self, Gain, Replay, Study, Table, Validation};

#[derive(clap::Args)]
pub struct Arguments {
    /// One built-in study, or a scenario file with measured points [default: all, in some 18 minutes of two CPUs]
    study: Option<String>,
    /// Only four small studies, with one run a point
    #[arg(long, conflicts_with = "study")]
    quick: bool,
    /// Only the studies of incidents
    #[arg(long, conflicts_with_all = ["study", "quick"])]
    incidents: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// The folder for the tables and the plots
    #[arg(long, value_name = "DIR", default_value = "validation")]
    out: PathBuf,
}

pub fn validate(arguments: &Arguments) -> Result<(), Failure> {
    let plan = Plan::built_in()?;
    let names = match &arguments.study {
        Some(name) => vec![name.clone()],
        None if arguments.incidents => Vec::new(),
        None if arguments.quick => plan.quick.clone(),
        None => [&plan.headline[..], &plan.others].concat(),
    };
    let options =
        |name: &str| Options { runs: arguments.quick.then(|| "1".to_owned()), ..Options::of(name) };
    let load = |name: &String| {
        let scenario = Scenario::load(&options(name))?;
        if scenario.variants.iter().all(|variant| variant.measured.is_empty()) {
            let studies = [&plan.headline[..], &plan.others].concat().join(", ");
            return Err(InputError::new(format!("`{name}` has no measured points"))
                .help(format!("these have: {studies}")));
        }
        Ok(scenario)
    };
    let scenarios: Vec<Scenario> = names.iter().map(load).collect::<Result<_, _>>()?;
    let folder = prepare_folder(&arguments.out, &validation::TABLE_FILES)?;
    for scenario in &scenarios {
        prepare_folder(&arguments.out.join(&scenario.name), &output::RESULT_FILES)?;
    }
    let mut validation = Validation {
        is_whole: arguments.study.is_none() && !arguments.quick && !arguments.incidents,
        ..Validation::default()
    };
    with_runner(&arguments.jobs, &arguments.out, |runner| {
        for (name, scenario) in names.iter().zip(scenarios) {
            terminal::tell(name);
            validation.studies.push(Study {
                given_as: name.clone(),
                is_headline: plan.headline.contains(name),
                results: runner.simulate(&scenario)?,
                blind: Study::blind_points::<Failure>(&options(name), &scenario, runner)?,
                scenario,
            });
        }
        if validation.is_whole {
            validation.gains =
                plan.ratios.iter().map(|ratio| gain(ratio, runner)).collect::<Result<_, _>>()?;
        }
        for incident in plan.incidents.iter().filter(|_| validation.is_whole || arguments.incidents)
        {
            terminal::tell(&incident.study);
            validation.incidents.push(Replay::of::<Failure>(incident, runner)?);
        }
        let written = validation.write(&folder).map_err(cannot_write(&arguments.out));
        terminal::print(
            &validation.tables().iter().map(Table::text).collect::<Vec<String>>().join("\n\n"),
        )?;
        Ok(written?)
    })?;
    terminal::tell(&format!(
        "\nThe page is {}, beside the plot and the points.",
        arguments.out.join("validation.md").display()
    ));
    if validation.meets_targets() { Ok(()) } else { Err(Failure::Validation) }
}

fn gain<'a>(ratio: &'a Ratio, runner: &Runner) -> Result<Gain<'a>, Failure> {
    terminal::tell(&ratio.change);
    let scenario = ratio.scenario(&FITTED.all)?;
    let results = runner.simulate(&scenario)?;
    Ok(Gain {
        ratio,
        clients: scenario.clients[0],
        simulated: 1.0 + results.comparisons[0].gains[0].gain,
    })
}
