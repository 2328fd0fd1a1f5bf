//! The imported scenario, as a commented file and as text for the terminal.

use std::path::Path;

use pgcurve_experiment::base::files::ron_text;
use pgcurve_experiment::base::numbers::{counted, grouped, significant};
use pgcurve_experiment::base::text_table::TextTable;
use pgcurve_experiment::scenario::Scenario;
use pgcurve_observe::server::Imported;

use super::Matched;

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
    sentences.extend(listed.iter().map(|(what, share)| format!("{:.1}%, {what}.", share * 100.0)));
    sentences
        .extend((!rest.is_empty()).then(|| format!("{:.1}%, {} more.", share(rest), rest.len())));
    sentences
}

/// `origin_of` says where a setting's value comes from, and `folder` is where the file will lie.
pub fn scenario_text(
    imported: &Imported,
    matched: &Matched,
    scenario: &Scenario,
    origin_of: impl Fn(&str) -> String,
    folder: &Path,
) -> String {
    let variant = &matched.variant;
    let mut lines = vec![
        "// Written by `pgcurve import`. `pgcurve run` simulates today's load, and `pgcurve capacity` finds the limit.".to_owned(),
        format!("Scenario(\n    format: 1,\n    title: {},", ron_text(&scenario.title)),
    ];
    lines.extend(variant.choices(folder).iter().map(|(key, value)| format!("    {key}: {value},")));
    lines.push(
        "    // The connections that take the arriving transactions, and those that do nothing."
            .to_owned(),
    );
    lines.push(format!(
        "    clients: {:?},\n    idle: {:?},",
        scenario.clients, scenario.idle_clients
    ));
    lines.push(format!("    seed: {},\n    runs: {},", scenario.seed, scenario.runs));
    lines.push("    // These hold on any --machine. Take log_flush_us out to get that machine's own disk.\n    set: {".to_owned());
    let settings = variant.changed_settings();
    let is_in_vain =
        |key: &str| settings.iter().any(|(it, _)| it.key == key && variant.lack_of(it).is_some());
    for (key, value) in variant.changes() {
        let plain = key.trim_matches('"');
        lines.extend(
            (!is_in_vain(plain))
                .then(|| format!("        {key}: {value}, // {}", origin_of(plain))),
        );
    }
    lines.push("    },\n    notes: [".to_owned());
    let notes = gap_sentences(imported)
        .into_iter()
        .filter(|_| !imported.gaps.is_empty() || imported.has_unknown_gap)
        .chain(imported.remarks.iter().cloned());
    lines.extend(notes.map(|note| format!("        {},", ron_text(&note))));
    lines.push("    ],".to_owned());
    let load = &imported.load;
    if imported.draft.is_measured {
        lines.push("    // What the server did: transactions a second, and the mean number of sessions on each wait event.\n    observed: (".to_owned());
        lines.extend(load.rate.map(|rate| format!("        rate: {},", significant(rate, 5))));
        lines.extend(load.polls.map(|polls| format!("        polls: {polls},")));
        lines.push(format!("        same_load: {},\n        waits: {{", load.are_samples_of_it));
        lines.extend(load.waits.iter().map(|(event, count)| {
            format!("            {}: {},", ron_text(event), significant(*count, 3))
        }));
        lines.push("        },\n    ),".to_owned());
    }
    lines.join("\n") + "\n)\n"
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
    [opening, mix.to_string(), found.to_string(), gaps].join("\n\n")
}
