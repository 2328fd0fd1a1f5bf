//! The machines, workloads and loads of a map, with both builds on each.

use std::collections::BTreeSet;

use pgcurve_experiment::estimate::PAIRS_MIN;
use pgcurve_experiment::input::{InputError, Scalar};
use pgcurve_experiment::results::map::{Heading, MapBasis};
use pgcurve_experiment::results::{Basis, ScenarioRecord};
use pgcurve_experiment::scenario::{Calibration, Options, Scenario, Variant};
use pgcurve_experiment::verdicts::caveats;
use pgcurve_models::{RATE, RUN_LENGTH, SCALE, SECONDS, Setting, THINK_TIME, TRANSACTIONS};

use super::library::{self, Entry, STANDARD};

const MACHINES: [(&str, &str); 5] = [
    ("m6i.8xlarge", "1 socket"),
    ("skylake-48", "2 sockets"),
    ("westmere-64", "8 sockets"),
    ("genoa-48", "chiplets"),
    ("graviton-64", "ARM"),
];
/// Clients for each CPU. Each load has at least one more than the last.
const LOADS: [(&str, f64); 4] = [("1", 0.0), ("CPUs / 4", 0.25), ("CPUs", 1.0), ("CPUs x 4", 4.0)];
/// A run of a real build takes minutes, so its map has fewer.
const MACHINES_OF_BUILDS: [(&str, &str); 1] = [MACHINES[1]];
const LOADS_OF_BUILDS: [(&str, f64); 2] = [LOADS[0], LOADS[2]];
static HOT_ROWS: &str = STANDARD[2].name;
/// As developers run a benchmark, so that neither the planner nor the disk hides the patch.
const CONDITIONS: [(&str, &str); 4] =
    [("protocol", "prepared"), ("log_flush_us", "20"), ("log_mb_per_s", "2000"), ("log_iops", "0")];
const PAIRS_MAX: (u32, u32) = (10, 20);

/// The base, and then the patch.
pub(super) type Builds = [Variant; 2];

/// One row.
pub struct Plan {
    pub(super) machine: String,
    pub(super) workload: String,
    pub(super) builds: Builds,
    /// It counts for less on another machine than its own.
    pub(super) calibration: Option<Calibration>,
    pub(super) clients: Vec<u32>,
    pub(super) idle_clients: u32,
    /// It looks closer at the row.
    pub(super) command: String,
}

impl Plan {
    pub(super) fn cpus(&self) -> u32 {
        self.builds[0].cpus()
    }

    /// What the user has set can take from a workload all that sets it apart.
    pub(super) fn repeats(&self, other: &Plan) -> bool {
        let work = |plan: &Plan| {
            let builds = plan.builds.each_ref().map(|it| (it.workload_name.clone(), it.changes()));
            (plan.machine.clone(), plan.idle_clients, builds)
        };
        work(self) == work(other)
    }
}

pub struct Grid {
    pub basis: MapBasis,
    pub plans: Vec<Plan>,
    pub(super) scenario: Scenario,
    /// The largest that the search for workloads was sure of.
    pub(super) gain_to_beat: f64,
    given_keys: Vec<String>,
}

/// A workload of the map, with the options that give it.
struct Work {
    name: String,
    options: Options,
    set: Vec<(&'static str, String)>,
}

impl Grid {
    pub fn standard(options: &Options, is_quick: bool) -> Result<Grid, InputError> {
        Grid::new(options, is_quick, &[])
    }

