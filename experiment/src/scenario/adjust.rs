//! Changing a variant's settings and costs by their keys.

use pgcurve_models::{
    ELAPSED_S, Extra, ISOLATION, SECONDS, Setting, SettingKind, Settings, TRANSACTIONS,
    all_settings,
};
use pgcurve_sim::Costs;
use ron::extensions::Extensions;
use ron::ser::PrettyConfig;

use super::config::is_only_of_postgres;
use super::file::EventFile;
use super::range::parts_of_key;
use super::source_names::key_of;
use super::{Variant, is_run_length};
use crate::costs;
use crate::input::{InputError, Scalar, Source};
use crate::machines::machine_file::SET_FOR_THIS_RUN;

fn setting(key: &str) -> Result<&'static Setting, InputError> {
    let known = all_settings();
    let key = if key == "default_transaction_isolation" { ISOLATION.key } else { key_of(key) };
    known.iter().map(|(_, setting)| *setting).find(|setting| setting.key == key).ok_or_else(|| {
        if is_only_of_postgres(key) {
            return InputError::new(format!("`{key}` is a setting of PostgreSQL's that the model does not have")).help("see `pgcurve list settings`, or give the server's whole configuration with --config");
        }
        let takes_it = |it: &&Setting| matches!(it.kind, SettingKind::Choice(words) if words.contains(&key));
        if let Some(owner) = known.iter().map(|it| it.1).find(takes_it) {
            return InputError::new(format!("`{key}` is a value, and not a setting")).help(format!("write {}={key}", owner.key));
        }
        let keys = known.iter().map(|(_, s)| s.key).chain(Costs::ALL.iter().map(|cost| cost.key));
        InputError::unknown("setting", key, keys).help("see `pgcurve list settings`")
    })
}

fn refusal(setting: &Setting, value: &Scalar) -> InputError {
    match setting.kind {
        SettingKind::Choice(words) => {
            InputError::unknown(setting.key, &value.text, words.iter().copied())
        }
        kind => value.is_not(setting.key, &kind.to_string()),
    }
}

/// As a scenario file gives it.
pub fn extra_in_words(extra: &Extra) -> String {
    let plainly = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
    let on_one_line = plainly.to_string_pretty(extra, PrettyConfig::new().depth_limit(0));
    format!("extra {}", on_one_line.expect("plain data can be written"))
}

impl Variant {
    /// Changes settings from a moment on. Errors are placed in `source`.
    pub(super) fn apply_events(
        &mut self,
        events: &[EventFile],
        source: &Source,
    ) -> Result<(), InputError> {
        let mut made: Vec<(f64, &str)> = Vec::new();
        let mut changes: Vec<(f64, &(Scalar, Scalar))> = Vec::new();
        for event in events {
            let at_s = source.check(&event.at_s, event.at_s.number("at_s", (0.0, 1e6)))?;
            changes.extend(event.set.0.iter().map(|change| (at_s, change)));
        }
        for (at_s, (key, value)) in changes {
            if made.contains(&(at_s, &key.text)) {
                let twice = format!("two events set `{}` at {at_s} s", key.text);
                return Err(source.blame(key, InputError::new(twice)));
            }
            made.push((at_s, &key.text));
            if costs::of_machines(&key.text).is_some()
                || is_run_length(&key.text)
                || key.text == ELAPSED_S.key
            {
                let error = InputError::new(format!("an event cannot change `{}`", key.text));
                return Err(source
                    .blame(key, error.help("it takes settings of the server and of the load")));
            }
            let setting = source.check(key, setting(&key.text))?;
            let outcome = self.settings.set_from(at_s, setting, &value.text);
            source.check(value, outcome.map_err(|_| refusal(setting, value)))?;
        }
        Ok(())
    }

    /// Sets a switch, a setting or a cost. Errors are placed in `source`.
    pub fn apply(
        &mut self,
        key: &Scalar,
        value: &Scalar,
        source: &Source,
    ) -> Result<(), InputError> {
        if costs::of_machines(&key.text).is_none() && !self.leaves_to_server(&key.text) {
            source.check(key, setting(&key.text))?;
        }
        source.check(value, self.set(&key.text, value))
    }

    /// Those that its server has for so many clients and idle connections.
    pub fn connections_at(&self, (clients, idle): (u32, u32)) -> u32 {
        self.pool_size().unwrap_or(clients).min(clients) + idle
    }

