//! A server's settings, from postgresql.conf with its includes, `ALTER SYSTEM` statements, `SHOW ALL`,
//! `\dconfig` or `pg_settings`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::psql::{Listing, listings};
use super::{InputError, Source};

/// PostgreSQL's own limit.
const INCLUDE_DEPTH_MAX: usize = 10;
pub const AUTO_CONF: &str = "postgresql.auto.conf";

/// A value with its unit, and where it was given.
#[derive(Clone, Debug)]
pub struct Given {
    pub value: String,
    pub place: String,
}

#[derive(Clone, Debug, Default)]
pub struct Conf {
    /// By name, in small letters. Of several, the last counts.
    pub settings: BTreeMap<String, Given>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
}

pub fn is_settings(listing: &Listing) -> bool {
    listing.has("name") && listing.has("setting")
        || listing.has("parameter") && listing.has("value")
}

/// The statements in a file of SQL, without its comments, each on one line.
fn statements(source: &Source) -> Vec<(usize, String)> {
    let (mut all, mut is_open): (Vec<(usize, String)>, bool) = (Vec::new(), false);
    for (text, line) in source.text.lines().zip(1..) {
        for piece in text.split("--").next().unwrap_or_default().split_inclusive(';') {
            let words = Vec::from_iter(piece.trim_end_matches(';').split_whitespace()).join(" ");
            match all.last_mut().filter(|_| is_open) {
                Some(last) => last.1 = format!("{} {words}", last.1),
                None if words.is_empty() => continue,
                None => all.push((line, words)),
            }
            is_open = !piece.ends_with(';');
        }
    }
    all
}

/// What follows `ALTER SYSTEM SET`, as a line of postgresql.conf.
fn altered(statement: &str) -> Option<String> {
    const START: &str = "alter system set ";
    let (start, rest) = statement.split_at_checked(START.len())?;
    let (name, value) = rest.split_once([' ', '='])?;
    let value = value.trim();
    let value = value.strip_prefix("TO ").or(value.strip_prefix("to ")).unwrap_or(value);
    start.eq_ignore_ascii_case(START).then(|| format!("{name} {value}"))
}

pub fn is_alter_system(source: &Source) -> bool {
    statements(source).first().is_some_and(|it| altered(&it.1).is_some())
}

impl Conf {
    /// Later files override earlier ones.
    pub fn read(paths: &[PathBuf]) -> Result<Conf, InputError> {
        let mut conf = Conf::default();
        for path in paths {
            let source = Source::read(path)?;
            // Comments alone mean the defaults, and ALTER SYSTEM's file may well be empty.
            if source.text.trim().is_empty() && paths.len() == 1 {
                return Err(InputError::new("the file holds no setting").within(&source.name));
            }
            conf.add(&source)?;
        }
        Ok(conf)
    }

    pub fn add(&mut self, source: &Source) -> Result<(), InputError> {
        let (found, before) = (listings(source, is_settings)?, self.files.len());
        found.iter().try_for_each(|listing| self.add_listing(listing))?;
        if is_alter_system(source) {
            for (line, text) in
                statements(source).into_iter().filter_map(|it| Some((it.0, altered(&it.1)?)))
            {
                let found = assignment(&text).map_err(|error| source.blame_line(line, error))?;
                found.into_iter().for_each(|(name, value)| self.put(name, value, source, line));
            }
        } else if found.is_empty() {
            self.add_file(source)?;
        }
        // Without `data_directory`, the main file lies beside what ALTER SYSTEM wrote.
        let is_main = |path: &&PathBuf| path.ends_with("postgresql.conf");
        let beside =
            self.files.get(before).filter(is_main).map(|path| path.with_file_name(AUTO_CONF));
        match beside.filter(|path| path.is_file() && self.value("data_directory").is_none()) {
            Some(path) => self.add_file(&Source::read(&path)?),
            None => Ok(()),
        }
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(|given| given.value.as_str())
    }

