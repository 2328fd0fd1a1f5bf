//! Each statement's CPU time: its own with the waits taken out, and its share of what no entry counts.

use pgcurve_experiment::base::statistics::median;
use pgcurve_models::{HOT_ROWS_MAX, RUNNING, StatementWal};

use super::catalogue::Catalogue;
use super::counters::Period;
use super::mix::Transaction;
use super::samples::{Samples, Seen, State};
use super::statements::{Counts, Entry};
use super::{Evidence, Load};
use crate::sql::{Kind, Meaning, Verb};

/// A statement that is planned at each run spends more than this outside the executor, for each
/// microsecond inside. Measured on release 15: 3.4 with planning, and 0.4 without.
const PLANNING_FROM: f64 = 1.5;
/// A gap's own samples count as much as the mean gap once there are so many.
const GAP_SAMPLES: f64 = 10.0;
/// A gap within this factor of the shortest is a plain round trip.
const SHORT_GAP_FACTOR: f64 = 3.0;
/// Fewer records for each call are those of pruning, which the model does by itself.
const WAL_RECORDS_MIN: f64 = 0.01;
/// No writer computes for longer than this on each page that it visits, and few for over a tenth.
const US_PER_PAGE_MAX: f64 = 1000.0;
const US_PER_PAGE_USUAL: f64 = 100.0;
/// A look-up by key visits about so many pages.
pub(super) const PAGES_PER_LOOK_UP: f64 = 4.0;

/// One statement that clients send.
#[derive(Clone, Debug, Default)]
pub(super) struct Job {
    pub sql: String,
    pub meaning: Meaning,
    /// There are none for a statement that is only known from a script.
    pub counts: Option<Counts>,
    /// It stands for all that pg_stat_statements has forgotten.
    pub is_evicted: bool,
    pub seen: Seen,
    /// Of the executor, without the waits.
    pub cpu_us: Option<f64>,
    /// From its reply to the next statement of its block, if the application pauses there.
    pub gap_us: Option<f64>,
    /// What has been taken out of its time as a wait of an unknown kind.
    pub waiting_us: f64,
}

impl Job {
    pub fn calls(&self) -> f64 {
        self.counts.map_or(0.0, |it| it.calls)
    }

    pub fn per_call(&self, count: fn(&Counts) -> Option<f64>) -> Option<f64> {
        Some(count(self.counts.as_ref()?)? / self.calls())
    }

    pub fn wal(&self) -> Option<StatementWal> {
        let all = self.per_call(|it| it.wal_records).filter(|&it| it >= WAL_RECORDS_MIN)?;
        let (least, most) = StatementWal::RECORD_BYTES.into_inner();
        let records = all.min(StatementWal::RECORDS_MAX);
        let each = self.per_call(Counts::record_bytes).map(|it| (it / all).clamp(least, most));
        Some(StatementWal { records, bytes: each.map(|bytes| bytes * records) })
    }

    /// The pages that a plain writer visits, if anything tells them.
    fn pages_written(&self) -> Option<f64> {
        let by_rows = || Some(PAGES_PER_LOOK_UP * self.per_call(|it| it.rows)?.max(1.0));
        let is_plain = self.meaning.writes() && !self.meaning.calls_own_code();
        let by_key = self.meaning.uses.len() == 1 && self.per_call(|it| it.rows) >= Some(0.5);
        let counted = self.per_call(|it| it.blocks).filter(|&blocks| blocks > 0.0);
        counted.or_else(|| by_rows().filter(|_| by_key)).filter(|_| is_plain)
    }

    /// It uses tables that its text does not name, as a function does.
    pub fn is_opaque(&self) -> bool {
        let touches_pages = self.per_call(|it| it.blocks).is_some_and(|blocks| blocks >= 1.0);
        self.meaning.uses.is_empty()
            && (touches_pages
                || self.meaning.kind == Kind::Unreadable
                || self.meaning.calls_own_code())
    }

    pub fn is_hot(&self, catalogue: &Catalogue) -> bool {
        let locks = self
            .meaning
            .uses
            .iter()
            .filter(|it| !matches!(it.verb, Verb::Read | Verb::Insert) && !it.skips_locked);
        let is_small = |size: f64| size <= HOT_ROWS_MAX;
        self.meaning.advisory.is_some()
            || locks.into_iter().any(|it| {
                it.is_one_row
                    || catalogue.table(&catalogue.key_of(&it.name)).size().is_some_and(is_small)
            })
    }
}

