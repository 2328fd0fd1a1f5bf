//! A table of measurements, with a row for each run or for each point.

use super::{Conditions, Measurements, Sample, count, rate, workload_named};
use crate::input::table::{Numbers, Row, SEPARATORS, names_a_sum, rows};
use crate::input::{InputError, Source};
use crate::scenario::config::major_release;
use crate::scenario::{CLIENTS_MAX, IDLE_CLIENTS_MAX};

/// Each column, and the other names that people give it.
const COLUMNS: [(&str, &[&str]); 12] = [
    ("clients", &["client", "numberofclients", "clientcount", "connections", "c"]),
    (
        "tps",
        &[
            "throughput",
            "transactionspersecond",
            "tpsexcludingconnections",
            "tpsexcludingconnectionsestablishing",
            "tpswithoutinitialconnectiontime",
        ],
    ),
    ("tps_low", &["tpslow", "tpsmin", "mintps"]),
    ("tps_high", &["tpshigh", "tpsmax", "maxtps"]),
    ("idle_clients", &["idleclients", "idle", "idleconnections"]),
    ("threads", &["numberofthreads", "jobs", "j"]),
    ("variant", &[]),
    ("workload", &["testtype", "transactiontype"]),
    ("postgres", &["release", "pgversion", "postgresversion", "serverversion"]),
    ("partitions", &[]),
    ("protocol", &["querymode"]),
    ("scale", &["scalingfactor", "scalefactor"]),
];

fn column_named(heading: &str) -> Option<&'static str> {
    let plain: String =
        heading.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
    let known =
        COLUMNS.iter().find(|(name, others)| *name == plain || others.contains(&plain.as_str()));
    known.map(|(name, _)| *name)
}

/// By its place. A heading such as `Avg TPS` counts only where none has the plain name.
fn columns_in(header: &Row) -> Vec<Option<&'static str>> {
    const FILLERS: [&str; 9] =
        ["avg", "average", "mean", "median", "measured", "pgbench", "num", "no", "concurrent"];
    let exact: Vec<Option<&str>> = header.cells.iter().map(|cell| column_named(cell)).collect();
    let loose = |heading: &String| {
        let heading = heading.to_lowercase();
        let words =
            heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !FILLERS.contains(word));
        column_named(&words.collect::<String>()).filter(|name| !exact.contains(&Some(name)))
    };
    exact.iter().zip(&header.cells).map(|(name, heading)| name.or_else(|| loose(heading))).collect()
}

fn is_header(row: &Row) -> bool {
    let columns = columns_in(row);
    ["clients", "tps"].iter().all(|name| columns.contains(&Some(name)))
}

struct Sheet<'a> {
    header: &'a Row,
    columns: Vec<(&'static str, usize, Numbers)>,
}

/// Nothing if the file has no such table.
pub(super) fn read(source: &Source) -> Result<Option<Measurements>, InputError> {
    let with_header = |separator: u8| {
        let mut rows = rows(source, separator);
        rows.drain(..rows.iter().position(is_header)?);
        Some((rows, separator))
    };
    let Some((rows, separator)) = SEPARATORS.into_iter().find_map(with_header) else {
        return Ok(None);
    };
    let mut sheet = Sheet { header: &rows[0], columns: Vec::new() };
    let (mut found, names) = (Measurements::default(), columns_in(&rows[0]));
    for (place, name) in names.into_iter().enumerate() {
        let Some(name) = name else {
            if rows[1..].iter().any(|row| !row.cell(place).is_empty()) {
                let reason =
                    format!("the column `{}`, whose meaning is not known", rows[0].cell(place));
                found.skip(source, rows[0].line, &reason);
            }
            continue;
        };
        if sheet.columns.iter().any(|known| known.0 == name) {
            return Err(source.blame_line(
                rows[0].line,
                InputError::new(format!("two columns could be `{name}`")),
            ));
        }
        sheet.columns.push((name, place, Numbers::of_column(&rows[1..], place, separator)));
    }
    let is_ruled = |row: &Row| row.cells.iter().all(|cell| cell.chars().all(|c| "-:+".contains(c)));
    let mut above = Row { line: 0, cells: Vec::new() };
    for row in rows.iter().filter(|row| row.cells != rows[0].cells && !is_ruled(row)) {
        if row.cells.iter().any(|cell| names_a_sum(cell)) {
            found.skip(source, row.line, "the row sums up the others");
            continue;
        }
        let (row, inherited) = sheet.filled_from(&above, row);
        let Some(sample) =
            sheet.sample(&row).map_err(|error| source.blame_line(row.line, error))?
        else {
            found.skip(source, row.line, "the row has no tps");
            continue;
        };
        let place = format!("{}:{}", source.name, row.line);
        found.doubts.extend(
            inherited
                .iter()
                .map(|name| format!("{place}: `{name}` is blank, and is taken from the row above")),
        );
        let is_outside = sample.tps_low > Some(sample.tps)
            || sample.tps_high.is_some_and(|high| high < sample.tps);
        found.doubts.extend(
            is_outside.then(|| format!("{place}: `tps` is not between `tps_low` and `tps_high`")),
        );
        found.samples.push(sample);
        above = row;
    }
    Ok(Some(found))
}

