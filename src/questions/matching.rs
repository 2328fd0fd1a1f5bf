//! Calibrates an imported workload at the load under which it was seen.
//!
//! Each open value has one observation that it must bring about, so each is mended by itself.

mod writing;

use pgcurve_experiment::base::numbers::significant;
use pgcurve_experiment::input::{InputError, Scalar, Source};
use pgcurve_experiment::scenario::{Scenario, Variant, read_workload};
use pgcurve_experiment::solving::{Prior, Row, solve};
use pgcurve_experiment::sweep::{Point, QuestionError, Runner};
use pgcurve_models::{
    CLIENT_LOCATION, Measurement, RUNNING, STRETCH_MAX, TRANSACTIONS, newest_name,
    statements_per_transaction,
};
use pgcurve_observe::server::draft::Open;
use pgcurve_observe::server::{Choice, Imported};

pub use writing::{report, scenario_text};

const ROUNDS: usize = 7;
const STATEMENTS: f64 = 20_000.0;
const STEPS_MAX: f64 = 150_000.0;
/// A round's change of a value, in logarithms. Beside the doubt of a count of waits, this lets it go
/// three fifths of the way, because waits grow faster than their cause.
const CHANGE: Prior = Prior { doubt: 1.225, bounds: (-1.25, 1.25) };
const WAITS_DOUBT: f64 = 1.0;
/// Stands for no wait at all, beside those that were seen.
const RATIO_MIN: f64 = 1e-3;
/// Of the busy sessions. A rarer wait tells nothing.
const SHARE_MIN: f64 = 0.01;
const DEVICE_USE_MIN: f64 = 1e-4;
const BLOCKS_MIN: f64 = 0.25;
/// A smaller difference is the luck of a run's mix.
const BUFFERS_TOLERANCE: f64 = 0.04;
const READS_FACTOR_MAX: f64 = 2.0;

/// Each visit to a buffer takes it once in shared mode.
const BUFFER_SEARCH: &str = "BufMappingLock";
const OWN_WORK: &[&str] = &["CPU", "CacheStall", "Spin", "DeadRows"];
const KERNEL: &[&str] = &["Kernel"];

const FLUSH: &[&str] = &["IO:WalSync", "IO:WalWrite", "LWLock:WALWrite"];
const ROWS: &[&str] = &["Lock:transactionid", "Lock:tuple"];
/// Values of one installation, each with the waits that tell it and a start.
const BY_WAITS: [(&str, &[&str], f64); 3] = [
    ("log_flush_us", FLUSH, 500.0),
    ("disk_read_us", &["IO:DataFileRead"], 100.0),
    ("standby_delay_ms", &["IPC:SyncRep"], 0.5),
];

pub struct Matched {
    pub variant: Variant,
    pub workload_text: String,
    /// The values that were fitted.
    pub choices: Vec<Choice>,
    /// That a simulated transaction visits.
    pub buffers: f64,
}

struct Matcher<'a> {
    imported: &'a Imported,
    /// Keys that the user or the statistics have given.
    given: &'a [String],
    matched: Matched,
    open: Open,
}

