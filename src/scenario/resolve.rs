//! From a file and options to a checked scenario.
//!
//! A variant starts from its release. The scenario's choices apply next, then the variant's own,
//! then the command line's.

use std::ops::RangeInclusive;

use pgcurve_models::{RELEASES, SettingKind, Settings, Workload, WorkloadError, all_settings};
use pgcurve_sim::{Costs, Topology};

use super::file::{Layer, MeasuredFile, ScenarioFile, VariantFile};
use super::options::{given, given_list};
use super::{Measured, Options, Role, Scenario, Variant};
use crate::input::{InputError, Kind, Scalar, Source};
use crate::machine_file::{MachineSheet, cost_info};

const DEFAULT_MACHINE: &str = "westmere-80";
const DEFAULT_WORKLOAD: &str = "select-only";
/// The fewest that give an interval.
const DEFAULT_RUNS: u64 = 5;
const CLIENTS: RangeInclusive<u64> = 1..=50_000;
const IDLE_CLIENTS: RangeInclusive<u64> = 0..=250_000;
const RUNS: RangeInclusive<u64> = 1..=1000;
const VARIANTS_MAX: usize = 200;
const SIMULATIONS_MAX: usize = 100_000;

impl Scenario {
    pub fn load(options: &Options) -> Result<Scenario, InputError> {
        Scenario::load_or("(format: 1)", options)
    }

    /// `default` is the text of the scenario to use if the options name none.
    pub fn load_or(default: &str, options: &Options) -> Result<Scenario, InputError> {
        let source = match &options.scenario {
            Some(name) => Kind::Scenario.open(name, None)?,
            None => Source::built_in("default", default),
        };
        Resolver { file: source.parse()?, source: &source, options, overrides: options.layer()? }
            .scenario()
    }
}

struct Resolver<'a> {
    source: &'a Source,
    file: ScenarioFile,
    options: &'a Options,
    overrides: Layer,
}

