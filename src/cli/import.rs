//! `pgcurve import`.

mod pair;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pgcurve_experiment::base::files::ron_text;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::{InputError, Source};
use pgcurve_experiment::scenario::config::Config;
use pgcurve_experiment::scenario::{CLIENTS_MAX, IDLE_CLIENTS_MAX, Options, Scenario, Variant};
use pgcurve_experiment::sweep::Jobs;
use pgcurve_models::{FSYNC, SYNCHRONOUS_COMMIT};
use pgcurve_observe::server::{self, Evidence, Imported};

use super::out::{cannot_write, prepare_file};
use super::{Failure, with_runner};
use crate::output;
use crate::questions::matching::{self, Matched};

/// A server of today, for a user who names none.
const DEFAULT_MACHINE: &str = "m6i.4xlarge";
/// In CPUs: so many of the connections that did nothing would get work under more load.
const WORKING_MAX: u32 = 8;

#[derive(clap::Args)]
#[command(
    mut_args(super::hide_if_for_builds),
    mut_arg("scenario", |it| it.long("scenario").hide(true)),
    mut_arg("machine", |machine| machine.value_name("NAME|FILE").help("The machine that the server runs on")),
    mut_arg("postgres", |release| release.value_name("RELEASE").help("The server's release, where no file tells it")),
    mut_arg("workload", |it| it.hide(true)),
    mut_arg("scale", |it| it.hide(true)),
    mut_arg("sweep", |it| it.hide(true)),
)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    /// A capture's folder, or what psql, pg_dump and pgbench have saved
    #[arg(value_name = "FILE|DIR", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    /// The time between two saved snapshots, where the files do not say; with one, that since its reset
    #[arg(long, value_name = "SECONDS", value_parser = super::positive)]
    interval: Option<f64>,
    /// The scenario to write. Its workload goes beside it
    #[arg(long, value_name = "FILE.ron")]
    out: PathBuf,
}

pub fn import(
    Arguments { options, paths, jobs, interval, out }: &Arguments,
) -> Result<(), Failure> {
    refuse_what_cannot_act(options)?;
    let mut evidence = Evidence::read(paths)?;
    options.config.iter().try_for_each(|path| evidence.conf.add(&Source::read(path)?))?;
    let workload_path = out.with_extension("workload.ron");
    let is_input = |path: &&Path| {
        path.extension().is_none_or(|it| it != "ron")
            || options.machine.as_deref().map(Path::new) == Some(path)
    };
    let inputs = evidence.files.iter().chain(&options.config).map(PathBuf::as_path);
    let inputs = inputs.chain(options.machine.iter().map(Path::new)).filter(is_input);
    let folder = prepare_file(out, inputs.clone())?;
    prepare_file(&workload_path, inputs)?;
    let config = Config::new(&evidence.conf)?;
    let mut imported = server::import(evidence, *interval)?;
    let scenario = as_seen(&mut imported, &config, options, out)?;
    let by_option: Vec<String> = options.given_keys();
    imported.load.choices.retain(|choice| !by_option.iter().any(|key| key == choice.key));
    let given =
        by_option.iter().cloned().chain(imported.load.choices.iter().map(|it| it.key.to_owned()));
    let given: Vec<String> = given.collect();
    with_runner(jobs, folder.path(), |runner| {
        let mut matched = matching::calibrate(runner, &imported, &scenario, &given)?;
        imported.remarks.extend(guess_of_flush(&matched, &given));
        imported.remarks.extend(doubt_of_commits(&imported, &matched.variant, &given));
        // The file does not exist yet, so only its folder can be resolved.
        let real_folder = folder.path().join(".").canonicalize()?;
        matched.variant.workload_path =
            workload_path.file_name().map(|name| real_folder.join(name));
        let origins = origins(&imported, &matched, &config, &by_option);
        let folder = out.parent().unwrap_or(out);
        let text = matching::scenario_text(&imported, &matched, &scenario, &origins, folder);
        let workload = pair::Text { path: &workload_path, text: &matched.workload_text };
        pair::write(pair::Text { path: out, text: &text }, workload).map_err(cannot_write(out))?;

        let reality = runner.reality(&Scenario::load(&Options::of(&out.to_string_lossy()))?)?;
        let mut parts = vec![matching::report(&imported, &matched, &scenario)];
        parts.extend(reality.as_ref().map(output::reality));
        parts.push(imported.remarks.join("\n"));
        terminal::print(&output::printable(&parts.join("\n\n")))?;
        let (out, workload) = (out.display(), workload_path.display());
        let next = match reality.is_some_and(|it| it.refutes) {
            true => "`capacity` gives no figure until they agree with the server.".to_owned(),
            false => format!("Next: pgcurve capacity {out} --p99 20ms"),
        };
        terminal::tell(&format!("\nWrote {out} and {workload}. {next}"));
        Ok(())
    })
}

fn guess_of_flush(Matched { variant, choices, .. }: &Matched, given: &[String]) -> Option<String> {
    const KEY: &str = "log_flush_us";
    let is_known = given.iter().any(|key| key == KEY) || choices.iter().any(|it| it.key == KEY);
    (!is_known && variant.lack_of(&FSYNC).is_none()).then(|| {
        let guess = variant.sheet.value(KEY);
        format!("Nothing tells the flush time, so it is the machine's {guess} us. Turn track_wal_io_timing on, or give --set {KEY}=N.")
    })
}

