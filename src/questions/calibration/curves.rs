//! Sorts measured runs into the variants of a scenario.

use std::collections::BTreeSet;

use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::scenario::{Measured, Options, Role, Scenario, Variant};
use pgcurve_models::{CLIENT_LOCATION, ISOLATION, THREADS, statements_per_transaction};
use pgcurve_observe::measurements::{Conditions, Sample};

/// Runs under the same conditions.
struct Curve<'a> {
    conditions: &'a Conditions,
    /// pgbench's `-j`, where 0 is a thread for each client.
    threads: Option<u32>,
    samples: Vec<&'a Sample>,
}

/// The scenario with a variant for each measured curve, and remarks on what was assumed.
pub fn with_measurements(
    options: &Options,
    samples: &[Sample],
) -> Result<(Scenario, Vec<String>), InputError> {
    let written = Scenario::load(options)?;
    if written.sweep.is_some() {
        return Err(InputError::new("a sweep cannot be calibrated")
            .help("calibrate without it, and give --sweep to `run`"));
    }
    // pgbench knows nothing of other connections, so one count of them holds for all its runs.
    let mut samples = samples.to_vec();
    if let [idle] = written.idle_clients[..]
        && samples.iter().all(|it| it.idle_clients == 0)
    {
        samples.iter_mut().for_each(|sample| sample.idle_clients = idle);
    }
    let samples = &samples;
    let (curves, mut remarks) = (curves(samples), Vec::new());
    let mut scenario = curves[0].load(options, &written)?;
    let mut measured: Vec<(usize, Variant)> = Vec::new();
    for curve in &curves {
        let place = curve.place_in(&written, &mut remarks)?;
        let mut variant = curve.load(options, &written)?.variants.swap_remove(place);
        remarks.extend(curve.conditions.script.iter().map(|script| {
            format!("The runs of `{script}` are taken to be the workload {}. Give --workload if they are not.", variant.workload_name)
        }));
        remarks.extend(
            curve.doubts(&variant, options).into_iter().map(|doubt| format!("warning: {doubt}")),
        );
        variant.measured = curve.points(curve.counting(&variant, samples, &mut remarks));
        if let Some((_, twin)) =
            measured.iter().find(|(other, twin)| *other == place && twin.is_same_model(&variant))
        {
            let error = InputError::new(format!(
                "two measured curves would both be simulated as `{}`",
                twin.name
            ));
            return Err(error.help(
                "write a scenario with a variant for each, named as in the `variant` column",
            ));
        }
        if curves.len() > 1 && !curve.is_named_in(&written) {
            variant.name = curve.name(&variant, &curves);
        }
        measured.push((place, variant));
    }
    for (place, mut variant) in std::mem::take(&mut scenario.variants).into_iter().enumerate() {
        variant.measured.clear();
        let own: Vec<Variant> =
            measured.iter().filter(|own| own.0 == place).map(|own| own.1.clone()).collect();
        scenario.variants.extend(if own.is_empty() { vec![variant] } else { own });
    }
    for (counts, count_of) in [
        (&mut scenario.clients, (|s| s.clients) as fn(&Sample) -> u32),
        (&mut scenario.idle_clients, |s| s.idle_clients),
    ] {
        counts.extend(samples.iter().map(count_of));
        counts.sort_unstable();
        counts.dedup();
    }
    let mut said = BTreeSet::new();
    remarks.retain(|remark| said.insert(remark.clone()));
    Ok((scenario, remarks))
}

fn curves(samples: &[Sample]) -> Vec<Curve<'_>> {
    let mut curves: Vec<Curve> = Vec::new();
    for sample in samples {
        // A run with a thread for each client fits any larger `-j` too.
        let alike = samples.iter().filter(|other| other.conditions == sample.conditions);
        let limits =
            alike.filter_map(|other| other.threads.filter(|&threads| threads < other.clients));
        let threads = sample.threads.map(|own| match own < sample.clients {
            true => own,
            false => limits.filter(|&limit| limit >= sample.clients).min().unwrap_or(0),
        });
        match curves
            .iter_mut()
            .find(|curve| (curve.conditions, curve.threads) == (&sample.conditions, threads))
        {
            Some(curve) => curve.samples.push(sample),
            None => curves.push(Curve {
                conditions: &sample.conditions,
                threads,
                samples: vec![sample],
            }),
        }
    }
    curves
}

