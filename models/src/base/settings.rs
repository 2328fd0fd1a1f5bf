//! Switches, sizes and costs. Each mechanism declares its own, and [`crate::all_settings`] lists them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use pgcurve_sim::{Cost, Origin, Scope};

use super::counted;
use super::ids::PAGE_BYTES;

/// The declaration of one setting.
#[derive(Debug)]
#[non_exhaustive]
pub struct Setting {
    /// Its name in scenario files and in `--set`.
    pub key: &'static str,
    /// The values that it takes.
    pub kind: SettingKind,
    /// Its value unless the release or the user gives another. That of a cost is in `cost`.
    pub default: &'static str,
    /// What it means.
    pub doc: &'static str,
    /// Its declaration as a cost, if it is one.
    pub cost: Option<Cost>,
}

/// The values that a setting takes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum SettingKind {
    /// `on` or `off`.
    Switch,
    /// A whole number in this range.
    Whole(u64, u64),
    /// A number in this range.
    Number(f64, f64),
    /// Memory, written as PostgreSQL takes it: `8GB`, or a bare count of this many bytes.
    Memory(f64),
    /// Up to so many pages, as a bare count or as PostgreSQL shows them: `8MB`.
    Pages(u64),
    /// The same, or -1 to have the server choose.
    PagesOrAutomatic(u64),
    /// A time written as PostgreSQL takes it: `5min`, or a bare count of this many seconds.
    Duration(f64),
    /// One of these words.
    Choice(&'static [&'static str]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Value {
    Switch(bool),
    Number(f64),
    Word(&'static str),
}

/// Far above any real cost in any of their units.
pub(crate) const COST_MAX: f64 = 1e7;
/// The time of an instruction lies within this factor of the usual one.
const PACE_DOUBT: f64 = 2.0;
const PAGES_MAX: f64 = 2e9;

const MEMORY_UNITS: [(&str, f64); 5] = [
    ("TB", (1u64 << 40) as f64),
    ("GB", (1 << 30) as f64),
    ("MB", (1 << 20) as f64),
    ("kB", 1024.0),
    ("B", 1.0),
];
const TIME_UNITS: [(&str, f64); 6] =
    [("us", 1e-6), ("ms", 1e-3), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0), ("s", 1.0)];

/// Other words that PostgreSQL takes for a choice.
const ALIASES: [(&str, &str); 3] =
    [("read-uncommitted", "read-committed"), ("archive", "replica"), ("hot-standby", "replica")];

impl Setting {
    /// `default` is written as a user would write it.
    pub const fn new(
        key: &'static str,
        kind: SettingKind,
        default: &'static str,
        doc: &'static str,
    ) -> Setting {
        Setting { key, kind, default, doc, cost: None }
    }

    pub(crate) const fn of_cost(cost: Cost) -> Setting {
        let kind = SettingKind::Number(cost.range.0, cost.range.1);
        Setting { cost: Some(cost), ..Setting::new(cost.key, kind, "", cost.doc) }
    }

    /// Its values are those that `make count` has written.
    pub(crate) const fn counted(key: &'static str, doc: &'static str) -> Setting {
        let by_release = counted::values_of(key);
        let prior = by_release[by_release.len() - 1];
        let cost = Cost {
            key,
            doc,
            scope: Scope::Release,
            prior,
            origin: Origin::Measured("instructions of real builds, counted by `make count`"),
            plausible: (prior / PACE_DOUBT, prior * PACE_DOUBT),
            range: (0.0, COST_MAX),
        };
        Setting::of_cost(cost)
    }

    /// A switch that is off until a release or the user turns it on.
    pub const fn switch(key: &'static str, doc: &'static str) -> Setting {
        Setting::new(key, SettingKind::Switch, "off", doc)
    }
}

