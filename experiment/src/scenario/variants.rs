//! The variants of a scenario, from its file and the options.
//!
//! A variant starts from its release. The scenario's choices apply next, then the variant's own,
//! then the command line's, and last the swept setting.

use std::collections::BTreeSet;
use std::path::Path;

use pgcurve_models::{
    CLIENT_LOCATION, ELAPSED_S, MASTER, NEWER_TREES, RELEASES, SCALE, Settings, Workload,
    WorkloadError,
};

use super::builds::{name_and_folder, release_of};
use super::config::major_release;
use super::file::{Layer, MeasuredFile, VariantFile};
use super::options::{given_list, pairs_of};
use super::resolve::{CLIENTS, IDLE_CLIENTS, Resolver};
use super::{Measured, Role, Swept, Variant};
use crate::input::{InputError, Kind, Scalar, Source};
use crate::machines;
use crate::machines::fitted::curve_key;
use crate::machines::machine_file::MachineSheet;

const DEFAULT_MACHINE: &str = "westmere-80";
const DEFAULT_WORKLOAD: &str = "select-only";
pub const PATCHED: &str = "patched";
const MOMENTS: u32 = 10;
const SPAN_MIN_S: f64 = 300.0;
const VARIANTS_MAX: usize = 200;

/// A setting's key, and its values.
type Sweep = (Scalar, Vec<Scalar>);

