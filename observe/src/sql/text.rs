//! A statement's tokens: for the parser, and in a form that tells two statements apart.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::lexing::{Lexed, Origin, written};
use super::scrubbed;

/// For the parser, and whether the text was read to its end. The parser's own lexer is not
/// PostgreSQL's, so it gets no comment and no literal. pgbench's `:name` becomes a placeholder.
pub(super) fn tokens(sql: &str) -> (Vec<Token>, bool) {
    tokens_of(&Lexed::of(sql, Origin::File))
}

fn tokens_of(lexed: &Lexed) -> (Vec<Token>, bool) {
    let (text, mut all) = (written(&lexed.pieces), Vec::new());
    let mut tokenizer = Tokenizer::new(&PostgreSqlDialect {}, &text).with_unescape(false);
    let is_whole = tokenizer.tokenize_with_location_into_buf(&mut all).is_ok() && lexed.is_whole;
    let mut kept: Vec<Token> = Vec::new();
    let mut follows_colon = false;
    for token in all.into_iter().map(|it| it.token) {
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

/// With the whole numbers as they were written.
pub(super) fn tokens_with_counts(sql: &str) -> (Vec<Token>, bool) {
    let lexed = Lexed::of(sql, Origin::File);
    let (mut all, is_whole) = tokens_of(&lexed);
    let numbers = all.iter_mut().filter(|it| matches!(it, Token::Number(..)));
    for (token, count) in numbers.zip(lexed.counts) {
        *token = Token::Number(count.to_string(), false);
    }
    (all, is_whole)
}

/// A keyword or a sign, in small letters.
pub(super) fn word(token: &Token) -> String {
    token.to_string().to_lowercase()
}

fn is_value(token: &Token) -> bool {
    matches!(token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_))
}

/// The same for all texts that differ only in their values, the length of a list, and their layout.
pub fn shape(sql: &str) -> String {
    let mut words: Vec<String> = Vec::new();
    for token in &tokens(&scrubbed(sql)).0 {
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
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_s_statement_has_the_shape_of_its_entry() {
        assert_eq!(
            shape("insert into T values (:a, -1, 'x'), (:b, 2, true);"),
            shape("INSERT INTO t\n VALUES ($1, $2, $3)")
        );
        assert_ne!(shape("SELECT a FROM t"), shape("SELECT b FROM t"));
    }
}
