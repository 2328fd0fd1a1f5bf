//! A table of measurements, with a row for each run or for each point.

mod headings;
mod units;

use pgcurve_experiment::input::table::{Numbers, Row, SEPARATORS, names_a_sum, rows};
use pgcurve_experiment::input::{InputError, Source};
use pgcurve_experiment::scenario::config::major_release;
use pgcurve_experiment::scenario::{CLIENTS_MAX, IDLE_CLIENTS_MAX};

use super::{Conditions, Measurements, Sample, count, rate, workload_named};
use headings::{Heading, headings};

const NEEDED: [&str; 2] = ["clients", "tps"];
const TEXTS: [&str; 4] = ["variant", "workload", "postgres", "protocol"];

fn has_column(header: &Row, name: &str) -> bool {
    headings(header).iter().flatten().any(|it| it.name == name && it.factor.is_some())
}

fn is_header(row: &Row) -> bool {
    NEEDED.iter().all(|name| has_column(row, name))
}

/// What people and spreadsheets put where there is no figure.
fn stands_for_nothing(cell: &str) -> bool {
    let letters = cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    ["", "na", "nan", "none", "null"].contains(&letters.as_str())
}

/// Such as `N/A`, `failed (exit 2)` or `#DIV/0!`. A slip such as `l2450` is no word.
fn tells_of_no_result(cell: &str) -> bool {
    let before_digits = cell.split(char::is_numeric).next().unwrap_or_default();
    before_digits == cell || before_digits.chars().filter(|c| c.is_alphabetic()).count() > 1
}

struct Sheet<'a> {
    header: &'a Row,
    columns: Vec<Column>,
}

struct Column {
    name: &'static str,
    place: usize,
    numbers: Numbers,
    factor: f64,
}

impl Column {
    fn new(name: &'static str, factor: f64, place: usize, rows: &[Row], separator: u8) -> Column {
        // The dots of `n.a.` are no decimal marks.
        let with_figures = rows.iter().filter(|row| !tells_of_no_result(row.cell(place)));
        let with_figures: Vec<Row> =
            with_figures.map(|row| Row { line: row.line, cells: row.cells.clone() }).collect();
        Column { name, place, numbers: Numbers::of_column(&with_figures, place, separator), factor }
    }

