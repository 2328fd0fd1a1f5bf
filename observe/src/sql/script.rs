//! A pgbench script, as its lines.

mod nesting;
mod running;

use std::collections::BTreeSet;

use pgcurve_experiment::input::{InputError, Source};
use sqlparser::ast::Expr;
use sqlparser::tokenizer::Token;

use nesting::Nesting;
pub use running::{Keys, Path, Sending};

use super::text::{tokens, word};
use super::{Asked, Kind, Meaning, expression, scrubbed};

const SET_BY_PGBENCH: [&str; 4] = [":client_id", ":default_seed", ":random_seed", ":scale"];

#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    /// Its file's name, without the folder.
    pub name: String,
    /// What its transactions are called.
    pub title: String,
    /// Its statements, other than BEGIN and COMMIT.
    pub commands: Vec<Command>,
    /// Meta-commands that change what runs, and that are not followed.
    pub unfollowed: Vec<String>,
    /// The variables that its statements use, and that nothing in it sets.
    pub unset: BTreeSet<String>,
    pub asks: Vec<Asked>,
    pub uses_scale: bool,
    /// Why pgbench would not run it.
    pub fault: Option<InputError>,
    lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// Scrubbed.
    pub sql: String,
    /// The variables in its condition, if that only compares columns with values.
    key_variables: Option<Vec<String>>,
}

/// An expression that cannot be read is `None`.
#[derive(Clone, Debug, PartialEq)]
enum Line {
    /// One of the commands.
    Send(usize),
    Begin,
    End,
    Set(String, Option<Expr>),
    /// With the milliseconds in its unit.
    Sleep(Option<Expr>, f64),
    If(Option<Expr>),
    ElseIf(Option<Expr>),
    Else,
    EndIf,
    StartPipeline,
    SyncPipeline,
    EndPipeline,
}

struct Reader {
    script: Script,
    text: String,
    /// The statement in `text` follows a `\;`.
    is_joined: bool,
    /// Of the line that is being read.
    number: usize,
    nesting: Nesting,
    /// Those that a command sets, or may set.
    variables: Vec<String>,
    /// A `\gset` takes all columns of a table, whose names are not known.
    may_set_any: bool,
    faults: Vec<(usize, String)>,
}

impl Script {
    pub fn read(source: &Source) -> Result<Script, InputError> {
        let name =
            std::path::Path::new(&source.name).file_name().unwrap_or_default().to_string_lossy();
        let script = Script::of(&name, &source.text);
        match script.commands.iter().any(|it| Meaning::of(&it.sql).kind == Kind::Query) {
            true => Ok(script),
            false => Err(script.fault.unwrap_or_else(|| {
                InputError::new("no statement was found in it").within(&source.name)
            })),
        }
    }

    pub fn of(name: &str, text: &str) -> Script {
        let (commands, unfollowed, unset, asks, fault, lines) = Default::default();
        let title = name.rsplit_once('.').map_or(name, |it| it.0).to_owned();
        let (name, uses_scale) = (name.to_owned(), text.contains(":scale"));
        let script =
            Script { name, title, commands, unfollowed, unset, asks, uses_scale, fault, lines };
        let mut reader = Reader::of(script);
        let continues = |line: &str| line.ends_with('\\');
        for parts in Vec::from_iter(text.lines()).chunk_by(|line, _| continues(line)) {
            let pieces = parts.iter().map(|line| line.strip_suffix('\\').unwrap_or(line));
            reader.take(&Vec::from_iter(pieces).join(" "));
            reader.number += parts.len();
        }
        reader.end_statement(false);
        let Reader { mut script, nesting, faults, variables, may_set_any, .. } = reader;
        script.unset.retain(|name| !may_set_any && !variables.contains(name));
        let left_open = nesting.left_open().map(|(number, fault)| (number, fault.to_owned()));
        script.fault = faults.into_iter().next().or(left_open).map(|(number, fault)| {
            let error = InputError::new(format!("pgbench would not run this script: {fault}"));
            error.at(&script.name, text, number, 1)
        });
        script.unfollowed.dedup();
        script
    }

    /// Whether a transaction of this name is the script, or one of its branches.
    pub fn has_named(&self, name: &str) -> bool {
        name.strip_prefix(&self.title).is_some_and(|rest| rest.is_empty() || rest.starts_with(": "))
    }
}

impl Reader {
    fn of(script: Script) -> Reader {
        let (text, is_joined, nesting, may_set_any, faults) = Default::default();
        let variables = SET_BY_PGBENCH.map(str::to_owned).to_vec();
        Reader { script, text, is_joined, number: 1, nesting, variables, may_set_any, faults }
    }

