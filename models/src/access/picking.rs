//! Which row a step works on.

use super::state::{Accessor, Current};
use crate::workload::{Pick, Rows, Step};

/// A row that a step has chosen.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub table: usize,
    pub row: u64,
    /// Its pages were used so lately that they are in shared buffers.
    pub is_hot: bool,
    /// It comes right after the row before, so its page has just been changed too.
    pub follows_last: bool,
}

impl Accessor<'_> {
    /// At the start of a statement.
    pub fn draw_sorted_rows(&mut self, steps: &[&Step]) {
        let Current { sorted, draws, .. } = &mut self.current;
        let rows = steps.iter().filter_map(|step| step.rows()).filter(|rows| rows.sorted);
        sorted.clear();
        sorted.extend(rows.map(|rows| (rows.table_index, draws.uniform())));
        sorted.sort_by(|a, b| b.1.total_cmp(&a.1));
    }

    pub fn pick(&mut self, rows: &Rows) -> Place {
        let (table, current) = (self.table(rows.table_index), &mut self.current);
        // A later `Same` means this row, and no longer one that was taken from a queue.
        current.claims.retain(|claim| claim.0 != rows.table_index);
        let homes = table.rows / table.rows_per_home;
        let at_home = current.terminal % homes * table.rows_per_home
            + current.draws.below(table.rows_per_home);
        let next =
            rows.sorted.then(|| current.sorted.iter().rposition(|it| it.0 == rows.table_index));
        let draw = next.flatten().map(|next| current.sorted.remove(next).1);
        let anywhere = table.row_among(rows.among, draw.unwrap_or_else(|| current.draws.uniform()));
        let last = current.picked.iter().position(|picked| picked.0 == rows.table_index);
        let row = match (rows.row, last.map(|last| current.picked.swap_remove(last).1)) {
            (Pick::Same, Some(last)) => last,
            (Pick::Next, Some(last)) => (last + 1) % table.rows,
            (Pick::Home | Pick::Recent, _) => at_home,
            (Pick::Absent, _) => table.rows - 1,
            (Pick::Oldest, _) => 0,
            _ => anywhere,
        };
        current.picked.push((rows.table_index, row));
        Place {
            table: rows.table_index,
            row,
            is_hot: rows.among.is_some() || !matches!(rows.row, Pick::Random | Pick::Home),
            follows_last: rows.row == Pick::Next,
        }
    }
}
