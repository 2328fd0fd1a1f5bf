//! pgbench's report, of any release, for one run or for many in one log.

use pgcurve_experiment::input::{InputError, Scalar, Source};
use pgcurve_experiment::scenario::CLIENTS_MAX;
use pgcurve_experiment::scenario::config::major_release;

use super::{Measurements, Sample, count, rate, scripts, workload_named};

#[derive(Default)]
struct Run {
    line: usize,
    sample: Sample,
    fault: Option<&'static str>,
    /// Before release 14 a report also gives the rate with the time spent connecting.
    tps_with_connecting: Option<f64>,
    /// Of a fixed number of transactions, those that neither were processed nor failed.
    unaccounted: f64,
    is_over: bool,
}

const RECONNECTS: Option<&str> =
    Some("it made a connection for each transaction (-C), which is not fitted to");

/// With single spaces, and without the markup of a page or a chat that it was copied from.
fn plain(line: &str) -> String {
    const MARKUP: [&str; 11] = [
        "<br>", "<br/>", "<br />", "<p>", "</p>", "<pre>", "</pre>", "<code>", "</code>", "**", "`",
    ];
    let text =
        MARKUP.iter().fold(line.replace("&nbsp;", " "), |text, mark| text.replace(mark, " "));
    text.replace("&lt;", "<")
        .replace("&gt;", ">")
        .split_whitespace()
        .collect::<Vec<&str>>()
        .join(" ")
}

/// Whether it belongs to the body of a report, and not to the part on one script that follows it.
fn is_of_the_body(text: &str) -> bool {
    let keys = [
        "scaling factor:",
        "query mode:",
        "number of threads:",
        "partitions:",
        "actually processed:",
    ];
    let is_rate = text.contains("tps =") && text.contains("connection");
    (is_rate || keys.iter().any(|key| text.contains(key))) && !text.contains("- number of")
}

pub fn is_pgbench_report(source: &Source) -> bool {
    source.text.contains("number of clients:")
}

fn runs_in(source: &Source) -> Result<Vec<Run>, InputError> {
    const ABORTED: Option<&str> = Some("the run was aborted");
    let (mut runs, mut next): (Vec<Run>, Run) = (Vec::new(), Run::default());
    let mut host = None;
    for (text, line) in source.text.lines().zip(1..) {
        // A log may put a time before each line.
        let text = plain(text);
        if text.contains("pgbench ") && text.contains(" -") && !text.contains("pgbench (") {
            host = other_host(&text);
        }
        let has_clients = runs.last().is_none_or(|run| run.sample.clients > 0);
        let is_closed = runs.last().is_none_or(|run| run.is_over);
        if text.contains("transaction type:")
            || text.contains("number of clients:") && has_clients
            || is_closed && is_of_the_body(&text)
        {
            next.sample.host.clone_from(&host);
            runs.push(Run { line, ..std::mem::take(&mut next) });
        }
        // The version, and a client's last words, come before the report.
        if let Some((_, versions)) = text.split_once("pgbench (") {
            next = Run { fault: next.fault.filter(|it| Some(*it) == RECONNECTS), ..Run::default() };
            next.sample.conditions.release = release_in(versions);
        } else if text.contains("pgbench ")
            && text.split(' ').any(|word| ["-C", "--connect"].contains(&word))
        {
            next.fault = RECONNECTS;
        } else if text.contains(" aborted ") && text.to_lowercase().contains("client ") {
            next.fault = ABORTED;
        } else if let Some(run) = runs.last_mut() {
            run.fault = run.fault.or(ABORTED.filter(|_| text.contains("Run was aborted")));
            run.take(&text).map_err(|error| source.blame_line(line, error))?;
        }
    }
    Ok(runs)
}

/// The value of `-h` in a command line, unless that is the same computer.
fn other_host(command: &str) -> Option<String> {
    let (_, rest) = command.split_once(" --host").or_else(|| command.split_once(" -h"))?;
    let host = rest.split([' ', '=']).find(|word| !word.is_empty())?;
    let is_own = host.starts_with('/') || ["localhost", "127.0.0.1", "::1"].contains(&host);
    (!is_own).then(|| host.to_owned())
}

