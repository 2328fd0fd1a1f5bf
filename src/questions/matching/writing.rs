//! The imported scenario, as a commented file and as text for the terminal.

use std::collections::BTreeMap;
use std::path::Path;

use pgcurve_experiment::base::files::ron_text;
use pgcurve_experiment::base::numbers::{counted, grouped, rounded, significant};
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::scenario::{Scenario, Written};
use pgcurve_observe::server::{Imported, Total};

use super::Matched;

const COMMENTS: [&str; 4] = [
    "Written by `pgcurve import`. `pgcurve run` simulates today's load, and `pgcurve capacity` finds the limit.",
    "`clients` are the connections that take the arriving transactions, and `idle` those that do nothing.",
    "`set` holds on any --machine. Take log_flush_us out to get that machine's own disk.",
    "`observed` is what the server did: transactions a second, and the mean sessions on each wait event.",
];
const GAPS_LISTED_MAX: usize = 8;
const KINDS_LISTED_MAX: usize = 12;

fn gap_sentences(imported: &Imported) -> Vec<String> {
    let share = |gaps: &[(String, f64)]| 100.0 * gaps.iter().fold(0.0, |sum, gap| sum + gap.1);
    let (listed, rest) = imported.gaps.split_at(imported.gaps.len().min(GAPS_LISTED_MAX));
    let all = match share(&imported.gaps) {
        _ if imported.has_unknown_gap => "an unknown share".to_owned(),
        ..0.05 if !imported.gaps.is_empty() => "under 0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    };
    let mut sentences = vec![format!("Not modelled: {all} of the statements' time.")];
    sentences.extend(listed.iter().map(|(what, share)| match share {
        0.0 => format!("{what}."),
        _ => format!("{:.1}%, {what}.", share * 100.0),
    }));
    sentences
        .extend((!rest.is_empty()).then(|| format!("{:.1}%, {} more.", share(rest), rest.len())));
    sentences
}

/// `origins` say where the settings' values come from, and `folder` is where the file will lie.
pub fn scenario_text(
    imported: &Imported,
    matched: &Matched,
    scenario: &Scenario,
    origins: &BTreeMap<&str, &str>,
    folder: &Path,
) -> String {
    let variant = &matched.variant;
    let mut fields = vec![("title", Written::of(&scenario.title))];
    fields.extend(variant.choices(folder));
    let mut changes = variant.changes();
    for (setting, _) in
        variant.changed_settings().iter().filter(|it| variant.lack_of(it.0).is_some())
    {
        changes.remove(setting.key);
    }
    let with_origin = |change: (String, String)| {
        let origin = origins.get(change.0.as_str()).unwrap_or(&"the server's setting");
        let (key, value) = Written::setting(change);
        (key, format!("{value} /* {origin} */"))
    };
    let has_gaps = !imported.gaps.is_empty() || imported.has_unknown_gap;
    let notes =
        gap_sentences(imported).into_iter().filter(|_| has_gaps).chain(imported.remarks.clone());
    fields.extend([
        ("clients", Written::of(&scenario.clients)),
        ("idle", Written::of(&scenario.idle_clients)),
        ("seed", Written::of(&scenario.seed)),
        ("runs", Written::of(&scenario.runs)),
        ("set", Written::map(changes.into_iter().map(with_origin))),
        ("notes", Written::List(notes.map(|note| Written::of(&note)).collect())),
    ]);
    fields.extend(imported.draft.is_measured.then(|| ("observed", observed(imported))));
    Written::scenario(&COMMENTS, fields)
}

fn observed(Imported { load, totals, .. }: &Imported) -> Written {
    let mut fields = Vec::from_iter(load.rate.map(|rate| ("rate", Written::of(&rounded(rate, 5)))));
    fields.extend(load.polls.map(|polls| ("polls", Written::of(&polls))));
    let waits = load.waits.iter().map(|(event, count)| (ron_text(event), significant(*count, 3)));
    fields.extend([
        ("same_load", Written::of(&load.are_samples_of_it)),
        ("waits", Written::map(waits)),
    ]);
    let in_words = |total: &Total| {
        let [reported, modelled] = [total.reported, total.modelled].map(|it| grouped(it.round()));
        let what = total.what;
        Written::of(&format!(
            "the server reported {reported} {what}, and the workload has {modelled}"
        ))
    };
    let unmatched = Vec::from_iter(totals.iter().filter(|it| it.disagrees()).map(in_words));
    fields.extend((!unmatched.is_empty()).then_some(("unmatched", Written::List(unmatched))));
    Written::Record(fields)
}

pub fn report(imported: &Imported, matched: &Matched, scenario: &Scenario) -> String {
    let variant = &matched.variant;
    let rate =
        imported.load.rate.map_or("an unknown number of".to_owned(), |rate| grouped(rate.round()));
    let opening = format!(
        "PostgreSQL {} on {}: {rate} transactions a second, on {}.",
        variant.postgres,
        variant.sheet.name,
        counted(scenario.highest_load().0, "connection")
    );
    let kinds = imported.draft.kinds(variant.sheet.value("core_speed"));
    let row = |&(name, share, statements, us): &(&str, f64, usize, f64)| {
        vec![
            name.to_owned(),
            format!("{:.1}%", share * 100.0),
            statements.to_string(),
            grouped(us.round()),
        ]
    };
    let mut mix = TextTable::new(
        &["transaction", "share", "statements", "CPU us"],
        kinds.iter().take(KINDS_LISTED_MAX).map(row),
        1..4,
    );
    mix.rows.extend(
        kinds
            .len()
            .checked_sub(KINDS_LISTED_MAX)
            .filter(|&more| more > 0)
            .map(|more| vec![format!("and {more} more")]),
    );
    let found = imported.load.choices.iter().chain(&matched.choices);
    let found = TextTable::new(
        &["setting", "value", "from"],
        found.map(|it| vec![it.key.to_owned(), it.value.clone(), it.origin.clone()]),
        0..0,
    );
    let gaps = gap_sentences(imported).join("\n  ");
    let parts = [opening, mix.to_string()].into_iter().chain(totals(imported, matched));
    Vec::from_iter(parts.chain([found.to_string(), gaps])).join("\n\n")
}

fn totals(imported: &Imported, matched: &Matched) -> Option<String> {
    let row = |total @ &Total { what, reported, modelled, .. }: &Total| {
        let remark = if total.disagrees() { "disagrees" } else { total.excuse() };
        vec![
            what.to_owned(),
            grouped(reported.round()),
            grouped(modelled.round()),
            remark.to_owned(),
        ]
    };
    let buffers = (imported.buffers > 0.0)
        .then(|| Total::of_buffers(imported.buffers, matched.buffers * imported.draft.count()));
    let table = TextTable::new(
        &["in all", "reported", "simulated", ""],
        imported.totals.iter().chain(&buffers).map(row),
        1..3,
    );
    (!imported.totals.is_empty()).then(|| table.to_string())
}
