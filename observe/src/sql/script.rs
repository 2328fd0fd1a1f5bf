//! A pgbench script: its statements, its blocks, its pauses and the ranges of its variables.

use std::collections::BTreeMap;

use pgcurve_experiment::input::{InputError, Source};
use sqlparser::tokenizer::Token;

use super::text::{tokens, word};
use super::{Asked, Kind, Meaning, scrubbed};

#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    /// Its file's name, without the folder.
    pub name: String,
    pub commands: Vec<Command>,
    /// Meta-commands that change what runs, and that are not followed.
    pub unfollowed: Vec<String>,
    pub asks: Vec<Asked>,
}

/// One statement, other than BEGIN and COMMIT.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// Scrubbed.
    pub sql: String,
    /// The number of the block that it is in.
    pub block: Option<u32>,
    pub pause_ms: f64,
    /// How many values its condition can take, if the script tells.
    pub keys: Option<u64>,
}

#[derive(Default)]
struct Reader {
    commands: Vec<Command>,
    unfollowed: Vec<String>,
    asks: Vec<Asked>,
    /// By variable, with its colon: how many values it takes.
    ranges: BTreeMap<String, u64>,
    text: String,
    blocks: u32,
    is_in_block: bool,
}

impl Script {
    pub fn read(source: &Source) -> Result<Script, InputError> {
        let name =
            std::path::Path::new(&source.name).file_name().unwrap_or_default().to_string_lossy();
        let script = Script::of(&name, &source.text);
        match script.commands.iter().any(|it| Meaning::of(&it.sql).kind == Kind::Query) {
            true => Ok(script),
            false => Err(InputError::new("no statement was found in it").within(&source.name)),
        }
    }

    pub fn of(name: &str, text: &str) -> Script {
        let mut reader = Reader::default();
        for line in text.replace("\\\n", " ").lines() {
            reader.take(line);
        }
        reader.end_statement();
        reader.unfollowed.dedup();
        let Reader { commands, unfollowed, asks, .. } = reader;
        Script { name: name.to_owned(), commands, unfollowed, asks }
    }

    /// Its name without the ending.
    pub fn title(&self) -> &str {
        self.name.rsplit_once('.').map_or(&self.name, |it| it.0)
    }

    /// The transactions that the server counts for one run of it.
    pub fn server_transactions(&self) -> usize {
        self.commands.chunk_by(|a, b| a.block.is_some() && a.block == b.block).count()
    }
}

impl Reader {
    fn take(&mut self, line: &str) {
        // A backslash counts only outside quotes and comments.
        let is_command = |&(at, _): &(usize, &str)| {
            let (found, is_whole) = tokens(&format!("{}{}", self.text, &line[..=at]));
            is_whole && found.last() == Some(&Token::Backslash) && !line[at + 1..].starts_with(';')
        };
        let command = line.match_indices('\\').take(20).find(is_command).map(|(at, _)| at);
        for piece in line[..command.unwrap_or(line.len())].replace("\\;", ";").split_inclusive(';')
        {
            self.text.push_str(piece);
            if piece.ends_with(';')
                && matches!(tokens(&self.text), (found, true) if found.last() == Some(&Token::SemiColon))
            {
                self.end_statement();
            }
        }
        self.text.push('\n');
        if let Some(at) = command {
            self.end_statement();
            self.obey(&line[at + 1..].split_whitespace().collect::<Vec<&str>>());
        }
    }

    fn obey(&mut self, words: &[&str]) {
        match words {
            ["set", name, expression @ ..] => {
                let name = format!(":{name}");
                match range_of(&expression.concat()) {
                    Some(count) => self.ranges.insert(name, count),
                    None => self.ranges.remove(&name),
                };
            }
            ["sleep", time @ ..] => match (pause_ms(&time.concat()), self.commands.last_mut()) {
                (Some(ms), Some(last)) => last.pause_ms += ms,
                _ => self.unfollowed.push("\\sleep".to_owned()),
            },
            ["gset" | "aset" | "else" | "elif" | "endif" | "endpipeline", ..] | [] => {}
            [known @ ("if" | "shell" | "setshell" | "startpipeline" | "syncpipeline"), ..] => {
                self.unfollowed.push(format!("\\{known}"))
            }
            _ => self.unfollowed.push("an unknown meta-command".to_owned()),
        }
    }

    fn end_statement(&mut self) {
        let sql = std::mem::take(&mut self.text);
        let found = tokens(&sql).0;
        let meaning = Meaning::of(&sql);
        self.asks.extend(meaning.asks);
        match meaning.kind {
            _ if found.iter().all(|token| *token == Token::SemiColon) => {}
            Kind::Begin => (self.blocks, self.is_in_block) = (self.blocks + 1, true),
            Kind::End => self.is_in_block = false,
            _ => self.commands.push(Command {
                sql: scrubbed(&sql),
                block: self.is_in_block.then_some(self.blocks),
                pause_ms: 0.0,
                keys: self.keys_of(&found),
            }),
        }
    }

    /// Only for a condition that compares columns with values.
    fn keys_of(&self, tokens: &[Token]) -> Option<u64> {
        let mut condition = tokens.iter().skip_while(|token| word(token) != "where");
        condition.next()?;
        condition.try_fold(1, |keys: u64, token| match token {
            Token::Placeholder(name) => Some(keys.saturating_mul(*self.ranges.get(name)?)),
            Token::LParen | Token::Lt | Token::Gt | Token::LtEq | Token::GtEq => None,
            _ => Some(keys),
        })
    }
}

/// Of a constant, or of `random(1,10)`.
fn range_of(expression: &str) -> Option<u64> {
    if expression.parse::<i64>().is_ok() {
        return Some(1);
    }
    let (low, high) = expression.strip_prefix("random(")?.strip_suffix(')')?.split_once(',')?;
    high.parse::<i64>().ok()?.abs_diff(low.parse().ok()?).checked_add(1)
}

fn pause_ms(time: &str) -> Option<f64> {
    let units = [("us", 1e-3), ("ms", 1.0), ("s", 1e3), ("", 1e3)];
    let (count, ms) =
        units.into_iter().find_map(|(unit, ms)| Some((time.strip_suffix(unit)?, ms)))?;
    Some(f64::from(count.parse::<u32>().ok()?) * ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_pauses_and_ranges_are_followed() {
        let text = "\\set k random(1, 4)\n-- a; b \\x\nSELECT ';\\' AS a \\gset\nBEGIN; UPDATE t SET n = :z\n WHERE id = :k;\n\\sleep 2 ms\nEND;\nSELECT 1";
        let script = Script::of("s", text);
        let facts: Vec<_> =
            script.commands.iter().map(|it| (it.block, it.pause_ms, it.keys)).collect();
        assert_eq!(facts, [(None, 0.0, None), (Some(1), 2.0, Some(4)), (None, 0.0, None)]);
        assert_eq!((script.server_transactions(), script.unfollowed.len()), (3, 0));
    }
}
