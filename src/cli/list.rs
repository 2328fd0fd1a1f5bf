//! `pgcurve list`.

use clap::ValueEnum;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::{InputError, Kind, Source};
use pgcurve_experiment::machines::cloud::Instance;
use pgcurve_experiment::machines::fitted::{Evidence, FITTED};
use pgcurve_experiment::machines::machine_file::MachineSheet;
use pgcurve_experiment::machines::processors::Family;
use pgcurve_experiment::scenario::{Options, Scenario, constant_of, read_workload};
use pgcurve_models::{Bug, RELEASES, Setting, SettingKind, Settings, all_settings};
use pgcurve_sim::{Cost, Costs};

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
            .chain(&pgcurve_models::NEWER_TREES)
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

/// Where its value comes from, and how well that is known.
fn standing_of(cost: &Cost) -> String {
    let (scope, (low, high)) = (cost.scope, cost.plausible);
    match FITTED.evidence.get(cost.key) {
        Some(Evidence { interval: (low, high), pinned_by, .. }) => format!(
            "belongs to {scope}; fitted by `make fit`, within {low} to {high}, pinned by {pinned_by}"
        ),
        None => format!("belongs to {scope}; {}; plausibly {low} to {high}", cost.origin),
    }
}

fn settings() -> Vec<Row> {
    let newest = RELEASES[RELEASES.len() - 1].name;
    let defaults = Settings::of_release(newest).unwrap_or_default();
    let of_model = |(_, setting): (&str, &'static Setting)| {
        let takes = match setting.kind {
            SettingKind::Choice(words) => words.join(", "),
            kind => kind.to_string(),
        };
        let standing = setting.cost.map(|it| format!("; {}", standing_of(&it))).unwrap_or_default();
        let (doc, value) = (setting.doc, defaults.text(setting));
        let constant = constant_of(setting.key).map(|it| format!("; {it} in the source"));
        let facts = format!("takes {takes}{standing}{}", constant.unwrap_or_default());
        (setting.key, format!("{doc} [{value} in {newest}; {facts}]"))
    };
    let of_machine = |cost @ Cost { key, doc, prior, range: (min, max), .. }: &Cost| {
        let (value, standing) = (FITTED.all.shared.get(*key).unwrap_or(prior), standing_of(cost));
        let facts = format!("or else {value}; takes a number from {min} to {max}; {standing}");
        (*key, format!("{doc} [from the machine, {facts}]"))
    };
    all_settings().into_iter().map(of_model).chain(Costs::ALL.iter().map(of_machine)).collect()
}