    /// The `further` workloads join the standard ones.
    pub(super) fn new(
        options: &Options,
        is_quick: bool,
        further: &[&Entry],
    ) -> Result<Grid, InputError> {
        let listed: Vec<String> = options.machines().into_iter().map(|name| name.text).collect();
        let scenario =
            two_builds(&Options { machine: listed.first().cloned(), ..options.clone() })?;
        let is_real = has_real_build(&scenario);
        let (usual_machines, loads, most): (&[_], &[_], u32) = match (is_real, is_quick) {
            (true, true) => (&MACHINES_OF_BUILDS, &LOADS_OF_BUILDS, PAIRS_MIN as u32),
            (true, false) => (&MACHINES_OF_BUILDS, &LOADS_OF_BUILDS, PAIRS_MAX.0),
            (false, true) => (&MACHINES, &LOADS, PAIRS_MAX.0),
            (false, false) => (&MACHINES, &LOADS, PAIRS_MAX.1),
        };
        let machines: Vec<(&str, &str)> = match listed.is_empty() {
            true => usual_machines.to_vec(),
            false => listed.iter().map(|name| (name.as_str(), "")).collect(),
        };
        let has_counts = !options.clients.is_empty();
        let (mut plans, mut workloads, mut common): (Vec<Plan>, Vec<Heading>, Option<Vec<String>>) =
            Default::default();
        let (mut sketches, mut is_paced) = (BTreeSet::new(), false);
        let mut conditions = Vec::from(CONDITIONS.map(|(key, value)| format!("{key}={value}")));
        for work in works(options, &scenario, further) {
            for (machine, _) in &machines {
                let mut closer =
                    Options { machine: Some((*machine).to_owned()), ..work.options.clone() };
                let mut row = two_builds(&closer)?;
                let set = work.set_conditions(&mut row.variants)?;
                conditions.retain(|it| set.contains(it));
                closer.set.extend(set);
                if run_flat_out(&mut row.variants)? {
                    is_paced = true;
                    closer.set.push(format!("{}=0", RATE.key));
                    let has_terminals = row.variants[0].workload.sets_its_own_pace();
                    closer.set.extend(has_terminals.then(|| format!("{}=off", THINK_TIME.key)));
                }
                (closer.clients, closer.runs) = Default::default();
                // What a patch lacks on one machine or workload, the cells show.
                sketches.extend(row.variants.iter().flat_map(caveats::reconstructions));
                let own = caveats::notes_on(&row);
                common.get_or_insert_with(|| own.clone()).retain(|it| own.contains(it));
                let cpus = f64::from(row.variants[0].cpus());
                let above = |last: &mut u32, load: &(&str, f64)| {
                    *last = ((load.1 * cpus).ceil() as u32).max(*last + 1);
                    Some(*last)
                };
                let standard = loads.iter().scan(0, above).collect();
                // A reviewer always asks what a patch costs a lone client.
                let given = BTreeSet::from_iter(row.clients.iter().copied().chain([1]));
                let clients = if has_counts { Vec::from_iter(given) } else { standard };
                let most = (clients[clients.len() - 1], row.highest_load().1);
                row.variants.iter().try_for_each(|build| build.check_memory(most))?;
                plans.push(Plan {
                    machine: row.variants[0].sheet.name.clone(),
                    workload: work.name.clone(),
                    clients,
                    idle_clients: most.1,
                    command: closer.command("explain"),
                    calibration: row.calibration,
                    builds: row.variants.try_into().expect("there are two"),
                });
            }
            let base = &plans[plans.len() - 1].builds[0];
            let mut detail =
                format!("{}, scale {}", base.workload_name, base.settings.text(&SCALE));
            let own = work.set.iter().map(|it| it.0).filter(|&key| key != SCALE.key);
            let values = base.settings_by_key();
            detail.extend(own.map(|key| format!(", {key}={}", values[key])));
            let idle = plans[plans.len() - 1].idle_clients;
            detail.extend((idle > scenario.highest_load().1).then(|| format!(", {idle} idle")));
            workloads.push(Heading { name: work.name, detail });
        }
        let heading = |(plan, (_, detail)): (&Plan, &(&str, &str))| Heading {
            name: plan.machine.clone(),
            detail: (*detail).to_owned(),
        };
        let unpaced = is_paced.then(|| {
            format!("{} a map runs flat out, so the offered rate and the terminals' pauses are left out.", caveats::NOTE)
        });
        let stated = caveats::of_compilations(&scenario.variants).chain(sketches);
        let stated = stated.chain(caveats::generous_defaults(&scenario.variants));
        let basis = MapBasis {
            pgcurve_version: Basis::version(),
            scenario: ScenarioRecord::new(&scenario),
            builds: [0, 1].map(|build| scenario.variants[build].in_words()),
            machines: plans.iter().zip(&machines).map(heading).collect(),
            workloads,
            loads: match plans.iter().all(|plan| plan.clients == plans[0].clients) {
                true => plans[0].clients.iter().map(u32::to_string).collect(),
                false => loads.iter().map(|load| load.0.to_owned()).collect(),
            },
            looks: looks(if options.runs.is_some() { scenario.runs } else { most })?,
            is_quick,
            only_tried: Vec::new(),
            untried: Vec::new(),
            conditions,
            caveats: stated.chain(unpaced).chain(common.unwrap_or_default()).collect(),
        };
        Ok(Grid { basis, plans, scenario, gain_to_beat: 0.0, given_keys: options.given_keys() })
    }

    pub(super) fn is_real(&self) -> bool {
        has_real_build(&self.scenario)
    }

    /// Whether it can afford long runs, and a search at every load.
    pub(super) fn is_lavish(&self) -> bool {
        !self.basis.is_quick && !self.is_real()
    }

    pub(super) fn is_given(&self, setting: &Setting) -> bool {
        self.given_keys.iter().any(|key| key == setting.key)
    }

