//! What psql prints: aligned tables, expanded records and CSV, once or over and over under `\watch`.
//! The same as Markdown or JSON.

use std::collections::BTreeMap;

use serde_json::Value;
use unicode_width::UnicodeWidthChar;

use super::table::{Numbers, Row, SEPARATORS, names_a_sum};
use super::{InputError, Source};

const BARS: [char; 2] = ['|', '│'];
const CROSSINGS: [char; 2] = ['+', '┼'];
/// It ends a cell that goes on in the next line.
const GOES_ON: [char; 2] = ['+', '↵'];

/// The result of one query.
pub struct Listing<'a> {
    pub source: &'a Source,
    /// In small letters.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    line: usize,
    separator: u8,
}

/// One column of a listing.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    source: &'a Source,
    name: &'a str,
    place: usize,
    numbers: Numbers,
}

impl<'a> Listing<'a> {
    fn new(source: &'a Source, line: usize, header: &[String], separator: u8) -> Listing<'a> {
        let columns =
            header.iter().map(|name| name.trim().to_lowercase().replace(' ', "_")).collect();
        Listing { source, columns, rows: Vec::new(), line, separator }
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column == name)
    }

    /// The first of these that it has.
    pub fn column(&self, names: &[&str]) -> Option<Column<'_>> {
        let place = names.iter().find_map(|name| self.columns.iter().position(|it| it == name))?;
        let numbers = Numbers::like(self.rows.iter().map(|row| row.cell(place)), self.separator);
        Some(Column { source: self.source, name: &self.columns[place], place, numbers })
    }

    /// The first of these that it has, which holds whole numbers, so that any mark sets off thousands.
    pub fn counts(&self, names: &[&str]) -> Result<Column<'_>, InputError> {
        let column = self.required(names)?;
        Ok(Column {
            numbers: column.numbers.whole(self.rows.iter().map(|it| column.text(it))),
            ..column
        })
    }

    pub fn required(&self, names: &[&str]) -> Result<Column<'_>, InputError> {
        let lack = || InputError::new(format!("the column `{}` is missing", names[0]));
        self.column(names).ok_or_else(|| self.source.blame_line(self.line, lack()))
    }

    /// A cell's text, which is empty where the column is missing.
    pub fn text<'r>(&self, row: &'r Row, name: &str) -> &'r str {
        self.columns.iter().position(|it| it == name).map_or("", |place| row.cell(place))
    }

    fn check(self) -> Result<Listing<'a>, InputError> {
        let names = self.columns.iter().enumerate();
        let mut twins =
            names.filter(|(place, name)| !name.is_empty() && self.columns[..*place].contains(name));
        // A join repeats its key, which does no harm.
        let differs = |(place, name): &(usize, &String)| {
            self.rows.iter().any(|row| row.cell(*place) != self.text(row, name))
        };
        match twins.find(differs) {
            Some((_, name)) => {
                let error = InputError::new(format!("two columns are named `{name}`"));
                Err(self.source.blame_line(self.line, error))
            }
            None => Ok(self),
        }
    }
}

impl Column<'_> {
    pub fn name(&self) -> &str {
        self.name
    }

    pub fn text<'r>(&self, row: &'r Row) -> &'r str {
        row.cell(self.place)
    }

    /// A count or a time, unless the cell is null.
    pub fn amount(&self, row: &Row) -> Result<Option<f64>, InputError> {
        let cell = self.text(row);
        let amount = |number: f64| match number {
            0.0..1e18 => Ok(number),
            _ => Err(InputError::new(format!("`{}` cannot be {cell}", self.name))),
        };
        let interval = interval_ms(cell).filter(|_| self.name.ends_with("time"));
        let number = || interval.map_or_else(|| self.numbers.read(self.name, cell), Ok);
        let read = (!cell.is_empty()).then(|| number().and_then(amount));
        read.transpose().map_err(|error| self.source.blame_line(row.line, error))
    }

    /// The same for a cell that cannot be null.
    pub fn filled(&self, row: &Row) -> Result<f64, InputError> {
        let empty = || InputError::new(format!("`{}` is empty", self.name));
        self.amount(row)?.ok_or_else(|| self.source.blame_line(row.line, empty()))
    }
}