fn doubt_of_commits(imported: &Imported, variant: &Variant, given: &[String]) -> Option<String> {
    let key = SYNCHRONOUS_COMMIT.key;
    let waits = variant.lack_of(&FSYNC).is_none() && variant.settings.on(&SYNCHRONOUS_COMMIT);
    (imported.load.lacks_flushes && waits && !given.iter().any(|it| it == key)).then(|| {
        format!("Nothing counts the flushes, which takes pg_stat_wal of release 14 or later. If your connections turn {key} off in their own options, give --set {key}=off.")
    })
}

/// Where each setting's value comes from, unless that is the server's configuration.
fn origins<'a>(
    imported: &'a Imported,
    matched: &'a Matched,
    config: &Config,
    by_option: &'a [String],
) -> BTreeMap<&'a str, &'a str> {
    let implied = config.implied(&matched.variant.postgres);
    let implied = implied.into_iter().map(|it| (it.0, "PostgreSQL's default"));
    let given = by_option.iter().map(|key| (key.as_str(), "given on the command line"));
    let found = matched.choices.iter().chain(&imported.load.choices);
    implied.chain(given).chain(found.map(|it| (it.key, it.origin.as_str()))).collect()
}

fn refuse_what_cannot_act(options: &Options) -> Result<(), InputError> {
    let is_list = |list: &String| list.contains(',') && !Path::new(list).is_file();
    let faults = [
        ("--scenario", options.scenario.is_some(), "`import` makes the scenario itself"),
        ("--workload", options.workload.is_some(), "`import` makes the workload itself"),
        (
            "--scale",
            options.scale.is_some(),
            "the tables get the sizes that they have on the server",
        ),
        ("--patch", !options.patch.is_empty(), "`import` describes one server as it is"),
        ("--script", !options.script.is_empty(), "give a script among the other files"),
        ("--init", options.init.is_some(), "give a schema dump among the other files"),
        ("--sweep", options.sweep.is_some(), "`import` describes one server as it is"),
        (
            "--machine",
            options.machine.as_ref().is_some_and(is_list),
            "`import` takes the one machine that the server runs on",
        ),
        (
            "--postgres",
            options.postgres.len() > 1,
            "`import` takes the one release that the server has",
        ),
        (
            "--clients",
            options.clients.len() > 1 || options.idle.len() > 1,
            "`import` takes the one count of connections that the server has",
        ),
    ];
    match faults.into_iter().find(|fault| fault.1) {
        Some((option, _, why)) => Err(InputError::new(why)
            .within(option)
            .help("compare others with `run` or `capacity` afterwards")),
        None => Ok(()),
    }
}

#[derive(serde::Serialize)]
struct Seen<'a> {
    format: u32,
    machine: &'a str,
    postgres: Option<&'a String>,
    set: BTreeMap<&'a str, String>,
}

/// The server's settings and its load, under the user's options. It has no workload of its own yet.
fn as_seen(
    imported: &mut Imported,
    config: &Config,
    options: &Options,
    out: &Path,
) -> Result<Scenario, InputError> {
    let release = config.release.as_ref().or(imported.release.as_ref());
    let known = release.filter(|name| pgcurve_models::Settings::of_release(name).is_some());
    let in_use = options.postgres.first().or(known).map_or("master", String::as_str);
    let found = imported.load.choices.iter().map(|it| (it.key, it.value.clone()));
    let set: BTreeMap<&str, String> =
        config.implied(in_use).into_iter().chain(config.set.clone()).chain(found).collect();
    let text = ron_text(&Seen { format: 1, machine: DEFAULT_MACHINE, postgres: known, set });
    let mut scenario = Scenario::load_or(
        &text,
        &Options { scenario: None, config: Vec::new(), ..options.for_model_only("import") },
    )?;
    scenario.title = out.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (variant, remarks) = (&scenario.variants[0], &mut imported.remarks);
    remarks.extend(config.remarks.iter().cloned());
    if options.machine.is_none() {
        remarks.push(format!("The machine is a guess, {DEFAULT_MACHINE}, and the capacity hangs on it. Give yours with --machine."));
    }
    if known.is_none() && options.postgres.is_empty() {
        let told = release.map_or("No file tells the release".to_owned(), |name| {
            format!("Release {name} is not modelled")
        });
        remarks.push(format!(
            "{told}, so it is taken to be {}. Give another with --postgres.",
            variant.postgres
        ));
    }
    let by_option = options.given_keys();
    remarks.extend(config.remark_on_implied(in_use, |key| by_option.iter().any(|it| it == key)));
    if !config.is_given {
        remarks.push("No file has the server's settings, so the data is taken to fit in shared_buffers. Give them with --config.".to_owned());
    }
    let cpus = variant.cpus();
    if imported.load.connections.is_none() && options.clients.is_empty() {
        remarks.push(format!(
            "No file tells the connections, so there are {}. Give their number with --clients.",
            2 * cpus
        ));
    }
    let (all, used) = imported.load.connections.unwrap_or((2 * cpus, 2 * cpus));
    let working = all.min(used.max(WORKING_MAX * cpus)).clamp(1, CLIENTS_MAX);
    if options.clients.is_empty() {
        scenario.clients = vec![working];
    }
    if options.idle.is_empty() {
        scenario.idle_clients = vec![all.saturating_sub(working).min(IDLE_CLIENTS_MAX)];
    }
    Ok(scenario)
}