impl Resolver<'_> {
    pub(super) fn sweep(&self) -> Result<Option<Sweep>, InputError> {
        if let Some((key, _)) = self.file.sweep.0.get(1) {
            return Err(self.source.blame(key, InputError::new("a sweep takes one setting")));
        }
        let sweep = self.options.swept()?.or(self.file.sweep.0.first().cloned());
        // One moment that the command line asks for takes the place of them all.
        let is_given = self.overrides.set.iter().any(|(key, _)| key.text == ELAPSED_S.key);
        let sweep = sweep
            .or_else(|| self.moments())
            .filter(|(key, _)| !(is_given && key.text == ELAPSED_S.key));
        if let Some((key, _)) = sweep.as_ref().filter(|(_, values)| values.is_empty()) {
            return Err(self
                .source
                .blame(key, InputError::new("a sweep needs at least one value")));
        }
        Ok(sweep)
    }

    /// A scenario with events goes over time, up to as long after the last as that is after the start.
    fn moments(&self) -> Option<Sweep> {
        let layers: Vec<Layer> =
            self.file.variants.iter().map(VariantFile::layer).chain([self.file.layer()]).collect();
        let names_moment =
            layers.iter().flat_map(|layer| &layer.set).any(|(key, _)| key.text == ELAPSED_S.key);
        let events = layers.iter().flat_map(|layer| &layer.events).filter(|_| !names_moment);
        let mut moments: Vec<f64> =
            events.filter_map(|event| event.at_s.number("at_s", (0.0, 1e6)).ok()).collect();
        let last_s = moments.iter().copied().reduce(f64::max)?;
        let step_s = ((2.0 * last_s).clamp(SPAN_MIN_S, 1e6) / f64::from(MOMENTS)).floor();
        // With the second before each event, a plot shows the step where it is.
        moments.extend(moments.clone().iter().map(|at_s| (at_s - 1.0).max(0.0)));
        moments.extend((0..=MOMENTS).map(|number| step_s * f64::from(number)));
        moments.sort_by(f64::total_cmp);
        moments.dedup();
        let texts = moments.iter().map(|at_s| Scalar::new(&at_s.to_string()));
        Some((Scalar::new(ELAPSED_S.key), texts.collect()))
    }

    /// In a sweep, each value makes a variant of its own.
    pub(super) fn variants(&self, sweep: Option<&Sweep>) -> Result<Vec<Variant>, InputError> {
        let mut curves = self.curves()?;
        give_bases(&mut curves);
        let Some((key, values)) = sweep else { return Ok(curves) };
        if curves.len() * values.len() > VARIANTS_MAX {
            let error =
                InputError::new(format!("the sweep makes more than {VARIANTS_MAX} variants"));
            return Err(self.source.blame(key, error));
        }
        let mut variants: Vec<Variant> = Vec::new();
        for curve in &curves {
            for value in values {
                let named = |curve: &str| format!("{curve} {}={}", key.text, value.text);
                let is_first = curve.name == curves[0].name;
                let mut variant = Variant {
                    name: named(&curve.name),
                    base: (!is_first)
                        .then(|| named(curve.base.as_ref().unwrap_or(&curves[0].name))),
                    measured: self.measured_at(&curve.name, value)?,
                    swept: Some(Swept { curve: curve.name.clone(), value: value.text.clone() }),
                    ..curve.clone()
                };
                if variants.iter().any(|earlier| earlier.name == variant.name) {
                    return Err(self.source.blame(
                        value,
                        InputError::new(format!("the sweep has `{}` twice", value.text)),
                    ));
                }
                self.change(&mut variant, key, value)?;
                self.source.check(value, variant.check())?;
                variants.push(variant);
            }
        }
        Ok(variants)
    }

    /// For a variant that is complete, and so has read its scripts.
    fn change(
        &self,
        variant: &mut Variant,
        key: &Scalar,
        value: &Scalar,
    ) -> Result<(), InputError> {
        if key.text == SCALE.key && !variant.scripts.is_empty() && variant.build.is_none() {
            let error = InputError::new("the written model reads scripts at one scale");
            return Err(self.source.blame(key, error.help("run once for each --scale")));
        }
        variant.apply(key, value, self.source)
    }

    /// A curve's published points at one value of the file's own sweep.
    fn measured_at(&self, curve: &str, value: &Scalar) -> Result<Vec<Measured>, InputError> {
        let is_as_written = !self.overrides.changes_the_model() && self.options.sweep.is_none();
        let own = self.file.variants.iter().filter(|file| is_as_written && file.name.text == curve);
        let is_here =
            |point: &&MeasuredFile| point.at.as_ref().is_some_and(|at| at.text == value.text);
        self.all_measured(own.flat_map(|file| &file.measured).filter(is_here).collect())
    }

    /// With several machines, each gets every curve.
    fn curves(&self) -> Result<Vec<Variant>, InputError> {
        let machines = self.options.machines();
        if machines.len() < 2 {
            return self.curves_on_one_machine();
        }
        let mut variants: Vec<Variant> = Vec::new();
        for machine in &machines {
            let overrides = Layer { machine: Some(machine.clone()), ..self.overrides.clone() };
            let curves = Resolver { overrides, ..*self }.curves_on_one_machine()?;
            let is_alone = curves.len() == 1;
            let named = |curve: &str| {
                if is_alone { machine.text.clone() } else { format!("{} {curve}", machine.text) }
            };
            for curve in curves {
                let name = Scalar::of_option("machine", &named(&curve.name));
                self.check_name(&name, &variants)?;
                variants.push(Variant {
                    name: name.text,
                    base: curve.base.as_deref().map(named),
                    ..curve
                });
            }
            if variants.len() > VARIANTS_MAX {
                return Err(self.source.blame(
                    machine,
                    InputError::new(format!("more than {VARIANTS_MAX} variants")),
                ));
            }
        }
        Ok(variants)
    }

    fn curves_on_one_machine(&self) -> Result<Vec<Variant>, InputError> {
        let subjects = self.subjects();
        let own = if subjects.is_empty() { &self.file.variants[..] } else { &[] };
        if subjects.len() + own.len() > VARIANTS_MAX {
            let error = InputError::new(format!("more than {VARIANTS_MAX} variants"));
            return Err(self.source.blame_key("variants", error));
        }
        let mut variants: Vec<Variant> = Vec::new();
        let setups = self.setups();
        for (first, shared) in &setups {
            let start = variants.len();
            for (mut name, postgres, build) in subjects.clone() {
                if setups.len() > 1 {
                    name.text = format!("{first} {}", name.text);
                }
                self.check_name(&name, &variants)?;
                let variant = self.variant(Layer { postgres, build, ..shared.clone() })?;
                let base = variants.get(start).filter(|_| start > 0).map(|it| it.name.clone());
                variants.push(Variant { name: name.text, base, ..variant });
            }
        }
        for file in own {
            self.check_name(&file.name, &variants)?;
            variants.push(self.named_variant(file, &variants)?);
        }
        if variants.is_empty() {
            variants.push(self.variant(Layer::default())?);
        }
        variants.extend(self.patched(&variants)?);
        Ok(variants)
    }

    fn patched(&self, variants: &[Variant]) -> Result<Option<Variant>, InputError> {
        let changes = pairs_of("patch", &self.options.patch)?;
        let mut patched = match (variants, &changes[..]) {
            (_, []) => return Ok(None),
            ([base], _) => Variant {
                name: if base.name == PATCHED { "patched again" } else { PATCHED }.to_owned(),
                base: Some(base.name.clone()),
                measured: Vec::new(),
                ..base.clone()
            },
            _ => {
                return Err(InputError::new("the scenario has several variants already")
                    .within("--patch")
                    .help("leave it out, or name one release with --postgres"));
            }
        };
        for (key, value) in &changes {
            self.change(&mut patched, key, value)?;
        }
        patched.check().map_err(|error| error.within("--patch"))?;
        Ok(Some(patched))
    }

    /// The name of each release or build that the options list, and it as one of the two.
    fn subjects(&self) -> Vec<(Scalar, Option<Scalar>, Option<Scalar>)> {
        let releases = given_list("postgres", &self.options.postgres).into_iter().flatten();
        let builds = given_list("build", &self.options.build).into_iter().flatten();
        let builds = builds.map(|it| name_and_folder(&it)).map(|it| (it.0, None, Some(it.1)));
        releases.map(|it| (it.clone(), Some(it), None)).chain(builds).collect()
    }

    /// For each machine, workload and load among the variants, the first one's name and all that they share.
    pub(super) fn setups(&self) -> Vec<(&str, Layer)> {
        let mut setups: Vec<(&str, Layer)> = Vec::new();
        for file in self.file.variants.iter().filter(|_| self.options.scenario.is_some()) {
            let own = file.layer();
            match setups.iter_mut().find(|setup| setup.1.setup() == own.setup()) {
                Some(setup) => setup.1.keep_what_is_in(&own),
                None => setups.push((&file.name.text, own)),
            }
        }
        setups.extend(setups.is_empty().then(Default::default));
        setups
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
        let mut layer = file.layer();
        let calibrated =
            self.fitted.curves.get(&curve_key(&self.source.short_name(), &file.name.text));
        for (key, value) in
            calibrated.filter(|_| self.source.path().is_none()).into_iter().flatten()
        {
            layer.set.push((Scalar::new(key), Scalar::new(&value.to_string())));
        }
        let mut variant = self.variant(layer)?;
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
        let values = || self.file.sweep.0.iter().flat_map(|(_, values)| values);
        let mut places = file.measured.iter().filter_map(|point| point.at.as_ref());
        if let Some(at) = places.find(|at| values().all(|value| value.text != at.text)) {
            return Err(self
                .source
                .blame(at, InputError::new("`at` must be one of the values of `sweep`")));
        }
        let measured =
            self.all_measured(file.measured.iter().filter(|point| point.at.is_none()).collect())?;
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
        let of_server = self.config.release.as_deref().unwrap_or(RELEASES[RELEASES.len() - 1].name);
        let build = self.build(&layers)?;
        let postgres = build.as_ref().map(|it| Scalar::new(&release_of(it)));
        let postgres = postgres.unwrap_or_else(|| last(|layer| &layer.postgres, of_server));
        // A minor release, such as 15.18, stands for its major one.
        let is_minor = postgres.text.split('.').all(|part| part.parse::<u32>().is_ok());
        let major =
            major_release(&postgres.text).filter(|_| is_minor).unwrap_or(postgres.text.clone());
        let machine = self.open(&last(|layer| &layer.machine, DEFAULT_MACHINE), machines::open)?;
        let workload = last(|layer| &layer.workload, DEFAULT_WORKLOAD);
        let workload = self.open(&workload, |name, folder| Kind::Workload.open(name, folder))?;
        let sheet = MachineSheet::read_with(&machine, self.fitted)?;
        let (scripts, init) = self.scripts_and_init(&layers)?;
        let mut variant = Variant {
            name: postgres.text.clone(),
            base: None,
            settings: self.source.check(&postgres, release(&major))?,
            postgres: major,
            build: None,
            machine: sheet.machine()?,
            sheet,
            workload_name: workload.short_name(),
            workload: read_workload(&workload)?,
            measured: Vec::new(),
            swept: None,
            machine_path: machine.path(),
            workload_path: workload.path(),
            added_extras: layers.iter().flat_map(|layer| layer.extras.clone()).collect(),
            scripts,
            init,
            remarks_on_scripts: Vec::new(),
        };
        if build.is_none() {
            self.translate_scripts(&mut variant, &layers)?;
        }
        variant.workload.extras.extend(variant.added_extras.clone());
        if let Some(build) = build {
            self.run_for_real(&mut variant, build, &layers)?;
        }
        if variant.is_managed() {
            variant.set(CLIENT_LOCATION.key, &Scalar::new("remote"))?;
        }
        for (key, value) in self.config.implied(&variant.postgres) {
            variant.set(key, &Scalar::new(&value))?;
        }
        variant.workload.check().map_err(|error| placed(error, self.source))?;
        let with = |left_out: Option<&Scalar>| {
            let mut changed = variant.clone();
            for layer in &layers {
                let mut kept = layer
                    .set
                    .iter()
                    .filter(|pair| left_out.is_none_or(|it| !std::ptr::eq(it, &pair.1)));
                kept.try_for_each(|(key, value)| changed.apply(key, value, self.source))?;
                changed.apply_events(&layer.events, self.source)?;
            }
            Ok::<Variant, InputError>(changed)
        };
        let whole = with(None)?;
        let Err(error) = whole.check() else {
            return self.carried(whole, &variant.sheet, &layers);
        };
        // The last value without which all would be well.
        let mut values = layers.iter().flat_map(|layer| &layer.set).map(|pair| &pair.1);
        let culprit =
            values.rfind(|value| with(Some(value)).is_ok_and(|rest| rest.check().is_ok()));
        let chosen = layers.iter().rev().find_map(|layer| layer.workload.as_ref());
        Err(match culprit.or(chosen) {
            Some(value) => self.source.blame(value, error),
            None => error.within(&self.source.name),
        })
    }

    /// A path in a file starts from that file's folder, and one in an option from here.
    pub(super) fn open(
        &self,
        name: &Scalar,
        open: fn(&str, Option<&Path>) -> Result<Source, InputError>,
    ) -> Result<Source, InputError> {
        let folder = self.source.folder.as_deref().filter(|_| name.option.is_none());
        self.source.check(name, open(&name.text, folder))
    }

    fn all_measured(&self, files: Vec<&MeasuredFile>) -> Result<Vec<Measured>, InputError> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let clients = self.counts("clients", &[], &self.file.clients, CLIENTS)?.unwrap_or_default();
        let idle = self.counts("idle", &[], &self.file.idle, IDLE_CLIENTS)?.unwrap_or(vec![0]);
        let mut loads = BTreeSet::new();
        let checked = |file: &MeasuredFile| {
            let point = self.measured(file)?;
            let fault = if clients.binary_search(&point.clients).is_err()
                || idle.binary_search(&point.idle_clients).is_err()
            {
                "this measured point is not simulated: add its counts to `clients` and `idle`"
            } else if !loads.insert((point.clients, point.idle_clients)) {
                "this point is measured twice: give the median as `tps`, with `low` and `high`"
            } else if point.tps_low.is_some_and(|low| low > point.tps)
                || point.tps_high.is_some_and(|high| high < point.tps)
            {
                "`tps` must lie between `low` and `high`"
            } else {
                return Ok(point);
            };
            Err(self.source.blame(&file.clients, InputError::new(fault)))
        };
        files.into_iter().map(checked).collect()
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

