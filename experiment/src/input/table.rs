//! Tables as spreadsheets and scripts save them: any common separator, either decimal mark.

use super::{InputError, Scalar, Source};

pub const SEPARATORS: [u8; 4] = [b';', b'\t', b'|', b','];

/// The label of a row that a spreadsheet adds below the others.
pub fn names_a_sum(cell: &str) -> bool {
    let label = cell.trim_end_matches(':').to_lowercase();
    ["total", "totals", "grand total", "sum", "average"].contains(&label.as_str())
}

/// A row and the line that it starts on.
pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(String::is_empty)
    }
}

/// Every row but comments, with its cells trimmed.
pub fn rows(source: &Source, separator: u8) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    let text = source.text.as_bytes();
    let row = |record: csv::StringRecord| {
        // The position lies before any blank lines that the reader skipped.
        let (byte, line) = record.position().map_or((0, 1), |at| (at.byte(), at.line()));
        let blank = text[byte as usize..].iter().take_while(|&&byte| byte == b'\n').count();
        let cells = record.iter().map(|cell| unmarked(cell.trim().trim_matches('"')).to_owned());
        Row { line: line as usize + blank, cells: cells.collect() }
    };
    let rows = builder.from_reader(text).into_records().flatten().map(row);
    rows.filter(|row| !is_comment(row.cell(0))).collect()
}

/// Without Markdown's bold or code marks around it.
fn unmarked(cell: &str) -> &str {
    ["**", "__", "`"]
        .iter()
        .find_map(|mark| {
            cell.strip_prefix(mark)?.strip_suffix(mark).filter(|it| !it.starts_with('`'))
        })
        .unwrap_or(cell)
}

/// A spreadsheet's error, such as `#DIV/0!`, starts like one.
fn is_comment(cell: &str) -> bool {
    let is_error = !cell.contains(' ') && (cell.ends_with(['!', '?']) || cell == "#N/A");
    cell.starts_with('#') && !is_error || cell.starts_with("```")
}

/// Reads the numbers of one column, or of one matrix.
#[derive(Clone, Copy)]
pub struct Numbers {
    decimal_mark: Option<char>,
    separator: u8,
}

impl Numbers {
    /// Takes the decimal mark from the first cell that leaves no doubt.
    pub fn like<'a>(cells: impl IntoIterator<Item = &'a str>, separator: u8) -> Numbers {
        Numbers {
            decimal_mark: cells.into_iter().find_map(|cell| decimal_mark(&unspaced(cell))),
            separator,
        }
    }

    /// Where its own cells leave a doubt, another column's decimals settle it.
    pub fn of_column(rows: &[Row], column: usize, separator: u8) -> Numbers {
        let own = || rows.iter().map(|row| row.cell(column));
        // The dot of another column may be that of a version, so it tells only what a comma means.
        let has_dots = own().any(|cell| cell.contains('.'));
        let is_telling = |cell: &&String| {
            cell.bytes().all(|it| it.is_ascii_digit() || it == b',' || it == b'.' && !has_dots)
        };
        let others = rows.iter().flat_map(|row| &row.cells).filter(is_telling);
        let single = others.filter(|cell| cell.matches(['.', ',']).count() == 1);
        Numbers::like(own().chain(single.map(String::as_str)), separator)
    }

    /// Where the cells leave a doubt, their mark is not the decimal one.
    pub fn whole<'a>(self, cells: impl IntoIterator<Item = &'a str>) -> Numbers {
        let other = |cell: &str| cell.contains(',').then_some('.');
        Numbers { decimal_mark: self.decimal_mark.or(cells.into_iter().find_map(other)), ..self }
    }

    pub fn read(self, name: &str, cell: &str) -> Result<f64, InputError> {
        let text = unspaced(cell);
        let plain_dot = self.separator == b',' && !text.contains(',') || !text.contains(['.', ',']);
        let Some(mark) = decimal_mark(&text).or(self.decimal_mark).or(plain_dot.then_some('.'))
        else {
            let error = InputError::new(format!(
                "`{name}` is `{cell}`, whose mark could set off thousands or decimals"
            ));
            return Err(error.help(
                "save the numbers with no thousands separator, and not with three decimals",
            ));
        };
        let (whole, fraction) = text.rsplit_once(mark).unwrap_or((&text, ""));
        let mut groups = whole.split(['.', ',']);
        let is_grouped_well = groups.next().is_some() && groups.all(|group| group.len() == 3);
        let point = if fraction.is_empty() { "" } else { "." };
        let parsed =
            format!("{}{point}{fraction}", whole.replace(['.', ','], "")).parse::<f64>().ok();
        let number = parsed.filter(|number| is_grouped_well && number.is_finite());
        number.ok_or_else(|| Scalar::new(cell).is_not(name, "a number"))
    }
}

fn unspaced(cell: &str) -> String {
    cell.replace(|c: char| c.is_whitespace() || matches!(c, '\'' | '’' | '_'), "")
}

fn decimal_mark(text: &str) -> Option<char> {
    let (place, mark) = text.char_indices().rfind(|(_, c)| matches!(c, '.' | ','))?;
    let (before, after) = (&text[..place], &text[place + 1..]);
    let could_group = after.len() == 3
        && (1..=3).contains(&before.len())
        && !before.starts_with('0')
        && text.bytes().filter(u8::is_ascii_digit).count() == text.len() - 1;
    if before.contains(mark) {
        Some(if mark == '.' { ',' } else { '.' })
    } else {
        (!could_group).then_some(mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(cells: &[&str], separator: u8) -> Option<Vec<f64>> {
        let numbers = Numbers::like(cells.iter().copied(), separator);
        cells.iter().map(|cell| numbers.read("tps", cell).ok()).collect()
    }

    #[test]
    fn one_clear_cell_settles_the_mark_of_its_column() {
        assert_eq!(column(&["26.842", "1.054.727"], b';'), Some(vec![26842.0, 1054727.0]));
        assert_eq!(column(&["26,842", "1054,5"], b';'), Some(vec![26.842, 1054.5]));
        assert_eq!(column(&["26,842", "1,054.5"], b','), Some(vec![26842.0, 1054.5]));
        assert_eq!(
            column(&["26 842,5", "2.5e3", "1'000"], b'\t'),
            Some(vec![26842.5, 2500.0, 1000.0])
        );
        assert_eq!(column(&["26.842"], b','), Some(vec![26.842]));
    }

    #[test]
    fn another_column_settles_the_mark_unless_it_may_be_a_version() {
        let first = |text: &str| {
            let rows = rows(&Source::built_in("", text), b';');
            Numbers::of_column(&rows, 0, b';').read("tps", rows[0].cell(0)).ok()
        };
        assert_eq!(
            ["12,450;0.08", "12.450;0,08", "12.450;16.4"].map(first),
            [Some(12450.0), Some(12450.0), None]
        );
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for (cell, separator) in
            [("26.842", b';'), ("26,842", b','), ("1,2,3", b';'), ("NaN", b','), ("", b',')]
        {
            assert_eq!(column(&[cell], separator), None, "{cell}");
        }
    }
}
