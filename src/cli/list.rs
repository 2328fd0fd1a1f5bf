//! `pgcurve list`.

use clap::ValueEnum;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::costs::Cost;
use pgcurve_experiment::input::{InputError, Kind, Source};
use pgcurve_experiment::machines::cloud::Instance;
use pgcurve_experiment::machines::fitted::FITTED;
use pgcurve_experiment::machines::machine_file::MachineSheet;
use pgcurve_experiment::machines::processors::Family;
use pgcurve_experiment::scenario::{Options, Scenario, read_workload};
use pgcurve_models::{Bug, RELEASES, SettingKind, all_settings};

use super::Failure;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to list
    #[arg(default_value = "scenarios")]
    what: Topic,
}

#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    Scenarios,
    Machines,
    Instances,
    Processors,
    Releases,
    Workloads,
    Settings,
    Bugs,
}

pub fn list(arguments: &Arguments) -> Result<(), Failure> {
    let rows = match arguments.what {
        Topic::Scenarios => described(Kind::Scenario, |source| {
            Ok(Scenario::load(&Options::of(&source.name))?.title)
        })?,
        Topic::Machines => {
            described(Kind::Machine, |source| Ok(MachineSheet::read(source)?.description))?
        }
        Topic::Instances => Instance::all().map(|it| (it.name, it.description())).collect(),
        Topic::Processors => {
            Family::all().iter().map(|it| (it.name.as_str(), it.description.clone())).collect()
        }
        Topic::Workloads => {
            described(Kind::Workload, |source| Ok(read_workload(source)?.description))?
        }
        Topic::Releases => RELEASES
            .iter()
            .chain([&pgcurve_models::MASTER])
            .map(|release| (release.name, release.news.to_owned()))
            .collect(),
        Topic::Settings => settings(),
        Topic::Bugs => Bug::ALL.iter().map(|bug| (bug.name(), with_history(*bug))).collect(),
    };
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    let lines: Vec<String> =
        rows.iter().map(|(name, about)| format!("{name:width$}  {about}")).collect();
    Ok(terminal::print(&lines.join("\n"))?)
}

type Row = (&'static str, String);

fn described(
    kind: Kind,
    describe: impl Fn(&Source) -> Result<String, InputError>,
) -> Result<Vec<Row>, InputError> {
    kind.built_in()
        .iter()
        .map(|&(name, text)| Ok((name, describe(&Source::built_in(name, text))?)))
        .collect()
}

fn with_history(bug: Bug) -> String {
    let history = bug.fix().map_or("Never shipped".to_owned(), |fix| format!("Fixed by {fix}"));
    format!("{} {history}.", bug.description())
}

fn fit_of(key: &str) -> Option<String> {
    let evidence = FITTED.evidence.get(key)?;
    let (low, high) = evidence.interval;
    Some(format!("fitted by `make fit`, within {low} to {high}, pinned by {}", evidence.pinned_by))
}

fn settings() -> Vec<Row> {
    let newest = RELEASES[RELEASES.len() - 1].name;
    let defaults = FITTED.all.release(newest).unwrap_or_default();
    let of_model = all_settings().into_iter().map(|(_, setting)| {
        let choices = match setting.kind {
            SettingKind::Choice(words) => format!("; takes {}", words.join(", ")),
            kind => {
                let plausible =
                    setting.plausible.map(|(low, high)| format!(", plausibly {low} to {high}"));
                format!("; takes {kind}{}", plausible.unwrap_or_default())
            }
        };
        let fitted = fit_of(setting.key).map(|fit| format!("; {fit}")).unwrap_or_default();
        (
            setting.key,
            format!("{} [{} in {newest}{choices}{fitted}]", setting.doc, defaults.text(setting)),
        )
    });
    of_model
        .chain(Cost::of_machines().map(|cost| {
            (
                cost.key,
                format!(
                    "{} [from the machine, or else {}: {}; takes a number from {} to {}]",
                    cost.doc,
                    FITTED.all.shared.get(cost.key).unwrap_or(&cost.prior),
                    fit_of(cost.key).unwrap_or(cost.origin.unwrap_or_default().to_owned()),
                    cost.range.0,
                    cost.range.1
                ),
            )
        }))
        .collect()
}
