//! A summary to paste into a mail: plain text within 72 columns, and LWLOCK_STATS counters.

use std::collections::BTreeSet;
use std::path::Path;

use pgcurve_experiment::base::numbers::{counted, grouped, in_percent, signed_percent};
use pgcurve_experiment::results::comparison::{Comparison, Verdict};
use pgcurve_experiment::results::explanation::Explanation;
use pgcurve_experiment::results::{PointResult, Results, ScenarioRecord, VariantRecord};
use pgcurve_experiment::scenario::{extra_in_words, quoted};
use pgcurve_experiment::verdicts::caveats::without_advice;
use pgcurve_models::{PROTOCOL, SCALE, WAIT_EVENT_NAMES, event_in_era, wait_event_of};

use super::confirming;
use super::summary::wrapped;
use super::wording::{clients, rounded};

pub(super) const WIDTH: usize = 72;
const COUNTED_TRANSACTIONS: f64 = 1000.0;
/// Options whose files the mail has in another form. A server's settings may hold passwords.
const ELSEWHERE: [(&str, &str); 3] = [
    (
        "--script",
        "The files of --script are load1.sql and so on, among the commands for a real machine.",
    ),
    ("--init", "The file of --init is the SQL that is given to psql."),
    ("--config", "In place of --config, give each setting that this mail lists with --set."),
];

pub fn mail(results: &Results, command: &str) -> String {
    let scenario = &results.scenario;
    let opening = format!(
        "{}. Simulated by pgcurve {}, not measured. Each figure is the median of {}. Its range is meant to hold a real server nine times in ten.{}",
        scenario.title,
        results.pgcurve_version,
        counted(scenario.runs, "run"),
        machines(&scenario.variants)
    );
    let verdicts = results.comparisons.iter().map(|it| wrapped(&super::answer::verdict(it), WIDTH));
    let mut parts =
        Vec::from_iter(verdicts.chain([wrapped(&opening, WIDTH), command_lines(command)]));
    parts.extend(named_files(scenario, command));
    let curves = || {
        let curves = results.points.chunk_by(|a, b| a.variant == b.variant);
        curves.filter_map(|curve| Some((curve, scenario.variant_of(&curve[0])?)))
    };
    parts.extend(curves().map(|(curve, variant)| table(curve, variant, scenario.has_idle())));
    parts.extend(
        results.comparisons.iter().map(|comparison| gains(comparison, scenario.has_idle())),
    );
    let key = "A gain is the mean over pairs of runs on the same seeds. The noise is the 95% interval of the simulation, which gives the verdict. The range adds the model's own error. Such ranges hold most of the gains that were measured on real servers, but not all.";
    parts.extend((!results.comparisons.is_empty()).then(|| wrapped(key, WIDTH)));
    for why in &results.explanations {
        let own = curves().find(|curve| curve.1.name == why.variant);
        parts.extend(own.map(|(curve, variant)| wrapped(&explanation(why, curve, variant), WIDTH)));
    }
    let by_function = super::functions::tables(results).into_iter();
    parts.extend(
        by_function.map(|(heading, table)| format!("{}\n{table}", wrapped(&heading, WIDTH))),
    );
    parts.extend(confirmation(results));
    parts.extend(results.caveats.iter().map(|caveat| for_the_list(caveat)));
    parts.push(wrapped("The counters are in the format of LWLOCK_STATS, for 1,000 transactions, added up over all backends and all locks of one name. As there, a conditional acquisition, such as that of WALWrite, shows only in blk.", WIDTH));
    let telling = telling_loads(&results.comparisons);
    for (curve, variant) in curves() {
        let is_telling = |it: &&PointResult| telling.contains(&(it.clients, it.idle_clients));
        let points =
            curve.iter().filter(is_telling).chain(curve.last().filter(|_| telling.is_empty()));
        parts.extend(points.map(|point| counters(point, variant)));
    }
    parts.join("\n\n") + "\n"
}

