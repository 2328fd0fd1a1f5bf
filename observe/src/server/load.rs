//! Today's load: its rate, its connections, how the clients talk to the server, and its waits.

use std::collections::BTreeMap;

use pgcurve_experiment::base::numbers::significant;

use super::counters::Period;
use super::mix::Transaction;
use super::samples::{Samples, State};
use super::{Evidence, asked};
use crate::measurements::Sample;

const SESSIONS_RENEWED_MAX: f64 = 0.1;

/// A setting, and how it was found.
#[derive(Clone, Debug)]
pub struct Choice {
    pub key: &'static str,
    pub value: String,
    pub origin: String,
}

#[derive(Default)]
pub struct Load {
    pub rate: Option<f64>,
    /// All connections, and those of them that did some work.
    pub connections: Option<(u32, u32)>,
    pub choices: Vec<Choice>,
    /// The mean number of sessions on each wait event.
    pub waits: BTreeMap<String, f64>,
    pub are_samples_of_it: bool,
    pub polls: Option<f64>,
    /// The CPU time of local clients for each transaction, if it was measured.
    pub client_cpu_us: Option<f64>,
    /// The same for the backends, with their time in the kernel.
    pub backend_cpu_us: Option<f64>,
    /// The statistics have no count of flushes, which would show commits that do not wait.
    pub lacks_flushes: bool,
    /// Whether any statement was sent with parameters, if that is known.
    has_parameters: Option<bool>,
}

impl Load {
    pub(super) fn new(
        evidence: &Evidence,
        period: &Period,
        transactions: &[Transaction],
        remarks: &mut Vec<String>,
    ) -> Load {
        let count: f64 = transactions.iter().map(|it| it.count).sum();
        let is_same =
            |run: &&Sample| run.transactions.is_some_and(|own| (own / count - 1.0).abs() < 0.02);
        let same_run = evidence.runs.iter().find(is_same);
        let samples = evidence.samples.as_ref();
        let mut load = Load {
            waits: samples.map(Samples::by_event).unwrap_or_default(),
            are_samples_of_it: samples.is_some_and(|it| are_of(it, period)),
            polls: samples.map(|it| it.polls.clamp(1.0, 1e9)),
            lacks_flushes: period.syncs.is_none() && !period.entries.is_empty(),
            has_parameters: evidence
                .connections
                .as_ref()
                .and_then(|it| it.get("with_parameters"))
                .map(|it| it > 0.0),
            ..Load::default()
        };
        if let Some(samples) = samples.filter(|_| !load.are_samples_of_it) {
            remarks.push(format!(
                "{} is not of the time between two snapshots, so no time is taken from it.",
                samples.file
            ));
        }
        // The load may have run for only a part of the time between the snapshots.
        let reported = same_run
            .filter(|_| !period.is_length_given)
            .map(|run| (run.tps, "pgbench's report".to_owned()));
        let counted = period.seconds.map(|seconds| {
            (count / seconds, format!("{count:.0} transactions in {} s", significant(seconds, 5)))
        });
        match reported.or(counted) {
            Some((rate, origin)) => {
                load.rate = Some(rate.clamp(1e-3, 1e9));
                load.choose("rate", &significant(rate.clamp(1e-3, 1e9), 5), &origin);
            }
            None if period.entries.is_empty() => {}
            None => remarks.push("Today's rate is not known, so there will be no headroom. Give the seconds that the statistics cover as --interval.".to_owned()),
        }
        load.count_connections(evidence, period, same_run);
        load.find_protocol(period, transactions, same_run.or(evidence.runs.first()));
        load.find_clients(evidence, period, count, remarks);
        if let Some(flush_us) = period.flush_us {
            load.choose(
                "log_flush_us",
                &significant(flush_us.min(1e7), 4),
                "pg_stat_wal's mean time of a write and its sync",
            );
        }
        if !period.entries.is_empty() {
            load.choose("pg_stat_statements", "on", "its statistics were given");
        }
        let sessions = load.connections.map_or(1, |(_, used)| used);
        load.choices.extend(asked::choices(evidence, period, transactions, sessions, remarks));
        load
    }

