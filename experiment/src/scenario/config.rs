//! What a real server's settings mean for the model.

use pgcurve_models::{Setting, SettingKind, Settings, all_settings, day_of};

use crate::input::conf::{AUTO_CONF, Conf, Given};
use crate::input::{InputError, Scalar};

/// The model has these under PostgreSQL's own names.
pub(crate) const MODELLED: [&str; 35] = [
    "autovacuum",
    "autovacuum_naptime",
    "autovacuum_vacuum_scale_factor",
    "autovacuum_vacuum_threshold",
    "bgwriter_delay",
    "bgwriter_lru_maxpages",
    "bgwriter_lru_multiplier",
    "checkpoint_completion_target",
    "checkpoint_flush_after",
    "checkpoint_timeout",
    "commit_delay",
    "commit_siblings",
    "data_checksums",
    "deadlock_timeout",
    "default_transaction_isolation",
    "fsync",
    "full_page_writes",
    "huge_pages",
    "max_connections",
    "max_locks_per_transaction",
    "max_wal_size",
    "multixact_member_buffers",
    "multixact_offset_buffers",
    "notify_buffers",
    "pg_stat_statements.max",
    "pg_stat_statements.track_planning",
    "plan_cache_mode",
    "shared_buffers",
    "subtransaction_buffers",
    "synchronous_commit",
    "transaction_buffers",
    "wal_buffers",
    "wal_level",
    "wal_writer_delay",
    "wal_writer_flush_after",
];

/// Each says something about a setting of another name.
const TELLING: [&str; 6] = [
    "checkpoint_segments",
    "pg_stat_statements.track",
    "huge_pages_status",
    "server_version",
    "shared_preload_libraries",
    "synchronous_standby_names",
];

/// As the release notes of 9.5 convert `checkpoint_segments` to `max_wal_size`.
const MB_PER_CHECKPOINT_SEGMENT: u64 = 3 * 16;
/// Until `max_wal_size` came, the default was so many segments.
const CHECKPOINT_SEGMENTS: (&str, u64) = ("2015-02-23", 3);

const SIZE: SettingKind = SettingKind::Memory(1024.0);
const SWITCH: SettingKind = SettingKind::Switch;
const NUMBER: SettingKind = SettingKind::Number(-1.0, 1e12);

/// Settings that change throughput and that the model lacks, with PostgreSQL's defaults.
static NOT_MODELLED: [Setting; 24] = [
    Setting::new("archive_mode", SWITCH, "off", ""),
    Setting::new("autovacuum_max_workers", NUMBER, "3", ""),
    Setting::new("backend_flush_after", NUMBER, "0", ""),
    Setting::new("commit_timestamp_buffers", NUMBER, "0", ""),
    Setting::new("debug_io_direct", SettingKind::Choice(&[""]), "", ""),
    Setting::new("effective_cache_size", SettingKind::Memory(8192.0), "4GB", ""),
    Setting::new("idle_in_transaction_session_timeout", NUMBER, "0", ""),
    Setting::new("io_method", SettingKind::Choice(&["worker"]), "worker", ""),
    Setting::new("jit", SWITCH, "on", ""),
    Setting::new("lock_timeout", NUMBER, "0", ""),
    Setting::new("log_duration", SWITCH, "off", ""),
    Setting::new("log_min_duration_statement", NUMBER, "-1", ""),
    Setting::new("log_statement", SettingKind::Choice(&["none"]), "none", ""),
    Setting::new("max_parallel_workers_per_gather", NUMBER, "2", ""),
    Setting::new("old_snapshot_threshold", NUMBER, "-1", ""),
    Setting::new("random_page_cost", NUMBER, "4", ""),
    Setting::new("ssl", SWITCH, "off", ""),
    Setting::new("statement_timeout", NUMBER, "0", ""),
    Setting::new("track_commit_timestamp", SWITCH, "off", ""),
    Setting::new("track_io_timing", SWITCH, "off", ""),
    Setting::new("wal_compression", SWITCH, "off", ""),
    Setting::new("wal_log_hints", SWITCH, "off", ""),
    Setting::new("wal_sync_method", SettingKind::Choice(&["fdatasync"]), "fdatasync", ""),
    Setting::new("work_mem", SIZE, "4MB", ""),
];

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The model's keys, with their values.
    pub set: Vec<(&'static str, String)>,
    pub release: Option<String>,
    /// There is a configuration, so what it leaves out has PostgreSQL's default.
    pub is_given: bool,
    /// Sentences on what was not taken over.
    pub remarks: Vec<String>,
}

/// From `15.18 (Debian 15.18-1)`, `9.6.24` or `18beta1`.
pub fn major_release(version: &str) -> Option<String> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit());
    match numbers.next()?.parse::<u32>().ok()? {
        major @ 10.. => Some(major.to_string()),
        major => Some(format!("{major}.{}", numbers.next()?)),
    }
}

/// Whether PostgreSQL has it, and the model is known to lack it under that name.
pub fn is_only_of_postgres(key: &str) -> bool {
    TELLING.contains(&key) || NOT_MODELLED.iter().any(|setting| setting.key == key)
}

