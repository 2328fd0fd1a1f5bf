//! A statement's tokens: without its values, and in a form that tells two statements apart.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

/// The statements whose identifiers are all names of things. In others one may be a value.
const PLAIN: [&str; 19] = [
    "select", "insert", "update", "delete", "merge", "with", "values", "table", "(", "call",
    "prepare", "lock", "begin", "start", "commit", "end", "rollback", "declare", "fetch",
];

/// With its white space, and whether the text was read to its end.
fn all_tokens(sql: &str) -> (Vec<Token>, bool) {
    let mut found = Vec::new();
    let mut tokenizer = Tokenizer::new(&PostgreSqlDialect {}, sql).with_unescape(false);
    let is_whole = tokenizer.tokenize_with_location_into_buf(&mut found).is_ok();
    (found.into_iter().map(|it| it.token).collect(), is_whole)
}

/// Without white space and comments. pgbench's `:name` becomes a placeholder.
pub(super) fn tokens(sql: &str) -> (Vec<Token>, bool) {
    let (all, is_whole) = all_tokens(sql);
    let mut kept: Vec<Token> = Vec::new();
    let mut follows_colon = false;
    for token in all {
        let is_colon = token == Token::Colon;
        match token {
            Token::Word(word) if follows_colon => {
                kept.pop();
                kept.push(Token::Placeholder(format!(":{}", word.value)));
            }
            Token::Whitespace(_) => {}
            token => kept.push(token),
        }
        follows_colon = is_colon;
    }
    (kept, is_whole)
}

/// A keyword or a sign, in small letters.
pub(super) fn word(token: &Token) -> String {
    token.to_string().to_lowercase()
}

/// Whatever is neither a name nor a sign, so that a new kind of literal is taken for one too.
fn is_value(token: &Token) -> bool {
    match token {
        Token::Word(_) | Token::Whitespace(_) => false,
        Token::Number(..) | Token::Placeholder(_) | Token::CopyData { .. } => true,
        _ => token.to_string().contains(['\'', '"', '$']),
    }
}

/// On one line, with no comment, and with `0` and `''` for its literals.
pub fn scrubbed(sql: &str) -> String {
    let (all, is_whole) = all_tokens(sql);
    let first = all.iter().find(|token| !matches!(token, Token::Whitespace(_)));
    let Some(first) = first.filter(|token| !is_value(token)) else { return String::new() };
    if !is_whole || !PLAIN.contains(&word(first).as_str()) {
        return first.to_string();
    }
    let mut text = String::new();
    for token in &all {
        match token {
            Token::Whitespace(_) if text.ends_with(' ') => {}
            Token::Whitespace(_) => text.push(' '),
            Token::Number(..) => text.push('0'),
            Token::Placeholder(name) => text.push_str(name),
            _ if is_value(token) => text.push_str("''"),
            _ => text.push_str(&token.to_string()),
        }
    }
    text.trim().to_owned()
}

/// The same for all texts that differ only in their values, the length of a list, and their layout.
pub fn shape(sql: &str) -> String {
    let mut words: Vec<String> = Vec::new();
    for token in tokens(sql).0.iter().filter(|token| **token != Token::SemiColon) {
        let text = word(token);
        if is_value(token) || ["true", "false", "null"].contains(&text.as_str()) {
            words.pop_if(|last| last == "-");
            words.push("?".to_owned());
        } else {
            words.push(text);
        }
        for repeat in [&["?", ",", "?"][..], &["(", "?", ")", ",", "(", "?", ")"]] {
            if words.len() >= repeat.len() && words[words.len() - repeat.len()..] == *repeat {
                words.truncate(words.len() - repeat.len().div_ceil(2));
            }
        }
    }
    if words.first().is_some_and(|first| !PLAIN.contains(&first.as_str())) {
        words.truncate(1);
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_survives_scrubbing() {
        let statements = [
            "ALTER ROLE bob PASSWORD 'secret'",
            "SET app.token = secret",
            "SELECT /* secret */ 'secret', E'a\\'secret', $q$secret$q$, $$secret$$, U&'secret', N'secret' -- secret",
            "SELECT 4711, 47.11, x'4711', b'0', 0x4711",
            "INSERT INTO t VALUES ('it\\'s a secret')",
            "DO $$ secret $$",
            "'secret'",
        ];
        for sql in statements {
            let left = scrubbed(sql);
            assert!(!left.contains("secret") && !left.contains("47"), "{left}");
        }
        assert_eq!(
            scrubbed("SELECT \"a\"\"b\"\n  FROM t WHERE x = $1"),
            "SELECT \"a\"\"b\" FROM t WHERE x = $1"
        );
    }

    #[test]
    fn a_script_s_statement_has_the_shape_of_its_entry() {
        assert_eq!(
            shape("insert into T values (:a, -1, 'x'), (:b, 2, true);"),
            shape("INSERT INTO t\n VALUES ($1, $2, $3)")
        );
        assert_ne!(shape("SELECT a FROM t"), shape("SELECT b FROM t"));
    }
}