/// As psql prints a boolean, or as a spreadsheet saves one.
pub fn is_true(cell: &str) -> bool {
    ["t", "true", "1", "yes", "on"].contains(&cell.to_lowercase().as_str())
}

/// Every listing in a file whose columns `is_known` takes.
pub fn listings<'a>(
    source: &'a Source,
    is_known: impl Fn(&Listing) -> bool,
) -> Result<Vec<Listing<'a>>, InputError> {
    let lines: Vec<&str> = source.text.lines().collect();
    let mut found = expanded(source, &lines);
    found.extend(json(source));
    found.extend(aligned(source, &lines, &is_known)?);
    found.retain(&is_known);
    for separator in SEPARATORS {
        if found.is_empty() {
            found = separated(source, separator, &is_known)?;
        }
    }
    found.into_iter().map(Listing::check).collect()
}

/// An array of objects, as dashboards export a query's result. Its rows have no line of their own.
fn json(source: &Source) -> Option<Listing<'_>> {
    let objects: Vec<BTreeMap<String, Value>> = serde_json::from_str(&source.text).ok()?;
    let header = Vec::from_iter(objects.first()?.keys().cloned());
    let row = |object: &BTreeMap<String, Value>| {
        let cell = |name: &String| match object.get(name).unwrap_or(&Value::Null) {
            Value::String(text) => tidy(text),
            value => tidy(&value.to_string()),
        };
        Row { line: 1, cells: header.iter().map(cell).collect() }
    };
    Some(Listing {
        rows: objects.iter().map(row).collect(),
        ..Listing::new(source, 1, &header, b',')
    })
}

/// The milliseconds in an interval as PostgreSQL prints it: `00:01:00.5`, or `2 days 03:00:00`.
fn interval_ms(cell: &str) -> Option<f64> {
    let (days, clock) =
        cell.split_once(" days ").or(cell.split_once(" day ")).unwrap_or(("0", cell));
    let parts = [days].into_iter().chain(clock.split(':')).map(|it| it.parse::<f64>().ok());
    let [days, hours, minutes, seconds] = parts.collect::<Option<Vec<f64>>>()?[..] else {
        return None;
    };
    Some(1e3 * (((days * 24.0 + hours) * 60.0 + minutes) * 60.0 + seconds))
}

fn is_null(cell: &str) -> bool {
    ["null", "(null)", "[null]", "<null>", "\\n", "∅", "¤"].contains(&cell.to_lowercase().as_str())
}

fn tidy(cell: &str) -> String {
    let cell = cell.trim();
    if cell.len() <= 6 && is_null(cell) { String::new() } else { cell.to_owned() }
}

fn append(cell: &mut String, more: &str) {
    *cell = format!("{}\n{}", cell.trim_end_matches(GOES_ON).trim_end(), more.trim());
}

/// The count in `(17 rows)`, in any language.
fn footer(line: &str) -> Option<usize> {
    let inner = line.trim().strip_prefix('(')?.strip_suffix(')')?;
    inner.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn expanded<'a>(source: &'a Source, lines: &[&str]) -> Vec<Listing<'a>> {
    let mut found: Vec<Listing> = Vec::new();
    let mut is_in_record = false;
    for (text, line) in lines.iter().zip(1..) {
        let title = text.trim_start().strip_prefix(['-', '─']).filter(|it| it.starts_with("[ "));
        if let Some(title) = title {
            if found.is_empty() || title.split(' ').nth(2) == Some("1") {
                found.push(Listing::new(source, line, &[], b','));
            }
            found
                .last_mut()
                .into_iter()
                .for_each(|it| it.rows.push(Row { line, cells: Vec::new() }));
            is_in_record = true;
        } else if let Some(((name, value), listing)) = text.split_once(BARS).zip(found.last_mut()) {
            let is_first = listing.rows.len() == 1;
            let Some(row) = listing.rows.last_mut().filter(|_| is_in_record) else { continue };
            match (name.trim().to_lowercase(), row.cells.last_mut()) {
                (name, Some(cell)) if name.is_empty() => append(cell, value),
                (name, _) => {
                    // A line that has been lost must not shift the others.
                    let later =
                        listing.columns.iter().skip(row.cells.len()).position(|it| *it == name);
                    row.cells.resize(row.cells.len() + later.unwrap_or(0), String::new());
                    row.cells.extend((is_first || later.is_some()).then(|| tidy(value)));
                    listing.columns.extend(is_first.then_some(name));
                }
            }
        } else if !text.trim().is_empty() {
            is_in_record = false;
        }
    }
    found
}