    pub fn has_read(&self, path: &Path) -> bool {
        self.files.iter().any(|own| own.canonicalize().ok() == path.canonicalize().ok())
    }

    pub fn add_listing(&mut self, listing: &Listing) -> Result<(), InputError> {
        for row in &listing.rows {
            let columns = if listing.has("setting") {
                ["name", "setting", "unit"]
            } else {
                ["parameter", "value", "unit"]
            };
            let [name, setting, unit] = columns.map(|it| listing.text(row, it));
            // pg_settings counts in units such as `8kB`.
            let (size, unit) = unit.split_at(unit.find(char::is_alphabetic).unwrap_or(0));
            let value = match setting.parse::<f64>() {
                Ok(count) if count > 0.0 && !unit.is_empty() => {
                    format!("{}{unit}", count * size.parse().unwrap_or(1.0))
                }
                _ => setting.to_owned(),
            };
            self.put(name, value, listing.source, row.line);
        }
        Ok(())
    }

    fn put(&mut self, name: &str, value: String, source: &Source, line: usize) {
        self.settings
            .insert(name.to_lowercase(), Given { value, place: format!("{}:{line}", source.name) });
    }

    fn add_file(&mut self, source: &Source) -> Result<(), InputError> {
        let mut walk = Walk::default();
        walk.read(source, 0)?;
        self.settings.extend(walk.conf.settings);
        self.files.extend(walk.conf.files);
        Ok(())
    }
}

/// Reads a file and its includes from the last line to the first, so that the first value found
/// is the one that counts. A file that is included again then has nothing to add, and includes
/// that fan out take no longer than their text.
#[derive(Default)]
struct Walk {
    conf: Conf,
    /// With the depth, as a file may be within the limit at one place and beyond it at another.
    seen: BTreeSet<(PathBuf, usize)>,
}

