//! A table of text, for the terminal or for a page.

use std::fmt;
use std::ops::Range;

use comfy_table::{CellAlignment, Table, presets};

pub struct TextTable {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// The columns that are set flush right.
    pub numeric: Range<usize>,
}

impl TextTable {
    pub fn new(
        header: &[&'static str],
        rows: impl IntoIterator<Item = Vec<String>>,
        numeric: Range<usize>,
    ) -> TextTable {
        TextTable { header: header.to_vec(), rows: rows.into_iter().collect(), numeric }
    }

    /// Without the columns from `width` on.
    pub fn narrowed(&self, width: usize) -> TextTable {
        TextTable::new(
            &self.header[..width],
            self.rows.iter().map(|row| row[..width].to_vec()),
            self.numeric.clone(),
        )
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<&str>| format!("| {} |\n", cells.join(" | "));
        let rule = (0..self.header.len())
            .map(|column| if self.numeric.contains(&column) { "--:" } else { "---" });
        let rows: String =
            self.rows.iter().map(|row| line(row.iter().map(String::as_str).collect())).collect();
        format!("{}{}{rows}", line(self.header.clone()), line(rule.collect()))
    }
}

impl fmt::Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (_, column) in
            table.column_iter_mut().enumerate().filter(|(index, _)| self.numeric.contains(index))
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
        f.write_str(&table.trim_fmt())
    }
}