/// The clients and idle connections of the gains and losses that the verdicts name.
fn telling_loads(comparisons: &[Comparison]) -> BTreeSet<(u32, u32)> {
    let named = comparisons
        .iter()
        .flat_map(|it| [Verdict::Faster, Verdict::Slower].map(|verdict| it.largest(verdict)));
    named.flatten().map(|gain| (gain.clients, gain.idle_clients)).collect()
}

/// A sentence on each that the reader may not know.
fn machines(variants: &[VariantRecord]) -> String {
    let each = variants.iter().map(|it| &it.machine).filter(|it| !it.description.is_empty());
    let sentences = each.map(|it| format!(" The machine {} is {}.", it.name, it.description));
    BTreeSet::from_iter(sentences).into_iter().collect()
}

pub(super) fn for_the_list(caveat: &str) -> String {
    wrapped(without_advice(caveat), WIDTH)
}

/// For one client, the best case and the worst. For a single variant, for all of its points.
fn confirmation(results: &Results) -> Option<String> {
    let Some(comparison) = results.comparisons.first() else {
        let ScenarioRecord { variants, clients, idle_clients, .. } = &results.scenario;
        let lines = confirming::commands([&variants[0]; 2], clients, *idle_clients.last()?);
        return confirming_text("To check this on a real machine, run these", &lines);
    };
    let named = |name: &str| results.scenario.variants.iter().find(|it| it.name == name);
    let (base, patched) = (named(&comparison.base)?, named(&comparison.variant)?);
    let gains = || comparison.gains.iter();
    let best = gains().max_by(|a, b| a.gain.total_cmp(&b.gain))?;
    let worst = gains().min_by(|a, b| a.gain.total_cmp(&b.gain))?;
    let among_idle = |idle: u32| {
        let own = [best, worst].into_iter().filter(|it| it.idle_clients == idle);
        let clients = Vec::from_iter(BTreeSet::from_iter(own.map(|it| it.clients).chain([1])));
        let lines = confirming::commands([base, patched], &clients, idle);
        let what = match best.idle_clients == worst.idle_clients {
            true => "this".to_owned(),
            false => format!("the case of {}", counted(idle, "idle connection")),
        };
        confirming_text(
            &format!("To check {what} on a real machine, run these for both variants"),
            &lines,
        )
    };
    let each =
        BTreeSet::from([best.idle_clients, worst.idle_clients]).into_iter().filter_map(among_idle);
    each.reduce(|one, other| format!("{one}\n\n{other}"))
}

/// Not indented, so that a shell finds the end of a text within them.
pub(super) fn confirming_text(request: &str, lines: &[String]) -> Option<String> {
    let heading = format!("{request}, with the settings that the comments give:");
    (!lines.is_empty()).then(|| format!("{}\n\n{}", wrapped(&heading, WIDTH), lines.join("\n")))
}

/// A public list need not learn the user's name. `--build` takes `~` itself.
fn without_home(builds: &str) -> String {
    let home = std::env::home_dir().unwrap_or_default();
    let shortened = |build: &str| {
        let (name, folder) = build.split_at(build.find('=').map_or(0, |place| place + 1));
        match Path::new(folder).strip_prefix(&home) {
            Ok(rest) if home.is_absolute() => format!("{name}~/{}", rest.display()),
            _ => build.to_owned(),
        }
    };
    Vec::from_iter(builds.split(',').map(shortened)).join(",")
}

/// Broken only between options, so that a shell takes it as it stands.
pub(super) fn command_lines(command: &str) -> String {
    let mut options: Vec<String> = Vec::new();
    for word in shlex::split(command).unwrap_or_default() {
        let awaits_value = |it: &&mut String| it.starts_with("--") && !it.contains(' ');
        match options.last_mut().filter(awaits_value).filter(|_| !word.starts_with("--")) {
            Some(option) if option == "--build" => {
                *option += &format!(" {}", quoted(without_home(&word)))
            }
            Some(option) => *option += &format!(" {}", quoted(word)),
            None => options.push(quoted(word)),
        }
    }
    let mut lines: Vec<String> = Vec::new();
    for word in options {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH - 6) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word),
        }
    }
    format!("  {}", lines.join(" \\\n    "))
}

