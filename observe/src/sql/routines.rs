//! What the functions and procedures in a schema dump do to tables.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::text::word;
use super::{Meaning, Name};

/// With literals, which the other readers never see.
fn raw_tokens(text: &str) -> Vec<Token> {
    let mut all = Vec::new();
    _ = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location_into_buf(&mut all);
    all.into_iter().map(|it| it.token).filter(|it| !matches!(it, Token::Whitespace(_))).collect()
}

/// Each statement of a body is taken to run once.
pub(super) fn in_dump(text: &str) -> Vec<(Name, Meaning)> {
    let routine = |tokens: &[Token]| {
        let is_noun = |token: &Token| ["function", "procedure"].contains(&word(token).as_str());
        let at =
            tokens.iter().take(4).position(is_noun).filter(|_| word(&tokens[0]) == "create")?;
        let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens(tokens[at + 1..].to_vec());
        let body = tokens.iter().find_map(|token| match token {
            Token::DollarQuotedString(body) => Some(&body.value),
            _ => None,
        })?;
        let mut whole = Meaning::default();
        for statement in raw_tokens(body).split(|token| *token == Token::SemiColon) {
            meaning_of(statement).into_iter().for_each(|part| whole.take_in(&part, None));
        }
        Some((Name::of(&parser.parse_object_name(false).ok()?), whole))
    };
    raw_tokens(text).split(|token| *token == Token::SemiColon).filter_map(routine).collect()
}

/// The SQL in it may follow PL/pgSQL's own words, such as `IF found THEN`.
fn meaning_of(tokens: &[Token]) -> Option<Meaning> {
    const STARTS: [&str; 6] = ["insert", "update", "delete", "select", "perform", "with"];
    let words = Vec::from_iter(tokens.iter().map(word));
    let arm = words.iter().rposition(|it| ["then", "else", "loop"].contains(&it.as_str()));
    let start_from =
        |at: usize| (at..words.len()).find(|&place| STARTS.contains(&words[place].as_str()));
    // In plain SQL, THEN and ELSE belong to a CASE.
    let first = words.iter().find(|it| *it != "begin");
    let arm = arm.filter(|_| first.is_none_or(|it| !STARTS.contains(&it.as_str())));
    let start = arm.and_then(start_from).or(start_from(0))?;
    let text = tokens[start + 1..].iter().map(Token::to_string).collect::<Vec<String>>().join(" ");
    let mut meaning = Meaning::of(&format!("{} {text}", words[start].replace("perform", "select")));
    let condition = words.iter().position(|it| it == "where").map(|at| &tokens[at + 1..]);
    let is_constant = |term: &[Token]| {
        matches!(
            term,
            [Token::Word(_), Token::Eq, Token::Number(..) | Token::SingleQuotedString(_)]
        )
    };
    let is_one_row =
        condition.is_some_and(|it| it.split(|token| word(token) == "and").all(is_constant));
    meaning.uses.iter_mut().for_each(|it| it.is_one_row = is_one_row);
    Some(meaning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_s_statements_are_found_among_its_own_words() {
        let dump = "CREATE OR REPLACE FUNCTION s.f(a int) RETURNS void AS $x$ DECLARE n int; BEGIN \
            IF a > 0 THEN UPDATE tally SET n = n + 1 WHERE id = 1; ELSE INSERT INTO log VALUES (';'); END IF; \
            UPDATE own SET n = 0 WHERE id = a; END $x$ LANGUAGE plpgsql;";
        let [(name, meaning)] = &in_dump(dump)[..] else { panic!() };
        let uses = meaning
            .uses
            .iter()
            .map(|it| format!("{:?} {} {}", it.verb, it.name.short(), it.is_one_row));
        assert_eq!(name.short(), "s.f");
        assert_eq!(
            Vec::from_iter(uses),
            ["Update tally true", "Insert log false", "Update own false"]
        );
    }
}
