//! A map's files, and its text within 72 columns.

use std::collections::BTreeSet;
use std::io;

use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::base::numbers::{
    counted, grouped, in_percent, signed_percent, significant,
};
use pgcurve_experiment::base::sheets::{as_text, csv_of};
use pgcurve_experiment::results::comparison::Verdict;
use pgcurve_experiment::results::map::{Cell, Heading, Map, Row, Trial};

use super::mail::{
    WIDTH, command_lines, confirming_text, for_the_list, name_of_event, name_of_lock, named_files,
};
use super::plot::{HeatMap, Picture};
use super::summary::{printable, wrapped};

const CELL_WIDTH: usize = 12;
const CELLS_ACROSS: usize = 4;
const LABEL_WIDTH: usize = WIDTH - CELLS_ACROSS * CELL_WIDTH;

pub const MAP_FILES: [&str; 5] = ["map.txt", "map.csv", "map.json", "map.svg", "map.png"];

pub fn write_map(map: &Map, command: &str, folder: &Folder) -> io::Result<()> {
    let picture = HeatMap { map, answer: answer(map) };
    let text = map_text(map, command).into_bytes();
    let contents = [
        text,
        csv(map)?,
        serde_json::to_vec_pretty(map)?,
        picture.svg()?.into_bytes(),
        picture.png()?,
    ];
    folder.write(&MAP_FILES.into_iter().zip(contents).collect::<Vec<_>>())
}

pub fn map_text(map: &Map, command: &str) -> String {
    let basis = &map.basis;
    let [base, patch] = &basis.builds;
    let idle = basis.scenario.idle_clients.last().filter(|&&idle| idle > 0);
    let idle = idle
        .map(|idle| format!(" There are {idle} idle connections throughout."))
        .unwrap_or_default();
    let opening = [
        answer(map).join(" "),
        format!(
            "{}. Simulated by pgcurve {}, not measured.{idle}",
            basis.scenario.title, basis.pgcurve_version
        ),
        format!("Base: {base}. Patch: {patch}."),
    ];
    let mut parts: Vec<String> = opening.iter().map(|text| wrapped(text, WIDTH)).collect();
    parts.extend(cost_alone(map).iter().chain(&tried(map)).map(|text| wrapped(text, WIDTH)));
    parts.extend(map.panels().map(|(workload, rows)| table(map, workload, rows)));
    let probed = map.rows.iter().flat_map(|row| row.probes.iter().map(move |cell| (row, cell)));
    let between = probed.clone().count();
    let losses: Vec<String> = probed
        .filter(|it| it.1.verdict == Verdict::Slower)
        .map(|(row, cell)| format!("{} for {}", signed_percent(cell.gain), place(row, cell)))
        .collect();
    let mut closing = vec![legend(map)];
    closing.extend((between > 0).then(|| {
        format!(
            "In search of a loss, it has also tried {} between the columns.",
            counted(between as u32, "case")
        )
    }));
    closing.extend((!losses.is_empty()).then(|| format!("There it loses: {}.", losses.join("; "))));
    let mut cases = sure_cases(map);
    if map.judged(Verdict::Slower).next().is_none() {
        // The commands also carry the user's scripts.
        let has_scripts = !basis.scenario.variants[0].scripts.is_empty();
        let telling = map.cells().filter(|it| has_scripts || !it.1.is_same);
        let lowest = telling.min_by(|a, b| a.1.gain.total_cmp(&b.1.gain));
        // The commands of a case also run one client.
        let is_told = |(row, cell): &(&Row, &Cell)| {
            cell.verdict == Verdict::Faster
                || cell.clients == 1 && cases.iter().any(|it| it.0.0.workload == row.workload)
        };
        let lowest = lowest.filter(|it| !is_told(it));
        cases.extend(lowest.map(|it| (it, "lowest result")));
    }
    let doubts = BTreeSet::from_iter(cases.iter().flat_map(|((row, _), _)| &row.doubts));
    parts.extend(closing.iter().chain(doubts).chain(&basis.caveats).map(|text| for_the_list(text)));
    parts.extend(cases.into_iter().flat_map(|((row, cell), name)| case(map, row, cell, name)));
    parts.extend(named_files(&basis.scenario, command));
    parts.extend(["This command makes the map again:".to_owned(), command_lines(command)]);
    printable(&parts.join("\n\n")) + "\n"
}