pub(super) fn jobs<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    samples: Option<&Samples>,
) -> Vec<Job> {
    let job = |entry: &Entry| Job {
        sql: entry.sql.clone(),
        meaning: entry.meaning.clone(),
        counts: Some(entry.counts),
        seen: samples.map(|it| it.seen(&entry.ids)).unwrap_or_default(),
        ..Job::default()
    };
    entries.filter(|it| it.is_sent()).map(job).collect()
}

/// The statements of the other databases, each by itself. Nothing is known of their tables or blocks.
pub(super) fn of_other_databases(period: &Period) -> Vec<Transaction> {
    let transaction = |mut job: Job| {
        super::hidden::count_rows(&mut job);
        let cpu_ms = job.per_call(|it| Some(it.exec_ms - it.read_ms.unwrap_or(0.0)));
        job.cpu_us = cpu_ms.map(|ms| if job.meaning.sleeps { 0.0 } else { 1e3 * ms.max(0.0) });
        let alone = Transaction::of(vec![job.as_plain_load(" database")], None);
        Transaction {
            name: Some(format!("another database: {}", alone.name_or_first_words())),
            ..alone
        }
    };
    jobs(period.elsewhere.iter(), None).into_iter().map(transaction).collect()
}

/// What the workload lacks, with its share of the time of all statements.
/// `lost` stands for the statements that were evicted.
pub(super) fn gaps(
    period: &Period,
    transactions: &[Transaction],
    lost: Option<Counts>,
) -> Vec<(String, f64)> {
    let own = period.top_level().map(|it| it.counts).chain(lost);
    let elsewhere_ms: f64 = period.elsewhere.iter().map(|it| it.counts.time_ms()).sum();
    let all_ms = elsewhere_ms + own.map(|it| it.time_ms()).sum::<f64>();
    let elsewhere = "the statements of other databases: their load is kept, but not their locks";
    let mut gaps = vec![(elsewhere.to_owned(), elsewhere_ms)];
    gaps.extend(lost.map(|lost| {
        let what = format!(
            "about {:.0} calls that pg_stat_statements evicted: their load is kept, but not their locks",
            lost.calls
        );
        (what, lost.time_ms())
    }));
    let chores = period.top_level().filter(|it| it.meaning.kind == Kind::Maintenance);
    gaps.extend(
        chores.map(|it| {
            (format!("`{}`: left out", super::draft::label(&it.sql)), it.counts.time_ms())
        }),
    );
    for job in
        transactions.iter().flat_map(|it| &it.statements).map(|sent| &sent.job).filter(|job| {
            (job.is_opaque() || job.meaning.kind == Kind::Unreadable) && !job.is_evicted
        })
    {
        let why = if job.meaning.kind == Kind::Unreadable {
            "could not be parsed"
        } else {
            "names no table"
        };
        let lost = if job.is_opaque() { "not its locks" } else { "only its first table" };
        let kept = match job.counts {
            Some(_) => format!("its time is kept, but {lost}"),
            None => "it counts as one read by key, whatever it does".to_owned(),
        };
        let what = format!("`{}` {why}: {kept}", super::draft::label(&job.sql));
        gaps.push((what, job.counts.map_or(0.0, |it| it.time_ms())));
    }
    gaps.retain(|gap| gap.1 > 0.0 || all_ms == 0.0 && gap.0.starts_with('`'));
    gaps.sort_by(|a, b| b.1.total_cmp(&a.1));
    gaps.into_iter().map(|(what, ms)| (what, ms / all_ms.max(f64::MIN_POSITIVE))).collect()
}

/// The CPU time outside the executor: parsing, planning, binding and committing.
pub(super) struct Overhead {
    /// For the mean transaction, where it was measured.
    pub us: Option<f64>,
    /// From a reply to the next statement, where the application does not pause.
    pub gap_us: Option<f64>,
    pub plans: bool,
    /// Polls of the sessions, if they are of the snapshots' time.
    pub polls: Option<f64>,
}