impl Walk {
    fn read(&mut self, source: &Source, depth: usize) -> Result<(), InputError> {
        self.conf.files.extend(source.path());
        let mut assignments = Vec::new();
        for (text, line) in source.text.lines().zip(1..) {
            let found = assignment(text).map_err(|error| source.blame_line(line, error))?;
            assignments.extend(found.map(|(name, value)| (line, name.to_lowercase(), value)));
        }
        for (line, name, value) in assignments.into_iter().rev() {
            let blame = |error: InputError| source.blame_line(line, error);
            let path = source.folder.clone().unwrap_or_default().join(&value);
            let included = match name.as_str() {
                "include" => vec![path],
                "include_if_exists" => Vec::from_iter(path.exists().then_some(path)),
                "include_dir" if self.is_new(&path.join("*"), depth) => {
                    files_in(&path).map_err(blame)?
                }
                "include_dir" => continue,
                _ => {
                    if !self.conf.settings.contains_key(&name) {
                        self.conf.put(&name, value, source, line);
                    }
                    continue;
                }
            };
            if depth == INCLUDE_DEPTH_MAX && !included.is_empty() {
                return Err(blame(InputError::new(format!(
                    "includes are nested more than {INCLUDE_DEPTH_MAX} deep, or in a circle"
                ))));
            }
            for path in included.iter().rev() {
                if self.is_new(path, depth) {
                    self.read(&Source::read(path).map_err(blame)?, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    /// A link is not its target, since what it includes is looked for beside the link.
    fn is_new(&mut self, path: &Path, depth: usize) -> bool {
        let folder = path.with_file_name(".").canonicalize().ok();
        let real = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
        real.is_none_or(|real| self.seen.insert((real, depth)))
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, InputError> {
    let unreadable = |error: std::io::Error| {
        InputError::new(format!("cannot read {}: {error}", folder.display()))
    };
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".conf") && !name.starts_with('.') && path.is_file()
    };
    let entries = folder.read_dir().map_err(unreadable)?.flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(is_wanted).collect();
    paths.sort();
    Ok(paths)
}

/// A line of postgresql.conf: a name, perhaps `=`, a value that may be quoted, and perhaps a comment.
fn assignment(line: &str) -> Result<Option<(&str, String)>, InputError> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let is_in_name = |c: char| c.is_alphanumeric() || "_.$".contains(c);
    let (name, rest) = line.split_at(line.find(|c| !is_in_name(c)).unwrap_or(line.len()));
    let rest = rest.trim_start();
    if rest.starts_with(':') || line == "---" {
        let error = InputError::new("this is YAML, which is not read");
        return Err(
            error.help("save the server's own settings instead: psql -c 'SHOW ALL' > settings.txt")
        );
    }
    let rest = rest.strip_prefix('=').unwrap_or(rest).trim_start();
    // A cloud's formula is refused only where its value is needed.
    if rest.contains('{') && rest.ends_with(['}', ')']) && !name.is_empty() {
        return Ok(Some((name, format!("the formula {rest}"))));
    }
    let parts = match rest.strip_prefix('\'') {
        Some(quoted) => unquoted(quoted),
        None => {
            let end =
                rest.find(|c: char| !is_in_name(c) && !"-+:/".contains(c)).unwrap_or(rest.len());
            (end > 0).then(|| (rest[..end].to_owned(), &rest[end..]))
        }
    };
    let is_over =
        |(_, after): &(String, &str)| after.trim().is_empty() || after.trim().starts_with('#');
    match parts.filter(is_over).filter(|_| !name.is_empty()) {
        Some((value, _)) => Ok(Some((name, value))),
        None => Err(InputError::new("expected a setting, such as shared_buffers = '8GB'")
            .help("a value with a space or a comma in it goes in single quotes")),
    }
}

/// The value up to the closing quote, and what follows that.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next()? {
            '\\' => value.push(characters.next()?),
            '\'' if characters.as_str().starts_with('\'') => value.extend(characters.next()),
            '\'' => return Some((value, characters.as_str())),
            character => value.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_as_postgresql_reads_it() {
        let value = |line| assignment(line).map(|found| found.map(|it| it.1));
        assert_eq!(value("a.b 900 # note"), Ok(Some("900".to_owned())));
        assert_eq!(value(r"a='it''s # \'x'#note"), Ok(Some("it's # 'x".to_owned())));
        assert_eq!(value("  #a = 1"), Ok(None));
        for wrong in ["a = 2 GB", "a =", "= 1", "a = 'open"] {
            assert!(value(wrong).is_err(), "{wrong}");
        }
    }

    /// Each of the files 0 to `last - 1` includes the next eight times, by two spellings.
    fn fanning_out(last: usize) -> Result<Conf, InputError> {
        let folder = tempfile::tempdir().unwrap();
        let path = |number: usize| folder.path().join(format!("{number}.conf"));
        std::fs::create_dir(folder.path().join("aside")).unwrap();
        for number in 0..last {
            let next = number + 1;
            let includes = format!(
                "between = {number}\ninclude '{next}.conf'\ninclude 'aside/../{next}.conf'\n"
            );
            let text = format!("before = {number}\n{}after = {number}\n", includes.repeat(4));
            std::fs::write(path(number), text).unwrap();
        }
        std::fs::write(path(last), "before = end\nbetween = end\nafter = end\n").unwrap();
        Conf::read(&[path(0)])
    }

    #[test]
    fn includes_that_fan_out_give_the_last_values_down_to_postgresqls_depth() {
        let conf = fanning_out(INCLUDE_DEPTH_MAX).unwrap();
        let values = ["before", "between", "after"].map(|name| conf.value(name).unwrap());
        assert_eq!(values, ["end", "end", "0"]);
        assert_eq!(conf.files.len(), INCLUDE_DEPTH_MAX + 1);
        let error = fanning_out(INCLUDE_DEPTH_MAX + 1).unwrap_err().to_string();
        assert!(error.contains("nested more than 10 deep"), "{error}");
    }
}
