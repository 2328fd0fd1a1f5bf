//! The tables, indexes, partitions, foreign keys, views and triggers in a schema dump.

use pgcurve_experiment::input::{InputError, Source};
use sqlparser::ast::{
    AlterColumnOperation, AlterTableOperation, ColumnDef, ColumnOption, Expr, Statement,
    TableConstraint,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Span, Token};

use super::text::{tokens_with_counts, word};
use super::uses::scanning::columns_in;
use super::uses::{folded, parse};
use super::{Meaning, Name, filling, routines};

/// One thing that a dump says of a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Exists,
    /// A statement about it could not be read, and may have made an index.
    Unread,
    /// With every word that may be one of its columns, or none if they are not known.
    Index(Vec<String>),
    Sequence,
    Unlogged,
    References(Name),
    PartitionOf(Name),
    PartitionKey(String),
    /// It is no table, but a view of these.
    View(Meaning),
    Trigger(Trigger),
    /// It gets so many rows, or a number that the text does not tell.
    Filled(Option<u64>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    /// As [`super::Verb::name`] gives them.
    pub verbs: Vec<String>,
    pub is_for_each_row: bool,
    pub function: Name,
}

#[derive(Default)]
pub struct Dump {
    pub facts: Vec<(Name, Fact)>,
    pub routines: Vec<(Name, Meaning)>,
    /// The starts of statements about tables that could not be read.
    pub unread: Vec<String>,
    /// It has a DO block, which may make anything.
    pub runs_code: bool,
}

pub fn is_dump(source: &Source) -> bool {
    let starts = |line: &str| {
        let words: Vec<String> = line.split_whitespace().take(3).map(str::to_lowercase).collect();
        words.first().is_some_and(|first| first == "create") && words.iter().any(|it| it == "table")
    };
    source.text.lines().any(starts)
}

impl Dump {
    pub fn read(source: &Source) -> Result<Dump, InputError> {
        // psql's own commands, such as \restrict, are no SQL.
        let lines: Vec<&str> =
            source.text.lines().filter(|line| !line.trim_start().starts_with('\\')).collect();
        let (all, is_whole) = tokens_with_counts(&lines.join("\n"));
        if !is_whole {
            let error =
                InputError::new("a quote or a comment is never closed").within(&source.name);
            return Err(error.help("give the whole output of pg_dump --schema-only"));
        }
        let mut dump = Dump { routines: routines::in_dump(&lines.join("\n")), ..Dump::default() };
        all.split(|token| *token == Token::SemiColon).for_each(|statement| dump.take(statement));
        Ok(dump)
    }

    fn take(&mut self, tokens: &[Token]) {
        let words: Vec<String> = tokens.iter().map(word).collect();
        let after = |phrase: &[&str]| {
            words
                .windows(phrase.len())
                .position(|found| found == phrase)
                .map(|at| at + phrase.len())
        };
        let name_at = |at: usize| {
            let at = at + usize::from(words.get(at).is_some_and(|it| it == "only"));
            let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens(tokens[at..].to_vec());
            parser.parse_object_name(false).ok().map(|name| Name::of(&name))
        };
        let is_about = |verb: &str, noun: &str| {
            words.first().is_some_and(|it| it == verb) && words.iter().take(3).any(|it| it == noun)
        };
        let is_created = |noun: &str| {
            is_about("create", noun)
                || is_about("create", "replace") && words.get(3).is_some_and(|it| it == noun)
        };
        self.runs_code |= words.first().is_some_and(|it| it == "do");
        let table = after(&["if", "not", "exists"]).or(after(&["table"])).and_then(name_at);
        let is_unlogged = is_about("create", "unlogged")
            || is_about("alter", "table")
                && words.ends_with(&["set", "unlogged"].map(String::from));
        self.facts.extend(table.clone().filter(|_| is_unlogged).map(|it| (it, Fact::Unlogged)));
        // The parser has no rule for these forms.
        let known = if is_about("create", "index") {
            let rest = tokens.iter().skip_while(|token| **token != Token::LParen);
            after(&["on"]).and_then(name_at).zip(Some(Fact::Index(rest.filter_map(name).collect())))
        } else if is_created("view") && !words.iter().take(4).any(|it| it == "materialized") {
            let query = after(&["as"])
                .map(|at| Vec::from_iter(tokens[at..].iter().map(Token::to_string)).join(" "));
            let view = query.map(|it| Meaning::of(&it)).filter(|it| !it.uses.is_empty());
            after(&["view"]).and_then(name_at).zip(view.map(Fact::View))
        } else if is_created("trigger") && after(&["event", "trigger"]).is_none() {
            let function = after(&["execute", "function"])
                .or(after(&["execute", "procedure"]))
                .and_then(name_at);
            let verbs = words.iter().take_while(|it| *it != "on").cloned().collect();
            let is_for_each_row = after(&["each", "row"]).is_some();
            let trigger = function
                .map(|function| Fact::Trigger(Trigger { verbs, is_for_each_row, function }));
            after(&["on"]).and_then(name_at).zip(trigger)
        } else if is_about("insert", "into") {
            let rows = parse(tokens.to_vec()).and_then(|it| filling::rows_of(&it));
            let table = after(&["into"]).and_then(name_at);
            return self.facts.extend(table.map(|it| (it, Fact::Filled(rows))));
        } else if words.first().is_some_and(|it| it == "copy") {
            return self.facts.extend(name_at(1).map(|it| (it, Fact::Filled(None))));
        } else if !is_about("create", "table") && !is_about("alter", "table") {
            return;
        } else if let Some(at) = after(&["attach", "partition"]) {
            name_at(at).zip(table.clone().map(Fact::PartitionOf))
        } else if let Some(at) = after(&["partition", "of"]) {
            table.clone().zip(name_at(at).map(Fact::PartitionOf))
        } else {
            if let Some((table, at)) = table.clone().zip(after(&["partition", "by"])) {
                let columns =
                    tokens.iter().skip(at + 1).take_while(|token| **token != Token::RParen);
                let keys = columns.filter_map(name).map(Fact::PartitionKey);
                self.facts.extend(keys.map(|fact| (table.clone(), fact)));
            }
            let matters =
                is_about("create", "table") || after(&["add"]).or(after(&["nextval"])).is_some();
            match parse(tokens.to_vec()) {
                Some(statement) => return self.take_parsed(&statement),
                None if after(&["as", "identity"]).is_some() && is_about("alter", "table") => {
                    after(&["table"]).and_then(name_at).map(|table| (table, Fact::Sequence))
                }
                None if matters => None,
                None => return,
            }
        };
        match known {
            Some(fact) => self.facts.push(fact),
            None => {
                self.facts.extend(table.map(|it| (it, Fact::Unread)));
                let start = Vec::from_iter(tokens.iter().take(6).map(Token::to_string));
                self.unread.push(start.join(" "));
            }
        }
    }