impl Overhead {
    /// Also fills in each statement's `cpu_us` and `gap_us`, and the protocol if nothing else tells it.
    pub fn new(
        evidence: &Evidence,
        period: &Period,
        transactions: &mut [Transaction],
        load: &mut Load,
        remarks: &mut Vec<String>,
    ) -> Overhead {
        let samples = evidence.samples.as_ref().filter(|_| load.are_samples_of_it);
        take_out_waits(
            transactions,
            samples.is_some_and(Samples::names_statements),
            &evidence.catalogue,
        );
        let sent = transactions.iter().flat_map(|it| &it.statements);
        remarks.extend(sent.filter(|it| it.job.waiting_us > 0.0).take(1).map(|sent| {
            format!(
                "`{}` takes far longer than its pages need, and no samples tell why. That time is kept as a pause in the statement, as for any other like it. If it waits for locks, it will wait longer under more load: `capture` finds that out.",
                super::draft::label(&sent.job.sql)
            )
        }));
        let idle_s = period.idle_in_transaction_s.or(samples.zip(period.seconds).map(
            |(samples, seconds)| {
                seconds * samples.sessions(|state, _| state == State::InTransaction)
            },
        ));
        let idle_samples = samples
            .map_or(0.0, |it| it.polls * it.sessions(|state, _| state == State::InTransaction));
        let gap_us = idle_s.and_then(|idle_s| share_out_gaps(transactions, idle_s, idle_samples));
        let count: f64 = transactions.iter().map(|it| it.count).sum();
        let mean_of = |us: fn(&Job) -> Option<f64>| {
            let each = transactions.iter().flat_map(|it| {
                it.statements
                    .iter()
                    .map(|sent| it.count * sent.times * us(&sent.job).unwrap_or(0.0))
            });
            each.sum::<f64>() / count
        };
        let (inside_us, planning_us) = (
            mean_of(|job| job.cpu_us),
            mean_of(|job| job.per_call(|it| it.plan_ms).map(|ms| ms * 1e3)),
        );
        let chores = period.top_level().filter(|it| it.meaning.kind == Kind::Maintenance);
        let chores_s: f64 = chores.map(|it| it.counts.time_ms() / 1e3).sum();
        let running_us = samples.and_then(|it| running_s(period, it)).map(|it| 1e6 * it / count);
        let cpu_us = load.backend_cpu_us.or(running_us);
        // The samples see too few sessions run, so the measured time takes their place.
        if let Some((us, seconds)) = cpu_us.zip(period.seconds).filter(|_| samples.is_some()) {
            let seen = load.waits.entry(RUNNING.to_owned()).or_default();
            *seen = seen.max(us * count / seconds / 1e6);
        }
        let outside =
            |all_us: f64| (all_us - 1e6 * chores_s / count - inside_us - planning_us).max(0.0);
        let us = cpu_us.map(outside);
        match us {
            None if period.entries.is_empty() => remarks.push("The CPU times are guesses: those of simple statements by key. Fit them with `pgcurve calibrate --fit cpu_factor`.".to_owned()),
            None => remarks.push("The CPU time outside the executor is a guess. Measuring it takes samples of the sessions between two snapshots, as `capture` makes them.".to_owned()),
            Some(_) => {}
        }
        let plans =
            load.settle_protocol(running_us.map(|us| outside(us) > PLANNING_FROM * inside_us));
        Overhead { us, gap_us, plans, polls: samples.map(|it| it.polls) }
    }
}

/// The seconds for which sessions were active and waited for nothing.
fn running_s(period: &Period, samples: &Samples) -> Option<f64> {
    let running = samples.sessions(|state, event| state == State::Active && event == RUNNING);
    let waiting = samples.sessions(|state, event| state == State::Active && event != RUNNING);
    let seconds = period.seconds?;
    // A sampler gets a CPU more easily when one is free, and so sees too few sessions run.
    match period.active_s {
        Some(active_s) if waiting * seconds < 0.6 * active_s => Some(active_s - waiting * seconds),
        Some(active_s) => Some(active_s * running / (running + waiting)),
        None => Some(running * seconds),
    }
    .filter(|&it| it > 0.0)
}