impl Resolver<'_> {
    fn scenario(&self) -> Result<Scenario, InputError> {
        let Resolver { file, options, source, .. } = self;
        let variants = self.variants()?;
        let clients = self.counts("clients", &options.clients, &file.clients, CLIENTS)?;
        let as_published = !self.overrides.changes_the_model() && options.postgres.is_empty();
        let title = |title: &Scalar| match as_published {
            true => title.text.clone(),
            false => format!("Changed from: {}", title.text),
        };
        let scenario = Scenario {
            name: source.short_name(),
            title: file.title.as_ref().map_or_else(|| default_title(&variants), title),
            source: file.source.as_ref().filter(|_| as_published).map(|source| source.text.clone()),
            notes: file
                .notes
                .iter()
                .filter(|_| as_published)
                .map(|note| note.text.clone())
                .collect(),
            clients: clients.unwrap_or_else(|| default_clients(&variants[0].sheet.topology)),
            idle_clients: self
                .counts("idle", &options.idle, &file.idle, IDLE_CLIENTS)?
                .unwrap_or(vec![0]),
            seed: self.whole("seed", &options.seed, &file.seed, 0..=u64::MAX)?.unwrap_or(1),
            runs: self.whole("runs", &options.runs, &file.runs, RUNS)?.unwrap_or(DEFAULT_RUNS)
                as u32,
            variants,
        };
        let points = scenario.variants.len() * scenario.clients.len() * scenario.idle_clients.len();
        match points * scenario.runs as usize {
            ..=SIMULATIONS_MAX => Ok(scenario),
            count => Err(InputError::new(format!(
                "{count} runs are over the limit of {SIMULATIONS_MAX}"
            ))
            .within(&source.name)),
        }
    }

    fn whole(
        &self,
        key: &'static str,
        option: &Option<String>,
        in_file: &Option<Scalar>,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>, InputError> {
        let value = given(key, option).or(in_file.clone());
        value.map(|value| self.source.check(&value, value.whole(key, range))).transpose()
    }

    /// In rising order, each once.
    fn counts(
        &self,
        key: &'static str,
        option: &[String],
        in_file: &Option<Vec<Scalar>>,
        range: RangeInclusive<u64>,
    ) -> Result<Option<Vec<u32>>, InputError> {
        let Some(values) = given_list(key, option).or(in_file.clone()) else { return Ok(None) };
        if values.is_empty() {
            return Err(self
                .source
                .blame_key(key, InputError::new(format!("`{key}` needs at least one count"))));
        }
        let count =
            |value: &Scalar| Ok(self.source.check(value, value.whole(key, range.clone()))? as u32);
        let mut counts = values.iter().map(count).collect::<Result<Vec<u32>, InputError>>()?;
        counts.sort_unstable();
        counts.dedup();
        Ok(Some(counts))
    }

    fn variants(&self) -> Result<Vec<Variant>, InputError> {
        let releases = given_list("postgres", &self.options.postgres);
        if releases.as_ref().map_or(self.file.variants.len(), Vec::len) > VARIANTS_MAX {
            let error = InputError::new(format!("more than {VARIANTS_MAX} variants"));
            return Err(self.source.blame_key("variants", error));
        }
        let mut variants: Vec<Variant> = Vec::new();
        for release in releases.iter().flatten() {
            self.check_name(release, &variants)?;
            variants
                .push(self.variant(Layer { postgres: Some(release.clone()), ..Layer::default() })?);
        }
        for file in self.file.variants.iter().filter(|_| releases.is_none()) {
            self.check_name(&file.name, &variants)?;
            variants.push(self.named_variant(file, &variants)?);
        }
        if variants.is_empty() {
            variants.push(self.variant(Layer::default())?);
        }
        Ok(variants)
    }

    fn check_name(&self, name: &Scalar, earlier: &[Variant]) -> Result<(), InputError> {
        let fault = if name.text.trim().is_empty() || name.text.contains(char::is_control) {
            "a variant needs a name of one line".to_owned()
        } else if earlier.iter().any(|variant| variant.name == name.text) {
            format!("two variants are named `{}`", name.text)
        } else {
            return Ok(());
        };
        Err(self.source.blame(name, InputError::new(fault)))
    }

    fn named_variant(
        &self,
        file: &VariantFile,
        earlier: &[Variant],
    ) -> Result<Variant, InputError> {
        let mut variant = self.variant(file.layer())?;
        variant.name = file.name.text.clone();
        if let Some(base) = &file.base {
            let names = earlier.iter().map(|variant| variant.name.as_str());
            if !names.clone().any(|name| name == base.text) {
                return Err(self
                    .source
                    .blame(base, InputError::unknown("earlier variant", &base.text, names)));
            }
            variant.base = Some(base.text.clone());
        }
        let mut measured = Vec::new();
        for point in &file.measured {
            measured.push(self.measured(point)?);
            self.source.check(&point.clients, self.check_last_point(&measured))?;
        }
        // Published points belong to the scenario as written.
        if !self.overrides.changes_the_model() {
            variant.measured = measured;
        }
        Ok(variant)
    }

    fn variant(&self, own: Layer) -> Result<Variant, InputError> {
        let layers = [self.file.layer(), own, self.overrides.clone()];
        let last = |pick: fn(&Layer) -> &Option<Scalar>, default: &str| {
            layers
                .iter()
                .rev()
                .find_map(|layer| pick(layer).clone())
                .unwrap_or(Scalar::new(default))
        };
        let postgres = last(|layer| &layer.postgres, RELEASES[RELEASES.len() - 1].name);
        let mut settings = self.source.check(&postgres, release(&postgres.text))?;
        let mut sheet = MachineSheet::read(
            &self.open(Kind::Machine, &last(|layer| &layer.machine, DEFAULT_MACHINE))?,
        )?;
        let workload =
            self.open(Kind::Workload, &last(|layer| &layer.workload, DEFAULT_WORKLOAD))?;
        for (key, value) in layers.iter().flat_map(|layer| &layer.set) {
            self.apply(key, value, &mut settings, &mut sheet)?;
            // Of the two ways to give a run's length, the later one counts.
            if key.text == "transactions" && value.text != "0" {
                self.apply(&Scalar::new("seconds"), &Scalar::new("0"), &mut settings, &mut sheet)?;
            }
        }
        Ok(Variant {
            name: postgres.text.clone(),
            base: None,
            postgres: postgres.text,
            settings,
            machine: sheet.machine()?,
            sheet,
            workload_name: workload.short_name(),
            workload: read_workload(&workload)?,
            measured: Vec::new(),
        })
    }

    /// A path in a file starts from that file's folder, and one in an option from here.
    fn open(&self, kind: Kind, name: &Scalar) -> Result<Source, InputError> {
        let folder = self.source.folder.as_deref().filter(|_| name.option.is_none());
        self.source.check(name, kind.open(&name.text, folder))
    }

    fn apply(
        &self,
        key: &Scalar,
        value: &Scalar,
        settings: &mut Settings,
        sheet: &mut MachineSheet,
    ) -> Result<(), InputError> {
        if let Some(cost) = cost_info(&key.text) {
            return self.source.check(value, sheet.set(cost, value, "set for this run".to_owned()));
        }
        let known = all_settings();
        let Some((_, setting)) = known.iter().find(|(_, setting)| setting.key == key.text) else {
            let keys =
                known.iter().map(|(_, s)| s.key).chain(Costs::ALL.iter().map(|cost| cost.key));
            let error =
                InputError::unknown("setting", &key.text, keys).help("see `pgcurve list settings`");
            return Err(self.source.blame(key, error));
        };
        let explain = |_| match setting.kind {
            SettingKind::Choice(words) => {
                InputError::unknown(setting.key, &value.text, words.iter().copied())
            }
            kind => value.is_not(setting.key, &kind.to_string()),
        };
        self.source.check(value, settings.set(setting, &value.text).map_err(explain))
    }

    fn check_last_point(&self, points: &[Measured]) -> Result<(), InputError> {
        let Some((point, earlier)) = points.split_last() else { return Ok(()) };
        let clients = self.counts("clients", &[], &self.file.clients, CLIENTS)?.unwrap_or_default();
        let idle = self.counts("idle", &[], &self.file.idle, IDLE_CLIENTS)?.unwrap_or(vec![0]);
        let load = |point: &Measured| (point.clients, point.idle_clients);
        let fault = if !clients.contains(&point.clients) || !idle.contains(&point.idle_clients) {
            "this measured point is not simulated: add its counts to `clients` and `idle`"
        } else if earlier.iter().any(|other| load(other) == load(point)) {
            "this point is measured twice: give the median as `tps`, with `low` and `high`"
        } else if point.tps_low.is_some_and(|low| low > point.tps)
            || point.tps_high.is_some_and(|high| high < point.tps)
        {
            "`tps` must lie between `low` and `high`"
        } else {
            return Ok(());
        };
        Err(InputError::new(fault))
    }

    fn measured(&self, point: &MeasuredFile) -> Result<Measured, InputError> {
        let rate = |value: &Scalar| self.source.check(value, value.number("tps", (1e-6, 1e12)));
        let role = match &point.role {
            None => Role::Predicted,
            Some(role) if role.text == "predicted" => Role::Predicted,
            Some(role) if role.text == "fitted" => Role::Fitted,
            Some(role) => {
                return Err(self.source.blame(
                    role,
                    InputError::unknown("role", &role.text, ["fitted", "predicted"]),
                ));
            }
        };
        Ok(Measured {
            clients: self.source.check(&point.clients, point.clients.whole("clients", CLIENTS))?
                as u32,
            idle_clients: self.whole("idle", &None, &point.idle, IDLE_CLIENTS)?.unwrap_or(0) as u32,
            tps: rate(&point.tps)?,
            tps_low: point.low.as_ref().map(rate).transpose()?,
            tps_high: point.high.as_ref().map(rate).transpose()?,
            role,
        })
    }
}