fn largest<'a>(cells: impl Iterator<Item = (&'a Row, &'a Cell)>) -> Option<(&'a Row, &'a Cell)> {
    cells.max_by(|a, b| a.1.gain.abs().total_cmp(&b.1.gain.abs()))
}

/// The largest gain and loss, each followed by the largest that pgbench can check, if it cannot.
fn sure_cases(map: &Map) -> Vec<((&Row, &Cell), &'static str)> {
    let names = [
        (Verdict::Faster, "best case", "best case with SQL"),
        (Verdict::Slower, "worst case", "worst case with SQL"),
    ];
    let has_sql = |it: &(&Row, &Cell)| !it.1.real_commands.is_empty();
    let mut cases = Vec::new();
    for (verdict, name, name_with_sql) in names {
        let Some(extreme) = largest(map.judged(verdict)) else { continue };
        cases.push((extreme, name));
        let with_sql = largest(map.judged(verdict).filter(has_sql)).filter(|_| !has_sql(&extreme));
        cases.extend(with_sql.map(|it| (it, name_with_sql)));
    }
    cases
}

fn closer_look(row: &Row, cell: &Cell) -> String {
    format!("{} --clients {}", row.command, cell.clients)
}

/// What explains the largest gain or loss, and how to check it.
fn case(map: &Map, row: &Row, cell: &Cell, name: &str) -> Vec<String> {
    if row.command.is_empty() {
        return Vec::new();
    }
    let sleeps = cell.sleeps.as_ref().map(|(lock, sleeps)| {
        let [base, patch] = sleeps.map(|it| grouped(it.round()));
        let lock = name_of_lock(lock, &map.basis.scenario.variants[0]);
        format!(" In 1,000 transactions, the sleeps on {lock} go from {base} to {patch}.")
    });
    let time = cell.time.as_ref().map(|(activity, us)| {
        let [base, patch] = us.map(|it| significant(it, 3));
        let activity = name_of_event(activity, &map.basis.scenario.variants[0]);
        format!(" A transaction's time in {activity} goes from {base} to {patch} us.")
    });
    let [time, sleeps] = [time, sleeps].map(Option::unwrap_or_default);
    let place = place(row, cell);
    let opening = format!("The {name} is {place}.{time}{sleeps} This command looks closer:");
    let request =
        format!("To check the {name} on a real machine, run these without and with the patch");
    let real = confirming_text(&request, &cell.real_commands).unwrap_or_else(|| {
        let lack = format!("pgcurve has no SQL of {}, and so no pgbench commands.", row.workload);
        wrapped(&lack, WIDTH)
    });
    vec![wrapped(&opening, WIDTH), command_lines(&closer_look(row, cell)), real]
}

fn cost_alone(map: &Map) -> Option<String> {
    let alone = map.cells().filter(|it| it.1.clients == 1);
    let rank = |cell: &Cell| (cell.is_same, cell.verdict != Verdict::Slower);
    let (row, cell) =
        alone.min_by(|a, b| rank(a.1).cmp(&rank(b.1)).then(a.1.gain.total_cmp(&b.1.gain)))?;
    if cell.is_same {
        return Some("With one client no run reached the change.".to_owned());
    }
    let is_modelled = map.basis.scenario.variants.iter().all(|it| it.build.is_none());
    let doubt = if is_modelled {
        " The model lacks a patch's own instructions, so it can miss a small loss there."
    } else {
        ""
    };
    let [low, high] = [cell.range.0, cell.range.1].map(signed_percent);
    Some(format!(
        "With one client, the patch's worst result is {}, for \"{}\" on {}: {} (expect {low} to {high} on a real server).{doubt}",
        signed_percent(cell.gain),
        row.workload,
        row.machine,
        cell.verdict
    ))
}

