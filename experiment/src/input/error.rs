//! Errors in what the user gave: the cause, the place and what would be valid.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

const QUOTED_CHARACTERS_MAX: usize = 70;
const NAMES_LISTED_MAX: usize = 30;

/// Bad input. The command line exits with 2 on it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct InputError {
    message: String,
    place: Option<String>,
    help: Option<String>,
}

impl InputError {
    pub fn new(message: impl Into<String>) -> InputError {
        InputError { message: message.into(), place: None, help: None }
    }

    /// `name` is not one of the `valid` names for a `what`.
    pub fn unknown<'a>(
        what: &str,
        name: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> InputError {
        let valid: Vec<&str> = valid.into_iter().collect();
        let mut help = Vec::new();
        if let Some(nearest) = nearest(name, &valid) {
            help.push(format!("the nearest valid name is `{nearest}`"));
        }
        if (2..=NAMES_LISTED_MAX).contains(&valid.len()) {
            help.push(format!("valid names: {}", valid.join(", ")));
        }
        help.into_iter()
            .fold(InputError::new(format!("unknown {what} `{}`", clipped(name))), InputError::help)
    }

    /// Adds a line of advice.
    pub fn help(mut self, advice: impl AsRef<str>) -> InputError {
        self.help.get_or_insert_default().push_str(&format!("\n  help: {}", advice.as_ref()));
        self
    }

    /// Blames an option or a whole file, unless a place is known already.
    pub fn within(mut self, name: &str) -> InputError {
        self.place.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Blames a place in a text, unless a place is known already. Both numbers count from 1.
    pub fn at(self, name: &str, text: &str, line: usize, column: usize) -> InputError {
        let plain = |character: char| if character.is_control() { ' ' } else { character };
        let source: String =
            text.lines().nth(line - 1).unwrap_or_default().chars().map(plain).collect();
        let offset =
            source.char_indices().nth(column - 1).map_or(source.len(), |(offset, _)| offset);
        let snippet = Snippet::source(&source)
            .line_start(line)
            .annotation(AnnotationKind::Primary.span(offset..offset));
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        self.within(&format!("{name}:{line}:{column}\n{excerpt}"))
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n  --> {place}")?;
        }
        write!(f, "{}", self.help.as_deref().unwrap_or_default())
    }
}

/// The start of a value, for quoting in a message.
pub(super) fn clipped(text: &str) -> String {
    let start: String = text.chars().take(QUOTED_CHARACTERS_MAX).collect();
    if start.len() < text.len() { start + "..." } else { start }
}

fn nearest<'a>(name: &str, valid: &[&'a str]) -> Option<&'a str> {
    let name = clipped(name).to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        strsim::jaro_winkler(&name, &candidate)
            + strsim::normalized_damerau_levenshtein(&name, &candidate)
    };
    // A slip of the fingers, or a part of the name.
    let is_near = |candidate: &&str| {
        let candidate = candidate.to_lowercase();
        let (shorter, longer) =
            if name.len() < candidate.len() { (&name, &candidate) } else { (&candidate, &name) };
        let has_its_words =
            shorter.len() > 3 && shorter.split(['-', '_']).all(|word| longer.contains(word));
        has_its_words
            || strsim::damerau_levenshtein(shorter, longer) <= (longer.chars().count() / 3).max(1)
    };
    // A number is no slip for another.
    let names = valid.iter().rev().copied().filter(|_| name.parse::<f64>().is_err());
    names.filter(is_near).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