    fn refuse(&mut self, fault: impl Into<String>) {
        self.faults.push((self.number, fault.into()));
    }

    fn add(&mut self, line: Line) {
        if let Err(fault) = self.nesting.follow(self.number, &line) {
            self.refuse(fault);
        }
        self.script.lines.push(line);
    }

    fn expression(&mut self, command: &str, text: &str) -> Option<Expr> {
        let parsed = expression::parse(text);
        if text.is_empty() {
            self.refuse(format!("\\{command} lacks its value"));
        } else if let Some(function) = parsed.as_ref().and_then(expression::unknown_function) {
            self.refuse(format!("it has no function `{function}`"));
        } else if parsed.is_none() {
            self.script.unfollowed.push(format!("an expression of \\{command}"));
        }
        parsed
    }

    fn take(&mut self, line: &str) {
        // A backslash counts only outside quotes and comments.
        let is_command = |&(at, _): &(usize, &str)| {
            let (found, is_whole) = tokens(&format!("{}{}", self.text, &line[..=at]));
            is_whole && found.last() == Some(&Token::Backslash) && !line[at + 1..].starts_with(';')
        };
        let command = line.match_indices('\\').take(20).find(is_command).map(|(at, _)| at);
        for piece in line[..command.unwrap_or(line.len())].split_inclusive(';') {
            let joined = piece.strip_suffix("\\;");
            self.text.push_str(&joined.map_or(piece.to_owned(), |start| format!("{start};")));
            if piece.ends_with(';')
                && matches!(tokens(&self.text), (found, true) if found.last() == Some(&Token::SemiColon))
            {
                self.end_statement(joined.is_some());
            }
        }
        self.text.push('\n');
        if let Some(at) = command {
            self.end_statement(false);
            self.obey(&line[at + 1..].split_whitespace().collect::<Vec<&str>>());
        }
    }

    fn obey(&mut self, words: &[&str]) {
        let Some((command, rest)) = words.split_first() else { return };
        let command = command.to_lowercase();
        self.note_variables(&command, rest.first().unwrap_or(&""));
        let mut parsed = |text: String| self.expression(&command, &text);
        let line = match (command.as_str(), rest) {
            ("set", [name, value @ ..]) => Line::Set(format!(":{name}"), parsed(value.join(" "))),
            ("sleep", time) => {
                let (time, units) = (time.join(" "), [("us", 1e-3), ("ms", 1.0), ("s", 1e3)]);
                let has_unit = |(unit, ms): (&str, f64)| {
                    let count = time.strip_suffix(unit)?;
                    count.ends_with(|c: char| c == ' ' || c.is_ascii_digit()).then_some((count, ms))
                };
                let (count, ms) = units.into_iter().find_map(has_unit).unwrap_or((&time, 1e3));
                Line::Sleep(parsed(count.to_owned()), ms)
            }
            ("if", condition) => Line::If(parsed(condition.join(" "))),
            ("elif", condition) => Line::ElseIf(parsed(condition.join(" "))),
            ("else", _) => Line::Else,
            ("endif", _) => Line::EndIf,
            ("startpipeline", _) => Line::StartPipeline,
            ("endpipeline", _) => Line::EndPipeline,
            ("syncpipeline", _) => Line::SyncPipeline,
            ("gset" | "aset", _) if self.nesting.pipeline.is_some() => {
                return self.refuse(format!("\\{command} cannot stand in a pipeline"));
            }
            ("gset" | "aset", _) => return,
            ("shell" | "setshell", _) => {
                return self.script.unfollowed.push(format!("\\{command}"));
            }
            ("set", []) => return self.refuse("\\set lacks its variable"),
            _ => return self.refuse("it has no such meta-command"),
        };
        self.add(line);
    }

    fn note_variables(&mut self, command: &str, argument: &str) {
        match (command, self.script.commands.last()) {
            ("set" | "setshell", _) => self.variables.push(format!(":{argument}")),
            ("gset" | "aset", Some(last)) => {
                let found = tokens(&last.sql).0;
                self.may_set_any |= found.contains(&Token::Mul);
                self.variables.extend(found.iter().map(|it| format!(":{argument}{}", word(it))));
            }
            _ => {}
        }
    }

    /// Statements that `\;` joins go in one round trip, as those of a pipeline do.
    fn end_statement(&mut self, joins_next: bool) {
        let joins_next = joins_next && self.nesting.pipeline.is_none();
        let was_joined = std::mem::replace(&mut self.is_joined, joins_next);
        self.script.lines.extend((joins_next && !was_joined).then_some(Line::StartPipeline));
        self.add_statement();
        self.script.lines.extend((was_joined && !joins_next).then_some(Line::EndPipeline));
    }