    /// Whether the user has said how long a run is.
    pub(super) fn keeps_length(&self) -> bool {
        [&TRANSACTIONS, &SECONDS, &RUN_LENGTH].into_iter().any(|it| self.is_given(it))
    }
}

fn has_real_build(scenario: &Scenario) -> bool {
    scenario.variants.iter().any(|it| it.build.is_some())
}

/// Under a pace that both builds keep up with, no patch would show. Returns whether there was one.
fn run_flat_out(builds: &mut [Variant]) -> Result<bool, InputError> {
    let pace = |build: &Variant| (build.offered_rate(), build.settings.text(&THINK_TIME));
    if pace(&builds[0]) != pace(&builds[1]) {
        return Err(InputError::new(
            "a map runs flat out, so its builds cannot differ in their pace",
        )
        .help("compare rates with `pgcurve run --sweep rate=...`"));
    }
    let mut was_paced = false;
    for build in builds {
        was_paced |= build.offered_rate().is_some();
        build.workload.rate = None;
        build.set(RATE.key, &Scalar::new("0"))?;
        if build.workload.sets_its_own_pace() {
            was_paced |= build.settings.is(&THINK_TIME, "on");
            build.set(THINK_TIME.key, &Scalar::new("off"))?;
        }
    }
    Ok(was_paced)
}

fn looks(most: u32) -> Result<Vec<u32>, InputError> {
    let first = PAIRS_MIN as u32;
    if most < first {
        return Err(InputError::new(format!("a verdict needs {first} runs")).within("--runs"));
    }
    Ok((0..)
        .map(|doublings| first << doublings)
        .take_while(|&pairs| pairs < most)
        .chain([most])
        .collect())
}

/// Whether `--workload` or `--script` names the only workload.
pub(super) fn has_one_workload(options: &Options, own: &Variant) -> bool {
    let has_own_tables = own.build.as_ref().is_some_and(|it| it.load.init.is_some());
    options.workload.is_some() || !options.script.is_empty() || has_own_tables
}

/// The standard ones, the scenario's own and the further ones, or else the only one.
fn works(options: &Options, scenario: &Scenario, further: &[&Entry]) -> Vec<Work> {
    let (own, is_real) = (&scenario.variants[0], has_real_build(scenario));
    let is_alone = has_one_workload(options, own);
    let always = library::always(is_real);
    let standard = always.iter().filter(|_| !is_alone).map(|it| Work::of(it, options, is_real));
    let has_own = is_alone
        || own.workload_path.is_some()
        || always.iter().all(|it| it.workload != own.workload_name);
    let own = Work { name: own.workload_name.clone(), options: options.clone(), set: Vec::new() };
    let further = further.iter().map(|it| Work::of(it, options, is_real));
    standard.chain(has_own.then_some(own)).chain(further).collect()
}

impl Work {
    fn of(entry: &Entry, options: &Options, is_real: bool) -> Work {
        let (set, idle) = entry.sized(is_real);
        let mut options = Options { workload: Some(entry.workload.to_owned()), ..options.clone() };
        if idle > 0 && options.idle.is_empty() {
            options.idle = vec![idle.to_string()];
        }
        Work { name: entry.name.to_owned(), options, set }
    }

    /// Gives what it has set. What the user has set for either build is left alone, but hot rows
    /// need a small scale.
    fn set_conditions(&self, builds: &mut [Variant]) -> Result<Vec<String>, InputError> {
        let (given, patched) = (self.options.given_keys(), self.options.patched_keys());
        let unpatched = |(key, _): &(&str, &str)| patched.iter().all(|it| it != key);
        let own = self.set.iter().map(|(key, value)| (*key, value.as_str()));
        let mut pairs = Vec::new();
        for (key, value) in CONDITIONS.into_iter().chain(own).filter(unpatched) {
            let is_given = given.iter().any(|it| it == key)
                || builds.iter().any(|build| build.changes().contains_key(key));
            let is_cooler =
                || builds[0].settings.text(&SCALE).parse::<u64>().ok() > value.parse().ok();
            if !is_given || key == SCALE.key && self.name == HOT_ROWS && is_cooler() {
                builds.iter_mut().try_for_each(|build| build.set(key, &Scalar::new(value)))?;
                pairs.push(format!("{key}={value}"));
            }
        }
        builds.iter().try_for_each(Variant::check)?;
        Ok(pairs)
    }
}

/// The scenario, with the base and the patch as its variants.
fn two_builds(options: &Options) -> Result<Scenario, InputError> {
    let mut scenario = Scenario::load(options)?;
    if scenario.sweep.is_some() {
        return Err(InputError::new("a map cannot also sweep a setting, or time")
            .help("make a map for each value"));
    }
    // A scenario's default title names the one machine that it would run on.
    if let [base, patched] = &scenario.variants[..]
        && !scenario.has_own_title
        && options.patch.is_empty()
    {
        scenario.title = format!("{} against {}", patched.name, base.name);
    }
    match &scenario.variants[..] {
        [base, patched] if base.sheet.name == patched.sheet.name && base.workload_name == patched.workload_name => Ok(scenario),
        [_, _] => Err(InputError::new("the two variants differ in their machine or their workload, which a map chooses itself")),
        variants => Err(InputError::new(format!("a map compares two builds, not {}", variants.len()))
            .help("give --patch KEY=VALUE, two releases such as --postgres 13,14, two builds, or a scenario with two variants")),
    }
}