impl SettingKind {
    fn parse(self, text: &str) -> Option<Value> {
        let text = text.trim().to_lowercase();
        let within = |value: f64, min: f64, max: f64| {
            (min..=max).contains(&value).then_some(Value::Number(value))
        };
        match self {
            SettingKind::Switch => switch(&text).map(Value::Switch),
            SettingKind::Whole(min, max) => {
                let count = with_unit(&text, &[], 1.0).filter(|count| count.fract() == 0.0)?;
                within(count, min as f64, max as f64)
            }
            SettingKind::Number(min, max) => within(text.replace('_', "").parse().ok()?, min, max),
            SettingKind::Memory(bare) => within(
                (with_unit(&text, &MEMORY_UNITS, bare)? / PAGE_BYTES as f64).round_ties_even(),
                16.0,
                PAGES_MAX,
            ),
            SettingKind::Pages(max) => {
                let page = PAGE_BYTES as f64;
                let pages = with_unit(&text, &MEMORY_UNITS, page)? / page;
                within(pages.round_ties_even(), 0.0, max as f64)
            }
            SettingKind::PagesOrAutomatic(_) if text == "-1" => Some(Value::Number(-1.0)),
            SettingKind::PagesOrAutomatic(max) => SettingKind::Pages(max).parse(&text),
            SettingKind::Duration(bare) => {
                within(with_unit(&text, &TIME_UNITS, bare)?, 1e-3, 86_400.0)
            }
            SettingKind::Choice(words) => {
                let text = match SettingKind::Switch.parse(&text).filter(|_| words.contains(&"on"))
                {
                    Some(Value::Switch(on)) => if on { "on" } else { "off" }.to_owned(),
                    _ => text.replace([' ', '_'], "-"),
                };
                let alias = ALIASES.iter().find(|alias| alias.0 == text);
                let text = alias.map_or(text.as_str(), |alias| alias.1);
                words.iter().find(|word| **word == text).map(|word| Value::Word(word))
            }
        }
    }
}

fn with_unit(text: &str, units: &[(&str, f64)], bare: f64) -> Option<f64> {
    let split =
        |&(unit, size): &(&str, f64)| Some((text.strip_suffix(&unit.to_lowercase())?, size));
    let (count, size) = units.iter().find_map(split).unwrap_or((text, bare));
    let count = count.trim().replace('_', "");
    // As `strtol` reads them.
    let whole = match count.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => count.strip_prefix('0').and_then(|digits| u64::from_str_radix(digits, 8).ok()),
    };
    Some(whole.map(|whole| whole as f64).or(count.parse().ok())? * size)
}

/// `parse_bool`: any start of a word that leaves no doubt.
fn switch(text: &str) -> Option<bool> {
    let starts = |words: [&str; 4]| words.iter().any(|word| word.starts_with(text));
    let (on, off) = (starts(["on", "true", "yes", "1"]), starts(["off", "false", "no", "0"]));
    (on != off).then_some(on)
}

impl fmt::Display for SettingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SettingKind::Switch => write!(f, "on or off"),
            SettingKind::Whole(min, max) => write!(f, "a whole number from {min} to {max}"),
            SettingKind::Number(min, max) => write!(f, "a number from {min} to {max}"),
            SettingKind::Memory(_) => write!(f, "a size from 128kB to 14TB, such as 8GB"),
            SettingKind::Pages(max) => {
                write!(f, "0 to {max} pages, as a count or a size such as 8MB")
            }
            SettingKind::PagesOrAutomatic(max) => write!(f, "-1, or {}", SettingKind::Pages(*max)),
            SettingKind::Duration(_) => write!(f, "a time from 1ms to 24h, such as 200ms or 5min"),
            SettingKind::Choice(words) => write!(f, "one of {}", words.join(", ")),
        }
    }
}

/// A value that its setting does not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a value that the setting takes")]
pub struct InvalidValue;

/// A value for every setting. [`Settings::of_release`] makes one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    values: BTreeMap<&'static str, Value>,
    /// In the order of their moments.
    events: Vec<Event>,
    pub(crate) waived: BTreeSet<String>,
}

/// From a moment on, a setting has another value.
#[derive(Clone, Copy, Debug)]
struct Event {
    at_s: f64,
    setting: &'static Setting,
    value: Value,
}

