//! What machines cost, from the command line or from a file.

use std::path::{Path, PathBuf};

use pgcurve_experiment::base::numbers::counted;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::psql::{Listing, listings};
use pgcurve_experiment::input::{InputError, Source};
use pgcurve_experiment::scenario::{Scenario, quoted};

use crate::questions::capacity::names_of;

const NAMES: &[&str] = &["machine", "variant", "instance", "instance_type", "api_name", "name"];
const AMOUNTS: &[&str] = &["price", "price_per_hour", "hourly", "on_demand", "cost"];

#[derive(Clone)]
pub enum Price {
    Of(String, f64),
    File(PathBuf),
}

fn amount(text: &str) -> Result<f64, String> {
    super::positive(text.trim().trim_start_matches(['$', '€', '£']))
}

impl Price {
    pub fn parse(text: &str) -> Result<Price, String> {
        if Path::new(text).is_file() {
            return Ok(Price::File(text.into()));
        }
        let (name, price) = text
            .rsplit_once('=')
            .ok_or("expected NAME=AMOUNT, such as r6i.4xlarge=1.008, or a file that exists")?;
        Ok(Price::Of(name.trim().to_owned(), amount(price)?))
    }

    pub fn as_argument(&self) -> String {
        quoted(match self {
            Price::Of(name, amount) => format!("{name}={amount}"),
            Price::File(path) => path.display().to_string(),
        })
    }
}

/// For an hour, by the name of a variant or of a machine. A file may name others too.
pub fn of(scenario: &Scenario, given: &[Price]) -> Result<Vec<(String, f64)>, InputError> {
    let mut names: Vec<&str> = scenario.variants.iter().flat_map(names_of).collect();
    names.sort_unstable();
    names.dedup();
    let mut prices = Vec::new();
    for price in given {
        match price {
            Price::Of(name, _) if !names.contains(&name.as_str()) => {
                let error = InputError::unknown("variant or machine", name, names);
                return Err(error.within("--price"));
            }
            Price::Of(name, amount) => prices.push((name.clone(), *amount)),
            Price::File(path) => prices.extend(listed(&Source::read(path)?, &names)?),
        }
    }
    Ok(prices)
}

fn listed(source: &Source, names: &[&str]) -> Result<Vec<(String, f64)>, InputError> {
    let (mut prices, mut others) = (Vec::new(), 0);
    for listing in listings(source, |listing: &Listing| listing.column(NAMES).is_some())? {
        let (name, price) = (listing.required(NAMES)?, listing.required(AMOUNTS)?);
        for row in &listing.rows {
            let Some(&known) = names.iter().find(|it| it.eq_ignore_ascii_case(name.text(row)))
            else {
                others += 1;
                continue;
            };
            let fault = |cause: String| {
                let text = price.text(row);
                InputError::new(format!("the price of {known} is `{text}`: {cause}"))
            };
            let amount = amount(&price.text(row).replace(',', ".")).map_err(fault);
            prices.push((known.to_owned(), amount.map_err(|it| it.within(&source.name))?));
        }
    }
    if prices.is_empty() {
        return Err(InputError::new("it has no price of any of the machines")
            .within(&source.name)
            .help("give a table with the columns `machine` and `price`, for an hour"));
    }
    if others > 0 {
        terminal::tell(&format!(
            "note: {} also prices {}. To try them too, name them with --machine.",
            source.name,
            counted(others, "other machine")
        ));
    }
    Ok(prices)
}
