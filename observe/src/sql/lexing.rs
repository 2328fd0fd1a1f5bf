//! Splits SQL into pieces as PostgreSQL's `scan.l` does, and gives up where it cannot be sure.
//!
//! A piece that stands for a literal or a comment holds nothing of it.

/// Those of operators, and punctuation.
const SIGNS: &str = "+-*/<>=~!@#%^&|`?()[],;:.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Piece<'a> {
    /// A keyword or a name, with its quotes if it has any.
    Word(&'a str),
    Parameter(&'a str),
    Sign(char),
    Number,
    /// A string of any kind.
    Text,
    /// White space or a comment.
    Space,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// A script or a dump. Its strings conform to the standard, and it may have meta-commands.
    File,
    /// A session, which may have had `standard_conforming_strings` off.
    Session,
}

pub(super) struct Lexed<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// The value of each [`Piece::Number`], or 0 if that is no count.
    pub counts: Vec<u64>,
    /// Otherwise the pieces end where the doubt begins.
    pub is_whole: bool,
}

impl<'a> Lexed<'a> {
    pub fn of(mut sql: &'a str, origin: Origin) -> Lexed<'a> {
        let mut lexed = Lexed { pieces: Vec::new(), counts: Vec::new(), is_whole: false };
        while let Some((piece, length)) = lexed.next_in(sql, origin) {
            lexed.add(piece);
            lexed
                .counts
                .extend((piece == Piece::Number).then(|| sql[..length].parse().unwrap_or(0)));
            sql = &sql[length..];
        }
        Lexed { is_whole: sql.is_empty(), ..lexed }
    }

    /// Spaces run together, and so do the parts of a string that goes on in another line.
    fn add(&mut self, piece: Piece<'a>) {
        match (&self.pieces[..], piece) {
            ([] | [.., Piece::Space], Piece::Space) | ([.., Piece::Text], Piece::Text) => {}
            ([.., Piece::Text, Piece::Space], Piece::Text) => _ = self.pieces.pop(),
            _ => self.pieces.push(piece),
        }
    }

    /// The piece that `sql` starts with, and its length in bytes.
    fn next_in(&self, sql: &'a str, origin: Origin) -> Option<(Piece<'a>, usize)> {
        let first = sql.chars().next()?;
        let word = |length: usize| (Piece::Word(&sql[..length]), length);
        let prefix = ["'", "b'", "x'", "n'", "u&'"].into_iter().find(|it| starts_with(sql, it));
        if let Some(prefix) = prefix {
            let rest = &sql[prefix.len()..];
            let length = plain_string(rest, self.is_standard(rest, origin))?;
            return Some((Piece::Text, prefix.len() + length));
        }
        Some(match first {
            _ if starts_with(sql, "e'") => (Piece::Text, 2 + escaped_string(&sql[2..])?),
            _ if sql.starts_with("--") => (Piece::Space, span(sql, |c| c != '\n' && c != '\r')),
            _ if sql.starts_with("/*") => (Piece::Space, comment(sql)?),
            _ if first.is_ascii_whitespace() => (Piece::Space, 1),
            '"' => word(1 + up_to_quote(&sql[1..], '"')?),
            '$' if sql[1..].starts_with(|c: char| c.is_ascii_digit()) => {
                let length = 1 + span(&sql[1..], |c| c.is_ascii_digit());
                (Piece::Parameter(&sql[..length]), length)
            }
            '$' => (Piece::Text, dollar_quoted(sql)?),
            '0'..='9' => (Piece::Number, number(sql)?),
            _ if is_in_name(first) => word(span(sql, |c| is_in_name(c) || c == '$')),
            _ if SIGNS.contains(first) => (Piece::Sign(first), 1),
            _ if origin == Origin::File => (Piece::Sign(first), first.len_utf8()),
            _ => return None,
        })
    }

    /// Whether a backslash is sure to be an ordinary character in the string that opens here.
    fn is_standard(&self, rest: &str, origin: Origin) -> bool {
        match self.pieces.iter().rfind(|piece| **piece != Piece::Space) {
            Some(Piece::Text) => false,
            _ if origin == Origin::File => true,
            // ESCAPE takes one character, so there `'\'` cannot be the start of more.
            last => {
                last.is_some_and(|it| it.is("escape"))
                    && rest.starts_with("\\'")
                    && !rest.starts_with("\\''")
            }
        }
    }
}

impl Piece<'_> {
    pub fn is(&self, keyword: &str) -> bool {
        matches!(self, Piece::Word(word) if word.eq_ignore_ascii_case(keyword))
    }
}

/// On one line, with `0` and `''` for the literals.
pub(super) fn written(pieces: &[Piece]) -> String {
    let mut text = String::new();
    for piece in pieces {
        match *piece {
            Piece::Word(kept) | Piece::Parameter(kept) => text.push_str(kept),
            Piece::Sign(sign) => text.push(sign),
            Piece::Number => text.push('0'),
            Piece::Text => text.push_str("''"),
            Piece::Space => text.push(' '),
        }
    }
    text.trim_end().to_owned()
}

/// PostgreSQL takes all but ASCII for letters. Typographic quotes are left out here, since an
/// editor may have put them around a value.
fn is_in_name(character: char) -> bool {
    match character {
        '\u{a0}' | '«' | '»' | '\u{2018}'..='\u{201f}' => false,
        _ => character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii(),
    }
}

fn starts_with(sql: &str, prefix: &str) -> bool {
    sql.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

fn span(sql: &str, is_part: impl Fn(char) -> bool) -> usize {
    sql.find(|character| !is_part(character)).unwrap_or(sql.len())
}

/// With all letters that touch it, as in `0x1F` and `1e9`. Releases differ on a `$` after those.
fn number(sql: &str) -> Option<usize> {
    let length = span(sql, |c| is_in_name(c) || c == '.');
    (!sql[length..].starts_with('$')).then_some(length)
}

/// The length of what follows an opening quote, with the closing one. Two quotes stand for one.
fn up_to_quote(rest: &str, quote: char) -> Option<usize> {
    let mut length = rest.find(quote)? + 1;
    while rest[length..].starts_with(quote) {
        length += 1 + rest[length + 1..].find(quote)? + 1;
    }
    Some(length)
}

/// The same where a backslash escapes the next character.
fn escaped_string(rest: &str) -> Option<usize> {
    let (bytes, mut at) = (rest.as_bytes(), 0);
    loop {
        match bytes.get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// A backslash may escape: by a session's setting, or because this continues an `E` string.
/// The end is known only if it is the same either way.
fn plain_string(rest: &str, is_standard: bool) -> Option<usize> {
    up_to_quote(rest, '\'').filter(|&length| is_standard || escaped_string(rest) == Some(length))
}

fn dollar_quoted(sql: &str) -> Option<usize> {
    let tag = sql.get(..2 + span(&sql[1..], is_in_name)).filter(|tag| tag.ends_with('$'))?;
    Some(sql[tag.len()..].find(tag)? + 2 * tag.len())
}

/// Comments nest.
fn comment(sql: &str) -> Option<usize> {
    let (bytes, mut at, mut depth) = (sql.as_bytes(), 2, 1);
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}