    fn take_parsed(&mut self, statement: &Statement) {
        let (name, facts): (_, Vec<Fact>) = match statement {
            Statement::CreateTable(table) => {
                let facts = table
                    .columns
                    .iter()
                    .flat_map(of_column)
                    .chain(table.constraints.iter().filter_map(of_constraint));
                let copied = table.like.as_ref().map(|_| Fact::Index(Vec::new()));
                (&table.name, facts.chain(copied).chain([Fact::Exists]).collect())
            }
            Statement::AlterTable(table) => {
                (&table.name, table.operations.iter().flat_map(of_change).collect())
            }
            _ => return,
        };
        self.facts.extend(facts.into_iter().map(|fact| (Name::of(name), fact)));
    }
}

fn name(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    Some(folded(&word.to_ident(Span::empty())))
}

fn of_default(value: &Expr) -> Option<Fact> {
    value.to_string().to_lowercase().starts_with("nextval").then_some(Fact::Sequence)
}

fn of_column(column: &ColumnDef) -> Vec<Fact> {
    let of_option = |option: &ColumnOption| match option {
        ColumnOption::PrimaryKey(_) | ColumnOption::Unique(_) => {
            Some(Fact::Index(vec![folded(&column.name)]))
        }
        ColumnOption::ForeignKey(key) => Some(Fact::References(Name::of(&key.foreign_table))),
        ColumnOption::Default(value) => of_default(value),
        ColumnOption::Generated { generation_expr: None, .. } => Some(Fact::Sequence),
        _ => None,
    };
    let is_serial = column.data_type.to_string().to_lowercase().contains("serial");
    let facts = column.options.iter().filter_map(|it| of_option(&it.option));
    facts.chain(is_serial.then_some(Fact::Sequence)).collect()
}

fn of_constraint(constraint: &TableConstraint) -> Option<Fact> {
    match constraint {
        TableConstraint::PrimaryKey(_)
        | TableConstraint::Unique(_)
        | TableConstraint::Exclude(_) => Some(Fact::Index(columns_in(constraint))),
        TableConstraint::ForeignKey(key) => Some(Fact::References(Name::of(&key.foreign_table))),
        _ => None,
    }
}

fn of_change(change: &AlterTableOperation) -> Vec<Fact> {
    Vec::from_iter(match change {
        AlterTableOperation::AddColumn { column_def, .. } => return of_column(column_def),
        AlterTableOperation::AddConstraint { constraint, .. } => of_constraint(constraint),
        AlterTableOperation::AlterColumn {
            op: AlterColumnOperation::SetDefault { value }, ..
        } => of_default(value),
        AlterTableOperation::AlterColumn {
            op: AlterColumnOperation::AddGenerated { .. }, ..
        } => Some(Fact::Sequence),
        _ => None,
    })
}
