//! What a statement does to which tables.

mod finding;
pub(super) mod scanning;

use std::collections::BTreeSet;

use pgcurve_models::{LockMode, RowMode};
use sqlparser::ast::{Ident, ObjectName, Statement};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Asked;
use super::text::{tokens, word};

/// The parser's tree of a longer statement could be too deep for the stack.
const TOKENS_MAX: usize = 10_000;

/// Work that does not grow with the load.
const MAINTENANCE: [&str; 14] = [
    "vacuum",
    "analyze",
    "analyse",
    "create",
    "alter",
    "drop",
    "reindex",
    "cluster",
    "refresh",
    "truncate",
    "checkpoint",
    "grant",
    "comment",
    "explain",
];
/// A round trip that touches no table.
const SMALL_TALK: [&str; 9] =
    ["set", "show", "reset", "discard", "deallocate", "release", "close", "listen", "unlisten"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub schema: Option<String>,
    pub table: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    LockTable(LockMode),
    Lock(RowMode),
    Read,
    Insert,
    Upsert,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    pub name: Name,
    pub verb: Verb,
    /// It locks the first rows that it finds, as a queue's worker does.
    pub takes_first: bool,
    pub skips_locked: bool,
    /// For each call, where that is known.
    pub rows: Option<f64>,
    /// Its condition has only constants.
    pub is_one_row: bool,
    /// Unless something else than an index may keep it from reading every row.
    pub sought: Option<scanning::Sought>,
    /// The statement's own text does not show it.
    pub is_hidden: bool,
}

impl Use {
    pub fn new(name: Name, verb: Verb) -> Use {
        let (takes_first, skips_locked, is_one_row, sought, is_hidden) = Default::default();
        Use { name, verb, takes_first, skips_locked, rows: None, is_one_row, sought, is_hidden }
    }
}