impl PartialEq for Event {
    fn eq(&self, other: &Event) -> bool {
        (self.at_s, self.setting.key, self.value) == (other.at_s, other.setting.key, other.value)
    }
}

/// The moment that a run shows. Every other setting has the value that it has then.
pub static ELAPSED_S: Setting = Setting::new(
    "elapsed_s",
    SettingKind::Number(0.0, 1e6),
    "0",
    "The run shows the server after so many seconds of this load, with all that has piled up by then.",
);

impl Settings {
    /// Changes one setting, for all time.
    pub fn set(&mut self, setting: &Setting, text: &str) -> Result<(), InvalidValue> {
        self.values.insert(setting.key, setting.kind.parse(text).ok_or(InvalidValue)?);
        self.events.retain(|event| event.setting.key != setting.key);
        Ok(())
    }

    /// Gives each counted cost its value in one of [`counted::RELEASES`].
    pub(crate) fn take_counts_of(&mut self, release: usize) {
        let values = counted::COSTS.iter().map(|(key, all)| (*key, Value::Number(all[release])));
        self.values.extend(values);
    }

    /// Changes one setting from a moment on. The setting `elapsed_s` is the present.
    pub fn set_from(
        &mut self,
        at_s: f64,
        setting: &'static Setting,
        text: &str,
    ) -> Result<(), InvalidValue> {
        let value = setting.kind.parse(text).ok_or(InvalidValue)?;
        let place = self.events.partition_point(|event| event.at_s <= at_s);
        self.events.insert(place, Event { at_s, setting, value });
        Ok(())
    }

    /// The moments at which some setting changes, in order and each once.
    pub fn moments(&self) -> Vec<f64> {
        let mut moments: Vec<f64> = self.events.iter().map(|event| event.at_s).collect();
        moments.dedup();
        moments
    }

    /// Each change at a moment, as `key=value from 30 s`.
    pub fn events(&self) -> Vec<String> {
        let text = |event: &Event| {
            format!(
                "{}={} from {} s",
                event.setting.key,
                self.at(event.at_s).text(event.setting),
                event.at_s
            )
        };
        self.events.iter().map(text).collect()
    }

    /// These settings, with the changes at a moment that `other` has.
    pub fn with_events_of(self, other: &Settings) -> Settings {
        Settings { events: other.events.clone(), ..self }
    }

    /// The same settings at another moment.
    pub(crate) fn at(&self, elapsed_s: f64) -> Settings {
        let mut then = self.clone();
        then.values.insert(ELAPSED_S.key, Value::Number(elapsed_s));
        then
    }

    /// Makes something cost nothing, to see what it was costing: a lock with all that is done
    /// under it, the lines of a field, [`crate::SNAPSHOT_SCAN`] or [`crate::ROW_LOCKS`].
    pub fn waive(&mut self, name: &str) {
        self.waived.insert(name.to_owned());
    }

    /// Whether this was [made free](Settings::waive).
    pub fn is_waived(&self, name: &str) -> bool {
        self.waived.contains(name)
    }

    /// All that has been made free.
    pub fn waived(&self) -> impl Iterator<Item = &str> {
        self.waived.iter().map(String::as_str)
    }

    /// A setting's value, in a form that [`Settings::set`] takes back.
    pub fn text(&self, setting: &Setting) -> String {
        match (self.value(setting), setting.kind) {
            (Value::Switch(on), _) => if on { "on" } else { "off" }.to_owned(),
            (Value::Word(word), _) => word.to_owned(),
            (Value::Number(pages), SettingKind::Memory(_)) => {
                let bytes = pages * PAGE_BYTES as f64;
                let (unit, size) = MEMORY_UNITS
                    .into_iter()
                    .find(|u| bytes % u.1 == 0.0)
                    .unwrap_or(MEMORY_UNITS[3]);
                format!("{}{unit}", bytes / size)
            }
            (Value::Number(seconds), SettingKind::Duration(_)) => format!("{seconds}s"),
            (Value::Number(number), _) => number.to_string(),
        }
    }