impl Curve<'_> {
    /// What the runs say of themselves overrides the scenario, because that is what was measured.
    fn load(&self, options: &Options, written: &Scenario) -> Result<Scenario, InputError> {
        let (Conditions { release, workload, protocol, scale, partitions, .. }, mut options) =
            (self.conditions, options.clone());
        if options.scenario.is_none() && options.postgres.is_empty() {
            let is_modelled = |name: &&String| pgcurve_models::Settings::of_release(name).is_some();
            options.postgres.extend(release.iter().filter(is_modelled).cloned());
        }
        if options.workload.is_none()
            && written.variants.iter().all(|variant| variant.workload_path.is_none())
        {
            options.workload = workload.map(str::to_owned);
        }
        options.protocol = protocol.clone().or(options.protocol);
        options.scale = scale.map(|scale| scale.to_string()).or(options.scale);
        options.set.extend(partitions.map(|count| format!("partitions={count}")));
        // Runs that all have a thread for each client cannot contradict a larger `--threads`.
        let most_clients = self.samples.iter().map(|sample| sample.clients).max().unwrap_or(0);
        let asked = |variant: &Variant| variant.settings.text(&THREADS).parse::<u32>().unwrap_or(0);
        if let Some(threads) = self
            .threads
            .filter(|&threads| threads > 0 || asked(&written.variants[0]) < most_clients)
        {
            options.threads = Some(threads.to_string());
        }
        Scenario::load(&options)
    }

    /// Where the variant may not be what was measured.
    fn doubts(&self, variant: &Variant, options: &Options) -> Vec<String> {
        const FAILURES_MAX: f64 = 0.01;
        const SPREAD_MAX: f64 = 1.5;
        let (taken, mut doubts) = (&variant.postgres, Vec::new());
        let is_chosen = options.scenario.is_some()
            || !options.postgres.is_empty()
            || !options.config.is_empty();
        doubts.extend(match (&self.conditions.release, self.samples.iter().find_map(|it| it.era)) {
            (Some(release), _) => (release != taken).then(|| format!("the runs are of release {release}, and are fitted as {taken}.")),
            (None, _) if is_chosen => None,
            (None, Some(era)) => Some(format!("the report is of pgbench {era}, which does not name the server's release. It is fitted as {taken}: give --postgres.")),
            (None, None) => Some(format!("the runs name no release, and are fitted as {taken}. Give --postgres if that is wrong.")),
        });
        let Conditions { workload, protocol, scale, .. } = self.conditions;
        doubts.extend(workload.filter(|&name| name != variant.workload_name).map(|name| {
            format!("the runs are of {name}, and are fitted as {}.", variant.workload_name)
        }));
        for (name, given, own) in [
            ("protocol", &options.protocol, protocol.clone()),
            ("scale", &options.scale, scale.map(|it| it.to_string())),
        ] {
            let both = given.as_ref().zip(own).filter(|(given, own)| *given != own);
            doubts.extend(both.map(|(given, own)| {
                format!("the runs have the {name} {own}, which replaces --{name} {given}.")
            }));
        }
        let host = self.samples.iter().find_map(|sample| sample.host.as_ref());
        doubts.extend(host.filter(|_| variant.settings.is(&CLIENT_LOCATION, "local")).map(|host| {
            format!("pgbench connected to {host}, and is fitted as if it ran there. If it did not, give --set client_location=remote.")
        }));
        let failing = self
            .samples
            .iter()
            .filter_map(|it| Some(it.failures / (it.transactions? + it.failures)))
            .fold(0.0, f64::max);
        if failing > FAILURES_MAX {
            let level = variant.settings.text(&ISOLATION);
            doubts.push(format!("up to {:.0}% of a run's transactions failed or were retried. The runs are fitted as {level}, with no retries: see --isolation.", 100.0 * failing));
        }
        let unlike = self.samples.iter().find_map(|one| {
            let is_alike = |other: &&&Sample| {
                (other.clients, other.idle_clients) == (one.clients, one.idle_clients)
            };
            Some((
                one,
                self.samples
                    .iter()
                    .filter(is_alike)
                    .find(|other| other.tps > SPREAD_MAX * one.tps)?,
            ))
        });
        doubts.extend(unlike.map(|(low, high)| {
            format!("runs of {:.0} and {:.0} tps make one point, at clients = {}. If their conditions differ, tell them apart in a column `variant`.", low.tps, high.tps, low.clients)
        }));
        doubts
    }

    fn is_named_in(&self, scenario: &Scenario) -> bool {
        scenario
            .variants
            .iter()
            .any(|variant| Some(&variant.name) == self.conditions.variant.as_ref())
    }

    fn place_in(
        &self,
        scenario: &Scenario,
        remarks: &mut Vec<String>,
    ) -> Result<usize, InputError> {
        let names = || scenario.variants.iter().map(|variant| variant.name.as_str());
        let Conditions { variant, release, .. } = self.conditions;
        let by_name = names().position(|name| Some(name) == variant.as_deref());
        let by_release =
            scenario.variants.iter().position(|v| Some(&v.postgres) == release.as_ref());
        match (by_name.or(by_release), variant) {
            (Some(place), _) => Ok(place),
            _ if scenario.variants.len() == 1 => Ok(0),
            (None, Some(name)) => {
                Err(InputError::unknown("variant", name, names()).within("--measured"))
            }
            (None, None) => {
                remarks.push(format!(
                    "The runs name no variant, and are taken to be of {}.",
                    scenario.variants[0].name
                ));
                Ok(0)
            }
        }
    }

    /// By what sets it apart from the others.
    fn name(&self, variant: &Variant, all: &[Curve]) -> String {
        let traits = |curve: &Curve| {
            let Conditions { workload, script, protocol, scale, partitions, .. } = curve.conditions;
            let threads = curve.threads.filter(|&threads| threads > 0);
            let workload = workload.map(str::to_owned).or(script.clone());
            [
                workload,
                protocol.clone(),
                scale.map(|scale| format!("s{scale}")),
                partitions.map(|count| format!("p{count}")),
                threads.map(|threads| format!("j{threads}")),
            ]
        };
        let label = &self.conditions.variant;
        let namesakes = || all.iter().filter(|other| other.conditions.variant == *label);
        let telling = traits(self)
            .into_iter()
            .enumerate()
            .filter(|(place, own)| namesakes().any(|other| traits(other)[*place] != *own));
        let first = label.as_ref().unwrap_or(&variant.name).clone();
        [first]
            .into_iter()
            .chain(telling.filter_map(|(_, word)| word))
            .collect::<Vec<String>>()
            .join(" ")
    }

    /// The workload's transactions for each of pgbench's, which counts a whole script as one.
    fn counting(&self, variant: &Variant, all: &[Sample], remarks: &mut Vec<String>) -> f64 {
        const ALIKE: std::ops::Range<f64> = 0.85..1.15;
        let Some(script) = &self.conditions.script else { return 1.0 };
        let own = statements_per_transaction(&variant.workload);
        let is_same = |other: &&Sample| other.conditions.script == self.conditions.script;
        let size = self
            .samples
            .iter()
            .copied()
            .chain(all.iter().filter(is_same))
            .find_map(|sample| sample.size);
        match size {
            Some(size) if size.server_transactions > 1.0 && !ALIKE.contains(&(size.statements / own)) => {
                let factor = size.statements / own;
                remarks.push(format!(
                    "warning: pgbench counts a script as one transaction. In `{script}` that is {:.2} statements in {:.2} of the server's transactions, \
                     and in the workload {own:.2} statements. So each measured rate is multiplied by {factor:.2}. \
                     `pgcurve import` makes a workload that counts as pgbench does.",
                    size.statements, size.server_transactions
                ));
                return factor;
            }
            Some(_) => {}
            None if self.samples[0].scripts.iter().any(|it| it.file.starts_with("<builtin")) => remarks.push(
                "warning: the runs mix several of pgbench's own scripts. The fit holds only for a --workload with the same mix.".to_owned(),
            ),
            None => remarks.push(format!(
                "warning: pgbench counts a script as one transaction, so the fit holds only if `{script}` has {own:.2} statements, \
                 as the workload's mean transaction does. Put the scripts beside the report to have that checked."
            )),
        }
        1.0
    }

    /// The runs of one load make one point.
    fn points(&self, factor: f64) -> Vec<Measured> {
        let mut samples = self.samples.clone();
        let load = |sample: &Sample| (sample.idle_clients, sample.clients);
        samples.sort_by_key(|sample| load(sample));
        let point = |runs: &[&Sample]| {
            let all = || {
                runs.iter()
                    .flat_map(|run| [Some(run.tps), run.tps_low, run.tps_high])
                    .flatten()
                    .map(|tps| tps * factor)
            };
            let (low, high) = (all().fold(f64::INFINITY, f64::min), all().fold(0.0, f64::max));
            Measured {
                clients: runs[0].clients,
                idle_clients: runs[0].idle_clients,
                tps: median(runs.iter().map(|run| run.tps * factor)),
                tps_low: (low < high).then_some(low),
                tps_high: (low < high).then_some(high),
                role: if runs.iter().all(|run| run.is_held_out) {
                    Role::Predicted
                } else {
                    Role::Fitted
                },
            }
        };
        samples.chunk_by(|a, b| load(a) == load(b)).map(point).collect()
    }
}
