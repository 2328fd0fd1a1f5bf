//! What a statement does to which tables.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use pgcurve_models::{LockMode, RowMode};
use sqlparser::ast::{
    CopySource, Expr, FromTable, Ident, LockTableMode, NonBlock, ObjectName, OnConflictAction,
    OnInsert, Query, SetExpr, Statement, TableFactor, TableObject, Visit, Visitor,
};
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
    /// The columns in its conditions.
    pub compared: BTreeSet<String>,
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
        let Some(statement) = parse(for_the_parser(tokens, &words)).filter(|_| is_whole) else {
            return plain(Kind::Unreadable);
        };
        let mut finder = Finder {
            meaning: Meaning::default(),
            own_names: Vec::new(),
            targets: Vec::new(),
            mode,
        };
        _ = statement.visit(&mut finder);
        let Finder { mut meaning, own_names, .. } = finder;
        meaning.uses.retain(|it| it.name.schema.is_some() || !own_names.contains(&it.name.table));
        if has(&["from", "only"]) && has(&["for", "key", "share", "of", "x"]) {
            meaning.kind = Kind::KeyCheck;
        }
        meaning
    }

    pub fn writes(&self) -> bool {
        self.notifies || self.uses.iter().any(|it| it.verb != Verb::Read)
    }
}

/// The parser knows only two modes of row lock, no `ONLY`, and no placeholder in `interval $1`.
fn for_the_parser(tokens: Vec<Token>, words: &[String]) -> Vec<Token> {
    let follows =
        |place: usize, earlier: &[&str]| place > 0 && earlier.contains(&words[place - 1].as_str());
    let adapted = |(place, token): (usize, Token)| match (words[place].as_str(), token) {
        ("no" | "key", _) if follows(place, &["for", "no"]) => None,
        ("only", _) if follows(place, &["from", "join", "update"]) => None,
        (_, Token::Placeholder(_)) => Some(Token::SingleQuotedString(String::new())),
        (_, token) => Some(token),
    };
    tokens.into_iter().enumerate().filter_map(adapted).collect()
}

struct Finder {
    meaning: Meaning,
    /// Those of WITH queries, which are no tables.
    own_names: Vec<String>,
    /// Tables that are noted already, and that the visitor has yet to come to.
    targets: Vec<Name>,
    mode: RowMode,
}

fn table_of(factor: &TableFactor) -> Option<Name> {
    match factor {
        TableFactor::Table { name, args: None, .. } => Some(Name::of(name)),
        _ => None,
    }
}

impl Finder {
    fn note(&mut self, name: Name, verb: Verb) -> &mut Use {
        self.meaning.uses.push(Use { name, verb, takes_first: false, skips_locked: false });
        self.meaning.uses.last_mut().expect("it was just added")
    }

    fn target(&mut self, factor: &TableFactor, verb: Verb) -> Option<&mut Use> {
        let name = table_of(factor)?;
        self.targets.push(name.clone());
        Some(self.note(name, verb))
    }

    fn compare(&mut self, side: &Expr) {
        match side {
            Expr::Identifier(column) => self.meaning.compared.extend([folded(column)]),
            Expr::CompoundIdentifier(parts) => {
                self.meaning.compared.extend(parts.last().map(folded))
            }
            _ => {}
        }
    }

    fn call(&mut self, function: &str) {
        self.meaning.notifies |= function == "pg_notify";
        self.meaning.sleeps |= function.starts_with("pg_sleep");
        if function.starts_with("pg_advisory") && !function.contains("unlock") {
            self.meaning.advisory = Some(function.ends_with("shared"));
        }
    }
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        match statement {
            Statement::Insert(insert) => {
                let updates = matches!(&insert.on, Some(OnInsert::OnConflict(it)) if it.action != OnConflictAction::DoNothing);
                if let TableObject::TableName(name) = &insert.table {
                    self.note(Name::of(name), if updates { Verb::Upsert } else { Verb::Insert });
                }
            }
            Statement::Update(update) => _ = self.target(&update.table.relation, Verb::Update),
            Statement::Merge(merge) => _ = self.target(&merge.table, Verb::Upsert),
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) =
                    &delete.from;
                from.iter().for_each(|it| _ = self.target(&it.relation, Verb::Delete));
            }
            Statement::Copy { source: CopySource::Table { table_name, .. }, to, .. } => {
                self.note(Name::of(table_name), if *to { Verb::Read } else { Verb::Insert });
            }
            Statement::Lock(lock) => {
                let mode = match lock.lock_mode {
                    Some(LockTableMode::AccessShare) => LockMode::AccessShare,
                    Some(LockTableMode::RowShare) => LockMode::RowShare,
                    Some(LockTableMode::RowExclusive) => LockMode::RowExclusive,
                    Some(LockTableMode::ShareUpdateExclusive) => LockMode::ShareUpdateExclusive,
                    Some(LockTableMode::Share) => LockMode::Share,
                    // The model has no mode between these two.
                    Some(LockTableMode::ShareRowExclusive | LockTableMode::Exclusive) => {
                        LockMode::Exclusive
                    }
                    Some(LockTableMode::AccessExclusive) | None => LockMode::AccessExclusive,
                };
                lock.tables
                    .iter()
                    .for_each(|it| _ = self.note(Name::of(&it.name), Verb::LockTable(mode)));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let own = query.with.iter().flat_map(|with| &with.cte_tables);
        self.own_names.extend(own.map(|it| folded(&it.alias.name)));
        if let (Some(lock), SetExpr::Select(select)) = (query.locks.first(), &*query.body)
            && let Some(from) = select.from.first()
            && let Some(noted) = self.target(&from.relation, Verb::Lock(self.mode))
        {
            let is_limited = query.limit_clause.is_some() || query.fetch.is_some();
            noted.skips_locked = lock.nonblock == Some(NonBlock::SkipLocked);
            noted.takes_first = is_limited && (noted.skips_locked || select.selection.is_none());
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let Some(name) = table_of(factor) {
            match self.targets.iter().position(|target| *target == name) {
                Some(place) => _ = self.targets.swap_remove(place),
                None => _ = self.note(name, Verb::Read),
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::BinaryOp { left, right, .. } | Expr::AnyOp { left, right, .. } => {
                self.compare(left);
                self.compare(right);
            }
            Expr::In { expr, .. } | Expr::Between { expr, .. } => self.compare(expr),
            Expr::Function(function) => self.call(&Name::of(&function.name).table),
            _ => {}
        }
        ControlFlow::Continue(())
    }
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