/// For what they say of the load, whatever set their pace.
pub fn read_runs_at_any_pace(source: &Source) -> Result<Vec<Sample>, InputError> {
    let runs = runs_in(source)?.into_iter().map(|run| run.sample);
    Ok(runs.filter(|sample| sample.clients > 0 && sample.tps > 0.0).collect())
}

pub(super) fn read(source: &Source) -> Result<Measurements, InputError> {
    let mut found = Measurements::default();
    for Run { line, mut sample, fault, .. } in runs_in(source)? {
        sample.size =
            sample.conditions.script.as_ref().and_then(|_| scripts::size(&sample.scripts, source));
        // For a script of the user's own, pgbench prints 1 unless it is told the scale.
        sample.conditions.scale.take_if(|scale| *scale == 1 && sample.conditions.script.is_some());
        let is_cut = sample.clients == 0 || sample.tps == 0.0;
        match fault.or(is_cut.then_some("the report is incomplete")) {
            Some(fault) => found.skip(source, line, fault),
            None => found.samples.push(sample),
        }
    }
    Ok(found)
}

/// From `14.23)`, or from `16.1 (Debian 16.1-1), server 13.4)`.
fn release_in(versions: &str) -> Option<String> {
    major_release(versions.rsplit("server ").next()?)
}

impl Run {
    fn take(&mut self, text: &str) -> Result<(), InputError> {
        let after = |key: &str| text.split_once(key).map(|(_, value)| value.trim());
        let number = |name: &str, value: &str| {
            let word = value.split(' ').next().unwrap_or_default();
            word.replace(',', ".")
                .parse::<f64>()
                .map_err(|_| Scalar::new(word).is_not(name, "a number"))
        };
        let whole = |name: &str, value: &str, most: u32| count(name, number(name, value)?, 1, most);
        let Run { sample, fault, tps_with_connecting, is_over, .. } = self;
        scripts::take(&mut sample.scripts, text);
        let processed = after("actually processed:")
            .and_then(|counts| counts.split(['/', ' ']).next()?.parse().ok());
        sample.transactions = sample.transactions.or(processed);
        if let Some(kind) = after("transaction type:") {
            let old_names = [
                "TPC-B (sort of)",
                "SELECT only",
                "Update only pgbench_accounts",
                "Update only accounts",
            ];
            let built_in =
                kind.strip_prefix("<builtin: ").or(old_names.contains(&kind).then_some(kind));
            sample.era =
                (old_names.contains(&kind) || kind == "Custom query").then_some("9.5 or older");
            sample.conditions.workload = built_in.and_then(workload_named);
            sample.conditions.script =
                sample.conditions.workload.is_none().then(|| kind.to_owned());
        } else if let Some(value) = after("scaling factor:") {
            sample.conditions.scale = Some(whole("scaling factor", value, 1_000_000)?.into());
        } else if let Some(value) = after("partitions:") {
            sample.conditions.partitions = Some(whole("partitions", value, 1_000_000)?);
        } else if let Some(value) = after("query mode:") {
            sample.conditions.protocol = Some(value.to_owned());
        } else if let Some(value) = after("number of clients:") {
            sample.clients = whole("number of clients", value, CLIENTS_MAX)?;
            // Releases before 9.0 have one thread, and do not say so.
            sample.threads = sample.conditions.workload.and(Some(1));
        } else if let Some(value) = after("number of threads:") {
            sample.threads = Some(whole("number of threads", value, CLIENTS_MAX)?);
        } else if *is_over {
            // What follows is about single scripts.
        } else if let Some((done, wanted)) =
            after("actually processed:").and_then(|counts| counts.split_once('/'))
        {
            self.unaccounted = number("processed", wanted)? - number("processed", done)?;
        } else if let Some(value) = after("number of failed transactions:") {
            self.unaccounted -= number("failed transactions", value)?;
            sample.failures += number("failed transactions", value)?;
        } else if let Some(value) = after("number of transactions retried:") {
            sample.failures += number("transactions retried", value)?;
        } else if text.contains("rate limit schedule lag") {
            *fault = Some("--rate set its pace, not the server");
        } else if text.contains("including reconnection") {
            (*fault, *is_over) = (RECONNECTS, true);
        } else if let Some(value) = after("tps =").filter(|value| value.contains("including conn"))
        {
            *tps_with_connecting = Some(number("tps", value)?);
            sample.era = sample.era.or(Some("13 or older"));
        } else if let Some(value) = after("tps =").filter(|value| {
            value.contains("excluding conn") || value.contains("without initial conn")
        }) {
            *is_over = true;
            if number("tps", value)? != 0.0 {
                sample.tps = rate("tps", number("tps", value)?)?;
            }
            *fault = fault.or(RECONNECTS
                .filter(|_| tps_with_connecting.is_some_and(|tps| has_reconnected(sample, tps))));
            *fault = fault
                .or((self.unaccounted > 0.0)
                    .then_some("not all of its transactions were processed"));
        }
        Ok(())
    }
}

