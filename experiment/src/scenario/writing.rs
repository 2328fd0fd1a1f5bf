//! The scenario files that pgcurve writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ron::value::RawValue;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::Variant;
use crate::base::files::{ron_file, ron_text};
use crate::base::numbers::significant;
use crate::machines::machine_file::SET_FOR_THIS_RUN;

/// A part of such a file. Which keys a record has depends on what its variants share.
#[derive(Clone, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Written {
    Line(Box<RawValue>),
    List(Vec<Written>),
    Map(BTreeMap<Box<RawValue>, Written>),
    #[serde(serialize_with = "as_struct")]
    Record(Fields),
}

pub type Fields = Vec<(&'static str, Written)>;

fn as_struct<S: Serializer>(fields: &Fields, to: S) -> Result<S::Ok, S::Error> {
    let mut record = to.serialize_struct("Record", fields.len())?;
    fields.iter().try_for_each(|(key, value)| record.serialize_field(key, value))?;
    record.end()
}

impl Written {
    /// On one line.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Written {
        Written::Line(raw(ron_text(value)))
    }

    /// The settings of a variant.
    pub fn settings(changes: BTreeMap<String, String>) -> Written {
        Written::map(changes.into_iter().map(Written::setting))
    }

    /// A key and its value, as RON.
    pub fn setting((key, value): (String, String)) -> (String, String) {
        let key = if key.contains('.') { ron_text(&key) } else { key };
        (key, if value.parse().is_ok_and(f64::is_finite) { value } else { ron_text(&value) })
    }

    /// Its keys and values are RON already.
    pub fn map(pairs: impl IntoIterator<Item = (String, String)>) -> Written {
        let pairs = pairs.into_iter().map(|(key, value)| (raw(key), Written::Line(raw(value))));
        Written::Map(pairs.collect())
    }

    pub fn scenario(comments: &[&str], mut fields: Fields) -> String {
        /// That of a variant's measured points, which then take a line each.
        const DEPTH: usize = 4;
        fields.insert(0, ("format", Written::of(&1)));
        ron_file(comments, "Scenario", &Written::Record(fields), DEPTH)
    }
}

fn raw(text: String) -> Box<RawValue> {
    RawValue::from_boxed_ron(text.into()).expect("it was written as RON")
}

impl Variant {
    /// Its machine, release, workload and extras. `folder` is where the file will lie.
    pub fn choices(&self, folder: &Path) -> Fields {
        let named = |name: &str, path: &Option<PathBuf>| {
            Written::of(&path.as_ref().map_or_else(|| name.to_owned(), |it| seen_from(folder, it)))
        };
        let mut choices = vec![
            ("machine", named(&self.sheet.name, &self.machine_path)),
            ("postgres", Written::of(&self.postgres)),
            ("workload", named(&self.workload_name, &self.workload_path)),
        ];
        let extras = Some(&self.added_extras).filter(|extras| !extras.is_empty());
        choices.extend(extras.map(|extras| ("extras", Written::of(extras))));
        choices
    }

    /// What differs from its release and its machine.
    pub fn changes(&self) -> BTreeMap<String, String> {
        let modelled = self.changed_settings().into_iter().map(|(it, text)| (it.key, text));
        let of_server = self
            .build
            .iter()
            .flat_map(|it| &it.settings)
            .map(|(key, text)| (key.as_str(), text.clone()));
        let settings = modelled.chain(of_server).map(|(key, text)| (key.to_owned(), text));
        let costs = self.sheet.costs.iter().filter(|(_, cost)| cost.origin == SET_FOR_THIS_RUN);
        settings.chain(costs.map(|(key, cost)| (key.clone(), significant(cost.value, 4)))).collect()
    }
}

/// A relative path, so that the folder can be moved. It never reads as a built-in name.
fn seen_from(folder: &Path, file: &Path) -> String {
    let [folder, file] = [&folder.join("."), file]
        .map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let path = pathdiff::diff_paths(&file, folder).unwrap_or(file).display().to_string();
    if path.ends_with(".ron") || path.contains(std::path::is_separator) {
        path
    } else {
        format!("./{path}")
    }
}