    /// For a mix that has gained transactions.
    pub(super) fn scale_rate(&mut self, factor: f64) {
        let Some(rate) = self.rate.map(|it| (it * factor).min(1e9)).filter(|_| factor > 1.001)
        else {
            return;
        };
        self.rate = Some(rate);
        for choice in self.choices.iter_mut().filter(|it| it.key == "rate") {
            choice.value = significant(rate, 5);
            choice.origin += ", with those of other databases and the slices of rare ones";
        }
    }

    fn choose(&mut self, key: &'static str, value: &str, origin: &str) {
        self.choices.push(Choice { key, value: value.to_owned(), origin: origin.to_owned() });
    }

    fn count_connections(&mut self, evidence: &Evidence, period: &Period, run: Option<&Sample>) {
        let captured = evidence
            .connections
            .as_ref()
            .and_then(|it| it.get("connections").zip(it.get("connections_used")));
        let with_idle = evidence
            .samples
            .as_ref()
            .filter(|it| it.sessions(|state, _| state != State::Active) > 0.0);
        let sampled = with_idle.map(|it| it.sessions(|_, _| true).round());
        let reported = run.map(|run| f64::from(run.clients));
        let guesses = [
            sampled.filter(|_| self.are_samples_of_it),
            reported,
            sampled,
            period.backends.filter(|&it| it > 2.0).map(|it| it - 1.0),
        ];
        let guessed = guesses.into_iter().flatten().next().map(|count| (count, count));
        // The load may have ended just before the capture did.
        let captured = captured
            .filter(|it| it.1 >= 0.5 * sampled.unwrap_or(0.0).min(it.0.max(2.0)) && it.1 > 0.0);
        self.connections =
            captured.or(guessed).map(|(all, used)| (all as u32, used as u32)).filter(|it| it.1 > 0);
        if let Some(threads) =
            run.and_then(|run| run.threads.filter(|&threads| threads < run.clients))
        {
            self.choose("threads", &threads.to_string(), "pgbench's report");
        }
    }

    fn find_protocol(
        &mut self,
        period: &Period,
        transactions: &[Transaction],
        run: Option<&Sample>,
    ) {
        let queries = || period.top_level().filter(|it| !it.meaning.uses.is_empty());
        let (plans, calls): (f64, f64) = (
            queries().filter_map(|it| it.counts.plans).sum(),
            queries().map(|it| it.counts.calls).sum(),
        );
        let blocks: f64 = transactions.iter().filter(|it| it.has_block()).map(|it| it.count).sum();
        match run.and_then(|run| run.conditions.protocol.as_ref()) {
            Some(protocol) => self.choose("protocol", protocol, "pgbench's report"),
            None if plans > 0.0 && plans < 0.5 * calls => {
                self.choose("protocol", "prepared", "there are far fewer plans than calls")
            }
            None if plans > 0.0 && self.has_parameters == Some(true) => {
                self.choose("protocol", "extended", "each call has parameters and is planned")
            }
            None if plans > 0.0 || self.has_parameters == Some(false) => {
                self.choose("protocol", "simple", "no call was seen to have parameters")
            }
            None if period.begins() > 0.0 && 20.0 * period.begins() < blocks => {
                self.choose("protocol", "prepared", "BEGIN is counted once for each session")
            }
            None => {}
        }
    }

    /// Returns whether each call is planned. `seems_to_plan` goes by the time outside the executor.
    pub(super) fn settle_protocol(&mut self, seems_to_plan: Option<bool>) -> bool {
        if self.choices.iter().all(|it| it.key != "protocol") {
            match seems_to_plan {
                Some(false) => self.choose(
                    "protocol",
                    "prepared",
                    "a guess: little time goes by outside the executor",
                ),
                Some(true) => self.choose(
                    "protocol",
                    "extended",
                    "a guess: much time goes by outside the executor",
                ),
                None => self.choose("protocol", "simple", "a guess"),
            }
        }
        self.choices.iter().any(|it| it.key == "protocol" && it.value != "prepared")
    }

