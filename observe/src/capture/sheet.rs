//! The result of a query, as a table of text.

use pgcurve_experiment::base::sheets::{as_text, csv_of};

#[derive(Default)]
pub(super) struct Sheet {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    columns: &'a [String],
    cells: &'a [String],
}

impl<'a> Row<'a> {
    /// Empty for a null, and where this release lacks the column.
    pub fn text(&self, column: &str) -> &'a str {
        self.columns.iter().position(|it| it == column).map_or("", |place| &self.cells[place])
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.text(column).parse().ok()
    }

    pub fn is(&self, column: &str) -> bool {
        self.text(column) == "t"
    }
}

impl Sheet {
    pub fn new(columns: &[&str], rows: Vec<Vec<String>>) -> Sheet {
        Sheet { columns: columns.iter().map(|it| (*it).to_owned()).collect(), rows }
    }

    pub fn of_csv(bytes: &[u8]) -> Result<Sheet, csv::Error> {
        let cells = |record: &csv::ByteRecord| {
            record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect()
        };
        let mut reader = csv::Reader::from_reader(bytes);
        let columns = cells(reader.byte_headers()?);
        let rows = reader.byte_records().map(|record| record.map(|it| cells(&it)));
        Ok(Sheet { columns, rows: rows.collect::<Result<_, _>>()? })
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows.iter().map(|cells| Row { columns: &self.columns, cells })
    }

    /// In its first row.
    pub fn text(&self, column: &str) -> &str {
        self.iter().next().map_or("", |row| row.text(column))
    }

    pub fn sum(&self, column: &str) -> f64 {
        self.iter().filter_map(|row| row.number(column)).sum()
    }

    pub fn retain(&mut self, is_kept: impl Fn(Row) -> bool) {
        self.rows.retain(|cells| is_kept(Row { columns: &self.columns, cells }));
    }

    /// Adds the column, or writes over the one of that name.
    pub fn put(&mut self, column: &str, cell: impl Fn(Row) -> String) {
        let cells: Vec<String> = self.iter().map(cell).collect();
        let known = self.columns.iter().position(|it| it == column);
        self.columns.extend(known.is_none().then(|| column.to_owned()));
        for (row, cell) in self.rows.iter_mut().zip(cells) {
            match known {
                Some(place) => row[place] = cell,
                None => row.push(cell),
            }
        }
    }

    pub fn csv(&self) -> Vec<u8> {
        let guarded =
            |cell: &String| if cell.parse::<f64>().is_ok() { cell.clone() } else { as_text(cell) };
        let rows = self.rows.iter().map(|row| row.iter().map(guarded).collect());
        csv_of(&self.columns.join(","), rows).expect("the rows are as long as the header")
    }
}