/// `scenario` has the one variant and the one load that were seen.
pub fn calibrate(
    runner: &Runner,
    imported: &Imported,
    scenario: &Scenario,
    given: &[String],
) -> Result<Matched, QuestionError> {
    let variant = scenario.variants[0].clone();
    let open = Open::at_start(variant.sheet.value("core_speed"));
    let matched =
        Matched { variant, workload_text: String::new(), choices: Vec::new(), buffers: 0.0 };
    let mut matcher = Matcher { imported, given, matched, open };
    matcher.rewrite()?;
    let rounds = if imported.draft.is_measured { ROUNDS } else { 0 };
    runner.expect(rounds + 1);
    for round in 0..rounds {
        let length = (STATEMENTS / statements_per_transaction(&matcher.matched.variant.workload))
            .min(STEPS_MAX / imported.draft.steps_per_transaction());
        let length = [(&TRANSACTIONS, length.max(200.0).round()), (&STRETCH_MAX, 1.0)];
        let variant = &matcher.matched.variant.with(&length);
        // Without a rate, the times are matched where nothing queues.
        let (clients, idle_clients) =
            if variant.offered_rate().is_some() { scenario.highest_load() } else { (1, 0) };
        let run = runner.runs(scenario, Point { variant, clients, idle_clients }, 0..1)?.remove(0);
        let searches = run.locks.iter().filter(|it| it.0 == BUFFER_SEARCH).map(|it| it.1.shacq);
        matcher.matched.buffers = searches.sum::<u64>() as f64 / run.responses.count as f64;
        if round + 1 < rounds {
            matcher.mend_reads();
        }
        matcher.mend_times(&run);
        matcher.mend_clients(&run)?;
        if imported.load.are_samples_of_it && round > 0 {
            matcher.mend_waits(&run)?;
        }
        matcher.rewrite()?;
    }
    Ok(matcher.matched)
}

/// The seconds in these activities.
fn spent(seconds: &[(String, f64)], activities: &[&str]) -> f64 {
    seconds.iter().filter(|it| activities.contains(&it.0.as_str())).map(|it| it.1).sum()
}