    fn find_clients(
        &mut self,
        evidence: &Evidence,
        period: &Period,
        count: f64,
        remarks: &mut Vec<String>,
    ) {
        let seen =
            |name: &str| evidence.connections.as_ref().and_then(|it| it.get(name)).unwrap_or(0.0);
        let (unix, loopback) = (seen("over_unix_sockets"), seen("over_loopback"));
        let is_pgbench = !evidence.scripts.is_empty() || !evidence.runs.is_empty();
        match seen("over_tcp") - loopback {
            remote if remote > unix + loopback => {
                self.choose("client_location", "remote", "most sessions come from other hosts")
            }
            _ if loopback > unix => self.choose(
                "client_transport",
                "tcp",
                "most sessions come from this host, over TCP",
            ),
            _ if unix > 0.0 => {
                self.choose("client_location", "local", "most sessions come over Unix sockets")
            }
            _ if is_pgbench => {
                self.choose("client_location", "local", "a guess: pgbench shares the server's CPUs")
            }
            _ => self.choose("client_location", "remote", "a guess"),
        }
        if unix + loopback > 0.0 && unix + loopback >= seen("over_tcp") - loopback {
            let cpu_ms = Some(seen("client_cpu_time")).filter(|&ms| ms > 0.0);
            self.client_cpu_us = cpu_ms.map(|ms| 1e3 * ms / count);
            remarks.extend(cpu_ms.is_none().then(|| "The clients share the server's CPUs, and their CPU time was not measured. Run `capture` on the server itself, as root or as the application's user, or give --set client_us=N.".to_owned()));
        }
        // A backend that ends takes its count of CPU time with it.
        let begun = period.sessions_begun.unwrap_or(0.0);
        let are_lasting = begun <= SESSIONS_RENEWED_MAX * seen("connections") + 1.0;
        self.backend_cpu_us =
            Some(1e3 * seen("backend_cpu_time") / count).filter(|&us| us > 0.0 && are_lasting);
        match begun / count {
            0.5.. => self.choose("reconnect", "on", "about as many sessions began as transactions"),
            share @ 0.005.. => remarks.push(format!(
                "A new session begins for every {:.0} transactions. That cost is left out.",
                1.0 / share
            )),
            _ => {}
        }
        if seen("long_transaction_xids") > 0.0 {
            let age = seen("long_transaction_xids").min(2e9).to_string();
            self.choose(
                "long_transaction_xids",
                &age,
                "a transaction was open throughout the capture",
            );
        }
        if evidence.connections.as_ref().is_some_and(|it| it.is_standby) {
            remarks.push(
                "The server is a standby. It is simulated as a primary, without the replay."
                    .to_owned(),
            );
        }
    }
}

/// By their times if both have them. Else the sessions that they show must add up to the statistics' time.
fn are_of(samples: &Samples, period: &Period) -> bool {
    const SLACK_S: f64 = 2.0;
    let Some(seconds) = period.seconds else { return false };
    if let Some(((first, last), (from, to))) = samples.times.zip(period.times) {
        return from - SLACK_S <= first && last <= to + SLACK_S;
    }
    let sampled_s = seconds * samples.sessions(|state, _| state == State::Active);
    let locked_s = seconds * samples.sessions(|_, event| event.starts_with("Lock:"));
    let inside_s: f64 = period.top_level().map(|it| it.counts.time_ms() / 1e3).sum();
    match period.active_s {
        _ if samples.is_captured => true,
        Some(active_s) => (0.5..2.0).contains(&(sampled_s / active_s)),
        None => locked_s < 2.0 * inside_s && sampled_s > 0.5 * inside_s,
    }
}