/// A curve that names no base has the first on its own machine. That one has the first of all.
fn give_bases(curves: &mut [Variant]) {
    for place in 0..curves.len() {
        let own = &curves[place];
        let is_beside = |it: &Variant| {
            (&it.sheet.name, &it.machine_path) == (&own.sheet.name, &own.machine_path)
        };
        if let (None, Some(first @ 1..)) = (&own.base, curves[..place].iter().position(is_beside)) {
            curves[place].base = Some(curves[first].name.clone());
        }
    }
}

fn release(name: &str) -> Result<Settings, InputError> {
    Settings::of_release(name).ok_or_else(|| {
        let (first, last) = (RELEASES[0].date, MASTER.date);
        InputError::unknown(
            "release",
            name,
            RELEASES.iter().chain(&NEWER_TREES).map(|release| release.name),
        )
        .help(format!("or give a day from {first} to {last} for the development tree"))
    })
}

pub fn read_workload(source: &Source) -> Result<Workload, InputError> {
    let workload: Workload = source.parse()?;
    workload.check().map_err(|error| placed(error, source))?;
    Ok(workload)
}

fn placed(error: WorkloadError, source: &Source) -> InputError {
    let plain = InputError::new(error.to_string());
    match &error {
        WorkloadError::UnknownTable { name, declared } => source.blame_quoted(
            name,
            InputError::unknown("table", name, declared.iter().map(String::as_str)),
        ),
        WorkloadError::Invalid { owner, key, .. } if owner == "Workload" => {
            source.blame_key(key, plain)
        }
        WorkloadError::Invalid { owner, .. } => source.blame_quoted(owner, plain),
        _ => plain.within(&source.name),
    }
}
