//! The settings under which the application runs, which need not be the watcher's.

use std::collections::BTreeMap;

use pgcurve_experiment::base::terminal;
use pgcurve_models::all_settings;

use super::session::Session;
use super::sheet::{Row, Sheet};
use super::snapshot::Gain;
use super::{CaptureError, queries};
use crate::sql::{ISOLATION, SYNCHRONOUS_COMMIT};

/// The sources of a value that holds for the watcher alone.
const OWN_SOURCES: [&str; 4] = ["user", "database user", "client", "session"];
/// Less of the work than this may run under another value without a word.
const DISSENT_MAX: f64 = 0.05;

pub(super) struct Settings {
    /// As the watcher has them.
    seen: Sheet,
    /// Those of the configuration files, if the watcher may read them.
    in_files: Sheet,
    /// From ALTER ROLE and ALTER DATABASE, the weakest first. Role 0 stands for all.
    overrides: Sheet,
    logins: Sheet,
}

/// A value and its unit.
type Value<'a> = [&'a str; 2];

fn value_of<'a>(row: Row<'a>) -> Value<'a> {
    [row.text("setting"), row.text("unit")]
}

impl Settings {
    pub fn read(session: &mut Session) -> Result<Settings, CaptureError> {
        let seen = session.read(&[queries::SETTINGS])?;
        let in_files = match seen.iter().any(|row| row.is("may_read_files")) {
            true => session.try_read(&[queries::FILE_SETTINGS])?.unwrap_or_default(),
            false => Sheet::default(),
        };
        let overrides = session.read(&[queries::OVERRIDES])?;
        Ok(Settings { seen, in_files, overrides, logins: session.read(&[queries::LOGINS])? })
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.seen.iter().find(|row| row.text("name") == name)?.number("setting")
    }

    /// Each with the value under which most of the `work` ran.
    pub fn of_the_application(&self, work: &[&Gain], commonest_login: &str) -> Sheet {
        let mut by_login: BTreeMap<&str, [f64; 2]> = BTreeMap::new();
        for gain in work {
            // After SET ROLE, a session keeps the settings of the role that logged in.
            let role = gain.entry.text("userid");
            let can_log_in = self.logins.iter().any(|row| row.text("role") == role);
            let [calls, records] =
                by_login.entry(if can_log_in { role } else { commonest_login }).or_default();
            (*calls, *records) = (*calls + gain.calls, *records + gain.wal_records);
        }
        let row = |seen: Row| {
            let [setting, unit] = self.commonest_value(seen, &by_login)?;
            Some([seen.text("name"), setting, unit].map(str::to_owned).to_vec())
        };
        Sheet::new(&["name", "setting", "unit"], self.seen.iter().filter_map(row).collect())
    }

    /// `work` has each role's calls and WAL records.
    fn commonest_value<'a>(
        &'a self,
        seen: Row<'a>,
        work: &BTreeMap<&str, [f64; 2]>,
    ) -> Option<Value<'a>> {
        let name = seen.text("name");
        let is_for_writers = name == SYNCHRONOUS_COMMIT && work.values().any(|it| it[1] > 0.0);
        let mut amounts: BTreeMap<Option<Value>, f64> = BTreeMap::new();
        for (role, &[calls, records]) in work {
            *amounts.entry(self.value_for(role, seen)).or_default() +=
                if is_for_writers { records } else { calls };
        }
        let (&value, amount) = amounts.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        let dissent = 1.0 - amount / amounts.values().sum::<f64>();
        match value {
            _ if name != ISOLATION && all_settings().iter().all(|it| it.1.key != name) => {}
            None => terminal::tell(&format!(
                "warning: {name} is left out, because the watcher's own value hides the application's. Give it to `import` with --set"
            )),
            Some([setting, unit]) if dissent > DISSENT_MAX => terminal::tell(&format!(
                "warning: {name} is saved as {setting}{unit}, but {:.0}% of the work is by roles with another value",
                100.0 * dissent
            )),
            Some(_) => {}
        }
        value
    }

    fn value_for<'a>(&'a self, role: &str, seen: Row<'a>) -> Option<Value<'a>> {
        let is_it = |row: &Row| row.text("name") == seen.text("name");
        let applies = |row: &Row| is_it(row) && [role, "0"].contains(&row.text("role"));
        let shared = Some(seen).filter(|_| !OWN_SOURCES.contains(&seen.text("source")));
        let in_files = || self.in_files.iter().filter(is_it).last();
        self.overrides.iter().filter(applies).last().or(shared).or_else(in_files).map(value_of)
    }
}