fn tried(map: &Map) -> Option<String> {
    let names = |is_reached: bool| {
        let trials = map.basis.only_tried.iter().filter(|it| it.is_reached == is_reached);
        Vec::from_iter(trials.filter(|it| it.loss.is_none()).map(|it| it.workload.clone()))
    };
    let with_loss = |it: &Trial| Some(format!("{} ({})", it.workload, signed_percent(it.loss?)));
    let losing = Vec::from_iter(map.basis.only_tried.iter().filter_map(with_loss));
    let sentence = |opening: &str, names: &[String]| {
        (!names.is_empty()).then(|| format!("{opening}: {}.", names.join(", ")))
    };
    let sentences = [
        sentence("In short trials it also lost in", &losing),
        sentence("These workloads were only tried briefly", &names(true)),
        sentence("These did not run the patched code in a short trial", &names(false)),
        sentence(
            "These were not tried, because a machine or a build cannot run them",
            &map.basis.untried,
        ),
    ];
    sentences.into_iter().flatten().reduce(|one, other| format!("{one} {other}"))
}

fn legend(map: &Map) -> String {
    let unsteady = if map.cells().all(|it| it.1.is_steady) {
        ""
    } else {
        " A ? marks runs that reached no steady state, and so give no verdict."
    };
    let conditions = match &map.basis.conditions[..] {
        [] => String::new(),
        all => format!(
            " So that neither the planner nor the disk hides the patch, both sides have {}.",
            all.join(", ")
        ),
    };
    format!(
        "Each cell is the gain in percent, and in brackets how far the noise reaches towards zero. A * marks a difference of 1% or more that is beyond the noise, and = a case that never ran the patched code.{unsteady} \
         A cell has up to {} pairs of runs. The intervals are 95% ones, widened for the number of cells.{conditions}",
        map.basis.looks.last().copied().unwrap_or_default()
    )
}

fn place(row: &Row, cell: &Cell) -> String {
    format!("\"{}\" on {} at {}", row.workload, row.machine, counted(cell.clients, "client"))
}

/// The best gain and the worst regression.
fn answer(map: &Map) -> Vec<String> {
    if map.cells().all(|it| it.1.is_same) {
        return vec![
            "No workload on this map reaches the change: it changed no step of any run, so the map says nothing of what it gains or costs.".to_owned(),
        ];
    }
    let cases = counted(map.cells().count() as u32, "case");
    let sentence = |verdict: Verdict, opening: &str, most: &str| {
        let count = map.judged(verdict).count();
        let (row, cell) = largest(map.judged(verdict))?;
        let [low, high] = [cell.range.0, cell.range.1].map(signed_percent);
        let may_vanish = cell.range.0 < 0.0 && cell.range.1 > 0.0;
        let doubt = if may_vanish { ", so it may not show there" } else { "" };
        Some(format!(
            "{opening} in {count} of {cases}. The {most} is {}, for {} (expect {low} to {high} on a real server{doubt}).",
            signed_percent(cell.gain),
            place(row, cell)
        ))
    };
    let unseen = || {
        let noisiest = map.cells().min_by(|a, b| a.1.interval.0.total_cmp(&b.1.interval.0));
        let hidden = noisiest.filter(|it| it.1.interval.0 < 0.0).map(|(row, cell)| {
            let loss = (-100.0 * cell.interval.0).ceil();
            format!(" Noise could hide a loss of up to {loss:.0}%, for {}.", place(row, cell))
        });
        let hidden = hidden.unwrap_or_default();
        let judged = map.cells().filter(|it| !it.1.is_same && it.1.is_steady).count();
        let judged = counted(judged as u32, "case");
        format!("It has no sure loss in the {judged} that ran the changed code.{hidden}")
    };
    vec![
        sentence(Verdict::Faster, "The patch wins", "best")
            .unwrap_or(format!("The patch wins in none of {cases}.")),
        sentence(Verdict::Slower, "It loses", "worst regression").unwrap_or_else(unseen)
            + &unjudged(map).unwrap_or_default(),
    ]
}