fn release(name: &str) -> Result<Settings, InputError> {
    Settings::of_release(name).ok_or_else(|| {
        let (first, last) = (RELEASES[0].date, RELEASES[RELEASES.len() - 1].date);
        InputError::unknown("release", name, RELEASES.iter().map(|release| release.name))
            .help(format!("or give a day from {first} to {last} for the development tree"))
    })
}

pub fn read_workload(source: &Source) -> Result<Workload, InputError> {
    let workload: Workload = source.parse()?;
    workload.check().map_err(|error| match &error {
        WorkloadError::UnknownTable { name, declared } => source.blame_quoted(
            name,
            InputError::unknown("table", name, declared.iter().map(String::as_str)),
        ),
        WorkloadError::Invalid { key: "terminals", .. } => {
            source.blame_key("terminals", InputError::new(error.to_string()))
        }
        WorkloadError::Invalid { owner, .. } => {
            source.blame_quoted(owner, InputError::new(error.to_string()))
        }
        _ => InputError::new(error.to_string()).within(&source.name),
    })?;
    Ok(workload)
}

/// From one client to twice the CPUs, with the points where the machine fills up.
fn default_clients(topology: &Topology) -> Vec<u32> {
    let (cores, cpus) = (topology.cores(), topology.cpus());
    let mut counts = vec![1, cores / 8, cores / 4, cores / 2, cores, cpus, cpus * 3 / 2, cpus * 2];
    counts.retain(|&count| count > 0);
    counts.dedup();
    counts.into_iter().map(|count| count as u32).collect()
}

fn default_title(variants: &[Variant]) -> String {
    let shared = |name: fn(&Variant) -> &String| {
        let first = name(&variants[0]);
        variants.iter().all(|variant| name(variant) == first).then_some(first)
    };
    let workload = shared(|variant| &variant.workload_name).map_or("Throughput", String::as_str);
    match shared(|variant| &variant.sheet.name) {
        Some(machine) => format!("{workload} on {machine}"),
        None => workload.to_owned(),
    }
}