fn is_rule(line: &str) -> bool {
    let line = line.trim();
    line.contains(CROSSINGS) && line.len() > 2 && line.chars().all(|c| "-+─┼├┤".contains(c))
}

/// By the bars if there are just enough. Else some are part of a value, and the rule says which.
fn cells_of(line: &str, rule: &str, count: usize) -> Option<Vec<String>> {
    let mut cells: Vec<String> = line.split(BARS).map(str::to_owned).collect();
    if cells.len() > count {
        let places = rule.chars().enumerate().filter(|(_, c)| "+┼├┤".contains(*c));
        let (borders, mut width): (Vec<usize>, usize) = (places.map(|it| it.0).collect(), 0);
        cells = vec![String::new()];
        for character in line.chars() {
            match BARS.contains(&character) && borders.contains(&width) {
                true => cells.push(String::new()),
                false => cells.last_mut()?.push(character),
            }
            width += character.width().unwrap_or(1);
        }
    }
    (cells.len() == count).then(|| cells.iter().map(|cell| tidy(cell)).collect())
}

fn aligned<'a>(
    source: &'a Source,
    lines: &[&str],
    is_known: impl Fn(&Listing) -> bool,
) -> Result<Vec<Listing<'a>>, InputError> {
    let mut found = Vec::new();
    for at in (1..lines.len()).filter(|&at| is_rule(lines[at])) {
        let header: Vec<String> = lines[at - 1].split(BARS).map(str::to_owned).collect();
        let mut listing = Listing::new(source, at, &header, b',');
        if !is_known(&listing) {
            continue;
        }
        for (place, text) in lines.iter().enumerate().skip(at + 1) {
            let blame = |fault: String| Err(source.blame_line(place + 1, InputError::new(fault)));
            if text.trim().is_empty() || is_rule(text) {
                continue;
            }
            if !text.contains(BARS) || *text == lines[at - 1] {
                match footer(text).filter(|&count| count != listing.rows.len()) {
                    Some(count) => {
                        return blame(format!(
                            "the table has {} rows, not {count}",
                            listing.rows.len()
                        ));
                    }
                    None => break,
                }
            }
            let Some(cells) = cells_of(text, lines[at], header.len()) else {
                return blame(format!(
                    "this line does not have the table's {} columns",
                    header.len()
                ));
            };
            let goes_on = |last: &&mut Row| {
                last.cells
                    .iter()
                    .zip(&cells)
                    .all(|(old, new)| new.is_empty() || old.ends_with(GOES_ON))
            };
            match listing.rows.last_mut().filter(goes_on) {
                Some(last) => {
                    let open =
                        last.cells.iter_mut().zip(&cells).filter(|it| it.0.ends_with(GOES_ON));
                    open.for_each(|(old, new)| append(old, new));
                }
                None => listing.rows.push(Row { line: place + 1, cells }),
            }
        }
        found.push(listing);
    }
    Ok(found)
}