/// The files that a command names, so that the reader can run it.
pub(super) fn named_files(scenario: &ScenarioRecord, command: &str) -> Vec<String> {
    let own = scenario.text.iter().map(|text| ron_text("The scenario file", text));
    let machines = scenario.machine_files.iter();
    let machines = machines.map(|(name, text)| ron_text(&format!("The machine file {name}"), text));
    let words = shlex::split(command).unwrap_or_default();
    let given = ELSEWHERE.iter().filter(|it| words.iter().any(|word| word == it.0));
    let places = Some(Vec::from_iter(given.map(|it| it.1)).join(" ")).filter(|it| !it.is_empty());
    places.map(|it| wrapped(&it, WIDTH)).into_iter().chain(own).chain(machines).collect()
}

fn ron_text(name: &str, text: &str) -> String {
    let lines = text.trim().lines();
    let has_string_over_lines = lines.clone().any(opens_string);
    let fold = |line: &str| if has_string_over_lines { line.to_owned() } else { folded(line) };
    format!("{name} holds:\n\n{}", Vec::from_iter(lines.map(fold)).join("\n"))
}

fn opens_string(text: &str) -> bool {
    !text.replace("\\\\", "").replace("\\\"", "").matches('"').count().is_multiple_of(2)
}

/// A line of RON, broken only outside its strings and its comment.
fn folded(line: &str) -> String {
    let mut pieces = vec![String::new()];
    for word in line.split_inclusive(' ') {
        let last = pieces.last_mut().expect("there is a piece");
        *last += word;
        if !opens_string(last) && !last.contains("//") && !last.trim().is_empty() {
            pieces.push(String::new());
        }
    }
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces {
        match lines.last_mut().filter(|it| it.len() + piece.trim_end().len() <= WIDTH) {
            Some(last) => *last += &piece,
            None => lines.push(piece),
        }
    }
    Vec::from_iter(lines.iter().map(|it| it.trim_end())).join("\n").trim_end().to_owned()
}

/// As the variant's release calls it in `pg_stat_activity`.
pub(super) fn name_of_lock(lock: &str, variant: &VariantRecord) -> String {
    let event = name_of_event(&wait_event_of(lock), variant);
    event.split_once(':').map_or(lock, |parts| parts.1).to_owned()
}

pub(super) fn name_of_event(event: &str, variant: &VariantRecord) -> String {
    event_in_era(variant.settings.get(WAIT_EVENT_NAMES.key).map_or("", String::as_str), event)
}

fn explanation(why: &Explanation, curve: &[PointResult], variant: &VariantRecord) -> String {
    let renamed = |text: String, lock: &String| {
        text.replace(&format!("({lock})"), &format!("({})", name_of_lock(lock, variant)))
    };
    let locks = curve.iter().flat_map(|point| point.locks.keys());
    format!("{}: {}", why.variant, locks.fold(why.sentences.join(" "), renamed))
}

fn load(clients: &str, idle: &str, has_idle: bool) -> String {
    if has_idle { format!("{clients:>7}{idle:>7}") } else { format!("{clients:>7}") }
}