/// A patch that makes a run collapse also keeps it from settling, which must not hide the loss.
fn unjudged(map: &Map) -> Option<String> {
    let cells = || map.cells().filter(|it| !it.1.is_same && !it.1.is_steady);
    let count = Some(cells().count() as u32).filter(|&it| it > 0)?;
    let worst = largest(map.judged(Verdict::Slower)).map_or(0.0, |it| it.1.gain);
    let worse = largest(cells().filter(|it| it.1.interval.1 < 0.0 && it.1.gain < worst));
    let worse = worse.map(|(row, cell)| {
        format!(" One of them points to {}, for {}.", signed_percent(cell.gain), place(row, cell))
    });
    let (cases, worse) = (counted(count, "case"), worse.unwrap_or_default());
    Some(format!(" In {cases} the runs reached no steady state, and give no verdict.{worse}"))
}

/// A percentage in at most four characters, but for its sign.
pub(super) fn brief(share: f64) -> String {
    let percent = in_percent(share, 1);
    format!("{percent:+.*}", usize::from(percent.abs() < 9.95))
}

fn cell_text(cell: &Cell) -> String {
    let mark = match cell.verdict {
        _ if !cell.is_steady => '?',
        verdict if verdict.is_clear() => '*',
        _ => ' ',
    };
    let nearer_zero = if cell.gain < 0.0 { cell.interval.1 } else { cell.interval.0 };
    let reach = brief((cell.gain - nearer_zero).abs());
    if cell.is_same {
        "= ".to_owned()
    } else {
        format!("{} ({}){mark}", brief(cell.gain), &reach[1..])
    }
}

fn table(map: &Map, workload: &Heading, rows: &[Row]) -> String {
    let line = |label: &str, cells: Vec<String>| {
        let label: String = label.chars().take(LABEL_WIDTH).collect();
        let cells: String = cells.iter().map(|cell| format!("{cell:>CELL_WIDTH$}")).collect();
        format!("{label:LABEL_WIDTH$}{cells}").trim_end().to_owned()
    };
    let mut lines = vec![wrapped(&format!("{} ({})", workload.name, workload.detail), WIDTH)];
    for (part, loads) in map.basis.loads.chunks(CELLS_ACROSS).enumerate() {
        lines.push(line("  clients", loads.iter().map(|load| format!("{load} ")).collect()));
        for (machine, row) in map.basis.machines.iter().zip(rows) {
            let cells = row.cells.iter().skip(part * CELLS_ACROSS).take(CELLS_ACROSS);
            lines.push(line(
                &format!("  {} {}", machine.name, machine.detail),
                cells.map(cell_text).collect(),
            ));
        }
    }
    lines.join("\n")
}

fn csv(map: &Map) -> io::Result<Vec<u8>> {
    let header = "machine,workload,clients,base_tps,gain_percent,gain_low_percent,gain_high_percent,\
                  range_low_percent,range_high_percent,verdict,pairs,steady,command";
    let line = |(row, cell): (&Row, &Cell)| {
        let mut line = vec![
            as_text(&row.machine),
            as_text(&row.workload),
            cell.clients.to_string(),
            significant(cell.base_tps, 6),
        ];
        let shares = [cell.gain, cell.interval.0, cell.interval.1, cell.range.0, cell.range.1];
        line.extend(shares.map(|share| format!("{:.2}", in_percent(share, 2))));
        line.extend([
            cell.verdict.to_string(),
            cell.pairs.to_string(),
            if cell.is_steady { "yes" } else { "no" }.to_owned(),
            as_text(&closer_look(row, cell)),
        ]);
        line
    };
    csv_of(header, map.cells().map(line))
}
