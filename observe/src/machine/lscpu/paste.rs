//! Finds lscpu's own lines among whatever people write around them.
//!
//! A sentence may start with one of lscpu's keys, as `CPU: one EPYC 7713` does. It is told apart
//! by the form of its value, and by its place: lscpu prints each key once, and in a fixed order.

use std::collections::BTreeMap;

use pgcurve_experiment::input::{InputError, Source};
use serde_json::Value;

use super::keys::{
    self, ARCHITECTURE, CLUSTER_CORES, CORES, CPUS, Key, MODEL_NAME, ONLINE, SOCKETS, THREADS,
};
use crate::machine::facts::plain;

#[derive(Clone)]
pub(super) struct Field {
    pub line: usize,
    pub key: String,
    pub value: String,
}

impl Field {
    fn read(line: usize, text: &str) -> Option<Field> {
        let as_key = |key: &str| key.to_lowercase().replace(' ', "");
        // Some translations have lost the colon of a count.
        let is_count =
            |key: &str| [SOCKETS, CORES, THREADS].concat().contains(&as_key(key).as_str());
        let without_colon = || text.rsplit_once(' ').filter(|(key, _)| is_count(key));
        let (key, value) = text.split_once([':', '：']).or_else(without_colon)?;
        Some(Field { line, key: as_key(key), value: value.trim().to_owned() })
    }

    pub fn is(&self, key: Key) -> bool {
        key.contains(&self.key.as_str())
    }

    fn is_well_formed(&self) -> bool {
        keys::takes(&self.key, &self.value)
    }

    /// One of the lines that follow the count of CPUs in every output.
    fn is_landmark(&self) -> bool {
        (self.is(ONLINE) || self.is(THREADS) || self.counts_cores()) && self.is_well_formed()
    }

    fn counts_cores(&self) -> bool {
        self.is(CORES) || self.is(CLUSTER_CORES)
    }
}

/// Those of the one machine that the file describes. None if it holds no output of lscpu.
pub(super) fn fields(source: &Source) -> Result<Vec<Field>, InputError> {
    let mut lines: Vec<(usize, String)> = (1..).zip(source.text.lines().map(plain)).collect();
    lines.extend(json_lines(&source.text));
    lines.sort_by_key(|line| line.0);
    let mut all: Vec<Field> =
        lines.iter().filter_map(|(line, text)| Field::read(*line, text)).collect();
    all.retain(|field| !field.value.is_empty());
    let pastes: Vec<Vec<Field>> =
        pastes(&all).into_iter().map(without_remarks).filter(|it| has_counts(it)).collect();
    // The others are copies or quotations of it.
    let Some(fullest) = pastes.iter().rev().max_by_key(|paste| known_lines_in(paste)) else {
        return Ok(Vec::new());
    };
    match pastes.iter().find_map(|paste| disagreement(fullest, paste)) {
        Some(line) => {
            Err(source
                .blame_line(line, InputError::new("the file describes more than one machine")))
        }
        None => Ok(fullest.clone()),
    }
}

/// What `lscpu --json` printed, as lines of its plain form.
fn json_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines = Vec::new();
    for (at, _) in text.match_indices("\"lscpu\"") {
        let Some(before) = text[..at].trim_end().strip_suffix('{') else { continue };
        let mut values = serde_json::Deserializer::from_str(&text[before.len()..]).into_iter();
        if let Some(Ok(json)) = values.next() {
            flatten(&json, before.matches('\n').count() + 1, &mut lines);
        }
    }
    lines
}

fn flatten(json: &Value, line: usize, lines: &mut Vec<(usize, String)>) {
    if let Some(field) = json["field"].as_str() {
        let data = json["data"].as_str().unwrap_or_default();
        lines.push((line, plain(&format!("{}: {data}", field.trim_end_matches([':', '：'])))));
    }
    let nested = ["lscpu", "children"].into_iter().filter_map(|key| json[key].as_array());
    nested.flatten().for_each(|item| flatten(item, line, lines));
}

/// Each runs from a count of CPUs to the next, and has the architecture that stands above it.
fn pastes(all: &[Field]) -> Vec<Vec<Field>> {
    let starts = starts(all);
    let Some(&first) = starts.first() else { return vec![all.to_vec()] };
    let ends = starts.iter().skip(1).copied().chain([all.len()]);
    let paste = |(start, end): (usize, usize)| {
        let architecture =
            all[..start].iter().rfind(|it| it.is(ARCHITECTURE) && it.is_well_formed());
        let mut paste: Vec<Field> =
            architecture.into_iter().chain(&all[start..end]).cloned().collect();
        // Lines that were picked by hand may come in any order.
        if architecture.is_none() && start == first {
            paste.extend(all[..start].iter().filter(|it| it.is_well_formed()).cloned());
        }
        paste
    };
    starts.iter().copied().zip(ends).map(paste).collect()
}

/// The counts of CPUs that are the last before a landmark. `CPU` counts only if no key is more usual.
fn starts(all: &[Field]) -> Vec<usize> {
    let is_usual = |field: &Field| field.key != keys::CPU;
    let has_usual = all.iter().any(|it| it.is(CPUS) && is_usual(it) && it.is_well_formed());
    let (mut starts, mut count) = (Vec::new(), None);
    for (place, field) in all.iter().enumerate() {
        if field.is(CPUS) && field.is_well_formed() && (is_usual(field) || !has_usual) {
            count = Some(place);
        } else if field.is_landmark() {
            starts.extend(count.take());
        }
    }
    starts
}

/// A spoilt line of lscpu's stays, to be refused, unless a good one has its key.
fn without_remarks(paste: Vec<Field>) -> Vec<Field> {
    let mut kept: Vec<Field> = Vec::new();
    let (good, spoilt): (Vec<Field>, Vec<Field>) =
        paste.into_iter().partition(Field::is_well_formed);
    // An ARM machine may have a block for each kind of core.
    let kinds = good.iter().filter(|field| field.counts_cores()).count().max(1);
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for field in good {
        let count = counts.entry(keys::meaning(&field.key).to_owned()).or_default();
        *count += 1;
        kept.extend((*count <= kinds).then_some(field));
    }
    let is_alone = |it: &Field| it.key != keys::CPU && !counts.contains_key(keys::meaning(&it.key));
    kept.extend(spoilt.into_iter().filter(|it| is_alone(it) && !it.is(ARCHITECTURE)));
    kept
}

fn has_counts(paste: &[Field]) -> bool {
    let is_count = |field: &&Field| {
        field.is_landmark() || (field.is(CPUS) || field.is(SOCKETS)) && field.is_well_formed()
    };
    paste.iter().any(Field::is_landmark) && paste.iter().filter(is_count).count() > 1
}

fn known_lines_in(paste: &[Field]) -> usize {
    paste.iter().filter(|field| keys::is_known(&field.key)).count()
}

/// The later of the first two lines that give different values for one key.
fn disagreement(one: &[Field], other: &[Field]) -> Option<usize> {
    [CPUS, THREADS, CORES, CLUSTER_CORES, SOCKETS, MODEL_NAME].into_iter().find_map(|key| {
        let [one, other] = [one, other].map(|paste| paste.iter().find(|field| field.is(key)));
        let (one, other) = one.zip(other)?;
        (one.value != other.value).then_some(one.line.max(other.line))
    })
}