impl Config {
    pub fn new(conf: &Conf) -> Result<Config, InputError> {
        let is_given = !conf.settings.is_empty() || !conf.files.is_empty();
        let mut config = Config { is_given, ..Config::default() };
        let (mut lacking, mut others) = (Vec::new(), 0);
        for (name, given) in &conf.settings {
            let is_changed = |setting: &Setting| {
                let mut settings = Settings::default();
                settings.set(setting, &given.value).is_err()
                    || !settings.is(setting, setting.default)
            };
            if let Some(key) = MODELLED.into_iter().find(|key| key == name) {
                config.take(key, given)?;
            } else if NOT_MODELLED.iter().any(|it| it.key == name && is_changed(it)) {
                lacking.push(format!("{name}={}", given.value));
            } else if let Some(key) =
                MODELLED.iter().find(|key| strsim::osa_distance(key, name) == 1)
            {
                config.remarks.push(format!("{name} is no setting of PostgreSQL's, and is left out. It may be meant for {key}."));
            } else {
                others += usize::from(!TELLING.contains(&name.as_str()));
            }
        }
        config.release = conf.value("server_version").and_then(major_release);
        config.set.extend(
            conf.value("huge_pages_status")
                .filter(|&it| it == "on")
                .map(|it| ("huge_pages", it.to_owned())),
        );
        let libraries = conf.value("shared_preload_libraries").unwrap_or_default().split(',');
        for library in
            libraries.map(|it| it.trim().trim_matches('"').trim_start_matches("$libdir/"))
        {
            match library {
                "" => {}
                "pg_stat_statements" if conf.value("pg_stat_statements.track") == Some("none") => {}
                "pg_stat_statements" => config.set.push(("pg_stat_statements", "on".to_owned())),
                _ => lacking.push(format!("the library {library}")),
            }
        }
        if conf.value("synchronous_standby_names").is_some_and(|names| !names.trim().is_empty()) {
            config.set.push(("standby", "sync".to_owned()));
            config.remarks.push("synchronous_standby_names is taken as standby=sync, with one standby. standby_delay_ms sets how far away it is.".to_owned());
        }
        if let Some(Given { value, place }) = conf.settings.get("checkpoint_segments") {
            let segments = Scalar::new(value).whole("checkpoint_segments", 1..=1_000_000);
            let size = format!(
                "{}MB",
                MB_PER_CHECKPOINT_SEGMENT * segments.map_err(|error| error.within(place))?
            );
            config.remarks.push(format!("checkpoint_segments is taken as max_wal_size={size}."));
            config.set.push(("max_wal_size", size));
        }
        config.remark(conf, &lacking, others);
        Ok(config)
    }

    /// The defaults of a release that it leaves in force, where they are not the model's own.
    pub fn implied(&self, release: &str) -> Vec<(&'static str, String)> {
        let (until, segments) = CHECKPOINT_SEGMENTS;
        let wal = match day_of(release).is_some_and(|day| day < until) {
            true => format!("{}MB", segments * MB_PER_CHECKPOINT_SEGMENT),
            false => "1GB".to_owned(),
        };
        let mut defaults = vec![("shared_buffers", "128MB".to_owned()), ("max_wal_size", wal)];
        defaults.retain(|(key, _)| self.is_given && self.set.iter().all(|given| given.0 != *key));
        defaults
    }

    /// Names those of them that nothing else gives.
    pub fn remark_on_implied(
        &self,
        release: &str,
        is_given: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let in_force = self.implied(release).into_iter().filter(|(key, _)| !is_given(key));
        let values: Vec<String> = in_force.map(|(key, value)| format!("{key}={value}")).collect();
        (!values.is_empty()).then(|| {
            format!(
                "What the configuration leaves out has PostgreSQL's default: {}.",
                values.join(", ")
            )
        })
    }

    fn take(
        &mut self,
        key: &'static str,
        Given { value, place }: &Given,
    ) -> Result<(), InputError> {
        let key = if key == "default_transaction_isolation" { "isolation" } else { key };
        let (_, setting) =
            all_settings().into_iter().find(|it| it.1.key == key).expect("the model has it");
        let refusal = |_| Scalar::new(value).is_not(key, &setting.kind.to_string()).within(place);
        Settings::default().set(setting, value).map_err(refusal)?;
        self.set.push((key, value.clone()));
        Ok(())
    }

    fn remark(&mut self, conf: &Conf, lacking: &[String], others: usize) {
        if !lacking.is_empty() {
            self.remarks.push(format!(
                "These settings matter and are not modelled: {}.",
                lacking.join(", ")
            ));
        }
        match others {
            0 => {}
            1 => self.remarks.push("1 other setting does not matter here.".to_owned()),
            _ => self.remarks.push(format!("{others} other settings do not matter here.")),
        }
        let is_elsewhere = conf.value("data_directory").is_some() && !conf.files.is_empty();
        if is_elsewhere && !conf.files.iter().any(|path| path.ends_with(AUTO_CONF)) {
            self.remarks.push(format!(
                "What ALTER SYSTEM has set is in the data directory's {AUTO_CONF}. Give that file too."
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_agree_with_the_model() {
        let is_modelled = |key: &str| all_settings().iter().any(|it| it.1.key == key);
        assert!(
            MODELLED.iter().all(|&key| is_modelled(key) || key == "default_transaction_isolation")
        );
        assert!(!NOT_MODELLED.iter().any(|setting| is_modelled(setting.key)));
    }
}