impl Matcher<'_> {
    fn rewrite(&mut self) -> Result<(), InputError> {
        let Matched { variant, workload_text, .. } = &mut self.matched;
        *workload_text = self.imported.draft.text(&self.open);
        variant.workload =
            read_workload(&Source::built_in("the imported workload", workload_text))?;
        variant.check()
    }

    fn put(&mut self, key: &'static str, value: f64, origin: &str) -> Result<(), InputError> {
        let (min, max) = self.matched.variant.number(key)?.1;
        let value = significant(value.clamp(min, max), 3);
        self.matched.variant.set(key, &Scalar::new(&value))?;
        self.matched.choices.retain(|choice| choice.key != key);
        self.matched.choices.push(Choice { key, value, origin: origin.to_owned() });
        Ok(())
    }

    fn is_open(&self, key: &str) -> bool {
        self.given.iter().all(|given| given != key)
    }

    fn mend_reads(&mut self) {
        let draft = &self.imported.draft;
        let (unvisited, further) = draft.unvisited_and_further();
        let wanted = self.imported.buffers / draft.count() - unvisited;
        let lack = wanted - self.matched.buffers;
        if further > 0.0 && lack.abs() > BUFFERS_TOLERANCE * wanted {
            let factor = self.open.reads + lack / further;
            self.open.reads = factor.clamp(0.0, READS_FACTOR_MAX);
        }
    }

    fn mend_times(&mut self, run: &Measurement) {
        let [own, in_kernel] = [OWN_WORK, KERNEL].map(|it| spent(&run.backend_seconds, it));
        let unwaiting =
            run.sessions.iter().find(|it| it.0 == RUNNING).map_or(0.0, |it| it.1 * run.seconds);
        let seconds = match self.imported.load.backend_cpu_us {
            Some(_) => own + in_kernel,
            // The server's own count includes the time for which a session was preempted.
            None => own.max(unwaiting - in_kernel),
        };
        let draft = &self.imported.draft;
        // Of the mix that this run has drawn, in which a heavy kind has its luck.
        let kinds = draft.kinds(self.open.core_speed).into_iter().zip(&run.transactions);
        let observed: f64 = kinds.map(|(kind, (_, done))| kind.3 * done.count as f64).sum();
        let [simulated_us, observed_us] =
            [1e6 * seconds, observed].map(|us| us / run.responses.count as f64);
        let excess_us = (simulated_us - observed_us).clamp(-observed_us, observed_us)
            * (observed_us / simulated_us).min(1.0).sqrt();
        self.open.step_us =
            (self.open.step_us + excess_us / draft.steps_per_transaction()).max(0.0);
    }

    /// The network is crossed twice. A client on the server itself takes CPU time from it.
    fn mend_clients(&mut self, run: &Measurement) -> Result<(), InputError> {
        let (variant, draft) = (&self.matched.variant, &self.imported.draft);
        let is_remote = variant.settings.is(&CLIENT_LOCATION, "remote");
        let (key, us_for_each) =
            if is_remote { ("network_us", 2.0) } else { ("client_us", 1.0 / self.open.core_speed) };
        let gaps_us = run.gap_seconds.map(|seconds| seconds * 1e6).zip(draft.gap_us);
        self.open.gap_us = gaps_us.map_or(self.open.gap_us, |(own_us, _)| own_us);
        // Every statement pays for the client, so a few slow blocks must not set its price.
        let by_gap = gaps_us
            .filter(|_| is_remote || draft.share_in_blocks() >= BLOCKS_MIN)
            .map(|(own_us, seen_us)| seen_us - own_us);
        let by_cpu = self.lack_of_client_cpu_us(run).filter(|_| !is_remote);
        let (lack_us, origin) = match by_cpu {
            Some(us) => (Some(us), "fitted to the CPU time of the clients on the server"),
            None => (by_gap, "fitted to the gap between two statements of a block"),
        };
        let Some(lack_us) = lack_us.filter(|_| self.is_open(key)) else { return Ok(()) };
        let value = (variant.number(key)?.0 + lack_us / us_for_each).max(1.0);
        self.open.gap_us += lack_us;
        self.put(key, value, origin)
    }

    /// For each round trip, how much more CPU time the real clients took than the simulated ones.
    fn lack_of_client_cpu_us(&self, run: &Measurement) -> Option<f64> {
        let clients_s = spent(&run.client_seconds, OWN_WORK) + spent(&run.client_seconds, KERNEL);
        let simulated_us = 1e6 * clients_s / run.responses.count as f64;
        Some((self.imported.load.client_cpu_us? - simulated_us) / self.imported.draft.round_trips())
    }

    fn mend_waits(&mut self, run: &Measurement) -> Result<(), InputError> {
        let observed = &self.imported.load.waits;
        // How many times too long the simulated sessions wait, where both do.
        let excess = |events: &[&str]| {
            let is_wanted = |event: &String| events.contains(&newest_name(event).as_str());
            let seen: f64 = observed.iter().filter(|it| is_wanted(it.0)).map(|it| it.1).sum();
            let made: f64 = run.sessions.iter().filter(|it| is_wanted(&it.0)).map(|it| it.1).sum();
            let is_telling = seen >= SHARE_MIN * observed.values().sum::<f64>();
            let row = Row::plain(libm::log((made / seen).max(RATIO_MIN)), vec![1.0], WAITS_DOUBT);
            let solution = is_telling.then(|| solve(&[row], &[CHANGE]))??;
            Some((libm::exp(-solution.shifts[0]), made > 0.0))
        };
        let factor = |events: &[&str]| excess(events).map_or(1.0, |it| it.0);
        let [has_rows, has_keys] = self.imported.draft.open_keys();
        self.open.rows *= if has_rows { factor(ROWS) } else { 1.0 };
        self.open.advisory_keys *= if has_keys { factor(&["Lock:advisory"]) } else { 1.0 };
        for (key, events, start) in BY_WAITS {
            // A read from the kernel's cache and a write of the log wait too, but for no device.
            let device = ["data_disks", "log_device"]
                .into_iter()
                .zip(["disk_read_us", "log_flush_us"])
                .find(|it| it.1 == key);
            let is_idle = |(name, _): (&str, &str)| {
                run.utilisation.iter().any(|it| it.0 == name && it.1 < DEVICE_USE_MIN)
            };
            let can_act = self.is_open(key) && !device.is_some_and(is_idle);
            if let Some((factor, true)) = excess(events).filter(|_| can_act) {
                let old = Some(self.matched.variant.number(key)?.0)
                    .filter(|&old| old > 0.0)
                    .unwrap_or(start);
                self.put(
                    key,
                    old / factor,
                    "fitted to the sessions that were seen to wait for it",
                )?;
            }
        }
        Ok(())
    }
}
