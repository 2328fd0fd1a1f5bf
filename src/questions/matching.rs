//! Calibrates an imported workload at the load under which it was seen.
//!
//! Each open value has one observation that it must bring about, so each is mended by itself.

mod writing;

use pgcurve_models::Measurement;
use pgcurve_models::tool::{
    CLIENT_LOCATION, RUNNING, STRETCH_MAX, TRANSACTIONS, newest_name, statements_per_transaction,
};

pub use writing::{report, scenario_text};

use crate::base::numbers::significant;
use crate::import::server::draft::Open;
use crate::import::server::{Choice, Imported};
use crate::input::{InputError, Scalar, Source};
use crate::scenario::{Scenario, Variant, read_workload};
use crate::sweep::{Point, Progress, SweepError};

const ROUNDS: usize = 7;
const STATEMENTS: f64 = 20_000.0;
const STEPS_MAX: f64 = 150_000.0;
/// Waits grow faster than their cause, so each round goes only part of the way.
const DAMPING: f64 = 0.6;
const FACTOR_MAX: f64 = 8.0;
/// Of the busy sessions. A rarer wait tells nothing.
const SHARE_MIN: f64 = 0.01;
const BLOCKS_MIN: f64 = 0.25;

const FLUSH: &[&str] = &["IO:WalSync", "IO:WalWrite", "LWLock:WALWrite"];
const ROWS: &[&str] = &["Lock:transactionid", "Lock:tuple"];
/// Values of one installation, each with the waits that tell it and a start.
const BY_WAITS: [(&str, &[&str], f64); 3] = [
    ("log_flush_us", FLUSH, 500.0),
    ("disk_read_us", &["IO:DataFileRead"], 100.0),
    ("standby_delay_ms", &["IPC:SyncRep"], 0.5),
];

#[derive(Debug, thiserror::Error)]
pub enum MatchError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Sweep(#[from] SweepError),
}

pub struct Matched {
    pub variant: Variant,
    pub workload_text: String,
    /// The values that were fitted.
    pub choices: Vec<Choice>,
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
    imported: &Imported,
    scenario: &Scenario,
    given: &[String],
) -> Result<Matched, MatchError> {
    let variant = scenario.variants[0].clone();
    let open = Open {
        core_speed: variant.sheet.value("core_speed"),
        step_us: 0.0,
        gap_us: f64::MAX,
        rows: 1.0,
        advisory_keys: 1.0,
    };
    let matched = Matched { variant, workload_text: String::new(), choices: Vec::new() };
    let mut matcher = Matcher { imported, given, matched, open };
    matcher.rewrite()?;
    let rounds = if imported.draft.is_measured { ROUNDS } else { 0 };
    let progress = Progress::of(rounds, "rounds of calibration");
    for round in 0..rounds {
        let mut variant = matcher.matched.variant.clone();
        let length = (STATEMENTS / statements_per_transaction(&variant.workload))
            .min(STEPS_MAX / imported.draft.steps_per_transaction());
        variant.set(TRANSACTIONS.key, &Scalar::new(&length.max(200.0).round().to_string()))?;
        variant.set(STRETCH_MAX.key, &Scalar::new("1"))?;
        // Without a rate, the times are matched where nothing queues.
        let (clients, idle_clients) =
            if variant.offered_rate().is_some() { scenario.highest_load() } else { (1, 0) };
        let run = Point { variant: &variant, clients, idle_clients }.run(scenario, 0)?;
        matcher.mend_times(&run)?;
        if imported.load.are_samples_of_it && round > 0 {
            matcher.mend_waits(&run)?;
        }
        matcher.rewrite()?;
        progress.step();
    }
    Ok(matcher.matched)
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

    fn mend_times(&mut self, run: &Measurement) -> Result<(), InputError> {
        let spent = |activities: &[&str]| {
            run.backend_seconds
                .iter()
                .filter(|it| activities.contains(&it.0.as_str()))
                .map(|it| it.1)
                .sum::<f64>()
        };
        // A measured time includes that for which its session was preempted, and so must this one.
        let unwaiting =
            run.sessions.iter().find(|it| it.0 == RUNNING).map_or(0.0, |it| it.1 * run.seconds);
        let seconds =
            spent(&["CPU", "CacheStall", "Spin", "DeadRows"]).max(unwaiting - spent(&["Kernel"]));
        let draft = &self.imported.draft;
        let (simulated_us, observed_us) =
            (1e6 * seconds / run.responses.count as f64, draft.cpu_us(self.open.core_speed));
        let excess_us = (simulated_us - observed_us).clamp(-observed_us, observed_us)
            * (observed_us / simulated_us).min(1.0).sqrt();
        self.open.step_us =
            (self.open.step_us + excess_us / draft.steps_per_transaction()).max(0.0);
        let Some((own_us, seen_us)) =
            run.gap_seconds.map(|seconds| seconds * 1e6).zip(draft.gap_us)
        else {
            return Ok(());
        };
        self.open.gap_us = own_us;
        // The network is crossed twice. A client on the server itself takes CPU time from it.
        let variant = &self.matched.variant;
        let (key, us_for_each) = match variant.settings.is(&CLIENT_LOCATION, "remote") {
            true => ("network_us", 2.0),
            false => ("client_us", 1.0 / self.open.core_speed),
        };
        // Every statement pays for the client, so a few slow blocks must not set its price.
        if self.is_open(key) && (key == "network_us" || draft.share_in_blocks() >= BLOCKS_MIN) {
            let value = (variant.number(key)?.0 + (seen_us - own_us) / us_for_each).max(1.0);
            self.open.gap_us = seen_us;
            self.put(key, value, "fitted to the gap between two statements of a block")?;
        }
        Ok(())
    }

    fn mend_waits(&mut self, run: &Measurement) -> Result<(), InputError> {
        let observed = &self.imported.load.waits;
        // How many times too long the simulated sessions wait, where both do.
        let excess = |events: &[&str]| {
            let is_wanted = |event: &String| events.contains(&newest_name(event).as_str());
            let seen: f64 = observed.iter().filter(|it| is_wanted(it.0)).map(|it| it.1).sum();
            let made: f64 = run.sessions.iter().filter(|it| is_wanted(&it.0)).map(|it| it.1).sum();
            let is_telling = seen >= SHARE_MIN * observed.values().sum::<f64>();
            is_telling.then(|| {
                (libm::pow((made / seen).clamp(1.0 / FACTOR_MAX, FACTOR_MAX), DAMPING), made > 0.0)
            })
        };
        let factor = |events: &[&str]| excess(events).map_or(1.0, |it| it.0);
        let [has_rows, has_keys] = self.imported.draft.open_keys();
        self.open.rows *= if has_rows { factor(ROWS) } else { 1.0 };
        self.open.advisory_keys *= if has_keys { factor(&["Lock:advisory"]) } else { 1.0 };
        for (key, events, start) in BY_WAITS {
            if let Some((factor, true)) = excess(events).filter(|_| self.is_open(key)) {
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
