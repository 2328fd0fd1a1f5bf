//! From a file and options to a checked scenario.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use pgcurve_models::{MAX_CONNECTIONS, SHARED_BUFFERS};
use pgcurve_sim::Topology;

use super::builds::written_model_only;
use super::config::Config;
use super::file::{Layer, ScenarioFile};
use super::options::{given, given_list};
use super::range::parts_of_key;
use super::{CLIENTS_MAX, Calibration, IDLE_CLIENTS_MAX, Observed, Options, Scenario, Variant};
use crate::input::conf::Conf;
use crate::input::{InputError, Kind, Scalar, Source};
use crate::machines::fitted::{CostSet, FITTED};

/// The fewest that give an interval.
const DEFAULT_RUNS: u64 = 5;
pub(super) const CLIENTS: RangeInclusive<u64> = 1..=CLIENTS_MAX as u64;
pub(super) const IDLE_CLIENTS: RangeInclusive<u64> = 0..=IDLE_CLIENTS_MAX as u64;
const RUNS: RangeInclusive<u64> = 1..=1000;
const ALTERNATIVES_MAX: usize = 100;
const SIMULATIONS_MAX: usize = 100_000;
const MAIL_LINES_MAX: usize = 80;

/// Its name and its text, if that fits a mail. A pipe cannot be read a second time.
fn machine_file(variant: &Variant) -> Option<(String, String)> {
    let path = variant.machine_path.as_ref().filter(|it| it.is_file())?;
    let (name, text) = (path.file_name()?.to_string_lossy(), Source::read(path).ok()?.text);
    (text.lines().count() <= MAIL_LINES_MAX).then(|| (name.into_owned(), text))
}

impl Scenario {
    pub fn load(options: &Options) -> Result<Scenario, InputError> {
        Scenario::load_with(options, &FITTED.all)
    }

    /// The same with other fitted costs than those of all studies together.
    pub fn load_with(options: &Options, fitted: &CostSet) -> Result<Scenario, InputError> {
        Scenario::opened("(format: 1)", options, fitted)
    }

    /// `default` is the text of the scenario to use if the options name none.
    pub fn load_or(default: &str, options: &Options) -> Result<Scenario, InputError> {
        Scenario::opened(default, options, &FITTED.all)
    }

    fn opened(default: &str, options: &Options, fitted: &CostSet) -> Result<Scenario, InputError> {
        let source = match &options.scenario {
            Some(name) => Kind::Scenario.open(name, None)?,
            None => Source::built_in("default", default),
        };
        Scenario::resolve(&source.parse()?, &source, options, fitted)
    }

    /// `file` was parsed from `source`.
    pub fn resolve(
        file: &ScenarioFile,
        source: &Source,
        options: &Options,
        fitted: &CostSet,
    ) -> Result<Scenario, InputError> {
        let config = &Config::new(&Conf::read(&options.config)?)?;
        Resolver { file, source, options, fitted, config, overrides: options.layer(config)? }
            .scenario()
    }
}

pub(super) struct Resolver<'a> {
    pub source: &'a Source,
    pub file: &'a ScenarioFile,
    pub options: &'a Options,
    pub fitted: &'a CostSet,
    pub config: &'a Config,
    pub overrides: Layer,
}