    /// A copy with other numbers, which must be in range.
    pub fn with(&self, numbers: &[(&Setting, f64)]) -> Variant {
        let mut changed = self.clone();
        for (setting, number) in numbers {
            changed
                .set(setting.key, &Scalar::new(&number.to_string()))
                .expect("the number is in range");
        }
        changed
    }

    pub fn set(&mut self, key: &str, value: &Scalar) -> Result<(), InputError> {
        if let Some(cost) = costs::of_machines(key) {
            self.sheet.set(cost, value, SET_FOR_THIS_RUN.to_owned())?;
            self.machine = self.sheet.machine()?;
            return Ok(());
        } else if self.leaves_to_server(key) {
            return self.give_server(key, value);
        }
        let setting = setting(key)?;
        self.settings.set(setting, &value.text).map_err(|_| refusal(setting, value))?;
        // Of the two ways to give a run's length, the later one counts.
        if key == TRANSACTIONS.key && value.text != "0" {
            self.set(SECONDS.key, &Scalar::new("0"))
        } else {
            Ok(())
        }
    }

    /// Whether its settings fit its machine and its workload.
    pub fn check(&self) -> Result<(), InputError> {
        self.settings.confine(&self.machine).map_err(|error| InputError::new(error.to_string()))?;
        self.workload
            .check_under(&self.settings)
            .map_err(|error| InputError::new(error.to_string()))
    }

    /// The value of a cost that can take any size, and its range.
    pub fn number(&self, key: &str) -> Result<(f64, (f64, f64)), InputError> {
        if let Some(cost) = costs::of_machines(key) {
            return Ok((self.sheet.costs[key].value, cost.range));
        }
        let setting = setting(key)?;
        match (setting.kind, self.settings.text(setting).parse()) {
            (SettingKind::Number(min, max), Ok(value)) => Ok((value, (min, max))),
            _ => Err(InputError::new(format!("`{key}` is not a cost that can be fitted"))),
        }
    }

    /// The settings in which it differs from its release, with their values.
    pub fn changed_settings(&self) -> Vec<(&'static Setting, String)> {
        let release = Settings::of_release(&self.postgres).unwrap_or_default();
        let own =
            all_settings().into_iter().map(|(_, setting)| (setting, self.settings.text(setting)));
        own.filter(|(setting, text)| *text != release.text(setting)).collect()
    }

    /// Its name, its release, and all that it changes in that release and in its machine.
    pub fn in_words(&self) -> String {
        let changes = self.changes().into_iter().map(|(key, value)| format!("{key}={value}"));
        let extras = self.added_extras.iter().map(extra_in_words);
        let built =
            self.build.as_ref().map(|it| format!("a build of PostgreSQL {}", it.build.version));
        let release = built.unwrap_or_else(|| format!("PostgreSQL {}", self.postgres));
        let facts: Vec<String> = [release]
            .into_iter()
            .chain(changes)
            .chain(extras)
            .chain(self.settings.events())
            .collect();
        if self.name == self.postgres {
            facts.join(", ")
        } else {
            format!("{} ({})", self.name, facts.join(", "))
        }
    }

    /// A copy with those same changes to another release.
    pub fn on_release(&self, release: &str) -> Variant {
        let mut settings = Settings::of_release(release).unwrap_or_default();
        let at_first =
            Variant { settings: self.settings.clone().with_events_of(&settings), ..self.clone() };
        for (setting, text) in at_first.changed_settings() {
            settings.set(setting, &text).expect("a setting takes its own text");
        }
        Variant {
            postgres: release.to_owned(),
            settings: settings.with_events_of(&self.settings),
            ..at_first
        }
    }

    /// A copy with some costs multiplied, as far as their ranges allow.
    pub fn scaled<'a>(&self, factors: impl IntoIterator<Item = (&'a String, &'a f64)>) -> Variant {
        let mut scaled = self.clone();
        for (key, factor) in factors {
            let (key, workload) = parts_of_key(key);
            if workload.is_some_and(|name| name != self.workload_name) {
                continue;
            }
            let (value, (min, max)) = self.number(key).expect("the key was checked");
            let value = Scalar::new(&(value * factor).clamp(min, max).to_string());
            scaled.set(key, &value).expect("the value is in range");
        }
        scaled
    }
}