fn table(curve: &[PointResult], variant: &VariantRecord, has_idle: bool) -> String {
    let line = |[clients, idle, tps, range, latency]: [&str; 5]| {
        format!("{}{tps:>12}{range:>26}{latency:>11}", load(clients, idle, has_idle))
    };
    let changes = variant.changes.iter().map(|(key, value)| format!("{key}={value}"));
    let extras = variant.workload.extras.iter().map(extra_in_words);
    let changes: String = changes
        .chain(extras)
        .chain(variant.events.clone())
        .map(|change| format!(", {change}"))
        .collect();
    let defaults =
        [&PROTOCOL, &SCALE].into_iter().filter(|it| !variant.changes.contains_key(it.key));
    let load: String =
        defaults.map(|it| format!(", {}={}", it.key, variant.settings[it.key])).collect();
    let heading = format!(
        "{}: PostgreSQL {} on {}, {}{load}{changes}",
        variant.name,
        variant.release_in_words(),
        variant.machine.name,
        variant.workload_name
    );
    let mut lines =
        vec![wrapped(&heading, WIDTH), line(["clients", "idle", "tps", "range", "p99 ms"])];
    for point in curve {
        let [clients, idle] = [point.clients, point.idle_clients].map(|count| count.to_string());
        let range = point
            .range
            .map(|(low, high)| format!("{} to {}", rounded(low), rounded(high)))
            .unwrap_or_default();
        lines.push(line([
            &clients,
            &idle,
            &grouped(point.tps),
            &range,
            &format!("{:.3}", point.latency.p99_ms),
        ]));
    }
    lines.join("\n")
}

fn gains(comparison: &Comparison, has_idle: bool) -> String {
    let line = |[clients, idle, gain, noise, range, verdict]: [&str; 6]| {
        let figures =
            format!("{} {gain:>7} {noise:>16} {range:>13}", load(clients, idle, has_idle));
        let fits = figures.len() + 2 + verdict.len() <= WIDTH;
        if fits { format!("{figures}  {verdict}") } else { format!("{figures}\n{verdict:>WIDTH$}") }
    };
    let span = |ends: Option<(f64, f64)>, decimals: usize| {
        ends.map_or("not known".to_owned(), |(low, high)| {
            let [low, high] = [low, high].map(|end| in_percent(end, decimals));
            format!("{low:+.decimals$} to {high:+.decimals$}")
        })
    };
    let heading = wrapped(&format!("{}, against {}", comparison.variant, comparison.base), WIDTH);
    let mut lines =
        vec![heading, line(["clients", "idle", "gain", "noise, %", "range, %", "verdict"])];
    for it in &comparison.gains {
        let [clients, idle] = [it.clients, it.idle_clients].map(|count| count.to_string());
        lines.push(line([
            &clients,
            &idle,
            &signed_percent(it.gain),
            &span(it.interval, 1),
            &span(it.range, 0),
            &it.verdict.to_string(),
        ]));
    }
    lines.join("\n")
}

fn counters(point: &PointResult, variant: &VariantRecord) -> String {
    let mut heading = format!("{} at {}", point.variant, clients(point));
    heading.extend((point.idle_clients > 0).then(|| format!(" and {} idle", point.idle_clients)));
    let mut lines = vec![wrapped(&heading, WIDTH)];
    for (name, rates) in &point.locks {
        let [shacq, exacq, blk, spindelay, dequeued] =
            [rates.shacq, rates.exacq, rates.blk, rates.spindelay, rates.dequeue_self]
                .map(|rate| (rate * COUNTED_TRANSACTIONS).round());
        let tranche = name_of_lock(name, variant).replace(char::is_whitespace, "_");
        if shacq + exacq + blk > 0.0 {
            lines.push(format!("PID 0 lwlock {tranche} 0: shacq {shacq} exacq {exacq} blk {blk} spindelay {spindelay} dequeue self {dequeued}"));
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_keeps_each_option_with_its_value_and_leaves_out_the_home_folder() {
        let home = std::env::home_dir().unwrap();
        let builds = format!("a={0}/pg/a,{0}/pg/b,c=/opt/c", home.display());
        let lines =
            command_lines(&format!("pgcurve run --build {builds}{}", " --set a=1".repeat(9)));
        assert!(lines.contains("--build 'a=~/pg/a,~/pg/b,c=/opt/c'"), "{lines}");
        assert_eq!(lines.matches("--set a=1").count(), 9, "{lines}");
    }
}