impl Verb {
    pub fn name(&self) -> &'static str {
        match self {
            Verb::Read => "read",
            Verb::Insert | Verb::Upsert => "insert",
            Verb::Update => "update",
            Verb::Delete => "delete",
            Verb::Lock(_) | Verb::LockTable(_) => "lock",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Query,
    Begin,
    End,
    Savepoint,
    SmallTalk,
    Maintenance,
    /// The query of a foreign key's trigger.
    KeyCheck,
    Unreadable,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meaning {
    pub kind: Kind,
    pub uses: Vec<Use>,
    /// The columns that its conditions compare with values, each with its table if the text names one.
    pub compared: BTreeSet<(Option<String>, String)>,
    /// The functions and procedures that it calls.
    pub calls: Vec<Name>,
    /// Its count of rows is that of a SELECT, and says nothing of its writes.
    pub ends_in_select: bool,
    /// It waits for an advisory lock, which may be a shared one.
    pub advisory: Option<bool>,
    pub notifies: bool,
    pub sleeps: bool,
    pub asks: Option<Asked>,
}

pub(super) fn folded(ident: &Ident) -> String {
    match ident.quote_style {
        Some(_) => ident.value.replace("\"\"", "\""),
        None => ident.value.to_lowercase(),
    }
}

impl Name {
    pub fn new(schema: &str, table: &str) -> Name {
        Name { schema: (!schema.is_empty()).then(|| schema.to_owned()), table: table.to_owned() }
    }

    pub(super) fn of(name: &ObjectName) -> Name {
        let mut parts = name.0.iter().rev().filter_map(|part| part.as_ident()).map(folded);
        Name { table: parts.next().unwrap_or_default(), schema: parts.next() }
    }

    /// As a default search path lets it be written.
    pub fn short(&self) -> String {
        match self.schema.as_deref() {
            None | Some("public") => self.table.clone(),
            Some(schema) => format!("{schema}.{}", self.table),
        }
    }
}

pub(super) fn parse(tokens: Vec<Token>) -> Option<Statement> {
    let is_short = tokens.len() <= TOKENS_MAX;
    let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens(tokens);
    is_short.then(|| parser.parse_statements().ok()?.into_iter().next()).flatten()
}

impl Meaning {
    pub fn of(sql: &str) -> Meaning {
        let (tokens, is_whole) = tokens(sql);
        let words: Vec<String> = tokens.iter().map(word).collect();
        let has = |phrase: &[&str]| words.windows(phrase.len()).any(|found| found == phrase);
        let plain = |kind: Kind| Meaning { kind, asks: Asked::by(sql), ..Meaning::default() };
        match words.first().map_or("", String::as_str) {
            "begin" | "start" => return plain(Kind::Begin),
            "rollback" if has(&["to"]) => return plain(Kind::SmallTalk),
            "commit" | "end" | "rollback" | "abort" => return plain(Kind::End),
            "savepoint" => return plain(Kind::Savepoint),
            "notify" => return Meaning { notifies: true, ..plain(Kind::Query) },
            first if SMALL_TALK.contains(&first) => return plain(Kind::SmallTalk),
            first if MAINTENANCE.contains(&first) => return plain(Kind::Maintenance),
            _ => {}
        }
        let modes = [
            (&["for", "key", "share"][..], RowMode::KeyShare),
            (&["for", "share"], RowMode::Share),
            (&["for", "no", "key"], RowMode::NoKeyUpdate),
        ];
        let mode =
            modes.into_iter().find(|mode| has(mode.0)).map_or(RowMode::Update, |mode| mode.1);
        let Some(statement) = parse(for_the_parser(&tokens, &words)).filter(|_| is_whole) else {
            return Meaning {
                uses: Vec::from_iter(first_use(&tokens, &words)),
                ..plain(Kind::Unreadable)
            };
        };
        let mut meaning = finding::meaning_of(&statement, mode);
        if has(&["from", "only"]) && has(&["for", "key", "share", "of", "x"]) {
            meaning.kind = Kind::KeyCheck;
        }
        meaning
    }

    /// Adds what a view, a function or a trigger does, so many times for each call.
    pub fn take_in(&mut self, inner: &Meaning, times: Option<f64>) {
        let repeated = |used: &Use| {
            let rows = times.map(|times| times * used.rows.unwrap_or(1.0)).or(used.rows);
            Use { rows, is_hidden: true, ..used.clone() }
        };
        self.uses.extend(inner.uses.iter().map(repeated));
        self.calls.extend(inner.calls.iter().cloned());
        self.compared.extend(inner.compared.iter().cloned());
        self.advisory = self.advisory.or(inner.advisory);
        self.notifies |= inner.notifies;
    }

    /// Of a view. A condition or a limit outside it may spare its tables a scan.
    pub fn as_read_by(&self, used: &Use) -> Meaning {
        let mut view = self.clone();
        if !used.sought.as_ref().is_some_and(Vec::is_empty) {
            view.uses.iter_mut().for_each(|it| it.sought = None);
        }
        view
    }

    pub fn compares(&self, table: &Name, column: &str) -> bool {
        self.compared
            .iter()
            .any(|it| it.1 == column && it.0.as_ref().is_none_or(|own| *own == table.table))
    }

    /// It names no table, and calls something that PostgreSQL does not come with.
    pub fn calls_own_code(&self) -> bool {
        const PLAIN: [&str; 10] = [
            "set_config",
            "current_setting",
            "now",
            "version",
            "nextval",
            "currval",
            "lastval",
            "txid_current",
            "random",
            "clock_timestamp",
        ];
        let is_own =
            |it: &Name| !it.table.starts_with("pg_") && !PLAIN.contains(&it.table.as_str());
        self.uses.iter().all(|it| it.is_hidden) && self.calls.iter().any(is_own)
    }

    pub fn writes(&self) -> bool {
        self.notifies || self.uses.iter().any(|it| it.verb != Verb::Read)
    }
}

/// The parser knows only two modes of row lock and one table for each, no `ONLY`, and no placeholder in `interval $1`.
fn for_the_parser(tokens: &[Token], words: &[String]) -> Vec<Token> {
    let follows =
        |place: usize, earlier: &[&str]| place > 0 && earlier.contains(&words[place - 1].as_str());
    let is_among_locked = |place: usize| {
        let list = words[..place].rchunks_exact(2).find(|pair| pair[0] != ",");
        list.is_some_and(|pair| pair[0] == "of")
    };
    let adapted = |(place, token): (usize, &Token)| match (words[place].as_str(), token) {
        ("no" | "key", _) if follows(place, &["for", "no"]) => Vec::new(),
        ("only", _) if follows(place, &["from", "join", "update"]) => Vec::new(),
        (",", _) if is_among_locked(place) => {
            ["FOR", "UPDATE", "OF"].map(Token::make_keyword).into()
        }
        (_, Token::Placeholder(_)) => vec![Token::SingleQuotedString(String::new())],
        _ => vec![token.clone()],
    };
    tokens.iter().enumerate().flat_map(adapted).collect()
}

/// From the first words of a text that was cut, or that the parser has no rule for.
fn first_use(tokens: &[Token], words: &[String]) -> Option<Use> {
    let (verb, before_name) = match words.first()?.as_str() {
        "insert" => (Verb::Insert, "into"),
        "update" => (Verb::Update, "update"),
        "delete" => (Verb::Delete, "from"),
        "select" => (Verb::Read, "from"),
        _ => return None,
    };
    let at = 1 + words.iter().position(|it| it == before_name)?;
    let rest = &tokens[at + usize::from(words.get(at)? == "only")..];
    // A name at the very end may have been cut too.
    let length = rest.iter().skip(1).step_by(2).position(|it| *it != Token::Period)? * 2 + 1;
    let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens(rest[..length].to_vec());
    Some(Use::new(Name::of(&parser.parse_object_name(false).ok()?), verb))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uses(sql: &str) -> String {
        let told = |it: &Use| {
            format!(
                "{:?} {}{}",
                it.verb,
                it.name.short(),
                if it.takes_first { " first" } else { "" }
            )
        };
        Meaning::of(sql).uses.iter().map(told).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn statements_as_pg_stat_statements_shows_them_name_their_tables() {
        let cases = [
            (
                "SELECT * FROM a JOIN s.\"B\" ON a.x = $1, generate_series($2, $3) WHERE t > now() - interval $4",
                "Read a, Read s.B",
            ),
            (
                "WITH j AS (DELETE FROM q WHERE id = (SELECT id FROM q ORDER BY id FOR UPDATE SKIP LOCKED LIMIT $1) RETURNING x) SELECT x FROM j",
                "Delete q, Lock(Update) q first",
            ),
            (
                "SELECT extract($2 FROM at) FROM t WHERE id = ANY($1) FOR NO KEY UPDATE",
                "Lock(NoKeyUpdate) t",
            ),
            (
                "INSERT INTO t SELECT * FROM u ON CONFLICT (id) DO UPDATE SET n = t.n + $1",
                "Upsert t, Read u",
            ),
            ("UPDATE ONLY t SET n = :n FROM u WHERE t.id IN ($1 /*, ... */)", "Update t, Read u"),
            ("COPY s.t (a, b) FROM STDIN", "Insert s.t"),
            ("COPY (SELECT a FROM t) TO STDOUT", "Read t"),
            ("SELECT 1 FROM a JOIN b ON a.x = b.x FOR UPDATE", "Lock(Update) a, Lock(Update) b"),
            ("SELECT 1 FROM a x, b y, c FOR SHARE OF y, c", "Lock(Share) b, Lock(Share) c, Read a"),
            ("WITH t AS (UPDATE t SET n = 1 RETURNING *) SELECT n FROM t", "Update t"),
            ("WITH t AS (SELECT * FROM t), u AS (SELECT * FROM t) SELECT * FROM u", "Read t"),
            ("WITH RECURSIVE r AS (SELECT 1 UNION SELECT * FROM r, t) SELECT * FROM r", "Read t"),
            ("INSERT INTO s.\"t\" (\"a\", \"b", "Insert s.t"),
            ("UPDATE accou", ""),
            ("LOCK TABLE t IN SHARE MODE", "LockTable(Share) t"),
        ];
        for (sql, expected) in cases {
            assert_eq!(uses(sql), expected, "{sql}");
        }
    }

    #[test]
    fn a_foreign_key_s_check_and_a_monster_are_known_for_what_they_are() {
        let check = r#"SELECT $2 FROM ONLY "public"."p" x WHERE "id" OPERATOR(pg_catalog.=) $1 FOR KEY SHARE OF x"#;
        assert_eq!(Meaning::of(check).kind, Kind::KeyCheck);
        assert_eq!(
            Meaning::of(&format!("SELECT 1{}", " + 1".repeat(100_000))).kind,
            Kind::Unreadable
        );
        assert_eq!(Meaning::of(&format!("SELECT 1{}", " + 1".repeat(4_900))).kind, Kind::Query);
    }
}
