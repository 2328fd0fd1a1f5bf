//! The scripts that a report names, and how many statements one of its transactions has.

use pgcurve_experiment::input::Source;

use crate::sql::script::Script;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reported {
    pub file: String,
    pub weight: f64,
    /// The first word of each statement, where the report lists them.
    listing: String,
}

/// The means over a run's scripts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub statements: f64,
    pub server_transactions: f64,
}

/// Takes one line of a report, with single spaces between its words.
pub(super) fn take(scripts: &mut Vec<Reported>, text: &str) {
    let named =
        |file: &str| Reported { file: file.trim().to_owned(), weight: 1.0, listing: String::new() };
    if let Some((_, kind)) = text.split_once("transaction type:") {
        scripts.extend((kind.trim() != "multiple scripts").then(|| named(kind)));
    } else if let Some((_, file)) =
        text.strip_prefix("SQL script ").and_then(|rest| rest.split_once(':'))
    {
        scripts.push(named(file));
    } else if let Some(script) = scripts.last_mut() {
        let weight = text.strip_prefix("- weight").and_then(|rest| {
            rest.trim_start_matches([' ', ':', '=']).split(' ').next()?.parse().ok()
        });
        script.weight = weight.unwrap_or(script.weight);
        let is_number = |word: &&str| word.parse::<f64>().is_ok();
        let mut words = text.split(' ').peekable();
        if words.peek().is_some_and(is_number) {
            let first = words
                .find(|word| !is_number(word))
                .filter(|word| word.starts_with(char::is_alphabetic));
            script.listing.extend(first.map(|word| format!("{};\n", word.trim_end_matches(';'))));
        }
    }
}

/// From the report's own listing, or from the scripts if they lie beside it.
pub(super) fn size(scripts: &[Reported], report: &Source) -> Option<Size> {
    let (mut sum, mut weights) = (Size { statements: 0.0, server_transactions: 0.0 }, 0.0);
    for Reported { file, weight, listing } in scripts {
        let beside = || {
            let name = std::path::Path::new(file).file_name()?;
            Script::read(&Source::read(&report.folder.as_ref()?.join(name)).ok()?).ok()
        };
        let script = if listing.is_empty() { beside()? } else { Script::of(file, listing) };
        for path in script.paths(1, true).0 {
            sum.statements += weight * path.share * path.sendings.len() as f64;
            sum.server_transactions += weight * path.share * path.server_transactions() as f64;
        }
        weights += weight;
    }
    (sum.statements > 0.0).then(|| Size {
        statements: sum.statements / weights,
        server_transactions: sum.server_transactions / weights,
    })
}
