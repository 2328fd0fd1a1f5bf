//! The text of one file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{InputError, Scalar};
use crate::base::files::ron_options;

const FILE_BYTES_MAX: u64 = 16 << 20;
const NESTING_MAX: usize = 64;
/// The parser counts its own calls.
const CALLS_PER_BRACKET: usize = 4;
/// The version of the scenario, machine and workload formats.
const FORMAT: u64 = 1;

/// A file's decoded text, or a built-in file's.
#[derive(Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    pub text: String,
    /// Where the files that it names are looked for. Built-in files have no folder.
    pub folder: Option<PathBuf>,
}

impl Source {
    pub fn built_in(name: &str, text: &str) -> Source {
        Source { name: name.to_owned(), text: text.to_owned(), folder: None }
    }

    /// Reads UTF-8, or UTF-16 with a byte-order mark.
    pub fn read(path: &Path) -> Result<Source, InputError> {
        Source::read_at_most(path, FILE_BYTES_MAX)
    }

    pub fn read_at_most(path: &Path, bytes_max: u64) -> Result<Source, InputError> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        // A pipe has no length until it is read.
        let length = File::open(path)
            .and_then(|file| match file.metadata()?.len() {
                length if length > bytes_max => Ok(length),
                _ => file.take(bytes_max + 1).read_to_end(&mut bytes).map(|length| length as u64),
            })
            .map_err(|error| InputError::new(format!("cannot read {name}: {error}")))?;
        if length > bytes_max {
            return Err(InputError::new(format!(
                "{name} is over the limit of {} MB",
                bytes_max >> 20
            )));
        }
        Source::decode(path, &bytes)
    }

    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Source, InputError> {
        let (name, (text, _, malformed)) =
            (path.display().to_string(), encoding_rs::UTF_8.decode(bytes));
        let text = without_colours(&text).replace("\r\n", "\n").replace('\r', "\n");
        let source = Source { name, text, folder: Some(path.parent().unwrap_or(path).to_owned()) };
        match source.text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
            None => Ok(source),
            Some(offset) => {
                let error =
                    InputError::new("this is not UTF-8 text").help("save the file as UTF-8");
                Err(source.blame_offset(Some(offset), error))
            }
        }
    }

    /// Parses it as RON, after making sure that its format is one that this version knows.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, InputError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: Option<Scalar>,
        }
        if self.text.trim().is_empty() {
            return Err(InputError::new("the file is empty").within(&self.name));
        }
        let options = ron_options().with_recursion_limit(CALLS_PER_BRACKET * NESTING_MAX);
        if let Ok(Versioned { format: Some(format) }) = options.from_str(&self.text)
            && self.check(&format, format.whole("format", 1..=u64::MAX))? > FORMAT
        {
            let error =
                InputError::new(format!("format {} is newer than this pgcurve", format.text));
            return Err(
                self.blame(&format, error.help(format!("this version reads format {FORMAT}")))
            );
        }
        options.from_str(&self.text).map_err(|error| self.explain(error))
    }

    /// Places any error in `result` at the value.
    pub fn check<T>(&self, value: &Scalar, result: Result<T, InputError>) -> Result<T, InputError> {
        result.map_err(|error| self.blame(value, error))
    }

    /// Places an error at a value that was parsed from this source.
    pub fn blame(&self, value: &Scalar, error: InputError) -> InputError {
        match value.option {
            Some(option) => error.within(&format!("--{option}")),
            None => self.blame_offset(value.offset_in(&self.text), error),
        }
    }

    /// Places an error at the first mention of a name.
    pub fn blame_quoted(&self, name: &str, error: InputError) -> InputError {
        self.blame_offset(self.text.find(&format!("\"{name}\"")), error)
    }

    /// Places an error at the line that starts with `key`, for faults in a whole section.
    pub fn blame_key(&self, key: &str, error: InputError) -> InputError {
        let starts_line = |&(offset, _): &(usize, &str)| {
            self.text[..offset].trim_end_matches([' ', '\t']).ends_with(['\n', '(', ','])
        };
        self.blame_offset(
            self.text.match_indices(key).find(starts_line).map(|found| found.0),
            error,
        )
    }

    /// Where it lies, unless it is built in.
    pub fn path(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|_| PathBuf::from(&self.name))
    }

    /// Places an error at the start of a line, counted from 1.
    pub fn blame_line(&self, line: usize, error: InputError) -> InputError {
        error.at(&self.name, &self.text, line, 1)
    }

    /// Its name without folder or extension, so that results do not depend on where it lies.
    pub fn short_name(&self) -> String {
        let file_name = Path::new(&self.name).file_name().unwrap_or_default().to_string_lossy();
        file_name.trim_end_matches(".ron").to_owned()
    }

    fn blame_offset(&self, offset: Option<usize>, error: InputError) -> InputError {
        let Some(offset) = offset else { return error.within(&self.name) };
        let before = &self.text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let (line, column) =
            (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1);
        error.at(&self.name, &self.text, line, column)
    }

    fn explain(&self, error: ron::error::SpannedError) -> InputError {
        use ron::Error;
        let (explained, place) = match error.code {
            _ if self.name.to_lowercase().ends_with(".sql") => (
                InputError::new(
                    "this looks like SQL, and not like a scenario, a machine or a workload",
                )
                .help("give a pgbench script with --script"),
                error.span.start,
            ),
            Error::NoSuchStructField { expected, found, .. } => {
                (InputError::unknown("key", &found, expected.iter().copied()), error.span.start)
            }
            Error::NoSuchEnumVariant { expected, found, .. } => {
                (InputError::unknown("name", &found, expected.iter().copied()), error.span.start)
            }
            Error::MissingStructField { field, .. } => {
                (InputError::new(format!("the key `{field}` is missing")), error.span.end)
            }
            Error::DuplicateStructField { field, .. } => {
                (InputError::new(format!("the key `{field}` is given twice")), error.span.start)
            }
            Error::ExpectedArray => (
                InputError::new("expected a list in square brackets, such as [1, 8, 32]"),
                error.span.end,
            ),
            Error::ExpectedMap => (
                InputError::new("expected pairs in braces, such as { key: value }"),
                error.span.end,
            ),
            Error::ExpectedNamedStructLike(_) | Error::ExpectedStructLike => (
                InputError::new("expected keys in round brackets, such as (key: value)"),
                error.span.end,
            ),
            Error::SuggestRawIdentifier(_) | Error::ExpectedIdentifier => {
                let help = "a machine's cost is written with its origin: Assumed(128, \"why\")";
                (InputError::new("expected a name or a key").help(help), error.span.end)
            }
            Error::ExpectedComma => {
                let help = "a value with a unit, a dash or a space goes in quotes: \"8GB\"";
                (InputError::new("expected a comma").help(help), error.span.end)
            }
            Error::ExpectedDifferentStructName { expected, found } => {
                let help = "a machine goes with --machine, a workload with --workload, and a scenario, such as the --out of `import`, stands alone";
                (
                    InputError::new(format!("expected `{expected}` here, not `{found}`"))
                        .help(help),
                    error.span.start,
                )
            }
            Error::ExceededRecursionLimit => (
                InputError::new(format!("this is nested more than {NESTING_MAX} deep")),
                error.span.end,
            ),
            Error::UnexpectedChar('\u{a0}') => (
                InputError::new("this is an unbreakable space, as web pages have them")
                    .help("replace each by a plain space"),
                error.span.end,
            ),
            Error::Message(message) => (InputError::new(message), error.span.end),
            code => (InputError::new(code.to_string()), error.span.end),
        };
        explained.at(&self.name, &self.text, place.line, place.col)
    }
}

/// Output that was saved from a terminal may still have them.
fn without_colours(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next();
    let plain = parts.map(|part| {
        let after_numbers = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        after_numbers.strip_prefix(['m', 'K']).unwrap_or(part)
    });
    first.into_iter().chain(plain).collect()
}
