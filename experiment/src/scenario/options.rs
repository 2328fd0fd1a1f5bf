//! The command-line options that choose a scenario and override it.

use std::path::PathBuf;

use pgcurve_models::all_settings;

use super::config::Config;
use super::file::{Layer, SHORTHANDS};
use super::is_run_length;
use crate::input::{InputError, Scalar};
use crate::machines::cloud::Instance;

/// Values are checked together with the scenario's own, so they stay text here.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// A .ron file, or a name from `pgcurve list scenarios`
    pub scenario: Option<String>,
    /// Machines to compare, one variant each: names, files, instance types or patterns such as 'c7g.*' [default: westmere-80]
    #[arg(long, value_name = "LIST")]
    pub machine: Option<String>,
    /// Releases to compare, one variant each, such as 9.1,9.2 [default: 18]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub postgres: Vec<String>,
    /// Installed builds to really run, one variant each, as DIR or NAME=DIR. DIR holds bin/postgres
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "postgres")]
    pub build: Vec<String>,
    /// A pgbench script and its weight, in place of --workload; repeatable
    #[arg(long, value_name = "FILE[@N]", conflicts_with = "workload")]
    pub script: Vec<String>,
    /// SQL that makes the scripts' tables, in place of pgbench's own
    #[arg(long, value_name = "FILE")]
    pub init: Option<String>,
    /// What the clients do [default: select-only]
    #[arg(long, value_name = "NAME|FILE")]
    pub workload: Option<String>,
    /// simple, extended or prepared
    #[arg(long)]
    pub protocol: Option<String>,
    /// read-committed, repeatable-read or serializable
    #[arg(long)]
    pub isolation: Option<String>,
    /// pgbench's scale
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub scale: Option<String>,
    /// Client counts, such as 1,8,32,80 [default: a sweep that suits the machine]
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_negative_numbers = true)]
    pub clients: Vec<String>,
    /// pgbench's -j [default: one for each client]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub threads: Option<String>,
    /// Counts of idle connections
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_negative_numbers = true)]
    pub idle: Vec<String>,
    /// The server's settings: postgresql.conf with its includes, SHOW ALL, or pg_settings; repeatable
    #[arg(long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// Any switch, setting or cost from `pgcurve list settings`; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Add a second variant, `patched`, that differs from the first in this; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    pub patch: Vec<String>,
    /// Put a setting on the x axis, such as clog_buffers=16,32,64,128
    #[arg(long, value_name = "KEY=LIST")]
    pub sweep: Option<String>,
    /// The same seed gives the same results [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub seed: Option<String>,
    /// Runs of each point [default: 5]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub runs: Option<String>,
    /// The command or the option, if there is one, that cannot take a real build.
    #[arg(skip)]
    pub needs_model: Option<&'static str>,
}

impl Options {
    /// A scenario as it is written.
    pub fn of(scenario: &str) -> Options {
        Options { scenario: Some(scenario.to_owned()), ..Options::default() }
    }

    /// The same, but a real build is refused in the name of a command or an option.
    pub fn for_model_only(&self, what: &'static str) -> Options {
        Options { needs_model: Some(what), ..self.clone() }
    }

    /// The command line that gives the same results again.
    pub fn command(&self, subcommand: &str) -> String {
        let given = [("--seed", &self.seed), ("--runs", &self.runs)].into_iter();
        let given = given
            .filter_map(|(option, value)| Some(format!("{option} {}", value.as_ref()?.trim())));
        let words: Vec<String> = [program(), subcommand.to_owned()]
            .into_iter()
            .chain(self.as_arguments())
            .chain(given)
            .collect();
        words.join(" ")
    }

    /// The arguments that give these options again, but for the seed, quoted for a shell.
    pub fn as_arguments(&self) -> Vec<String> {
        let list = |values: &[String]| (!values.is_empty()).then(|| values.join(","));
        let named = [
            ("--machine", self.machine.clone()),
            ("--postgres", list(&self.postgres)),
            ("--build", list(&self.build)),
            ("--init", self.init.clone()),
            ("--workload", self.workload.clone()),
            ("--protocol", self.protocol.clone()),
            ("--isolation", self.isolation.clone()),
            ("--scale", self.scale.clone()),
            ("--clients", list(&self.clients)),
            ("--threads", self.threads.clone()),
            ("--idle", list(&self.idle)),
            ("--sweep", self.sweep.clone()),
        ];
        let files = self.config.iter().map(|path| ("--config", Some(path.display().to_string())));
        let files = files.chain(self.script.iter().map(|file| ("--script", Some(file.clone()))));
        let settings = files.chain(self.set.iter().map(|pair| ("--set", Some(pair.clone()))));
        let settings = settings.chain(self.patch.iter().map(|it| ("--patch", Some(it.clone()))));
        let pairs = named
            .into_iter()
            .chain(settings)
            .filter_map(|(option, value)| Some([option.to_owned(), value?]));
        self.scenario.iter().cloned().chain(pairs.flatten()).map(quoted).collect()
    }