    /// The text of a size that is so many times a setting's own.
    pub fn times(&self, setting: &Setting, factor: f64) -> String {
        let mut scaled = Settings::default();
        scaled
            .values
            .insert(setting.key, Value::Number((self.number(setting) * factor).min(PAGES_MAX)));
        scaled.text(setting)
    }

    /// Whether a setting has the value that this text stands for.
    pub fn is(&self, setting: &Setting, text: &str) -> bool {
        setting.kind.parse(text) == Some(self.value(setting))
    }

    fn value(&self, setting: &Setting) -> Value {
        let default = || match setting.cost {
            Some(cost) => Value::Number(cost.prior),
            None => setting.kind.parse(setting.default).expect("a setting takes its own default"),
        };
        let has_come =
            |event: &&Event| event.setting.key == setting.key && event.at_s <= self.elapsed_s();
        let latest = self.events.iter().rfind(has_come).map(|event| event.value);
        latest.or(self.values.get(setting.key).copied()).unwrap_or_else(default)
    }

    pub(crate) fn elapsed_s(&self) -> f64 {
        match self.values.get(ELAPSED_S.key) {
            Some(&Value::Number(seconds)) => seconds,
            _ => 0.0,
        }
    }

    /// A choice is on unless it is `off`.
    /// Whether a switch or a choice is other than `off`.
    pub fn on(&self, setting: &Setting) -> bool {
        match self.value(setting) {
            Value::Word(word) => word != "off",
            value => value == Value::Switch(true),
        }
    }

    /// Memory comes in pages, and a duration in seconds.
    pub fn number(&self, setting: &Setting) -> f64 {
        match self.value(setting) {
            Value::Number(number) => number,
            _ => panic!("{} is not a number", setting.key),
        }
    }

    pub(crate) fn whole(&self, setting: &Setting) -> u64 {
        self.number(setting) as u64
    }

    /// For a setting whose 0 means "not given".
    pub(crate) fn unless_zero(&self, setting: &Setting) -> Option<f64> {
        Some(self.number(setting)).filter(|&given| given > 0.0)
    }

    /// The item of `options` in the place of the chosen word.
    pub(crate) fn choose<T: Copy, const N: usize>(&self, setting: &Setting, options: [T; N]) -> T {
        match (self.value(setting), setting.kind) {
            (Value::Word(chosen), SettingKind::Choice(words)) if words.len() == N => {
                options[words.iter().position(|word| *word == chosen).unwrap_or_default()]
            }
            _ => panic!("{} is not a choice of {N}", setting.key),
        }
    }
}

/// Declares a module's settings, and lists them as its `SETTINGS`.
macro_rules! settings {
    ($($name:ident = $setting:expr;)*) => {
        $(#[doc = concat!("The setting `", stringify!($name), "`.")] pub static $name: $crate::base::settings::Setting = $setting;)*
        static SETTINGS: &[&$crate::base::settings::Setting] = &[$(&$name),*];
    };
}
pub(crate) use settings;

/// A setting that is a cost, with its value and its plausible interval. It belongs to a release,
/// unless another scope is named.
macro_rules! cost {
    ($key:ident = $prior:literal in $low:literal..=$high:literal, $($rest:tt)*) => {
        cost!($key = $prior in $low..=$high for Release, $($rest)*)
    };
    ($key:ident = $prior:literal in $low:literal..=$high:literal for $scope:ident,
        $doc:literal, $origin:ident($note:literal)) => {
        $crate::base::settings::Setting::of_cost(
            pgcurve_sim::Cost {
                key: stringify!($key),
                doc: $doc,
                scope: pgcurve_sim::Scope::$scope,
                prior: $prior,
                origin: pgcurve_sim::Origin::$origin($note),
                plausible: ($low, $high),
                range: (0.0, $crate::base::settings::COST_MAX),
            },
        )
    };
}
pub(crate) use cost;
