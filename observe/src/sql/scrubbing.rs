//! What may be stored of a statement: only what is known to be a keyword, a name, an operator or
//! a parameter.

use super::Asked;
use super::lexing::{Lexed, Origin, Piece, written};

/// The statements in which a word is always a keyword or a name.
const PLAIN: &str = "select insert update delete merge with values table call prepare lock \
    begin start commit end rollback abort declare fetch";
/// In these a word may be a value, as in `SET app.token = secret`. Only the first is kept.
const OTHERS: &str = "alter analyse analyze checkpoint close cluster comment copy create \
    deallocate discard do drop execute explain grant import listen load move notify reassign \
    refresh reindex release reset revoke savepoint security set show truncate unlisten vacuum";
/// It stands for the rest of a text that is cut off or in doubt, and no parser takes it.
const CUT: &str = "...";

/// The first statement on one line, with no comment, and with `0` and `''` for its literals.
pub fn scrubbed(sql: &str) -> String {
    let Lexed { pieces, is_whole, .. } = Lexed::of(sql, Origin::Session);
    let end = pieces.iter().position(|piece| *piece == Piece::Sign(';'));
    let statement = &pieces[..end.unwrap_or(pieces.len())];
    let Some(first) = statement.first() else { return String::new() };
    let is_among = |keywords: &str| keywords.split(' ').any(|keyword| first.is(keyword));
    if is_among(PLAIN) || *first == Piece::Sign('(') {
        let kept = written(statement);
        return if is_whole || end.is_some() { kept } else { format!("{kept} {CUT}") };
    }
    let more = if first.is("copy") { copy(statement) } else { set(sql) };
    more.or(is_among(OTHERS).then(|| written(&[*first]))).unwrap_or_default()
}

fn set(sql: &str) -> Option<String> {
    Some(Asked::by(sql)?.statement())
}

/// With its table or its query, and its direction. The file and the options go.
fn copy(statement: &[Piece]) -> Option<String> {
    let mut depth = 0;
    let direction = statement.iter().position(|piece| {
        depth += i32::from(*piece == Piece::Sign('(')) - i32::from(*piece == Piece::Sign(')'));
        depth == 0 && (piece.is("from") || piece.is("to"))
    })?;
    let end = if statement[direction].is("from") { "FROM STDIN" } else { "TO STDOUT" };
    Some(format!("{} {end}", written(&statement[..direction])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_import_needs_is_kept_and_no_more() {
        let cases = [
            (
                "SELECT \"a\"\"b\"\n  FROM té WHERE x = $1;",
                "SELECT \"a\"\"b\" FROM té WHERE x = $1",
            ),
            ("SELECT v ||/* it's */ $1, 4.7e1, x'4'\n'7'", "SELECT v || $1, 0, ''"),
            (r"SELECT 'a\\' LIKE b ESCAPE '\' FROM t", "SELECT '' LIKE b ESCAPE '' FROM t"),
            (r"CALL p(1, 'a\', b, 'c\'')", "CALL p(0, ..."),
            ("SELECT a, \"cut of", "SELECT a, ..."),
            ("SELECT ‘pasted’", "SELECT ..."),
            ("SELECT 1; SET app.token = secret", "SELECT 0"),
            ("secret', b FROM t", ""),
            ("ALTER ROLE bob PASSWORD 'secret'", "ALTER"),
            ("SET app.token = serializable", "SET"),
            ("copy s.t (a, b) from '/secret' (null secret)", "copy s.t (a, b) FROM STDIN"),
            ("COPY (SELECT 'a' FROM t) TO PROGRAM 'x'", "COPY (SELECT '' FROM t) TO STDOUT"),
            (
                "set transaction read only, isolation level repeatable read",
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
            ),
            (
                "SET default_transaction_isolation TO 'Serializable'",
                "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE",
            ),
            ("SET LOCAL synchronous_commit TO 'OFF'", "SET LOCAL synchronous_commit = off"),
        ];
        for (sql, kept) in cases {
            assert_eq!(scrubbed(sql), kept);
            assert_eq!(scrubbed(kept), kept);
        }
    }
}