    fn filled<'a>(&self, row: &'a Row) -> Option<&'a str> {
        let is_blank = if TEXTS.contains(&self.name) { str::is_empty } else { stands_for_nothing };
        Some(row.cell(self.place)).filter(|cell| !is_blank(cell))
    }

    fn number(&self, row: &Row) -> Option<Result<f64, InputError>> {
        let number = self.numbers.read(self.name, self.filled(row)?);
        // 16.1 thousand is 16,100, with no remainder from the binary fractions.
        let scaled = |number: f64| (number * self.factor * 1e6).round() / 1e6;
        Some(if self.factor == 1.0 { number } else { number.map(scaled) })
    }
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
    let mut found = Measurements::default();
    for (place, heading) in headings(&rows[0]).into_iter().enumerate() {
        let Some(Heading { name, factor: Some(factor), .. }) = heading else {
            if rows[1..].iter().any(|row| !row.cell(place).is_empty()) {
                let reason =
                    format!("the column `{}`, whose meaning is not known", rows[0].cell(place));
                found.skip(source, rows[0].line, &reason);
            }
            continue;
        };
        if sheet.columns.iter().any(|known| known.name == name) {
            return Err(source.blame_line(
                rows[0].line,
                InputError::new(format!("two columns could be `{name}`")),
            ));
        }
        sheet.columns.push(Column::new(name, factor, place, &rows[1..], separator));
    }
    let is_ruled = |row: &Row| row.cells.iter().all(|cell| cell.chars().all(|c| "-:+".contains(c)));
    let mut above = Row { line: 0, cells: Vec::new() };
    for row in rows.iter().filter(|row| row.cells != rows[0].cells && !is_ruled(row)) {
        if row.cells.iter().any(|cell| names_a_sum(cell)) {
            found.skip(source, row.line, "the row sums up the others");
            continue;
        }
        let (row, inherited) = sheet.filled_from(&above, row);
        if let Some(reason) = sheet.lack_of_tps(&row) {
            found.skip(source, row.line, &reason);
            // A failed run may hold the merged cells of the runs below it.
            if sheet.column("clients").is_some_and(|clients| clients.filled(&row).is_some()) {
                above = row;
            }
            continue;
        }
        let sample = sheet.sample(&row).map_err(|error| source.blame_line(row.line, error))?;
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

/// Says what is wrong with a row that is nearly a header.
pub(super) fn refuse_faulty_header(source: &Source) -> Result<(), InputError> {
    let all = SEPARATORS.into_iter().flat_map(|separator| rows(source, separator));
    let mut faults = all
        .filter(|row| row.cells.len() > 1)
        .filter_map(|row| fault_of_header(&row).map(|error| source.blame_line(row.line, error)));
    faults.next().map_or(Ok(()), Err)
}

fn fault_of_header(header: &Row) -> Option<InputError> {
    let headings = headings(header);
    let of_unknown_unit = |name: &str| {
        let is_it =
            |it: &Option<Heading>| it.is_some_and(|it| it.name == name && it.factor.is_none());
        let found = headings.iter().zip(&header.cells).filter(|(heading, _)| is_it(heading));
        found.map(|(_, cell)| cell.escape_debug()).collect::<Vec<_>>()
    };
    if let [cell] = &of_unknown_unit("clients")[..]
        && has_column(header, "tps")
    {
        let error = InputError::new(format!("the unit of the column `{cell}` is not known"));
        return Some(error.help("call it `clients` if it holds the number of clients"));
    }
    has_column(header, "clients").then(|| match &of_unknown_unit("tps")[..] {
        [cell] => InputError::new(format!("the unit of the column `{cell}` is not known")).help(
            "call it `tps` if it holds transactions a second; `k tps` and `tx/min` are converted",
        ),
        _ => InputError::new("this table has a column `clients`, but none is called `tps`")
            .help("give one column of rates, and tell runs apart in a column `variant`"),
    })
}

impl Sheet<'_> {
    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    fn lack_of_tps(&self, row: &Row) -> Option<String> {
        let tps = self.column("tps")?;
        let cell = row.cell(tps.place);
        let is_zero = tps.number(row) == Some(Ok(0.0));
        match cell {
            "" => Some("the row has no tps".to_owned()),
            _ if is_zero || tells_of_no_result(cell) => {
                Some(format!("the row has no tps, but `{}`", cell.escape_debug()))
            }
            _ => None,
        }
    }

    /// A spreadsheet saves a merged cell once, and leaves the rest blank. Also returns their names.
    fn filled_from(&self, above: &Row, row: &Row) -> (Row, Vec<&'static str>) {
        const OFTEN_MERGED: [&str; 5] = ["variant", "workload", "postgres", "protocol", "scale"];
        let (mut cells, mut inherited) = (row.cells.clone(), Vec::new());
        cells.resize(cells.len().max(self.header.cells.len()), String::new());
        for &Column { name, place, .. } in
            self.columns.iter().filter(|it| OFTEN_MERGED.contains(&it.name))
        {
            if cells[place].is_empty() && !above.cell(place).is_empty() {
                cells[place] = above.cell(place).to_owned();
                inherited.push(name);
            }
        }
        (Row { line: row.line, cells }, inherited)
    }

    fn sample(&self, row: &Row) -> Result<Sample, InputError> {
        if row.cells.iter().skip(self.header.cells.len()).any(|cell| !cell.is_empty()) {
            return Err(InputError::new("the row has more cells than the header")
                .help("a number with a comma in it needs quotes"));
        }
        let text = |name: &str| self.column(name)?.filled(row);
        let number = |name: &str| self.column(name)?.number(row);
        let tps = |name: &str| number(name).map(|number| rate(name, number?)).transpose();
        let whole = |name: &str, least: u32, most: u32| {
            number(name).map(|number| count(name, number?, least, most)).transpose()
        };
        let workload = text("workload").and_then(workload_named);
        Ok(Sample {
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
            tps: tps("tps")?.ok_or_else(|| InputError::new("the row has no `tps`"))?,
            tps_low: tps("tps_low")?,
            tps_high: tps("tps_high")?,
            ..Sample::default()
        })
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

    fn runs(table: &str) -> Result<Measurements, InputError> {
        super::super::read(&Source::built_in("runs", table))
    }

    #[test]
    fn a_unit_in_a_heading_is_honoured() {
        let cases = [
            (1.0, "TPS (tx/s)|tps [1/s]|Throughput, txn/sec|Throughput in TPS|tx/s|TPS (s⁻¹)"),
            (1.0, "Avg TPS (transactions per second)|TPS (higher is better)|throughput_tps"),
            (1e3, "kTPS|TPS (k)|Throughput (k tps)|TPS (×1,000)|tps (thousands)|TPS (10³ tx/s)"),
            (1e6, "Throughput (M tx/s)|TPS (millions)"),
            (1.0 / 60.0, "TPM|Throughput (per minute)|tps/min|transactions per minute"),
            (1e3 / 60.0, "Throughput (ktpm)"),
        ];
        for (factor, headings) in cases {
            for heading in headings.split('|') {
                let found = runs(&format!("Clients (connections);{heading}\n8;120\n")).unwrap();
                let sample = &found.samples[0];
                assert!(
                    sample.clients == 8 && (sample.tps - 120.0 * factor).abs() < 1e-6,
                    "{heading}"
                );
            }
        }
    }

    #[test]
    fn a_unit_that_is_not_understood_is_named() {
        let unknown =
            "TPS (%)|Throughput (MB/s)|Throughput (queries/s)|TPS per client|TPS (千)|TPS/1000";
        for heading in unknown.split('|') {
            let error = runs(&format!("clients;{heading}\n8;120\n")).unwrap_err().to_string();
            assert!(error.contains(&format!("unit of the column `{heading}`")), "{error}");
        }
        let error = runs("clients (per thread);tps\n8;120\n").unwrap_err().to_string();
        assert!(error.contains("`clients (per thread)`"), "{error}");
        let found = runs("clients;TPS (tx/s);TPS (stddev);idle %;tpm\n8;120;3;40;7200\n").unwrap();
        assert_eq!((found.samples[0].tps, found.samples[0].idle_clients), (120.0, 0));
        assert_eq!(found.skipped.len(), 3);
    }

    #[test]
    fn a_failed_run_is_left_out_with_a_warning() {
        for cell in ["N/A", "n.a.", "-", "—", "failed, OOM", "error 53300", "#DIV/0!", "NaN", "0"]
        {
            let table = format!("variant,clients,tps,threads\na,1,{cell}\n,2,12.450,N/A\n");
            let found = runs(&table).unwrap();
            let [sample] = &found.samples[..] else { panic!("{cell}: {found:?}") };
            assert_eq!((sample.tps, sample.conditions.variant.as_deref()), (12.45, Some("a")));
            assert!(found.skipped[0].starts_with("runs:2: the row has no tps"), "{cell}");
        }
        assert!(runs("clients,tps\n1,l2450\n").is_err());
    }
}