fn separated<'a>(
    source: &'a Source,
    separator: u8,
    is_known: impl Fn(&Listing) -> bool,
) -> Result<Vec<Listing<'a>>, InputError> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    // Only a spreadsheet writes decimal commas, and then it separates by semicolons or tabs.
    let marks = if separator == b'|' { b',' } else { separator };
    let mut found: Vec<Listing> = Vec::new();
    for record in builder.from_reader(source.text.as_bytes()).into_records().flatten() {
        let line = record.position().map_or(1, |at| at.line() as usize);
        // `capture` guards a name that a spreadsheet would run.
        let unguarded = |cell: &str| {
            let name = cell.strip_prefix('\'').filter(|it| it.starts_with(['=', '+', '-', '@']));
            tidy(name.unwrap_or(cell))
        };
        let cells: Vec<String> = record.iter().map(unguarded).collect();
        let listing = Listing::new(source, line, &cells, marks);
        if is_known(&listing) {
            found.push(listing);
            continue;
        }
        let is_remark = cells.iter().skip(1).all(String::is_empty)
            && !cells[0].contains(char::is_numeric)
            // One word and nulls are a row, such as that of an `active` session which waits for nothing.
            && (cells.len() == 1 || cells[0].is_empty() || cells[0].contains([' ', '#']))
            || cells.len() == 1
                && (footer(&cells[0]).is_some()
                    || cells[0].contains(' ')
                    || cells[0].starts_with('#'));
        let is_markdown_rule = cells.iter().all(|cell| cell.chars().all(|c| "-:".contains(c)));
        let Some(listing) = found.last_mut().filter(|_| !is_remark && !is_markdown_rule) else {
            continue;
        };
        // Only a table can be named so.
        if names_a_sum(&cells[0]) && listing.columns[0] != "relname" {
            continue;
        }
        let count = listing.columns.len();
        if cells.iter().skip(count).any(|cell| !cell.is_empty()) || cells.len() < count {
            let fault = format!("this row has {} cells, and the header {count}", cells.len());
            return Err(source.blame_line(line, InputError::new(fault)));
        }
        listing.rows.push(Row { line, cells });
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(text: &str) -> Result<Vec<Vec<String>>, InputError> {
        let source = Source::built_in("saved", text);
        let found = listings(&source, |it| it.has("calls"))?;
        Ok(found.into_iter().flat_map(|it| it.rows).map(|row| row.cells).collect())
    }

    #[test]
    fn every_format_gives_the_same_cells() {
        let formats = [
            "db=# \\pset format csv\nquery,calls\n\"SELECT 'é' || x\nFROM t\",7\nBEGIN,\n",
            "      query      | calls\n-----------------+------\n SELECT 'é' || x+|     7\n FROM t          |\n BEGIN           |\n(2 rows)\n",
            "-[ RECORD 1 ]---\nquery | SELECT 'é' || x+\n      | FROM t\ncalls | 7\n-[ RECORD 2 ]---\nquery | BEGIN\ncalls |\n",
        ];
        for text in formats {
            assert_eq!(
                cells(text).unwrap(),
                [["SELECT 'é' || x\nFROM t", "7"], ["BEGIN", ""]],
                "{text}"
            );
        }
    }

    #[test]
    fn a_spreadsheet_s_sum_is_no_row_but_a_table_of_that_name_is() {
        assert_eq!(cells("pid,calls\n1,7\nTotal,7\n").unwrap(), [["1", "7"]]);
        assert_eq!(cells("relname,calls\ntotal,7\n").unwrap(), [["total", "7"]]);
    }

    #[test]
    fn a_heading_may_be_in_words() {
        let source = Source::built_in("saved", "Wait Event,n\nClientRead,7\n");
        assert_eq!(listings(&source, |it| it.has("wait_event")).unwrap()[0].rows.len(), 1);
    }

    #[test]
    fn a_table_that_has_lost_a_row_or_a_cell_is_refused() {
        assert!(cells(" a | calls\n---+---\n x | 1\n(2 rows)\n").is_err());
        assert!(cells("a,b,calls\n1,2,3\n1,2\n").is_err());
    }
}
