//! Which statements must pass every row of a table.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, GroupByExpr, Select, SelectItem, SetExpr, Visit, visit_expressions};

use super::finding::column_of;

/// A table is read whole unless an index has one of these columns.
pub type Sought = Vec<String>;

const AGGREGATES: [&str; 4] = ["count", "sum", "avg", "_agg"];
const EXTREMES: [&str; 2] = ["min", "max"];

/// Which of a query's rows are asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    All,
    First,
    /// By a condition outside it.
    Matching,
}

pub(crate) fn columns_in(part: &impl Visit) -> Vec<String> {
    let mut columns: Vec<String> = Vec::new();
    _ = visit_expressions(part, |expr| {
        columns.extend(column_of(expr).map(|it| it.1));
        ControlFlow::<()>::Continue(())
    });
    columns
}

/// A row's address needs no index, and a condition without a column may hold for no row.
pub(super) fn sought_by(condition: Option<&Expr>) -> Option<Sought> {
    let Some(condition) = condition else { return Some(Sought::new()) };
    Some(columns_in(condition)).filter(|all| !all.is_empty() && all.iter().all(|it| it != "ctid"))
}

/// Those of a UNION too.
pub(super) fn selects_of(body: &SetExpr) -> Vec<&Select> {
    match body {
        SetExpr::Select(select) => vec![select],
        SetExpr::SetOperation { left, right, .. } => [selects_of(left), selects_of(right)].concat(),
        _ => Vec::new(),
    }
}

fn is_alone(select: &Select) -> bool {
    matches!(&select.from[..], [only] if only.joins.is_empty())
}

fn is_grouped(select: &Select) -> bool {
    !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
}

fn calls(item: &SelectItem, functions: &[&str]) -> bool {
    let text = item.to_string().to_lowercase();
    functions.iter().any(|name| text.contains(&format!("{name}(")))
}

/// A limit spares nothing where the first result needs every row.
fn may_end_early(select: &Select, wanted: Wanted) -> bool {
    let sums_up = select.projection.iter().any(|it| calls(it, &AGGREGATES) || calls(it, &EXTREMES));
    match is_grouped(select) {
        true => wanted == Wanted::Matching,
        false => wanted != Wanted::All && !sums_up,
    }
}

/// Of the subqueries that it reads as tables. PostgreSQL moves its conditions into them.
pub(super) fn wanted_by(select: &Select, wanted: Wanted) -> Wanted {
    let is_plain = is_alone(select) && select.selection.is_none();
    if is_plain && !may_end_early(select, wanted) { Wanted::All } else { Wanted::Matching }
}

/// In its first table. A join may start from another table.
pub(super) fn sought_in(select: &Select, wanted: Wanted) -> Option<Sought> {
    // An index answers `min` and `max` by itself.
    let extremes = (!is_grouped(select) && select.projection.iter().all(|it| calls(it, &EXTREMES)))
        .then(|| columns_in(&select.projection));
    let is_unconditional = select.selection.is_none() && extremes.is_none();
    if may_end_early(select, wanted) || !is_unconditional && !is_alone(select) {
        return None;
    }
    Some([sought_by(select.selection.as_ref())?, extremes.unwrap_or_default()].concat())
}

#[cfg(test)]
mod tests {
    use super::super::Meaning;

    #[test]
    fn a_table_is_read_whole_unless_a_limit_a_join_or_an_index_on_what_is_sought_spares_it() {
        for (sql, expected) in [
            ("SELECT count(*) FROM t", "t()"),
            ("SELECT a, sum(n) FROM t GROUP BY a ORDER BY 2 LIMIT 10", "t()"),
            ("SELECT n FROM u WHERE id = (SELECT avg(n) FROM t)", "u(id n)t()"),
            ("INSERT INTO u SELECT * FROM t JOIN v USING (id)", "t()"),
            ("SELECT id FROM t WHERE lower(t.Mail) LIKE $1", "t(mail)"),
            ("SELECT min(id), MAX(n) FROM t", "t(id n)"),
            ("SELECT max(id) FROM t WHERE a = $1", "t(a id)"),
            ("UPDATE t SET n = n + 1 WHERE a = $1", "t(a)"),
            ("DELETE FROM t WHERE a IS NULL", "t(a)"),
            ("SELECT * FROM t WHERE a = $1 FOR UPDATE", "t(a)"),
            ("WITH t AS (SELECT * FROM t WHERE id = $1) SELECT * FROM t", "t(id)"),
            ("SELECT count(*) FROM t LIMIT 1", "t()"),
            ("SELECT count(*) FROM t UNION ALL SELECT n FROM u WHERE a = $1", "t()u(a)"),
            ("UPDATE t SET n = 0", "t()"),
            ("SELECT count(*) FROM (SELECT * FROM t) x", "t()"),
            ("WITH x AS (SELECT * FROM t) SELECT count(*) FROM x", "t()"),
            ("SELECT * FROM (SELECT sum(n) FROM t) x WHERE sum > 0", "t()"),
            ("WITH x AS (SELECT * FROM t) SELECT * FROM x WHERE id = $1", ""),
            ("SELECT * FROM (SELECT * FROM (SELECT * FROM t) x) y LIMIT 1", ""),
            ("SELECT * FROM (SELECT a, sum(n) FROM t GROUP BY a) x WHERE a = $1", ""),
            ("WITH x AS (SELECT * FROM t) DELETE FROM u USING x WHERE x.id = $1", ""),
            ("SELECT EXISTS (SELECT 1 FROM t)", ""),
            ("SELECT * FROM t ORDER BY id LIMIT 10", ""),
            ("SELECT * FROM t JOIN v USING (id) WHERE v.a = $1", ""),
            ("UPDATE t SET n = 1 FROM v WHERE v.a = $1", ""),
            ("DELETE FROM t WHERE ctid = $1", ""),
            ("SELECT * FROM t WHERE 1 = 0", ""),
        ] {
            let uses = Meaning::of(sql).uses.into_iter();
            let found =
                uses.filter_map(|it| Some(format!("{}({})", it.name.table, it.sought?.join(" "))));
            assert_eq!(String::from_iter(found), expected, "{sql}");
        }
    }
}
