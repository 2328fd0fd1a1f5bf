//! `pgcurve capacity`.

use std::path::PathBuf;

use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::results::Results;
use pgcurve_experiment::results::capacity::Reality;
use pgcurve_experiment::scenario::{Options, Scenario};
use pgcurve_experiment::sweep::{Jobs, Runner};
use pgcurve_models::RATE;

use super::out::{cannot_write, prepare_folder};
use super::prices::{self, Price};
use super::run::tell_of_report;
use super::{Failure, with_runner};
use crate::output;
use crate::questions::capacity::{Question, rate_today};

#[derive(clap::Args)]
#[command(
    mut_args(super::hide_if_for_builds),
    mut_arg("clients", |it| it.value_name("N").help("The connections that take the transactions [default: the best pool for each machine]")),
    mut_arg("runs", |it| it.help("The fewest runs at each rate [default: 1]")),
)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
    /// The promise: 99 transactions in 100 end within this time, such as 20ms or 1.5s
    #[arg(long, value_name = "TIME", value_parser = milliseconds)]
    p99: f64,
    /// The load to carry, such as 3x for three times today's, or 5000 a second: names the smallest machine that does
    #[arg(long, value_name = "3x|N", value_parser = Load::parse)]
    load: Option<Load>,
    /// What a machine or a variant costs an hour, or a CSV file with `machine` and `price`; repeatable
    #[arg(long, value_name = "NAME=AMOUNT|FILE", value_delimiter = ',', value_parser = Price::parse)]
    price: Vec<Price>,
    /// The folder for the report, the plot and the tables
    #[arg(long, value_name = "DIR", default_value = "results")]
    out: PathBuf,
}

/// A bare number is in milliseconds, as PostgreSQL's timeouts are.
fn milliseconds(text: &str) -> Result<f64, String> {
    let units = [("us", 1e-3), ("µs", 1e-3), ("ms", 1.0), ("min", 60e3), ("s", 1e3), ("", 1.0)];
    let (count, ms) = units
        .into_iter()
        .find_map(|(unit, ms)| Some((text.trim().strip_suffix(unit)?, ms)))
        .unwrap_or_default();
    super::positive(count)
        .map(|count| count * ms)
        .map_err(|_| "expected a time above 0, such as 500us, 20ms or 1.5s".to_owned())
}

/// A rate below this, and so many times below today's, was probably meant as a multiple.
const TIMES_MAX: f64 = 20.0;

#[derive(Clone, Copy)]
enum Load {
    TimesToday(f64),
    Rate(f64),
}

impl Load {
    fn parse(text: &str) -> Result<Load, String> {
        let load = match text.trim().strip_suffix(['x', 'X', '×']) {
            Some(times) => super::positive(times).map(Load::TimesToday),
            None => super::positive(text).map(Load::Rate),
        };
        load.map_err(|_| "expected a multiple such as 3x, or a rate such as 5000".to_owned())
    }

    fn rate(self, scenario: &Scenario) -> Result<f64, InputError> {
        match self {
            Load::Rate(rate) => {
                let is_odd = rate < TIMES_MAX && rate_today(scenario) > Some(TIMES_MAX * rate);
                if is_odd {
                    terminal::tell(&format!(
                        "warning: --load {rate} is {rate} transactions a second. For {rate} times today's load, write {rate}x."
                    ));
                }
                Ok(rate)
            }
            Load::TimesToday(times) => {
                rate_today(scenario).map(|rate| times * rate).ok_or_else(|| {
                    InputError::new("today's load is not known")
                        .within("--load")
                        .help("give it as --set rate=N, or give --load in transactions a second")
                })
            }
        }
    }
}

pub fn capacity(
    Arguments { options, jobs, p99, load, price, out }: &Arguments,
) -> Result<(), Failure> {
    let mut scenario = Scenario::load(&options.for_model_only("capacity"))?;
    scenario.runs = if options.runs.is_some() { scenario.runs } else { 1 };
    let prices = prices::of(&scenario, price)?;
    let load = load.map(|load| load.rate(&scenario)).transpose()?;
    if options.clients.len() > 1 || options.idle.len() > 1 {
        let (clients, idle) = scenario.highest_load();
        terminal::tell(&format!(
            "warning: only the highest counts are used, {clients} clients and {idle} idle. Other pool sizes are tried anyway."
        ));
    }
    let folder = prepare_folder(out, &output::RESULT_FILES)?;
    let as_written =
        options.scenario.as_deref().filter(|_| scenario.observed.is_some()).map(Options::of);
    let mut command = format!("{} --p99 {p99}ms", options.command("capacity"));
    command.extend(load.map(|rate| format!(" --load {rate}")));
    command.extend(price.iter().map(|it| format!(" --price {}", it.as_argument())));
    let keeps_connections =
        !options.clients.is_empty() || scenario.variants.iter().any(|it| it.pool_size().is_some());
    with_runner(jobs, out, |runner| {
        let reality = as_written.map(|it| reality_of(runner, it, &options.set));
        let reality = reality.transpose()?.flatten();
        if let Some(reality) = reality.as_ref().filter(|it| it.refutes) {
            terminal::print(&output::printable(&output::reality(reality)))?;
            return Err(Failure::UnlikeTheServer);
        }
        let question = Question {
            runner,
            scenario: &scenario,
            promise_ms: *p99,
            prices: &prices,
            load,
            keeps_connections,
            keeps_length: options.gives_length(),
            keeps_moments: options.sweep.is_some(),
        };
        let results = Results { reality, ..question.answer()? };
        let written = output::write_results(&results, &command, &folder);
        terminal::print(&output::summary(&results))?;
        Ok(written.map_err(cannot_write(out))?)
    })?;
    tell_of_report(out);
    Ok(())
}

/// Of the scenario as it is written. If the server refutes that, `set` may be what mends it.
fn reality_of(
    runner: &Runner,
    as_written: Options,
    set: &[String],
) -> Result<Option<Reality>, Failure> {
    let reality = runner.reality(&Scenario::load(&as_written)?)?;
    let is_pace = |pair: &&String| pair.split('=').next() == Some(RATE.key);
    let set: Vec<String> = set.iter().filter(|pair| !is_pace(pair)).cloned().collect();
    if set.is_empty() || !reality.as_ref().is_some_and(|it| it.refutes) {
        return Ok(reality);
    }
    let mended = Scenario::load(&Options { set, ..as_written })?;
    Ok(runner.reality(&Scenario { is_as_observed: true, ..mended })?)
}