/// By each statement's own samples. Without those, a writer of hot rows gets the time of other writers.
fn take_out_waits(transactions: &mut [Transaction], has_samples: bool, catalogue: &Catalogue) {
    let mut jobs: Vec<&mut Job> = transactions
        .iter_mut()
        .flat_map(|it| &mut it.statements)
        .map(|sent| &mut sent.job)
        .collect();
    for job in &mut jobs {
        let Seen { running, waiting, .. } = job.seen;
        let reading_ms = job.per_call(|it| it.read_ms).unwrap_or(0.0);
        job.cpu_us = job.per_call(|it| Some(it.exec_ms)).map(|ms| match has_samples {
            _ if job.meaning.sleeps => 0.0,
            true => 1e3 * ms * (running + 1.0) / (running + waiting + 1.0),
            false => 1e3 * (ms - reading_ms).max(0.0),
        });
    }
    let pages = |job: &Job| job.per_call(|it| it.blocks).unwrap_or(1.0).max(3.0);
    let (hot, calm): (Vec<&mut Job>, Vec<&mut Job>) =
        jobs.into_iter().partition(|job| !has_samples && job.is_hot(catalogue));
    let rates: Vec<f64> = calm
        .iter()
        .filter(|job| job.meaning.writes())
        .filter_map(|job| Some(job.cpu_us? / pages(job)))
        .collect();
    for job in calm.into_iter().filter(|_| !has_samples) {
        let Some((us, pages)) = job.cpu_us.zip(job.pages_written()) else { continue };
        if us > US_PER_PAGE_MAX * pages.max(PAGES_PER_LOOK_UP) {
            let working_us = US_PER_PAGE_USUAL * pages;
            (job.cpu_us, job.waiting_us) = (Some(working_us), us - working_us);
        }
    }
    for job in hot.into_iter().filter(|_| !rates.is_empty()) {
        job.cpu_us = job.cpu_us.map(|us| us.min(median(rates.iter().copied()) * pages(job)));
    }
}

/// The time after one statement of a block: how often it was seen, and how often it came.
#[derive(Default)]
struct Gap {
    samples: f64,
    calls: f64,
}

/// Deals the time that sessions were idle in a transaction out to the round trips in blocks, by
/// the `samples` of that state. Returns the mean of the short gaps, in which no application pauses.
fn share_out_gaps(transactions: &mut [Transaction], idle_s: f64, samples: f64) -> Option<f64> {
    let (mut begins, mut trips, mut seen) = (0.0, 0.0, 0.0);
    for transaction in transactions.iter() {
        begins += transaction.count
            * transaction
                .statements
                .chunk_by(|a, b| a.block == b.block)
                .filter(|it| it[0].block.is_some())
                .count() as f64;
        for sent in transaction.statements.iter().filter(|sent| sent.block.is_some()) {
            trips += transaction.count * sent.times;
            seen +=
                sent.job.seen.in_block * transaction.count * sent.times / sent.job.calls().max(1.0);
        }
    }
    let sent = transactions
        .iter_mut()
        .flat_map(|it| &mut it.statements)
        .filter(|sent| sent.block.is_some());
    let jobs: Vec<&mut Job> = sent.map(|sent| &mut sent.job).collect();
    let mut gaps: Vec<Gap> =
        jobs.iter().map(|job| Gap { samples: job.seen.in_block, calls: job.calls() }).collect();
    gaps.push(Gap { samples: (samples - seen).max(0.0), calls: begins });
    // A gap's length over the mean one. `doubt` draws it towards 1, as so many samples would.
    let weight = |gap: &Gap, doubt: f64| match samples > 0.0 && seen > 0.0 {
        true => (gap.samples + doubt) / (samples * gap.calls / (trips + begins) + doubt),
        false => 1.0,
    };
    let shortest = gaps.iter().map(|gap| weight(gap, GAP_SAMPLES)).fold(f64::MAX, f64::min);
    let is_pause = |gap: &Gap| weight(gap, GAP_SAMPLES) > SHORT_GAP_FACTOR * shortest;
    let mean_us = 1e6 * idle_s / (trips + begins);
    // Doubt keeps chance from passing for a pause. It would only shorten one that is certain.
    for (job, gap) in jobs.into_iter().zip(&gaps) {
        job.gap_us = is_pause(gap).then(|| mean_us * weight(gap, 0.0));
    }
    let short = gaps.iter().filter(|gap| !is_pause(gap));
    let short = short.fold(Gap::default(), |sum, gap| Gap {
        samples: sum.samples + gap.samples,
        calls: sum.calls + gap.calls,
    });
    (begins > 0.0 && idle_s > 0.0).then(|| mean_us * weight(&short, 1.0))
}