/// Whether more time went to connecting than one connection for each client takes.
fn has_reconnected(sample: &Sample, tps_with_connecting: f64) -> bool {
    const CONNECTION_S_MAX: f64 = 0.02;
    let ratio = sample.tps / tps_with_connecting;
    let connecting_s = sample.transactions.unwrap_or_default() / sample.tps * (ratio - 1.0);
    ratio > 1.5 || ratio > 1.02 && connecting_s > CONNECTION_S_MAX * f64::from(sample.clients + 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "transaction type: SELECT only\nscaling factor: 10\nnumber of clients: 4\n\
        number of transactions actually processed: 40/40\n\
        tps = 90.5 (including connections establishing)\ntps = 100.5 (excluding connections establishing)\n";

    fn of(text: &str) -> Measurements {
        read(&Source::built_in("log", text)).unwrap()
    }

    #[test]
    fn the_oldest_report_has_one_thread_and_no_connection_time() {
        let sample = &of(OLD).samples[0];
        assert_eq!((sample.clients, sample.threads, sample.tps), (4, Some(1), 100.5));
        assert_eq!(sample.conditions.workload, Some("select-only"));
    }

    #[test]
    fn a_spoilt_run_is_left_out_and_its_neighbours_are_kept() {
        let spoilt = [
            format!("Client 0 aborted in state 1: ERROR\n{OLD}"),
            format!("{OLD}pgbench: error: Run was aborted; the above results are incomplete.\n"),
            OLD.replace("40/40", "12/40"),
            OLD.replace("40/40", "4000").replace("tps = 90", "tps = 85"),
            format!("$ pgbench -C -S\n{OLD}"),
            OLD[OLD.find("tps").unwrap()..].replace("100.5", "7.5"),
            OLD.replace("tps = 90", "rate limit schedule lag: avg 1 ms\ntps = 90"),
            OLD[..OLD.find("tps").unwrap()].to_owned(),
        ];
        for run in spoilt {
            let found = of(&format!("{OLD}{run}{OLD}"));
            assert_eq!((found.samples.len(), found.skipped.len()), (2, 1), "{run}");
        }
    }

    #[test]
    fn failed_transactions_leave_a_run_complete() {
        let found = of(&OLD.replace("40/40", "12/40\nnumber of failed transactions: 28 (70.000%)"));
        assert_eq!((found.samples[0].failures, found.skipped.len()), (28.0, 0));
    }

    #[test]
    fn the_release_is_the_server_s() {
        assert_eq!(release_in("16.1 (Debian 16.1-1), server 9.6.24)").unwrap(), "9.6");
        assert_eq!(release_in("18beta1)").unwrap(), "18");
    }

    #[test]
    #[ignore = "needs the published tables"]
    fn every_sample_log_gives_its_expected_runs() {
        let folder =
            std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/samples/pgbench");
        let expected = csv::Reader::from_path(folder.join("expected.csv")).unwrap();
        for row in expected.into_records().map(Result::unwrap) {
            let found =
                crate::measurements::read(&Source::read(&folder.join(&row[0])).unwrap()).unwrap();
            let sample = found.samples.get(row[1].parse::<usize>().unwrap() - 1);
            assert_eq!(sample.map(|sample| sample.tps), row[6].parse().ok(), "{row:?}");
            let Some(Sample { clients, threads, conditions, .. }) = sample.cloned() else {
                continue;
            };
            let (protocol, scale) = (conditions.protocol.unwrap(), conditions.scale.unwrap());
            let ours =
                [clients.to_string(), threads.unwrap().to_string(), protocol, scale.to_string()];
            assert_eq!(ours, [&row[2], &row[3], &row[4], &row[5]]);
        }
    }
}