pub(super) fn refuse_header_without_tps(source: &Source) -> Result<(), InputError> {
    let mut all = SEPARATORS.into_iter().flat_map(|separator| rows(source, separator));
    all.find(|row| row.cells.len() > 1 && columns_in(row).contains(&Some("clients"))).map_or(
        Ok(()),
        |header| {
            let error =
                InputError::new("this table has a column `clients`, but none is called `tps`");
            Err(source.blame_line(
                header.line,
                error.help("give one column of rates, and tell runs apart in a column `variant`"),
            ))
        },
    )
}

impl Sheet<'_> {
    /// A spreadsheet saves a merged cell once, and leaves the rest blank. Also returns their names.
    fn filled_from(&self, above: &Row, row: &Row) -> (Row, Vec<&'static str>) {
        const OFTEN_MERGED: [&str; 5] = ["variant", "workload", "postgres", "protocol", "scale"];
        let (mut cells, mut inherited) = (row.cells.clone(), Vec::new());
        cells.resize(cells.len().max(self.header.cells.len()), String::new());
        for &(name, place, _) in self.columns.iter().filter(|it| OFTEN_MERGED.contains(&it.0)) {
            if cells[place].is_empty() && !above.cell(place).is_empty() {
                cells[place] = above.cell(place).to_owned();
                inherited.push(name);
            }
        }
        (Row { line: row.line, cells }, inherited)
    }

    fn sample(&self, row: &Row) -> Result<Option<Sample>, InputError> {
        if row.cells.iter().skip(self.header.cells.len()).any(|cell| !cell.is_empty()) {
            return Err(InputError::new("the row has more cells than the header")
                .help("a number with a comma in it needs quotes"));
        }
        let filled = |name: &str| {
            let &(_, place, numbers) = self.columns.iter().find(|column| column.0 == name)?;
            Some((row.cell(place), numbers)).filter(|(cell, _)| !cell.is_empty())
        };
        let text = |name: &str| filled(name).map(|(cell, _)| cell);
        let number = |name: &str| filled(name).map(|(cell, numbers)| numbers.read(name, cell));
        let tps = |name: &str| number(name).map(|number| rate(name, number?)).transpose();
        let whole = |name: &str, least: u32, most: u32| {
            number(name).map(|number| count(name, number?, least, most)).transpose()
        };
        let Some(middle) = tps("tps")? else { return Ok(None) };
        let workload = text("workload").and_then(workload_named);
        Ok(Some(Sample {
            conditions: Conditions {
                variant: text("variant").map(|name| name.trim_start_matches('\'').to_owned()),
                release: text("postgres").map(|name| {
                    major_release(name.trim_start_matches(char::is_alphabetic).trim())
                        .unwrap_or(name.to_owned())
                }),
                partitions: whole("partitions", 0, 1_000_000)?,
                workload,
                script: text("workload").filter(|_| workload.is_none()).map(str::to_owned),
                protocol: text("protocol").map(str::to_lowercase),
                scale: whole("scale", 1, 1_000_000)?.map(u64::from),
            },
            clients: whole("clients", 1, CLIENTS_MAX)?
                .ok_or_else(|| InputError::new("the row has no `clients`"))?,
            idle_clients: whole("idle_clients", 0, IDLE_CLIENTS_MAX)?.unwrap_or(0),
            threads: whole("threads", 1, CLIENTS_MAX)?,
            tps: middle,
            tps_low: tps("tps_low")?,
            tps_high: tps("tps_high")?,
            ..Sample::default()
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_totals_is_left_out_with_a_warning() {
        let source = Source::built_in("runs", "variant,clients,tps\na,1,10\na,8,70\nTotal,9,80\n");
        let found = read(&source).unwrap().unwrap();
        assert_eq!(found.samples.iter().map(|sample| sample.clients).collect::<Vec<_>>(), [1, 8]);
        assert_eq!(found.skipped, ["runs:4: the row sums up the others"]);
    }
}