impl Resolver<'_> {
    fn scenario(&self) -> Result<Scenario, InputError> {
        let Resolver { file, options, source, .. } = self;
        let sweep = self.sweep()?;
        let variants = self.variants(sweep.as_ref())?;
        let clients = self.counts("clients", &options.clients, &file.clients, CLIENTS)?;
        let as_published = !self.overrides.changes_the_model()
            && !options.replaces_variants()
            && options.sweep.is_none();
        // An imported scenario is there to be changed, and its notes hold for every change.
        let keeps_words = as_published || file.observed.is_some();
        let title = |title: &Scalar| match keeps_words {
            true => title.text.clone(),
            false => format!("{} (with changes)", title.text),
        };
        let untitled = || match &options.patch[..] {
            [] => default_title(&variants),
            changes => changes.join(", "),
        };
        // One that needs a workload file is of no use alone, and may have been imported from a server.
        let is_whole = variants.iter().all(|it| it.workload_path.is_none());
        let fits_a_mail = is_whole && source.text.lines().count() <= MAIL_LINES_MAX;
        let implied = self.config.implied(&variants[0].postgres).into_iter().map(|it| it.0);
        let mut scenario = Scenario {
            implied: implied.filter(|key| !self.is_given(key)).collect(),
            name: source.short_name(),
            title: file.title.as_ref().map_or_else(untitled, title),
            has_own_title: file.title.is_some(),
            text: (source.folder.is_some() && fits_a_mail).then(|| source.text.clone()),
            machine_files: variants.iter().filter_map(machine_file).collect(),
            source: file.source.as_ref().filter(|_| as_published).map(|source| source.text.clone()),
            notes: file
                .notes
                .iter()
                .filter(|_| keeps_words)
                .map(|note| note.text.clone())
                .collect(),
            clients: clients.unwrap_or_else(|| {
                let is_listed = options.machines().len() > 1;
                let in_use = variants
                    .iter()
                    .take(if is_listed { usize::MAX } else { 1 })
                    .map(Variant::topology_in_use);
                let topology =
                    in_use.max_by_key(Topology::online_cpus).expect("there is a variant");
                // A sweep has its own x axis, so it gets one load: a client for each CPU.
                sweep.as_ref().map_or_else(
                    || default_clients(&topology),
                    |_| vec![variants[0].sheet.topology.online_counts()[2] as u32],
                )
            }),
            idle_clients: self
                .counts("idle", &options.idle, &file.idle, IDLE_CLIENTS)?
                .unwrap_or(vec![0]),
            seed: self.whole("seed", &options.seed, &file.seed, 0..=u64::MAX)?.unwrap_or(1),
            runs: self.whole("runs", &options.runs, &file.runs, RUNS)?.unwrap_or(DEFAULT_RUNS)
                as u32,
            remarks: self.remarks(&variants, sweep.as_ref().map(|sweep| &sweep.0)),
            sweep: sweep.map(|(key, _)| key.text),
            calibration: self.calibration(&variants)?,
            observed: self.observed()?,
            is_as_observed: as_published && options.clients.is_empty() && options.idle.is_empty(),
            widths: self.fitted.widths.clone(),
            draws_costs: false,
            variants,
        };
        scenario.draws_costs = scenario.variants.len() > 1 && scenario.runs >= DEFAULT_RUNS as u32;
        let load = scenario.highest_load();
        let fits = |variant: &Variant| variant.check_memory(load).is_ok();
        if options.has_patterns() && scenario.variants.iter().any(fits) {
            let small = scenario.variants.extract_if(.., |it| !fits(it)).map(|it| it.name);
            let names = Vec::from_iter(small).join(", ");
            replace_missing_bases(&mut scenario.variants);
            scenario.remarks.extend((!names.is_empty()).then(|| {
                format!("Left out, with too little memory for the connections: {names}.")
            }));
        }
        // A file's value may be meant for another machine, and is cut to fit this one.
        if options.given_keys().iter().any(|key| key == SHARED_BUFFERS.key) {
            scenario.variants.iter().try_for_each(Variant::check_buffers_fit)?;
        }
        scenario.variants.iter().try_for_each(|it| it.check_memory(load))?;
        if self.is_given(MAX_CONNECTIONS.key) {
            let raised = scenario.variants.iter().filter_map(|it| raised_connections(it, load));
            scenario.remarks.extend(raised);
        }
        let points = scenario.variants.len() * scenario.clients.len() * scenario.idle_clients.len();
        match points * scenario.runs as usize {
            ..=SIMULATIONS_MAX => Ok(scenario),
            count => Err(InputError::new(format!(
                "{count} runs are over the limit of {SIMULATIONS_MAX}"
            ))
            .within(&source.name)),
        }
    }

    fn is_given(&self, key: &str) -> bool {
        let own = self.file.variants.iter().map(|variant| variant.layer());
        let mut layers = [self.file.layer(), self.overrides.clone()].into_iter().chain(own);
        self.sweep().is_ok_and(|sweep| sweep.is_some_and(|(swept, _)| swept.text == key))
            || layers.any(|layer| layer.set.iter().any(|pair| pair.0.text == key))
    }

    /// On what was given and is not used.
    fn remarks(&self, variants: &[Variant], swept: Option<&Scalar>) -> Vec<String> {
        let mut remarks = self.config.remarks.clone();
        remarks.extend(BTreeSet::from_iter(
            variants.iter().flat_map(|it| it.remarks_on_scripts.clone()),
        ));
        let own = || self.file.variants.iter().map(|variant| variant.layer());
        let is_given = |key: &str| self.is_given(key);
        remarks.extend(self.config.remark_on_implied(&variants[0].postgres, is_given));
        for layer in [self.file.layer(), self.overrides.clone()].into_iter().chain(own()) {
            for (place, (key, value)) in
                layer.set.iter().enumerate().filter(|it| it.1.1.option != Some("config"))
            {
                let later = layer.set[place..]
                    .iter()
                    .rfind(|it| it.0.text == key.text && it.1.text != value.text);
                remarks.extend(later.map(|later| {
                    format!(
                        "{} is given twice, and {} replaces {}.",
                        key.text, later.1.text, value.text
                    )
                }));
                let is_as_near = value.option.is_some() || self.options.sweep.is_none();
                let sweep = swept.filter(|it| it.text == key.text && is_as_near);
                remarks.extend(
                    sweep.map(|_| format!("the sweep replaces {}={}.", key.text, value.text)),
                );
            }
        }
        if self.options.replaces_variants() && self.options.scenario.is_some() {
            let setups = self.setups();
            let mut dropped = BTreeSet::new();
            for layer in own() {
                let shared = setups
                    .iter()
                    .find(|setup| setup.1.setup() == layer.setup())
                    .map_or(&layer, |setup| &setup.1);
                dropped.extend(
                    layer
                        .set
                        .iter()
                        .filter(|pair| !shared.has(pair))
                        .map(|pair| pair.0.text.clone()),
                );
                dropped.extend(
                    (layer.extras.len() > shared.extras.len()).then(|| "extras".to_owned()),
                );
                dropped.extend(
                    (layer.events.len() > shared.events.len()).then(|| "events".to_owned()),
                );
            }
            let dropped = Vec::from_iter(dropped).join(", ");
            let option = if self.options.build.is_empty() { "--postgres" } else { "--build" };
            remarks.extend((!dropped.is_empty()).then(|| {
                format!(
                    "{option} replaces the variants, and leaves out what they differ in: {dropped}."
                )
            }));
        }
        remarks.dedup();
        remarks
    }

    pub(super) fn whole(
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
    pub(super) fn counts(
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

    fn observed(&self) -> Result<Option<Observed>, InputError> {
        let is_its_workload = self.options.workload.is_none() && self.options.script.is_empty();
        let Some(file) = self.file.observed.as_ref().filter(|_| is_its_workload) else {
            return Ok(None);
        };
        let number = |value: &Scalar, name: &str, least: f64| {
            self.source.check(value, value.number(name, (least, 1e9)))
        };
        let wait = |(event, count): &(Scalar, Scalar)| {
            Ok((event.text.clone(), number(count, &event.text, 0.0)?))
        };
        Ok(Some(Observed {
            rate: file.rate.as_ref().map(|rate| number(rate, "rate", 1e-3)).transpose()?,
            waits: file.waits.0.iter().map(wait).collect::<Result<_, InputError>>()?,
            unmatched: file.unmatched.iter().map(|total| total.text.clone()).collect(),
            is_same_load: file.same_load.unwrap_or(true),
            polls: file.polls.as_ref().map(|polls| number(polls, "polls", 1.0)).transpose()?,
        }))
    }

    fn calibration(&self, variants: &[Variant]) -> Result<Option<Calibration>, InputError> {
        let Some(file) = &self.file.calibration else { return Ok(None) };
        let number = |value: &Scalar, name: &str, range: (f64, f64)| {
            self.source.check(value, value.number(name, range))
        };
        let factor = |(key, value): &(Scalar, Scalar)| {
            let cost = parts_of_key(&key.text).0;
            self.source.check(key, variants[0].number(cost))?;
            if variants.iter().any(|variant| variant.leaves_to_server(cost)) {
                return Err(self.source.blame(key, written_model_only(cost)));
            }
            Ok((key.text.clone(), number(value, &key.text, (1e-3, 1e3))?))
        };
        if file.alternatives.len() > ALTERNATIVES_MAX {
            let error = InputError::new(format!("more than {ALTERNATIVES_MAX} alternatives"));
            return Err(self.source.blame_key("alternatives", error));
        }
        let alternatives =
            file.alternatives.iter().map(|pairs| pairs.0.iter().map(factor).collect());
        let measured = self.file.layer().machine.map(|name| name.text);
        let is_other = |name: &Scalar| Some(&name.text) != measured.as_ref();
        Ok(Some(Calibration {
            misfit: number(&file.misfit, "misfit", (0.0, 100.0))?,
            alternatives: alternatives.collect::<Result<_, InputError>>()?,
            on_another_machine: self.options.machines().iter().any(is_other),
        }))
    }
}

fn raised_connections(variant: &Variant, load: (u32, u32)) -> Option<String> {
    let allowed: u32 = variant.settings.text(&MAX_CONNECTIONS).parse().ok()?;
    let connections = variant.connections_at(load);
    (allowed < connections).then(|| {
        format!("max_connections is raised from {allowed} to {connections}. A real server would refuse the rest.")
    })
}

/// From one client to twice the CPUs, with the points where the machine fills up.
fn default_clients(topology: &Topology) -> Vec<u32> {
    let [_, cores, cpus] = topology.online_counts();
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

/// The first that is left, at the same value of the sweep, stands in for a base that was left out.
fn replace_missing_bases(variants: &mut [Variant]) {
    let value = |variant: &Variant| variant.swept.as_ref().map(|it| it.value.clone());
    for place in 0..variants.len() {
        let own = &variants[place];
        if own.base.as_ref().is_some_and(|base| variants.iter().all(|it| it.name != *base)) {
            let first = variants[..place].iter().find(|it| value(it) == value(own));
            variants[place].base = first.map(|it| it.name.clone());
        }
    }
}
