//! Parts of a sweep that run apart, and the files from which `merge` puts them together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::files;
use crate::input::{InputError, Source};
use crate::results::{Basis, PointResult};

const MAP_ENDING: &str = ".map.json";
const FORMAT: u64 = 1;
const SHARDS_MAX: usize = 100_000;
const FILE_BYTES_MAX: u64 = 1 << 30;
const NAMED_MAX: usize = 20;
const DIFFERENCES_MAX: usize = 6;

/// Every `count`-th point, from the `number`-th.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    pub const WHOLE: Shard = Shard { number: 1, count: 1 };

    pub fn map_file_name(self) -> String {
        self.file_name().replace(".json", MAP_ENDING)
    }

    pub fn share_of<T>(self, points: Vec<T>) -> Vec<T> {
        points.into_iter().skip(self.number - 1).step_by(self.count).collect()
    }

    pub fn file_name(self) -> String {
        format!("shard-{}-of-{}.json", self.number, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let whole = |part: &str| part.trim().parse().ok();
        let parts =
            text.split_once('/').and_then(|(number, count)| whole(number).zip(whole(count)));
        match parts {
            Some((number @ 1.., count @ ..=SHARDS_MAX)) if number <= count => {
                Ok(Shard { number, count })
            }
            _ => Err(format!(
                "expected I/N, such as 2/8, with I from 1 to N and N up to {SHARDS_MAX}"
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

/// What one shard found: points of a sweep, or rows of a map.
#[derive(Serialize, Deserialize)]
pub struct Part<B = Basis, P = PointResult> {
    pub shard: Shard,
    /// Files of releases that did not tell builds apart lack it.
    #[serde(default)]
    build: String,
    /// What runs the whole sweep.
    pub command: String,
    pub basis: B,
    pub points: Vec<P>,
}

pub trait Stored: Serialize + DeserializeOwned + PartialEq + Clone {}

impl<T: Serialize + DeserializeOwned + PartialEq + Clone> Stored for T {}

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u64,
    checksum: String,
    part: Value,
}

/// Nothing knows a plug-in's sources, so a program that has one counts by its own bytes.
pub(super) fn build(sources: &str) -> String {
    let program = pgcurve_models::has_plugins()
        .then(|| std::env::current_exe().and_then(std::fs::read).ok())
        .flatten();
    sources.to_owned() + &program.as_deref().map(files::checksum).unwrap_or_default()
}

fn checksum(part: &Value) -> String {
    files::checksum(part.to_string().as_bytes())
}

impl<B: Stored, P: Stored> Part<B, P> {
    pub fn new(shard: Shard, command: String, basis: B, points: Vec<P>) -> Self {
        Part { shard, build: build(env!("RESULT_SOURCES")), command, basis, points }
    }

    pub fn to_json(&self) -> io::Result<Vec<u8>> {
        let part = serde_json::to_value(self)?;
        Ok(serde_json::to_vec(&Envelope { format: FORMAT, checksum: checksum(&part), part })?)
    }

    pub fn read(source: &Source) -> Result<Self, InputError> {
        let damaged = |cause: &dyn fmt::Display| {
            let error = InputError::new(format!("this shard is damaged: {cause}"));
            error.within(&source.name).help("run it again")
        };
        let envelope: Envelope =
            serde_json::from_str(&source.text).map_err(|error| damaged(&error))?;
        if envelope.format > FORMAT {
            let error =
                InputError::new(format!("format {} is newer than this pgcurve", envelope.format));
            return Err(error.within(&source.name));
        }
        if envelope.checksum != checksum(&envelope.part) {
            return Err(damaged(&"it was changed after it was written"));
        }
        serde_json::from_value(envelope.part).map_err(|error| damaged(&error))
    }
}

pub fn are_of_a_map(folders: &[PathBuf]) -> Result<bool, InputError> {
    let files: Vec<Vec<PathBuf>> =
        folders.iter().map(|it| files_in(it)).collect::<Result<_, _>>()?;
    let (maps, sweeps): (Vec<PathBuf>, Vec<PathBuf>) =
        files.concat().into_iter().partition(|it| it.to_string_lossy().ends_with(MAP_ENDING));
    match maps.first().zip(sweeps.first()) {
        Some((map, sweep)) => Err(InputError::new(format!(
            "{} is a shard of a map, and {} of a sweep",
            map.display(),
            sweep.display()
        ))),
        None => Ok(sweeps.is_empty()),
    }
}

/// The whole whose shards lie in these folders.
pub fn merge<B: Stored, P: Stored>(folders: &[PathBuf]) -> Result<Part<B, P>, InputError> {
    let mut parts: Vec<(String, Part<B, P>)> = Vec::new();
    for folder in folders {
        for path in files_in(folder)? {
            let source = Source::read_at_most(&path, FILE_BYTES_MAX)?;
            let part = Part::read(&source)?;
            parts.push((source.name, part));
        }
    }
    refuse_foreign(&parts)?;
    let count = parts[0].1.shard.count;
    let mut by_number: BTreeMap<usize, (String, Part<B, P>)> = BTreeMap::new();
    for (name, part) in parts {
        let shard = part.shard;
        if let Some((earlier, _)) = by_number.insert(shard.number, (name.clone(), part)) {
            return Err(InputError::new(format!(
                "shard {shard} is repeated: {earlier} and {name}"
            )));
        }
    }
    refuse_missing((1..=count).filter(|number| !by_number.contains_key(number)), count)?;
    let (command, basis) = (by_number[&1].1.command.clone(), by_number[&1].1.basis.clone());
    let mut shares: Vec<_> =
        by_number.into_values().map(|(_, part)| part.points.into_iter()).collect();
    let points = (0..count).cycle().map_while(|turn| shares[turn].next()).collect();
    Ok(Part::new(Shard::WHOLE, command, basis, points))
}

/// A shard's file stands for itself.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, InputError> {
    if folder.is_file() {
        return Ok(vec![folder.to_owned()]);
    }
    let name = folder.display();
    let entries = folder
        .read_dir()
        .map_err(|error| InputError::new(format!("cannot read the folder {name}: {error}")))?;
    let is_shard = |entry: &std::fs::DirEntry| {
        entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with("shard-") && name.ends_with(".json"))
    };
    let mut files: Vec<PathBuf> =
        entries.flatten().filter(is_shard).map(|entry| entry.path()).collect();
    files.sort();
    if files.is_empty() {
        return Err(InputError::new(format!("{name} holds no finished shard"))
            .help(format!("if they are in folders under it, give {}", folder.join("*").display()))
            .help("`pgcurve run --shard I/N` writes one, and resumes if it was stopped"));
    }
    Ok(files)
}

/// The sweep that most shards belong to is taken to be the one that was meant.
fn refuse_foreign<B: Stored, P>(parts: &[(String, Part<B, P>)]) -> Result<(), InputError> {
    let mut sweeps: Vec<(&String, &Part<B, P>, usize, Value)> = Vec::new();
    for (name, part) in parts {
        let meaning = meaning_of(&part.basis);
        match sweeps.iter_mut().find(|sweep| {
            (sweep.1.shard.count, &sweep.1.build, &sweep.3)
                == (part.shard.count, &part.build, &meaning)
        }) {
            Some(sweep) => sweep.2 += 1,
            None => sweeps.push((name, part, 1, meaning)),
        }
    }
    sweeps.sort_by_key(|sweep| std::cmp::Reverse(sweep.2));
    let [(usual_name, usual, _, ours), (name, part, _, theirs), ..] = &sweeps[..] else {
        return Ok(());
    };
    let mut keys = Vec::new();
    keys.extend((usual.shard.count != part.shard.count).then(|| "the number of shards".to_owned()));
    keys.extend(
        (usual.build != part.build).then(|| "the build of pgcurve that made it".to_owned()),
    );
    add_differences(ours, theirs, "", &mut keys);
    keys.sort_by_key(|key| key.matches('.').count());
    let what: Vec<&str> =
        keys.iter().map(|key| key.trim_start_matches("scenario.")).take(DIFFERENCES_MAX).collect();
    Err(InputError::new(format!(
        "shard {} in {name} is foreign: it differs from {usual_name} in {}",
        part.shard,
        what.join(", ")
    )))
}

/// Two copies of a scenario may differ in their comments and their line ends.
fn meaning_of(basis: &impl Serialize) -> Value {
    let mut value = serde_json::to_value(basis).unwrap_or_default();
    if let Some(Value::Object(scenario)) = value.get_mut("scenario") {
        scenario.remove("text");
        scenario.remove("machine_files");
    }
    value
}

/// Adds the path of each key under which two values differ, once.
fn add_differences(one: &Value, other: &Value, path: &str, paths: &mut Vec<String>) {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) if one.len() == other.len() => {
            for (key, value) in one {
                let (theirs, path) =
                    (other.get(key).unwrap_or(&Value::Null), format!("{path}.{key}"));
                add_differences(value, theirs, path.trim_start_matches('.'), paths);
            }
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => {
            one.iter().zip(other).for_each(|(one, other)| add_differences(one, other, path, paths));
        }
        _ if one == other || paths.iter().any(|known| known == path) => {}
        _ => paths.push(path.to_owned()),
    }
}

fn refuse_missing(numbers: impl Iterator<Item = usize>, count: usize) -> Result<(), InputError> {
    let mut names: Vec<String> =
        numbers.map(|number| Shard { number, count }.to_string()).collect();
    let message = match names.len() {
        0 => return Ok(()),
        1 => format!("shard {} is missing", names[0]),
        missing => {
            names.truncate(NAMED_MAX);
            let more = if missing > NAMED_MAX { ", ..." } else { "" };
            format!("{missing} shards are missing: {}{more}", names.join(", "))
        }
    };
    Err(InputError::new(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shard_of_another_build_of_the_same_version_is_foreign() {
        let part = |number: usize| {
            let shard = Shard { number, count: 2 };
            (number.to_string(), Part::<u8, u8>::new(shard, String::new(), 0, Vec::new()))
        };
        let mut parts = [part(1), part(2)];
        assert!(refuse_foreign(&parts).is_ok());
        parts[1].1.build.push('0');
        assert!(refuse_foreign(&parts).unwrap_err().to_string().contains("the build of pgcurve"));
    }
}
