//! `pgcurve capacity`.

use std::path::PathBuf;

use pgcurve_models::tool::RATE;

use super::Failure;
use super::out::{cannot_write, prepare_folder};
use super::run::{Jobs, tell_of_report};
use crate::base::terminal;
use crate::questions::capacity::Question;
use crate::results::Results;
use crate::results::capacity::Reality;
use crate::scenario::{Options, Scenario, quoted};
use crate::{output, sweep};

#[derive(clap::Args)]
#[command(
    mut_arg("clients", |it| it.value_name("N").help("The connections that take the transactions [default: the scenario's highest count]")),
    mut_arg("runs", |it| it.help("Runs at each rate [default: 1]")),
)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    jobs: Jobs,
    /// The promise: 99 transactions in 100 end within this time, such as 20ms or 1.5s
    #[arg(long, value_name = "TIME", value_parser = milliseconds)]
    p99: f64,
    /// What a machine or a variant costs an hour, for the cost of a transaction; repeatable
    #[arg(long, value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = price)]
    price: Vec<(String, f64)>,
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

fn price(text: &str) -> Result<(String, f64), String> {
    let (name, amount) =
        text.rsplit_once('=').ok_or("expected NAME=AMOUNT, such as r6i.4xlarge=1.008")?;
    Ok((
        name.trim().to_owned(),
        super::positive(amount.trim().trim_start_matches(['$', '€', '£']))?,
    ))
}

pub fn capacity(Arguments { options, jobs, p99, price, out }: &Arguments) -> Result<(), Failure> {
    let mut scenario = Scenario::load(options)?;
    scenario.runs = if options.runs.is_some() { scenario.runs } else { 1 };
    let question = Question {
        scenario: &scenario,
        promise_ms: *p99,
        prices: price,
        keeps_length: options.gives_length(),
        keeps_moments: options.sweep.is_some(),
    };
    question.check_prices()?;
    if options.clients.len() > 1 || options.idle.len() > 1 {
        let (clients, idle) = scenario.highest_load();
        terminal::tell(&format!(
            "warning: only the highest counts are used, {clients} clients and {idle} idle. Other pool sizes are tried anyway."
        ));
    }
    let folder = prepare_folder(out, &output::RESULT_FILES)?;
    let as_written =
        options.scenario.as_deref().filter(|_| scenario.observed.is_some()).map(Options::of);
    let results = jobs.pool()?.install(|| {
        let reality = as_written.map(|it| reality_of(it, &options.set)).transpose()?.flatten();
        if let Some(reality) = reality.as_ref().filter(|it| it.refutes) {
            terminal::print(&output::printable(&output::reality(reality)))?;
            return Err(Failure::UnlikeTheServer);
        }
        Ok(Results { reality, ..question.answer()? })
    })?;
    let prices = price
        .iter()
        .map(|(name, amount)| format!(" --price {}", quoted(format!("{name}={amount}"))));
    let command =
        format!("{} --p99 {p99}ms{}", options.command("capacity"), prices.collect::<String>());
    let written = output::write_results(&results, &command, &folder).map_err(cannot_write(out));
    terminal::print(&output::summary(&results))?;
    written?;
    tell_of_report(out);
    Ok(())
}

/// Of the scenario as it is written. If the server refutes that, `set` may be what mends it.
fn reality_of(as_written: Options, set: &[String]) -> Result<Option<Reality>, Failure> {
    let reality = sweep::reality(&Scenario::load(&as_written)?)?;
    let is_pace = |pair: &&String| pair.split('=').next() == Some(RATE.key);
    let set: Vec<String> = set.iter().filter(|pair| !is_pace(pair)).cloned().collect();
    if set.is_empty() || !reality.as_ref().is_some_and(|it| it.refutes) {
        return Ok(reality);
    }
    let mended = Scenario::load(&Options { set, ..as_written })?;
    Ok(sweep::reality(&Scenario { is_as_observed: true, ..mended })?)
}