    /// The name of a file may have a comma in it.
    pub fn machines(&self) -> Vec<Scalar> {
        let Some(list) = self.machine.as_deref() else { return Vec::new() };
        let names = if std::path::Path::new(list).is_file() {
            vec![list]
        } else {
            list.split(',').collect()
        };
        let mut machines: Vec<&str> = Vec::new();
        for name in names {
            let types = if is_pattern(name) { Instance::matching(name) } else { Vec::new() };
            // One that takes no type stays, and is refused as an unknown name.
            machines.extend(types.is_empty().then_some(name));
            machines.extend(Vec::from_iter(types.into_iter().filter(|it| !machines.contains(it))));
        }
        machines.into_iter().map(|name| Scalar::of_option("machine", name)).collect()
    }

    pub(super) fn has_patterns(&self) -> bool {
        self.machine.as_deref().is_some_and(is_pattern)
    }

    /// The settings that options other than `--config` give.
    pub fn given_keys(&self) -> Vec<String> {
        let layer = self.layer(&Config::default()).unwrap_or_default();
        layer.set.into_iter().map(|(key, _)| key.text).collect()
    }

    pub fn patched_keys(&self) -> Vec<String> {
        let pairs = pairs_of("patch", &self.patch).unwrap_or_default();
        pairs.into_iter().map(|(key, _)| key.text).collect()
    }

    /// Whether releases or builds take the place of the scenario's variants.
    pub fn replaces_variants(&self) -> bool {
        !self.postgres.is_empty() || !self.build.is_empty()
    }

    /// Whether the user has chosen how long a run is.
    pub fn gives_length(&self) -> bool {
        self.given_keys().iter().any(|key| is_run_length(key))
    }

    pub(super) fn layer(&self, config: &Config) -> Result<Layer, InputError> {
        let shorthands = [&self.protocol, &self.isolation, &self.scale, &self.threads];
        let of_server =
            |(key, value): &(&str, String)| (Scalar::new(key), Scalar::of_option("config", value));
        let mut set: Vec<(Scalar, Scalar)> = config.set.iter().map(of_server).collect();
        for (key, value) in SHORTHANDS.map(|setting| setting.key).into_iter().zip(shorthands) {
            set.extend(given(key, value).map(|value| (Scalar::new(key), value)));
        }
        set.extend(pairs_of("set", &self.set)?);
        let (machine, workload) =
            (self.machines().into_iter().next(), given("workload", &self.workload));
        let (scripts, init) =
            (given_list("script", &self.script).unwrap_or_default(), given("init", &self.init));
        Ok(Layer { machine, workload, scripts, init, set, ..Layer::default() })
    }

    pub(super) fn swept(&self) -> Result<Option<(Scalar, Vec<Scalar>)>, InputError> {
        let Some(sweep) = &self.sweep else { return Ok(None) };
        let malformed =
            || InputError::new(format!("expected KEY=LIST, not `{sweep}`")).within("--sweep");
        let (key, values) = sweep.split_once('=').ok_or_else(malformed)?;
        let scalar = |text: &str| Scalar::of_option("sweep", text);
        Ok(Some((scalar(key), values.split(',').map(scalar).collect())))
    }
}

pub(super) fn pairs_of(
    option: &'static str,
    given: &[String],
) -> Result<Vec<(Scalar, Scalar)>, InputError> {
    let split = |pair: &String| {
        let malformed = InputError::new(format!("expected KEY=VALUE, not `{pair}`"));
        let (key, value) = pair.split_once('=').ok_or(malformed.within(&format!("--{option}")))?;
        // A real server's own setting, such as `log_line_prefix`, may hold both signs.
        if is_known(key) && value.split(',').skip(1).any(|it| it.contains('=')) {
            let error = InputError::new(format!("`{pair}` is more than one setting"));
            let help = format!("give each with a --{option} of its own");
            return Err(error.within(&format!("--{option}")).help(help));
        }
        Ok((Scalar::of_option(option, key), Scalar::of_option(option, value)))
    };
    given.iter().map(split).collect()
}

fn is_known(key: &str) -> bool {
    all_settings().iter().any(|it| it.1.key == key) || crate::costs::of_machines(key).is_some()
}

fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

/// As one word of a shell.
pub fn quoted(word: String) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "=,./_-".contains(c));
    if is_plain {
        word
    } else {
        shlex::try_quote(&word).map_or(word.clone(), |quoted| quoted.into_owned())
    }
}

/// What this program is called. One with plug-ins has a name of its own.
pub fn program() -> String {
    let path = std::env::args_os().next().map(std::path::PathBuf::from);
    path.and_then(|path| Some(path.file_stem()?.to_str()?.to_owned()))
        .unwrap_or("pgcurve".to_owned())
}

pub(super) fn given(option: &'static str, value: &Option<String>) -> Option<Scalar> {
    value.as_deref().map(|text| Scalar::of_option(option, text))
}

pub(super) fn given_list(option: &'static str, values: &[String]) -> Option<Vec<Scalar>> {
    (!values.is_empty())
        .then(|| values.iter().map(|text| Scalar::of_option(option, text)).collect())
}
