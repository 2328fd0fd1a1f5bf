//! How many rows an INSERT makes, where its text tells.

use sqlparser::ast::{FunctionArg, Select, SetExpr, Statement, TableFactor, TableWithJoins};

use super::Name;

pub(super) fn rows_of(statement: &Statement) -> Option<u64> {
    let Statement::Insert(insert) = statement else { return None };
    let source = insert.source.as_ref().filter(|it| it.limit_clause.is_none())?;
    match &*source.body {
        SetExpr::Values(values) => Some(values.rows.len() as u64),
        SetExpr::Select(select) if is_plain(select) => {
            select.from.iter().try_fold(1, |rows: u64, it| rows.checked_mul(length_of_series(it)?))
        }
        _ => None,
    }
}

/// It gives one row for each of its FROM.
fn is_plain(select: &Select) -> bool {
    let has_series = select
        .projection
        .iter()
        .any(|it| it.to_string().to_lowercase().contains("generate_series"));
    !select.from.is_empty()
        && select.selection.is_none()
        && select.distinct.is_none()
        && !has_series
}

fn length_of_series(from: &TableWithJoins) -> Option<u64> {
    let TableFactor::Table { name, args: Some(call), .. } = &from.relation else { return None };
    let number = |it: &FunctionArg| it.to_string().parse::<u64>().ok();
    match &call.args[..] {
        [first, last] if Name::of(name).table == "generate_series" && from.joins.is_empty() => {
            number(last).filter(|&it| it > 0)?.checked_add(1)?.checked_sub(number(first)?)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::text::tokens_with_counts;
    use super::super::uses::parse;
    use super::*;

    #[test]
    fn values_and_series_are_counted_and_nothing_else_is() {
        for (source, rows) in [
            ("VALUES (1, 'a'), (2, 'b')", Some(2)),
            ("SELECT g, 'p' || g FROM generate_series(1, 10000) g", Some(10_000)),
            ("SELECT a, b FROM generate_series(0, 9) a, generate_series(1, 5) b", Some(50)),
            ("SELECT g FROM generate_series(1, 100) g WHERE g % 2 = 0", None),
            ("SELECT g FROM generate_series(1, 100 * :scale) g", None),
            ("SELECT g FROM generate_series(1, 100, 10) g", None),
            ("SELECT g FROM generate_series(0, 1e6) g", None),
            ("SELECT generate_series(1, 100)", None),
            ("SELECT id FROM u", None),
        ] {
            let statement =
                parse(tokens_with_counts(&format!("INSERT INTO t {source}")).0).expect(source);
            assert_eq!(rows_of(&statement), rows, "{source}");
        }
    }
}
