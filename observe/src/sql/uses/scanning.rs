//! Which statements must pass every row of a table.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, GroupByExpr, Select, SelectItem, Visit, visit_expressions};

use super::finding::column_of;

/// A table is read whole unless an index has one of these columns.
pub type Sought = Vec<String>;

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
    Some(columns_in(condition?)).filter(|all| !all.is_empty() && all.iter().all(|it| it != "ctid"))
}

/// In its first table. A limit may end a scan early, and a join may start from another table.
pub(super) fn sought_in(select: &Select, is_limited: bool) -> Option<Sought> {
    let is_grouped =
        !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let is_extreme = |item: &SelectItem| {
        let text = item.to_string().to_lowercase();
        text.contains("min(") || text.contains("max(")
    };
    // An index answers `min` and `max` by itself.
    let extremes = (!is_grouped && select.projection.iter().all(is_extreme))
        .then(|| columns_in(&select.projection));
    let is_alone = matches!(&select.from[..], [only] if only.joins.is_empty());
    match (&select.selection, extremes) {
        _ if is_limited && !is_grouped => None,
        (None, None) => Some(Sought::new()),
        _ if !is_alone => None,
        (None, extremes) => extremes,
        (Some(condition), extremes) => {
            Some([sought_by(Some(condition))?, extremes.unwrap_or_default()].concat())
        }
    }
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
