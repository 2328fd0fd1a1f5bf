//! The settings that a client asks for in SQL, and that the model has.

use super::lexing::{Lexed, Origin, Piece};

pub const ISOLATION: &str = "default_transaction_isolation";
pub const SYNCHRONOUS_COMMIT: &str = "synchronous_commit";

const LEVELS: &[&str] = &["serializable", "repeatable read", "read committed", "read uncommitted"];
const DURABILITIES: &[&str] =
    &["on", "off", "true", "false", "local", "remote_write", "remote_apply"];
const PLAN_CACHE_MODES: &[&str] = &["auto", "force_generic_plan", "force_custom_plan"];
/// Each with all of its values, of which none can be private.
const SETTINGS: [(&str, &[&str]); 4] = [
    (ISOLATION, LEVELS),
    ("transaction_isolation", LEVELS),
    (SYNCHRONOUS_COMMIT, DURABILITIES),
    ("plan_cache_mode", PLAN_CACHE_MODES),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Asked {
    /// As postgresql.conf has it.
    pub name: &'static str,
    pub value: &'static str,
    /// Or else for one transaction.
    pub is_for_session: bool,
}

impl Asked {
    /// By a SET, or by the statement that begins a block.
    pub fn by(sql: &str) -> Option<Asked> {
        let pieces = Lexed::of(sql, Origin::Session).pieces;
        let first = pieces.split(|piece| *piece == Piece::Sign(';')).next()?;
        let word = |piece: &Piece| match piece {
            Piece::Word(word) => Some(word.to_lowercase()),
            _ => None,
        };
        let words: Vec<String> = first.iter().filter_map(word).collect();
        match &words.iter().map(String::as_str).collect::<Vec<&str>>()[..] {
            ["begin" | "start", modes @ ..]
            | ["set", "transaction", modes @ ..]
            | ["set", "local" | "session", "transaction", modes @ ..] => level_in(modes, false),
            ["set", "session", "characteristics", modes @ ..] => level_in(modes, true),
            ["set", "local", name, ..] => assigned(name, sql, false),
            ["set", "session", name, ..] | ["set", name, ..] => assigned(name, sql, true),
            _ => None,
        }
    }

    /// A SET that asks for the same.
    pub(super) fn statement(&self) -> String {
        let Asked { name, value, is_for_session } = *self;
        let level = || format!("TRANSACTION ISOLATION LEVEL {}", value.to_uppercase());
        match (name, is_for_session) {
            (ISOLATION, true) => format!("SET SESSION CHARACTERISTICS AS {}", level()),
            (ISOLATION, false) => format!("SET {}", level()),
            (_, true) => format!("SET {name} = {value}"),
            (_, false) => format!("SET LOCAL {name} = {value}"),
        }
    }
}

fn level_in(modes: &[&str], is_for_session: bool) -> Option<Asked> {
    let modes = modes.join(" ");
    let value = LEVELS.iter().find(|level| modes.contains(&format!("isolation level {level}")))?;
    Some(Asked { name: ISOLATION, value, is_for_session })
}

/// The value may be quoted, and then no piece holds it. So it is looked for in the text.
fn assigned(name: &str, sql: &str, is_for_session: bool) -> Option<Asked> {
    let (name, values) = SETTINGS.into_iter().find(|setting| setting.0 == name)?;
    let sql = sql.to_lowercase();
    let rest = sql.split_once(name)?.1.trim_start();
    let rest = rest.strip_prefix('=').or(rest.strip_prefix("to"))?;
    let rest = rest.trim_start().trim_start_matches(['\'', '"']);
    let value = values.iter().find(|value| rest.starts_with(**value))?;
    Some(match name {
        "transaction_isolation" => Asked { name: ISOLATION, value, is_for_session: false },
        _ => Asked { name, value, is_for_session },
    })
}