    fn add_statement(&mut self) {
        let sql = std::mem::take(&mut self.text);
        let (found, meaning) = (tokens(&sql).0, Meaning::of(&sql));
        let kept = scrubbed(&sql);
        if let Some(first @ Token::Word(_)) = found.first().filter(|_| kept.is_empty()) {
            let own = &sql[sql.find(&first.to_string()).unwrap_or(0)..];
            let number = self.number.saturating_sub(own.trim_end().matches('\n').count()).max(1);
            self.faults.push((number, "no SQL statement starts with this word".to_owned()));
        }
        let script = &mut self.script;
        script.asks.extend(meaning.asks);
        script.unset.extend(found.iter().filter_map(|token| match token {
            Token::Placeholder(name) if name.starts_with(':') => Some(name.clone()),
            _ => None,
        }));
        let line = match meaning.kind {
            _ if found.iter().all(|token| *token == Token::SemiColon) => return,
            Kind::Begin => Line::Begin,
            Kind::End => Line::End,
            _ => {
                // pgbench puts a variable's value within quotes too.
                let has_quoted_variable = sql.split('\'').skip(1).step_by(2).any(|text| {
                    text.split(':').skip(1).any(|rest| rest.starts_with(char::is_alphabetic))
                });
                let key_variables = key_variables(&found).filter(|_| !has_quoted_variable);
                script.commands.push(Command { sql: kept, key_variables });
                Line::Send(script.commands.len() - 1)
            }
        };
        self.add(line);
    }
}

/// Those of its condition, or else of the key of its advisory lock.
fn key_variables(tokens: &[Token]) -> Option<Vec<String>> {
    let starts = |token: &Token| word(token) == "where" || word(token).starts_with("pg_advisory");
    let condition = &tokens[tokens.iter().position(starts)?..];
    let is_call = word(&condition[0]) != "where";
    let mut names: Vec<String> = Vec::new();
    for pair in condition.windows(2) {
        match (&pair[0], &pair[1]) {
            (_, Token::Placeholder(name)) => names.push(name.clone()),
            (_, Token::LParen) if is_call => {}
            (_, Token::LParen | Token::Lt | Token::Gt | Token::LtEq | Token::GtEq) => return None,
            // A join reaches rows that no variable names.
            (Token::Eq, Token::Word(_)) => return None,
            _ => {}
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_nothing_sets_is_found() {
        let unset = |text: &str| Vec::from_iter(Script::of("s", text).unset);
        assert_eq!(unset("\\set aid 1\nSELECT :aid::int, :aidd, :scale;"), [":aidd"]);
        assert_eq!(unset("SELECT n AS a FROM t \\gset p_\nSELECT :p_a, :a;"), [":a"]);
        assert!(unset("SELECT * FROM t \\gset\nSELECT :n;").is_empty());
    }

    #[test]
    fn what_pgbench_would_not_run_is_refused_at_its_line() {
        for (lines, number, cause) in [
            ("\\set a 1 + \\\n 2\n\\timing", 4, "no such meta-command"),
            ("\\set a", 2, "lacks its value"),
            ("\\sleep", 2, "lacks its value"),
            ("\\set a 1 + randum(1, 9)", 2, "no function `randum`"),
            ("\\if true\nSELECT 2;", 2, "no \\endif"),
            ("\\endif", 2, "no \\if is open"),
            ("\\if true\n\\else\n\\elif false\n\\endif", 4, "already had its \\else"),
            ("\\startpipeline\nSELECT 2;", 2, "no \\endpipeline"),
            ("\\endpipeline", 2, "no \\startpipeline"),
            ("\\startpipeline\nSELECT 2 AS a \\gset\n\\endpipeline", 3, "in a pipeline"),
            ("BEGIN;\nSELECT 2;", 2, "no COMMIT"),
            ("-- A typo.\nUPDTE t\nSET n = 1;", 3, "no SQL statement starts"),
        ] {
            let script = Script::of("s.sql", &format!("SELECT 1;\n{lines}\n"));
            let fault = script.fault.expect(lines).to_string();
            assert!(
                fault.contains(cause) && fault.contains(&format!("s.sql:{number}:")),
                "{fault}"
            );
        }
        let sound =
            "BEGIN;\nSELECT 1 AS a \\gset\n\\if :a > abs(-1)\nCOMMIT;\n\\else\nROLLBACK;\n\\endif";
        assert_eq!(Script::of("s.sql", sound).fault, None);
    }
}
