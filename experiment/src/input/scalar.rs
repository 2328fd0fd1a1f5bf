//! Single values, kept as text until it is known what they must be.
//!
//! A value in a file and a value on the command line thus pass the same checks.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use ron::value::RawValue;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::InputError;
use super::error::clipped;

/// A cost's name ends with its unit.
const UNITS: [(&str, &str); 6] = [
    ("_ns", " of nanoseconds"),
    ("_us", " of microseconds"),
    ("_ms", " of milliseconds"),
    ("_kb", " of kilobytes"),
    ("_mb", " of megabytes"),
    ("_gb", " of gigabytes"),
];

/// A number, a word or a quoted string.
#[derive(Clone, Debug)]
pub struct Scalar {
    /// Without its quotes.
    pub text: String,
    /// The command-line option that gave it, if one did.
    pub option: Option<&'static str>,
    /// Where it lay in the parsed text. RON keeps no positions, but lends slices of its input.
    address: usize,
}

impl Scalar {
    pub fn new(text: &str) -> Scalar {
        Scalar { text: text.trim().to_owned(), option: None, address: 0 }
    }

    pub fn of_option(option: &'static str, text: &str) -> Scalar {
        Scalar { option: Some(option), ..Scalar::new(text) }
    }

    pub(super) fn offset_in(&self, text: &str) -> Option<usize> {
        self.address.checked_sub(text.as_ptr().addr()).filter(|&offset| offset < text.len())
    }

    pub fn whole(&self, name: &str, range: RangeInclusive<u64>) -> Result<u64, InputError> {
        let parsed = self.text.replace('_', "").parse().ok().filter(|value| range.contains(value));
        parsed.ok_or_else(|| {
            self.is_not(name, &format!("a whole number from {} to {}", range.start(), range.end()))
        })
    }

    pub fn number(&self, name: &str, (min, max): (f64, f64)) -> Result<f64, InputError> {
        let parsed =
            self.text.replace('_', "").parse().ok().filter(|value| (min..=max).contains(value));
        let unit = UNITS.iter().find(|unit| name.ends_with(unit.0)).map_or("", |unit| unit.1);
        parsed.ok_or_else(|| self.is_not(name, &format!("a number{unit} from {min} to {max}")))
    }

    pub fn is_not(&self, name: &str, wanted: &str) -> InputError {
        InputError::new(format!("`{name}` must be {wanted}, not `{}`", clipped(&self.text)))
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Scalar, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?.trim();
        let written = raw.get_ron();
        if written.ends_with([']', ')', '}']) {
            return Err(de::Error::custom(format!(
                "expected a single value, not `{}`",
                clipped(written)
            )));
        }
        let text = raw.into_rust::<String>().unwrap_or_else(|_| written.to_owned());
        Ok(Scalar { text, option: None, address: written.as_ptr().addr() })
    }
}

/// The pairs of a `{ key: value }` map, in the order written.
#[derive(Clone, Debug)]
pub struct Entries<V>(pub Vec<(Scalar, V)>);

impl<V> Default for Entries<V> {
    fn default() -> Self {
        Entries(Vec::new())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Entries<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for EntriesVisitor<V> {
    type Value = Entries<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("pairs in braces")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entries<V>, A::Error> {
        let mut entries: Vec<(Scalar, V)> = Vec::new();
        let mut seen = std::collections::BTreeSet::new();
        while let Some(key) = map.next_key::<Scalar>()? {
            if !seen.insert(key.text.clone()) {
                return Err(de::Error::custom(format!(
                    "the key `{}` is given twice",
                    clipped(&key.text)
                )));
            }
            entries.push((key, map.next_value()?));
        }
        Ok(Entries(entries))
    }
}
