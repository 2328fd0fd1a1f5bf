//! A variant that is a real build: finding the build and its load, and giving it settings.

use std::path::{Path, PathBuf};

use pgcurve_builds::{Build, Load, Refusal, Script, Subject, is_honoured};
use pgcurve_models::{MASTER, Settings, Workload, all_settings};
use pgcurve_sim::Costs;
use serde_json::json;

use super::Variant;
use super::config::major_release;
use super::file::Layer;
use super::resolve::Resolver;
use super::scripts::name_of;
use super::source_names::key_of;
use crate::costs;
use crate::input::{InputError, Kind, Scalar, sql_of_workload};

/// From `NAME=DIR` or `DIR`, of which the last part is then the name.
pub(super) fn name_and_folder(given: &Scalar) -> (Scalar, Scalar) {
    let text = given.text.as_str();
    let (name, folder) =
        text.split_once('=').filter(|_| !Path::new(text).is_dir()).unwrap_or_else(|| {
            (Path::new(text).file_name().and_then(|name| name.to_str()).unwrap_or(text), text)
        });
    (Scalar::of_option("build", name), Scalar::of_option("build", folder))
}

/// The release whose names its wait events have.
pub(super) fn release_of(build: &Build) -> String {
    let known = major_release(&build.version).filter(|name| Settings::of_release(name).is_some());
    known.unwrap_or(MASTER.name.to_owned())
}

impl Resolver<'_> {
    /// A path in a file starts from that file's folder, and one in an option from here.
    pub(super) fn path_of(&self, given: &Scalar, text: &str) -> PathBuf {
        // No shell expands it after `NAME=`.
        let in_home =
            text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let folder = self.source.folder.as_deref().filter(|_| given.option.is_none());
        in_home.unwrap_or_else(|| folder.unwrap_or(Path::new("")).join(text))
    }

    /// Of a build and a release, the one that is given last counts.
    pub(super) fn build(&self, layers: &[Layer]) -> Result<Option<Build>, InputError> {
        let Some(Layer { build: Some(folder), postgres, .. }) =
            layers.iter().rfind(|layer| layer.build.is_some() || layer.postgres.is_some())
        else {
            return Ok(None);
        };
        let opened = match (self.options.needs_model, postgres) {
            (Some(what), _) => Err(written_model_only(what)),
            (_, Some(_)) => {
                Err(InputError::new("a build has its own release, so leave `postgres` out"))
            }
            _ => Build::open(&self.path_of(folder, &folder.text))
                .map_err(|fault| InputError::new(fault.to_string())),
        };
        self.source.check(folder, opened).map(Some)
    }

    /// Makes the variant run the build, with scripts in place of its workload if those are given last.
    pub(super) fn run_for_real(
        &self,
        variant: &mut Variant,
        build: Build,
        layers: &[Layer],
    ) -> Result<(), InputError> {
        if layers.iter().any(|layer| !layer.extras.is_empty() || !layer.events.is_empty()) {
            return Err(InputError::new("only the written model has extras and events")
                .within(&self.source.name));
        }
        if self.config.is_given {
            let error = InputError::new("a build takes no configuration file").within("--config");
            return Err(error.help("give each of the server's settings with --set KEY=VALUE"));
        }
        if let scripts @ [_, ..] = &variant.scripts[..] {
            (variant.workload, variant.workload_name) = (stand_in(scripts), name_of(scripts));
        }
        let name = variant.workload_name.as_str();
        let built_in = variant.workload_path.is_none().then_some(name);
        let load =
            load_of(variant.scripts.clone(), built_in, variant.init.clone()).ok_or_else(|| {
                let names = workloads_of_builds().join(", ");
                InputError::new(format!("a real build cannot run the workload {name}"))
                    .help(format!("it has {names}. Give any other with --script and --init"))
            })?;
        variant.build =
            Some(Subject { build, load, settings: Default::default(), spans: Vec::new() });
        Ok(())
    }
}

/// The scripts, or else a built-in workload that is pgbench's own or that pgcurve has the SQL of.
pub(crate) fn load_of(
    scripts: Vec<Script>,
    built_in: Option<&str>,
    init: Option<Script>,
) -> Option<Load> {
    if !scripts.is_empty() {
        return Some(Load::of(scripts, init));
    }
    let workload = built_in?;
    let Some(texts) = sql_of_workload(workload) else { return Load::built_in(workload, init) };
    let [script, tables] =
        texts.map(|text| Script { name: workload.to_owned(), text: text.to_owned(), weight: 1 });
    Some(Load::of(vec![script], init.or(Some(tables))))
}

/// The built-in workloads that a real build can run too.
fn workloads_of_builds() -> Vec<&'static str> {
    let names = Kind::Workload.built_in().into_iter().map(|it| it.0);
    names.filter(|name| load_of(Vec::new(), Some(name), None).is_some()).collect()
}

/// A workload that only names the scripts.
fn stand_in(scripts: &[Script]) -> Workload {
    let named = |(place, script): (usize, &Script)| {
        let is_repeated = scripts[..place].iter().any(|earlier| earlier.name == script.name);
        let number = if is_repeated { format!(" {}", place + 1) } else { String::new() };
        json!({"name": script.name.clone() + &number, "weight": script.weight, "statements": [{"execute_us": 1}]})
    };
    let kinds = Vec::from_iter(scripts.iter().enumerate().map(named));
    let whole =
        json!({"format": 1, "description": "pgbench scripts", "tables": [], "transactions": kinds});
    serde_json::from_value(whole).expect("these are a workload's keys")
}

/// Whether a build gives it to its server, because it is no cost of a machine and no setting of a run.
pub(crate) fn is_for_server(key: &str) -> bool {
    costs::of_machines(key).is_none() && !is_honoured(key) && key != "default_transaction_isolation"
}

impl Variant {
    pub fn leaves_to_server(&self, key: &str) -> bool {
        self.build.is_some() && is_for_server(key)
    }

    pub(super) fn give_server(&mut self, key: &str, value: &Scalar) -> Result<(), InputError> {
        let subject = self.build.as_mut().expect("only a build has a server");
        let modelled = all_settings().into_iter().map(|it| it.1).find(|it| it.key == key_of(key));
        subject.build.check_setting(key, &value.text).map_err(|refusal| {
            match (refusal, modelled) {
                (Refusal::Because(why), _) => InputError::new(why),
                (Refusal::Unknown, None) => {
                    let of_server = subject.build.setting_names();
                    let of_machine = Costs::ALL.iter().map(|cost| cost.key);
                    let what = format!("setting of PostgreSQL {}", subject.build.version);
                    InputError::unknown(
                        &what,
                        key,
                        of_server.iter().map(String::as_str).chain(of_machine),
                    )
                }
                (Refusal::Unknown, Some(_)) => InputError::new(format!(
                    "only the written model has `{key}`, and this is a real build"
                ))
                .help("change the build's source instead, or leave --build out"),
            }
        })?;
        subject.settings.insert(key.to_owned(), value.text.clone());
        // The checks of the machine's memory go by the model's settings.
        modelled.into_iter().for_each(|setting| _ = self.settings.set(setting, &value.text));
        Ok(())
    }
}

/// For a command or an option that only the written model has.
pub(super) fn written_model_only(what: &str) -> InputError {
    InputError::new(format!("`{what}` needs the written model, and this is a real build"))
        .help("`run`, `explain` and `map` take a build")
}
